"""What callers pass, as the engine takes it."""

from collections.abc import Mapping
from numbers import Real
from os import PathLike, fspath
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.errors import InputError


def reals(values: Mapping[str, Any]) -> dict[str, Array]:
    found = {}
    for name, value in values.items():
        try:
            array = np.asarray(float(value) if isinstance(value, Real) else value)
            found[name] = array.astype(float, casting="same_kind", copy=False)
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"{name}: expected a number or an array, got {value!r:.40}.") from None
    return found


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """NumPy's numbers and arrays, and paths, as a scenario file would hold them."""
    return {
        key: fspath(x) if isinstance(x, PathLike) else x.tolist() if hasattr(x, "tolist") else x
        for key, x in values.items()
    }
