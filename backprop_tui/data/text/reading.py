"""From a path to the text that a model learns."""

from pathlib import Path

from backprop_tui.data.source import FileKind, load
from backprop_tui.data.text.corpus import normalized

_TEXT = FileKind(
    noun="plain text",
    most_bytes=10_000_000,
    encodings=None,
    packed="a document or a zip archive",
    office="an Office document",
    save_as="Save it as plain text, in UTF-8.",
    shorten="Give a part of it.",
)


def read_file(path: Path) -> tuple[str, list[str]]:
    """The text, and what the user should know of how it was read."""
    source = load(path, _TEXT)
    return normalized(source.data.decode(source.encoding)).removeprefix("\ufeff"), [*source.notes]
