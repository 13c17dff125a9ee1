"""The rows that `[data]` gives a program: from a file, written out, or generated."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.spec import Data, Encoding, Reading, Rules
from backprop_tui.errors import InputError
from backprop_tui.language.parse import (
    canonical,
)
from backprop_tui.language.refusal import FormulaError
from backprop_tui.scenario.format import Scenario, array_of
from backprop_tui.text import count
from backprop_tui.waiting import part

if TYPE_CHECKING:
    from backprop_tui.data.dataset import Dataset
    from backprop_tui.data.tables import Table


class Rows(NamedTuple):
    columns: dict[str, Array]
    notices: list[str]
    known: str = ""
    """What the program could have named, for a refusal to say."""
    held_out: dict[str, Array] | None = None
    dataset: Dataset | None = None
    readings: Mapping[str, Reading] = {}
    lines: NDArray[np.uint32] | None = None


def _table(data: Data) -> Table | None:
    return _read(Path(data.file), stamp(Path(data.file)), data.rules) if data.file else None


@lru_cache(maxsize=1)
def _read(path: Path, stamp: object, rules: Rules) -> Table:
    """Every edit builds the problem anew, but the file is read again only if it has changed."""
    from backprop_tui.data.tables import read_table

    return read_table(path, rules)


def stamp(path: Path) -> tuple[int, int] | None:
    """Something that changes when the file does."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


@contextmanager
def on_columns(
    columns: Iterable[str], given: Iterable[str], unknown: Collection[str], known: str, whence: str
) -> Iterator[None]:
    """Around the reading of a program. With `unknown` names, a refusal adds what is `known`."""
    if both := set(columns).intersection(given):
        raise InputError(f"{min(both)} comes from {whence}, and cannot be given a value.")
    try:
        yield
    except InputError as error:
        if known and unknown:
            raise InputError(f"{error}\n{known}") from None
        if isinstance(error, FormulaError) and error.of_arrays:
            lacking = [x for x in unknown if re.search(rf"\b{re.escape(x)}\b", error.message)]
            if lacking and "no value" not in error.message:
                cause = f"{lacking[0]} has no value, so it is taken for one number."
                message = f"{cause} Assign it an array first. {error.message}"
                raise FormulaError(message, error.text, error.start, error.end) from None
        raise


def _check_data(data: Data) -> None:
    """Refuse what a formula would silently ignore."""
    for key in data.__struct_fields__:
        given = getattr(data, key) != getattr(Data(), key)
        if given and key not in ("file", "columns", "batch", "rules", "scale"):
            raise InputError(f"data.{key}: needs a data.target, or a generated data.kind.")
    if data.file == "":
        raise InputError("data.file: the name is empty. Give the path of a table.")
    if data.batch and not data.file and not data.columns:
        raise InputError("data.batch: there are no rows to draw batches from. Give a table.")


def read_rows(scenario: Scenario, data: Data, free: list[str]) -> Rows:
    with part(0, 2):
        table = _table(data)
    if scenario.has_target:
        saved = scenario.run.encoding if scenario.run else None
        model = scenario.model
        linear = bool(model and model.hidden == () and not (model.filters or data.pictured))
        dataset, notices = _dataset(data, table, scenario.seed, saved, linear)
        train, test = dataset.columns
        known = (
            f"X has the inputs, {len(dataset.inputs):,} to a row, and y the target, "
            f"{dataset.outputs:,} to a row. Make a weight with param, as in W = param(randn(2, 3))."
            " To use the columns by their own names, give no target, and write the whole loss."
        )
        return Rows(train, notices, known, test, dataset)
    _check_data(data)
    guessing = not scenario.parameters
    with part(1, 2):
        rows = _columns(free, data, table, guessing)
    headers = table.names if table else tuple(data.columns)
    known = f"The columns are: {', '.join(headers[:20])}{', …' if len(headers) > 20 else '.'}"
    given = map(canonical, [*scenario.parameters, *scenario.inputs])
    if hidden := [name for name in given if name in headers]:
        unused = f"{hidden[0]} was given a value, so the column of that name is not used."
        rows.notices.append(unused)
    last = re.search(r"(?:^|;) *(\w+) *=([^=;#\n]+)(#.*)?\s*\Z", scenario.loss or "", re.MULTILINE)
    name = last[1] if last and last[1] not in (*free, "L", "loss") else ""
    if last and name and _is_column(name, table, headers):
        rows.notices.append(
            f"{name} is a column, but `{name} =` only names what is minimized. "
            f"To fit the column, write ({last[2].strip()} - {name})^2."
        )
    known = " ".join([known, *(table.notes if table else ())]) if headers else ""
    return rows._replace(known=known)


def _is_column(name: str, table: Table | None, headers: Collection[str]) -> bool:
    try:
        return bool(table.find(name)) if table else name in headers
    except InputError:  # it could mean several
        return True


@lru_cache(maxsize=1)
def _dataset_slot(*key: object) -> list[tuple[Dataset, list[str]]]:
    return []


def _dataset(
    data: Data, table: Table | None, seed: int, saved: Encoding | None, linear: bool
) -> tuple[Dataset, list[str]]:
    if sum(map(bool, (data.kind, table, data.columns))) != 1:
        raise InputError('data: give one of file, columns and kind, such as kind = "xor".')
    if data.picture and data.features:
        raise InputError("data.features: the inputs of a picture are its pixels alone.")
    if data.kind is None:
        from backprop_tui.data.tabular import from_table

        if not table:
            return from_table(None, data, seed, saved, linear)
        # Most edits leave the rows as they are, and a large table takes long to encode.
        slot = _dataset_slot(table, repr(replace(data, batch=None)), seed, saved, linear)
        if not slot:
            slot.append(from_table(table, data, seed, saved, linear))
        dataset, notices = slot[0]
        return dataset, list(notices)
    if data.target or data.task or data.ignore:
        raise InputError("data: target, task and ignore are for tables, not for a generated set.")
    from backprop_tui.data.generated import generate

    share = data.share_held_out
    return generate(data.kind, data.size, data.noise, share, data.features, seed, data.picture), []


def column_names(data: Data, names: list[str]) -> set[str]:
    """Those of `names` that stand for a column of `data`."""
    return set(_columns(names, data, _table(data), guessing=False).columns)


def _columns(free: list[str], data: Data, table: Table | None, guessing: bool) -> Rows:
    """The column for each of the `free` names that has one, notices, and how each was read."""
    if data.columns:
        if table:
            raise InputError("data: give a file or columns, not both.")
        try:
            written = {canonical(name): array_of(x, "") for name, x in data.columns.items()}
        except InputError:
            written = {}
        if len({np.shape(x)[:1] for x in written.values()}) != 1 or not all(
            map(np.ndim, written.values())
        ):
            raise InputError("data.columns: all must be equally long lists of finite numbers.")
        return Rows({name: written[name] for name in free if name in written}, [])
    if not table:
        return Rows({}, [])
    from backprop_tui.data.tables import numeric_columns

    found = {name: column for name in free if (column := table.find(name))}
    found = {
        name: column for name, column in found.items() if name == column or column not in found
    }
    spare = {column.lower(): column for column in table.names if column not in found.values()}
    for name in free if guessing else ():
        near = (
            len(name) > 2 and name not in found and get_close_matches(name.lower(), spare, 1, 0.75)
        )
        if near:
            raise InputError(
                f"{name} is not a column. Did you mean {spare[near[0]]}? "
                f"To train a parameter of that name, give each one a start: {name}=0."
            )
    if not found:
        return Rows({}, [])
    numbers, notices, readings, lines = numeric_columns(table, dict.fromkeys(found.values()))
    rows = count(len(next(iter(numbers.values()))), "row")
    notices = [f"The loss is the mean over {rows} of {', '.join(numbers)}.", *notices]
    read = {name: readings[column] for name, column in found.items()}
    columns = {name: numbers[column] for name, column in found.items()}
    return Rows(columns, notices, readings=read, lines=lines)
