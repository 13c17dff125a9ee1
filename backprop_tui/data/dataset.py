"""Examples as a network takes them: split into training and held-out rows, and encoded."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.encoding import scaling
from backprop_tui.data.spec import Encoding
from backprop_tui.errors import InputError

Positions: TypeAlias = NDArray[np.intp]

MOST_NUMBERS = 80_000_000
"""In all the encoded rows together."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Examples, one a row."""

    x: Array
    y: Array
    """One column of numbers, one of 0 and 1 for two classes, or a column for each class."""
    places: Array
    """The inputs in their own units, if they are few enough to plot; otherwise no columns."""

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Positions | slice) -> "Rows":
        x = self.x[rows]
        return Rows(x, x if self.y is self.x else self.y[rows], self.places[rows])

    @property
    def columns(self) -> dict[str, Array]:
        """By the names that a program has for them. None, where there are no rows."""
        return {"X": self.x, "y": self.y} if len(self) else {}

    @property
    def labels(self) -> Positions:
        """The number of each row's class."""
        return classify(self.y - 0.5)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of each part come in a random order, so the first few are a fair sample."""

    train: Rows
    test: Rows
    inputs: tuple[str, ...]
    target: str
    classes: tuple[str, ...]
    """Empty where the target is a number."""
    axes: tuple[str, ...]
    """The names of the columns of `Rows.places`."""
    encode: Callable[[Array], Array]
    """From places to inputs."""
    image: tuple[int, int] | None = None
    """Height and width, where each row is a picture."""
    units: tuple[float, float] = (0.0, 1.0)
    """A target in its own units is the first of these plus the second times `Rows.y`."""
    encoding: Encoding | None = None
    """For a table, how its rows became these."""
    validation: Rows | None = None
    """Where few are held out, those that choose the step to stop at. They are not in `test`."""
    only_scores: bool = False
    """Whether rows are held out, but none may choose a step. Weight decay stands in for that."""

    @property
    def size(self) -> int:
        return len(self.train) + len(self.validation or ()) + len(self.test)

    @property
    def scaling(self) -> tuple[Array, Array] | None:
        """For a table, the mean and the spread by which its columns of numbers were scaled."""
        return scaling(self.encoding) if self.encoding else None

    @property
    def columns(self) -> tuple[dict[str, Array], dict[str, Array]]:
        return self.train.columns, self.test.columns

    @property
    def outputs(self) -> int:
        return int(self.train.y.shape[1])


def classify(scores: Array) -> Positions:
    """The class that each row of scores favors."""
    return scores.argmax(1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)


def encode_labels(labels: Positions, classes: int) -> Array:
    return labels[:, None].astype(float) if classes == 2 else np.eye(classes)[labels]


def split(groups: Positions, held_out: float, seed: int) -> tuple[Positions, Positions]:
    """Shuffled training and held-out rows. Each group is split alike, and keeps a row to train."""
    random = np.random.default_rng([seed, 1])
    order = random.permutation(len(groups))
    sizes = np.bincount(groups)
    # Rounding the running total, and not each group's share, makes the shares add up.
    shares = np.diff(np.round(np.cumsum(sizes) * held_out), prepend=0)
    shuffled = groups[order]
    by_group = np.argsort(shuffled, kind="stable")
    rank = np.empty(len(groups), dtype=np.intp)
    rank[by_group] = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[shuffled[by_group]]
    held = rank < np.minimum(shares, sizes - 1)[shuffled]
    # Or the training rows would begin with a run of whichever group first filled its share.
    return random.permutation(order[~held]), order[held]


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MOST_NUMBERS:
        raise InputError(
            f"{rows:,} rows of {columns:,} inputs and outputs are past the limit of "
            f"{MOST_NUMBERS:,} numbers. Leave columns out with data.ignore, or use fewer rows."
        )
