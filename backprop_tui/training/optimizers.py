"""The optimizers. Each but the two that search is a rule: PyTorch's, or one that is typed.

One rule, written once, is compiled for training, walked in the Update act, and exported.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from backprop_tui.autodiff.graph import Builder, Term
from backprop_tui.compile import Function, Precision, array_function, float_function
from backprop_tui.compile.planned import is_worth_planning, step_function
from backprop_tui.errors import InputError, suggest
from backprop_tui.language.parse import FormulaError
from backprop_tui.text import brief
from backprop_tui.training.problem import Vector
from backprop_tui.training.rules import (
    SETTINGS,
    Rule,
    Update,
    first_step,
    read_rule,
    statements_of,
    update_graph,
)

TYPED = "rule"
"""The name of the optimizer whose rule is `Settings.rule`."""


@dataclass(frozen=True)
class Optimizer:
    """One row of the table."""

    name: str
    about: str
    rule: str
    memory: tuple[str, ...] = ()
    """What it carries from step to step, for each parameter. Each starts at zero."""
    defaults: Mapping[str, float] = field(default_factory=dict)
    lr: float | None = None
    """The default rate of an optimizer that scales its own steps; None for the others."""
    has_rate: bool = True
    searches: bool = False
    """Whether it finds each step by trying the loss on all the rows. Its rule only sums that up."""
    second_order: bool = False

    @property
    def adaptive(self) -> bool:
        return self.lr is not None or not self.has_rate

    @property
    def typed(self) -> bool:
        """Whether its rule is the user's, of which nothing can be taken for granted."""
        return self.name == TYPED


_VELOCITY = "velocity = momentum*velocity + g; "
_MOMENTS = (
    "m = beta1*m + (1 - beta1)*g; v = beta2*v + (1 - beta2)*g^2; "
    "m_hat = m/(1 - beta1^t); v_hat = v/(1 - beta2^t); "
)
_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8}

# fmt: off
OPTIMIZERS: Mapping[str, Optimizer] = MappingProxyType({row.name: row for row in (
    Optimizer("sgd", "plain descent: a step against the gradient", "w = w - lr*g"),
    Optimizer(
        "momentum", "keeps rolling the way it has been going",
        _VELOCITY + "w = w - lr*velocity", ("velocity",), {"momentum": 0.9},
    ),
    Optimizer(
        "nesterov", "momentum that looks one step ahead",
        _VELOCITY + "w = w - lr*(g + momentum*velocity)", ("velocity",), {"momentum": 0.9},
    ),
    Optimizer(
        "adagrad", "slows each parameter by all its past gradients",
        "total = total + g^2; w = w - lr*g/(sqrt(total) + eps)", ("total",), {"eps": 1e-10}, 0.01,
    ),
    Optimizer(
        "rmsprop", "scales each parameter by its recent gradients",
        "v = alpha*v + (1 - alpha)*g^2; w = w - lr*g/(sqrt(v) + eps)",
        ("v",), {"alpha": 0.99, "eps": 1e-8}, 0.01,
    ),
    Optimizer(
        "adam", "momentum, and a step size for each parameter",
        _MOMENTS + "w = w - lr*m_hat/(sqrt(v_hat) + eps)", ("m", "v"), _ADAM, 0.001,
    ),
    Optimizer(
        "adamw", "Adam, with weight decay kept out of its scaling",
        _MOMENTS + "w = w*(1 - lr*weight_decay) - lr*m_hat/(sqrt(v_hat) + eps)",
        ("m", "v"), _ADAM | {"weight_decay": 0.01}, 0.001,
    ),
    Optimizer(
        "newton", "heads for the bottom of the bowl that the second derivatives describe",
        "w = w + share*to_bottom", has_rate=False, searches=True, second_order=True,
    ),
    Optimizer(
        "line-search", "plain descent that tries several rates at each step",
        "w = w - best_rate*g", has_rate=False, searches=True,
    ),
)})

SCHEDULES: Mapping[str, Callable[[int, int], float]] = MappingProxyType({
    "constant": lambda step, period: 1.0,
    "step": lambda step, period: 0.5 ** (step // period),
    "cosine": lambda step, period: (1 + math.cos(math.pi * min(step / period, 1))) / 2,
    "warmup": lambda step, period: min((step + 1) / period, 1),
})
"""The share of the rate that each schedule uses at a step."""
# fmt: on


@lru_cache(maxsize=64)
def typed_optimizer(text: str) -> Optimizer:
    """The row for a typed rule. A copy of a built-in one has that one's defaults."""
    rule, about = read_rule(text), "an update rule of your own"
    for row in OPTIMIZERS.values():
        if not row.searches and same_rule(row.rule, text):
            return replace(row, name=TYPED, about=about)
    settings = {key: x for key, x in SETTINGS.items() if key in {*rule.reads} - {*rule.memory}}
    lr = 0.01 if _scales_its_steps(rule, settings) else None
    return Optimizer(TYPED, about, text, rule.memory, settings, lr, "lr" in rule.reads)


def same_rule(one: str, other: str) -> bool:
    first, second = ([s.replace(" ", "") for s in statements_of(text)] for text in (one, other))
    return first == second


def _scales_its_steps(rule: Rule, settings: Mapping[str, float]) -> bool:
    """Whether a gradient a thousand times as large leads to much the same first step."""
    given = {**settings, "lr": 1e-9, "t": 1.0}
    gentle, steep = (
        np.abs(first_step(rule, given | {"g": g, "steepness": g})).max() for g in (10.0, 1e4)
    )
    return bool(gentle / 2 < steep < 2 * gentle)


_Share = Annotated[float, Meta(ge=0, lt=1)]
_Positive = Annotated[float, Meta(gt=0, le=1e300)]


def check_name(name: str) -> str:
    if name != TYPED and name not in OPTIMIZERS:
        advice = suggest(name, OPTIMIZERS)
        advice += "" if advice.endswith("?") else " Any other can be typed as a rule."
        raise InputError(f"there is no optimizer {name:.60}. {advice}")
    return name


class Settings(Struct, frozen=True, omit_defaults=True):
    """An optimizer and its settings: a scenario's `[optimizer]`. None stands for the default."""

    name: str = "sgd"
    lr: Annotated[float, Meta(ge=0, le=1e300)] | None = None
    momentum: _Share | None = None
    alpha: _Share | None = None
    beta1: _Share | None = None
    beta2: _Share | None = None
    eps: _Positive | None = None
    weight_decay: Annotated[float, Meta(ge=0, le=1e300)] | None = None
    clip: Annotated[float, Meta(ge=0, le=1e300)] | None = None
    """A gradient longer than this is shortened to it; 0 is no limit."""
    schedule: str = "constant"
    period: Annotated[int, Meta(ge=1, le=10**15)] = 100
    """The steps that the schedule takes to halve the rate, to reach zero, or to warm up."""
    patience: Annotated[int, Meta(ge=1)] | None = None
    """Early stopping: after so many steps with no better held-out loss, return to the best."""
    rule: str | None = None
    """A typed update rule. It is in force while `name` is "rule"."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.rule is not None:
            try:
                typed_optimizer(self.rule)
            except FormulaError as error:
                headline = str(error).partition("\n")[0]
                raise InputError(f"rule{headline.removeprefix('formula')}") from None
        elif self.name == TYPED:
            raise InputError("no rule has been typed. Give one, such as w = w - lr*sign(g).")
        if self.schedule not in SCHEDULES:
            advice = suggest(self.schedule, SCHEDULES)
            raise InputError(f"there is no schedule {self.schedule}. {advice}")

    @property
    def optimizer(self) -> Optimizer:
        return typed_optimizer(self.rule) if self.name == TYPED else OPTIMIZERS[self.name]

    @property
    def rate(self) -> float:
        """The learning rate, before any schedule."""
        return self.lr if self.lr is not None else self.optimizer.lr or 0.1

    def label(self, digits: int = 3, between: str = " ") -> str:
        """`sgd 0.1`, or `newton`."""
        rate = f"{between}{brief(self.rate, digits)}" if self.optimizer.has_rate else ""
        return self.name + rate

    def rate_at(self, step: int) -> float:
        return self.rate * SCHEDULES[self.schedule](step, self.period)

    @property
    def constants(self) -> dict[str, float]:
        """The value of each setting that the rule names."""
        defaults = {"weight_decay": 0.0, **self.optimizer.defaults}
        chosen = {key: getattr(self, key) for key in defaults if getattr(self, key) is not None}
        return defaults | chosen | ({"clip": self.clip} if self.clip else {})

    @property
    def preamble(self) -> str:
        """What is done to `g` before the rule. `steepness` is its length, before clipping."""
        lines = ["g = g*min(1, clip/(steepness + 1e-6))"] if self.clip else []
        if self.weight_decay and "weight_decay" not in self.optimizer.defaults:
            lines.append("g = g + weight_decay*w")
        return "; ".join(lines)

    @property
    def plain(self) -> bool:
        """Whether each step is the gradient times the rate, and nothing more."""
        return self.optimizer.rule == OPTIMIZERS["sgd"].rule and not self.preamble

    def update(self, size: int) -> Update:
        """The whole update's graph: for one parameter if that serves, or else for `size`."""
        return update_graph(read_rule(self.optimizer.rule), self.preamble, size)


def init(settings: Settings, weights: Vector) -> tuple[Vector, ...]:
    """A fresh memory: a vector of zeros for each name in the optimizer's `memory`."""
    zeros = (0.0,) * len(weights) if isinstance(weights, tuple) else np.zeros_like(weights)
    return (zeros,) * len(settings.optimizer.memory)


def updater(settings: Settings, weights: Vector) -> Function:
    """The pure function (weights, gradient, memory, lr, t, steepness) → (weights, memory)."""
    constants = tuple(settings.constants.items())
    floats = isinstance(weights, tuple)
    rule, memory = read_rule(settings.optimizer.rule), settings.optimizer.memory
    size, apart = len(weights), floats and (rule.elementwise or not weights)
    precision = "float64" if isinstance(weights, tuple) else weights.dtype.name
    function = _compile(rule, settings.preamble, memory, constants, size, apart, precision)
    return partial(_on_floats, function) if floats and not apart else function


def _on_floats(function: Function, w: Vector, g: Vector, memory: Any, *rest: float) -> Any:
    new, kept = function(np.array(w), np.array(g), tuple(map(np.array, memory)), *rest)
    return tuple(new.tolist()), tuple(tuple(part.tolist()) for part in kept)


@lru_cache(maxsize=64)
def _compile(
    rule: Rule,
    preamble: str,
    memory: tuple[str, ...],
    constants: tuple[tuple[str, float], ...],
    size: int,
    floats: bool,
    precision: Precision,
) -> Function:
    """The rule once for a whole array, or written out for each of a few floats."""
    (graph, values), builder = update_graph(rule, preamble, size), Builder()
    scalars = {name: builder.input(name) for name in ("lr", "t", "steepness")}
    shared = scalars | {name: builder.constant(value) for name, value in constants}
    before: dict[str, list[int]] = {name: [] for name in ("w", "g", *memory)}
    after: dict[str, list[int]] = {name: [] for name in ("w", *memory)}

    def whole(term: Term) -> Term:
        """A value that is the same for all parameters, as in `m = t`, is still one for each."""
        return term if floats or term.shape == (size,) else term + builder.array((size,), zeros)

    zeros = partial(np.zeros, size)
    for k in range(size if floats else 1):
        own = {name: builder.input(f"{name} {k}", () if floats else (size,)) for name in before}
        terms = builder.include(graph, shared | own)
        for name in before:
            before[name].append(own[name].index)
        for name in after:
            after[name].append(whole(terms[values[name]]).index)

    def layout(nodes: dict[str, list[int]], *names: str) -> list[Any]:
        return [nodes[name] if floats else nodes[name][0] for name in names]

    arguments = [*layout(before, "w", "g"), layout(before, *memory)]
    arguments += [scalar.index for scalar in scalars.values()]
    results = [*layout(after, "w"), layout(after, *memory)]
    graph = builder.graph(scalars["lr"])
    if floats:
        return float_function(graph, arguments, results)
    if not is_worth_planning(graph):
        return array_function(graph, arguments, results, precision, loosely=True)
    given = [*layout(before, "w", "g", *memory), *arguments[3:]]
    plan = step_function(graph, given, layout(after, "w", *memory), precision)

    def update(w: Vector, g: Vector, memory: tuple[Vector, ...], *rest: float) -> Any:
        new, *kept = plan(w, g, *memory, *rest)
        return new, tuple(kept)

    return update
