"""What a network is like inside, at one set of weights: sizes, dead units, twins, separation."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array, Value
from backprop_tui.data.dataset import Rows
from backprop_tui.explain.layers.finding import network_of
from backprop_tui.explain.layers.network import Network
from backprop_tui.explain.passes import Pass, route
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.scores import as_scores, size_of
from backprop_tui.waiting import go_on

_MOST_NUMBERS = 500_000
_MOST_SAMPLED = 400_000
"""Entries in all the nodes of the rows that are swept for their gradients."""
_FLAT = 0.98
"""Beyond this share of its range, a tanh or a sigmoid has under a twenty-fifth of its slope."""
_MIDDLES = {"tanh": 0.0, "sigmoid": 0.5}


class Signals:
    """A pass as its layers have it: values and gradients with a row for each example."""

    def __init__(self, network: Network, numbers: Pass) -> None:
        self.network, self.numbers, self.inputs = network, numbers, numbers.inputs
        self.rows = len(self.inputs["X"])

    def value(self, node: int) -> Array:
        return self.network.by_rows(node, self.numbers.value(node))

    def gradient(self, node: int) -> Array:
        return self.network.by_rows(node, self.numbers.derivative(node))


class Survey:
    """Each part is worked out when it is first asked for. Lists have an entry for each layer."""

    def __init__(self, problem: Problem, weights: Vector) -> None:
        assert problem.dataset
        self.problem, self.weights, self.data = problem, weights, problem.dataset
        self.network = network_of(problem)
        self.hidden = self.network.hidden
        measured = slice(problem.measured)
        self.train, self.test = self.data.train.take(measured), self.data.test.take(measured)
        """The rows that are measured: all of them, unless there are very many."""
        self.held_out_rows = self.test if len(self.test) else self.train
        """The training rows stand in, if none is held out."""

    @cached_property
    def trained(self) -> dict[str, Value]:
        return self.problem.trained(self.weights)

    def matrix(self, number: int) -> Array:
        """A layer's weights, with a row for each input."""
        layer = self.network.layer(number)
        return layer.matrix(self.trained[layer.weight])

    def biases(self, number: int) -> Array:
        layer = self.network.layer(number)
        return np.ravel(self.trained[layer.bias]) if layer.bias else np.zeros(layer.units)

    def _network_for(self, rows: int) -> Network:
        """As it is used after training: nothing is dropped."""
        return network_of(self.problem, self.problem.model.inference(rows))

    def _columns(self, x: Array) -> dict[str, Array]:
        return {"X": x, "y": np.zeros((len(x), self.data.outputs))}

    def scores(self, x: Array) -> Array:
        """The model's `output` for the rows `x`. Of two classes, above 0 favors the second."""
        return self._held_out_scores if x is self.held_out_rows.x else self._scores(x)

    @cached_property
    def _held_out_scores(self) -> Array:
        return self._scores(self.held_out_rows.x)

    def _scores(self, x: Array) -> Array:
        (output,) = self.problem.answers(self.trained, self._columns(x), "output")
        scores = as_scores(output, bool(self.data.classes) and self.problem.model.gives_chances)
        return scores[:, 1:] - scores[:, :1] if scores.shape[1] == 2 else scores

    @cached_property
    def answers(self) -> bool:
        """Whether the model has `scores`: one for the target, or one for each class."""
        shape, batch = self.network.answer_shape, (self.problem.batch,)
        sizes = (self.data.outputs, len(self.data.classes))
        return shape[:1] == batch and math.prod(shape[1:]) in sizes

    def _in_parts(self, x: Array, activated: bool) -> Iterator[list[Array]]:
        """From layer 0: what each layer hands on, or else what its activation gives."""
        for columns in self.problem.chunks(self._columns(x)):
            go_on()
            network = self._network_for(len(columns["X"]))
            nodes = tuple(
                layer.activated if activated else layer.output for layer in network.layers
            )
            answer = self.problem.model.answering(network.graph, nodes, self.problem.precision)
            found = answer(self.trained | columns)
            yield [columns["X"], *map(network.by_rows, nodes, found)]

    def responses(self, x: Array) -> list[Array]:
        """What each layer makes of the rows `x`, from layer 0, which is `x` itself."""
        parts = list(self._in_parts(x, activated=False))
        return parts[0] if len(parts) == 1 else list(map(np.vstack, zip(*parts, strict=True)))

    @cached_property
    def activations(self) -> list[Array]:
        """`responses` on the training rows."""
        return self.responses(self.train.x)

    @cached_property
    def held_out(self) -> list[Array]:
        """The same on `held_out_rows`."""
        return self.responses(self.test.x) if len(self.test) else self.activations

    def _signals(self, rows: Rows) -> Signals:
        """Swept to the inputs, and not to the weights, which would be most of the work."""
        network, inputs = self._network_for(len(rows)), self.trained | {"X": rows.x, "y": rows.y}
        return Signals(network, Pass(route(network.graph, (network.output(0),)), inputs))

    def input_gradients(self, rows: Rows) -> Array:
        """How fast each row's own loss changes with each of its inputs."""
        seen = self._signals(rows)
        return seen.gradient(seen.network.output(0)) * self._sharing(len(rows))

    @cached_property
    def _sample(self) -> Signals:
        rows = min(128, max(16, len(self.train) // 8))
        if self.network.convolutions:  # one picture has as many numbers as a batch of plain rows
            each = self.problem.model.tally[1] // self.problem.batch
            rows = min(rows, max(2, _MOST_SAMPLED // each))
        return self._signals(self.train.take(slice(rows)))

    @cached_property
    def _sizes(self) -> tuple[list[float], list[float]]:
        seen = self._sample
        nodes = list(map(seen.network.output, range(self.network.depth + 1)))
        return [size_of(seen.value(i)) for i in nodes], [size_of(seen.gradient(i)) for i in nodes]

    @property
    def averages(self) -> bool:
        """Whether the loss is a mean over the rows. Most say so, which spares a trial."""
        nodes = self.network.graph.nodes
        last = nodes[self.network.graph.output]
        by_rows = last.op == "mean" and nodes[last.operands[0]].shape[:1] == (self.problem.batch,)
        return by_rows or self.problem.averages

    def _sharing(self, rows: int) -> int:
        """How many times smaller an example's gradient is among so many rows than alone."""
        return rows if self.averages else 1

    @cached_property
    def sizes(self) -> tuple[list[float], list[float]]:
        """From layer 0: the typical value that it hands on, and the gradient that comes back to it.

        Both are for one example, whatever the size of a batch.
        """
        (values, gradients), rows = self._sizes, self._sample.rows
        return values, [size * self._sharing(rows) for size in gradients]

    @cached_property
    @np.errstate(all="ignore")
    def ratios(self) -> tuple[float, float]:
        """How much values grow across the hidden layers, and gradients on the way back."""
        if len(self.hidden) < 2:
            return 1.0, 1.0
        values, gradients = map(np.array, self._sizes)
        return float(values[-2] / values[1]), float(gradients[1] / gradients[-2])

    def using(self, *activations: str) -> list[int]:
        """The hidden layers that have one of these activations."""
        return [k for k in self.hidden if self.network.layer(k).activation in activations]

    def dead(self, layer: int) -> NDArray[np.bool_]:
        """Which units of `layer` are ReLUs that no training row activates."""
        if layer not in self.hidden or self.network.layer(layer).activation != "relu":
            return np.zeros(self.network.widths[layer], dtype=bool)
        return self._idle_on_train[layer]

    def _by_units(self, layer: int, values: Array) -> Array:
        """[row, unit, place]. A filter has many places, and a dense layer's unit has one."""
        return values.reshape(len(values), self.network.widths[layer], -1)

    def _idle(self, x: Array) -> dict[int, NDArray[np.bool_]]:
        """For each layer of ReLUs, the units that none of the rows `x` activates."""
        idle = {k: np.ones(self.network.widths[k], bool) for k in self.using("relu")}
        for values in self._in_parts(x, activated=True):
            for k, units in idle.items():
                units &= ~self._by_units(k, values[k]).any(axis=(0, 2))
        return idle

    @cached_property
    def _idle_on_train(self) -> dict[int, NDArray[np.bool_]]:
        return self._idle(self.train.x)

    @cached_property
    def dead_counts(self) -> list[int]:
        """From layer 0."""
        return [int(self.dead(layer).sum()) for layer in range(self.network.depth + 1)]

    @cached_property
    def saturated(self) -> float:
        """The share of the hidden tanh and sigmoid values that lie on a flat end."""
        if not self.using(*_MIDDLES):
            return 0.0
        seen = self._sample
        values = [seen.value(layer.activated) for layer in seen.network.layers]
        return self._flat([seen.inputs["X"], *values])

    def _flat(self, values: Sequence[Array]) -> float:
        flat = total = 0
        for k in self.using(*_MIDDLES):
            middle = _MIDDLES[self.network.layer(k).activation]
            flat += int(np.count_nonzero(abs(values[k] - middle) > _FLAT * (1 - middle)))
            total += values[k].size
        return flat / total

    @cached_property
    def examined(self) -> Rows:
        """What the `_on_all` methods read: every training row, but only the measured pictures."""
        return self.train if self.network.convolutions else self.data.train

    def _parts(self) -> Iterator[Rows]:
        """Those, as many at a time as memory allows."""
        train, stride = self.examined, max(16, _MOST_NUMBERS // sum(self.network.widths))
        return (train.take(slice(k, k + stride)) for k in range(0, len(train), stride))

    def saturated_on_all(self) -> float:
        """`saturated`, which reads a sample, over all the training rows."""
        parts = self._in_parts(self.examined.x, activated=True)
        return sum(len(values[0]) * self._flat(values) for values in parts) / len(self.examined)

    def dead_on_all(self) -> list[int]:
        """`dead_counts`, which reads the measured rows, over all the training rows."""
        if len(self.train) == len(self.examined):
            return self.dead_counts
        idle = self._idle(self.examined.x)
        return [int(np.sum(idle.get(layer, 0))) for layer in range(self.network.depth + 1)]

    @np.errstate(all="ignore")
    def gradient_ends_on_all(self) -> tuple[float, float]:
        """The gradient's `sizes` at the first and the last hidden layer, over all the rows."""
        shares = []
        if self.network.convolutions:
            return self.sizes[1][self.hidden[0]], self.sizes[1][self.hidden[-1]]
        for rows in self._parts():
            seen = self._signals(rows)
            scale = self._sharing(len(rows)) * np.sqrt(len(rows) / len(self.data.train))
            ends = (seen.network.output(k) for k in (self.hidden[0], self.hidden[-1]))
            shares.append([size_of(seen.gradient(end)) * scale for end in ends])
        first, last = np.hypot.reduce(shares, axis=0)
        return float(first), float(last)

    @np.errstate(all="ignore")
    def distinct(self, layer: int) -> int:
        """How many different units `layer` has. Twins may differ by rounding."""
        weights = self.matrix(layer)
        prints = np.sort(np.cos(np.arange(len(weights))) @ weights + self.biases(layer))
        return 1 + int(np.count_nonzero(~(np.diff(prints) <= 1e-9 * np.abs(prints).max())))

    @np.errstate(all="ignore")
    def learn_alike(self, layer: int) -> bool:
        """Whether the units of `layer` all get one gradient. Twins that do not will soon part."""
        total = self._sample.network.layer(layer).total
        gradients = self._by_units(layer, self._sample.gradient(total))
        # Normalizing twins leaves only rounding errors, which its small divisor magnifies.
        later = np.abs(self._sample.gradient(self._sample.network.output(layer))).max()
        return bool(np.ptp(gradients, axis=1).max() <= 1e-7 * max(later, np.abs(gradients).max()))

    @cached_property
    @np.errstate(all="ignore")
    def collapsed(self) -> tuple[Array, Array, float]:
        """The one matrix and bias that the layers multiply out to, were there no activation.

        Then, the largest difference between its outputs and the network's, over the largest output.
        """
        matrix, bias = self.matrix(self.network.depth), self.biases(self.network.depth)
        for layer in reversed(self.hidden):  # from the narrow end
            bias = self.biases(layer) @ matrix + bias
            matrix = self.matrix(layer) @ matrix
        x, scores = self.activations[0], self.activations[-1]
        gap = np.abs(x @ matrix + bias - scores).max()
        return matrix, bias, float(gap and gap / np.abs(scores).max())

    @cached_property
    @np.errstate(all="ignore")
    def edge_share(self) -> float:
        """The share of the first filters' variance that is a tilt from one side to the other."""
        layer = self.network.layer(first := self.network.convolutions[0])
        filters = self.matrix(first).T.reshape(-1, *layer.window)
        filters = filters - filters.mean((1, 2), keepdims=True)
        tilts = [x - x.mean() for x in np.indices(layer.window) if x.any()]
        tilted = sum(np.square((filters * x).sum((1, 2))).sum() / np.square(x).sum() for x in tilts)
        return float(tilted / np.square(filters).sum())

    @np.errstate(all="ignore")
    def separation(self, layer: int) -> float:
        """The share of held-out rows that `layer` puts nearest to the mean of their own class."""
        members = np.eye(len(self.data.classes))[self.train.labels]
        counts = members.sum(0)
        means = members.T @ self.activations[layer] / np.maximum(counts, 1)[:, None]
        nearness = self.held_out[layer] @ means.T - np.square(means).sum(1) / 2
        guesses = np.where(counts > 0, nearness, -np.inf).argmax(1)
        return float(np.mean(guesses == self.held_out_rows.labels))
