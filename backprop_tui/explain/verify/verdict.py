"""What a check of gradients finds, and the faults that the numbers alone show."""

import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import combinations
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.explain.verify.evidence import AtEach, fits, misses
from backprop_tui.explain.verify.points import Trial
from backprop_tui.text import brief, count, dimensions

Kind: TypeAlias = Literal[
    "sign", "factor", "missing-local", "missing-upstream", "missing-branch", "transposed",
    "elementwise", "not-summed", "other",
]  # fmt: skip
Status: TypeAlias = Literal["right", "wrong", "follows", "unchecked"]
"""One that `follows` is not right, and is computed from one that is wrong. Of one that is
`unchecked`, it is not known what it should be."""
_SIGNS = {
    "right": "✓ right", "wrong": "✗ wrong", "follows": "· follows from a wrong line",
    "unchecked": "? not checked",
}  # fmt: skip


@dataclass(frozen=True)
class Fault:
    name: str
    line: int | None
    kind: Kind
    text: str
    """A hint, which does not give the right line away."""
    right: str = field(default="", repr=False)
    """The right line, if it was asked for."""
    replaces: bool = field(default=False, repr=False)
    """Whether `right` takes the place of that one line. Otherwise it gives the whole gradient."""


@dataclass(frozen=True)
class Mark:
    name: str
    of: str
    """Empty for a helper, and for one that is unchecked."""
    line: int | None
    status: Status


@dataclass(frozen=True)
class Verdict:
    lines: tuple[Mark, ...]
    first_wrong: Fault | None
    points: int
    """At how many points the gradients were judged."""
    remarks: tuple[str, ...] = ()
    """What was not checked, and what was assumed. Any unchecked line comes first."""

    @property
    def ok(self) -> bool:
        return self.first_wrong is None and all(x.status != "unchecked" for x in self.lines)

    def __bool__(self) -> bool:
        return self.ok

    def report(self, wrapped: Callable[[str], str] = str) -> Iterator[str]:
        """Each gradient's mark, the remarks, and the first fault without its right line."""
        width = max((len(mark.name) for mark in self.lines), default=0)
        for mark in self.lines:
            place = f"line {mark.line:<3} " if mark.line else ""
            yield f"  {place}{mark.name:<{width}}  {_SIGNS[mark.status]}"
        yield from map(wrapped, self.remarks)
        if not (fault := self.first_wrong):
            points = count(self.points, "point")
            yield f"Right at {points}." if self else "No verdict until every line is checked."
            return
        place = f"Line {fault.line}, " if fault.line else ""
        yield wrapped(f"{place}{fault.name} ({fault.kind}): {fault.text}")

    def __repr__(self) -> str:
        return "\n".join(self.report(partial(textwrap.fill, width=79, break_on_hyphens=False)))


class Comparison(NamedTuple):
    """A gradient that is wrong, beside the true one."""

    name: str
    of: str
    mine: AtEach
    true: AtEach
    points: range
    same: Callable[[AtEach, AtEach], bool]
    """Whether two values agree at every point."""


Finding: TypeAlias = tuple[Kind, str]


@np.errstate(all="ignore")
def ratio(mine: AtEach, true: AtEach, points: range) -> float | None:
    """The constant by which `true` would best be multiplied to give `mine`."""
    if not fits(mine(0), true(0)):
        return None
    found = [np.sum(mine(k) * true(k)) / np.sum(true(k) * true(k)) for k in points]
    found = sorted(float(x) for x in found if np.isfinite(x) and x)
    return found[len(found) // 2] if found else None


def fraction(x: float) -> str:
    """`9`, `1/4`, `0.6931`."""
    near = Fraction(x).limit_denominator(10_000)
    plain = abs(near - x) < 1e-9 * abs(x) and (near.denominator < 20 or abs(near.numerator) < 5)
    return str(near) if plain else brief(x)


def scaled(found: Comparison, averaged: Iterable[int] = ()) -> Finding | None:
    """`averaged` holds the count of each mean in the loss, and each constant that it divides by."""
    name, of, mine, true, points, same = found
    times = ratio(mine, true, points)
    if times is None or not same(lambda k: mine(k) / times, true):
        return None
    if abs(times + 1) < 1e-6:
        return "sign", f"{name} has the right size and the wrong sign."
    text = f"{name} is {fraction(times)} times the gradient of {of}, at every point."
    for number in averaged:
        if abs(times - number) < 1e-6 * number:
            return "factor", f"{text} The loss divides by {number:,}, and so must this."
    return "factor", f"{text} Look for a constant factor."


def misshapen(found: Comparison) -> Finding | None:
    name, of, mine, true, _, same = found
    have, want = np.shape(mine(0)), np.shape(true(0))
    shapes = f"{name} is {dimensions(have)}, and {of} is {dimensions(want)}."
    turned = len(have) > 1 and (*have[:-2], have[-1], have[-2]) == want
    if turned and same(lambda k: np.swapaxes(mine(k), -1, -2), true):
        return "transposed", f"{name} is the transpose of the gradient of {of}."
    for axes in sums(have, want):
        if same(lambda k, axes=axes: np.sum(mine(k), axes).reshape(want), true):  # type: ignore[misc]
            why = "A sum is missing: a value that is used many times adds up its uses."
            return "not-summed", f"{shapes} {why}"
    as_many = have != want and np.size(mine(0)) == np.size(true(0))
    if as_many and same(lambda k: np.reshape(mine(k), want), true):
        return "other", f"{shapes} The entries are right, but a gradient has its value's shape."
    return None


def sums(have: Shape, want: Shape) -> list[tuple[int, ...]]:
    """The axes along which a sum of `have` leaves the lengths of `want`."""
    long = [axis for axis, n in enumerate(have) if n > 1][:6]
    chosen = (axes for n in range(len(long)) for axes in combinations(long, n + 1))
    lengths = [n for n in want if n > 1]
    return [axes for axes in chosen if [have[k] for k in long if k not in axes] == lengths]


def unexplained(found: Comparison, k: int, trial: Trial) -> Finding:
    """Both numbers, at the point `k`, where they differ."""
    name, of, mine, true = found.name, found.of, found.mine(k), found.true(k)
    if not fits(mine, true):
        have, want = dimensions(np.shape(mine)), dimensions(np.shape(true))
        return "other", f"{name} is {have}, and {of} is {want}. A gradient has its value's shape."
    mine = np.broadcast_to(mine, np.shape(true))
    with np.errstate(all="ignore"):
        gaps = np.where(misses(mine, true), np.nan_to_num(np.abs(mine - true), nan=np.inf), -1)
    at = np.unravel_index(np.argmax(gaps), np.shape(true))
    a, b = float(mine[at]), float(np.asarray(true)[at])
    digits = next((n for n in range(4, 12) if brief(a, n) != brief(b, n)), 12)
    entry = f"[{', '.join(map(str, at))}]" if at else ""
    place = "the given point" if trial.given else _listed(trial)
    return "other", (
        f"At {place}, {name}{entry} is {brief(a, digits)}, and the gradient is {brief(b, digits)}."
    )  # fmt: skip


def _listed(trial: Trial) -> str:
    def written(x: Value) -> str:
        return f"[{','.join(map(written, x))}]" if np.ndim(x) else brief(x)

    if sum(map(np.size, trial.values.values())) > 24:
        return "a random point"
    return ", ".join(f"{name}={written(x)}" for name, x in trial.values.items())
