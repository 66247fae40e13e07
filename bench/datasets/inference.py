"""Running a model cheaply on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def fast_inference() -> Iterator[None]:
    """Skip gradients, and multiply in bfloat16 on a CPU that has instructions for it."""
    native = torch.cpu._is_avx512_bf16_supported()
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=native):
        yield
