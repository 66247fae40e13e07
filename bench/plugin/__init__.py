"""This engine as an algorithm of big-ann-benchmarks."""
