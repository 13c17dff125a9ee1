"""A scenario's `[data]`, and a table's encoding. Importing this loads no code for rows."""

from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from backprop_tui.errors import InputError

MOST_ROWS = 100_000
"""Of a generated set. A table may have more."""
HELD_OUT = 0.25
ITSELF = "(picture)"
"""The target of pictures that have no label."""
_MOST_FACTORS = 40
FIRST_YEAR, DAYS_A_YEAR = 1970, 365.2425
"""A date is a number of such years."""

Kind: TypeAlias = Literal[
    "xor", "circle", "moons", "blobs", "spiral", "wave", "steps", "shapes", "worn",
    "digits", "solids",
]  # fmt: skip
_Side: TypeAlias = Annotated[int, Meta(ge=2, le=256)]
Picture: TypeAlias = tuple[_Side, _Side]
"""Height and width, in pixels."""
Feature: TypeAlias = Literal["squares", "product", "sines"]
Cycle: TypeAlias = Literal["year", "week", "day"]
_Spread: TypeAlias = Annotated[float, Meta(gt=0)]
Rules: TypeAlias = Literal[1, 2, 3, 4, 5]
RULES: Rules = 5
"""Those by which a new run reads its table or its text."""

LONGEST_SENTENCE = 1000
"""In words."""
LONGEST_CONTEXT = 256
"""In characters."""

TextKind: TypeAlias = Literal["mirror", "sums"]
Form: TypeAlias = Literal["list", "running"]


class Number(Struct, frozen=True, omit_defaults=True):
    """One input, (value − mean) / spread. A missing value is the mean."""

    column: str
    mean: float = 0.0
    spread: _Spread = 1.0
    dates: str | None = None
    """For a column of dates, the pattern by which they are read, as years."""
    cycles: tuple[Cycle, ...] = ()
    """Each adds the sine and the cosine of the date's place in it."""


class Category(Struct, frozen=True):
    """An input for each value, which is 1 in the rows that have it. "" is a missing value."""

    column: str
    values: tuple[str, ...]


Reading: TypeAlias = Number | Category
"""How a column of a table is read. To a formula, a category's two values are 0 and 1."""


class Alphabet(Struct, frozen=True):
    """How a text became numbers: each character is its place in `letters`."""

    letters: Annotated[str, Meta(min_length=2)]
    """In the order of their code points."""
    context: Annotated[int, Meta(ge=1, le=LONGEST_CONTEXT)]
    listed: bool
    """Whether the text is a list, whose items each begin and end at a line break."""

    def __post_init__(self) -> None:
        if list(self.letters) != sorted({*self.letters, *"\n" * self.listed}):
            raise InputError("its letters must be in order, each once, with a list's line break.")


class Encoding(Struct, frozen=True, omit_defaults=True):
    """How a table became numbers. Weights mean what they meant only under the same encoding."""

    target: str
    numbers: tuple[Number, ...] = ()
    features: tuple[Feature, ...] = ()
    categories: tuple[Category, ...] = ()
    classes: tuple[str, ...] = ()
    """Empty where the target is a number."""
    units: tuple[float, _Spread] = (0.0, 1.0)
    """Such a number is the first of these plus the second times the network's output."""
    picture: Picture | None = None
    """Set where the numbers are its pixels. Each then has the darkest of all for its `mean`."""
    alphabet: Alphabet | None = None
    """For a text, in place of all the rest."""

    @property
    def copies(self) -> bool:
        """Whether the target is the picture itself, whose `units` are then those of its pixels."""
        return bool(self.picture) and self.target == ITSELF

    @property
    def inputs(self) -> tuple[str, ...]:
        """The numbers, their features, their cycles, and then the categories."""
        names = [number.column for number in self.numbers]
        names += feature_names(names, self.features)
        for number in self.numbers:
            names += [f"{number.column} {c} {f}" for c in number.cycles for f in ("sin", "cos")]
        for category in self.categories:
            names += [f"{category.column}={value or 'missing'}" for value in category.values]
        return tuple(names)


def feature_names(names: Sequence[str], features: Sequence[Feature]) -> list[str]:
    """The names of the columns that `with_features` adds."""
    if "product" in features and len(names) > _MOST_FACTORS:
        raise InputError(
            f"data.features: products of {len(names):,} inputs are past the limit of "
            f"{_MOST_FACTORS}. Leave out product."
        )
    squares = [f"{name}²" for name in names] if "squares" in features else []
    products = [f"{a}·{b}" for a, b in combinations(names, 2)] if "product" in features else []
    return squares + products + ([f"sin 3{name}" for name in names] if "sines" in features else [])


class Data(Struct, frozen=True, omit_defaults=True):
    """Where the rows come from, and how they are served."""

    file: str | None = None
    columns: dict[str, Any] = {}
    """A small table, written into the scenario."""
    batch: Annotated[int, Meta(ge=0)] | None = None
    """Rows in each step; 0 for all of them."""
    scale: tuple[str, ...] = ()
    """A formula's columns that are brought to a spread of 1, and centered if it allows that."""
    target: str | None = None
    task: Literal["classes", "numbers"] | None = None
    """What the target holds, where its values would suggest the other."""
    ignore: tuple[str, ...] = ()
    """Columns that are no inputs."""
    picture: Picture | None = None
    """The inputs are the pixels of a picture of this size, line after line."""
    kind: Kind | None = None
    """A generated set, in place of a table."""
    size: Annotated[int, Meta(ge=4, le=MOST_ROWS)] = 400
    noise: Annotated[float, Meta(ge=0, le=10)] = 0.1
    held_out: Annotated[float, Meta(ge=0, le=0.99)] | None = None
    """The share of the rows that training never sees: `HELD_OUT`, or none of a tiny table."""
    features: tuple[Feature, ...] = ()
    """Inputs that are computed from the given ones, and added to them."""
    rules: Rules = RULES
    """By which a table is read and encoded. A run replays only under those that it was saved by."""

    @property
    def pictured(self) -> bool:
        """Whether the usual model for it is convolutional."""
        return self.picture is not None or self.kind in ("digits", "solids")

    @property
    def share_held_out(self) -> float:
        return HELD_OUT if self.held_out is None else self.held_out
