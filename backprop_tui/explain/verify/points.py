"""The points at which a gradient is judged: the given one, and seeded others of both signs."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.waiting import go_on

_LABELS = re.compile(
    r"(y|t|(\w+_)?(targets?|labels?)|mask|one_?hot|[pq])([\d_].*|true|onehot)?", re.IGNORECASE
)
_SIGNS = re.compile(r"(y|t|target|label)([\d_].*|true|i)?", re.IGNORECASE)
_GUARDS = re.compile("(eps|ε|ϵ).*", re.IGNORECASE)
_SETTINGS = re.compile("delta|margin|threshold|alpha|.*slope|leak.*|sigma|std|temp.*|tau")
"""A right line may count on their range, as with the slope of a leaky relu."""
_TRIES, _REMOTE = 200, 24


class Trial(NamedTuple):
    values: Mapping[str, Value]
    far: bool = False
    """Whether it lies so far out that a right line may overflow there."""
    given: bool = False


def _like_labels(x: Value, random: np.random.Generator) -> Value:
    """Other labels of the same kind; None if these are none. `p - y` is right only for such."""
    if not np.ndim(x):
        return None
    ones = np.isin(x, (0, 1)).all()
    axes = [k for k in (-1, 0) if x.shape[k] > 1 and (x >= 0).all() and np.allclose(x.sum(k), 1)]
    if axes:
        return x if len(axes) > 1 and x.ndim > 1 else random.permuted(x, axis=axes[0])
    if ones or np.isin(x, (-1, 1)).all():
        return random.choice([0.0 if ones else -1.0, 1.0], x.shape)
    return None


@np.errstate(all="ignore")  # a given number may be infinite
def _drawn(x: Value, style: str, random: np.random.Generator) -> Value:
    shape = np.shape(x)
    sizes, signs = random.uniform(0.2, 1.8, shape), random.choice([-1.0, 1.0], shape)
    if len(shape) > 1:  # so that a wide layer does not saturate the next
        sizes /= math.sqrt(max(1, max(shape) / 4))
    if style in ("positive", "chance"):
        return sizes if style == "positive" else sizes / 2
    if style == "near":
        return x * (1 + sizes * signs / 10) + (x == 0) * sizes / 10
    if style == "beside":
        return x + (np.abs(x) + (x == 0)) * sizes * signs / 1e4
    if style == "small":
        return sizes * signs / 5
    if style == "own":  # its root mean square, whose squares may overflow
        sizes *= np.hypot.reduce(np.ravel(x) / math.sqrt(np.size(x)), initial=0) or 1.0
    return (5 if style == "far" else 1) * sizes * signs


def is_moved(name: str, held: Collection[str], asked: Collection[str]) -> bool:
    return name not in held and (name in asked or not _GUARDS.fullmatch(name))


def trials(
    given: Mapping[str, Value],
    held: Collection[str],
    data: Collection[str],
    asked: Collection[str],
    factors: Collection[str] = (),
    remote: bool = False,
) -> Iterator[Trial]:
    """The given point, one right beside it, and then others. The loss may not be defined at them.

    What is `held` stays as it is. Labels stay labels, unless their gradient is `asked` for. A
    single ±1 is such a label only if it is among the `factors`: data that is only multiplied by.
    With `remote` there are only a few, each further out than the last.
    """
    random = np.random.default_rng(0)
    free = [k for k in given if is_moved(k, held, asked)]
    labels = {k for k in free if k not in asked and (k in data or _LABELS.fullmatch(k))}
    signs = {k for k in factors if k not in asked and _SIGNS.fullmatch(k) and abs(given[k]) == 1}
    settings = {k for k in free if _SETTINGS.fullmatch(k) and not (k in asked or np.ndim(given[k]))}

    def moved(name: str, style: str) -> Value:
        go_on()
        x = _like_labels(given[name], random) if name in labels else None
        x = float(random.choice([-1, 1])) if name in signs else x
        if x is not None:
            return given[name] if style == "beside" else x
        if style == "mixed":
            style = random.choice(["both", "positive", "chance", "near"])
        x = _drawn(given[name], "near" if name in settings and style != "beside" else style, random)
        return x if np.ndim(x) else float(x)

    if remote:
        for scale in np.geomspace(10, 10_000, _REMOTE):
            x = {k: moved(k, "both") for k in free}
            grown = {k for k in free if k not in settings | signs and k not in labels}
            yield Trial({**given, **x, **{k: x[k] * float(scale) for k in grown}}, far=True)
        return
    yield Trial(given, given=True)
    styles = ("both", "near", "own", "both", "far", "mixed", "both", "small", "positive", "mixed")
    for style in ("beside", *styles * (_TRIES // len(styles))):
        values = {**given, **{name: moved(name, style) for name in free}}
        yield Trial(values, style in ("far", "own"))
        if style == "both":  # each number is then seen with both signs
            kept = {k for k in labels if _like_labels(given[k], random) is not None} | settings
            yield Trial(values | {k: -values[k] for k in free if k not in kept})
