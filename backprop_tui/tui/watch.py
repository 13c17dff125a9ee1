"""Notice when an open scenario file, a program or a table changes on disk."""

from pathlib import Path

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.language.refusal import in_file
from backprop_tui.playground.editing import drafted, go_on_with
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import read
from backprop_tui.scenario.rows import stamp
from backprop_tui.scenario.typed_toml import read_text


class Watch:
    def __init__(self, playground: Playground) -> None:
        paths = (
            Path(path)
            for path in (playground.path, playground.program_file, playground.scenario.file)
            if path
        )
        self._stamps = {path: stamp(path) for path in paths}

    def changed(self) -> Path | None:
        """Since it was last asked. An editor that is saving may remove the file for a moment."""
        before, now = self._stamps, {path: stamp(path) for path in self._stamps}
        if None in now.values():
            return None
        self._stamps = now
        return next((path for path in now if now[path] != before[path]), None)


def reopened(playground: Playground, changed: Path) -> Playground:
    """A new playground, seen the same way. A new table keeps what was edited in the app."""
    path = playground.path
    scenario = read(changed) if changed == path else replace(playground.snapshot(), run=None)
    fresh = Playground(scenario, path)
    fresh.program_file = None if changed == path else playground.program_file
    fresh.focus, fresh.zoomed = playground.focus, playground.zoomed
    fresh.direction, fresh.speeds = playground.direction, dict(playground.speeds)
    news = f"{changed.name} changed, and was opened again. Your run is kept under m."
    fresh.message = " ".join([news, *fresh.experiment.notices])
    return fresh


def reload_program(playground: Playground, path: Path, drafts: dict[str, str]) -> None:
    """Go on with the file's program. If it is refused, the run stays, and `drafts` gets it."""
    text, present = read_text(path), playground.problem.model.text
    drafts.pop(present, None)
    if text.strip() == present.strip():
        playground.message = f"{path.name} was saved, and is the program that is running."
        return
    try:
        draft = drafted(playground, text)
        if playground.scenario.data and not draft.columns:  # the next save could not get it back
            known = ", ".join(playground.problem.columns)
            raise InputError(f"no name in the program is a column of the data, such as {known}.")
        news = go_on_with(playground, draft, path.name)
    except InputError as error:
        drafts[present] = text
        said = str(in_file(error, path.name)).partition("\n")[0]
        playground.message = f"Not reloaded, and e shows where. {said}"  # so that d has all of it
        raise InputError(playground.message) from None
    playground.announce_run(f"{path.name} changed, and a new run starts on it.{news}")
