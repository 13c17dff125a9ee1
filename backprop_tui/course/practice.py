"""Endless practice: random graphs with easy numbers, that lean toward the learner's weak rules."""

import math
import random
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.course.question import BRANCHES
from backprop_tui.language.parse import parse, read
from backprop_tui.scenario.format import Scenario

ARRAYS, UNAIDED, HARDEST = 9, 12, 15
"""The levels at which arrays come in, and at which no upstream is given any more."""
_SIZES = {12: 3, 13: 5, 14: 8}
"""The level of the graphs that are worked unaided. The last level has arrays."""
_PATTERNS = {
    "multiply": (1, "{a}*{b}"), "add": (1, "{a} + {b}"), "subtract": (2, "{a} - {b}"),
    "power": (2, "{a}^2"), "tanh": (4, "{a}*tanh({b})"), "relu": (5, "relu({a})"),
    "max": (6, "max({a}, {b})"), "divide": (7, "{a}/{b}"),
}  # fmt: skip
"""For each rule, the level that brings it in, and how it is written."""
_LARGEST = 60


def _attempt(chance: random.Random, level: int, shaky: Mapping[str, int]) -> Scenario | None:
    rules = [rule for rule, (least, _) in _PATTERNS.items() if least <= level]
    weights = [(2 if rule == "multiply" else 1) + 2 * shaky.get(rule, 0) for rule in rules]
    reuse = min(0.8, 0.35 * (level >= 3) + 0.15 * shaky.get(BRANCHES, 0))
    leaves, size = iter("xyzwuvst"), 2 + level // 2
    point = {next(leaves): float(chance.choice((-3, -2, 2, 3, 4)))}
    usable, lines = list(point), list[str]()
    drawn = chance.choices(rules, weights, k=size)
    if max(map(drawn.count, drawn)) > max(2, size // 2):
        return None
    for name, rule in zip("abcdef"[: size - 1] + "L", drawn, strict=True):
        pattern, first = _PATTERNS[rule][1], usable[-1]
        second = chance.choice(usable[:-1] or usable)
        if "{b}" in pattern and (
            rule in ("tanh", "divide") or not lines or chance.random() > reuse
        ):
            second = next(leaves)
            # At this input tanh is exactly ½, so its slope is ¾.
            easy = {"tanh": (math.atanh(0.5),), "divide": (2, -2)}.get(rule, (-3, -2, -1, 2, 3, 4))
            point[second] = float(chance.choice(easy))
            usable += [] if rule == "tanh" else [second]
        lines.append(f"{name} = {pattern.format(a=first, b=second)}")
        usable.append(name)
    graph = parse("\n".join(lines))
    sweep = reverse(graph)
    values = evaluate(sweep.graph, point)
    carried = [
        values[node]
        for edge in sweep.edges
        for node in (edge.contribution, edge.total or edge.contribution)
    ]
    tied = any(
        n.op == "max" and values[n.operands[0]] == values[n.operands[1]] for n in graph.nodes
    )
    if tied or not all(0 < abs(x) <= _LARGEST for x in values[: len(graph.nodes)]):
        return None
    # Behind a blocked edge every answer would be 0, which exercises nothing.
    if any(values[edge.upstream] == 0 for edge in sweep.edges):
        return None
    if max(map(abs, carried)) > _LARGEST or any(abs(8 * x - round(8 * x)) > 1e-9 for x in carried):
        return None
    return Scenario(loss="\n".join(lines), parameters=point)


def _with_arrays(chance: random.Random, level: int) -> Scenario | None:
    """A layer on small whole numbers: of a vector, then of rows, then with a bend or two deep."""
    rows, inputs, units = (chance.choice((2, 3)) for _ in range(3))
    if rows == inputs == units:  # then any product would fit
        return None
    shapes: dict[str, tuple[int, ...]]
    if level == ARRAYS:
        line = chance.choice(("z = W @ x", "z = x @ W"))
        matrix = (units, inputs) if line.endswith("x") else (inputs, units)
        lines, shapes = [line, "L = sum(z*c)"], {"W": matrix, "x": (inputs,), "c": (units,)}
    else:
        lines, shapes = ["Z = X @ W"], {"X": (rows, inputs), "W": (inputs, units)}
        if chance.random() < 0.7:
            lines, shapes["b"] = ["P = X @ W", "Z = P + b"], (units,)
        bent = level > ARRAYS + 1 and chance.random() < 0.7
        lines += ["H = relu(Z)", "L = sum(H^2)"] if bent else ["L = sum(Z^2)"]
    easy = (-2, -1, 1, 2, 3)
    point = {
        k: np.reshape(chance.choices(easy, k=math.prod(x)), x) * 1.0 for k, x in shapes.items()
    }
    text = "\n".join(lines)
    graph = read(text, point, shapes=shapes).graph
    sweep = reverse(graph)
    values = evaluate(sweep.graph, point)
    scores = values[graph.named.get("Z", graph.named.get("z", 0))]
    gradients = [np.abs(values[sweep.derivatives[i]]).max() for i in graph.inputs.values()]
    if not (
        scores.all()
        and scores.min() < 0 < scores.max()
        and 0 < min(gradients) <= max(gradients) <= _LARGEST
    ):
        return None
    listed = {name: x.tolist() for name, x in point.items()}
    fixed = {name: listed.pop(name) for name in ("c",) if name in listed}
    return Scenario(loss=text, parameters=listed, inputs=fixed)


def _title(level: int) -> str:
    """Arrays and unaided work count their own levels, since the map leads straight to them."""
    if level >= UNAIDED:
        return f"Unaided, level {level - UNAIDED + 1}"
    return f"Arrays, level {level - ARRAYS + 1}" if level >= ARRAYS else f"Practice, level {level}"


def exercise(seed: int, level: int, shaky: Mapping[str, int]) -> Scenario:
    chance, level, scenario = random.Random(seed), min(max(level, 1), HARDEST), None
    while not scenario:
        if level < ARRAYS or level in _SIZES:
            scenario = _attempt(chance, _SIZES.get(level, level), shaky)
        else:
            scenario = _with_arrays(chance, level)
    return replace(scenario, title=_title(level))
