"""Time Faiss's exact search from files to neighbours, leaving out Python's start."""

import argparse
import json
import time
from pathlib import Path

import faiss

import bigann
from peers.faiss import VERSION


def main() -> None:
    parser = argparse.ArgumentParser(prog="peers.exact", description=__doc__)
    parser.add_argument("base", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("k", type=int)
    parser.add_argument("cores", type=int)
    args = parser.parse_args()
    faiss.omp_set_num_threads(args.cores)
    start = time.perf_counter()
    faiss.knn(bigann.read(args.queries), bigann.read(args.base), args.k)
    print(json.dumps({"seconds": time.perf_counter() - start, "version": VERSION}))


if __name__ == "__main__":
    main()
