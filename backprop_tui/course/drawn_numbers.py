"""A page's numbers, drawn from its ranges."""

import math
import random
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from msgspec.structs import replace

from backprop_tui.scenario.format import Scenario, array_of

Range: TypeAlias = tuple[float, float, float]
"""From, to, and the step."""

MOST_VALUES = 10**6


def range_fault(span: Range) -> str | None:
    low, high, step = span
    if not (all(map(math.isfinite, span)) and step > 0 and low + step <= high + 1e-9 * step):
        return "write [from, to, step], with a step above 0 and room for two values or more."
    if (high - low) / step > MOST_VALUES:
        return f"it has more than {MOST_VALUES:,} values. Take a longer step."
    return None


def _one(chance: random.Random, span: Range) -> float:
    """A range that crosses 0 leaves it out, since a product with 0 tests nothing."""
    low, high, step = span
    while True:
        # Only `random()` is promised to give the same numbers in every version of Python.
        place = int(chance.random() * (math.floor((high - low) / step + 1e-9) + 1))
        value = float(f"{low + place * step:.12g}")
        if not (low < 0 < high and abs(value) < 1e-9 * step):
            return value


def drawn(
    scenario: Scenario, ranges: Mapping[str, Range], seed: str
) -> tuple[Scenario, dict[str, float]]:
    """The scenario with new parameters, inputs and columns, and the other names as facts."""
    chance, data = random.Random(seed), scenario.data

    def renewed(table: Mapping[str, Any]) -> dict[str, Any]:
        found = dict(table)
        for name in (name for name in table if name in ranges):
            old = array_of(table[name], name)
            entries = [_one(chance, ranges[name]) for _ in range(np.size(old))]
            found[name] = np.reshape(entries, np.shape(old)).tolist()
        return found

    scenario = replace(
        scenario, parameters=renewed(scenario.parameters), inputs=renewed(scenario.inputs),
        data=data and replace(data, columns=renewed(data.columns)),
    )  # fmt: skip
    taken = {*scenario.parameters, *scenario.inputs, *(data.columns if data else ())}
    return scenario, {name: _one(chance, ranges[name]) for name in ranges if name not in taken}
