"""Keys that turn out to have no effect, once the model is built. A file that has one opens."""

from collections.abc import Container, Iterator

import numpy as np

from backprop_tui.data.spec import Data
from backprop_tui.errors import suggest
from backprop_tui.language.parse import canonical
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.networks.spec import Model
from backprop_tui.scenario.sequences.spec import Sequence
from backprop_tui.training.problem import Problem


def idle(scenario: Scenario, problem: Problem, asked: Container[str] = ()) -> dict[str, str]:
    """Each dotted key that `scenario` sets in vain, with the reason.

    A parameter that the text overwrites may be there to show that, unless it is `asked` about.
    """
    return dict([*_names(scenario, problem, asked), *_settings(scenario, problem)])


def _names(
    scenario: Scenario, problem: Problem, asked: Container[str]
) -> Iterator[tuple[str, str]]:
    program = problem.model.usual
    graph = program.rolled
    read = {graph.output, *(i for node in graph.nodes for i in node.operands)}
    used = [name for name, i in graph.inputs.items() if i in read and name.isidentifier()]
    needed = {*used, *program.counted}
    for table in ("parameters", "inputs"):
        for typed, value in getattr(scenario, table).items():
            key = f"{table}.{(name := canonical(typed))}"
            shown = table == "parameters" and name in program.names and key not in asked
            if name in needed or shown:
                continue
            start = program.starts.get(name)
            if not (start and np.array_equal(start.values, value)):  # a save lists what is held
                offer = suggest(name, used)
                offer = f". {offer}" if offer.endswith("?") else ""
                yield key, f"the loss does not depend on {name:.40}{offer}"


def _settings(scenario: Scenario, problem: Problem) -> Iterator[tuple[str, str]]:
    data, model = scenario.data or Data(), scenario.model or Model()
    rows = problem.batches or problem.dataset or problem.held_out
    if scenario.seed and not (rows or problem.model.dropping or problem.model.usual.seeded):
        yield "seed", "nothing in this run is drawn by it"
    if data.rules != Data().rules and not (data.file or data.target):
        yield "data.rules", "it is for reading a table, and there is none"
    for key in () if data.kind or scenario.is_network else ("size", "noise"):
        if getattr(data, key) != getattr(Data(), key):
            yield f"data.{key}", "it is for a generated set, and not for a table"
    if model.anywhere and len(model.filters or ()) == 1 and model.pooling != Model().pooling:
        yield "model.pooling", "with model.anywhere, the only convolution is not pooled"
    sequence = scenario.sequence
    if sequence and sequence.gap == 1 and sequence.spread != Sequence().spread:
        yield "sequence.spread", "no sentence is shorter than one word"
