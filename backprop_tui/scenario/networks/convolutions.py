"""The convolutions that a `[model]` puts before its dense layers, where the rows are pictures."""

import math
from dataclasses import dataclass
from itertools import pairwise

from backprop_tui.data.spec import Picture
from backprop_tui.errors import InputError
from backprop_tui.scenario.networks.spec import Model, Pooling

_SMALL = 8
"""By default, convolutions are added until their pooled maps are no larger than this."""


@dataclass(frozen=True)
class Convolutions:
    """Convolution k has the filters Kk and the biases ck. Padding keeps its maps' size."""

    picture: Picture
    filters: tuple[int, ...]
    window: int
    pooling: Pooling
    anywhere: bool

    @property
    def sizes(self) -> list[Picture]:
        """That of each convolution's maps, and then that of what the last hands on."""
        sizes = [self.picture]
        for _ in self.filters:
            height, width = sizes[-1]
            halves = self.pooling != "none" and min(height, width) > 1
            sizes.append((height // 2, width // 2) if halves else (height, width))
        return [*sizes[:-1], (1, 1)] if self.anywhere else sizes

    @property
    def features(self) -> int:
        return self.filters[-1] * math.prod(self.sizes[-1])

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum((a * self.window**2 + 1) * b for a, b in pairwise((1, *self.filters)))

    @property
    def numbers(self) -> int:
        """In one picture's windows and maps."""
        layers = zip(pairwise((1, *self.filters)), self.sizes, strict=False)
        return sum((a * self.window**2 + b) * math.prod(size) for (a, b), size in layers)

    @property
    def products(self) -> int:
        """The multiplications for one picture."""
        layers = zip(pairwise((1, *self.filters)), self.sizes, strict=False)
        return sum(a * self.window**2 * b * math.prod(size) for (a, b), size in layers)

    def definition(self, sizing: list[str], start: str, penalized: bool) -> list[str]:
        """The lines of `sizing` are those that `start`, the starting weights, needs."""
        # A parameter is numbered only if it is made more than once, so a lone one is named in full.
        weight, bias = ("K", "c") if len(self.filters) > 1 else ("K1", "c1")
        padding = f", padding={self.window // 2}" if self.window > 1 else ""
        return [
            "def convolve(h, filters):",
            "    channels = h.shape[1]",
            f"    inputs = channels*{self.window}*{self.window}",
            *sizing,
            f"    {weight} = param({start})",
            f"    {bias} = param(zeros(filters))",
            *([f"    weights.append({weight})"] if penalized else []),
            f"    s = conv2d(h, {weight}, {bias}{padding})",
            "    return s",
        ]

    def lines(self, activation: str) -> list[str]:
        """From `X` to `features`, which has a row for each picture again."""
        source, sizes = "pictures", self.sizes
        lines = ["pictures = X.reshape(-1, 1, {}, {})".format(*self.picture)]
        for k, units in enumerate(self.filters, 1):
            sums = f"convolve({source}, {units})"
            source = f"maps{k}"
            lines.append(f"{source} = {sums if activation == 'none' else f'{activation}({sums})'}")
            if self.anywhere and k == len(self.filters):
                return [*lines, f"features = amax({source}, axis=(2, 3))"]
            if sizes[k] != sizes[k - 1]:
                pool = "max_pool2d" if self.pooling == "max" else "avg_pool2d"
                lines.append(f"pooled{k} = {pool}({source}, 2)")
                source = f"pooled{k}"
        return [*lines, f"features = {source}.reshape(len(X), -1)"]


def convolutions_of(model: Model, picture: Picture | None, usual: bool) -> Convolutions | None:
    """With `usual`, a model has them unless it says `filters = []`."""
    filters = model.filters
    if filters is None and usual and picture:
        halvings = math.ceil(math.log2(max(picture) / _SMALL))
        filters = (16, *[32] * max(1, halvings - 1))
    if not filters:
        return None
    if not picture:
        raise InputError(
            "model.filters: filters are for pictures. Say how large they are, as in "
            "data.picture=28,28."
        )
    return Convolutions(picture, filters, model.window, model.pooling, model.anywhere)
