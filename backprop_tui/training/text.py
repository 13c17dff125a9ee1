"""A problem whose rows are windows of a text."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from backprop_tui.autodiff.graph import Graph, Shape, Value
from backprop_tui.data.spec import Encoding
from backprop_tui.data.text.corpus import Corpus
from backprop_tui.language.program import Program
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Columns, Problem, Vector, count_rows, taken

_AT_ONCE, _MEASURED = 1024, 4096
"""Characters in one pass of a measure, and the held-out ones that a whole measure reads."""
_MOST_MEASURED_WORK = 750_000_000
_MOST_STEPS, _FEWEST_STEPS, _MOST_TRAINING_WORK = 5000, 1000, 500_000_000_000
"""Work is counted in the multiplications of forward passes."""
_MOST_TERMS = 100
_SIGNS = {
    "add": (1, 1), "subtract": (1, -1), "negate": (-1,), "copy": (1,), "sum": (1,), "mean": (1,),
}  # fmt: skip


def _by_place(graph: Graph, loss: int, shape: Shape) -> Iterator[tuple[int, float]]:
    """The arrays with an entry for each place that `loss` adds up, and an entry's weight in it."""
    of_target = graph.dependents([graph.inputs["y"]]) if "y" in graph.inputs else set()
    waiting = [(loss, 1 / math.prod(graph.nodes[loss].shape))]
    for _ in range(_MOST_TERMS):
        if not waiting:
            return
        i, weight = waiting.pop()
        node = graph.nodes[i]
        if i not in of_target or not node.operands:
            continue
        first, last = (graph.nodes[node.operands[k]] for k in (0, -1))
        # An entry that is broadcast counts several times, and one of a mean less than once.
        times = [math.prod(node.shape) / math.prod(graph.nodes[j].shape) for j in node.operands]
        if node.shape[:2] == shape or node.shape[:1] == (math.prod(shape),):
            yield i, weight
        elif node.op in _SIGNS:
            shares = times if node.op != "sum" else [1]
            ways = zip(node.operands, _SIGNS[node.op], shares, strict=True)
            waiting += [(j, weight * sign * share) for j, sign, share in ways]
        elif node.op == "divide" and last.op == "constant" and last.setting:
            waiting.append((node.operands[0], weight / last.setting))
        elif node.op == "multiply" and "constant" in (first.op, last.op):
            factor = first.setting if first.op == "constant" else last.setting
            waiting += [(j, weight * factor) for j in node.operands]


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
        return taken(self.corpus.columns[1], slice(self.measured))

    def unweighed(self, program: Program, rows: int) -> list[tuple[int, float]]:
        """The nodes in which a list's filling adds to the loss, each with an entry's weight."""
        if not self.alphabet.listed or "real" in self.model.columns:
            return []
        node = program.names.get("data_loss", program.rolled.output)
        return list(_by_place(program.rolled, node, (rows, self.alphabet.context)))

    def _mean_loss(self, weights: Vector, columns: Columns) -> float:
        """Without any penalty. Each character of a list counts once, whatever fills a window."""
        trained, losses, counts = self.trained(weights), [], []
        for chunk in self.chunks(columns):
            program, real = self.model.inference(count_rows(chunk)), chunk["real"]
            graph = program.rolled
            node = program.names.get("data_loss", graph.output)
            terms = self.unweighed(program, len(real))
            nodes = (node, *(i for i, _ in terms))
            read = {name: chunk[name] for name in self.model.columns}
            loss, *parts = self.model.answering(graph, nodes, self.precision)(trained | read)
            surplus = real.ravel() / real.mean() - 1
            sums = (surplus @ np.reshape(x, (real.size, -1)).sum(1) for x in parts)
            fixes = (k * x for x, (_, k) in zip(sums, terms, strict=True))
            losses.append(float(np.mean(loss)) + sum(fixes))
            counts.append(real.sum())
        return float(np.average(losses, weights=counts))

    def metrics(self, weights: Vector) -> dict[str, float]:
        train = taken(self.corpus.columns[0], slice(self.judged))
        parts = {"train_loss": train, "test_loss": self._tested}
        return {name: self._mean_loss(weights, rows) for name, rows in parts.items()}

    def final_metrics(self, weights: Vector) -> dict[str, float]:
        """On every held-out window: the model's loss, and that of counted pairs of letters."""
        return {
            "test_loss": self._mean_loss(weights, self.corpus.columns[1]),
            "pairs_test_loss": self.corpus.pair_loss(self.corpus.columns[1]),
        }

    @cached_property
    def pair_loss(self) -> float:
        """That of counted pairs of letters, on the held-out windows that `metrics` reads."""
        return self.corpus.pair_loss(self._tested)
