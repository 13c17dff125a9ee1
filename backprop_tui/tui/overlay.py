"""The rows of dialogs that the terminal shows, so that none is sent twice."""

from collections.abc import Iterable, Sequence
from weakref import ref

from rich.console import Console
from textual.geometry import Region
from textual.strip import Strip


class Overlay:
    def __init__(self) -> None:
        self._sent: dict[tuple[int, int, int], str] = {}
        self._screen: ref[object] | None = None

    def forget(self) -> None:
        """The terminal no longer shows what was sent."""
        self._sent = {}

    def changes(
        self, screen: object, rows: Sequence[Strip], boxes: Iterable[Region], console: Console
    ) -> str:
        """What to send, for the terminal to show those parts of `rows` that lie in `boxes`."""
        before = self._sent if self._screen and self._screen() is screen else {}
        self._screen, self._sent = ref(screen), {}
        for box in boxes:
            for y, row in enumerate(rows[box.y : box.bottom], box.y):
                strip = row.crop(box.x, box.right).discard_meta().simplify()
                self._sent[y, box.x, box.right] = (
                    f"\x1b[{y + 1};{box.x + 1}H{strip.render(console)}"
                )
        return "".join(text for place, text in self._sent.items() if text != before.get(place))
