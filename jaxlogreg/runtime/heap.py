"""Keeping a sweep's temporaries on pages that the process already has."""

from functools import cache

import numpy as np

REUSED_BYTES = 30 * 2**20  # glibc adapts up to 32 MB


@cache
def reuse_freed_memory() -> None:
    """Free one untouched array, which shows glibc the sizes to come. Other allocators ignore this.

    glibc hands a freed array back to the system unless it has seen a larger one freed. Every sweep then pays for fresh
    pages, which more than doubles a bootstrap's time.
    """
    np.empty(REUSED_BYTES, np.uint8)
