"""What the layers of `library` need that the language cannot say itself."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from backprop_tui.autodiff.graph import Term
from backprop_tui.language.indexing import positions
from backprop_tui.language.program import Mask
from backprop_tui.language.recorder import Recorder
from backprop_tui.language.values import Extremes, Piece, absent
from backprop_tui.text import dimensions


def _dropout(r: Recorder, x: Piece, rate: Piece | None = None, ord: Piece | None = None) -> Term:
    """PyTorch calls the rate p, as it does the order of a norm."""
    array, given = r.array(x), rate or ord
    share = r.number(given, "The rate of dropout") if given else 0.5
    if not 0 <= share < 1:
        raise r.refuse(given or x, "The rate of dropout is at least 0, and less than 1.")
    if not (share and r.dropping):
        return array
    r.masks.append(Mask(f" mask{len(r.masks) + 1}", array.shape, share))
    return array * r.builder.input(r.masks[-1].name, array.shape)


def _statistic(r: Recorder, x: Piece) -> Term:
    r.statistics.append((term := r.amount(x)).index)
    return term


def _of_labels(r: Recorder, scores: Piece, labels: Piece) -> Term:
    """Each row's entry for its label: a class's number, or a chance for each class."""
    table, given = r.array(scores), r.amount(labels)
    rows = table.shape[:-1]
    if table.shape[-1:] in ((), (1,)):
        message = (
            "It needs a score for each class. For one score, write cross_entropy(score, label)."
        )
        raise r.refuse(scores, message)
    if given.shape == table.shape:
        return (table * given).sum(-1)
    if given.shape not in (rows, (*rows, 1)):
        raise r.refuse(labels, (
            f"The labels must be a class's number for each row ({dimensions(rows)}), or a chance "
            f"for each class ({dimensions(table.shape)})."
        ))  # fmt: skip
    at = positions(r, labels.holding(given.reshape(*rows)), table.shape[-1])
    if isinstance(at, int):
        return table.part(at)
    grids = np.indices(rows, sparse=True)
    counts = [r.builder.array(g.shape, partial(np.array, g, float)) for g in grids]
    every = [r.builder.add("positions", [x], x.shape, n) for x, n in zip(counts, rows, strict=True)]
    return r.builder.add("gather", [table, *every, at], rows, (None,) * len(table.shape))


def _windows(
    r: Recorder, x: Piece, size: Piece, stride: Piece, padding: Piece, fill: Piece | None = None
) -> Term:
    array = r.array(x)
    window = (r.wholes([size], "A window's size") * 2)[:2]
    steps = window if absent(stride) else (r.wholes([stride], "A stride") * 2)[:2]
    if padding.value == "same" and steps == (1, 1) and all(n % 2 for n in window):
        padding = padding.holding(tuple(float(n // 2) for n in window))
    margins = (0, 0) if padding.value == "valid" else (r.wholes([padding], "Padding") * 2)[:2]
    if (
        len(window + steps + margins + array.shape[-2:]) < 8
        or min(window + steps) < 1
        or min(margins) < 0
    ):
        raise r.refuse(
            x, "It needs rows and columns, a size and a stride from 1, and padding from 0."
        )
    padded = [n + 2 * margin for n, margin in zip(array.shape[-2:], margins, strict=True)]
    if any(n < w for n, w in zip(padded, window, strict=True)):
        raise r.refuse(
            x, f"A window of {dimensions(window)} is larger than the picture. Add padding."
        )
    if any(margins):
        key = (
            *[(None, None)] * (len(array.shape) - 2),
            *((m, n - m) for m, n in zip(margins, padded, strict=True)),
        )
        shape = (*array.shape[:-2], *padded)
        blank = (r.amount(fill) if fill else r.builder.constant(0)).broadcast(shape)
        array = r.builder.add("assign", [blank, array], shape, key)
    counts = [(n - w) // step + 1 for n, w, step in zip(padded, window, steps, strict=True)]
    return r.builder.add("windows", [array], (*array.shape[:-2], *counts, *window), (window, steps))


def _refuse(r: Recorder, message: Piece) -> None:
    raise r.refuse(message, str(message.value))


# fmt: off
LAYER_PARTS: Mapping[str, Callable[..., Any]] = {
    "dropout": _dropout, "_of_labels": _of_labels, "_windows": _windows, "_statistic": _statistic,
    "_extremes": lambda r, values, indices: Extremes(values.value, indices.value),
    "_refuse": _refuse, "_is_plain": lambda r, x: isinstance(x.value, float),
}
# fmt: on
