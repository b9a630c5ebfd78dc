"""Settings of the C libraries under torch, whose defaults waste most of a processor's time on some runs."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

# Turns that an idle OpenMP thread spins before it sleeps. The default, 300,000, is a sixth quicker on an idle
# machine; but beside any other job the spinning threads starve the working ones, and a run takes 20 times as long.
_SPINS = 500
# The parameters of mallopt(3): the values that glibc's own settle at, and those that keep all memory in the heap.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_USUAL = {_TRIM_THRESHOLD: 2**26, _MMAP_THRESHOLD: 2**25, _MMAP_MAX: 2**16}
_REUSING = {_TRIM_THRESHOLD: -1, _MMAP_MAX: 0}
_outermost = Lock()

# OpenMP reads this once, as torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))


@contextmanager
def reusing_memory(is_worthwhile: bool = True) -> Iterator[None]:
    """Keep freed memory until the end. glibc would hand each large tensor back, and fault in the next one anew."""
    if not is_worthwhile or platform.libc_ver()[0] != "glibc" or not _outermost.acquire(blocking=False):
        yield
        return
    glibc = ctypes.CDLL(None)
    for pair in _REUSING.items():
        glibc.mallopt(*pair)
    try:
        yield
    finally:
        for pair in _USUAL.items():
            glibc.mallopt(*pair)
        glibc.malloc_trim(0)
        _outermost.release()
