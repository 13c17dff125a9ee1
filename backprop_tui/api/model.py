"""A trained model, from Python."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.errors import InputError
from backprop_tui.scenario.coefficients import coefficients
from backprop_tui.scenario.trained import Trained

if TYPE_CHECKING:
    from backprop_tui.data.new_rows import Given
    from backprop_tui.scenario.predictions import Predictions


class TrainedModel:
    """It stays as it is, while the descent that it came from goes on."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def _predictions(self, rows: Given) -> Predictions:
        from backprop_tui.scenario.predictions import predict

        found = predict(self._trained, rows)
        for notice in found.notices:
            warnings.warn(notice, stacklevel=3)
        return found

    def predict(self, rows: Given) -> Array:
        """The answer for each row, in the target's own labels or units.

        What was skipped, filled in or never seen in training is said in a warning.
        """
        return self._predictions(rows).answers

    def chances(self, rows: Given) -> dict[str, Array]:
        """For each class, its chance in each row."""
        found = self._predictions(rows)
        if not found.classes:
            raise InputError(f"chances are for classes, and {found.target} is a number.")
        return dict(zip(found.classes, found.numbers.T, strict=True))

    def sample(
        self,
        prompt: str = "",
        count: int | None = None,
        temperature: float = 1.0,
        seed: int = 0,
        length: int | None = None,
    ) -> list[str]:
        """What a model of text writes: ten items of a list, or one passage, after `prompt`."""
        from backprop_tui.scenario.text.sampling import sample

        return sample(self._trained, prompt, count, temperature, seed, length)

    @property
    def coefficients(self) -> dict[str, Value] | None:
        """In the table's own units, for a model with a target and no hidden layer."""
        return coefficients(self._trained)
