"""From a `[model]` to a problem: its limits, and the layers that are pretrained or frozen."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.dataset import Dataset
from backprop_tui.data.generated import generate
from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.networks.program import Architecture, architecture_of, program
from backprop_tui.scenario.networks.spec import MOST_PARAMETERS, Pretraining
from backprop_tui.scenario.networks.spec import Model as Spec
from backprop_tui.text import brief, count
from backprop_tui.training.model import Model
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem
from backprop_tui.training.run import Run

MOST_UNITS = 50_000
MOST_ACTIVATIONS = 4_000_000
"""Rows of a batch times units of the network."""
MOST_IN_MAPS = 16_000_000
"""Pictures of a batch times the entries of their windows and maps."""
_BYTES_A_PARAMETER = 1_500
"""A run with Adam and its history take about 600; the rest is for one run that undo keeps."""
_MOST_PRETRAINING = 100_000_000
"""Steps times parameters."""


def preset_of(scenario: Scenario, dataset: Dataset) -> Architecture:
    return architecture_of(scenario.model or Spec(), dataset, scenario.data or Data())


def network_problem(
    architecture: Architecture,
    dataset: Dataset,
    batch: int,
    seed: int,
    arrays: Mapping[str, Value] | None = None,
    frozen: Collection[str] = (),
) -> Problem:
    """Parameters that `arrays` lacks start where the program says."""
    text, (train, test) = program(architecture), dataset.columns
    shapes, rows = {name: x.shape[1:] for name, x in train.items()}, min(batch, len(dataset.train))
    model = Model(text, arrays or {}, {}, shapes, rows, seed)
    if frozen:
        fixed = {name: x for name, x in model.starts.items() if name in frozen}
        trained = {name: x for name, x in model.starts.items() if name not in frozen}
        model = Model(text, trained, fixed, shapes, rows, seed)
    return Problem(model, train, None, test, dataset)


def preset_problem(
    scenario: Scenario,
    dataset: Dataset,
    batch: int,
    parameters: Mapping[str, Value],
    fixed: Mapping[str, Value],
) -> Problem:
    """`parameters` and `fixed` are those that the user has moved, or has chosen to hold."""
    architecture = preset_of(scenario, dataset)
    _check(architecture, batch)
    arrays: dict[str, Value] = {}
    if scenario.model and (earlier := scenario.model.pretrained):
        arrays = _pretrained(architecture, earlier, dataset, scenario)
    depth = architecture.depth
    known = {*architecture.names(architecture.layers - 1), f"W{depth}", f"b{depth}"}
    arrays |= {name: x for name, x in {**parameters, **fixed}.items() if name in known}
    frozen = {*architecture.names(architecture.frozen), *fixed} - parameters.keys()
    return network_problem(architecture, dataset, batch, scenario.seed, arrays, frozen)


def described(scenario: Scenario, problem: Problem) -> str:
    """What was chosen for the user's own table."""
    assert problem.dataset
    settings, outline = scenario.optimizer, preset_of(scenario, problem.dataset).outline
    decay, pace = settings.weight_decay, ""
    if settings.optimizer.has_rate:
        pace = f" at rate {brief(settings.rate)} on {count(problem.batch, 'row')} a step"
    ending = f", with weight decay {brief(decay)}." if decay else "."
    return f"The network is {outline}, trained by {settings.name}{pace}{ending}"


def most_parameters() -> int:
    """Fewer in a process whose memory is limited, as that of a workshop's guest is."""
    if sys.platform == "win32":
        return MOST_PARAMETERS
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    allowed = (round(limit // _BYTES_A_PARAMETER, -3) for limit in limits if limit > 0)
    return min([MOST_PARAMETERS, *allowed])


def _check(architecture: Architecture, batch: int) -> None:
    if architecture.size > (most := most_parameters()):
        raise InputError(
            f"model: {architecture.size:,} parameters are past the limit of {most:,}"
            f"{'' if most == MOST_PARAMETERS else ' that the memory of this process sets'}. "
            "Use fewer or narrower layers."
        )
    if sum(architecture.widths) > MOST_UNITS:
        raise InputError(
            f"model: {sum(architecture.widths):,} inputs and units are past the limit of "
            f"{MOST_UNITS:,}. Use narrower layers."
        )
    if architecture.frozen >= architecture.layers:
        raise InputError(
            f"model.frozen: the network has {count(architecture.layers, 'layer')}, and the last "
            f"must train. Freeze at most {architecture.layers - 1}."
        )
    if batch * sum(architecture.widths) > MOST_ACTIVATIONS:
        raise InputError(
            f"a batch of {batch:,} rows through {sum(architecture.widths):,} units is past the "
            f"limit of {MOST_ACTIVATIONS:,} numbers. Make data.batch smaller."
        )
    if (early := architecture.convolutions) and batch * early.numbers > MOST_IN_MAPS:
        raise InputError(
            f"the windows and maps of {count(batch, 'picture')} hold {batch * early.numbers:,} "
            f"numbers, past the limit of {MOST_IN_MAPS:,}. Use a smaller data.batch, or fewer "
            "model.filters."
        )
    if batch == 1 and architecture.normalization == "batch":
        raise InputError("batch normalization needs more than one row. Make data.batch larger.")


def _pretrained(
    architecture: Architecture, earlier: Pretraining, later: Dataset, scenario: Scenario
) -> dict[str, Value]:
    """The hidden layers, as they stand after learning the earlier task."""
    data, seed = scenario.data or Data(), scenario.seed
    picture = later.image if Data(kind=earlier.on).pictured else None
    # Another seed, so that no example of the earlier task can be one of the later.
    dataset = generate(
        earlier.on, earlier.size, earlier.noise, 0.0, data.features, seed + 1, picture
    )
    if len(dataset.inputs) != len(later.inputs):
        raise InputError(
            f"model.pretrained: {earlier.on} has {count(len(dataset.inputs), 'input')}, and this "
            f"data has {len(later.inputs):,}. Choose data of the same form."
        )
    sliding = architecture.convolutions.products // 4 if architecture.convolutions else 0
    if (
        earlier.steps * (architecture.size + sliding + 2000 * architecture.layers)
        > _MOST_PRETRAINING
    ):
        raise InputError(
            f"model.pretrained: {earlier.steps:,} steps of this network are past the limit of "
            f"{_MOST_PRETRAINING:,} updates. Use fewer steps, or a smaller network."
        )
    teacher = replace(
        architecture, widths=(*architecture.widths[:-1], dataset.outputs), frozen=0,
        loss="cross_entropy" if dataset.classes else "squared_error",
        classifies=bool(dataset.classes),
    )  # fmt: skip
    learned = _learn(teacher, dataset, earlier.steps, seed)
    return {name: learned[name] for name in architecture.names(architecture.layers - 1)}


@lru_cache(maxsize=2)
def _learn(architecture: Architecture, dataset: Dataset, steps: int, seed: int) -> dict[str, Value]:
    problem = network_problem(architecture, dataset, 64, seed)
    problem.measure_every = 0
    run = Run(problem, Settings("adam", 0.01, weight_decay=0.001))
    run.advance(steps)
    return problem.point(run.state.weights)
