"""The walk on one sentence, a word at a time: each turn of the loop and each call is one step."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from backprop_tui.autodiff.graph import Graph, Shape
from backprop_tui.compile.watch import turn_of
from backprop_tui.data.sentences import VERBS, Sentence
from backprop_tui.explain.folding import BOX, Folded, fold
from backprop_tui.explain.groups import tree
from backprop_tui.explain.passes import Pass, route
from backprop_tui.explain.sentences.reading import Reading, columns_for, lengths, program_for
from backprop_tui.explain.sentences.sharing import Shared, shared_weight
from backprop_tui.explain.steps import Carry, Step, one_line, two_lines
from backprop_tui.explain.walk import Beat, Walk
from backprop_tui.text import count, number
from backprop_tui.training.run import Run

MEMORY_LINE = "    memory = forget*memory + write*candidate"
_LAST_STATE = "summary = stack(states)[lengths - 1, arange(len(words))]"
_GUESS = "output = summary @ verb + verb_bias"
_CELL = (
    "inputs = vectors @ entry + bias",
    "    scores = state @ recurrent + inputs[t]",
    "    state = tanh(scores)",
)


def sentence_pass(run: Run, sentence: Sentence) -> Pass:
    """On one sentence, as after training."""
    problem = run.problem
    program = program_for(problem, len(sentence.words))
    inputs = problem.trained(run.state.weights) | columns_for(problem, sentence)
    wanted = tuple(program.graph.inputs[name] for name in problem.names)
    return Pass(route(program.graph, wanted), inputs, one_row=True, program=program)


@lru_cache(maxsize=4)
def by_turns(graph: Graph) -> Folded:
    """With the outermost loops open as far as their turns, and every other group closed."""
    chosen, waiting = {}, list(tree(graph).inner)
    while waiting:
        group = waiting.pop()
        chosen[group.path] = group.title.startswith("for ") or "…" in group.title
        waiting += group.inner if chosen[group.path] else []
    return fold(graph, chosen)


class Progress(NamedTuple):
    """How far the walk has come along the sentence. One past the last word is the verb."""

    valued: int
    """The words before this one have their values."""
    sloped: int
    """The words from this one on have their gradients."""
    active: int | None


class WordWalk(Walk):
    """`reading` holds the numbers of the pass `backward`, with a row for each word."""

    def __init__(self, run: Run, backward: Pass, forward_mode: bool, reading: Reading) -> None:
        super().__init__(run, backward, by_turns(backward.graph), 0, forward_mode)
        self.reading = reading
        self.words = self.reading.sentence.spelled

    @cached_property
    def shared(self) -> Shared | None:
        return shared_weight(self.reading)

    @cached_property
    def cells(self) -> list[int]:
        """The box that reads each word, in a program that has a `state` for each."""
        loops: dict[str, list[int]] = {}
        for i, node in enumerate(self.folded.graph.nodes):
            if node.op == BOX and (turn := turn_of(node.setting)):
                loops.setdefault(turn[0], []).append(i)
        long = [boxes for boxes in loops.values() if len(boxes) >= len(self.words)]
        return long[-1][: len(self.words)] if long and "state" in self.reading.values else []

    @cached_property
    def _word_of(self) -> Mapping[int, int]:
        return {box: word for word, box in enumerate(self.cells)}

    @cached_property
    def _planned(self) -> tuple[list[Beat], list[str]]:
        """Of the wires out of a box or a stack, one stands for all. Positions take no step."""
        beats, nodes, wiring = super()._planned[0], self.folded.graph.nodes, self.flow().wiring
        weight, skipped = self.graph.inputs.get("recurrent"), set[int]()
        for node, wires in wiring.through.items():
            if nodes[node].op in (BOX, "assemble"):
                told = next((k for k in wires if wiring.wires[k].target == weight), wires[-1])
                skipped.update(k for k in wires if k != told)
        kept = [b for b in beats if b.act != "backward" or b.by is not None or b.at not in skipped]
        trained = self.graph.dependents(self.backward.route.wanted)
        idle = {i for i, ends in enumerate(self.folded.results) if trained.isdisjoint(ends)}
        idle.difference_update(self.cells)
        kept = [b for b in kept if b.act != "forward" or b.at not in idle]
        return kept, [beat.act for beat in kept]

    def _holder(self, name: str) -> int:
        """The node in view that holds `name`, or else the loss."""
        return self.folded.shown_as[self.graph.named.get(name, self.graph.output)]

    def _box(self, position: int) -> int:
        """The node in view that a forward or backward step is at."""
        act, at, _ = self.beats[position]
        return self.flow().wires[at].node if act == "backward" else at

    def progress(self, position: int) -> Progress:
        (act, _, by), length = self.beats[position], len(self.words)
        if by is not None or act == "seed":
            return Progress(length + 1, length, length if by is None else None)
        if act not in ("forward", "backward"):
            return Progress(length + 1, 0, None)
        box, verb = self._box(position), self._holder("output")
        active = length if box >= verb else self._word_of.get(box)
        if act == "forward":
            mixed = length * (box >= self._holder("shares"))
            valued = bisect_right(self.cells, box) if self.cells else mixed
            return Progress(length + 1 if box >= verb else valued, length, active)
        sloped = bisect_left(self.cells, box) if self.cells else length * (box > self._last_use)
        return Progress(length + 1, sloped, active)

    @cached_property
    def _last_use(self) -> int:
        """The node in view that completes the gradient of `vectors`."""
        flow = self.flow()
        arriving = flow.arriving(self.graph.named.get("vectors", -1))
        return flow.wires[arriving[-1]].node if arriving else -1

    def _step(self, position: int, entry: Shape | None) -> Step:
        """With no entries to show, so that the panes below go on following the words."""
        return replace(self._by_word(position), entry=None)

    def _by_word(self, position: int) -> Step:
        act, at, by = self.beats[position]
        if act not in ("forward", "backward") or by is not None:
            return super()._step(position, None)
        if at < 0:
            return self._given()
        box = self._box(position)
        if box in self._word_of:
            word = self._word_of[box]
            return self._cell(word) if act == "forward" else self._back_through(word)
        attends = "shares" in self.reading.values and box == self._holder("shares")
        if attends and act == "forward":
            return self._shares()
        if attends and box == self._last_use and "vectors" in self.reading.slopes:
            return self._to_all()
        if act == "forward" and box == self._holder("output") and self.reading.guesses:
            return self._verb(super()._step(position, None).headline)
        stacks = self.folded.graph.nodes[box].op == "assemble" and box > max(
            self.cells, default=box
        )
        by_last = _LAST_STATE in self.problem.model.text
        if act == "forward" and by_last and stacks:
            headline = "The states are kept, one for each word"
            return Step("forward", headline, "Only the last has seen the whole sentence.")
        if act == "forward" and by_last and box == self._holder("summary"):
            reason = "The verb is guessed from that state alone, by one more layer."
            return Step("forward", "summary = the state after the last word", reason)
        if act == "backward" and stacks and by_last:
            reason = "The verb was guessed from that state alone. The others get theirs through it."
            return Step("backward", "The gradient has come from the verb to the last state", reason)
        step = super()._step(position, None)
        if step.carry and step.carry.target == "verb" and _GUESS in self.problem.model.text:
            reason = "They read summary, which is all that the model has drawn from the words."
            headline = "The weights that guess the verb get their gradient"
            return Step("backward", headline, reason)
        return step

    def _given(self) -> Step:
        headline = f"Given: a sentence of {count(len(self.words), 'word')}, each as its number"
        reason = "The forward pass works from the words to a guess of the verb, and to its loss."
        return Step("forward", headline, reason)

    def _cell(self, place: int) -> Step:
        at, word = {k: rows[place] for k, rows in self.reading.values.items()}, self.words[place]
        lines = self.problem.model.text.splitlines()
        headline = f"state {place + 1}, after “{word}”"
        reason = f"Its size is {number(float(lengths(at['state'])))}."
        if MEMORY_LINE in lines and {"forget", "write"} <= at.keys():
            headline = f"memory {place + 1} = forget × memory {place} + write × candidate"
            reason = (
                f"At “{word}” the gates keep {at['forget'].mean():.0%} of the memory and write "
                f"{at['write'].mean():.0%} of the candidate, on average."
            )
        elif all(line in lines for line in _CELL):
            headline = (
                f"state {place + 1} = tanh(state {place} @ recurrent + “{word}” @ entry + bias)"
            )
            reason += " Every word uses the same weights, and all that is known of the earlier "
            reason += "words must pass through this state."
        return Step("forward", headline, reason)

    def _shares(self) -> Step:
        shares = self.reading.values["shares"].mean(1)
        most = int(shares.argmax())
        return Step("forward", "Every word gets its share of the attention, all at once", (
            f"Of the {count(len(shares), 'word')}, word {most + 1}, “{self.words[most]}”, gets "
            f"the most: {shares[most]:.1%}."
        ))  # fmt: skip

    def _verb(self, headline: str) -> Step:
        verb = self.reading.sentence.verb
        chance = f"the model gives that a chance of {self.reading.chances[verb]:.1%}"
        return Step("forward", headline, f"The verb is “{VERBS[verb]}”, and {chance}.")

    def _back_through(self, place: int) -> Step:
        line = "memory" if "memory" in self.reading.slopes else "state"
        here, *after = lengths(self.reading.slopes[line][place : place + 2]).tolist()
        reason = f"The {line}'s gradient has size {number(here)}"
        if after and after[0]:
            reason += f", ×{number(here / after[0], 2)} from the word after"
        if not self.shared:
            headline = f"Back through word {place + 1}, “{self.words[place]}”"
            return Step("backward", headline, f"{reason}.")
        name, *columns = self.shared
        upstream, local, contribution, total = (float(column[place]) for column in columns)
        product = f"upstream {number(upstream)} × local {number(local)} = {number(contribution)}"
        headline = one_line(
            f"“{self.words[place]}”→{name}  {product}", f"→{name}  {product}", product
        )
        reason += f". All words share this weight, so they add up: {number(total)}"
        end = f" so far, {place:,} to go." if place else " in all. No state came before."
        carry = Carry(f"word {place + 1}", name, upstream, local, contribution, total)
        return Step("backward", headline, two_lines(reason + end, f"{reason}."), carry)

    def _to_all(self) -> Step:
        reach = self.reading.reach
        headline = f"Every word gets its gradient in one hop: {number(reach[0])} for the first"
        reason = "How much a word gets depends on its share, and not on how far back it lies."
        return Step("backward", headline, f"{reason} The last gets {number(reach[-1])}.")
