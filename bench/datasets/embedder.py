"""Embeddings of short texts by pretrained models."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from bigann import Matrix
from datasets.inference import fast_inference

BATCH = 64
CHUNK = 20_000  # texts that are saved together, so that an interrupted run goes on


@dataclass(frozen=True)
class Embedder:
    """A model, used as its authors say."""

    name: str
    mean_pooled: bool  # and of unit length; otherwise the first token's state, as it is

    def embed(self, texts: list[str], cache: Path) -> Matrix:
        """Return a row for each text, in order."""
        chunks = []
        for first in range(0, len(texts), CHUNK):
            chunk = texts[first : first + CHUNK]
            digest = hashlib.sha256("\n".join([self.name, *chunk]).encode()).hexdigest()
            saved = cache / f"embedded-{digest[:16]}.npy"
            if not saved.exists():
                print(f"embedding from text {first:,} of {len(texts):,}", flush=True)
                partial = saved.with_suffix(".partial.npy")
                np.save(partial, self._run(chunk))
                partial.rename(saved)
            chunks.append(np.load(saved))
        return np.concatenate(chunks)

    def _run(self, texts: list[str]) -> Matrix:
        model = AutoModel.from_pretrained(self.name).eval()
        tokens = AutoTokenizer.from_pretrained(self.name)(texts)["input_ids"]
        lengths = np.array([len(text) for text in tokens])
        rows = np.empty((len(texts), model.config.hidden_size), np.float32)
        with fast_inference():
            for length in np.unique(lengths):  # batches of one length need no padding
                (alike,) = np.nonzero(lengths == length)
                for batch in np.split(alike, range(BATCH, len(alike), BATCH)):
                    states = model(input_ids=torch.tensor([tokens[i] for i in batch]))
                    rows[batch] = self._pool(states.last_hidden_state.float()).numpy()
        return rows

    def _pool(self, states: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.normalize(states.mean(1)) if self.mean_pooled else states[:, 0]


MINILM = Embedder("sentence-transformers/all-MiniLM-L6-v2", mean_pooled=True)
TAS_B = Embedder("sentence-transformers/msmarco-distilbert-base-tas-b", mean_pooled=False)
