"""A table whose rows are pictures: which column is the label, and how its pixels are scaled."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.dataset import Positions
from backprop_tui.data.encoding import Cells
from backprop_tui.data.inputs import listed, numbers_rows
from backprop_tui.data.spec import Number, Picture
from backprop_tui.errors import InputError
from backprop_tui.text import brief, count, dimensions

_MOST_LABELS = 100
_LABEL = re.compile(r"label|class|target|digit|y", re.IGNORECASE)


def label_and_pixels(
    columns: Mapping[str, Cells], target: str | None, picture: Picture, notices: list[str]
) -> tuple[str, list[str]]:
    """The target, or "" if the pictures have none; and the columns of the pixels, in order."""
    size, names = math.prod(picture), [name for name in columns if name != target]
    if (rows := len(next(iter(columns.values()), ()))) < 4:
        raise InputError(f"the table has {count(rows, 'picture')}. A network needs at least 4.")
    if len(names) > size and numbers_rows(names[0], columns, 2):
        notices.append(f"Left out {listed(names[:1])}: it only numbers the rows.")
        del names[0]
    if target is None and len(names) == size + 1:
        target = _label(columns, names)
        if not _LABEL.fullmatch(target):
            notices.append(f"Took {listed([target])} for the label. --target names another column.")
        names.remove(target)
    if len(names) != size:
        raise InputError(_misfit(names, target, picture))
    if words := [name for name in names if columns[name].dtype == object]:
        raise InputError(
            f"data.picture: {listed(words)} must be pixels, but there is text in "
            f"{'them' if words[1:] else 'it'}. Name the label's column with --target."
        )
    return target or "", names


def _label(columns: Mapping[str, Cells], names: Sequence[str]) -> str:
    """By the first sign that one column alone shows: text, its name, or its values."""
    ends, stem = (names[0], names[-1]), _stem(names[len(names) // 2])
    for found in (
        [name for name in names if columns[name].dtype == object],
        [name for name in names if _LABEL.fullmatch(name)],
        [name for name in ends if _stem(name) != stem],
    ):
        if len(found) == 1:
            return found[0]
    first, last = _is_label(columns, *names[:2]), _is_label(columns, *names[:-3:-1])
    if first == last:
        raise InputError(
            "data.picture: it is not clear whether the label comes first or last. "
            f'Give --target "{ends[0]:.40}" or --target "{ends[1]:.40}".'
        )
    return ends[last]


def _stem(name: str) -> str:
    return re.sub(r"\d+", "", name)


@np.errstate(all="ignore")
def _is_label(columns: Mapping[str, Cells], name: str, neighbor: str) -> bool:
    """A few whole numbers, each of which recurs. A corner's pixel is blank, or like the next."""
    cells, beside = columns[name], columns[neighbor]
    if object in (cells.dtype, beside.dtype):
        return False
    values, sizes = np.unique(cells[np.isfinite(cells)], return_counts=True)
    if not 2 <= len(values) <= _MOST_LABELS or (values != np.rint(values)).any():
        return False
    follows = np.corrcoef(np.nan_to_num(cells), np.nan_to_num(beside))[0, 1] > 0.5
    return bool(sizes.max() < 0.8 * sizes.sum() and sizes.mean() >= 2 and not follows)


def _misfit(names: Sequence[str], target: str | None, picture: Picture) -> str:
    size, found = math.prod(picture), len(names)
    fault = (
        f"data.picture: {dimensions(picture)} is {size:,} pixels, and the table has "
        f"{count(found, 'column')}{f' beside {listed([target])}' if target else ''}."
    )
    counts = (found,) if target else (found - 1, found)
    if 3 * size in counts:
        return f"{fault} If those are red, green and blue, average them into one gray."
    for pixels in counts:
        if pixels >= 4 and (side := math.isqrt(pixels)) ** 2 == pixels:
            bare = "" if target or pixels < found else ", with no label"
            fault += f" That would fit data.picture={side},{side}{bare}."
            if not bare:
                return fault
    if found > size:
        return f"{fault} Leave out those that are no pixels, with data.ignore."
    return f"{fault} Each row must have all the pixels of one picture, line after line."


def scaled_pixels(
    names: Sequence[str], raw: Array, train: Positions, notices: list[str]
) -> list[Number]:
    """All alike, from 0 to 1. A scale for each column would give a shape a new look elsewhere."""
    low, high = (float(end.reduce(end.reduce(raw, 1)[train])) for end in (np.fmin, np.fmax))
    if not 0 < high - low < math.inf:
        fault = "span too wide a range" if high > low else "are all the same"
        raise InputError(f"data.picture: the pixels of the training rows {fault}. Check the table.")
    span = f"from {brief(low)} to {brief(high)}"
    notices.append(
        f"The pixels run {span}"
        + ("." if (low, high) == (0, 1) else ", and are all scaled alike, to run from 0 to 1.")
    )
    if missing := np.count_nonzero(np.isnan(raw)):
        notices.append(f"Took {count(int(missing), 'missing pixel')} as blank, at {brief(low)}.")
    return [Number(name, low, high - low) for name in names]
