"""Save a scenario to a file. Whatever the user wrote there stays: comments, claims and order."""

import itertools
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from backprop_tui.errors import InputError
from backprop_tui.scenario.arrays import unlisted
from backprop_tui.scenario.editing import edited
from backprop_tui.scenario.files import file_tables, from_toml, is_program, to_toml
from backprop_tui.scenario.format import Past, Scenario
from backprop_tui.scenario.typed_toml import LARGEST_FILE, read_text
from backprop_tui.storage import check_writable, digest, write_for_user

_MOST_BYTES_WITHIN = 200_000
"""Few trained weights may still stand on many frozen ones."""


def split(scenario: Scenario, name: str) -> tuple[Scenario, bytes]:
    """The scenario, and the contents of the file `name` if it has too many weights to list."""
    past = scenario.run
    if not past or not past.arrays:
        return scenario, b""
    runs = [past, *(rival.run for rival in past.race), *(pin.run for pin in past.pins)]
    listed = all(run.weights for run in runs if run and run.step) and not unlisted(scenario)
    if listed and len(past.arrays) <= _MOST_BYTES_WITHIN:
        return scenario, b""
    past, arrays = replace(past, arrays=b"", file=name, checksum=digest(past.arrays)), past.arrays
    return replace(scenario, run=past), arrays


def _with_defaults(tables: dict[str, Any], struct: Struct) -> dict[str, Any]:
    """`tables`, with the keys that were left out for being at their defaults."""
    found = dict(tables)
    for key, value in asdict(struct).items():
        if isinstance(value, Struct) and not isinstance(value, Past):
            found[key] = _with_defaults(tables.get(key, {}), value)
        elif value is not None:
            found.setdefault(key, list(value) if isinstance(value, tuple) else value)
    return found


def _over(text: str, scenario: Scenario, folder: Path) -> str:
    """The scenario file `text`, changed to say what `scenario` does."""
    before = from_toml(text)
    scenario = replace(scenario, check=before.check)
    tables, written = file_tables(scenario, folder), tomllib.loads(text)
    old, new = before.file, scenario.file
    with suppress(OSError, RuntimeError):
        if old and new and (folder / Path(old).expanduser()).samefile(new):
            tables[scenario.file_table]["file"] = old
    wanted = from_toml(edited("", tables, tables))
    tables |= {"check": written["check"]} if "check" in written else {}
    result = edited(text, _with_defaults(tables, scenario), tables)
    with suppress(InputError):
        if from_toml(result) == wanted:  # their tables differ where one spells out a default
            return result
    raise InputError("its tables are laid out in a way that cannot be edited. Name another file.")


def own_arrays(path: Path, text: str) -> Path | None:
    """The file of arrays that an earlier save to `path` wrote, if it is still as it was."""
    past = from_toml(text).run if text else None
    if past and past.file and past.file.startswith(f"{path.stem}."):
        with suppress(OSError):
            if digest((beside := path.with_name(past.file)).read_bytes()) == past.checksum:
                return beside
    return None


def _free_name(path: Path) -> Path:
    numbers = itertools.chain([""], (f".{k}" for k in itertools.count(2)))
    names = (path.with_name(f"{path.stem}{number}.safetensors") for number in numbers)
    return next(name for name in names if not name.exists() and not name.is_symlink())


def scenario_text(path: Path | None) -> str:
    """The text of the scenario file at `path`; nothing if there is no such scenario."""
    with suppress(InputError):
        if path:
            from_toml(text := read_text(path))
            return text
    return ""


def save(scenario: Scenario, path: Path, source: Path | None = None) -> list[Path]:
    """Edit the scenario at `path`, or else write one modeled on `source`. Returns what it wrote."""
    try:
        real, present = path.resolve(), scenario_text(path)
        if is_program(path) or is_program(real):
            raise InputError("that name is for a program. A scenario's ends in .toml.")
        if not present and source and path.exists() and source.resolve() == real:
            raise InputError("it is no valid scenario just now. Mend it, or name another file.")
        earlier = own_arrays(real, present)
        beside = earlier or _free_name(real)
        scenario, arrays = split(scenario, beside.name)
        model = present or scenario_text(source)
        text = _over(model, scenario, path.parent) if model else to_toml(scenario, path.parent)
        if present and b"\r\n" in real.read_bytes():
            text = text.replace("\n", "\r\n")
        if len(data := text.encode()) > LARGEST_FILE:
            raise InputError(f"it would be larger than the limit of {LARGEST_FILE // 10**6} MB.")
        if arrays:
            write_for_user(beside, arrays, like=real)
        write_for_user(real, data)
        if earlier and not arrays:
            earlier.unlink()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    shown = beside if path.is_symlink() else path.with_name(beside.name)
    return [path, shown] if arrays else [path]


def check_place(path: Path, source: Path | None) -> None:
    """With nobody to ask, a run replaces only its own `source`, or another saved run."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"the name of a scenario file ends in .toml, and {path} does not.")
    check_writable(path)
    if path.exists() and not (source and source.resolve() == path.resolve()):
        text = scenario_text(path)
        if not (from_toml(text).run if text else not path.stat().st_size):
            raise InputError(f"{path} holds no saved run. Remove it, or name another file.")


def save_run(scenario: Scenario, path: Path, source: Path | None) -> list[Path]:
    """`save`, with a `[run]` even at step 0, so that the next save may replace it."""
    check_place(path, source)
    return save(replace(scenario, run=scenario.run or Past(0)), path, source)
