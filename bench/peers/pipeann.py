"""PipeANN's own programs, on DiskANN's graph. It reads with io_uring and O_DIRECT."""

import os
import re
import subprocess
from pathlib import Path
from typing import ClassVar

import numpy as np

import bigann
from peers.driver import Driver, K, Request, peak_bytes

ELEMENT_NAMES = {"float32": "float", "uint8": "uint8", "int8": "int8"}
ENTRY_SHARE = 0.01  # the entry graph's settings are those of PipeANN's README
ENTRY_LIST = 10
PIPELINED_SEARCH = 2
# L, width, queries/s, mean latency, p99 latency, hops, reads, recall in percent.
RESULT_LINE = re.compile(r"^ *\d+ +\d+((?: +[\d.]+){6}) *$", re.MULTILINE)


class Peer(Driver):
    effort_name = "L"
    min_effort = K
    max_effort = 2000
    choices: ClassVar = [{"width": width} for width in (8, 16, 32)]

    def version(self) -> str:
        describe = ["git", "-C", str(self.job.binaries), "describe", "--always", "--dirty"]
        revision = subprocess.run(describe, capture_output=True, text=True, check=False).stdout
        return f"PipeANN {revision.strip() or 'of unknown revision'}"

    def build(self) -> str:
        graph = self.job.index.with_name("diskann")
        for part in ("disk.index", "pq_compressed.bin"):
            os.link(graph / f"ann_{part}", self._part(part))
        _convert_pivots(graph / "ann_pq_pivots.bin", self._part("pq_pivots.bin"))
        self._build_entry_graph()
        return f"DiskANN's graph and codes, with an entry graph of {ENTRY_SHARE:.0%} of the rows"

    def in_flight(self) -> list[int]:
        # Each search thread spins, and so does a kernel thread that polls its ring.
        return [max(1, self.job.cores // 2)]

    def files(self) -> list[Path]:
        return list(self.job.index.glob("ann_*"))

    def run(self, request: Request) -> dict[str, float]:
        queries, truth = self.job.index / "queries.bin", self.job.index / "truth.bin"
        bigann.write(queries, self.queries[: request.queries])
        neighbors = bigann.read_neighbors(self.job.truth)
        bigann.write(truth, *(matrix[: request.queries] for matrix in neighbors))
        output, peak = self._call(
            "search_disk_index",
            *(self.job.index / "ann", request.in_flight, request.options["width"], queries, truth),
            *(K, "l2", PIPELINED_SEARCH, ENTRY_LIST, request.effort),
        )
        line = RESULT_LINE.search(output)
        if line is None:
            raise RuntimeError(f"search_disk_index printed no result line:\n{output}")
        qps, mean, p99, _, reads, percent = (float(field) for field in line[1].split())
        return {
            "qps": qps,
            "mean_us": mean,
            "p99_us": p99,
            "reads_per_query": reads,
            "index_ram_bytes": peak,
            "rss_bytes": peak,
            "own_recall": percent / 100,  # it writes no ids, and counts ties
        }

    def _build_entry_graph(self) -> None:
        count = int(len(self.base) * ENTRY_SHARE)
        ids = np.sort(np.random.default_rng(0).choice(len(self.base), count, replace=False))
        rows, tags = self.job.index / "sample.bin", self.job.index / "sample_ids.bin"
        bigann.write(rows, self.base[ids])
        bigann.write(tags, ids.astype("<u4")[:, None])
        dynamic, single_file, degree, build_list, alpha = 0, 0, 32, 64, 1.2
        self._call(
            "build_memory_index",
            *(rows, tags, self._part("mem.index"), dynamic, single_file),
            *(degree, build_list, alpha, self.job.cores, "l2"),
        )

    def _part(self, name: str) -> Path:
        return self.job.index / f"ann_{name}"

    def _call(self, program: str, *arguments: object) -> tuple[str, int]:
        """Return a program's output, and its peak memory as of its last line."""
        command = [self.job.binaries / program, ELEMENT_NAMES[self.base.dtype.name], *arguments]
        output, peak = "", 0
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as child:
            for line in child.stdout or ():
                output, peak = output + line, max(peak, peak_bytes(child.pid))
        if child.returncode != 0:
            raise RuntimeError(f"{program} ended with status {child.returncode}:\n{output}")
        return output, peak


def _convert_pivots(source: Path, target: Path) -> None:
    """Add a section that DiskANN has dropped and PipeANN still reads: the dimensions' order.

    The file is a matrix of byte offsets, then the sections: pivots, mean, [order,] chunk bounds.
    """
    raw = source.read_bytes()
    pivots, mean, bounds, end = np.frombuffer(raw, "<u8", 4, bigann.HEADER_BYTES).tolist()
    dim = int(np.frombuffer(raw, "<u4", 1, mean)[0])
    order = np.array([dim, 1, *range(dim)], "<u4").tobytes()
    offsets = np.array([pivots, mean, bounds, bounds + len(order), end + len(order)], "<u8")
    header = np.array([len(offsets), 1], "<u4").tobytes() + offsets.tobytes()
    target.write_bytes(header + raw[len(header) : bounds] + order + raw[bounds:end])
