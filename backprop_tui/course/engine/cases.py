"""The graphs that a learner's engine is tried on. The simplest come first."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from backprop_tui.course.lesson import STAGES, Stage
from backprop_tui.data.spec import Data
from backprop_tui.explain.passes import Pass, route
from backprop_tui.language.parse import parse
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.optimizers import Settings

RATE, STEPS = 0.25, 150
XOR = ((-1.0, -1.0, -1.0), (-1.0, 1.0, 1.0), (1.0, -1.0, 1.0), (1.0, 1.0, -1.0))
UNITS = (("u1", "v1", "b1"), ("u2", "v2", "b2"), ("u3", "v3", "b3"), ("w1", "w2", "w3", "c"))
"""For each neuron its weights, and last its bias. The last neuron reads the others."""
_START = (0.8, -0.6, 0.3, -0.5, 0.7, 0.4, 0.6, 0.5, -0.2, 0.5, 0.6, 0.3, -0.1)
_NETWORK = """\
h1 = tanh(u1*x1 + v1*x2 + b1)
h2 = tanh(u2*x1 + v2*x2 + b2)
h3 = tanh(u3*x1 + v3*x2 + b3)
guess = tanh(w1*h1 + w2*h2 + w3*h3 + c)
L = (guess - y)^2"""
_GIVEN: dict[str, tuple[str, ...]] = {
    "add": ("L = x + y", "L = x + x"),
    "multiply": ("L = x*y", "L = x*x"),
    "edge": ("a = x*y; L = a*z", "a = x*y; L = a + x", "a = x*x; L = a*y"),
    "order": ("a = x*y; L = a + z", "a = x*y; b = a + z; L = a*b", "a = x*y; b = a + z; L = b*a"),
    "backward": ("a = x*y; L = a*z", "a = x*y; b = a + z; L = a*b"),
    "tanh": ("L = tanh(p)", "L = tanh(q)"),
    "power": ("L = x^2", "L = y^3", "L = z^4"),
    "neuron": ("L = tanh(w1*x1 + w2*x2 + b)", "L = tanh(w1*x1 + w2*x2 + w3*x3 + b)"),
    "step": ("a = x*y; L = a*z", "a = x - y; L = a^2"),
}
_RANDOM = ("edge", "order", "backward", "step")


@dataclass(frozen=True)
class Case:
    stage: Stage
    scenario: Scenario

    @cached_property
    def numbers(self) -> Pass:
        """The true ones."""
        point = self.scenario.parameters
        return Pass(route(parse(self.scenario.loss or "", point)), point)

    def for_child(self) -> dict[str, Any]:
        point, asked = self.scenario.parameters, {"stage": self.stage, "rate": RATE}
        if self.stage == "train":
            return asked | {"start": point, "rows": XOR, "units": UNITS, "steps": STEPS}
        nodes = [
            (node.op, node.operands, node.setting if node.operands else point[node.name], node.name)
            for node in self.numbers.graph.nodes
        ]
        return asked | {"nodes": nodes}


def _program(chance: random.Random, size: int, bends: bool) -> str:
    """Each line uses the one before it, and any earlier value."""
    names, lines = ["z", "y", "x"], []
    for name in "abcdefg"[: size - 1] + "L":
        forms = ["{0} + {1}", "{1} + {0}", "{0}*{1}", "{1}*{0}"]
        form = chance.choice(forms + ["tanh({0})", "{0}^2", "{0} - {1}"] * bends)
        lines.append(f"{name} = {form.format(names[-1], chance.choice(names[:-1]))}")
        names.append(name)
    return "; ".join(lines)


def _case(chance: random.Random, stage: Stage, program: str) -> Case:
    """No two inputs are alike, and none is 0, 1 or 2, at which wrong rules give right numbers."""
    names = list(parse(program).inputs)
    small = stage in ("tanh", "neuron") or "tanh" in program
    easy = [0.3, -0.4, 0.5, -0.6, 0.7, -0.8, 0.9] if small else [-4.0, -3.0, 3.0, 5.0, 4.0]
    point = dict(zip(names, chance.sample(easy, len(names)), strict=True))
    settings = Settings(lr=RATE)
    title = f"Stage {STAGES.index(stage) + 1}"
    return Case(stage, Scenario(title=title, loss=program, parameters=point, optimizer=settings))


def network() -> Scenario:
    """Three hidden neurons, which learn XOR from this start."""
    names = (name for unit in UNITS for name in unit)
    columns = {name: [row[k] for row in XOR] for k, name in enumerate(("x1", "x2", "y"))}
    return Scenario(
        title="XOR", loss=_NETWORK, parameters=dict(zip(names, _START, strict=True)),
        data=Data(columns=columns), optimizer=Settings(lr=RATE),
    )  # fmt: skip


def cases_up_to(last: Stage, seed: object) -> Iterator[Case]:
    """Those of every stage so far, since a change for one may break an earlier one."""
    for stage in STAGES[: STAGES.index(last) + 1]:
        chance = random.Random(f"{seed}/{stage}")
        sizes = (3, 4, 5, 6) if stage in _RANDOM else ()
        programs = [*_GIVEN.get(stage, ()), *(_program(chance, n, stage == "step") for n in sizes)]
        yield from (_case(chance, stage, program) for program in programs)
        if stage == "train":
            yield Case(stage, network())
