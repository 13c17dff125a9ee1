"""What the user has chosen to look at in a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

if TYPE_CHECKING:
    from backprop_tui.data.sentences import Sentence
    from backprop_tui.training.landscape import Window
    from backprop_tui.training.run import Run


class Damage(NamedTuple):
    """A scenario key that `break` changed."""

    fault: str
    key: str
    sound: object
    broken: object


class Selection(Struct):
    # The walk and the circuit
    forward_mode: bool = False
    single: bool = False
    """Whether an array program is followed on the one row `Playground.row`, and not the batch."""
    entry: tuple[int, ...] | None = None
    """The entry that the walk's present step works out; None for the one that it picks itself."""
    sums: bool = True
    """Whether a step about an array shows its entries, in place of the lower panes."""
    groups: dict[str, bool] = {}
    """The calls and loops that the user has opened or closed. Replace it, and never change it."""
    array: tuple[int, tuple[int, ...]] | None = None
    """A node that was opened to its values, and the chosen entry. It shows while it is selected."""
    drafted: Mapping[str, str] | None = None
    """While a backward pass is typed in the editor, how each name's gradient is judged there."""

    # The landscape
    subject: tuple[str | None, object] = (None, ())
    """The program and the parameters that the axes were chosen for."""
    axes: tuple[int, ...] = ()
    window: Window | None = None
    """None until it is first needed: fitting one costs a search."""
    dragged: Run | None = None
    """The run that the latest arrow key began, so that a row of them is undone as one."""
    camera: tuple[int, int] = (30, 45)
    """From where the surface is seen: a turn and a tilt, in degrees."""

    # Layers
    layer: int = 1
    """The layer in view, and the one that holds `unit`. 0 is the inputs."""
    unit: int | None = None
    opened: bool = False
    """Whether a selected unit is shown as a circuit."""
    damage: Damage | None = None

    # Sentences
    typed: Sentence | None = None
    """The user's own sentence, shown in place of a held-out one."""
    place: int | None = None
    """The word of the sentence that is selected."""
    word: int = 0
    """The word of the vocabulary whose neighbors are listed."""

    # Text
    prompt: str = ""
    """The user's own, shown in place of a held-out passage. Samples go on from it."""
    passage: int = 0
    character: int | None = None
    """The place at which the next character is guessed; None for the usual one."""
    temperature: float = 1.0
