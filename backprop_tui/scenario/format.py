"""A scenario: one experiment, as it is written in a TOML file."""

from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from backprop_tui.compile import Precision
from backprop_tui.data.spec import Category, Data, Encoding, Number
from backprop_tui.errors import InputError
from backprop_tui.scenario.networks.spec import Model
from backprop_tui.scenario.sequences.spec import Sequence
from backprop_tui.scenario.text.spec import Text
from backprop_tui.training.optimizers import Settings

FORMAT = 2
MARK = "saved/"
"""How the name of a saved array begins, which stands in a file for a start too large to list."""

Pane: TypeAlias = Literal["graph", "landscape", "trace"]
_Steps = Annotated[int, Meta(ge=0)]


class View(Struct, frozen=True, omit_defaults=True):
    """How the panes open."""

    axes: tuple[str, ...] = ()
    x: tuple[float, float] | None = None
    y: tuple[float, float] | None = None
    scale: Literal["auto", "linear", "log"] = "auto"
    show: tuple[str, ...] = ()
    """Views to open in place of their panes' first ones."""
    ghost: bool = True


class Change(Struct, frozen=True):
    """The optimizer settings that were in force from `step` on."""

    step: _Steps
    optimizer: Settings


class Racer(Struct, frozen=True, omit_defaults=True):
    """Other settings, which race against the run from its start."""

    optimizer: Settings
    run: "Past"


class SavedModel(Struct, frozen=True, omit_defaults=True):
    """What a saved run needs beside its weights, to answer for new rows without its data."""

    shapes: dict[str, tuple[Annotated[int, Meta(ge=1)], ...]]
    """Of one row of each column."""
    rows: Annotated[int, Meta(ge=1)]
    """In each step."""
    numbers: dict[str, Number] = {}
    labels: dict[str, Category] = {}
    """With `numbers`, how a formula's columns were read."""
    program: str = ""
    """The one that a preset wrote."""


class Past(Struct, frozen=True, omit_defaults=True):
    """A saved run. With no weights, as in format 1, opening it takes its steps again."""

    step: Annotated[int, Meta(ge=0, le=10**18)]
    changes: tuple[Change, ...] = ()
    origin: _Steps = 0
    """The earliest step that it can go back to: the one at which its table last changed."""
    diverged: bool = False
    steepest: float = 0.0
    setup: str = ""
    """A fingerprint of the keys that say what is trained."""
    data: str = ""
    """A fingerprint of the numbers that were read from `Scenario.file`."""
    race: tuple[Racer, ...] = ()
    pins: "tuple[Scenario, ...]" = ()
    file: str | None = None
    """The name of a file beside the scenario, which holds `arrays` in their stead."""
    checksum: str = ""
    arrays: bytes = b""
    """As safetensors: weights and memory that are too many to write out, and a long run's past."""
    weights: dict[str, Any] = {}
    memory: dict[str, dict[str, Any]] = {}
    """The optimizer's, by its name in the rule and then by parameter."""
    encoding: Encoding | None = None
    model: SavedModel | None = None


class Claim(Struct, frozen=True, omit_defaults=True):
    """What the scenario exists to show: after the commands `do`, every one of `expect` holds."""

    says: str
    expect: Annotated[tuple[str, ...], Meta(min_length=1)]
    do: tuple[str, ...] = ()


class Scenario(Struct, frozen=True, omit_defaults=True):
    """A formula (`loss`), a network (`model`, or a `data.target`), a `sequence` or a `text`."""

    title: str = ""
    about: str = ""
    loss: str | None = None
    steps: _Steps | None = None
    """How many steps `run` takes unless told."""
    seed: Annotated[int, Meta(ge=0)] = 0
    precision: Precision | None = None
    """Unset, it is float32 for text and pictures, and else float64."""
    parameters: dict[str, Any] = {}
    """Numbers, or nested lists of them; in memory also NumPy's arrays, or `arrays.Unlisted`."""
    inputs: dict[str, Any] = {}
    optimizer: Settings = Settings()
    data: Data | None = None
    model: Model | None = None
    sequence: Sequence | None = None
    text: Text | None = None
    view: View = View()
    run: Past | None = None
    check: tuple[Claim, ...] = ()

    @property
    def has_target(self) -> bool:
        """Whether its rows are `X` and `y`, of which some are held out."""
        data = self.data
        return self.is_network or bool(data and (data.target or data.kind or data.picture))

    @property
    def is_network(self) -> bool:
        """Whether its program is written from `[model]`, or from that table's defaults."""
        return self.loss is None and not (self.sequence or self.text)

    @property
    def file_table(self) -> Literal["data", "text"]:
        return "text" if self.text else "data"

    @property
    def file(self) -> str | None:
        """The path of the table or the text that it learns from."""
        table = self.text or self.data
        return table.file if table else None

    def with_file(self, file: str | None) -> "Scenario":
        if self.text:
            return replace(self, text=replace(self.text, file=file))
        return replace(self, data=self.data and replace(self.data, file=file))


def array_of(value: Any, key: str) -> Any:
    """A float or an array, from what a file, an option or a caller gave for `key`."""
    where = f"{key}: " if key else ""
    if isinstance(value, str) and value.startswith(MARK):
        raise InputError(
            f"{where}its numbers were saved in the file that run.file names, which is missing or "
            "has changed. Put it back, or delete this key and [run] to start afresh."
        )
    try:
        numbers = np.asarray(float(value) if type(value) is int else value)
        numbers = numbers.astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError, OverflowError):
        fault = "expected a number, or lists of numbers in equally long rows"
        raise InputError(f"{where}{fault}, got {value!r:.40}.") from None
    if not (numbers.size and np.isfinite(numbers).all()):
        raise InputError(
            f"{where}must be {'finite numbers' if numbers.ndim else 'a finite number'}."
        )
    return numbers if numbers.ndim else float(numbers)
