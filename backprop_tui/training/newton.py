"""A damped Newton step: to the bottom of the bowl that the second derivatives describe.

This file needs nothing but NumPy, so that an exported program can hold it as it stands.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Differentiate: TypeAlias = Callable[[Floats], tuple[float, Floats]]
"""From weights to the loss and its gradient."""
HessianTimes: TypeAlias = Callable[[Floats, Floats], Floats]
"""From weights and a direction to the second derivatives times that direction."""

ROUNDING = 1e-15
MOST_FOR_EVERY_DIRECTION = 2000
"""With more parameters than this, a step looks only along `SOME_DIRECTIONS`."""
SOME_DIRECTIONS = 40
FAR = 100.0
"""A move of so many times a parameter's size has to show that it is needed."""


class Bowl(NamedTuple):
    """What the first and second derivatives at one point say of the loss around it."""

    loss: float
    gradient: Floats
    directions: Floats
    """Those that were looked along, as columns."""
    step: Floats
    """To the bottom. Where the loss curves down, it leads as far away from the top."""
    bottomed: bool
    """False if the loss slopes along a direction in which it does not curve."""
    blur: Floats
    """How far rounding alone could move the bottom, for each parameter."""
    noise: float
    """How far rounding alone could move the loss."""


def directions_at(
    w: Floats, gradient: Floats, hessian_times: HessianTimes
) -> tuple[Floats, Floats]:
    """Directions, as columns, and the second derivatives along each pair of them."""
    if len(w) <= MOST_FOR_EVERY_DIRECTION:
        axes = np.eye(len(w))
        return axes, np.array([hessian_times(w, axis) for axis in axes])
    return lanczos(w, gradient, hessian_times, SOME_DIRECTIONS)


def lanczos(w: Floats, first: Floats, times: HessianTimes, most: int) -> tuple[Floats, Floats]:
    """The same for `most` directions: the `first`, and where second derivatives turn each one."""
    basis, bent = np.zeros((0, len(w))), [first]
    while len(basis) < most:
        fresh = bent[-1] - basis.T @ (basis @ bent[-1])
        fresh -= basis.T @ (basis @ fresh)  # what rounding left of the first pass
        if not np.linalg.norm(fresh) > 1e-10 * np.linalg.norm(bent[-1]):
            break
        basis = np.vstack([basis, fresh / np.linalg.norm(fresh)])
        bent.append(times(w, basis[-1]))
    return basis.T, basis @ np.transpose(bent)[:, 1:]


def ripple(size: int, which: int = 1) -> Floats:
    """A direction that is always the same, and has no pattern to it."""
    return np.asarray(np.sin(which * np.arange(1.0, size + 1) ** 2))


def rounding_seen(
    w: Floats, gradient: Floats, axes: Floats, differentiate: Differentiate, times: HessianTimes
) -> Floats:
    """How much of the slope along each axis is rounding, by a trial of three tiny moves."""
    places = (w * (1 + 1e-11 * ripple(len(w), k)) for k in (1, 2, 3))
    errors = [differentiate(place)[1] - gradient - times(w, place - w) for place in places]
    return np.asarray(np.abs(np.array(errors) @ axes).max(axis=0))


@np.errstate(all="ignore")
def bowl_at(w: Floats, differentiate: Differentiate, hessian_times: HessianTimes) -> Bowl:
    loss, gradient = differentiate(w)
    basis, hessian = directions_at(w, gradient, hessian_times)
    # Each direction is measured in the unit that makes its curvature 1, so no unit matters.
    sizes, place = np.sqrt(np.abs(np.diag(hessian))), np.abs(w @ basis)
    extent = float(np.linalg.norm(sizes * place))
    # On the flat end of a tanh that unit is vast, and rounding alone would fling a weight away.
    least = np.sqrt(ROUNDING * abs(loss)) / np.maximum(1, place)
    sizes = np.where(sizes == 0, 1, np.maximum(sizes, least))
    scaled, still = hessian / sizes / sizes[:, None], np.zeros(len(w))
    if not scaled.size or not np.isfinite(scaled).all() or not np.isfinite(extent):
        return Bowl(loss, gradient, basis, still, not gradient.any(), still, ROUNDING * abs(loss))
    bends, turn = np.linalg.eigh(scaled)
    axes, sharpest = basis / sizes @ turn, np.abs(bends).max()
    faint = np.abs(bends) < 1e-8 * sharpest
    if faint.any():  # lost in the rounding of the sharper ones, so measured again on their own
        again = np.array([hessian_times(w, axis) for axis in axes.T[faint]]) @ axes[:, faint]
        if np.isfinite(again).all():
            bends[faint], turn = np.linalg.eigh(again)
            axes[:, faint] = axes[:, faint] @ turn
    bends, slopes = np.abs(bends), gradient @ axes
    curved = bends > 1e-22 * sharpest
    spread = ROUNDING * np.sqrt(bends) * extent
    # A huge parameter blurs the slope of a tiny one only where the two meet in some sum.
    own = ROUNDING * np.abs(hessian) @ place @ np.abs(basis.T @ axes)
    if (1e4 * own < spread).any():
        seen = rounding_seen(w, gradient, axes, differentiate, hessian_times)
        spread = np.fmin(spread, 1e4 * np.maximum(own, seen))
    doubt = (ROUNDING * np.sqrt(abs(loss)) + spread) * (sharpest > 0)
    slopes[np.abs(slopes) <= doubt] = 0
    step = -axes[:, curved] @ (slopes / bends)[curved]
    blur = np.abs(axes[:, curved]) @ (doubt / bends)[curved]
    bottomed = bool((np.abs(slopes) <= 1000 * doubt)[~curved].all() and np.isfinite(step).all())
    noise = ROUNDING * (abs(loss) + np.sqrt(abs(loss)) * extent + ROUNDING * extent * extent)
    return Bowl(loss, gradient, axes, step, bottomed, blur, noise)


@np.errstate(all="ignore")
def damping(w: Floats, bowl: Bowl, differentiate: Differentiate) -> float:
    """The first of 1, 1/2, 1/4… of the bowl's step that lowers the loss as it should; or 0."""
    slope = float(bowl.gradient @ bowl.step)
    for halvings in range(16 if bowl.bottomed else 0):
        share = 0.5**halvings
        loss, gradient = differentiate(w + share * bowl.step)
        if not np.isfinite(loss + gradient.sum()):
            continue
        if loss <= bowl.loss + share * slope / 4:
            return share
        # A gain too small to show in the loss still shows in the slope.
        hidden = max(loss - bowl.loss, -slope) <= 10 * bowl.noise
        if hidden and gradient @ bowl.step <= -slope / 2:
            return share
    return 0.0


def telling_length(w: Floats, way: Floats, loss: float, differentiate: Differentiate) -> float:
    """How much of `way` changes the loss by about a tenth, or else about as much as any does."""
    length, wanted, tried = 1.0, abs(loss) / 10 or 1.0, []
    for _ in range(12):
        change = abs(differentiate(w + length * way)[0] - loss) / wanted
        if 0.1 < change < 10:
            return float(length)
        tried.append((length, change))
        length /= np.clip(np.nan_to_num(change, nan=np.inf), 1e-6, 1e6) ** 0.6
    if not all(change <= 0.1 for _, change in tried):
        return float(length)
    most = max(change for _, change in tried)
    return float(next(length for length, change in tried if change >= most / 2))


def without_level_ways(w: Floats, ways: Floats, differentiate: Differentiate) -> Floats:
    """Take out each long way along which the slopes cancel, as when all scores rise as one."""
    for k in reversed(range(ways.shape[1])):
        way = ways[:, k]
        lengths = np.abs(way) / np.maximum(1, np.abs(w))
        if not lengths[entry := lengths.argmax()] > FAR**2:
            continue
        slopes = np.array([differentiate(w + side * way)[1] for side in (-1, 1)])
        slopes = slopes[np.isfinite(slopes).all(axis=1)]
        if slopes.size and (np.abs(slopes @ way) <= 1e-9 * np.abs(slopes) @ np.abs(way)).all():
            ways = np.delete(ways - np.outer(way, ways[entry] / way[entry]), k, axis=1)
    return ways


def even_ways(w: Floats, bowl: Bowl, differentiate: Differentiate) -> Floats:
    """Directions, as columns, that change the loss about equally, and each in its own way."""
    ways = bowl.directions
    for rounds_left in (2, 1, 0):
        ways = ways * [telling_length(w, way, bowl.loss, differentiate) for way in ways.T]
        ways = without_level_ways(w, ways, differentiate)
        if rounds_left and ways.size:  # on level ground, Lanczos finds no direction
            turns = [differentiate(w + way)[1] - differentiate(w - way)[1] for way in ways.T]
            if not np.isfinite(across := np.array(turns) @ ways).all():
                break
            ways = ways @ np.linalg.svd(across)[2].T
    return ways


@np.errstate(all="ignore")
def past_corners(w: Floats, bowl: Bowl, differentiate: Differentiate) -> Floats:
    """Descend by BFGS, which learns the curvature from the changes in the gradient.

    Second derivatives miss a corner, such as that of abs, but the gradient jumps across it.
    """
    loss, gradient = bowl.loss, bowl.gradient
    if not gradient.any():
        return w
    ways = even_ways(w, bowl, differentiate) / np.sqrt(abs(loss) / 10 or 1.0)
    best, lowest, idle = w, loss, 0
    for _ in range(100 + min(50 * ways.shape[1], 10**9 // (1 + ways.size))):
        pull = -gradient @ ways
        step, slope = ways @ pull, -pull @ pull
        short, share, long = 0.0, 1.0, np.inf
        for tries_left in range(29, -1, -1):  # for a share that gains, and passes a bend
            new_loss, new_gradient = differentiate(w + share * step)
            finite = np.isfinite(new_loss + new_gradient.sum())
            if not (finite and new_loss <= loss + 1e-4 * share * slope + bowl.noise / 10):
                long = share
            elif new_gradient @ step < 0.5 * slope:
                short = share
            else:
                break
            if tries_left:
                share = 2 * share if long == np.inf else (short + long) / 2
        if not finite:
            break
        moved, turned = share * pull, (new_gradient - gradient) @ ways
        w, loss, gradient, idle = w + share * step, new_loss, new_gradient, idle + 1
        if loss < lowest - 10 * ROUNDING * abs(lowest):
            best, lowest, idle = w, loss, 0
        if not (bend := moved @ turned) > 0 or idle > 5 + ways.shape[1]:
            break
        ways = ways + np.outer(share * step, moved / np.sqrt(bend * moved @ moved) - turned / bend)
    return best


@np.errstate(all="ignore")
def reined_in(w: Floats, ahead: Floats, differentiate: Differentiate) -> Floats:
    """`ahead`, without so much of its very long moves as gains nothing."""
    size = np.maximum(1, np.abs(w))
    if not (far := np.abs(ahead - w) > FAR * size).any():
        return ahead
    loss, move = differentiate(ahead)[0], np.where(far, ahead - w, 0)
    rest, share = np.where(far, w, ahead), 1 / np.abs(move / size).max()
    for part in (0, *(share * FAR**k for k in range(8) if share * FAR**k < 1 / 2)):
        if differentiate(rest + part * move)[0] <= loss + ROUNDING * abs(loss):
            return np.asarray(rest + part * move)
    return ahead


def newton_step(
    w: Floats, differentiate: Differentiate, hessian_times: HessianTimes, bowl: Bowl | None = None
) -> Floats:
    """The next weights. `bowl` is the one at `w`, if that is known already."""
    bowl = bowl or bowl_at(w, differentiate, hessian_times)
    share = damping(w, bowl, differentiate)
    ahead = w + share * bowl.step if share else past_corners(w, bowl, differentiate)
    return reined_in(w, ahead, differentiate)
