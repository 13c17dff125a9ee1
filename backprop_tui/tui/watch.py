"""Notice when an open scenario file, or a table, changes on disk."""

from pathlib import Path

from msgspec.structs import replace

from backprop_tui.playground.state import Playground
from backprop_tui.scenario.build import Progress, stamp
from backprop_tui.scenario.files import read


class Watch:
    def __init__(self, playground: Playground) -> None:
        data = playground.scenario.data
        paths = (Path(path) for path in (playground.path, data and data.file) if path)
        self._stamps = {path: stamp(path) for path in paths}

    def changed(self) -> Path | None:
        """Since it was last asked. An editor that is saving may remove the file for a moment."""
        before, now = self._stamps, {path: stamp(path) for path in self._stamps}
        if None in now.values():
            return None
        self._stamps = now
        return next((path for path in now if now[path] != before[path]), None)


def reopened(playground: Playground, changed: Path, progress: Progress) -> Playground:
    """A new playground, seen the same way. A new table keeps what was edited in the app."""
    path = playground.path
    scenario = read(changed) if changed == path else replace(playground.snapshot(), run=None)
    fresh = Playground(scenario, path, progress)
    fresh.focus, fresh.zoomed = playground.focus, playground.zoomed
    fresh.direction, fresh.speeds = playground.direction, dict(playground.speeds)
    news = f"{changed.name} changed, and was opened again. Your run is kept under m."
    fresh.message = " ".join([news, *fresh.experiment.notices])
    return fresh
