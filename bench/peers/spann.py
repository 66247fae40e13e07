"""Microsoft's SPANN, through sptag. It reads its posting lists with Linux AIO and O_DIRECT."""

import ctypes
from importlib.metadata import distribution
from typing import ClassVar

import numpy as np

from bigann import Matrix
from peers.driver import K, LibraryDriver, Request

PACKAGE = distribution("sptag")
# The wheel does not tell the loader where its own library is.
ctypes.CDLL(str(PACKAGE.locate_file("sptag/libSPTAGLib.so")), ctypes.RTLD_GLOBAL)
from sptag import SPTAG  # noqa: E402

ELEMENT_NAMES = {"float32": "Float", "uint8": "UInt8", "int8": "Int8"}
HEAD_SHARE = 0.12
REPLICAS = 8
ROWS_PER_POSTING = 96  # three pages of SIFT1B's rows, as in SPTAG's guide
MAX_POSTINGS = 256


class Peer(LibraryDriver):
    effort_name = "postings"
    min_effort = K
    max_effort = MAX_POSTINGS
    choices: ClassVar = [{"max_check": nodes} for nodes in (512, 1024, 2048)]

    def version(self) -> str:
        return f"sptag {PACKAGE.version}"

    def build(self) -> str:
        rows, dim = self.base.shape
        pages = -(-ROWS_PER_POSTING * self.base.strides[0] // 4096)
        stage = {"isExecute": "true", "NumberOfThreads": self.job.cores}
        sections: dict[str, dict[str, object]] = {
            "Base": {
                "IndexAlgoType": "BKT",
                "DistCalcMethod": "L2",
                "IndexDirectory": self.job.index,
            },
            "SelectHead": {**stage, "Ratio": HEAD_SHARE, "BKTLambdaFactor": 1.0},
            "BuildHead": {**stage, "RefineIterations": 2, "MaxCheckForRefineGraph": 4096},
            "BuildSSDIndex": {
                **stage,
                "BuildSsdIndex": "true",
                "InternalResultNum": 64,
                "ReplicaCount": REPLICAS,
                "MaxCheck": 4096,
                "PostingPageLimit": pages,
                "SearchPostingPageLimit": pages,
                "SearchInternalResultNum": MAX_POSTINGS,  # sizes the read buffers
                "MaxDistRatio": 8.0,
                "HashTableExponent": 4,
                "TmpDir": self.job.index,
            },
        }
        index = SPTAG.AnnIndex("SPANN", ELEMENT_NAMES[self.base.dtype.name], dim)
        for section, parameters in sections.items():
            for name, value in parameters.items():
                index.SetBuildParam(name, str(value), section)
        built = index.Build(self.base.tobytes(), rows, False)
        # Loading opens this many AIO contexts, and each search thread needs its own.
        index.SetBuildParam("NumberOfThreads", str(self.in_flight()[0]), "BuildSSDIndex")
        if not (built and index.Save(str(self.job.index))):
            raise RuntimeError("SPTAG failed to build the index")
        return f"{HEAD_SHARE:.0%} heads, {REPLICAS} replicas, postings of up to {pages} pages"

    def in_flight(self) -> list[int]:
        # One size only: threads started after others have ended come to share a context, and hang.
        return [4 * self.job.cores]

    def load(self) -> None:
        self._index = SPTAG.AnnIndex.Load(str(self.job.index))
        # A batch takes no thread count of its own.
        ctypes.CDLL("libgomp.so.1").omp_set_num_threads(self.in_flight()[0])

    def prepare(self, request: Request) -> None:
        self._index.SetSearchParam("SearchInternalResultNum", str(request.effort), "BuildSSDIndex")
        self._index.SetSearchParam("MaxCheck", str(request.options["max_check"]), "BuildHead")

    def search_one(self, query: Matrix, request: Request) -> Matrix:
        return np.array(self._index.Search(query.tobytes(), K)[0])

    def search_all(self, queries: Matrix, request: Request) -> Matrix:
        found = self._index.BatchSearch(queries.tobytes(), len(queries), K, False)
        return np.array(found[0]).reshape(len(queries), K)
