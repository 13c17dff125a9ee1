"""One entry of a convolution or a pooling: one window's sum, and the uses that add up."""

import math
from typing import Any

import numpy as np

from backprop_tui.explain.entries.edges import carried, derivative_name
from backprop_tui.explain.entries.sums import (
    Digits,
    EntrySum,
    Table,
    among,
    around,
    enclosed,
    entry_name,
    position_of,
    products,
    taken,
)
from backprop_tui.explain.entries.values import table
from backprop_tui.explain.folding import Folded
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.slidings import Sliding, inside, slidings
from backprop_tui.text import count, dimensions

_FEW = 9


def sliding_in(numbers: Pass, folded: Folded, box: int) -> Sliding | None:
    """The convolution or pooling that a box is, if it is that and no more."""
    found, nodes = slidings(numbers.graph).get(folded.results[box][-1]), numbers.graph.nodes
    if not found or len(folded.results[box]) > 1:
        return None
    held = (i for i in (found.source, found.filters, found.bias) if i is not None)
    return None if any(nodes[i].operands and folded.shown_as[i] == box for i in held) else found


def _lit(numbers: Pass, node: int, *position: Any) -> Any:
    return np.ravel_multi_index(position, numbers.shape(node)).ravel()


def _centered(lit: Table) -> Table:
    """With the view on the middle of what is lit in one plane: that of its largest entry."""
    if not len(lit.lit):
        return lit
    size = math.prod(np.shape(lit.values)[-2:])
    plane = lit.lit[np.abs(taken(lit)).argmax()] // size
    own = np.sort(lit.lit[lit.lit // size == plane])
    return lit._replace(anchor=int(own[len(own) // 2]))


def _on_filter(weights: Table, unit: int, channel: int) -> Table:
    """With the view on the middle of one filter."""
    *_, height, width = shape = np.shape(weights.values)
    middle = np.ravel_multi_index((unit, channel, height // 2, width // 2), shape)
    return weights._replace(anchor=int(middle))


def _carried(numbers: Pass, sliding: Sliding, *position: Any) -> Table:
    """The gradient of the maps, lit at these positions."""
    return carried(numbers, sliding.result, _lit(numbers, sliding.result, *position))


@np.errstate(all="ignore")
def _weightiest_first(*tables: Table) -> list[Table]:
    """Of many terms only the first few are written out, so those should be the ones that count."""
    sizes = np.abs(np.prod([taken(each) for each in tables], axis=0))
    order = np.argsort(-sizes, kind="stable") if len(sizes) > _FEW else slice(None)
    return [each._replace(lit=each.lit[order]) for each in tables]


def _window(numbers: Pass, sliding: Sliding, row: int, column: int) -> tuple[Any, ...]:
    """Of a window's entries that are no padding: their pixels' y and x, and their own i and j."""
    i, j = np.indices(sliding.window)
    y, x = sliding.pixel(row, column, i, j)
    real = inside(y, x, numbers.shape(sliding.source))
    return y[real], x[real], i[real], j[real]


def window_sum(numbers: Pass, sliding: Sliding, rule: str, result: Table) -> EntrySum:
    *lead, unit, row, column = (0, *result.position)[len(result.position) > 2 :]
    y, x, i, j = _window(numbers, sliding, row, column)
    size, label = math.prod(sliding.window), numbers.labels[sliding.source]
    edge = f" {size - len(y)} of its {size} places are padding." if len(y) < size else ""
    if sliding.filters is None:
        lit = _lit(numbers, sliding.source, *result.position[:-2], y, x)
        pixels = _centered(table(numbers, sliding.source, lit, "←"))
        values, window = taken(pixels), f"one {dimensions(sliding.window)} window of {label}"
        if sliding.op == "mean":
            mean = around(f"({{}})/{size}", products(values))
            return EntrySum(rule, result, [pixels], mean, f"It is the mean of {window}.{edge}")
        why = f"It is the largest in {window}."
        return EntrySum(rule, result, [pixels], among("max", values), why)
    channels = np.arange(numbers.shape(sliding.source)[-3])[:, None]
    pixels = table(numbers, sliding.source, _lit(numbers, sliding.source, *lead, channels, y, x))
    weights = table(numbers, sliding.filters, _lit(numbers, sliding.filters, unit, channels, i, j))
    pairs = products(taken(pixels), taken(weights))
    bias = None if sliding.bias is None else np.ravel(numbers.value(sliding.bias))[unit]

    def write(digits: Digits, most: int) -> str:
        return pairs(digits, most) + ("" if bias is None else f" + {enclosed(digits(bias))}")

    pixels = _centered(pixels._replace(sign="←"))
    channel = position_of(pixels.anchor, np.shape(pixels.values))[-3]
    deep = f" of all {len(channels):,} channels" if len(channels) > 1 else ""
    plus = "" if bias is None else ", and its bias"
    own = entry_name(weights.label, (unit,))
    why = f"One window{deep} times the filter {own}, pair by pair{plus}.{edge}"
    parts = [pixels, _on_filter(weights._replace(sign="×"), unit, channel)]
    return EntrySum(rule, result, parts, write, why)


def window_uses(numbers: Pass, sliding: Sliding, target: int, result: Table) -> EntrySum | None:
    """What the backward pass brings to one entry of the pictures, the filters or the bias."""
    if [sliding.source, sliding.filters, sliding.bias].count(target) != 1:
        return None
    name = entry_name(numbers.labels[target], result.position)
    if sliding.filters is None:
        return _from_pooling(numbers, sliding, name, result)
    if target == sliding.source:
        return _to_pixel(numbers, sliding, name, result)
    *lead, _, height, width = numbers.shape(sliding.result)
    unit, *place = result.position
    *pictures, rows, columns = np.indices((*lead, height, width))
    out, many = derivative_name(numbers, sliding.result), math.prod(lead)
    among = f" of {many:,} pictures" if many > 1 else ""
    if target == sliding.bias:
        (up,) = _weightiest_first(_carried(numbers, sliding, *pictures, unit, rows, columns))
        why = f"{name} was added to all {count(len(up.lit), 'window')}{among}, and uses add."
        terms = taken(up), np.ones(len(up.lit))
        return EntrySum(
            f"{out}, summed over each map", result, [up], products(terms[0]), why, terms
        )
    y, x = sliding.pixel(rows, columns, *place[1:])
    real = inside(y, x, numbers.shape(sliding.source))
    pictures = [part[real] for part in pictures]
    up = _carried(numbers, sliding, *pictures, unit, rows[real], columns[real])
    lit = _lit(numbers, sliding.source, *pictures, place[0], y[real], x[real])
    pixels = table(numbers, sliding.source, lit, "×")
    up, pixels = _weightiest_first(up, pixels)
    why = f"{name} is shared: it met a pixel in {count(len(lit), 'window')}{among}, and uses add."
    rule = f"{out} × each window of {pixels.label}, summed"
    return _paired(rule, result, up, pixels, why)


def _paired(rule: str, result: Table, up: Table, slopes: Table, why: str) -> EntrySum:
    terms = taken(up), taken(slopes)
    return EntrySum(rule, result, [up, slopes], products(*terms), why, terms)


def _to_pixel(numbers: Pass, sliding: Sliding, name: str, result: Table) -> EntrySum:
    assert sliding.filters is not None
    *lead, channel, y, x = result.position
    maps = numbers.shape(sliding.result)
    rows, columns, i, j = sliding.covering(y, x, maps)
    units = np.arange(maps[-3])[:, None]
    up = _carried(numbers, sliding, *lead, units, rows, columns)
    lit = _lit(numbers, sliding.filters, units, channel, i, j)
    weights = table(numbers, sliding.filters, lit, "×")
    each = f" of each of {len(units):,} filters" if len(units) > 1 else ""
    why = f"{name} lies in {count(len(rows), 'window')}{each}, and uses add."
    if not len(rows):
        why = f"No window holds {name}, so it gets nothing."
    else:
        up = _centered(up)
        weights = _on_filter(weights, position_of(up.anchor, maps)[-3], channel)
    rule = f"{up.label} × {weights.label}, added in at each window"
    return _paired(rule, result, up, weights, why)


def _from_pooling(numbers: Pass, sliding: Sliding, name: str, result: Table) -> EntrySum:
    *lead, y, x = result.position
    rows, columns, *_ = sliding.covering(y, x, numbers.shape(sliding.result))
    up = _carried(numbers, sliding, *lead, rows, columns)
    windows = [
        _lit(numbers, sliding.source, *lead, *_window(numbers, sliding, row, column)[:2])
        for row, column in zip(rows, columns, strict=True)
    ]
    rivals = table(numbers, sliding.source, np.unique(np.concatenate([*windows, result.lit])))
    size, values = math.prod(sliding.window), np.asarray(rivals.values)
    if sliding.op == "mean":
        rule = f"{up.label}/{size}, to all of its window"
        parts, shares = [up], [1 / size] * len(rows)
        why = f"A mean gives {name} an equal share, one in {size}."
    else:
        own = values.flat[result.lit[0]]
        tops = [
            np.sum(values.flat[held] == own) * (own == values.flat[held].max()) for held in windows
        ]
        shares = [1 / top if top else 0.0 for top in tops]
        rule = f"{up.label}, to the largest of each window"
        parts, why = [up, rivals._replace(anchor=int(result.lit[0]))], _won(name, tops)
    if not windows:
        why = f"No window holds {name}, so it gets nothing."
    elif len(windows) > 1 and sliding.op == "mean":
        why = f"{name} lies in {len(windows)} windows, and uses add."
    terms = taken(up), np.array(shares)
    arithmetic = products(terms[0]) if shares == [1] else products(*terms)
    return EntrySum(rule, result, parts, arithmetic, why, terms)


def _won(name: str, tops: list[int]) -> str:
    """`tops` has, for each window, how many entries share its top with this one; 0 if it is not."""
    if not any(tops):
        return f"{name} was not the largest in its window, so a small change to it does nothing."
    if len(tops) > 1:
        won = np.count_nonzero(tops)
        return f"{name} is at the top in {won} of its {len(tops)} windows, and uses add."
    if tops[0] > 1:
        return f"{tops[0]} entries tie for the largest in this window, and share its gradient."
    return f"{name} was the largest in its window, so it gets all the gradient."
