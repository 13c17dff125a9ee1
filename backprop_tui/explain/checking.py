"""The Check act: a pass's gradient against central differences, on a sample of its entries."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from backprop_tui.autodiff.graph import Graph, Shape, Value
from backprop_tui.autodiff.numeric import central_difference, verdict
from backprop_tui.compile import Function, float_function
from backprop_tui.explain.corners import doubts
from backprop_tui.explain.entries.sums import entry_name, largest
from backprop_tui.explain.folding import title
from backprop_tui.explain.passes import Pass
from backprop_tui.explain.steps import TOO_SMALL, VERDICTS, Sheet, Step, one_line
from backprop_tui.explain.words import clipped
from backprop_tui.language.vocabulary import operation
from backprop_tui.text import count, number
from backprop_tui.training.problem import Problem
from backprop_tui.waiting import go_on

_SHEET_ROWS = 8
_MOST_SAMPLES = 7
"""As many as the graph pane holds at 80x23."""
Pushed: TypeAlias = Callable[[int], float | None]
"""Forward mode's result for each checked entry that it has a pass for."""


class Entry(NamedTuple):
    """One number of an input."""

    name: str
    position: Shape = ()

    @property
    def label(self) -> str:
        return entry_name(self.name, self.position)


@lru_cache(maxsize=4)
def _scalar_loss(graph: Graph) -> Function:
    return float_function(graph, [list(graph.inputs.values())], graph.output)


class Check:
    """It takes every entry of a small model, and the steepest of some arrays of a large one."""

    def __init__(self, problem: Problem, numbers: Pass) -> None:
        self.problem, self.numbers, self.graph = problem, numbers, numbers.graph
        wanted = problem.names or [self.graph.nodes[i].name for i in numbers.route.wanted]
        self._shapes = {name: self.graph.nodes[self.graph.inputs[name]].shape for name in wanted}
        self.size = sum(map(math.prod, self._shapes.values()))
        """How many entries there are to check."""
        self.sampled = not problem.scalar and self.size > _MOST_SAMPLES
        self._rows: dict[int, tuple[str, float, float, str]] = {}

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The input of each entry that is checked. Knowing this much takes no sweep."""
        names = list(self._shapes)
        if not self.sampled:
            return tuple(name for name in names for _ in range(math.prod(self._shapes[name])))
        spread = np.linspace(0, len(names) - 1, min(len(names), _MOST_SAMPLES))
        return tuple(names[round(k)] for k in spread)

    @cached_property
    def entries(self) -> list[Entry]:
        if not self.sampled:
            shapes = self._shapes.items()
            return [Entry(name, position) for name, s in shapes for position in np.ndindex(s)]
        return [Entry(name, largest(self._slopes(name))) for name in self.names]

    def _slopes(self, name: str) -> Value:
        return np.asarray(self.numbers.derivative(self.graph.inputs[name]))

    def gradient(self, entry: Entry) -> float:
        return float(self._slopes(entry.name)[entry.position])

    @cached_property
    def _loss(self) -> Callable[[Mapping[str, Value]], Value]:
        graph, model = self.graph, self.problem.model
        if self.problem.scalar:
            return lambda inputs: _scalar_loss(graph)([*map(inputs.__getitem__, graph.inputs)])
        rolled = self.numbers.program.rolled if self.numbers.program else graph
        answer = model.answering(rolled, (rolled.output,))
        return lambda inputs: answer(inputs)[0]

    def _along(self, entry: Entry) -> tuple[Callable[[float], float], float]:
        """The loss as a function of one entry, and where that entry is."""
        inputs = dict(self.numbers.inputs)
        moved = np.array(inputs[entry.name], float)

        @np.errstate(all="ignore")
        def loss(x: float) -> float:
            go_on()
            moved[entry.position] = x
            inputs[entry.name] = moved if entry.position else x
            return float(self._loss(inputs))

        return loss, float(moved[entry.position])

    def difference(self, entry: Entry) -> float:
        """The central difference of the loss by one entry."""
        return central_difference(*self._along(entry))

    def _row(self, k: int, pushed: Pushed | None) -> tuple[str, float, float, str]:
        """Each is kept, since it stands in the sheets of several steps."""
        if k not in self._rows:
            entry, exact = self.entries[k], pushed(k) if pushed else None
            exact, rough = self.gradient(entry) if exact is None else exact, self.difference(entry)
            found = verdict(exact, rough, *self._along(entry))
            self._rows[k] = entry.label, exact, rough, VERDICTS[found]
        return self._rows[k]

    @cached_property
    def _at_a_corner(self) -> bool:
        return bool(doubts(self.graph, self.numbers.values, set(self.numbers.route.wanted))[0])

    def _stopped(self, name: str) -> bool:
        """Whether the input reaches the loss through a `stop_gradient` of the user's own."""
        graph = self.graph
        path = graph.dependents([graph.inputs[name]]) & graph.sources([graph.output])
        stops = (graph.nodes[i] for i in path if graph.nodes[i].op == "stop_gradient")
        return any(not operation(title(node.group)) for node in stops)

    def step(self, at: int, pushed: Pushed | None) -> Step:
        """Of the entry `at`; for −1, what checking costs."""
        last = at if at >= 0 else len(self.names) - 1
        rows = [self._row(k, pushed) for k in range(max(0, last + 1 - _SHEET_ROWS), last + 1)]
        header = ("", "forward mode" if pushed else "backpropagation", "nudged", "")
        sheet = Sheet(header, rows, len(rows) - 1 if at >= 0 else None, (1, 2))
        words = self._cost(bool(pushed)) if at < 0 else self._words(self.entries[at], rows[-1])
        return Step("check", *words, sheet=sheet)

    def _words(self, entry: Entry, row: Sequence[Value]) -> tuple[str, str]:
        name, exact, rough, found = row
        name = clipped(name, 16)
        pairs = [
            f"{name}: gradient {number(exact, digits)}, central difference {number(rough, digits)}"
            for digits in (7, 3)
        ]
        if found == VERDICTS["too small"]:
            reason = TOO_SMALL
        elif found == VERDICTS["agree"]:
            reason = f"They agree. A central difference nudges {name} a little each way, and "
            reason += "divides the change in the loss by the distance."
        elif not math.isfinite(exact):
            reason = "There is no finite gradient here, so a nudge has nothing to confirm."
        elif not math.isfinite(rough):
            reason = "A nudge meets a loss that is not finite, so it can confirm nothing here."
        elif self._stopped(entry.name):
            reason = "They differ, because stop_gradient cuts a path. A nudge still follows it."
        elif self._at_a_corner:
            reason = "They differ, because the point is on a corner. A nudge feels both sides, "
            reason += "and the gradient follows a convention."
        else:
            reason = "They differ, because the loss bends too sharply within the nudge. "
            reason += "Trust the chain rule."
        return one_line(*pairs), reason

    def _cost(self, forward_mode: bool) -> tuple[str, str]:
        size, kind = self.size, "parameter" if self.problem.names else "input"
        passes, took = count(2 * size, "pass", "passes"), "would take" if self.sampled else "took"
        headline = f"Nudging took {passes}, two for each {kind}"
        if self.sampled:
            headline = f"Nudging all {count(size, kind)} would take {passes}"
        reason = (
            f"Forward mode {took} {size:,}, one for each, and is exact. Backpropagation takes "
            if forward_mode
            else "It is only a check. Backpropagation took "
        ) + "one pass forward and one back, however many parameters there are."
        return headline, reason
