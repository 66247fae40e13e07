"""Sentence embeddings of dictionary text: 384 float32 dimensions, unit length."""

import gzip
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from bigann import Matrix
from datasets import debian
from datasets.embedder import MINILM

PLAIN_SENTENCE = re.compile(r"[A-Za-z][A-Za-z ,;'()-]+")
MIN_WORDS, MAX_WORDS = 4, 14  # time grows with length


def embeddings(rows: int, cache: Path) -> Matrix:
    """Return a little over the given number of rows, if the dictionaries have that many."""
    found = (" ".join(text.lower().split()) for text in chain(_wordnet(cache), _webster(cache)))
    sentences = sorted({text for text in found if _is_usable(text)})
    order = np.random.default_rng(0).permutation(len(sentences))[: int(rows * 1.005)]
    print(f"embedding {len(order):,} of {len(sentences):,} sentences", flush=True)
    return MINILM.embed([sentences[i] for i in order], cache)


def _is_usable(text: str) -> bool:
    return MIN_WORDS <= len(text.split()) <= MAX_WORDS and bool(PLAIN_SENTENCE.fullmatch(text))


def _wordnet(cache: Path) -> Iterator[str]:
    """Yield WordNet's definitions and examples."""
    for path in debian.unpacked("wordnet-base", cache).rglob("data.*"):
        for line in path.read_text("latin-1").splitlines():
            yield from (part.strip(' "') for part in line.partition(" | ")[2].split(";"))


def _webster(cache: Path) -> Iterator[str]:
    """Yield the sentences of the Collaborative International Dictionary of English."""
    path = next(debian.unpacked("dict-gcide", cache).rglob("gcide.dict.dz"))
    text = gzip.decompress(path.read_bytes()).decode("latin-1")
    yield from re.split(r"\.\s|\n\n", text)
