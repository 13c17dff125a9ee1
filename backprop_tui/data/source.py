"""From a path to lines of text."""

import codecs
import io
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from backprop_tui.errors import InputError
from backprop_tui.text import printable

MAX_LINE = 1_000_000


@dataclass(frozen=True)
class FileKind:
    """What a file may be, and the words of its refusals."""

    noun: str
    most_bytes: int
    encodings: tuple[str, ...] | None
    """None for any."""
    packed: str
    office: str
    save_as: str
    shorten: str


TABLE = FileKind(
    noun="a text table",
    most_bytes=150_000_000,
    # A table has too few words to tell more encodings apart: "°C" would pass for Urdu.
    encodings=("utf-8", "utf-16", "utf-32", "cp1252"),
    packed="a workbook or a zip archive",
    office="an Excel workbook",
    save_as="In your spreadsheet, save it as CSV UTF-8.",
    shorten="Keep fewer rows or columns.",
)


@dataclass(frozen=True)
class Source:
    """A file's bytes. They are decoded as they are read: text can take four times the room."""

    name: str
    data: bytes
    encoding: str
    mended: int = 0
    """The first line that had a byte which is not UTF-8, in a file that otherwise is."""

    @property
    def mending(self) -> list[str]:
        """A notice, if it was mended."""
        text = "is UTF-8, but for stray bytes that were read as Windows-1252. The first is on line"
        return [f"{self.name} {text} {self.mended:,}."] if self.mended else []

    def open(self) -> "io.TextIOWrapper[io.BytesIO]":
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, newline="")

    def lines(self, text: TextIO) -> Iterator[str]:
        """The lines of what `open` gave, with their endings."""
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(
                    f"{self.name}, line {number:,}: it has over {MAX_LINE:,} characters. "
                    "A table has one row on each line."
                )
            yield line


def _mended(name: str, data: bytes, marked: bool) -> Source | None:
    """UTF-8 with stray bytes, as when rows are added in another program. None for any other file.

    Older encodings rarely spell a character of UTF-8 by chance, and never most of them.
    """
    if data.isascii() or b"\0" in data:
        return None
    # A part at a time, as text can take four times the room.
    parts = (data[at : at + 2**20] for at in range(0, len(data), 2**20))
    stray, whole = len(data), 0
    for part in codecs.iterdecode(parts, "utf-8", "ignore"):
        stray -= len(part.encode())
        whole += len(part) - len(part.encode("ascii", "ignore"))
    if not stray or (whole < stray and not marked):
        return None
    text = data.decode("utf-8", "surrogateescape")
    before = re.split("[\udc80-\udcff]", text, maxsplit=1)[0]
    line = before.count("\n") + before.count("\r") - before.count("\r\n") + 1
    letters = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
    return Source(name, text.translate(letters).encode(), "utf-8", line)


def load(path: Path, kind: FileKind = TABLE, mend: bool = True) -> Source:
    import chardet

    name = printable(str(path)).replace("\n", " ")
    data = _read_bytes(path, name, kind)
    others = {
        b"PK\x03\x04": f"is {kind.packed}, not {kind.noun}. {kind.save_as}",
        b"\xd0\xcf\x11\xe0": f"is {kind.office}, not {kind.noun}. {kind.save_as}",
        b"%PDF-": f"is a PDF, not {kind.noun}. {kind.save_as}",
        b"\x1f\x8b": "is compressed. Unpack it first, with gunzip.",
    }
    for signature, problem in others.items():
        if data.startswith(signature):
            raise InputError(f"{name} {problem}")
    # Neither UTF-8's mark nor the mark that DOS put at a file's end is part of the text.
    marked = data.startswith(codecs.BOM_UTF8)
    data = data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    if mend and (source := _mended(name, data, marked)):
        return source
    encoding = chardet.detect(
        data, max_bytes=kind.most_bytes, include_encodings=kind.encodings, no_match_encoding=None,
        compat_names=False,
    )["encoding"]  # fmt: skip
    if encoding is None or "\0" in data.decode(encoding):
        known = " in UTF-8, UTF-16 or Windows-1252" if kind.encodings else ""
        raise InputError(f"{name} is not text{known}. {kind.save_as}")
    return Source(name, data, encoding)


def _read_bytes(path: Path, name: str, kind: FileKind) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{name} is a folder. Name a file in it.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{name} is a device or a pipe. Save it to a file first.")
        if status.st_size <= kind.most_bytes:
            with path.open("rb") as file:
                return file.read(status.st_size)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}. Check the path.") from None
    raise InputError(f"{name} is over the limit of {kind.most_bytes // 10**6} MB. {kind.shorten}")
