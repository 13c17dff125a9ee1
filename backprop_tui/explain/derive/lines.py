"""The backward pass as lines to put after the program. None is given that has not been checked."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from backprop_tui.autodiff.graph import Node, Term
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.autodiff.sweeps import reverse_with
from backprop_tui.errors import InputError
from backprop_tui.explain.derive import writing
from backprop_tui.explain.derive.textbook import residual, shortcuts
from backprop_tui.explain.derive.tidying import Tidier
from backprop_tui.explain.derive.writing import ATOM, IN_STEPS, Text
from backprop_tui.explain.verify.evidence import Evidence
from backprop_tui.language.assignments import Box
from backprop_tui.language.gradient_names import LOSSES, subject
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.vocabulary import operation
from backprop_tui.language.worked import Point, Worked, read_worked

MOST_NODES = 2_000
_LONGEST, _LONGEST_REPEATED = 60, 14
_Style: TypeAlias = Literal["chances", "textbook", "plain", "careful"]
"""From the shortest lines to those that assume the least."""


def _setting(value: Any) -> str | None:
    if isinstance(value, tuple) and all(isinstance(x, float) for x in value):
        return str(tuple(map(int, value)))
    if isinstance(value, float):
        return writing.number(value)
    return str(value) if value is None or isinstance(value, bool) else None


def _as_call(node: Node, box: Box) -> Node:
    """The result of a call of the library, to be written as that call if its settings allow."""
    operands, arguments = list[int](), list[str]()
    bounds = dict.fromkeys(("x", "min", "max") if box.function == "clip" else ())  # NumPy needs all
    for key, value in (bounds | dict(box.arguments)).items():
        text = f"{{{len(operands)}}}" if isinstance(value, Term) else _setting(value)
        if text is None:
            return node
        operands += [value.index] if isinstance(value, Term) else []
        plain = bounds or (len(arguments) < min(2, len(operands)) and key != "bias")
        arguments.append(text if plain else f"{key}={text}")
    call = f"{box.function}({', '.join(arguments)})"
    return node._replace(op="call", operands=tuple(operands), setting=call)


class _Writer:
    def __init__(self, evidence: Evidence, wanted: Collection[int], style: _Style) -> None:
        self.worked = worked = evidence.worked
        graph = worked.graph
        self.taken = {*worked.names.values, *worked.names.functions, *worked.scope, *graph.inputs}
        self.visible = {i: name for name, i in list(worked.scope.items())[::-1]}
        """The nodes that a name still stands for, after the forward pass."""
        self.words: dict[int, str] = {}
        """The name of each line to come."""
        self.boxed = {i for j, box in worked.boxes.items() for i in range(box.first, j)}
        textbook, careful = style in ("chances", "textbook"), style == "careful"
        varies = graph.dependents(wanted)
        boxes = shortcuts(evidence, varies, style == "chances") if textbook else {}
        short = residual(evidence) if textbook else None
        sweep, tidier = reverse_with(graph, wanted, careful, boxes), Tidier(graph)
        # The sweep steps over a softmax or a sigmoid, and has no gradient for a node inside it.
        if short and (short.scores not in sweep.derivatives or short.scores in self.boxed):
            short = None
        self.skipped = {i for i, rules in boxes.items() if not rules}
        """The nodes that need no line of their own, as the textbook's form passes over them."""
        if short:
            self.skipped |= graph.dependents([short.scores]) - {short.scores, *wanted}
        totals: dict[int, list[tuple[int, str]]] = {}
        for i in sorted(sweep.derivatives):
            if i in wanted or (i != graph.output and graph.nodes[i].name and i not in self.boxed):
                totals.setdefault(sweep.derivatives[i], []).insert(0, (i, self.gradient_name(i)))
        terms = [Term(tidier.builder, i) for i in range(len(graph.nodes))]
        self.gradients: dict[int, int] = {}
        """For each node that has a line, the node of that line."""
        for at, node in list(enumerate(sweep.graph.nodes))[len(graph.nodes) :]:
            term = tidier.tidied(node, [terms[i] for i in node.operands])
            if short and at == sweep.derivatives[short.scores]:
                pair = [terms[short.chances], terms[short.labels]]
                term = tidier.builder.add("call", pair, term.shape, short.template)
                self.words |= (
                    {}
                    if at in totals
                    else {term.index: self.fresh(f"delta{'_' * k}" for k in count())}
                )
            for i, name in totals.get(at, ()):
                plain = tidier.number(term) is not None or (short and term.node.op == "line")
                given = worked.implied and term.node.op == "input"  # dout is a gradient already
                if i not in wanted and (given or (plain and i not in self.visible)):
                    continue
                term = tidier.builder.add("line", [term], term.shape)
                self.gradients[i], self.words[term.index] = term.index, name
            terms.append(term)
        self.nodes = tidier.builder.nodes
        for i, box in worked.boxes.items():
            own = box.function in worked.names.functions or box.function in worked.names.values
            self.nodes[i] = self.nodes[i] if own else _as_call(self.nodes[i], box)

    def fresh(self, names: Iterator[str]) -> str:
        name = next(x for x in names if x not in self.taken and not operation(x))
        self.taken.add(name)
        return name

    def gradient_name(self, i: int) -> str:
        versions, node = self.worked.versions, self.worked.graph.nodes[i]
        name = node.name if node.op == "input" else self.visible.get(i, "")
        if i not in versions.get(name, ()):
            name = self.words[i] = self.fresh(f"{node.name}_{k}" for k in count(1))
            versions = {**versions, name: []}
        spellings = (f"d{name}", f"grad_{name}", f"{name}_grad", f"dL_d{name}", f"d_{name}")
        sound = (x for x in spellings if subject(x, versions) == name)
        return self.fresh(chain(sound, (f"slope{k}" for k in count(1))))

    def uses(self, ends: Collection[int]) -> Counter[int]:
        uses = Counter(ends)
        for i in range(max(ends), -1, -1):
            if i in uses and i not in self.visible:
                uses.update(self.nodes[i].operands)
        return uses

    def lines(self, ends: Collection[int]) -> list[str]:
        uses, texts, lines = self.uses(ends), dict[int, Text](), list[str]()
        temporary = (f"t{k}" for k in count(1))
        counters = [self.fresh(x + "_" * k for k in count()) for x in "ij"]
        owners = {self.nodes[i].operands[0]: i for i in self.gradients.values()}
        inner = {i for line in owners for i in self.chain(line, uses)}
        for i in sorted(uses):
            node = self.nodes[i]
            if i in self.visible:
                own = self.worked.names.python and self.visible[i] == node.name
                typed = own and self.worked.entries.get(i)
                texts[i] = Text(typed or self.visible[i], ATOM, node.shape)
                continue
            if node.op == "input":
                raise InputError(
                    f"the backward pass needs {node.name} as it was given, and the program "
                    "overwrites it. Give the new value another name."
                )
            operands = [self.marked(texts[j], j) for j in node.operands]
            name = self.words.get(i)
            alone = i in owners and uses[i] == 1
            if node.op == "line":
                lines += self.sum_of(self.words[i], node.operands[0], texts, uses)
            elif node.op in IN_STEPS and not writing.is_listing(node):
                name = name or (self.words[owners[i]] if alone else self.fresh(temporary))
                lines += writing.steps(name, node, operands, counters)
            else:
                texts[i] = text = writing.expression(node, operands)
                longest = _LONGEST if uses[i] == 1 else _LONGEST_REPEATED
                if not name and (len(text.text) <= longest or alone or i in inner):
                    continue
                name = name or self.fresh(temporary)
                lines.append(f"{name} = {text.text}")
            texts[i] = Text(name or "", ATOM, node.shape)
        return lines

    def marked(self, text: Text, i: int) -> Text:
        """With a note if it is true or false."""
        while self.nodes[i].op in ("mask", "copy", "line", "reshape", "transpose", "part"):
            i = self.nodes[i].operands[0]
        truth = self.nodes[i].op != "call" and is_truth(self.nodes[i])
        return text._replace(truth=True) if truth else text

    def chain(self, i: int, uses: Mapping[int, int]) -> Iterator[int]:
        """The sums that make up `i`, from the whole down to that of its first two terms."""
        while i >= len(self.worked.graph.nodes) and self.nodes[i].op in ("add", "subtract"):
            if uses[i] > 1:
                break
            yield i
            i = self.nodes[i].operands[0]

    def sum_of(
        self, name: str, i: int, texts: Mapping[int, Text], uses: Mapping[int, int]
    ) -> Iterator[str]:
        """A long sum has a line for each use."""
        sums = [self.nodes[j] for j in self.chain(i, uses)][::-1]
        if not sums or len(texts[i].text) <= _LONGEST:
            yield from [f"{name} = {texts[i].text}"] * (texts[i].text != name)
            return
        first = texts[sums[0].operands[0]]
        # `+=` changes an array in place, so that must be a new one, and of the full shape.
        fresh = first.binding in (writing.SUM, writing.PRODUCT) and first.shape == texts[i].shape
        yield f"{name} = {first.text}"
        for node in sums:
            sign, term = "+" if node.op == "add" else "-", texts[node.operands[1]]
            if fresh or not (node.shape or first.text.startswith("where(")):
                yield f"{name} {sign}= {term.text}"
            else:
                yield f"{name} = {name} {sign} {term.within(writing.PRODUCT)}"
                fresh = node.shape == texts[i].shape


def _for_numpy(worked: Worked, lines: list[str]) -> list[str]:
    """After a program that is written for NumPy, so that the file still runs."""
    found = re.search(r"^import numpy(?: as (np))?\s*$", worked.names.text, re.MULTILINE)
    if not found:
        return lines
    prefix, own = found[1] or "numpy", {*worked.names.functions, "range"}

    def spelled(call: re.Match[str]) -> str:
        if call[0] in own or not (hasattr(np, call[0]) or call[0] == "norm"):
            return call[0]
        return f"{prefix}.{'linalg.' * (call[0] == 'norm')}{call[0]}"

    hot = r"(?<![\w.])one_hot\(([\w.]+(?:\([^()]*\))?), (\d+)\)"
    lines = [re.sub(hot, r"eye(\2)[\1]", line) for line in lines]
    return [re.sub(r"(?<![\w.])[a-z]\w*(?=\()", spelled, line) for line in lines]


def lines_for(
    evidence: Evidence, target: int, name: str, known: Mapping[int, str], local: Mapping[str, int]
) -> list[str]:
    """The lines for the gradient of one node. `known` names the gradients that they may use, and
    `local` the values of the function that they stand in."""
    writer = _Writer(evidence, [target], "textbook")
    writer.visible = {i: x for i, x in writer.visible.items() if x not in local}
    writer.visible |= {i: x for x, i in local.items() if i in evidence.worked.forward}
    writer.taken |= local.keys()
    writer.visible |= {writer.gradients[i]: known[i] for i in known if i in writer.gradients}
    writer.words[writer.gradients[target]] = name
    return _for_numpy(evidence.worked, writer.lines([writer.gradients[target]]))


def after(text: str, lines: Sequence[str]) -> str:
    return "\n".join([text, *lines])


def holds(text: str, point: Point, names: Collection[str]) -> bool:
    """Whether the backward pass in `text` has a gradient for each of `names`, and all are right."""
    worked = read_worked(text, point)
    for each in worked.assignments:
        if each.error:
            raise each.error
    evidence = Evidence(worked, point, set(worked.subjects.values()))
    # A gradient that the forward pass begins in its own loop may be left unfinished.
    later = worked.assignments[worked.length :] or worked.assignments
    last = {each.name: each.node or 0 for each in later}
    subjects = {name: of for name, of in worked.subjects.items() if name in last}
    return {*names} <= {*subjects.values()} and all(
        any(evidence.agrees(last[name], node) for node in worked.versions[of])
        for name, of in subjects.items()
    )


def backward_lines(text: str, point: Point, names: Sequence[str]) -> list[str]:
    """The lines that give the gradients of the inputs `names`. `text` is a forward pass alone."""
    worked = read_worked(text, point, backward=False)
    if not names:
        raise InputError("nothing is trained, so there is no gradient to derive. Use --at.")
    if len(worked.graph.nodes) > MOST_NODES:
        raise InputError(
            f"with its loops written out, this program has {len(worked.graph.nodes):,} nodes. "
            f"A backward pass is written for up to {MOST_NODES:,}."
        )
    wanted = [worked.graph.inputs[name] for name in names]
    evidence = Evidence(worked, point, names)
    for style in get_args(_Style):
        writer = _Writer(evidence, wanted, style)
        ends = [line for i, line in writer.gradients.items() if i not in writer.skipped]
        lines = _for_numpy(worked, writer.lines(ends))
        if (
            worked.loss not in LOSSES and not worked.implied
        ):  # the first gradient marks where the loss is
            loss = worked.loss or "L"
            lines.insert(
                0, f"{writer.fresh(iter([f'd{loss}', f'grad_{loss}', f'{loss}_grad']))} = 1"
            )
        try:
            if holds(after(text, lines), point, names):
                return lines
        except FormulaError as error:
            raise InputError(f"its backward pass cannot be written: {error.message}") from None
    raise InputError("no backward pass was found that holds at every point. `grad` gives numbers.")
