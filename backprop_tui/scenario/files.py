"""Scenarios to and from text and files."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.scenario.arrays import Unlisted, unpacked, with_starts
from backprop_tui.scenario.format import FORMAT, Past, Scenario
from backprop_tui.scenario.typed_toml import convert, parse_toml, read_text
from backprop_tui.scenario.unused import dotted, refuse_unused, unused
from backprop_tui.storage import digest
from backprop_tui.training.optimizers import TYPED

PROGRAM_ENDINGS = (".py", ".txt")


def anchored(scenario: Scenario, folder: Path) -> Scenario:
    """`scenario`, with its path taken as relative to `folder`."""
    if not scenario.file:
        return scenario
    file = folder.absolute() / os.path.expanduser(scenario.file)  # noqa: PTH111 (never raises)
    return scenario.with_file(str(file))


def name_optimizer(tables: dict[str, Any]) -> None:
    """With no name, it is the typed rule, or for a network Adam. Only tables tell that from sgd."""
    if isinstance(own := tables.get("optimizer"), dict) and "rule" in own:
        own.setdefault("name", TYPED)
    data = tables.get("data")
    fits = "loss" not in tables or (isinstance(data, dict) and data.keys() & {"target", "kind"})
    if (fits or "text" in tables) and "sequence" not in tables:
        optimizer = tables.setdefault("optimizer", {})
        if isinstance(optimizer, dict):
            optimizer.setdefault("name", "adam")


def _name_rules(tables: dict[str, Any], rules: int) -> None:
    """A run replays to its weights only on the very rows that it had, so it names their rules."""
    data = tables.get("data")
    if "run" in tables and isinstance(data, dict) and data.keys() & {"file", "target"}:
        data.setdefault("rules", rules)
    if "run" in tables and isinstance(text := tables.get("text"), dict):
        text.setdefault("rules", rules)


def from_tables(tables: dict[str, Any], where: str = "") -> Scenario:
    _name_rules(tables, 1)
    with suppress(KeyError, TypeError):  # `convert` says what is wrong with such a file
        for pin in tables["run"]["pins"]:
            _name_rules(pin if isinstance(pin, dict) else {}, 4)  # until 5, pins left these out
    name_optimizer(tables)
    return convert(tables, Scenario, where)


def from_toml(text: str, where: str = "scenario") -> Scenario:
    """A key with no effect is refused, unless the playground may have saved it so.

    There, settings outlast a change of optimizer or model, so that changing back finds them.
    """
    tables, version = parse_toml(text, where, FORMAT)
    scenario = from_tables(tables, where)
    if version != 1 and not scenario.run:
        refuse_unused(scenario, keys_of(scenario), f"{where}: ")
    return scenario


def keys_of(scenario: Scenario) -> list[str]:
    """The dotted keys that are not at their defaults."""
    return dotted(to_tables(replace(scenario, run=None)))


def with_arrays(scenario: Scenario, folder: Path) -> Scenario:
    """`scenario`, with what its run keeps in a file in `folder`, if that is still as it was."""
    past = scenario.run
    with suppress(OSError, ValueError):
        if past and past.file and (path := folder / Path(past.file).name).is_file():
            arrays = path.read_bytes()
            if digest(arrays) == past.checksum:
                return replace(scenario, run=replace(past, arrays=arrays, file=None, checksum=""))
    return scenario


def is_program(path: Path) -> bool:
    """By its name, unless it holds a scenario: one may be saved under any name."""
    if path.suffix.lower() not in PROGRAM_ENDINGS:
        return False
    with suppress(InputError):
        return not re.search(r"""^(format = \d+$|loss *= *["']|\[model]$)""", read_text(path), re.M)
    return True


def read(path: Path) -> Scenario:
    """The scenario in a file, or the one that a program in a file makes."""
    if is_program(path):
        return Scenario(title=path.name, loss=read_text(path))
    scenario = anchored(from_toml(read_text(path), str(path)), path.parent)
    scenario = with_arrays(scenario, path.resolve().parent)
    marked = any(isinstance(x, str) for x in (scenario.parameters | scenario.inputs).values())
    # Now, because the start must outlast a run that an option leaves aside.
    return (
        with_starts(scenario, unpacked(scenario.run.arrays))
        if marked and scenario.run
        else scenario
    )


def _plain(array: Any) -> Any:
    return array.mark if isinstance(array, Unlisted) else array.tolist()


def to_tables(scenario: Scenario) -> dict[str, Any]:
    tables: dict[str, Any] = _as_toml(msgspec.to_builtins(scenario, enc_hook=_plain))
    if read := scenario.data or scenario.text:
        _name_rules(tables, read.rules)
    for k, pin in enumerate(scenario.run.pins if scenario.run else ()):
        if pin.data:
            _name_rules(tables["run"]["pins"][k], pin.data.rules)
    typed = scenario.optimizer.rule is not None
    if scenario.has_target or scenario.text or typed:  # where sgd is not the default
        tables["optimizer"] = {"name": scenario.optimizer.name, **tables.get("optimizer", {})}
    return tables


def _as_toml(value: Any) -> Any:
    """TOML has no null, and reads every sequence as a list."""
    if isinstance(value, dict):
        return {key: _as_toml(item) for key, item in value.items() if item is not None}
    return [_as_toml(item) for item in value] if isinstance(value, list | tuple) else value


def file_tables(scenario: Scenario, folder: Path | None) -> dict[str, Any]:
    """What a file holds. With `folder`, the table's path is relative to that."""
    if not scenario.run and unused(scenario, keys_of(scenario)):
        scenario = replace(scenario, run=Past(0))  # which tells `from_toml` that it was saved
    tables = {"format": FORMAT, **to_tables(scenario)}
    if not tables.get("view"):
        tables.pop("view", None)
    if folder and scenario.file:
        file, folder = Path(scenario.file).resolve(), folder.resolve()
        if file.anchor == folder.anchor:
            tables[scenario.file_table]["file"] = Path(os.path.relpath(file, folder)).as_posix()
    return tables


def to_toml(scenario: Scenario, folder: Path | None = None) -> str:
    """The text of a scenario file, with all of a saved run in it."""
    from backprop_tui.scenario.editing import edited

    tables = file_tables(scenario, folder)
    return edited("", tables, tables)
