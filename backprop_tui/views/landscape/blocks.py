"""Smooth edges: each cell gets the block glyph, and the two colors, that best fit its samples."""

from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.views.canvas import Canvas
from backprop_tui.views.picture import UNDEFINED, Inks, marked

Singles: TypeAlias = NDArray[np.float32]

FINE = 8
"""The most samples down a cell, and across it. A half or a quarter as many will do."""
# What each glyph fills, in eighths of the cell: left, top, right and bottom.
_FILLS = {
    **{glyph: (0, 7 - k, 8, 8) for k, glyph in enumerate("▁▂▃▄▅▆▇")},
    **{glyph: (0, 0, k + 1, 8) for k, glyph in enumerate("▏▎▍▌▋▊▉")},
    "▘": (0, 0, 4, 4), "▝": (4, 0, 8, 4), "▖": (0, 4, 4, 8), "▗": (4, 4, 8, 8),
}  # fmt: skip


class Split(NamedTuple):
    """For each cell: its glyph, and the samples' means under the glyph and around it."""

    chars: NDArray[np.uint32]
    front: Singles
    back: Singles


@cache
def _glyphs(across: int, down: int) -> tuple[NDArray[np.uint32], Singles, Singles]:
    """Those whose edges lie between samples. For each, its share of the cell, and its contrast."""
    steps = np.array([FINE // across, FINE // down] * 2)
    fitting = {c: box // steps for c, box in _FILLS.items() if not (box % steps).any()}
    masks = np.zeros((len(fitting), down, across), np.float32)
    for mask, (left, top, right, bottom) in zip(masks, fitting.values(), strict=True):
        mask[top:bottom, left:right] = 1
    flat = masks.reshape(len(masks), -1)
    shares = flat.mean(axis=1, keepdims=True)
    contrasts = (flat - shares) / np.sqrt(shares * (1 - shares)) / flat.shape[1]
    weights = np.vstack([contrasts, np.full(flat.shape[1], 1 / flat.shape[1])])
    return np.array(list(map(ord, fitting)), np.uint32), shares[:, 0], weights.T.astype(np.float32)


def by_cell(samples: NDArray[Any], width: int, down: int) -> NDArray[Any]:
    """From [..., y, x] to [..., row, column, sample]. A cell is `down` samples high."""
    *lead, ys, xs = samples.shape
    cells = samples.reshape(*lead, ys // down, down, width, xs // width).swapaxes(-2, -3)
    return cells.reshape(*lead, ys // down, width, -1)


def split(samples: NDArray[Any], width: int, down: int = FINE) -> Split:
    """The least-squares fit to `samples`, indexed [channel, y, x], of a picture so wide."""
    codes, shares, weights = _glyphs(samples.shape[2] // width, down)
    cells = by_cell(samples, width, down).astype(np.float32, copy=False)
    found = cells.reshape(len(cells), -1, cells.shape[-1]) @ weights
    best = np.square(found[..., :-1]).sum(axis=0).argmax(axis=1)
    contrast, mean = found[:, np.arange(len(best)), best], found[..., -1]
    odds = np.sqrt((1 - shares) / shares)[best]
    shape = cells.shape[:3]
    front, back = (mean + contrast * odds).reshape(shape), (mean - contrast / odds).reshape(shape)
    return Split(codes[best].reshape(shape[1:]), front, back)


def draw_blocks(chars: NDArray[np.uint32], front: Inks, back: Inks) -> Canvas:
    """A cell that is mostly `UNDEFINED` is hatched."""
    canvas = Canvas(*chars.shape[::-1])
    if (missing := (front == UNDEFINED) | (back == UNDEFINED)).any():
        covered = (chars >= ord("▄")) & (chars <= ord("▋"))
        front = np.where(missing, np.where(covered, front, back), front)
        back = np.where(missing, front, back)
    two = front != back
    canvas.chars[two], canvas.ink[two], canvas.paper[:] = chars[two], front[two], back
    return marked(canvas, back == UNDEFINED)


def draw_regions(labels: NDArray[np.uint8], inks: Inks, width: int) -> Canvas:
    """A picture of regions that have no order, such as classes. `inks` has one for each label."""
    kinds = np.array([label for label in range(len(inks)) if (labels == label).any()], np.uint8)
    chars, front, back = split(labels == kinds[:, None, None], width)
    return draw_blocks(chars, inks[kinds][front.argmax(axis=0)], inks[kinds][back.argmax(axis=0)])
