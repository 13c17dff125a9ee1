"""Facts: the playground's numbers by name, for scenarios' claims and lessons' goals and prose."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from types import MappingProxyType

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Value
from backprop_tui.errors import InputError, suggest
from backprop_tui.explain.diagnoses import KINDS, OF_LAYERS, OF_SENTENCES, OF_TEXT
from backprop_tui.explain.passes import plain
from backprop_tui.explain.steps import ACTS
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import mentioned, read
from backprop_tui.playground import node_facts
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.playground.tuning import marks
from backprop_tui.playground.walking import present_walk
from backprop_tui.text import brief, dimensions
from backprop_tui.training.cost import MODES, cost_table, opposite_table, own_operations
from backprop_tui.training.optimizers import check_name


def _act(playground: Playground) -> float:
    position = playground.position
    return 0 if position is None else ACTS.index(present_walk(playground).acts[position]) + 1


def _rise(playground: Playground) -> float:
    losses = playground.run.history.losses
    return losses[-1] - losses[-2] if len(losses) > 1 else 0


def _noted(playground: Playground, name: str) -> bool:
    kind = name.replace("_", "-")
    if kind not in (*KINDS, *OF_LAYERS, *OF_SENTENCES, *OF_TEXT):
        raise InputError(f"there is no note {kind}. {suggest(kind, KINDS)}")
    return any(note.kind == kind for note in present_notes(playground))


def _uses(playground: Playground, name: str) -> bool:
    return playground.run.settings.name == check_name(name.replace("_", "-"))


def _racing(playground: Playground, name: str) -> bool:
    racers = [rival.run.settings.name for rival in playground.experiment.rivals if not rival.pinned]
    return check_name(name.replace("_", "-")) in racers


def _rival(playground: Playground, name: str) -> float | None:
    """`loss_2` is the loss of the second raced or pinned run."""
    if not (found := re.fullmatch("loss_([1-9][0-9]{0,3})", name)):
        return None
    rivals = playground.experiment.rivals[int(found[1]) - 1 :]
    return rivals[0].run.loss if rivals else math.nan


def _cost(playground: Playground, name: str) -> float | None:
    """`forward` for the formula in hand; `forward_1000` for that row of the cost table."""
    mode, _, size = name.partition("_")
    if mode in MODES and (row := re.fullmatch("([0-9]{1,9})(_outputs)?", size)):
        table = opposite_table if row[2] else cost_table
        return float(getattr(table([int(row[1])])[0], mode))
    problem = playground.problem
    if name in MODES:
        return own_operations(problem, mode)
    return None


FACTS: Mapping[str, Callable[[Playground], float]] = MappingProxyType({
    "loss": lambda p: p.run.loss,
    "first_loss": lambda p: p.run.first_loss,
    "rise": _rise,
    "step": lambda p: p.run.state.step,
    "lr": lambda p: p.run.settings.rate,
    "steepness": lambda p: p.run.state.steepness,
    "parameters": lambda p: len(p.problem.start),
    "converged": lambda p: p.run.status == "converged",
    "diverged": lambda p: p.run.status == "diverged",
    "stable_rate": lambda p: marks(p).stable or math.nan,
    "best_rate": lambda p: marks(p).best or math.nan,
    "act": _act,
    "position": lambda p: 0 if p.position is None else p.position + 1,
    "backward": lambda p: p.direction == "backward",
    "row": lambda p: p.row + 1,
    "rivals": lambda p: len(p.experiment.rivals),
    "batch": lambda p: (p.scenario.data and p.scenario.data.batch) or 0,
})  # fmt: skip

_FAMILIES: Mapping[str, Callable[[Playground, str], float | None]] = MappingProxyType({
    "racing": _racing,
    "rival": _rival,
    "cost": _cost,
    "note": _noted,
    "optimizer": _uses,
    "showing": lambda p, view: p.shown[-1:] == [view.replace("_", "-")],
})  # fmt: skip

_COMPARISONS: Mapping[str, Callable[[float, float], bool]] = MappingProxyType(
    {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
)


def fact(playground: Playground, name: str) -> Value | None:
    if name in playground.remembered:
        return playground.remembered[name]
    if name in FACTS:
        return float(FACTS[name](playground))
    if name in ("train_loss", "test_loss", "train_accuracy", "test_accuracy"):
        return playground.run.metrics.get(name)
    family, _, member = name.partition("_")
    found = _FAMILIES[family](playground, member) if member and family in _FAMILIES else None
    return node_facts.fact(playground, name) if found is None else float(found)


def measure(playground: Playground, formula: str) -> float:
    """The value of a formula whose names are facts."""
    values = {}
    for name in mentioned(formula):
        if (value := fact(playground, name)) is not None:
            values[name] = plain(value)
        elif name not in CONSTANTS:
            parameters = playground.scenario.parameters
            known = [*FACTS, *playground.remembered, *parameters]
            known += [f"grad_{parameter}" for parameter in parameters]
            raise InputError(f"there is no fact {name} here. {suggest(name, known)}")
    program = read(formula, values, shapes={name: np.shape(x) for name, x in values.items()})
    program.check_positions(values)
    graph = program.graph
    if shape := graph.nodes[graph.output].shape:
        first = ",".join("0" * len(shape))
        advice = f"Take an entry, such as [{first}], or its sum, mean, max or norm."
        raise InputError(f"{formula.strip()[:40]} is {dimensions(shape)}. {advice}")
    return float(evaluate(graph, values)[graph.output])


def judge(playground: Playground, claim: str) -> tuple[bool, str]:
    """Whether a comparison such as `loss < 0.01` holds, and the numbers that decide it.

    `=` holds to the decimals that a number on its right is written with, and else to rounding.
    """
    signs = [
        sign
        for sign in re.finditer("[<>=!]=|[<>=]", claim)
        if claim.count("(", 0, sign.start()) <= claim.count(")", 0, sign.start())
    ]
    if len(signs) != 1 or signs[0][0] == "!=":
        advice = "Use <, <=, =, >= or >, and list each comparison on its own."
        raise InputError(f"{claim!r:.60} is not one comparison, such as loss < 0.01. {advice}")
    sides = claim[: signs[0].start()], signs[0][0].replace("==", "="), claim[signs[0].end() :]
    left, right = measure(playground, sides[0]), measure(playground, sides[2])
    if sides[1] != "=":
        holds = _COMPARISONS[sides[1]](left, right)
    else:
        written = re.fullmatch(r"[-−]?(\d*\.\d+(e-?\d{1,3})?)", sides[2].strip())
        places = int(Decimal(written[1]).as_tuple().exponent) if written else None
        slack = 1e-12 if places is None else 0.5000001 * float(f"1e{places}")
        holds = math.isclose(left, right, rel_tol=1e-9 if places is None else 0, abs_tol=slack)
    return holds, f"{brief(left, 12)} {sides[1]} {brief(right, 12)}"
