"""Tells a failure for want of memory from other errors."""

from __future__ import annotations

import re

# Only some allocators raise torch.OutOfMemoryError. The CPU's and the vendors' libraries raise RuntimeError, and cuDNN
# and cuFFT report a workspace that they cannot get as an unsupported or an internal error.
_MESSAGES = re.compile(
    r"out of memory|can't allocate memory|not enough memory|ALLOC(ATION)?[_ ]FAILED|bad_alloc"
    r"|CUDNN_STATUS_NOT_SUPPORTED|CUFFT_INTERNAL_ERROR",
    re.IGNORECASE,
)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and _MESSAGES.search(str(error)) is not None
