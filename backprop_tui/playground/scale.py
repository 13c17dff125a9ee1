"""The `scale` command, and the parameters as they read on the columns' own units."""

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.language.parse import canonical
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.arrays import written
from backprop_tui.scenario.build import build
from backprop_tui.scenario.format import Scenario, View
from backprop_tui.text import brief
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.columns import scaling_of
from backprop_tui.training.problem import Problem, Vector


def unscaled(scenario: Scenario, problem: Problem, weights: Vector) -> Scenario:
    """The scenario that starts at the same fit, on the columns as they were read."""
    data = scenario.data and replace(scenario.data, scale=())
    point = problem.point(problem.scaling.original(weights) if problem.scaling else weights)
    return replace(scenario, parameters=written(point), data=data)


def scale(playground: Playground, text: str) -> None:
    """`scale x1 x2`, or `scale off`. Alone, it scales every column that it can, or goes back."""
    problem, run = playground.problem, playground.run
    if not problem.rows or playground.scenario.sequence or playground.scenario.text:
        raise InputError("this formula has no columns to scale.")
    if not seeks_minimum(problem):
        raise InputError("the inputs of a model with a target are always scaled.")
    # The same fit carries on in the new units, unless the run has made it worse.
    gained = not run.failure and run.loss <= run.first_loss
    weights = run.state.weights if gained else run.history.first.weights
    scenario = unscaled(replace(playground.scenario, optimizer=run.settings), problem, weights)
    if text == "off" and not problem.scaling:
        raise InputError("no column is scaled.")
    if text != "off" and (text or not problem.scaling):
        scenario = _scaled(scenario, [canonical(name) for name in text.replace(",", " ").split()])
    if not run.settings.optimizer.lr and "rate" not in playground.locked:
        scenario = replace(scenario, optimizer=replace(run.settings, lr=None))  # it is chosen anew
    playground.experiment.rebuild(replace(scenario, view=View()))
    playground.renew()
    scaling, settings = playground.problem.scaling, playground.run.settings
    news = f"Scaled {', '.join(scaling.shifts)}" if scaling else "The columns are unscaled again"
    if settings.optimizer.has_rate and settings.rate != run.settings.rate:
        news += f", and the rate is now {brief(settings.rate)}"
    playground.announce_run(f"{news}.")


def _scaled(scenario: Scenario, names: list[str]) -> Scenario:
    problem = build(scenario).problem
    assert scenario.data
    scaling = scaling_of(problem, [n for n in problem.columns if n in names or not names])
    if not names and not scaling.shifts:
        raise InputError("no column can be scaled without changing what this formula can fit.")
    data = replace(scenario.data, scale=tuple(names or scaling.shifts))
    return replace(scenario, data=data, parameters=problem.point(scaling.scaled(problem.start)))
