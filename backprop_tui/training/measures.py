"""How well a model does after training: its answers on any rows, and its losses and scores."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.compile import Precision
from backprop_tui.training.model import Model
from backprop_tui.training.rows import Columns, OnRows, Vector, count_rows, taken
from backprop_tui.training.scores import score

if TYPE_CHECKING:
    from backprop_tui.data.dataset import Dataset

SAMPLE_ROWS = 500
_STEPS_WITH_NO_STOPPING = 1500
_MOST_MEASURED_WORK = 300_000_000
"""A measure reads no more rows than take about this many multiplications."""


class Measured(OnRows):
    """With a `dataset`, the columns are its `X` and `y`, and some rows may be held out."""

    precision: Precision = "float64"
    """Of its measures, and of a run's vectors and steps."""
    measure_every: int = 0
    """How many steps lie between two calls of `metrics`; 0 where there is nothing to measure."""
    patience: int | None = None
    """Unless told how many steps to take, stop after so many with no better held-out loss."""
    most_steps: int = 20_000
    """And stop after so many in any case, if it is a model that is to predict well."""

    def __init__(
        self,
        model: Model,
        columns: Columns,
        held_out: Columns,
        dataset: Dataset | None,
        judged: int | None,
    ) -> None:
        super().__init__(model, columns, held_out, judged)
        self.dataset = dataset
        validation = dataset.validation.columns if dataset and dataset.validation else {}
        parts = {"train": self.columns, "validation": validation, "test": self.held_out}
        self.parts = {name: rows for name, rows in parts.items() if rows}
        """All its rows, by the word that the names of their metrics begin with."""
        self.stochastic = model.dropping or self.batch < self.rows
        """Whether each step sees its own sample of the loss: a mini-batch, or a dropout mask."""
        self.measured = self.rows if judged or not dataset else self._most_measured()
        """The most rows of each part that `metrics` reads."""
        if judged:
            self.measure_every = 10
        elif dataset:
            self.measure_every = self._steps_between_measures()
            if dataset.only_scores:
                self.most_steps = _STEPS_WITH_NO_STOPPING
            elif self.held_out:
                self.patience = max(500, 10 * self.measure_every)
        elif self.stochastic:
            # A measure reads every row, so it waits until as many have been trained on.
            self.measure_every = 1 if self.rows <= SAMPLE_ROWS else self.rows // self.batch

    def _most_measured(self) -> int:
        most = min(10_000, max(200, _MOST_MEASURED_WORK // self.model.row_work))
        every = max(self.rows, count_rows(self.held_out))
        return most if every > most and self.averages else every

    def _steps_between_measures(self) -> int:
        """So that measures take about a twentieth of the time."""
        # Calling NumPy costs a layer as much as 250,000 multiplications.
        calls = 250_000 * self.model.products
        rows = sum(min(self.measured, count_rows(part)) for part in self.parts.values())
        step = calls + 3 * self.batch * self.model.row_work + 30 * self.packing.size
        return 10 * max(1, int(2 * (calls + rows * self.model.row_work) / step))

    @property
    def normalizing(self) -> int:
        """How many rows give `batch_norm` its statistics. Only shuffled ones may be sampled."""
        shuffled = self.dataset or self.judged
        return min(self.measured, self.rows_at_once) if shuffled else self.rows

    def trained(self, weights: Vector) -> dict[str, Value]:
        """All that `Model.inference` takes, but for the rows.

        Batch normalization takes its statistics from the training rows, so none is out of date.
        """
        inputs = self.point(weights) | self.fixed
        if not self.model.usual.statistics:
            return inputs
        columns = taken(self.columns, slice(self.normalizing))
        if self.is_tied(self.normalizing):
            return self.tied(weights, columns).known
        program = self.model.program(count_rows(columns))
        found = self.model.answering(program.rolled, program.statistics)(inputs | columns)
        return inputs | {f" statistic {k}": x for k, x in enumerate(found)}

    def answers(self, trained: Mapping[str, Value], columns: Columns, *names: str) -> list[Array]:
        """The values of the program's `names` on any rows, after training. "" is the loss.

        Those with an entry for each row are joined from the parts, and any other is averaged.
        """
        rows, parts = count_rows(columns), []
        for chunk in self.chunks(columns):
            program = self.model.inference(size := count_rows(chunk))
            nodes = tuple(program.names[name] if name else program.rolled.output for name in names)
            answer = self.model.answering(program.rolled, nodes, self.precision)
            found = answer({**trained, **chunk})
            parts.append(
                (size, [x.astype(float) if x.dtype == "f" else x for x in map(np.asarray, found)])
            )
        if len(parts) == 1:
            return list(parts[0][1])
        return [
            np.concatenate([found[k] for _, found in parts])
            if np.shape(parts[0][1][k])[:1] == (parts[0][0],)
            else np.sum([size / rows * found[k] for size, found in parts], axis=0)
            for k in range(len(names))
        ]

    def final_metrics(self, weights: Vector) -> dict[str, float]:
        """Those that cost too much to take along the way: on every held-out row."""
        sampled = self.dataset and count_rows(self.held_out) > self.measured
        return self._scores(self.trained(weights), "test", self.held_out) if sampled else {}

    def metrics(self, weights: Vector) -> dict[str, float]:
        if not (self.dataset or self.held_out):
            return {"train_loss": self.loss(weights)} if self.columns or self.stochastic else {}
        trained, metrics = self.trained(weights), dict[str, float]()
        for part, columns in (self.parts | {"train": self.whole}).items():
            metrics |= self._scores(trained, part, taken(columns, slice(self.measured)))
        return metrics

    def _scores(self, trained: Mapping[str, Value], part: str, rows: Columns) -> dict[str, float]:
        """A program's `data_loss` leaves out its penalties. Its `output` is compared with `y`."""
        names = self.model.usual.names
        wanted = ["data_loss" if "data_loss" in names else "", *{"output"} & names.keys()]
        loss, *output = self.answers(trained, rows, *wanted)
        found = {"loss": float(loss.mean() if loss.ndim else loss)}
        if output and "y" in self.model.usual.rolled.inputs:
            found |= score(self.dataset, output[0], rows["y"], self.model.gives_chances)
        return {f"{part}_{name}": x for name, x in found.items()}
