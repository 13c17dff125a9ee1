"""Named parameters of any shape, as the one flat vector that optimizers and runs work on."""

import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Array, Shape, Value
from backprop_tui.text import brief


class Packing:
    """Where each parameter's entries lie in the flat vector."""

    def __init__(self, shapes: Mapping[str, Shape]) -> None:
        self.shapes, self.names = dict(shapes), tuple(shapes)
        self._starts = [0, *accumulate(map(math.prod, shapes.values()))]
        self.size = self._starts[-1]
        spans = map(slice, self._starts, self._starts[1:])
        self.spans = dict(zip(self.names, spans, strict=True))
        self._places = list(zip(self.spans.values(), shapes.values(), strict=True))
        self.scalars = not any(shapes.values())

    def pack(self, values: Mapping[str, Value]) -> Array:
        if self.scalars:
            return np.array([values[name] for name in self.names], float)
        return np.concatenate([*(values[name] for name in self.names), ()], axis=None)

    def split(self, vector: Any) -> Sequence[Value]:
        """Each parameter in turn: a float, or a view of `vector` in float64."""
        if self.scalars:
            return vector if type(vector) is tuple else np.asarray(vector, float).tolist()
        flat = np.asarray(vector, float)
        return [
            flat[span].reshape(shape) if shape else flat[span.start] for span, shape in self._places
        ]

    def unpack(self, vector: Any) -> dict[str, Value]:
        """The same by name. A gradient unpacks just as weights do."""
        if self.scalars:
            return dict(zip(self.names, map(float, self.split(vector)), strict=True))
        pairs = zip(self.names, self.split(vector), strict=True)
        return {name: value if np.ndim(value) else float(value) for name, value in pairs}

    def entry(self, place: int) -> tuple[str, Shape]:
        """The parameter that holds a place of the flat vector, and the position in it."""
        k = bisect_right(self._starts, place) - 1
        position = np.unravel_index(place - self._starts[k], self.shapes[self.names[k]])
        return self.names[k], tuple(map(int, position))

    def label(self, place: int) -> str:
        """`b`, or `W[0,1]`."""
        name, position = self.entry(place)
        return f"{name}[{','.join(map(str, position))}]" if position else name

    def place(self, label: str) -> int | None:
        """The place that `label` names, if any."""
        match = re.fullmatch(r"(\w+)(?:\[((?:\d{1,9}, ?)*\d{1,9})\])?", label)
        name, position = (match[1], re.findall(r"\d+", match[2] or "")) if match else (label, [])
        try:
            inside = np.ravel_multi_index(
                tuple(map(int, position)) or (0,), self.shapes[name] or (1,)
            )
        except (KeyError, ValueError):
            return None
        return (
            self.spans[name].start + int(inside)
            if bool(position) == bool(self.shapes[name])
            else None
        )


def listing(point: Mapping[str, Value], most: int = 12) -> str:
    """`x=1, y=2, W 2×3`. A number that is short as it stands, such as 2026.16, is not rounded."""
    shown = [
        f"{name} {'×'.join(map(str, np.shape(x)))}" if np.ndim(x) > 1
        else f"{name}=[{', '.join(map(brief, x[:3]))}{', …' * (len(x) > 3)}]" if np.ndim(x)
        else f"{name}={brief(x, 10 if float(brief(x, 10)) == x else 4)}"
        for name, x in list(point.items())[:most]
    ]  # fmt: skip
    return ", ".join(shown) + (f" and {len(point) - most:,} more" if len(point) > most else "")
