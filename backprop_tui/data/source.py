"""From a path to lines of text."""

import codecs
import io
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from backprop_tui.data.spec import RULES, Rules
from backprop_tui.errors import InputError
from backprop_tui.text import printable

MAX_LINE = 1_000_000
_WESTERN = ("utf-16", "utf-32", "cp1252")
_OTHER_SCRIPTS = ("cp1251", "koi8-r", "cp866", "cp1253", "cp1255", "cp1256", "cp874", "cp932",
                  "euc_jp", "gb18030", "big5", "cp949")  # fmt: skip
"""A table has too few words to tell the encodings of the Latin script apart."""
_WORD, _MOST_WORDS = re.compile(rb"[\x80-\xff][\x40-\xff]*"), 100_000
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff](?:.?[\x80-\xff]{2}|[\x80-\xff].[\x80-\xff])|(?:\x83.){2}")
"""Three of four bytes beyond ASCII, which accents hardly ever make; or Shift-JIS's katakana."""


@dataclass(frozen=True)
class FileKind:
    """What a file may be, and the words of its refusals."""

    noun: str
    most_bytes: int
    encodings: tuple[str, ...] | None
    """None for any, which takes prose to tell apart."""
    packed: str
    office: str
    save_as: str
    shorten: str


TABLE = FileKind(
    noun="a text table",
    most_bytes=150_000_000,
    encodings=_WESTERN + _OTHER_SCRIPTS,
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
    notes: tuple[str, ...] = ()
    """How it was read, where that is a guess."""

    def open(self) -> "io.TextIOWrapper[io.BytesIO]":
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, newline="")

    def lines(self, *texts: TextIO, first: int = 1) -> Iterator[str]:
        """The lines of what `open` gave, with their endings."""
        lines = (line for text in texts for line in iter(partial(text.readline, MAX_LINE + 1), ""))
        for number, line in enumerate(lines, first):
            if len(line) > MAX_LINE:
                raise InputError(
                    f"{self.name}, line {number:,}: it has over {MAX_LINE:,} characters. "
                    "A table has one row on each line."
                )
            yield line


def _as_utf8(name: str, data: bytes, marked: bool, mend: bool) -> Source | None:
    """UTF-8, perhaps with stray bytes, as when rows are added in another program.

    Older encodings rarely spell a character of UTF-8 by chance, and never most of them.
    """
    if b"\0" in data:
        return None
    if data.isascii():
        return None if b"\x1b$" in data else Source(name, data, "utf-8")  # ISO-2022 escapes so
    # A part at a time, as text can take four times the room.
    parts = (data[at : at + 2**20] for at in range(0, len(data), 2**20))
    stray, whole = len(data), 0
    for part in codecs.iterdecode(parts, "utf-8", "ignore"):
        stray -= len(part.encode())
        whole += len(part) - len(part.encode("ascii", "ignore"))
    if not stray:
        return Source(name, data, "utf-8")
    if not mend or (whole < stray and not marked):
        return None
    text = data.decode("utf-8", "surrogateescape")
    before = re.split("[\udc80-\udcff]", text, maxsplit=1)[0]
    line = before.count("\n") + before.count("\r") - before.count("\r\n") + 1
    letters = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
    note = "is UTF-8, but for stray bytes that were read as Windows-1252. The first is on line"
    return Source(name, text.translate(letters).encode(), "utf-8", (f"{name} {note} {line:,}.",))


def _words(data: bytes) -> bytes:
    """Those that may be of another script than the Latin one, each once.

    A whole table misleads chardet: digits drown its words, and "°C" alone passes for Thai.
    """
    words = dict.fromkeys(match[0] for match in islice(_WORD.finditer(data), _MOST_WORDS))
    # Each follows a space, so that the first never passes for a byte-order mark.
    return b"".join(b" " + word for word in words if _OTHER_SCRIPT.search(word))


def _detected(name: str, data: bytes, kind: FileKind, rules: Rules) -> Source:
    import chardet

    encodings = kind.encodings if rules > 2 else kind.encodings and _WESTERN
    encoding = chardet.detect(
        _words(data) if encodings and b"\0" not in data else data,
        max_bytes=kind.most_bytes, include_encodings=encodings, compat_names=False,
        empty_input_encoding="cp1252", no_match_encoding=None,
    )["encoding"]  # fmt: skip
    text = None
    with suppress(UnicodeDecodeError):  # it has seen only some of the words
        text = data.decode(encoding) if encoding else None
    if not encoding or text is None or "\0" in text:
        raise InputError(f"{name} is not text in any encoding that is known. {kind.save_as}")
    if encoding.startswith(("utf", "ascii")) or text.isascii():
        return Source(name, data, encoding)
    word = re.search(r"\w{0,12}[^\0-\x7f]\w{0,12}", text[:MAX_LINE])
    called = re.sub("^cp(?=125)", "Windows-", encoding)
    shown = f', which gives "{printable(word[0])}"' if word else ""
    note = f"{name} is not UTF-8, and was read as {called}{shown}. Is that wrong? {kind.save_as}"
    return Source(name, data, encoding, (note,))


def load(path: Path, kind: FileKind = TABLE, rules: Rules = RULES) -> Source:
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
    return _as_utf8(name, data, marked, mend=rules > 1) or _detected(name, data, kind, rules)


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
