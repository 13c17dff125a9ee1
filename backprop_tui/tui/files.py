"""Save, open, export and screenshot. No file is replaced without a yes."""

import io
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.language.refusal import in_file
from backprop_tui.scenario.export import export as export_program
from backprop_tui.scenario.files import is_program, read, to_toml
from backprop_tui.scenario.saving import save as save_scenario
from backprop_tui.storage import check_writable, write_for_user
from backprop_tui.tui.action import App
from backprop_tui.tui.dialogs import Prompt
from backprop_tui.tui.picker import Choice, Picker

_KINDS = {
    "toml": ("Scenario file", "experiment.toml"),
    "torch": ("PyTorch program", "experiment_torch.py"),
    "numpy": ("NumPy program", "experiment_numpy.py"),
    "dot": ("Graphviz graph", "experiment.dot"),
    "program": ("The model's program", "model.py"),
}
# tmux drops a control sequence of 2²⁰ bytes or more. This one is `52;c;` and then base64.
_MOST_COPIED = (2**20 - 1 - len("52;c;")) // 4 * 3


def _text(app: App, kind: str) -> str:
    playground = app.playground
    if kind == "toml":
        return to_toml(playground.snapshot())
    saved = playground.path if app.host.files else None
    return export_program(playground.scenario, playground.run, kind, saved)


def _where() -> str:
    try:
        return f"In {Path.cwd()}"
    except OSError:
        return "The folder that this began in is gone. Give a full path."


def _path(name: str) -> Path:
    if not name or "\0" in name:
        raise InputError("type the name of a file.")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (never raises)


def _write(text: str, path: Path) -> list[Path]:
    write_for_user(path, text.encode())
    return [path]


def _ask_and_write(
    app: App,
    title: str,
    name: str,
    put: Callable[[Path], list[Path]],
    adopt: bool = False,
) -> None:
    """`put` returns the files that it wrote. With `adopt`, the first becomes the open one."""
    warned: list[Path] = []

    def write(typed: str) -> None:
        path = _path(typed)
        if not path.suffix and path.name:
            path = path.with_suffix(Path(name).suffix)
        try:
            check_writable(path)
            own = app.study.own.program_file
            if own and path.exists() and own.resolve() == path.resolve():
                raise InputError(f"{path} is your program. Type another name.")
            if path.exists() and warned != [path]:
                warned[:] = [path]
                raise InputError(f"{path} exists. Press enter again to replace it, or rename it.")
            written = put(path)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from None
        if adopt:
            app.playground.path, app.playground.saved_as = path, app.playground.cache_key
        app.watch_files()
        app.tell(f"Saved {', and its weights in '.join(map(str, written))}.")

    app.open(Prompt(title, write, name, _where()))


def _save_as(app: App, kind: str) -> None:
    title, name = _KINDS[kind]
    if kind == "toml" and app.playground.path:
        name = str(app.playground.path)
    elif kind == "toml" and app.playground.program_file:
        name = str(app.playground.program_file.with_suffix(".toml"))
    adopt = kind == "toml" and app.playground is app.study.own

    def put(path: Path) -> list[Path]:
        if kind == "toml":
            return save_scenario(app.playground.snapshot(), path, app.playground.path)
        return _write(_text(app, kind), path)

    _ask_and_write(app, f"{title}: save as", name, put, adopt)


def save(app: App) -> None:
    _save_as(app, "toml")


def open_(app: App) -> None:
    def load(name: str) -> None:
        path = _path(name)
        if path.suffix.lower() in (".csv", ".tsv"):
            raise InputError(f"that is a table. Start with: backprop-tui --data {name} --loss …")
        if not path.suffix and path.name and os.path.isfile(named := path.with_suffix(".toml")):  # noqa: PTH113 (never raises)
            path = named
        scenario = read(path)
        try:
            app.load(scenario, path)
        except InputError as error:
            raise in_file(error, name) if is_program(path) else error from None

    near = [path.name for kind in ("*.toml", "*.py") for path in sorted(Path().glob(kind))]
    near = [name for name in near if name != "pyproject.toml"]
    advice = _where() + (f": {', '.join(near[:12])}" if near else "")
    app.open(Prompt("Open a scenario file or a program", load, advice=advice))


def _copy(app: App, kind: str) -> None:
    """A terminal does not answer whether it copied, so the message cannot say that it did."""
    text = _text(app, kind)
    what = f"{_KINDS[kind][0]}, {-(-(size := len(text.encode())) // 1000):,} kB"
    if size > _MOST_COPIED:
        advice = "Save it to a file." if app.host.files else "Make the model or its data smaller."
        raise InputError(f"{what}: past the {_MOST_COPIED // 1000} kB that can be copied. {advice}")
    app.copy_to_clipboard(text)
    app.tell(
        f"{what}: the terminal was asked to copy it. Paste to check: some refuse, or take less. "
        "tmux needs: set -g set-clipboard on"
    )


def screenshot(app: App) -> None:
    from rich.console import Console
    from rich.segment import Segments

    width = app.board.canvas.width
    console = Console(width=width, record=True, file=io.StringIO(), force_terminal=True)
    console.print(Segments(app.board.segments()), end="")
    picture = console.export_svg(title="backprop-tui")
    _ask_and_write(app, "Screenshot: save as", "screenshot.svg", partial(_write, picture))


def export(app: App) -> None:
    choices = [
        Choice(title, "copy to the clipboard", partial(_copy, app, kind))
        for kind, (title, _) in _KINDS.items()
    ]
    if app.host.files:
        from backprop_tui.tui import figures

        saves = [Choice(_KINDS[k][0], "save to a file", partial(_save_as, app, k)) for k in _KINDS]
        saves += figures.choices(app, partial(_ask_and_write, app))
        choices = [*saves, Choice("Screenshot", "save as SVG", partial(screenshot, app)), *choices]
    app.open(Picker("Export", choices))
