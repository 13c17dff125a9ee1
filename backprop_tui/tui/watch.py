"""Notice when an open scenario file, or its table, changes on disk."""

from pathlib import Path

from backprop_tui.playground.state import Playground
from backprop_tui.scenario.build import stamp


class Watch:
    def __init__(self, playground: Playground) -> None:
        data = playground.scenario.data
        self._paths = [Path(path) for path in (playground.path, data and data.file) if path]
        self._stamps = [stamp(path) for path in self._paths]

    def changed(self) -> bool:
        """Since it was last asked. An editor that is saving may remove the file for a moment."""
        stamps = [stamp(path) for path in self._paths]
        if None in stamps or stamps == self._stamps:
            return False
        self._stamps = stamps
        return True
