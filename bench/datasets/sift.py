"""SIFT descriptors of pictures: 128 uint8 dimensions. These are not the TEXMEX sets."""

from pathlib import Path

import cv2
import numpy as np

from bigann import Matrix
from datasets import debian

MAX_HEIGHT, MAX_WIDTH = 2400, 3200


def descriptors(packages: list[str], cache: Path) -> Matrix:
    """Return the descriptors of every picture in the packages."""
    return np.concatenate([_of_package(package, cache) for package in packages])


def _of_package(package: str, cache: Path) -> Matrix:
    saved = cache / f"{package}.sift.npy"  # the larger set contains the smaller one's packages
    if not saved.exists():
        found = [_of_picture(path) for path in debian.pictures(package, cache)]
        np.save(saved, np.concatenate(found))
    rows: Matrix = np.load(saved)
    return rows


def _of_picture(path: Path) -> Matrix:
    gray = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    found = None
    if gray is not None:
        detector = cv2.SIFT_create(nfeatures=150_000, contrastThreshold=0.01)
        _, found = detector.detectAndCompute(gray[:MAX_HEIGHT, :MAX_WIDTH], None)
    return np.empty((0, 128), np.uint8) if found is None else np.asarray(found, np.uint8)
