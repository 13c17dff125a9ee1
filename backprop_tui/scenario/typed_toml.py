"""TOML into typed structures, with messages that name the file, the key and the fix."""

import re
import tomllib
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from backprop_tui.errors import InputError, suggest
from backprop_tui.scenario.format import MARK

T = TypeVar("T")

LARGEST_FILE = 5_000_000
_PLAIN_WORDS = {
    "`float`": "a number", "`int`": "a whole number", "`str`": "text", "`array`": "a list",
    "`object`": "a table", "`bool`": "true or false", " | null`": "`",
}  # fmt: skip


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'not a file' if path.exists() else 'no such file'}.")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: larger than the limit of {LARGEST_FILE // 10**6} MB.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it again as UTF-8.") from None


def parse_toml(text: str, where: str, newest: int) -> tuple[dict[str, Any], int | None]:
    """The tables of `text`, and apart from them any `format`, which may be at most `newest`."""
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].rstrip("\r") if place else ""
        advice = "Text needs straight quotes, as does a key beyond A to Z; decimals use a point."
        if any(c.isspace() and not c.isascii() for c in line):
            advice = "That line has a space that only looks like one. Type it again."
        quoted = f"\n  {line[:76]}" if line.strip() else ""
        raise InputError(f"{where}: not valid TOML: {error}. {advice}{quoted}") from None
    if (version := tables.pop("format", None)) is None:
        return tables, None
    if type(version) is not int or version < 1:
        raise InputError(f"{where}: format: must be a whole number. Write format = {newest}.")
    if version > newest:
        raise InputError(f"{where}: format {version} needs a newer backprop-tui than this one.")
    return tables, version


def convert(tables: object, kind: type[T], where: str) -> T:
    """`tables` as a `kind`. An unknown key is refused, with the nearest known one."""
    prefix = f"{where}: " if where else ""
    try:
        _check_words(tables, kind, "", kind)
        return msgspec.convert(tables, kind)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$")
        problem = re.sub(r"Object missing required field `(\w+)`", r"\1 is missing", problem)
        for technical, plain in reversed(_PLAIN_WORDS.items()):
            problem = problem.replace(technical, plain)
        key = re.sub(r"\[(\d+)\]", lambda place: f"[{int(place[1]) + 1}]", key.strip(".`"))
        place = f"{key.replace('[...]', '')}: " if key else ""
        problem = problem[0].lower() + problem[1:]
        raise InputError(f"{prefix}{place}{problem}{'' if problem[-1] in '.?' else '.'}") from None


@cache
def field_types(kind: type) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}


def alternatives(kind: Any) -> list[Any]:
    """The plain types that a field's annotation allows."""
    if get_origin(kind) is Annotated:
        return alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [plain for option in get_args(kind) for plain in alternatives(option)]
    return [kind]


def _home(name: str, root: type) -> str:
    """Advice for a key that is right in itself, but stands in the wrong table."""
    fields = field_types(root) if issubclass(root, msgspec.Struct) else {}
    if name in fields:
        return f"{name} belongs at the top, above the first table."
    homes = [
        f"{table}.{name}"
        for table, kind in fields.items()
        for option in alternatives(kind)
        if name in getattr(option, "__struct_encode_fields__", ())
    ]
    return f"Did you mean {' or '.join(homes)}?" if homes else ""


def _check_words(value: object, kind: Any, key: str, root: type) -> None:
    """Refuse unknown keys and choices, for which msgspec's own messages offer no fix."""
    for option in alternatives(kind):
        origin, arguments = get_origin(option), get_args(option)
        if origin is Literal and isinstance(value, str) and value not in arguments:
            raise InputError(
                f"{key}: {value!r:.60} is not known. {suggest(value, map(str, arguments))}"
            )
        if origin in (tuple, list) and isinstance(value, list):
            for place, item in enumerate(value, 1):
                _check_words(item, arguments[0], f"{key}[{place}]", root)
        if not isinstance(value, dict):
            continue
        if origin is dict and key in ("parameters", "inputs"):
            for name, item in value.items():
                saved = isinstance(item, str) and item.startswith(MARK)
                if type(item) not in (int, float, list) and not saved:
                    problem = f"{key}.{name}: expected a number, got {item!r:.60}."
                    raise InputError(f"{problem} {_home(name, root)}".strip())
        if isinstance(option, type) and issubclass(option, msgspec.Struct):
            known = field_types(option)
            for name, item in value.items():
                inner = f"{key}.{name}" if key else name
                if name not in known:
                    advice = _home(name, root) or suggest(name, known)
                    raise InputError(f"{inner:.100}: unknown key. {advice}")
                _check_words(item, known[name], inner, root)
