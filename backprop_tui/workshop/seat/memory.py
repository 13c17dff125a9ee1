"""Keeping a seat's own objects off the pages that all seats share.

A forked process puts new objects in the free blocks among old ones, and each then costs it a copy
of a whole page. So the fork server takes those blocks itself, for good.
"""

import ctypes
import gc
from collections.abc import Callable

_LIBC = ctypes.CDLL(None)
_PAGE = 4096
_FRESH = 8
"""Pages in a row. To have filled so many without a gap is to have reached unused memory."""
_MOST_BYTES = 8 << 20


def _exhaust(allocate: Callable[[int], int | None], size: int) -> None:
    last = run = 0
    for _ in range(_MOST_BYTES // size):
        address = allocate(size) or 0
        # Python's pools, of four pages each, begin with a header and may end with a remainder.
        run, last = run + size if abs(address - last) <= 2 * size + 64 else 0, address
        if run >= _FRESH * _PAGE:
            return


def fill_holes() -> None:
    """Those of Python's own allocator, and then of the C library's."""
    gc.collect()
    small = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
        ("PyObject_Malloc", ctypes.pythonapi)
    )
    large = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(("malloc", _LIBC))
    for size in range(512, 0, -16):
        _exhaust(small, size)
    for size in (4088, 2040, 1016, 504, 248, 120, 56, 24):
        _exhaust(large, size)


def give_back() -> None:
    """glibc keeps what NumPy's temporary arrays once took, until it is asked."""
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
