"""A problem whose rows are windows of a text."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.spec import Encoding
from backprop_tui.data.text.corpus import Corpus
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Columns, Problem, Vector, count_rows, taken

_AT_ONCE, _MEASURED = 1024, 4096
"""Characters in one pass of a measure, and the held-out ones that a whole measure reads."""
_MOST_MEASURED_WORK = 750_000_000
_MOST_STEPS, _FEWEST_STEPS, _MOST_TRAINING_WORK = 5000, 1000, 500_000_000_000
"""Work is counted in the multiplications of forward passes."""


class TextProblem(Problem):
    """Its measures read a sample of the windows, so that a key can wait for one."""

    def __init__(
        self, model: Model, corpus: Corpus, start: Mapping[str, Value] | None = None
    ) -> None:
        train, test = ({name: part[name] for name in model.columns} for part in corpus.columns)
        self.corpus, self.alphabet = corpus, corpus.alphabet
        context, (_, entries, products) = corpus.alphabet.context, model.tally
        work = products + 10 * entries
        rows = max(1, min(_MEASURED // context, _MOST_MEASURED_WORK * model.rows // work))
        judged = min(max(1, _AT_ONCE // context), rows, count_rows(train))
        super().__init__(model, train, start, test, judged=judged)
        self.measured = rows // judged * judged
        self.measure_every, self.patience = 50, 1000
        self.most_steps = min(
            _MOST_STEPS, max(_FEWEST_STEPS, round(_MOST_TRAINING_WORK // work, -2))
        )

    def changed(
        self, start: Mapping[str, Value] | None = None, columns: Columns | None = None
    ) -> Problem:
        """Characters' numbers are positions, which no other column can stand for."""
        start = self.point(self.start) | dict(start or {})
        return TextProblem(self.model, self.corpus, start).in_precision(self.precision)

    @property
    def encoding(self) -> Encoding:
        return Encoding("", alphabet=self.alphabet)

    @cached_property
    def _tested(self) -> Columns:
        return taken(self.held_out, slice(self.measured))

    def _losses(self, weights: Vector, columns: Columns) -> Iterator[float]:
        """The mean loss of ever more of `columns`, without any penalty."""
        name = "data_loss" if "data_loss" in self.model.usual.names else ""
        trained, total, rows = self.trained(weights), 0.0, 0
        for chunk in self.chunks(columns):
            (loss,) = self.answers(trained, chunk, name)
            total, rows = total + float(loss.mean()) * count_rows(chunk), rows + count_rows(chunk)
            yield total / rows

    def metrics(self, weights: Vector) -> dict[str, float]:
        parts = {"train_loss": self.whole, "test_loss": self._tested}
        return {name: [*self._losses(weights, rows)][-1] for name, rows in parts.items()}

    def final_metrics(self, weights: Vector) -> dict[str, float]:
        """On every held-out window: the model's loss, and that of counted pairs of letters."""
        return {
            "test_loss": [*self._losses(weights, self.held_out)][-1],
            "pairs_test_loss": self.corpus.pair_loss(self.held_out),
        }

    @cached_property
    def pair_loss(self) -> float:
        """That of counted pairs of letters, on the held-out windows that `metrics` reads."""
        return self.corpus.pair_loss(self._tested)
