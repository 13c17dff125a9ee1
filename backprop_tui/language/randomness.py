"""Random arrays. They follow the run's seed, or give NumPy's own numbers once the text seeds it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Shape, Term, Value
from backprop_tui.language.program import Drawn
from backprop_tui.language.recorder import Recorder
from backprop_tui.language.values import Piece, absent

_LARGEST_ORTHOGONAL = 1024


def _drawn(r: Recorder, shape: Shape, make: Callable[[], Value], kind: tuple[object, ...]) -> Term:
    if not shape:
        return r.builder.constant(make())
    return r.builder.add("array", (), shape, Drawn(make, kind=(*kind, r.own_seed)))


def _draw(r: Recorder, size: tuple[Piece, ...], method: str, *numbers: float) -> Term:
    """Each call has its own stream, filled unit by unit, so editing one layer spares the rest."""
    shape, r.draws = r.wholes(size, "A length"), r.draws + 1
    place, stream = size[0] if size else Piece(None, 0, 0), [r.seed, 2, r.draws]
    if shape:
        r.check_shape(place, shape)

    def draw(source: Any, lengths: Shape) -> Value:
        name = method if hasattr(source, method) else "integers"
        return np.asarray(getattr(source, name)(*numbers, size=lengths), float)

    if not r.numpy_random:
        r.seeded = True
        return _drawn(
            r, shape, lambda: draw(np.random.default_rng(stream), shape[::-1]).T.copy(),
            (method, *numbers),
        )  # fmt: skip
    if r.rolling:
        raise r.refuse(place, "Each turn draws its own numbers.")
    drawn = draw(r.numpy_random, shape)  # one stream for all, so it cannot wait
    return _drawn(r, shape, lambda: drawn, (method, *numbers))


def _sized(size: Piece | None) -> tuple[Piece, ...]:
    return (size,) if size and not absent(size) else ()


def _standard(method: str) -> Callable[..., Term]:
    def standard(r: Recorder, *shape: Piece, size: Piece | None = None) -> Term:
        return _draw(r, (*shape, *_sized(size)), method)

    return standard


def _normal(
    r: Recorder, loc: Piece | None = None, scale: Piece | None = None, size: Piece | None = None
) -> Term:
    mean = r.number(loc, "The mean") if loc else 0.0
    spread = r.number(scale, "The scale") if scale else 1.0
    if scale and not spread >= 0:
        raise r.refuse(scale, "The scale is a standard deviation, so it is not negative.")
    return _draw(r, _sized(size), "normal", mean, spread)


def _uniform(
    r: Recorder, low: Piece | None = None, high: Piece | None = None, size: Piece | None = None
) -> Term:
    least, most = (
        r.number(low, "A bound") if low else 0.0,
        r.number(high, "A bound") if high else 1.0,
    )
    if (place := high or low) and not 0 <= most - least < np.inf:
        raise r.refuse(place, "The bounds are finite, and the lower comes first.")
    return _draw(r, _sized(size), "uniform", least, most)


def _randint(r: Recorder, low: Piece, high: Piece | None = None, size: Piece | None = None) -> Term:
    if high and isinstance(high.value, tuple) and not size:  # PyTorch's randint(high, size)
        high, size = None, high
    bounds = [r.whole(bound, "A bound") for bound in (low, *_sized(high))]
    least, past = [0, *bounds][-2:]
    if least >= past:
        raise r.refuse(high or low, f"No whole number is at least {least} and less than {past}.")
    return _draw(r, _sized(size), "randint", least, past)


def _orthogonal(r: Recorder, n: Piece) -> Term:
    """A random square matrix that stretches no direction. It draws as `randn` does."""
    size = r.whole(n, "A length")
    if not 0 < size <= _LARGEST_ORTHOGONAL:
        raise r.refuse(n, f"orthogonal makes 1 to {_LARGEST_ORTHOGONAL:,} rows, and not {size:,}.")
    drawn = _draw(r, (n, n), "standard_normal").node.setting
    return _drawn(r, (size, size), lambda: np.linalg.qr(drawn.values).Q, ("orthogonal",))


def _own_seed(r: Recorder, seed: Piece | None) -> int:
    r.seeded |= absent(seed)
    r.own_seed = r.whole(seed, "A seed") if seed and not absent(seed) else r.seed
    if seed and not 0 <= r.own_seed < 2**32:
        raise r.refuse(seed, f"A seed is from 0 to {2**32 - 1:,}.")
    return r.own_seed % 2**32


def _seed(r: Recorder, seed: Piece) -> None:
    r.numpy_random = np.random.RandomState(_own_seed(r, seed))


def is_generator(value: object) -> bool:
    """Asked without importing numpy.random, which a small formula never needs."""
    return type(value).__name__ in ("Generator", "RandomState")


# fmt: off
RANDOM: Mapping[str, Callable[..., Any]] = {
    "randn": _standard("standard_normal"), "rand": _standard("uniform"), "normal": _normal,
    "uniform": _uniform, "randint": _randint, "orthogonal": _orthogonal, "seed": _seed,
    "default_rng": lambda r, seed=None: np.random.default_rng(_own_seed(r, seed)),
    "randomstate": lambda r, seed=None: np.random.RandomState(_own_seed(r, seed)),
}
# fmt: on
