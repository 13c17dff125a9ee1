"""A trained model on its own: a program and its numbers, with no training data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.dataset import Dataset
from backprop_tui.data.spec import Data, Encoding, Number, Reading
from backprop_tui.language.parse import canonical
from backprop_tui.scenario.arrays import unpacked, with_starts
from backprop_tui.scenario.format import Scenario, array_of
from backprop_tui.scenario.saved_history import within
from backprop_tui.scenario.saved_run import setup_fingerprint
from backprop_tui.training.model import Model
from backprop_tui.training.run import Run


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    values: Mapping[str, Value]
    """All that `Model.inference` takes, but for the rows."""
    encoding: Encoding | None
    """How rows become `X`, and what `y` means. For a formula, only how its columns are scaled."""
    readings: Mapping[str, Reading]
    """For a formula on a table, how each of its columns is read."""
    data: Data
    """By which new rows are read, as the training table was."""


def trained_by(scenario: Scenario, run: Run) -> Trained:
    """The model as it stands at the run's present step."""
    problem = run.problem
    encoding = problem.encoding or _generated(scenario, problem.dataset)
    values = problem.trained(problem.vector(run.state.weights))
    return Trained(problem.model, values, encoding, problem.readings, scenario.data or Data())


def _generated(scenario: Scenario, dataset: Dataset | None) -> Encoding | None:
    """A generated set is not scaled, and its features follow its plain inputs."""
    if not (dataset and scenario.data and scenario.data.kind):
        return None
    plain = dataset.axes or [name for name in dataset.inputs if name[1:].isdecimal()]
    numbers = tuple(map(Number, plain))
    return Encoding(dataset.target, numbers, scenario.data.features, classes=dataset.classes)


def saved_in(scenario: Scenario) -> Trained | None:
    """The model that a saved run holds, unless only opening the run can tell what that is.

    That is so if the file has been edited, has lost its weights, or is of an earlier version.
    """
    past = scenario.run
    if not (past and past.model) or past.file:
        return None
    arrays = unpacked(past.arrays)
    scenario = with_starts(scenario, arrays)
    if past.setup != setup_fingerprint(scenario):
        return None
    written = past.weights if past.step else scenario.parameters  # it may converge at its start
    listed = {
        canonical(name): array_of(x, f"run.weights.{name:.40}") for name, x in written.items()
    }
    weights = listed or {name: x for name, x in arrays.items() if "/" not in name}
    fixed = {canonical(name): array_of(x, "inputs") for name, x in scenario.inputs.items()}
    others = within("fixed/", arrays)
    fixed |= {name: x for name, x in others.items() if name.isidentifier()}
    from backprop_tui.language.worked import as_saved

    kept = past.model
    text = kept.program or as_saved(scenario.loss or "", {*weights, *fixed, *kept.shapes})
    model = Model(text, weights, fixed, kept.shapes, kept.rows, scenario.seed)
    if not weights or model.starts.keys() - weights.keys():
        return None
    readings: dict[str, Reading] = {**kept.numbers, **kept.labels}
    values = others | model.starts | model.fixed
    return Trained(model, values, past.encoding, readings, scenario.data or Data())
