"""The same check for a Python function that returns gradients. Only its numbers can be seen."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.autodiff.numeric import step_size
from backprop_tui.errors import InputError, suggest
from backprop_tui.explain.verify.evidence import AtEach, Evidence, fits, is_plain, misses
from backprop_tui.explain.verify.omissions import Omissions
from backprop_tui.explain.verify.points import Trial, trials
from backprop_tui.explain.verify.verdict import (
    Comparison,
    Fault,
    Finding,
    Mark,
    Verdict,
    misshapen,
    scaled,
    unexplained,
)
from backprop_tui.language.gradient_names import subject
from backprop_tui.language.worked import Point, read_worked

MOST_NUDGED = 20_000
_MOST_POINTS, _FEWEST_POINTS, _NUDGES = 12, 3, 2_000


def _numbers(x: Any, what: str) -> Value:
    try:
        return np.array(x, float)
    except (TypeError, ValueError):
        raise InputError(f"{what}: expected a number or an array, got {x!r:.40}.") from None


def _called(
    function: Callable[..., Any], given: Mapping[str, Any], values: Mapping[str, Value]
) -> Any:
    """On copies, as a backward pass often works in place. What has not moved is as it was given."""
    same = {k for k in given if k not in values or np.array_equal(values[k], given[k])}
    point = {
        k: given[k] if k in same and _is_whole(given[k]) else values.get(k, given[k]) for k in given
    }
    with np.errstate(all="ignore"):
        return function(
            **{k: x.copy() if isinstance(x, np.ndarray) else x for k, x in point.items()}
        )


def _is_whole(x: Any) -> bool:
    return isinstance(x, int | np.integer) or (isinstance(x, np.ndarray) and x.dtype.kind in "iub")


def _gradients(result: Any, known: Mapping[str, Any]) -> dict[str, tuple[str, Value]]:
    """For each key that was returned, the name that it is the gradient of, and its value."""
    found = result[1] if isinstance(result, tuple | list) and len(result) == 2 else result
    if not isinstance(found, Mapping) or not found:
        raise InputError('the gradients must be a dictionary, as in: return loss, {"W": dW}.')
    names = {key: key if key in known else subject(str(key), known) for key in found}
    for key in (key for key, of in names.items() if not of):
        raise InputError(f"{key!s:.40} is the gradient of no name. {suggest(str(key), known)}")
    return {key: (of or "", _numbers(found[key], key)) for key, of in names.items()}


def _verdict(
    keys: Mapping[str, tuple[str, Value]],
    results: Callable[[int], Mapping[str, tuple[str, Value]]],
    true: Callable[[str], AtEach],
    miss: Callable[[str, AtEach, AtEach], int | None],
    seen: Sequence[Trial],
    omitted: Callable[[Comparison], Finding | None] = lambda found: None,
) -> Verdict:
    """`results` are the function's at each point `seen`, and `miss` finds the first that is off."""

    def compared(key: str, of: str) -> Comparison:
        return Comparison(
            key, of, lambda k: results(k)[key][1], true(of), range(len(seen)),
            lambda a, b: miss(of, a, b) is None,
        )  # fmt: skip

    def why(found: Comparison, k: int) -> Finding:
        k = next((j for j in found.points[k:] if is_plain(found.mine(j), found.true(j))), k)
        return scaled(found) or misshapen(found) or omitted(found) or unexplained(found, k, seen[k])

    comparisons = (compared(key, of) for key, (of, _) in keys.items())
    missed = [(each, miss(each.of, each.mine, each.true)) for each in comparisons]
    marks = (Mark(x.name, x.of, None, "right" if k is None else "wrong") for x, k in missed)
    faults = (Fault(x.name, None, *why(x, k)) for x, k in missed if k is not None)
    return Verdict(tuple(marks), next(faults, None), len(seen))


def against_program(
    function: Callable[..., Any], given: Mapping[str, Any], text: str, point: Point
) -> Verdict:
    """The true gradients come from the program `text`, and may be of any name in it."""
    worked = read_worked(text, point, backward=False)
    values = point.values
    given = {k: np.asarray(x) if isinstance(x, list) else x for k, x in given.items()}
    given |= {name: values[name] for name in point.declared - given.keys()}
    keys = _gradients(_called(function, given, values), worked.versions)
    evidence = Evidence(worked, point, {of for of, _ in keys.values()})

    @cache
    def results(k: int) -> dict[str, tuple[str, Value]]:
        return _gradients(_called(function, given, evidence.trials[k].values), worked.versions)

    last = {of: nodes[-1] for of, nodes in worked.versions.items()}

    def miss(of: str, mine: AtEach, true: AtEach) -> int | None:
        return evidence.first_miss(mine, true, [evidence.sweep.derivatives[last[of]]])

    def omitted(found: Comparison) -> Finding | None:
        omissions = Omissions(evidence, last[found.of], ())
        return omissions.find(found) or omissions.find(found, last=True)

    keys = dict(sorted(keys.items(), key=lambda item: -last[item[1][0]]))
    return _verdict(
        keys, results, lambda of: evidence.true(last[of]), miss, evidence.trials, omitted
    )


def _measured(loss: Callable[[Value], float], x: Value) -> tuple[Value, Value]:
    """Central differences, and how far off each may be: by rounding, curvature or a corner."""
    slopes, doubts, here = np.zeros(np.shape(x)), np.zeros(np.shape(x)), loss(x)
    for at in np.ndindex(np.shape(x)):
        step, found = step_size(float(np.asarray(x)[at])), []
        for times in (-2, -1, 1, 2):
            moved = np.array(x, float)
            moved[at] += times * step
            found.append(loss(moved if moved.ndim else float(moved)))
        a, b, c, d = found
        slopes[at] = (c - b) / (2 * step)
        corner = abs(a - 4 * b + 6 * here - 4 * c + d)
        rounding = 1e-14 * max(abs(here), 1e-3)
        doubts[at] = 4 * abs((d - a) / (4 * step) - slopes[at]) + 2 * (corner + rounding) / step
    return slopes, doubts


def _is_smooth(slopes: Value, doubts: Value, loss: float) -> bool:
    """Whether the differences are finite, and cross no corner."""
    return bool(np.max(doubts) <= 1e-4 * np.max(np.abs(slopes)) + 1e-6 * max(abs(loss), 1) < np.inf)


def _counts(
    loss: Callable[[Mapping[str, Value]], float], start: Mapping[str, Value], name: str
) -> bool:
    """Whether whole numbers serve as sizes, positions or classes, and so must stay as they are."""
    try:
        moved = [loss({**start, name: start[name] + by}) for by in (0.25, 0.375)]
    except Exception:  # whatever the function raises for a position that is no whole number
        return True
    return moved[0] == moved[1] or not np.isfinite(moved).all()


def against_differences(function: Callable[..., Any], given: Mapping[str, Any]) -> Verdict:
    """`function` returns the loss and its gradients. The true ones are measured by nudging."""
    numeric = {
        k: x for k, x in given.items() if isinstance(x, int | float | list | np.ndarray | np.number)
    }
    start = {k: _numbers(x, k) if np.ndim(x) else float(x) for k, x in numeric.items()}  # type: ignore[arg-type]
    given = {k: np.asarray(x) if isinstance(x, list) else x for k, x in given.items()}

    def loss(values: Mapping[str, Value]) -> float:
        result = _called(function, given, values)
        if not isinstance(result, tuple | list) or len(result) != 2 or np.size(result[0]) != 1:
            raise InputError('it must return one loss and its gradients: return loss, {"W": dW}.')
        return float(_numbers(result[0], "the loss").item())

    loss(start)
    keys = _gradients(_called(function, given, start), start)
    asked = {of for of, _ in keys.values()}
    given = {k: start[k] if k in asked else x for k, x in given.items()}
    size = sum(np.size(start[name]) for name in asked)
    if size > MOST_NUDGED:
        raise InputError(f"{size:,} numbers pass the limit of {MOST_NUDGED:,}. Use smaller arrays.")
    wanted = max(_FEWEST_POINTS, min(_MOST_POINTS, _NUDGES // size))
    held = [name for name in start if _is_whole(given[name]) and _counts(loss, start, name)]
    seen, results = list[Trial](), list[dict[str, tuple[str, Value]]]()
    measured: list[dict[str, tuple[Value, Value]]] = []
    for k, trial in enumerate(islice(trials(start, held, (), asked), 8 * wanted)):
        at = trial.values
        if trial.far or len(seen) == wanted or (k == 1 and seen):
            continue
        try:
            if not np.isfinite(loss(at)):
                continue
            true = {of: _measured(lambda x: loss({**at, of: x}), at[of]) for of in asked}  # noqa: B023
            if all(_is_smooth(*pair, loss(at)) for pair in true.values()):
                results.append(_gradients(_called(function, given, at), start))
                measured.append(true)
                seen.append(trial)
        except (ArithmeticError, ValueError) as error:  # as math.log raises, out of its domain
            if isinstance(error, InputError):
                raise
    if not seen:
        raise InputError(
            "the loss is not finite and smooth at the given point, or at any other that was tried."
        )

    def miss(of: str, a: AtEach, b: AtEach) -> int | None:
        for k, each in enumerate(measured):
            if not fits(a(k), b(k)) or np.any(misses(a(k), b(k), each[of][1])):
                return k
        return None

    return _verdict(keys, results.__getitem__, lambda of: lambda k: measured[k][of][0], miss, seen)
