"""Builds and searches through the commands, which must be on PATH."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from benchmark.algorithms.base import BaseANN
from benchmark.datasets import DATASETS

import bigann
from bigann import Matrix

METRICS = {"euclidean": "l2", "ip": "ip", "angular": "cosine"}


class DiskannGo(BaseANN):  # type: ignore[misc]
    """Both sets of parameters are flags of the commands, such as {"recall": 0.95}."""

    def __init__(self, metric: str, build_flags: dict[str, Any]) -> None:
        if metric not in METRICS:
            raise ValueError(f"unknown metric {metric!r}: want one of {', '.join(METRICS)}")
        self._build_flags = _flags({"metric": METRICS[metric], **build_flags})
        self._search_flags: list[str] = []
        self._summary: dict[str, Any] = {}

    def __str__(self) -> str:
        return " ".join(["diskann-go", *self._build_flags, *self._search_flags])

    def track(self) -> str:
        return "T2"

    def fit(self, dataset: str) -> None:
        data = DATASETS[dataset]()
        self._choose_index(dataset)
        self._index.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            # The commands go by suffix, which the harness's own files need not have.
            base = Path(scratch, "base" + bigann.suffix_of(data.dtype))
            base.symlink_to(Path(data.get_dataset_fn()).resolve())
            flags = _flags({"out": self._index, "rows": data.nb}) + self._build_flags
            subprocess.run(["diskann-build", "--overwrite", *flags, base], check=True)

    def load_index(self, dataset: str) -> bool:
        self._choose_index(dataset)
        info = subprocess.run(["diskann", "info", self._index], capture_output=True, check=False)
        return info.returncode == 0

    def set_query_arguments(self, search_flags: dict[str, Any]) -> None:
        self._search_flags = _flags(search_flags)

    def query(self, queries: Matrix, k: int) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            asked = Path(scratch, "queries" + bigann.suffix_of(queries.dtype))
            found = Path(scratch, "found.bin")
            bigann.write(asked, queries)
            flags = _flags({"queries": asked, "out": found}) + self._search_flags
            command = ["diskann", "search", str(self._index), "--json", "-k", str(k), *flags]
            self._summary = json.loads(subprocess.check_output(command))
            self.res = bigann.read_neighbors(found)[0]

    def get_additional(self) -> dict[str, float]:
        return {
            "mean_ssd_ios": self._summary["reads_per_query"],
            "mean_latency": self._summary["mean_us"],
        }

    def _choose_index(self, dataset: str) -> None:
        name = dataset + "".join(self._build_flags)
        self._index = Path("data", "indices", self.track(), "diskann-go", name)


def _flags(values: dict[str, Any]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items()]
