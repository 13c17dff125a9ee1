"""Results go to standard output; messages and progress go to standard error."""

from __future__ import annotations

import json
import math
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from backprop_tui.text import printable
from backprop_tui.waiting import waited_for

if TYPE_CHECKING:
    from backprop_tui.explain.note import Note

_NARROWEST = 40
_PATIENCE = 0.5  # seconds before work counts as long


def show(text: str = "") -> None:
    click.echo(printable(text))


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def columns() -> int:
    return min(max(shutil.get_terminal_size().columns, _NARROWEST), 100)


def wrapped(text: str, indent: str = "") -> str:
    if len(indent + text) < _NARROWEST:
        return indent + text
    return textwrap.fill(
        text, columns() - 1, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _plain(value: Any) -> Any:
    """JSON has no inf and no nan, so they become strings."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def show_json(result: object) -> None:
    click.echo(json.dumps(_plain(result)))


@contextmanager
def progress_bar(label: str) -> Iterator[None]:
    """Only long work, at a terminal, shows a bar."""
    started = time.monotonic()
    with ExitStack() as stack:
        bars: list[Callable[[float], None]] = []

        def report(share: float | None) -> bool:
            if share is None:
                return True
            if not bars and time.monotonic() - started > _PATIENCE:
                from rich.console import Console
                from rich.progress import Progress

                progress = stack.enter_context(
                    Progress(console=Console(stderr=True), transient=True)
                )
                task = progress.add_task(label, total=1)
                bars.append(lambda done: progress.update(task, completed=done))
            for bar in bars:
                bar(share)
            return True

        if sys.stderr.isatty():
            stack.enter_context(waited_for(report))
        yield


def notes_json(notes: Iterable[Note], notices: Iterable[str]) -> list[dict[str, str]]:
    told = [*((note.kind, note.text) for note in notes), *(("input", text) for text in notices)]
    return [{"kind": kind, "text": text} for kind, text in told]
