"""A run of descent, from Python."""

from collections.abc import Mapping
from itertools import chain
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from backprop_tui.api.history import History
from backprop_tui.api.model import TrainedModel
from backprop_tui.api.values import plain
from backprop_tui.autodiff.graph import Value
from backprop_tui.errors import InputError
from backprop_tui.explain.note import Note
from backprop_tui.explain.steps import Step
from backprop_tui.language.parse import canonical
from backprop_tui.language.refusal import in_file
from backprop_tui.playground import settling, tuning
from backprop_tui.playground.scoring import doubts_of_coefficients, score_in_words
from backprop_tui.playground.state import Playground
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.files import from_tables, is_program
from backprop_tui.scenario.format import Scenario, array_of
from backprop_tui.scenario.idle import idle
from backprop_tui.scenario.library import chooses_optimizer, is_table, load, locate, own_file
from backprop_tui.scenario.overrides import changed
from backprop_tui.scenario.trained import saved_in, trained_by
from backprop_tui.scenario.unused import dotted, in_vain, refuse_unused
from backprop_tui.training.run import Status


def _steps(steps: int) -> int:
    if not isinstance(steps, Integral) or steps < 0:
        raise InputError(f"steps: expected a whole number from 0 up, got {steps!r:.40}.")
    return int(steps)


class Descent:
    """A run of descent, which steps both ways."""

    def __init__(
        self, scenario: Scenario, optimizer_given: bool = True, source: Path | None = None
    ) -> None:
        self._source = source
        self._optimizer_given = optimizer_given
        self._playground = Playground(scenario)
        self._take_up_run()

    def _take_up_run(self) -> None:
        self._run = self._playground.run
        self.step = self._run.step
        """Take one step, and return the loss there. A run that has diverged stays where it is."""

    def __repr__(self) -> str:
        return f"<Descent: {self.status} at step {self.steps}, loss {self.loss:.6g}>"

    def _repr_mimebundle_(self, **unused: object) -> tuple[dict[str, Any], dict[str, Any]]:
        from backprop_tui.api.notebook import descent_shown

        return descent_shown(self, self._playground)

    def run(self, steps: int | None = None) -> "Descent":
        """Take `steps` steps: fewer only on divergence, or early stopping.

        With no number it settles, as the `run` command does, and `notes` say what was chosen.
        """
        if steps is not None:
            self._run.advance(_steps(steps))
            return self
        experiment = self._playground.experiment
        free = not (self._optimizer_given or experiment.rate_given)
        if free and list(settling.choose_start(self._playground)):
            self._take_up_run()
        descend = settling.arrive if free else settling.settle
        for line in chain(settling.choose_rate(experiment), descend(experiment)):
            if line not in experiment.notices:
                experiment.notices.append(line)
        self._optimizer_given = self._optimizer_given or not self._run.settings.optimizer.has_rate
        return self

    def back(self, steps: int = 1) -> "Descent":
        self._run.seek(max(0, self.steps - _steps(steps)))
        return self

    @property
    def steps(self) -> int:
        return self._run.state.step

    @property
    def loss(self) -> float:
        return self._run.loss

    @property
    def status(self) -> Status:
        return self._run.status

    @property
    def parameters(self) -> Mapping[str, Value]:
        return self._run.problem.point(np.array(self._run.state.weights))

    @property
    def original_parameters(self) -> Mapping[str, Value]:
        """Where `data.scale` scaled columns, those that give the same fit in the original units."""
        return self._run.problem.original_point(np.array(self._run.state.weights))

    @property
    def metrics(self) -> dict[str, float]:
        return self._run.metrics | self._run.problem.final_metrics(self._run.state.weights)

    @property
    def notes(self) -> list[Note]:
        """The diagnoses of the run, what was chosen or left out for it, and a table's score."""
        notices, problem = self._playground.experiment.notices, self._run.problem
        if (self.steps or self.status == "converged") and (problem.encoding or not problem.dataset):
            notices = [*notices, *doubts_of_coefficients(self._run), *score_in_words(self._run)]
        return [*notes_with_cure(self._playground), *(Note("input", text) for text in notices)]

    @property
    def lr(self) -> float:
        """Setting it continues the run."""
        return self._run.settings.rate

    @lr.setter
    def lr(self, rate: float) -> None:
        tuning.set_rate(self._playground, array_of(rate, "lr"))

    @property
    def history(self) -> History:
        """The run so far, as arrays. Later steps do not change it."""
        return self._playground.cached(
            "history", self._playground.cache_key, lambda: History(self._run)
        )

    def plot(self, path: str | PathLike[str], view: str = "") -> Path:
        """Write the run so far as the `plot` command does. It replaces any file at `path`."""
        from backprop_tui.api.notebook import for_figures
        from backprop_tui.figures.files import kind_of, render
        from backprop_tui.storage import write_for_user

        kind, views = kind_of(file := Path(path)), view.replace(",", " ").split()
        write_for_user(file, render(for_figures(self._playground), kind, views))
        return file

    def walk(self) -> list[Step]:
        """The five acts of the next step."""
        return list(present_walk(self._playground))

    @property
    def model(self) -> TrainedModel:
        """The model as it stands, to answer for new rows."""
        return TrainedModel(trained_by(self._playground.scenario, self._run))

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Save the run as `run --save` does. Returns the files that it wrote."""
        from backprop_tui.scenario.saving import save_run

        return save_run(self._playground.snapshot(), Path(path), self._source)


def descent_of(
    scenario: Scenario, changes: Mapping[str, Any], chosen: bool = False, source: Path | None = None
) -> Descent:
    scenario = changed(scenario, changes)
    keys = dotted({key: x for key, x in changes.items() if x is not None})
    refuse_unused(scenario, keys)
    descent = Descent(scenario, chosen or any(map(settling.says_how, keys)), source)
    asked = set(map(canonical, keys))
    for key, why in idle(scenario, descent._run.problem, asked).items():
        if key in asked:
            raise in_vain(key, why)
    return descent


def _on_table(path: str, changes: Mapping[str, Any]) -> Descent:
    if not {"data.target", "data.picture", "loss"} & set(dotted(changes)):
        raise InputError(f'{path} is a table. Name the column to predict: {{"data.target": NAME}}.')
    blank = {"title": Path(path).name} | ({"loss": changes["loss"]} if "loss" in changes else {})
    file = {"data.file": str(Path(path).expanduser().absolute())}
    return descent_of(changed(from_tables(blank), {**changes, **file}), {**changes, **file})


def open_scenario(source: str | PathLike[str], changes: Mapping[str, Any] | None = None) -> Descent:
    """A scenario, a program's file or a table, with any dotted keys changed.

        open_scenario("bowl", {"optimizer.lr": 0.1}).run(10)
        open_scenario("houses.csv", {"data.target": "price", "data.ignore": ["notes"]}).run()

    A table needs `data.target` for a network, or `loss` for a formula.
    """
    path = fspath(source)
    if is_table(path):
        return _on_table(path, plain(changes or {}))
    scenario = load(path)
    try:
        return descent_of(scenario, plain(changes or {}), chooses_optimizer(path), own_file(path))
    except InputError as error:
        raise in_file(error, path) if is_program(locate(path)) else error from None


def open_model(source: str | PathLike[str]) -> TrainedModel:
    """The model of a saved run. It needs no training data."""
    if trained := saved_in(load(fspath(source))):
        return TrainedModel(trained)
    descent = open_scenario(source)
    if not descent.steps:
        raise InputError(f"{fspath(source)} is not trained. Use open_scenario(…).run().model.")
    return descent.model
