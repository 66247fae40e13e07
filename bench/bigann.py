"""The big-ann-benchmarks file formats: a uint32 row count and width, then the matrices."""

from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Matrix = npt.NDArray[Any]

ELEMENT_TYPES = {".fbin": "float32", ".u8bin": "uint8", ".i8bin": "int8"}
HEADER_BYTES = 8


def suffix_of(dtype: npt.DTypeLike) -> str:
    """Return the file suffix that names an element type."""
    for suffix, element in ELEMENT_TYPES.items():
        if np.dtype(dtype) == element:
            return suffix
    raise ValueError(f"no big-ann format holds {dtype} rows")


def read(path: Path) -> Matrix:
    """Map a vector file into memory, read-only."""
    if path.suffix not in ELEMENT_TYPES:
        raise ValueError(f"{path}: expected one of {', '.join(ELEMENT_TYPES)}")
    rows, width = (int(n) for n in np.fromfile(path, "<u4", 2))
    return np.memmap(path, ELEMENT_TYPES[path.suffix], "r", HEADER_BYTES, (rows, width))


def write(path: Path, *matrices: Matrix) -> None:
    """Write matrices of one shape. The file appears only once it is whole."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as out:
        np.array(matrices[0].shape, "<u4").tofile(out)
        for matrix in matrices:
            matrix.tofile(out)
    partial.rename(path)


def write_neighbors(path: Path, ids: Matrix, distances: Matrix) -> None:
    """Write a truth or result file."""
    write(path, ids.astype("<u4"), distances.astype("<f4"))


def read_neighbors(path: Path) -> list[Matrix]:
    """Return the ids of a truth or result file, then its distances if it has any."""
    queries, k = (int(n) for n in np.fromfile(path, "<u4", 2))
    ids, *rest = np.fromfile(path, "<u4", offset=HEADER_BYTES).reshape(-1, queries, k)
    return [ids, *(distances.view("<f4") for distances in rest)]
