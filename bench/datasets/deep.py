"""Rows like DEEP1B's: network features of pictures, cut to 96 dimensions by PCA, unit length."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import faiss
import numpy as np
import timm
import torch

from bigann import Matrix
from datasets import debian
from datasets.inference import fast_inference

MODEL = "resnet18.a1_in1k"
STAGE = 3  # 256 channels for each 16 x 16 pixels
DIMENSIONS = 96
TILE = 256
MAX_TILES_PER_PICTURE = 200
MIN_DETAIL = 2.0  # flat tiles, such as sky, would all give nearly the same row
BATCH = 8
PCA_SAMPLE = 200_000


def features(rows: int, cache: Path) -> Matrix:
    """Return a little over the given number of rows, if the pictures have that many."""
    random = np.random.default_rng(0)
    tiles = _distinct_tiles(cache, random)
    print(f"embedding {len(tiles):,} tiles", flush=True)
    wide = np.concatenate(list(_embed(tiles)))
    wide = wide[random.permutation(len(wide))[: int(rows * 1.02)]]
    pca = faiss.PCAMatrix(wide.shape[1], DIMENSIONS)
    pca.train(wide[:PCA_SAMPLE])
    narrow: Matrix = pca.apply(wide)
    faiss.normalize_L2(narrow)
    return narrow


def _distinct_tiles(cache: Path, random: np.random.Generator) -> list[Matrix]:
    tiles: dict[bytes, Matrix] = {}
    for package in debian.WALLPAPERS + debian.TEXTURES:
        for path in debian.pictures(package, cache):
            found = list(_detailed_tiles(path))
            for i in random.permutation(len(found))[:MAX_TILES_PER_PICTURE]:
                tile = np.ascontiguousarray(found[i])
                tiles[hashlib.sha1(tile.data).digest()] = tile
    return list(tiles.values())


def _detailed_tiles(path: Path) -> Iterator[Matrix]:
    picture = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        return
    for top in range(0, picture.shape[0] - TILE + 1, TILE):
        for left in range(0, picture.shape[1] - TILE + 1, TILE):
            tile = picture[top : top + TILE, left : left + TILE]
            green = tile[::4, ::4, 1].astype(np.int16)
            if np.abs(np.diff(green)).mean() >= MIN_DETAIL:
                yield tile


def _embed(tiles: list[Matrix]) -> Iterator[Matrix]:
    model = timm.create_model(MODEL, pretrained=True, features_only=True, out_indices=[STAGE])
    model = model.eval().to(memory_format=torch.channels_last)
    mean, spread = (255 * torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    with fast_inference():
        for start in range(0, len(tiles), BATCH):
            pixels = (torch.from_numpy(np.stack(tiles[start : start + BATCH])) - mean) / spread
            (maps,) = model(pixels.permute(0, 3, 1, 2))
            cells = maps.permute(0, 2, 3, 1).flatten(0, 2).float()
            yield torch.nn.functional.normalize(cells).numpy()
