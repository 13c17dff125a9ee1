"""Which gradients of a backward pass are right, and which of its lines are left unchecked."""

import math
import re
from collections.abc import Iterator

import numpy as np

from backprop_tui.explain.verify.subjects import Subjects
from backprop_tui.explain.verify.verdict import Status, ratio
from backprop_tui.language.assignments import RETURNED
from backprop_tui.language.conventions import is_weight, parameters_among
from backprop_tui.language.gradient_names import (
    is_like_gradient,
    is_report,
    is_summary,
    subject,
)
from backprop_tui.language.refusal import Mismatch
from backprop_tui.language.worked import Point, Worked, bare

_MOST_INNER = 64


class Judge(Subjects):
    def __init__(self, worked: Worked, point: Point, numbers: bool) -> None:
        super().__init__(worked, point)
        gradients = [k for k, x in enumerate(self.assignments) if x.name in self.subjects]
        for k in gradients:
            node = self.assignments[k].node
            agreeing = (i for i in self.meanings(k) if self.evidence.agrees(node or 0, i))
            if node is not None and (found := next(agreeing, None)) is not None:
                self.right[k] = found
        self.inner = list[int]()
        """Those that hold the gradient of a part of their value's line."""
        last = {self.assignments[k].name: k for k in gradients}
        doubted = [k for k in gradients if last[self.assignments[k].name] not in self.right]
        for k in sorted(doubted[:_MOST_INNER], key=lambda k: not self._readers(k)):
            self.inner += [k] if k not in self.right and self._allow_inner(k) else []
        self._allow_factors(gradients)
        self.by_numbers = numbers and self._allow_numbers(gradients)
        """Whether some are right at the given point alone."""
        self._doubt_idle_masks(gradients)
        self.clipped = [k for k in gradients if k not in self.right and self._is_clipping(k)]
        self.last = {self.assignments[k].name: k for k in gradients if k not in self.clipped}
        self.steps.update(self._right_steps())
        sound = [self.assignments[k].node or 0 for k in (*self.right, *self.steps.values())]
        for name, k in list(self.last.items()):  # a doubtful name may be a helper's
            inside = "/" in name + self.subjects[name] or name not in self.worked.subjects
            inside = inside or bool(self.steps)
            node = self.assignments[k].node if inside and k not in self.right else None
            ends = [*sound, *self._finished_by_a_return(name)]
            if node and any(self.evidence.depends(i, node) for i in ends if i > node):
                del self.last[name], self.subjects[name]
        self.lacking = self._without_gradient(point)
        """The parameters that no line gives the gradient of."""
        self.unchecked, self.asides = list[int](), list[int]()
        """The lines that lead to no gradient: those that may be one, and those that are none."""
        self.unread = list[int]()
        """Those that could not be read, and only serve a summary or a step."""
        self._sort_the_rest()

    def _finished_by_a_return(self, name: str) -> Iterator[int]:
        """In `return loss, dW/N + reg*W`, dW is only a part of the gradient."""
        call = name.removesuffix(bare(name))
        for each in self.assignments if call else ():
            reads = (self.assignments[j].name for j in each.reads)
            if each.name == call + RETURNED and name in reads and each.node is not None:
                outer = (self.assignments[k] for k in self.last.values())
                same = (x for x in outer if bare(x.name) == bare(name) and x.name != name)
                yield from (each.node for x in same if x.node == each.node)

    def _right_steps(self) -> Iterator[tuple[str, int]]:
        """A rate hides any constant factor, so long as all the steps have the same."""
        evidence, inputs, rate = self.evidence, self.worked.graph.inputs, 0.0
        for k, (name, _, node, *_) in enumerate(self.assignments):
            if name not in inputs or name in self.subjects.values() or not self._is_backward(k):
                continue
            op, operands, *_ = self.nodes[node or 0]
            if op in ("add", "subtract") and operands[0] == inputs[name] in self.worked.forward:
                times = ratio(
                    evidence.value(operands[1]), evidence.true(operands[0]), evidence.points
                )
                sign = 1 if op == "subtract" else -1
                wanted = sign * rate or times or 0
                if sign * wanted > 0 and evidence.agrees(operands[1], operands[0], wanted):
                    rate = abs(wanted)
                    yield name, k

    def _allow_numbers(self, gradients: list[int]) -> bool:
        """An exam's answers, if all are plain numbers, are for the given point, and are rounded."""
        evidence, before = self.evidence, len(self.right)
        nodes = {k: self.assignments[k].node for k in gradients}
        if not all(node is not None and evidence.is_number(node) for node in nodes.values()):
            return False
        for k in (k for k in gradients if k not in self.right):
            typed = " ".join(token.text for token in self.assignments[k].line.body)
            decimals = max(map(len, re.findall(r"\.(\d\d+)\b", typed)), default=math.inf)
            mine, slack = evidence.value(nodes[k] or 0), 0.5 * 0.1**decimals
            for i in self.meanings(k):
                if evidence.holds_as_given(mine, evidence.true(i), slack):
                    self.right.setdefault(k, i)
        return len(self.right) > before

    def _is_clipping(self, k: int) -> bool:
        """Whether it holds a parameter's right gradient within bounds, before the step."""
        name, line, _, _, reads, _, taken = self.assignments[k]
        words = {token.text.rpartition(".")[2] for token in line.body}
        bounds = "clip" in words or (taken and any("norm" in word for word in words))
        before = (self.right.get(j) for j in reads if self.assignments[j].name == name)
        return bool(bounds) and any(i is not None and not self.nodes[i].operands for i in before)

    def _without_gradient(self, point: Point) -> list[str]:
        worked, trained = self.worked, point.values.keys() - point.fixed - point.columns
        written = {i for of in (*self.subjects.values(), *self.steps) for i in worked.versions[of]}
        inputs = {k: i for k, i in worked.graph.inputs.items() if i in worked.forward}
        names = inputs.keys() - point.counted - point.columns
        names -= point.fixed - point.declared if trained else set()
        shapes = {k: self.nodes[i].shape for k, i in inputs.items() if k in names}
        wanted = (k for k in parameters_among(shapes) if not subject(k, worked.versions))

        def is_given(name: str) -> bool:
            """A setting beside arrays, or a table of whole numbers."""
            x = point.values[name]
            plain = np.all(x % 1 == 0) and np.ptp(x) if np.ndim(x) else any(shapes.values())
            typed = name in point.fixed or name in map(bare, point.written)
            return bool(plain) and typed and not is_weight(name)

        return [k for k in wanted if inputs[k] not in written and not is_given(k)]

    def _loose_ends(self) -> list[int]:
        """The assignments after the loss that nothing uses, one for each line and name."""
        used = self._used()
        lines = {id(x.line) for x in self.assignments if x.node in used or x.name in self.subjects}
        rest = {
            (id(x.line), bare(x.name)): k
            for k, x in enumerate(self.assignments)
            if self._is_backward(k) and x.node not in used and x.name not in self.subjects
            if id(x.line) not in lines or is_like_gradient(bare(x.name))
        }
        read = {j for k in rest.values() for j in self.assignments[k].reads}
        last = {x.name: k for k, x in enumerate(self.assignments)}
        return [k for k in rest.values() if k not in read and last[self.assignments[k].name] == k]

    def _sort_the_rest(self) -> None:
        worked, graph = self.worked, self.worked.graph
        done = {
            x for x, of in self.subjects.items() if not self.nodes[worked.versions[of][-1]].operands
        }
        varies = graph.dependents(graph.inputs.values())
        backward = self._used() - worked.forward
        between = graph.dependents(
            x.node for x in self.assignments if x.node and x.node in backward
        )
        wanted = {self.nodes[graph.inputs[name]].shape for name in self.lacking}
        after = set[int]()  # what is computed from a parameter's finished gradient
        for k, each in enumerate(self.assignments):
            after |= {k} if each.name in done or after.intersection(each.reads) else set()
        failed = {k: x for k, x in enumerate(self.assignments) if x.node is None}
        stepping = {j for k in after & failed.keys() for j in (k, *self.behind(k))}
        if not self.lacking and all(
            (k in stepping or is_summary(bare(x.name)))
            and not (x.name in self.subjects or is_like_gradient(bare(x.name)))
            and not isinstance(x.error, Mismatch)
            for k, x in failed.items()
        ):
            self.unread = [k for k, x in failed.items() if x.error]
        for k in self._loose_ends():
            name, _, node, *_ = self.assignments[k]
            nudged = self.assignments[k].line.key and name in self.subjects.values()  # for a check
            word, steps = bare(name), graph.inputs.get(name) in worked.forward and not nudged
            fits = node in between or self.nodes[node or 0].shape in wanted
            likely = steps or (
                fits and node in varies and not (is_report(word) or is_summary(word))
            )
            if is_like_gradient(word) or name in self.lacking or (likely and k not in after):
                self.unchecked.append(k)
            elif node in varies:
                self.asides.append(k)

    def _allow_inner(self, k: int) -> bool:
        """After `z = sigmoid(W @ x)`, many courses write `dz` for the gradient of `W @ x`. That
        is right, unless a line that reads it needs the gradient of z itself."""
        evidence, node, readers = self.evidence, self.assignments[k].node, self._readers(k)
        if node is None or not (readers or self.inner):
            return False
        for i in list(self.meanings(k))[:16]:
            first = min((x.first for x in self.assignments if x.node == i), default=i)
            parts = (j for j in reversed(range(first, i)) if j in evidence.sweep.derivatives)
            alike = (j for j in parts if self.nodes[j].shape == self.nodes[node].shape)
            found = next((j for j in alike if evidence.agrees(node, j)), None)
            if found is None or evidence.vanishes(found) or not self.nodes[found].operands:
                continue
            fits = self.nodes[i].shape == self.nodes[node].shape
            if fits and any(evidence.mends(node, i, *x) for x in readers):
                return False
            self.right[k] = found
            return True
        return False

    def _may_carry(self, k: int, i: int) -> bool:
        """No input's gradient may carry a factor, but for a first layer's `dA_prev`."""
        made, inputs = self.nodes[i], self.worked.graph.inputs
        if made.operands or made.name == bare(self.subjects[self.assignments[k].name]):
            return bool(made.operands)
        shapes = {name: self.nodes[j].shape for name, j in inputs.items()}
        return made.name in inputs and made.name not in parameters_among(shapes)

    def _multiple(self, k: int) -> tuple[int, float] | None:
        """The node of whose gradient it is a constant multiple, and that constant."""
        evidence, node = self.evidence, self.assignments[k].node
        for i in self.meanings(k) if node is not None else ():
            times = ratio(evidence.value(node or 0), evidence.true(i), evidence.points)
            if self._may_carry(k, i) and times and evidence.agrees(node or 0, i, times):
                return i, times
        return None

    def _allow_factors(self, gradients: list[int]) -> None:
        """As in `dZ = A - Y; dW = dZ @ X.T/m`. A parameter's own gradient must be exact."""
        found = {k: x for k in gradients if k not in self.right and (x := self._multiple(k))}
        exact = [k for k in gradients if k not in found]
        waiting = [
            k for k in found if any(self._makes_up(j, k, found[k][1]) for j in exact if j > k)
        ]
        behind = {k: self.behind(k) for k in found}
        while waiting:  # the factor is handed on, from one gradient to the next
            k = waiting.pop()
            self.right[k], self.factors[k] = found.pop(k)
            related = (j for j in found if k in behind[j] or j in behind[k])
            same = (j for j in related if math.isclose(found[j][1], self.factors[k], rel_tol=1e-6))
            waiting += [j for j in same if j not in waiting]

    def _makes_up(self, j: int, k: int, times: float) -> bool:
        """Whether `j` needs the factor of `k`: it is right with it, or is seen to divide by it."""
        later, node = self.assignments[j], self.assignments[k].node or 0
        if j in self.right:
            return self.evidence.depends(later.node or 0, node)
        if k not in later.reads or later.node is None or times < 1.5:
            return False
        values = self.evidence.values[0]
        for i in range(later.first, later.node + 1):
            op, operands, shape, *_ = self.nodes[i]
            below = [1 / values[i]] if op == "constant" and values[i] else []
            below += [values[operands[1]]] if op == "divide" else []
            below += [np.size(values[operands[0]]) / math.prod(shape)] if op == "mean" else []
            if any(not np.ndim(x) and math.isclose(x, times, rel_tol=1e-6) for x in below):
                return True
        return False

    def aim(self, k: int) -> int:
        """Of the values that a wrong gradient's name has had, the one that its readers need."""
        evidence, node, meanings = self.evidence, self.assignments[k].node, list(self.meanings(k))
        readers = self._readers(k)[:4] if meanings[1:] else []

        def serves(i: int, reader: int, of: int) -> bool:
            if node is None or self.nodes[i].shape != self.nodes[node].shape:
                return False
            times = ratio(evidence.true(of), evidence.mended(node, i, reader), evidence.points)
            return bool(times and evidence.mends(node, i, reader, of, times))

        return next((i for i in meanings[:8] if any(serves(i, *x) for x in readers)), meanings[0])

    def expected_factor(self, k: int, meant: int) -> float:
        """What a wrong gradient of `meant` inherits, or what later lines divide it by."""
        evidence, node = self.evidence, self.assignments[k].node
        if not self._may_carry(k, meant):
            return 1
        if inherited := [self.factors[j] for j in self.sources(k) if j in self.factors]:
            return inherited[0]
        if node is None or self.nodes[node].shape != self.nodes[meant].shape:
            return 1
        readers = [
            (x.node, of)
            for j in self.last.values()
            if k in (x := self.assignments[j]).reads and x.node is not None
            if not self._may_carry(j, of := next(self.meanings(j)))
        ]
        for reader, of in readers:
            times = ratio(evidence.true(of), evidence.mended(node, meant, reader), evidence.points)
            times = round(times or 0)
            if times > 1 and all(evidence.mends(node, meant, *x, times) for x in readers):
                return times
        return 1

    def _doubt_idle_masks(self, gradients: list[int]) -> None:
        """`dh[h < 0] = 0` leaves a right dh as it is. It is at fault if all after it fail."""
        for k in gradients:
            line, reads = self.assignments[k].line, self.assignments[k].reads
            masks = any(token.kind == "COMPARE" for token in (*line.key, *line.body))
            if masks and k in self.right and self.right[k] in map(self.right.get, reads):
                users = [j for j in gradients if k in self.sources(j)]
                inside = next(self.meanings(k)) != self.right[k]
                if inside and users and not any(j in self.right for j in users):
                    del self.right[k]
                    self.factors.pop(k, None)

    def behind(self, k: int) -> set[int]:
        """The assignments that this one is computed from, as far back as a right gradient."""
        found, waiting = set[int](), [k]
        while waiting:
            new = set(self.assignments[waiting.pop()].reads) - found - self.right.keys()
            found |= new
            waiting += new
        return found

    def sources(self, k: int) -> list[int]:
        """The right gradients that it is computed from, the latest first."""
        reads = {j for each in {k, *self.behind(k)} for j in self.assignments[each].reads}
        return sorted(reads & self.right.keys(), reverse=True)

    def culprit(self, k: int) -> int:
        """The first gradient behind `k` that is used as one, and is not right; or else `k`."""
        for j in sorted(self.behind(k)):
            name, _, node, *_ = self.assignments[j]
            if name not in self.last:
                continue
            if j != self.last[name] and node is not None and self.evidence.is_zero(node):
                continue
            readers = [x.name for x in self.assignments[j + 1 : k + 1] if j in x.reads]
            readers = [x for x in readers if bare(x) != RETURNED]
            several = len(self.worked.versions[self.subjects[name]]) > 1
            doubted = several or self.last[name] not in self.right
            if (
                j == self.last[name]
                or self._is_masked(j, k)
                or (doubted and set(readers) - {name, *self.worked.versions})
            ):
                return j
        return k

    def _is_masked(self, j: int, k: int) -> bool:
        """Whether `k` is `dh[h <= 0] = 0` after a whole `dh` at `j`, where h comes from a relu."""
        whole, masked = self.assignments[j], self.assignments[k]
        made = self.nodes[next(self.meanings(k))].op
        picks = any(token.kind == "COMPARE" for token in masked.line.key)
        return picks and whole.name == masked.name and j in masked.reads and made in ("relu", "max")

    def is_handed_on(self, k: int) -> bool:
        """Whether it only takes a gradient out of a function, or puts one into a dictionary."""
        name, _, node, _, reads, *_ = self.assignments[k]
        return any(
            x.node == node and x.name in self.last and (j in self.right) == (k in self.right)
            and bare(self.subjects[x.name]) == bare(self.subjects[name])
            for j in reads
            for x in [self.assignments[j]]
            if x.name != name
        )  # fmt: skip

    def shown(self, k: int) -> str:
        """The name as it was typed."""
        name, line = bare(self.assignments[k].name), self.assignments[k].line
        return next((self.worked.written(x) for x in line.targets if x.text == name), name)

    def status(self, k: int) -> Status:
        if k in self.right:
            return "right"
        if self.assignments[k].name not in self.subjects:
            return "wrong"
        own = self.assignments[self.culprit(k)].name == self.assignments[k].name
        return "wrong" if own else "follows"
