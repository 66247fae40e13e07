"""Drivers for the systems that the benchmark compares this engine with."""
