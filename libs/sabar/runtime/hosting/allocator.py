"""Have glibc give freed memory back, so that a burst of large data leaves no lasting cost."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def tune_allocator() -> None:
    """Call it before any thread starts."""
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    # Left alone, this rises to 32 MB, and large blocks then stay in the heap when they are freed.
    mallopt(_MMAP_THRESHOLD, 1024 * 1024)
    mallopt(_TRIM_THRESHOLD, 16 * 1024 * 1024)
    # Each of Motor's threads would keep a heap of its own, though only one runs Python at a time.
    mallopt(_ARENA_MAX, 2)
