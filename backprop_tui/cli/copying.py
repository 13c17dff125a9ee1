"""The `copy-lessons` command."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from backprop_tui.cli.output import show, show_json
from backprop_tui.course.lesson import find, read_course, toml_files
from backprop_tui.errors import InputError
from backprop_tui.storage import write_for_user
from backprop_tui.text import count

EXAMPLE_TEST = Path(__file__).resolve().parent.parent / "workshop" / "example-test.toml"


def copy_out(folder: Path, names: Sequence[str], as_json: bool) -> None:
    """No file is replaced, nor a lesson copied again under another number."""
    lessons = read_course()
    chosen = {x.name: x.path for x in ([find(lessons, name) for name in names] or lessons)}
    chosen[EXAMPLE_TEST.stem] = EXAMPLE_TEST
    copied, kept = list[str](), list[str]()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        there = {path.stem.lstrip("0123456789-"): path for path in toml_files(folder)}
        for name, source in chosen.items():
            if name in there:
                kept.append(str(there[name]))
            else:
                write_for_user(target := folder / source.name, source.read_bytes())
                copied.append(str(target))
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. Name a folder that can be written."
        ) from None
    if as_json:
        show_json({"copied": copied, "kept": kept})
        return
    already = f" Left {count(len(kept), 'lesson')} that it has already." if kept else ""
    show(f"Copied {count(len(copied), 'lesson')} to {folder}.{already}")
    if (example := str(folder / EXAMPLE_TEST.name)) in copied:
        show(f"One is a test, which shows how to write your own: {example}")
    show(f"Serve them with: backprop-tui serve --course {shlex.quote(str(folder))}")
