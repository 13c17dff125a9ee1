"""An update rule's text becomes a graph, or is refused with the place and the fix.

In a rule `w` is a parameter, `g` its gradient, `lr` the rate and `t` the number of the step.
Any other name that it reads before assigning it is a memory, and starts at 0.
"""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Array, Builder, Graph, Term
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import FormulaError, canonical, mentioned, read
from backprop_tui.language.program import Program

GIVEN = ("w", "g", "lr", "t", "steepness")
SETTINGS: Mapping[str, float] = MappingProxyType({
    "momentum": 0.9, "alpha": 0.99, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.01,
})  # fmt: skip
"""What a rule may read without assigning it, and the values that a typed rule starts with."""
MOST_CHARACTERS, MOST_NODES, MOST_MEMORIES = 2000, 300, 8

_END = "\n;w"
"""Read after a rule, whose own last line would be taken for a loss, or for a backward pass."""
_SHARED = frozenset({"lr", "t", "steepness", "clip", *SETTINGS})
_ALIKE = (
    "A rule treats all the parameters alike, however many there are. It may take their sum, "
    "mean, norm, max or min, but no list, index or matrix."
)
_FORBIDDEN = (
    (r"\[", _ALIKE),
    (r"\b(randn?|random|dropout)\b(?=\s*[.(])",
     "A rule draws no random numbers, so that each step can be taken again exactly."),
    (r"\b(param|Value|tensor)\b(?=\s*\()", "A rule makes no parameters. Write a plain number."),
)  # fmt: skip
_OTHER_WORDS = {
    "lr": "rate learning_rate step_size eta η", "g": "grad gradient dw", "t": "step k n i",
    "w": "x theta θ p weight weights param", "eps": "epsilon ε ϵ", "momentum": "mu μ beta β",
    "beta1": "b1 β1", "beta2": "b2 β2", "weight_decay": "decay wd λ",
}  # fmt: skip


class Rule(Struct, frozen=True):
    text: str
    reads: tuple[str, ...]
    """The names that need a value: given ones, settings and memories."""
    memory: tuple[str, ...]
    elementwise: bool
    """False if one parameter's step depends on the others, as through `norm(g)`."""
    unassigned: tuple[str, ...]
    """The memories that stay 0. Each may be a mistyped name, so a run says so."""


class Update(NamedTuple):
    graph: Graph
    """Its output is the new `w`."""
    values: Mapping[str, int]
    """The last node of each name that is assigned, in the order in which they are computed."""


def _refusal(text: str, name: str, message: str) -> FormulaError:
    words = re.finditer(r"#.*|\w+", text)
    place = next((word.span() for word in words if canonical(word[0]) == name), (0, 0))
    return FormulaError(message, text, *place)


def _program(text: str, given: Collection[str], memory: Collection[str], size: int) -> Program:
    """For one parameter if `size` is 0, or else for a vector of so many."""
    own = (name for name in given if name in memory or name not in _SHARED)
    shapes = dict.fromkeys(own, (size,)) if size else {}
    try:
        return read(text + _END, given, shapes=shapes)
    except FormulaError as error:
        raise _within(text, error) from None


def _within(text: str, error: FormulaError) -> FormulaError:
    return FormulaError(error.message, text, min(error.start, len(text)), min(error.end, len(text)))


def _trial(text: str, given: Collection[str], memory: Collection[str] = ()) -> Program:
    """The rule for one parameter; or for several, once it is known to suit any number."""
    fault = None
    try:
        if (program := _program(text, given, memory, 0)).elementwise:
            return program
    except FormulaError as error:
        fault = error
    for size in (1, 2, 7):
        try:
            program = _program(text, given, memory, size)
        except FormulaError as error:
            if fault and size == 1:
                raise fault from None
            raise FormulaError(_ALIKE, text, error.start, error.end) from None
        if any(node.shape not in ((), (1,), (size,)) for node in program.graph.nodes):
            raise FormulaError(_ALIKE, text)
    return program


def _assigned(program: Program) -> dict[str, int]:
    last = {name: program.node(name) for name in program.names}
    inputs = program.graph.inputs
    found = {name: i for name, i in last.items() if i is not None and i != inputs.get(name)}
    return dict(sorted(found.items(), key=lambda entry: entry[1]))


def first_step(rule: Rule, given: Mapping[str, float], otherwise: float = 0.0) -> Array:
    """The new `w`, where each name that is not `given` has the value `otherwise`."""
    graph = update_graph(rule).graph
    inputs = {
        name: np.full(graph.nodes[i].shape, given.get(name, otherwise))
        for name, i in graph.inputs.items()
    }
    return np.asarray(evaluate(graph, inputs)[graph.output])


def _refuse_slips(rule: Rule, assigned: Collection[str]) -> None:
    """A memory that is never assigned is a slip if it spells another name, or stops all descent."""
    from difflib import get_close_matches

    given = {**SETTINGS, "w": 0.01, "lr": 0.01, "t": 1000.0} | dict.fromkeys(rule.unassigned, 0.0)
    one, other = (first_step(rule, given | {"g": g}, size) for g, size in ((-3, 0.01), (2, 0.02)))
    descends = np.isfinite([one, other]).all() and (one != other).any()
    known = [*GIVEN, *SETTINGS, *assigned]
    for name in rule.unassigned:
        meant = [ours for ours, others in _OTHER_WORDS.items() if name in others.split()]
        meant += get_close_matches(name.lower(), known, n=1, cutoff=0.8)
        if meant or not descends:
            advice = "Give it a value first, or update it. A rule is given w, g, lr and t."
            advice = f"Did you mean {meant[0]}?" if meant else advice
            message = f"{name:.40} is never assigned, so it would stay 0. {advice}"
            raise _refusal(rule.text, name, message)


@lru_cache(maxsize=64)
def read_rule(text: str) -> Rule:
    """Raises FormulaError if `text` is no rule."""
    if len(text) > MOST_CHARACTERS:
        message = f"A rule has at most {MOST_CHARACTERS:,} characters. Shorten it."
        raise FormulaError(message, text, MOST_CHARACTERS, len(text))
    code = re.sub("#.*", lambda comment: " " * len(comment[0]), text)
    if not code.strip("; \t\r\n"):
        raise FormulaError("The rule is empty. Write one, such as w = w - lr*g.", text)
    for pattern, message in _FORBIDDEN:
        if found := re.search(pattern, code):
            raise FormulaError(message, text, *found.span())
    try:
        names = mentioned(text + _END)
    except FormulaError as error:
        raise _within(text, error) from None
    program = _trial(text, names)
    if len(program.graph.nodes) > MOST_NODES:
        raise FormulaError(f"A rule has at most {MOST_NODES} nodes. Use fewer terms.", text)
    assigned = _assigned(program)
    if "w" not in assigned:
        message = "This rule never sets w. End it with the new value, as in w = w - lr*g."
        raise FormulaError(message, text, len(text.rstrip()), len(text.rstrip()))
    if "t" in assigned:
        raise _refusal(text, "t", "t is counted for you, from 1. Use another name, or leave it be.")
    reads = tuple(name for name in names if name in assigned or name not in CONSTANTS)
    unassigned = tuple(name for name in reads if name not in (*GIVEN, *SETTINGS, *assigned))
    memory = tuple(n for n in reads if n in (*assigned, *unassigned) and n not in GIVEN)
    for name in memory:
        if name in ("clip", "weight_decay"):
            raise _refusal(text, name, f"{name} is a setting. Give this memory another name.")
    if len(memory) > MOST_MEMORIES:
        message = f"A rule has at most {MOST_MEMORIES} memories."
        raise _refusal(text, memory[MOST_MEMORIES], message)
    rule = Rule(text, reads, memory, _trial(text, reads, memory).elementwise, unassigned)
    if unassigned:
        _refuse_slips(rule, assigned)
    return rule


def update_graph(rule: Rule, before: str = "", size: int = 0) -> Update:
    """The rule, after the statements `before`, which change `g`.

    It is for one parameter. Unless the rule is elementwise, it is for a vector of `size`.
    """
    return _update_graph(rule, before, 0 if rule.elementwise else max(1, size))


@lru_cache(maxsize=64)
def _update_graph(rule: Rule, before: str, size: int) -> Update:
    builder = Builder()
    known: dict[str, Term] = {}
    values: dict[str, int] = {}
    for text, names in ((before, mentioned(before + _END)), (rule.text, rule.reads)):
        if not text:
            continue
        program = _program(text, names, rule.memory, size)
        for name, i in program.graph.inputs.items():
            if name not in known:
                known[name] = builder.input(name, program.graph.nodes[i].shape)
        terms = builder.include(program.graph, known)
        for name, i in _assigned(program).items():
            known[name] = terms[i].apply("mask") if is_truth(terms[i].node) else terms[i]
            values[name] = known[name].index
    kept = {name: known[name].index for name in rule.unassigned}
    return Update(builder.graph(known["w"]), MappingProxyType(kept | values))


def statements_of(text: str) -> list[str]:
    """A rule's statements, for showing: without comments, and with single spaces."""
    parts = re.split(r"[;\n]", re.sub("#.*", "", text))
    return [" ".join(part.split()) for part in parts if part.strip()]
