"""Why one gradient is wrong. A kind is named only if it accounts for the numbers at every point."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Graph, Value
from backprop_tui.explain.verify import repairs
from backprop_tui.explain.verify.evidence import AtEach, Evidence, fits
from backprop_tui.explain.verify.omissions import Omissions
from backprop_tui.explain.verify.repairs import Edit
from backprop_tui.explain.verify.verdict import (
    Comparison,
    Kind,
    fraction,
    misshapen,
    ratio,
    scaled,
    unexplained,
)
from backprop_tui.language.assignments import RETURNED, Assignment, may_be
from backprop_tui.language.gradient_names import AnyName, subject
from backprop_tui.language.names import Names
from backprop_tui.language.refusal import FormulaError, Mismatch
from backprop_tui.language.statements import Statement
from backprop_tui.language.worked import Point, Worked, bare, read_worked

_MOST_EDITS, _MOST_NODES_READ, _MOST_WORK, _MOST_OTHERS = 300, 40_000, 200_000_000, 6


class Cause(NamedTuple):
    line: Statement
    kind: Kind
    text: str
    right: str = ""
    """The line as an edit made it right, if one did."""


class Diagnosis:
    def __init__(
        self,
        evidence: Evidence,
        point: Point,
        at: int,
        target: int,
        right: Mapping[int, int],
        times: float,
        others: Mapping[int, int],
    ) -> None:
        """The assignment `at` should hold `times` the gradient of the node `target`.

        `right` has the assignments that do hold a gradient, each with its node, and `others` the
        other wrong ones.
        """
        self.evidence, self.point, self.at, self.target = evidence, point, at, target
        self.worked = worked = evidence.worked
        self.wrong, self.right = worked.assignments[at], right
        self.others = [(j, evidence.true(of)) for j, of in islice(others.items(), _MOST_OTHERS)]
        self.times, self.true = times, _scaled(evidence.true(target), times)
        own, waiting, self.known = {at}, [at], set[int]()
        while waiting:
            for k in set(worked.assignments[waiting.pop()].reads) - own:
                if k in right:
                    self.known.add(right[k])
                elif worked.assignments[k].name not in worked.versions:
                    own.add(k)
                    waiting.append(k)
        self.own = [worked.assignments[k] for k in sorted(own)]
        """The assignments that lead to it from the forward pass and from right gradients."""
        self.lines = list({id(each.line): each.line for each in reversed(self.own)}.values())
        chosen = worked.choices.keys() & worked.graph.sources([self.wrong.node or 0])
        ifs = (worked.choices[i] for i in sorted(chosen - worked.forward, reverse=True))
        self.choices = list({id(line): line for line in ifs}.values())[:4]
        """The `if` statements that it depends on, and the loss does not."""
        self.has_arrays = any(node.shape for node in worked.graph.nodes)
        read = {j for each in self.own for j in each.reads if j in right} | own
        self.rounded = [worked.assignments[j].node or 0 for j in read]
        """The nodes whose rounding an edited line would share."""
        affordable = min(_MOST_NODES_READ // len(worked.graph.nodes), _MOST_WORK // evidence.size)
        self.most = min(_MOST_EDITS, max(8, affordable))

    def same(self, mine: AtEach, true: AtEach) -> bool:
        nodes = [self.evidence.sweep.derivatives[self.target], *self.rounded]
        with np.errstate(all="ignore"):
            return self.evidence.first_miss(mine, true, nodes) is None

    def edited(self, edit: Edit) -> Worked | None:
        try:
            return read_worked(edit.applied(self.worked.names.text), self.point)
        except FormulaError:
            return None

    def after(self, worked: Worked | None, j: int, like: AtEach) -> AtEach | None:
        """The value of the assignment `j` in an edited text, if it has the shape of `like`."""
        name = self.worked.assignments[j].name.rstrip("'")
        turn = sum(x.name.rstrip("'") == name for x in self.worked.assignments[:j])
        nodes = (x.node for x in worked.assignments if x.name == name) if worked else ()
        node = next(islice(nodes, turn, None), None)
        if not worked or node is None or worked.graph.nodes[node].shape != np.shape(like(0)):
            return None
        graph = Graph(worked.graph.nodes, node).only([])[0]

        @cache
        def at(k: int) -> Value:
            try:
                return evaluate(graph, self.evidence.trials[k].values)[graph.output] * 1.0
            except IndexError:
                return np.nan

        return at

    def holds(self, worked: Worked | None, j: int, wanted: AtEach) -> bool:
        return bool((mine := self.after(worked, j, wanted)) and self.same(mine, wanted))

    @cached_property
    def sound(self) -> list[tuple[int, AtEach]]:
        """The parameters' right gradients. One on the way may be right by chance, and change."""
        made, nodes = self.worked.assignments, self.worked.graph.nodes
        last = {x.name: j for j, x in enumerate(made)}.values()
        final = [j for j in last if j in self.right and not nodes[self.right[j]].operands]
        return [(j, self.evidence.value(made[j].node or 0)) for j in final[-_MOST_OTHERS:]]

    def repaired(self, edits: Iterator[Edit]) -> Cause | None:
        """Of the edits that mend it and spoil no other result, the first that mends most."""
        best, found = -1, None
        for edit in islice(edits, self.most):
            worked = self.edited(edit)
            if not all(self.holds(worked, *each) for each in [(self.at, self.true), *self.sound]):
                continue
            if (mended := sum(self.holds(worked, *each) for each in self.others)) > best:
                right = edit.right(self.worked.names.text)
                best, found = mended, Cause(edit.line, edit.kind, edit.hint, right)
            if mended == len(self.others):
                break
        return found

    @cached_property
    def suspects(self) -> dict[str, int]:
        """The line of each of the last helpers that is no gradient, and serves no right one."""
        evidence, worked, nodes = self.evidence, self.worked, self.worked.graph.nodes
        named = {i for each in worked.versions.values() for i in each}
        sound = [worked.assignments[k].node or 0 for k in self.right][-16:]
        others = {bare(x.name): x for x in self.own if x.name != self.wrong.name}
        return {
            name: worked.row(x.line)
            for name, x in list(others.items())[-8:]
            if (at := x.node) is not None and (nodes[at].operands or at > worked.graph.output)
            if not any(nodes[i].shape == nodes[at].shape and evidence.agrees(at, i) for i in named)
            if not any(evidence.depends(i, at) for i in sound if i > at)
        }

    def edits(self, kind: Callable[[Names, Statement], Iterator[Edit]]) -> Iterator[Edit]:
        """In `dx = dx1 + dx2` the parts of a gradient add up, so their own lines come first.
        So they do for a sign, before `dW /= N` or `dW = total`."""
        later = list[Edit]()
        for edit in (edit for line in self.lines for edit in kind(self.worked.names, line)):
            term = edit.term.partition("/")[0]
            part = subject(term, AnyName()) and term in self.suspects
            if part or (edit.kind == "sign" and _hands_on(edit.line)):
                later.append(edit)
            else:
                yield edit
        yield from later

    def renamed(self, lines: Sequence[Statement]) -> Iterator[Edit]:
        worked = self.worked
        held = [*worked.scope.items(), *worked.arguments.items()]
        held += [(x.name, x.node) for x in worked.assignments[: self.at] if x.node is not None]
        shapes = {
            bare(x): worked.graph.nodes[i].shape for x, i in held if x.isidentifier() or "/" in x
        }
        return (edit for line in lines for edit in repairs.of_names(line, shapes))

    def unused(self) -> list[str]:
        """The names like a gradient's that no line reads, such as a forgotten `dh_next`."""
        made = self.worked.assignments
        read = {made[j].name for x in made for j in x.reads}
        names = dict.fromkeys(bare(x.name) for x in made if x.name not in {*read, self.wrong.name})
        return [name for name in names if subject(name, AnyName())]

    def rescaled(self, multiples: Iterator[Edit]) -> Iterator[Edit]:
        """For each term, the multiple of it that would come nearest."""
        mine = self.evidence.value(self.wrong.node or 0)
        for edit in islice(multiples, self.most):
            rest = self.after(self.edited(edit._replace(new=f"0{edit.new}")), self.at, self.true)
            if rest and fits(mine(0), self.true(0)):
                times = ratio(_less(self.true, rest), _less(mine, rest), self.evidence.points)
                if times and 1e-9 < abs(times) < 1e9:
                    if own := re.match(r"\*(-?[\d.]+) *\* *(.+)", edit.new, re.DOTALL):
                        times, edit = times * float(own[1]), edit._replace(new=f"*{own[2]}")
                    if math.isclose(times, 1):
                        yield edit._replace(new=edit.new[1:])
                    number = fraction(times) if "/" in fraction(times) else f"{times:.10g}"
                    if number.startswith("1/"):
                        below = self.worked.count(float(number[2:]), self.at) or number[2:]
                        yield edit._replace(new=f"{edit.new[1:]}/{below}")
                    yield edit._replace(new=number + edit.new)

    def overwritten(self) -> Iterator[Edit]:
        """An `=` that should have been `+=`."""
        made, names = self.worked.assignments[: self.at + 1], {each.name for each in self.own}
        first = {each.name: each for each in reversed(made)}
        again = (x for x in made if x.name in names and x is not first[x.name])
        for name, line, *_ in list({id(each.line): each for each in again}.values())[:8]:
            if line.assign and line.assign.text == "=":
                hint = f"This overwrites what {bare(name)} already held. A value's uses add up."
                yield Edit(line, line.assign.start, line.assign.end, "+=", "missing-branch", hint)

    @cached_property
    def line(self) -> Statement:
        """Of the branches of an `if`, the line in the one that is taken where it goes wrong."""
        wrong, evidence = self.wrong, self.evidence
        handed = {x.name for x in self.own if bare(x.name) == RETURNED and self.is_result(x)}
        if not (wrong.taken or handed) or wrong.node is None:
            return wrong.line
        nodes = [wrong.node, evidence.sweep.derivatives[self.target]]
        k = evidence.plainest_miss(evidence.value(wrong.node), self.true, nodes)
        taken = (
            each.line
            for each in reversed(self.own)
            if each.name in (handed or {wrong.name}) and (each.taken or not self.is_blank(each))
            if not handed or self.is_result(each)
            if each.is_taken(evidence.values[k])
        )
        return next(taken, wrong.line)

    def is_result(self, each: Assignment) -> bool:
        """Whether the wrong gradient is that value, in some branch."""
        return may_be(self.worked.graph.nodes, self.wrong.node, each.node)

    def is_blank(self, each: Assignment) -> bool:
        return each.node is not None and self.evidence.is_zero(each.node)

    def line_at_fault(self) -> Statement:
        """Of several lines that add to a gradient, the first that adds no use's contribution."""
        evidence, lines = self.evidence, [x for x in self.own if x.name == self.wrong.name]
        if not all(x.line.assign and x.line.assign.text in ("+=", "-=") for x in lines[1:]):
            return self.line
        edges = [edge for edge in evidence.sweep.edges if edge.operand == self.target][:8]
        uses = [evidence.value(e.contribution) for e in edges if e.total is not None]
        for each in (x for x in lines[:-1] if not self.is_blank(x)):
            so_far = _scaled(evidence.value(each.node or 0), 1 / self.times)
            if not any(self.same(so_far, _some(uses, n)) for n in range(2 ** len(uses))):
                return each.line
        return self.line

    def cause(self, name: str, of: str) -> Cause:
        names, evidence = self.worked.names, self.evidence
        shapes = iter(repairs.of_shapes(names, self.lines) if self.has_arrays else ())
        if self.wrong.node is None:
            failed = next(x for x in (*self.own, *self.worked.assignments) if x.error)
            assert failed.error
            clash = failed.error.message.partition(" Likely fix")[0].partition(" Make ")[0]
            found = self.repaired(shapes)
            if found:
                return found._replace(text=f"{clash.partition('. ')[0].rstrip('.')}. {found.text}")
            if not isinstance(failed.error, Mismatch):
                raise failed.error
            return Cause(failed.line, "other", clash)
        mine = evidence.value(self.wrong.node)
        both = Comparison(name, of, mine, self.true, evidence.points, self.same)
        signs = self.edits(repairs.of_signs)
        divisors = islice(self.edits(repairs.of_divisors), self.most // 2)
        scales = chain(divisors, self.rescaled(self.edits(repairs.multiples)))
        kinds = (repairs.of_bounds, repairs.of_extremes, repairs.of_choices)
        choices = (edit for kind in kinds for line in self.choices for edit in kind(names, line))
        if found := self.repaired(self.overwritten()) or self.repaired(choices):
            return found
        if finding := scaled(both, _averaged(evidence)):
            if found := self.repaired(self.edits(repairs.of_means)):
                return found._replace(text=f"{finding[1].partition('. ')[0]}. {found.text}")
            found = self.repaired(signs if finding[0] == "sign" else scales)
            return Cause(found.line, *finding, found.right) if found else Cause(self.line, *finding)
        if finding := misshapen(both):
            uses = (edge for edge in evidence.sweep.edges if edge.operand == self.target)
            by_product = all(edge.local is None for edge in uses)  # so it is not broadcast
            products = (edit for edit in shapes if edit.kind == "elementwise" and by_product)
            if found := self.repaired(products):
                return found
            if found := self.repaired(self.edits(repairs.of_axes)):
                return Cause(found.line, *finding, found.right)
            return Cause(self.line, *finding)
        omissions = Omissions(evidence, self.target, self.known)
        early = map(self.edits, (repairs.of_axes, repairs.of_bounds, repairs.of_extremes))
        if found := self.repaired(chain(*early)):
            return found
        plain = both._replace(mine=_scaled(mine, 1 / self.times))
        # A slip in one branch can look like a slope that all of them lack.
        if any(x.taken for x in self.own) and (found := self.repaired(signs)):
            return found
        turns = [id(x.line) for x in self.own if x.name == self.wrong.name]
        so_far = self.rescaled(repairs.multiples_so_far(self.wrong.line))
        if len(turns) > len({*turns}) and (found := self.repaired(so_far)):
            return found
        if finding := omissions.find(plain):
            whole = finding[0] == "missing-branch"
            return Cause(self.line if whole else self.line_at_fault(), *finding)
        for edits in (signs, shapes, self.edits(repairs.of_brackets), scales):
            if found := self.repaired(edits):
                return found
        if finding := omissions.find(plain, last=True):
            return Cause(self.line_at_fault(), *finding)
        late = (repairs.of_slopes, repairs.of_repeats, repairs.of_choices, repairs.of_positions)
        slopes, repeats, turned, positions = map(self.edits, late)
        terms = repairs.of_terms(self.lines, self.unused())
        renamed = self.renamed([*self.lines, *self.choices])
        for edits in (slopes, repeats, turned, renamed, positions, terms):
            if found := self.repaired(edits):
                return found
        nodes = [self.wrong.node, evidence.sweep.derivatives[self.target]]
        k = evidence.plainest_miss(mine, self.true, nodes)
        if evidence.is_number(self.wrong.node) and not evidence.holds_as_given(mine, self.true):
            k = 0
        kind, text = unexplained(both, k, evidence.trials[k])
        line = self.line_at_fault()
        return Cause(line, kind, text + self.other_places(line))

    def other_places(self, line: Statement) -> str:
        """Where no edit has mended it, nothing shows that the fault lies in that very line."""
        row = self.worked.row
        own = (x for x in self.own if x.name == self.wrong.name and not self.is_blank(x))
        places = {(row(x.line), bare(x.name)) for x in own if not _hands_on(x.line)}
        places |= {(at, name.partition("[")[0]) for name, at in self.suspects.items()}
        places |= {(row(each), "the condition") for each in self.choices}
        places -= {(row(line), bare(x.name).partition("[")[0]) for x in self.own if x.line is line}
        listed = [f"{name} (line {at})" for at, name in sorted(places)]
        return f" The fault may also lie in {', '.join(listed[-4:])}." if listed else ""


def _hands_on(line: Statement) -> bool:
    """Whether it only scales what it holds, or gives a value another name."""
    words = [token.text for token in line.body]
    if not line.assign or line.key or line.assign.text in ("+=", "-="):
        return False
    scales = words[1:2] in (["/"], ["*"]) and len(words) == 3 and words[0] == line.targets[0].text
    return line.assign.text != "=" or scales or (len(words) == 1 and words[0].isidentifier())


def _scaled(a: AtEach, times: float) -> AtEach:
    return lambda k: a(k) * times


def _less(a: AtEach, b: AtEach) -> AtEach:
    return lambda k: a(k) - b(k)


def _some(uses: Sequence[AtEach], chosen: int) -> AtEach:
    """The sum of those of `uses` whose bit is set."""
    return lambda k: sum(use(k) * (chosen >> n & 1) for n, use in enumerate(uses))


def _averaged(evidence: Evidence) -> Iterator[int]:
    nodes, values = evidence.worked.graph.nodes, evidence.values[0]
    for op, operands, shape, *_ in (nodes[i] for i in sorted(evidence.worked.forward)):
        if op == "mean":
            yield math.prod(nodes[operands[0]].shape) // math.prod(shape)
        elif op == "divide" and not np.ndim(below := values[operands[1]]) and below % 1 == 0:
            yield int(below)
