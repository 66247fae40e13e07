"""The HDF5 files of ann-benchmarks."""

from pathlib import Path

import faiss
import h5py
import numpy as np

from bigann import Matrix


def load(path: Path) -> tuple[Matrix, Matrix]:
    """Return the rows and the queries. Angular sets are normalised, so L2 ranks them alike."""
    with h5py.File(path) as file:
        distance = file.attrs.get("distance")
        if distance not in ("euclidean", "angular"):
            raise ValueError(f"{path}: distance is {distance!r}, not euclidean or angular")
        base, queries = (np.ascontiguousarray(file[part], np.float32) for part in ("train", "test"))
    if distance == "angular":
        faiss.normalize_L2(base)
        faiss.normalize_L2(queries)
    return base, queries
