"""Rows of a table as a network's inputs, by an `Encoding`."""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.spec import DAYS_A_YEAR, FIRST_YEAR, Cycle, Encoding, Feature

Cells: TypeAlias = NDArray[Any]
"""Floats with NaN where one is missing, or `str` objects with "" where one is."""

_TURNS_A_YEAR: Mapping[Cycle, float] = {"year": 1, "week": DAYS_A_YEAR / 7, "day": DAYS_A_YEAR}


def encode(encoding: Encoding, columns: Mapping[str, Cells]) -> Array:
    """A category's value that training never saw sets none of its inputs."""
    parts = [_flags(columns[each.column], each.values) for each in encoding.categories]
    if encoding.numbers:
        raw = np.column_stack([columns[number.column] for number in encoding.numbers])
        parts.insert(0, encode_numbers(encoding, raw))
    return np.hstack(parts) if len(parts) > 1 else parts[0]


def encode_numbers(encoding: Encoding, raw: Array) -> Array:
    """All the inputs that come from the numbers, given a column for each in its own units."""
    means, spreads = scaling(encoding)
    x = with_features(np.nan_to_num(raw / spreads - means / spreads, copy=False), encoding.features)
    waves = [
        np.nan_to_num(wave(2 * np.pi * _TURNS_A_YEAR[cycle] * (raw[:, place] - FIRST_YEAR)))
        for place, number in enumerate(encoding.numbers)
        for cycle in number.cycles
        for wave in (np.sin, np.cos)
    ]
    return np.column_stack([x, *waves]) if waves else x


def scaling(encoding: Encoding) -> tuple[Array, Array]:
    """The means and the spreads of the numbers."""
    numbers = encoding.numbers
    return np.array([n.mean for n in numbers]), np.array([n.spread for n in numbers])


def spelling_key(text: str) -> str:
    """The same for texts that differ only in capitals, the width of letters, or a final period."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def places_among(cells: Cells, values: Sequence[str]) -> NDArray[np.intp]:
    """Which of `values` each cell is, or -1."""
    exact = {value: place for place, value in enumerate(values)}
    alike = {spelling_key(value): place for value, place in exact.items()}
    if len(alike) < len(exact):  # then capitals tell values apart
        alike = {}
    places = {text: exact.get(text, alike.get(spelling_key(text), -1)) for text in set(cells)}
    return np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))


def _flags(cells: Cells, values: Sequence[str]) -> Array:
    return np.eye(len(values) + 1, len(values))[places_among(cells, values)]


def with_features(x: Array, features: Sequence[Feature]) -> Array:
    columns = [x]
    if "squares" in features:
        columns.append(x**2)
    if "product" in features:
        first, second = np.triu_indices(x.shape[1], 1)
        columns.append(x[:, first] * x[:, second])
    if "sines" in features:
        columns.append(np.sin(3 * x))
    return np.hstack(columns) if features else x
