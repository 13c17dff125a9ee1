"""A walk: one step of training, slowed down into five acts that can be stepped both ways."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.explain.checking import Check, Entry
from backprop_tui.explain.entries.sums import EntrySum
from backprop_tui.explain.folding import BOX, Folded
from backprop_tui.explain.passes import Pass, Route, route
from backprop_tui.explain.steps import ACTS, Sheet, Step, one_line, two_lines
from backprop_tui.explain.update import outcome, update_sheet
from backprop_tui.explain.wires import Flow, Wire, wiring
from backprop_tui.explain.words import KEPT, clipped, computation, edge_words, introduced
from backprop_tui.text import count
from backprop_tui.training.packing import listing
from backprop_tui.training.run import Run
from backprop_tui.waiting import go_on

MOST_PASSES = 12
"""Forward mode is walked for this many parameters. Every further pass would look the same."""


class Beat(NamedTuple):
    """What one step is about: a folded node, a wire or a checked entry, by number; −1 for none."""

    act: str
    at: int = -1
    by: int | None = None
    """In forward mode, which of the checked entries the pass follows."""


class Moment(NamedTuple):
    """How far a walk has come. Its nodes are those of the folded graph, `flow.folded.graph`."""

    flow: Flow
    act: str = ""
    """Empty outside the walk, where everything is done."""
    at: int = -1
    veiled: bool = False
    """Whether the present wire is a question that is still open."""

    @property
    def node(self) -> int | None:
        """The node that the Forward act is computing."""
        return self.at if self.act == "forward" and self.at >= 0 else None

    @property
    def wire(self) -> Wire | None:
        """What the Backward act is carrying a derivative along."""
        return self.flow.wires[self.at] if self.act == "backward" else None

    @property
    def edge(self) -> tuple[int, int] | None:
        """That wire's node and port. One that ends at a parameter inside its box has none."""
        wire = self.wire
        return (wire.node, wire.port) if wire and wire.port is not None else None

    @property
    def done(self) -> int:
        """How many wires have been walked, as `flow.so_far` takes it."""
        if self.act == "backward":
            return self.at + (not self.veiled)
        return 0 if self.act in ("forward", "seed") else len(self.flow.wires)

    def computed(self, node: int) -> bool:
        made = self.flow.folded.graph.nodes[node]
        return self.act != "forward" or node <= self.at or not (made.operands or made.op == BOX)

    def value(self, node: int) -> Value | None:
        """None if it is not computed yet."""
        result = self.flow.folded.results[node][-1]
        return self.flow.numbers.value(result) if self.computed(node) else None

    def gradient(self, node: int) -> tuple[Value | None, bool] | None:
        """The total so far, and whether more is to come; None if the node is not reached.

        The total is None where it is what the learner is asked for.
        """
        result, wire = self.flow.folded.results[node][-1], self.wire
        known = self.flow.so_far(result, self.done)
        asked = self.veiled and not known and wire and wire.target == result
        return (None, False) if asked else known

    def local(self, node: int, port: int) -> Value | None:
        """The local slope along a wire that has been walked, unless entries mix there."""
        for k in self.flow.wiring.through.get(node, []):
            if self.flow.wires[k].port == port and k < self.done:
                return self.flow.local(k)
        return None


@lru_cache(maxsize=4)
def _plan(
    backward: Route, folded: Folded, checked: tuple[str, ...], forward_mode: bool, average: bool
) -> tuple[list[Beat], list[str]]:
    beats = [Beat("forward")]
    for i, node in enumerate(folded.graph.nodes):
        if node.op == BOX or node.operands:
            beats.append(Beat("forward", i))
    for by in range(min(len(checked), MOST_PASSES)) if forward_mode and checked else [None]:
        go_on()
        swept = backward if by is None else route(backward.graph, by=checked[by])
        beats.append(Beat("seed", by=by))
        beats += [Beat("backward", k, by) for k in range(len(wiring(swept, folded).wires))]
    beats += [*(Beat("check", k) for k in range(len(checked))), Beat("check")]
    beats += [Beat("update", 0)] * average + [Beat("update")]
    return beats, [beat.act for beat in beats]


class Walk:
    """The walk at one state of a run. Steps are put into words only when they are asked for.

    `backward` is the pass at the present state of `run`, and `folded` is its graph.
    `row` is the row that a pass on one row is on; None for an example that is none of them.
    """

    def __init__(
        self,
        run: Run,
        backward: Pass,
        folded: Folded,
        row: int | None = 0,
        forward_mode: bool = False,
    ) -> None:
        self.run, self.problem, self.row = run.fork(), run.problem, row
        self.backward, self.graph, self.folded = backward, backward.graph, folded
        self.forward_mode = forward_mode
        self._flows: dict[Entry | None, Flow] = {None: Flow(backward, folded)}
        self._latest: tuple[object, Step] | None = None

    @cached_property
    def check(self) -> Check:
        return Check(self.problem, self.backward)

    @cached_property
    def _trained(self) -> frozenset[str]:
        return frozenset(self.problem.names)

    @cached_property
    def _planned(self) -> tuple[list[Beat], list[str]]:
        average = self.problem.scalar and self.problem.rows > 0
        return _plan(self.backward.route, self.folded, self.check.names, self.forward_mode, average)

    @property
    def beats(self) -> list[Beat]:
        return self._planned[0]

    @property
    def acts(self) -> Sequence[str]:
        """The act of each step."""
        return self._planned[1]

    def __len__(self) -> int:
        return len(self.acts)

    def __iter__(self) -> Iterator[Step]:
        return (self[position] for position in range(len(self)))

    def start_of(self, act: str) -> int:
        """Where `act` begins; where the next one does, if this walk has none of it."""
        return next(
            self.acts.index(later) for later in ACTS[ACTS.index(act) :] if later in self.acts
        )

    def flow(self, by: Entry | None = None) -> Flow:
        """The backward pass, or the forward-mode pass for one entry of an input."""
        if by and by not in self._flows:
            self._flows[by] = Flow(self.backward.along(*by), self.folded)
        return self._flows[by]

    def moment(self, position: int | None, veiled: bool = False) -> Moment:
        if position is None:
            return Moment(self.flow())
        act, at, by = self.beats[position]
        flow = self.flow(None if by is None else self.check.entries[by])
        return Moment(flow, act, at, veiled and act == "backward")

    def position_like(self, other: "Walk", position: int) -> int:
        """The step here that stands nearest to `position` in a walk that is folded otherwise."""
        act, at, by = beat = other.beats[position]
        if act not in ("forward", "backward") or at < 0:
            return self.beats.index(beat)
        if len(self.graph.nodes) != len(other.graph.nodes):  # one row has no dropout
            return self.start_of(act)
        if act == "forward":
            node = self.folded.shown_as[other.folded.members[at][0]]
            later = (k for k, b in enumerate(self.beats) if b.act == act and b.at >= node)
            return next(later, self.start_of("seed"))
        edge = other.moment(position).flow.wires[at].edges[0]
        seed = self.beats.index(Beat("seed", by=by))
        wires, node = self.moment(seed).flow.wires, self.folded.shown_as[edge.node]
        same = [k for k, wire in enumerate(wires) if any(e[:2] == edge[:2] for e in wire.edges)]
        near = same or [k for k, wire in enumerate(wires) if wire.node == node]
        return seed + 1 + near[0] if near else seed

    def __getitem__(self, position: int) -> Step:
        return self.step(position)

    def step(self, position: int, entry: Shape | None = None) -> Step:
        """The step, told by that entry if it is about an array that has one there."""
        if not self._latest or self._latest[0] != (position, entry):
            self._latest = (position, entry), introduced(self._step(position, entry), self.backward)
        return self._latest[1]

    def _step(self, position: int, entry: Shape | None) -> Step:
        act, at, by = self.beats[position]
        if act == "forward":
            return self._inputs() if at < 0 else self._node(at, entry)
        if act == "seed":
            return self._seed(by, entry)
        if act == "backward":
            return self._wire(self.moment(position).flow, at, entry)
        if act == "check":
            return self.check.step(at, self._pushed if self.forward_mode else None)
        return self._update() if at < 0 else self._average()

    def _pushed(self, by: int) -> float | None:
        if by >= MOST_PASSES:
            return None
        return float(self.flow(self.check.entries[by]).numbers.derivative(self.graph.output))

    def _inputs(self) -> Step:
        problem, name = self.problem, clipped(self.backward.labels[self.graph.output], 16)
        loss = "the loss" if name == "loss" else f"the loss, {name}"
        reason = f"The forward pass works from these to {loss}, a node at a time."
        if self.row is None:
            reason = f"This is one example. {reason}"
        elif problem.rows and (problem.scalar or self.backward.one_row):
            reason = f"This is row {self.row + 1:,} of {problem.rows:,}. {reason}"
        elif problem.batches:
            reason = f"This step takes {problem.batch:,} of the {problem.rows:,} rows. {reason}"
        inputs = {name: x for name, x in self.backward.inputs.items() if name.isidentifier()}
        given = [f"Given: {listing(inputs, most) or 'only constants'}" for most in range(8, 0, -1)]
        return Step("forward", one_line(*given, f"Given: {count(len(inputs), 'input')}"), reason)

    def _node(self, at: int, entry: Shape | None) -> Step:
        numbers, node = self.backward, self.folded.results[at][-1]
        reason = self._remark(node)
        if self.problem.scalar and self.folded.graph.nodes[at].op != BOX:
            return Step("forward", computation(numbers, node), reason or KEPT)
        from backprop_tui.explain.entries.narration import node_step

        return node_step(numbers, self.folded, at, entry, reason)

    def _remark(self, node: int) -> str:
        numbers, output = self.backward, self.graph.output
        made = self.graph.nodes[node]
        if not np.isfinite(numbers.value(node)).all():
            sound = all(np.isfinite(numbers.value(i)).all() for i in made.operands)
            reason = f"{'Some entry' if made.shape else 'This'} is not a finite number"
            if np.isfinite(numbers.value(output)):
                return f"{reason}, but the loss will be one."
            return reason + (": it goes wrong here." if sound else ".")
        if node == output and numbers.one_row:
            return "That is this row's loss. Training makes the mean over all rows small."
        if node == output:
            return "That is the loss: the one number that training tries to make small."
        branch = is_truth(made)
        return "A comparison only picks a branch. No gradient flows through it." if branch else ""

    def _wire(self, flow: Flow, at: int, entry: Shape | None) -> Step:
        if self.problem.scalar and flow.local(at) is not None:
            return Step("backward", *edge_words(flow, at, self._trained), flow.carry(at))
        from backprop_tui.explain.entries.narration import wire_step

        return wire_step(flow, at, entry, self._trained)

    def _seed(self, by: int | None, position: Shape | None) -> Step:
        loss = clipped(self.backward.labels[self.graph.output], 16)
        if by is None:
            reason = (
                "The loss changes one for one with itself. From here the gradient flows back, "
                "and no parameter changes while it does."
            )
            return Step("seed", f"∂{loss}/∂{loss} = 1", reason, entry=self._seeded(None, ()))
        check, entry = self.check, self.check.entries[by]
        name, other = clipped(entry.label, 16), "entry" if entry.position else "input"
        last = (
            ", the last shown" if by + 1 == min(len(check.names), MOST_PASSES) < check.size else ""
        )
        reason = (
            f"Pass {by + 1} of {check.size:,}{last}. Beside each value goes how fast it changes "
            f"with {name}. For every other {other} that is 0."
        )
        return Step("seed", f"d{name}/d{name} = 1", reason, entry=self._seeded(entry, position))

    def _seeded(self, by: Entry | None, position: Shape | None) -> EntrySum | None:
        if self.problem.scalar:
            return None
        from backprop_tui.explain.entries.edges import seed_sum

        return seed_sum(self.flow(by).numbers, position)

    def _average(self) -> Step:
        problem, state = self.problem, self.run.state
        assert self.row is not None
        batch = problem.batches.at(state.step).tolist() if problem.batches else range(problem.rows)
        chosen = [self.row] if self.row in batch else []
        picked = sorted([*chosen, *(row for row in batch[:4] if row != self.row)][:4])
        names, sweep = problem.names[:5], self.backward.route.sweep
        nodes = [self.graph.output, *(sweep.derivatives[self.graph.inputs[n]] for n in names)]
        rows: list[tuple[str | float, ...]] = []
        for row in picked:
            values = evaluate(sweep.graph, problem.inputs(state.weights, row))
            rows.append((f"row {row + 1:,}", *(float(values[node]) for node in nodes)))
        if len(batch) > len(picked):
            rows.append((f"{len(batch) - len(picked):,} more", *["…"] * len(nodes)))
        rows.append(("mean", state.loss, *map(float, state.gradient[: len(names)])))
        header = ("", "loss", *(f"∂{name}" for name in names))
        sheet = Sheet(header, rows, len(rows) - 1, tuple(range(2, len(header))))
        kind = " of this step's mini-batch" if problem.batches else ""
        reason = "Each row has its own gradient, found as this one was. The step uses their mean."
        if not chosen:
            reason += f" Row {self.row + 1:,} is not among them this time."
        return Step(
            "update", f"Average over the {count(len(batch), 'row')}{kind}", reason, sheet=sheet
        )

    def _update(self) -> Step:
        problem, (headline, reason) = self.problem, outcome(self.run)
        if problem.scalar:
            return Step("update", headline, reason, sheet=update_sheet(self.run, problem.names))
        if self.backward.one_row:
            reason = two_lines(
                f"The step uses the batch's gradient, not this row's. {reason}", reason
            )
        places = {e.label: problem.packing.place(e.label) for e in self.check.entries}
        trained = {label: place for label, place in places.items() if place is not None}
        sheet = update_sheet(self.run, list(trained), list(trained.values()))
        return Step("update", headline, reason, sheet=sheet)
