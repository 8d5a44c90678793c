"""Keeping a training step's memory for the next step.

glibc hands each large tensor's pages back when it is freed, and the kernel must clear new ones.
"""

import ctypes
import platform

TRIM_THRESHOLD, MMAP_MAX = -1, -4  # mallopt's codes

_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed() -> None:
    """From now on, for the whole process."""
    if _glibc:
        _glibc.mallopt(MMAP_MAX, 0)
        _glibc.mallopt(TRIM_THRESHOLD, -1)  # never


def hand_back() -> None:
    """What is free at this moment."""
    if _glibc:
        _glibc.malloc_trim(0)
