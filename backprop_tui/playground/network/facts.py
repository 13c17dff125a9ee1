"""The numbers by name of a model with a target. docs/networks.md lists them."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from types import MappingProxyType

from backprop_tui.playground.network import cures
from backprop_tui.playground.network.commands import damage
from backprop_tui.playground.network.layers import (
    chosen_layer,
    dataset,
    example,
    network,
    opened,
    survey,
)
from backprop_tui.playground.network.preset import architecture, data_spec, model_spec
from backprop_tui.playground.state import Playground

_Fact = Callable[[Playground], float]


def _hidden(playground: Playground) -> tuple[int, ...]:
    return network(playground).widths[1:-1]


def _best(playground: Playground) -> tuple[float, float]:
    best = playground.run.history.best
    return (best.step, best.metrics["test_loss"]) if best else (math.nan, math.nan)


def _of_a_stack(playground: Playground, find: Callable[[], float]) -> float:
    return find() if network(playground).stacked else math.nan


def _collapse_gap(playground: Playground) -> float:
    dense = network(playground).stacked and not network(playground).convolutions
    return survey(playground).collapsed[2] if dense else math.nan


def _each_hidden(playground: Playground, step: str) -> tuple[str, ...]:
    """A `[model]` has its setting even where there is no hidden layer to use it."""
    if playground.scenario.is_network:
        return (getattr(architecture(playground), step),)
    return tuple(getattr(layer, step) for layer in network(playground).layers[:-1])


_FACTS: Mapping[str, _Fact] = MappingProxyType({
    "layers": lambda p: len(_hidden(p)),
    "width": lambda p: max(_hidden(p), default=0),
    "units": lambda p: sum(_hidden(p)),
    "convolutions": lambda p: len(network(p).convolutions),
    "filters": lambda p: sum(network(p).widths[k] for k in network(p).convolutions),
    "edge_share": lambda p: survey(p).edge_share if network(p).convolutions else math.nan,
    "skips": lambda p: sum(layer.skips for layer in network(p).layers),
    "inputs": lambda p: len(dataset(p).inputs),
    "noise": lambda p: data_spec(p).noise,
    "dropout": lambda p: max((m.rate for m in survey(p).problem.model.usual.masks), default=0),
    "weight_decay": lambda p: p.run.settings.constants["weight_decay"],
    "patience": lambda p: p.run.settings.patience or 0,
    "frozen": lambda p: sum(x.weight in survey(p).problem.fixed for x in network(p).layers),
    "layer": chosen_layer,
    "unit": lambda p: 0 if p.selection.unit is None else p.selection.unit + 1,
    "opened": opened,
    "example": lambda p: 0 if example(p) is None else p.row + 1,
    "dead": lambda p: sum(survey(p).dead_counts),
    "saturated": lambda p: survey(p).saturated,
    "distinct": lambda p: max(map(survey(p).distinct, survey(p).hidden), default=0),
    "value_ratio": lambda p: _of_a_stack(p, lambda: survey(p).ratios[0]),
    "gradient_ratio": lambda p: _of_a_stack(p, lambda: survey(p).ratios[1]),
    "collapse_gap": _collapse_gap,
    "best_step": lambda p: _best(p)[0],
    "best_test_loss": lambda p: _best(p)[1],
})  # fmt: skip

_OF_PRESETS: Mapping[str, _Fact] = MappingProxyType({
    "dropout": lambda p: model_spec(p).dropout,
    "anywhere": lambda p: model_spec(p).anywhere and bool(architecture(p).filters),
    "l1": lambda p: model_spec(p).l1,
    "pretrained": lambda p: model_spec(p).pretrained is not None,
    "broken": lambda p: damage(p) is not None,
})  # fmt: skip

_CHOICES: Mapping[str, Callable[[Playground], tuple[str | None, ...]]] = MappingProxyType({
    "activation": lambda p: _each_hidden(p, "activation"),
    "normalization": lambda p: _each_hidden(p, "normalization"),
    "data": lambda p: (data_spec(p).kind,),
    "feature": lambda p: data_spec(p).features,
})  # fmt: skip

_BY_LAYER: Mapping[str, Callable[[Playground, int], float]] = MappingProxyType({
    "value": lambda p, k: survey(p).sizes[0][k],
    "gradient": lambda p, k: survey(p).sizes[1][k],
    "dead": lambda p, k: survey(p).dead_counts[k],
    "separation": lambda p, k: survey(p).separation(k) if dataset(p).classes else math.nan,
})  # fmt: skip


def _cure(playground: Playground, name: str) -> float | None:
    trials, _ = playground.cached(
        "cures compared", cures.question(playground), lambda: deque(cures.trials(playground), 1)[0]
    )
    return next((trial.losses[-1] for trial in trials if trial.name == name), None)


def fact(playground: Playground, name: str) -> float | None:
    preset, (family, _, member) = playground.scenario.is_network, name.partition("_")
    if preset and name in _OF_PRESETS:
        return float(_OF_PRESETS[name](playground))
    if preset and family in ("start", "loss") and member.replace("_", "").isalpha():
        return float(member == getattr(architecture(playground), family))
    if name in _FACTS:
        return float(_FACTS[name](playground))
    if name in ("train_rmse", "test_rmse"):
        return playground.run.metrics.get(name)
    if family in _CHOICES and member and name != "data_loss":
        return float(member in _CHOICES[family](playground))
    if family in _BY_LAYER and member.isdecimal():
        exists = network(playground).layers and int(member) <= network(playground).depth
        return float(_BY_LAYER[family](playground, int(member))) if exists else math.nan
    return _cure(playground, member) if family == "cure" and cures.offered(playground) else None
