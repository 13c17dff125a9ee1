"""Memory at start-up: no garbage is looked for until the first frame is out."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def hurrying() -> Iterator[None]:
    """Until `tidy_up`, or else to the end of the block."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def tidy_up() -> None:
    gc.collect()
    gc.freeze()  # later collections then skip the libraries, and no key stalls on one
    gc.enable()
    # Compiling a large formula takes megabytes, which glibc keeps unless it is asked for them.
    with suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
