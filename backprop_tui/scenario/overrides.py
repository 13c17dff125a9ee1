"""Change any key of a scenario by its dotted name, as `--set` and the `set` command do."""

import json
import math
import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, get_origin

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.errors import InputError
from backprop_tui.language.parse import FormulaError, canonical, parse
from backprop_tui.scenario.arrays import unlisted, with_starts
from backprop_tui.scenario.files import from_tables, to_tables
from backprop_tui.scenario.format import Scenario, array_of
from backprop_tui.scenario.typed_toml import alternatives, field_types

_KEEPS_THE_RUN = ("optimizer", "view", "title", "about", "steps", "run")


def changed(scenario: Scenario, changes: Mapping[str, object], where: str = "") -> Scenario:
    """`scenario` with each dotted key set, or unset by None. A new problem drops a saved run."""
    columns = scenario.data.columns if scenario.data else {}
    if scenario.data and any(isinstance(x, np.ndarray) for x in columns.values()):
        # A caller's arrays may be large, so they are spared the trip through lists.
        brief = replace(scenario, data=replace(scenario.data, columns={k: [0] for k in columns}))
        result = changed(brief, changes, where)
        return replace(result, data=result.data and replace(result.data, columns=columns))
    tables = to_tables(scenario)
    typed = scenario.optimizer.optimizer.typed
    if "optimizer.rule" in changes and (typed or changes["optimizer.rule"] is not None):
        changes = {"optimizer.name": None, **changes}  # a rule takes over, or gives way if unset
    for key, value in changes.items():
        *outer, last = key.split(".")
        table = tables
        for name in outer:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise InputError(f"{key}: {name} is a single value, with no keys inside it.")
        if value is None and (last in table or _kinds(key)):
            table.pop(last, None)
        else:
            table[last] = value
        if key.partition(".")[0] not in _KEEPS_THE_RUN:
            tables.pop("run", None)
    return with_starts(from_tables(tables, where), unlisted(scenario))


def assignments(words: Iterable[str]) -> dict[str, object]:
    """The changes that words such as `optimizer.lr=0.1` or `model.hidden=8,8` ask for."""
    changes: dict[str, object] = {}
    for word in words:
        key, equals, text = (part.strip() for part in word.partition("="))
        if not equals or not key:
            raise InputError(f"{word!r} is not KEY=VALUE, such as optimizer.lr=0.1.")
        changes[key] = _value(text, _kinds(key))
    return changes


def _kinds(key: str) -> list[Any]:
    """The types that a dotted key takes; none if it is unknown, or is a name of the user's."""
    kinds: list[Any] = [Scenario]
    for name in key.split("."):
        tables = [field_types(kind) for kind in kinds if hasattr(kind, "__struct_fields__")]
        kinds = [kind for table in tables if name in table for kind in alternatives(table[name])]
    return kinds


def _value(text: str, kinds: list[Any]) -> object:
    """TOML, but text needs no quotes, a list no brackets, and nothing at all means the default."""
    if not text:
        return None
    if str in kinds and text[0] not in "\"'":
        return text
    if text[0] != "[" and any(get_origin(kind) in (tuple, list) for kind in kinds):
        return [_value(item.strip(), []) for item in text.split(",") if item.strip()]
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        try:
            return float(text)
        except ValueError:
            return text


def read_number(text: str) -> float:
    """A finite number as people type it: `0.5`, `−2`, `1e-3`, `pi/2`."""
    if re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]*)?(e[-+]?[0-9]{1,2})?", text):
        return float(text)
    try:
        # As formulas, `1;2` would be 2, and a `1e` that lost its exponent 2.718.
        if re.search(r"[;=#\n]|[0-9.]e\b(?![-+−][0-9])", text.strip()):
            raise InputError(text)
        graph = parse(text, ())
    except InputError:
        advice = " Write decimals with a point." if re.search(r"\d,\d", text) else ""
        words = f"{text[:40]!r} is not a number.{advice}" if text.strip() else "type a number."
        raise InputError(words) from None
    if graph.nodes[graph.output].shape:
        raise InputError(f"{text[:40]!r} is not one number.")
    value = float(evaluate(graph, {})[graph.output])
    if not math.isfinite(value):
        raise InputError(f"{text[:40]!r} is not a finite number.")
    return value


def read_value(text: str) -> Any:
    """A number, or an array as nested lists: `[[1, 2], [3, pi]]`."""
    if not text.startswith("["):
        return read_number(text)
    with suppress(ValueError, RecursionError, OverflowError):
        return array_of(json.loads(text), "")
    try:
        graph = parse(f"array({text})", ())
    except FormulaError as error:
        raise InputError(f"{text[:40]!r} is not an array. {error.message}") from None
    return array_of(evaluate(graph, {})[graph.output], "")


def read_point(text: str) -> dict[str, Any]:
    """The values of `x=1, W=[[1, 2], [3, 4]]`. Commas, semicolons or spaces may part them."""
    start, *rest = re.split(r"(?:^|[,;\s])([^\s,;=\[\]]+(?:\[[\d, ]+\])?)\s*=", text)
    if start.strip() or not rest:
        raise InputError(f"{text[:40]!r} is not NAME=VALUE, such as x=1,y=2.")
    point: dict[str, Any] = {}
    for name, value in zip(map(canonical, rest[::2]), rest[1::2], strict=True):
        if name in point:
            raise InputError(f"{name} is given twice.")
        try:
            point[name] = np.asarray(read_value(value.strip(",; "))).tolist()
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return point
