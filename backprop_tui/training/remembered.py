"""A cache for what is worked out at one point: many parts of a frame ask about the same weights."""

from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from typing import TypeVar

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.training.rows import Vector

Owner = TypeVar("Owner", bound=Hashable)
Answer = TypeVar("Answer")


def remembered(find: Callable[[Owner, Array], Answer]) -> Callable[[Owner, Vector], Answer]:
    """`find` gets the weights as an array of float64. Its last few answers are kept."""

    @lru_cache(maxsize=3)
    def unpacking(owner: Owner, packed: bytes) -> Answer:
        return find(owner, np.frombuffer(packed))

    return wraps(find)(lambda owner, w: unpacking(owner, np.asarray(w, float).tobytes()))
