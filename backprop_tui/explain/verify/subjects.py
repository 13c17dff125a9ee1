"""Which assignments of a backward pass are gradients, and of what, where names do not say."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.explain.verify.evidence import Evidence
from backprop_tui.language.assignments import RETURNED
from backprop_tui.language.gradient_names import (
    AnyName,
    is_like_gradient,
    is_marked,
    is_report,
    names_in_full,
    shortened,
    subject,
)
from backprop_tui.language.worked import Point, Worked, bare

_DELTAS, _SUMS = ("delta", "δ"), ("add", "matmul")


def _deltas_apart(worked: Worked) -> Worked:
    """A `delta` that is passed down the layers gets another prime for each."""
    primes, assignments = dict[str, int](), list(worked.assignments)
    for k, each in enumerate(assignments):
        if bare(each.name) in _DELTAS and each.name not in worked.versions:
            anew = each.line.assign and each.line.assign.text == "=" and not each.line.key
            primes[each.name] = primes.get(each.name, -1) + bool(anew)
            assignments[k] = each._replace(name=each.name + "'" * primes[each.name])
    return replace(worked, assignments=assignments) if any(primes.values()) else worked


class Subjects:
    def __init__(self, worked: Worked, point: Point) -> None:
        worked = _deltas_apart(worked)
        self.worked, self.assignments, self.nodes = worked, worked.assignments, worked.graph.nodes
        self.evidence = Evidence(worked, point, set(worked.subjects.values()))
        self.subjects = dict(worked.subjects)
        """With those whose names do not say it exactly, and without what proves to be a helper."""
        self.right: dict[int, int] = {}
        """The assignments that hold a gradient of their name, each with the node that it is of."""
        self.factors: dict[int, float] = {}
        """Those of them that hold a multiple of it, which later lines make up for."""
        self.meant: dict[str, int] = {}
        """The node that each `delta` is the gradient of."""
        self.steps: dict[str, int] = {}
        """The steps of parameters with no named gradient that go straight downhill, by name."""
        self._guess_subjects(point)

    def _used(self) -> set[int]:
        """The nodes that the loss and the gradients are computed from."""
        ends = [x.node for x in self.assignments if x.name in self.subjects]
        ends += [self.assignments[k].node for k in self.steps.values()]
        return self.worked.graph.sources([self.worked.graph.output, *filter(None, ends)])

    def _is_backward(self, k: int) -> bool:
        name, _, node, *_ = self.assignments[k]
        later = k >= self.worked.length or (node or 0) > self.worked.graph.output
        return node is not None and bare(name) != RETURNED and (later or is_marked(bare(name)))

    def _guess_subjects(self, point: Point) -> None:
        """By a shortened name, by its value, or as the one parameter of its shape."""
        worked, evidence, used = self.worked, self.evidence, self._used()
        known = {name: nodes for name, nodes in worked.versions.items() if "/" not in name}
        starts = [x for x in known if not self.nodes[known[x][-1]].operands]
        starts = [x for x in starts if x not in point.counted and known[x][-1] in worked.forward]
        last = {x.name: k for k, x in enumerate(self.assignments) if self._is_backward(k)}
        for name, k in sorted(last.items(), key=lambda item: -item[1]):
            node, word = self.assignments[k].node or 0, bare(name)
            if name in self.subjects or name in worked.versions or node in worked.forward:
                continue
            if is_report(word) or self._is_step(k):
                continue
            shape, ends = self.nodes[node].shape, node not in used
            named = shortened(word, known)
            alike = [x for x in starts if ends and self.nodes[known[x][-1]].shape == shape]
            right = [
                x
                for x in (*named, *alike)
                if evidence.agrees(node, known[x][-1]) and not evidence.vanishes(known[x][-1])
            ]
            taken = {bare(of) for x, of in self.subjects.items() if bare(x) != word}
            named = [x for x in named if x in alike] or named
            alike = [x for x in alike if x not in taken and is_marked(word)]
            alike = [x for x in alike if x in worked.graph.inputs and x not in point.fixed] or alike
            meant = next((x for x in (named, alike) if ends and len(x) == 1), [])
            meant = meant or [
                x for x in named if len(named) == 1 and (names_in_full(word, x) or "[" in word)
            ]
            if found := meant or right or self._as_delta(k, known):
                self.subjects[name], used = found[0], used | worked.graph.sources([node])
        for name, k in last.items():
            if name not in self.subjects and name not in worked.versions:
                self._as_shared_fault(k, known)
        sums = {i: x for x in known for i in known[x] if self.nodes[i].op in _SUMS}
        for each in (x for x in self.assignments if x.error and bare(x.name) in _DELTAS):
            # With no value to go by, it is taken to go one layer down.
            read = (self.meant.get(self.assignments[j].name) for j in each.reads)
            above = {*filter(None, read)}
            if below := (worked.graph.sources(above) - above) & sums.keys():
                self.meant[each.name], self.subjects[each.name] = max(below), sums[max(below)]

    def _as_delta(self, k: int, known: Mapping[str, list[int]]) -> list[str]:
        """A `delta` is the gradient of the sum that it equals, or else of what its readers need."""
        name, _, node, *_ = self.assignments[k]
        if node is None or not bare(name).startswith(_DELTAS):
            return []
        evidence, shape = self.evidence, self.nodes[node].shape
        made = {i: x for x, nodes in known.items() for i in nodes if self.nodes[i].operands}
        alike = [i for i in made if self.nodes[i].shape == shape and not evidence.vanishes(i)]
        equal = [i for i in alike if evidence.agrees(node, i)]
        readers = self._readers(k)
        sums = [i for i in equal if self.nodes[i].op in _SUMS]
        mended = {i: sum(evidence.mends(node, i, *x) for x in readers) for i in sums or alike}
        found = [i for i in mended if mended[i] or i in equal]
        if not found:
            return []
        self.meant[name] = max(found, key=lambda i: (mended[i], i in equal, i))
        return [made[self.meant[name]]]

    def _as_shared_fault(self, k: int, known: Mapping[str, list[int]]) -> None:
        """A helper such as `dc` is a gradient, if that alone would mend all who read it."""
        name, _, node, *_ = self.assignments[k]
        readers = self._readers(k) if subject(bare(name), AnyName()) else []
        if node is None or len(readers) < 2 or any(self.evidence.agrees(*x) for x in readers):
            return
        for of, (*_, i) in known.items():
            alike = self.nodes[i].operands and self.nodes[i].shape == self.nodes[node].shape
            if alike and all(self.evidence.mends(node, i, *x) for x in readers):
                self.subjects[name], self.meant[name] = of, i
                return

    def _is_step(self, k: int) -> bool:
        """Whether it adds something to a parameter: `W_new = W - lr*dW`."""
        made = self.nodes[self.assignments[k].node or 0]
        if made.op not in ("add", "subtract") or is_like_gradient(bare(self.assignments[k].name)):
            return False
        return self.nodes[made.operands[0]].op == "input"

    def _readers(self, k: int) -> list[tuple[int, int]]:
        """The gradients of other names that read it: each one's node, and the node it is of."""
        return [
            (x.node, next(self.meanings(j)))
            for j, x in enumerate(self.assignments)
            if k in x.reads and x.node is not None and x.name in self.subjects
            if x.name != self.assignments[k].name
        ]

    def meanings(self, k: int) -> Iterator[int]:
        """The nodes that it may be the gradient of, the likeliest first."""
        name, line, node, _, reads, *_ = self.assignments[k]
        versions = self.worked.versions[self.subjects[name]]
        versions = [self.meant[name]] if name in self.meant else versions
        earlier = {
            j: i for j, i in self.right.items() if j < k and self.assignments[j].name == name
        }
        done, inside = list(earlier.values()), list[int]()
        # After h = relu(X @ W), `dh[h <= 0] = 0` carries a right dh on through the relu.
        made = self.nodes[done[-1]] if done and done[-1] in versions else None
        if made and made.operands and OPERATIONS[made.op].function:
            inside = [i for i in made.operands if self.nodes[i].operands and not self.nodes[i].name]
            inside = [i for i in inside if i in self.evidence.sweep.derivatives]
        adds = line.assign and line.assign.text in ("+=", "-=")
        carries = len(versions) == 1 and not adds and not earlier.keys().isdisjoint(reads)

        def unlikely(i: int) -> tuple[bool, bool, int]:
            misshapen = node is not None and self.nodes[i].shape != self.nodes[node].shape
            return misshapen and "/" in self.subjects[name], i >= min(done, default=i + 1), -i

        own = sorted(set(versions), key=unlikely)
        yield from [*inside, *own] if carries else [*own, *inside]
