"""Keeping the service's processes small, and quick with jobs by the thousand."""

import ctypes
import gc
import platform

YOUNG_OBJECTS = 100_000  # Python's own threshold is 700
_M_ARENA_MAX = -8


def collect_rarely() -> None:
    """Call it once all is loaded. Jobs form no cycles, so a search for them in a batch is wasted."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


def share_one_heap() -> None:
    """Call it before any thread starts. Else glibc gives each its own, which keeps a file's freed pieces."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
