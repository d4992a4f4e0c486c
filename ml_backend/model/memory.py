"""Carrying on with a smaller batch when memory runs out."""

import logging
from collections.abc import Callable
from typing import TypeVar

import torch

from ml_backend.errors import ReidError

Result = TypeVar("Result")
_log = logging.getLogger(__name__)
# Only torch's own CUDA allocator has an error class for it. The CPU's, MPS, the driver, cuBLAS and cuDNN have words.
_SIGNS = ("can't allocate memory", "out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED")


def within_memory(attempt: Callable[[int], Result], batch: int, least: int) -> tuple[Result, int]:
    """Halves the batch until the attempt fits. Returns its result, and the batch that it took."""
    while True:
        try:
            return attempt(batch), batch
        except (RuntimeError, MemoryError) as error:
            if not (isinstance(error, torch.OutOfMemoryError | MemoryError) or any(s in str(error) for s in _SIGNS)):
                raise
        # Only out here are the attempt's tensors free: the exception held on to them.
        torch.cuda.empty_cache()
        if batch <= least:
            raise ReidError(
                f"Memory ran out at {batch} crops a batch. Lower REID_IMAGE_HEIGHT, or use REID_BACKBONE=resnet18."
            )
        batch //= 2
        _log.warning("Memory ran out. Going on with %d crops a batch.", batch)
