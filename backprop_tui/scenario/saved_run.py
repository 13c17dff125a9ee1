"""A run as a scenario's `[run]` table and named arrays, and back."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.spec import Category, Number
from backprop_tui.errors import InputError
from backprop_tui.language.parse import canonical
from backprop_tui.scenario.arrays import AFRESH, FEW
from backprop_tui.scenario.build import Built
from backprop_tui.scenario.files import from_tables, to_tables
from backprop_tui.scenario.format import Change, Past, SavedModel, Scenario
from backprop_tui.scenario.saved_history import (
    QUICK,
    by_name,
    joined,
    past_arrays,
    recall,
    under,
    within,
    work_between,
)
from backprop_tui.storage import digest
from backprop_tui.training.history import State
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Leg, Run

MOST_REPLAYED = 10_000_000
_ROOM_IN_THE_FILE, _ROOM_BESIDE_IT = 600, 50_000


def spelt_out(settings: Settings) -> Settings:
    """A rate that was left out would be chosen anew on opening."""
    return replace(settings, lr=settings.rate)


def setup_of(scenario: Scenario) -> Scenario:
    """The part of `scenario` that says what is trained, and from where, wherever its table is."""
    return Scenario(
        loss=scenario.loss,
        seed=scenario.seed,
        precision=scenario.precision,
        parameters=scenario.parameters,
        inputs=scenario.inputs,
        data=scenario.data,
        model=scenario.model,
        sequence=scenario.sequence,
        text=scenario.text,
    ).with_file(None)


def setup_fingerprint(scenario: Scenario) -> str:
    tables = to_tables(from_tables(to_tables(setup_of(scenario))))  # as it is read: 1 is then 1.0
    # Rules that were once the default were then no part of it.
    if tables.get("data", {}).get("rules") in (2, 3, 4):
        del tables["data"]["rules"]
    tables.get("text", {}).pop("rules", None)
    tables = {key: value for key, value in tables.items() if value and key != "optimizer"}
    return digest(msgspec.json.encode(tables, order="sorted"))


def _remembered(run: Run, step: int) -> tuple[str, ...]:
    """The names of the memory that arrived at `step`. Another optimizer may take over there."""
    return next(leg for leg in reversed(run.legs) if leg.step < step).settings.optimizer.memory


def record(scenario: Scenario, run: Run) -> tuple[Past, dict[str, Array]]:
    """The table, and the arrays that are too large or too many to be written out in it."""
    state, problem = run.state, run.problem
    past = Past(state.step, diverged=bool(run.failure), setup=setup_fingerprint(scenario))
    if scenario.file or scenario.text:
        past = replace(past, data=problem.fingerprint, encoding=problem.encoding)
    if not state.step:
        return past, {}
    changes = [Change(leg.step, spelt_out(leg.settings)) for leg in run.legs]
    past = replace(
        past,
        changes=tuple(change for change in changes if change.step < state.step),
        origin=run.history.first.step,
        steepest=float(state.steepest),
    )
    few = len(state.weights) <= FEW
    arrays = under("past/", past_arrays(run, _ROOM_IN_THE_FILE if few else _ROOM_BESIDE_IT))
    weights = by_name(problem, state.weights)
    vectors = zip(_remembered(run, state.step), state.memory, strict=True)
    memory = {name: by_name(problem, vector) for name, vector in vectors}
    if few:
        listed = {name: _listed(values) for name, values in memory.items()}
        return replace(past, weights=_listed(weights), memory=listed), arrays
    for name, values in memory.items():
        arrays |= under(f"memory/{name}/", values)
    return past, weights | arrays


def record_model(scenario: Scenario, run: Run) -> tuple[SavedModel | None, dict[str, Array]]:
    """What `trained.saved_in` needs beside the weights, where the data lies in another file."""
    problem = run.problem
    if not (scenario.file or scenario.text) or not (run.state.step or run.status == "converged"):
        return None, {}
    saved = SavedModel(
        problem.model.columns,
        problem.model.rows,
        {name: how for name, how in problem.readings.items() if isinstance(how, Number)},
        {name: how for name, how in problem.readings.items() if isinstance(how, Category)},
        "" if scenario.loss else problem.model.text,
    )
    known = {*problem.names, *map(canonical, scenario.inputs)}
    values = {k: x for k, x in problem.trained(run.state.weights).items() if k not in known}
    return saved, under("fixed/", {name: np.asarray(x) for name, x in values.items()})


def _listed(arrays: Mapping[str, Array]) -> dict[str, object]:
    return {name: array.tolist() for name, array in arrays.items()}


def _planned(built: Built, past: Past) -> Run:
    """A run at its start, which will take up each of the saved settings when it gets there."""
    changes = [*past.changes, Change(past.step, built.scenario.optimizer)]
    if [change.step for change in changes] != sorted(change.step for change in changes):
        raise InputError("run.changes: the steps must rise, and end by run.step.")
    legs: list[Leg] = []
    for step, settings in (
        {0: changes[-1].optimizer} | {c.step: c.optimizer for c in changes}
    ).items():
        if not legs or legs[-1].settings != settings:
            same = legs and legs[-1].settings.optimizer == settings.optimizer
            legs.append(Leg(step, settings, legs[-1].born if same else step))
    run = Run(built.problem, legs[0].settings)
    run.legs = legs
    run.seek(0)
    return run


def _saved_state(run: Run, past: Past, arrays: Mapping[str, Array]) -> State | None:
    beside = {name: array for name, array in arrays.items() if "/" not in name}
    if not past.step or not (past.weights or beside):
        return None
    tables = {"weights": past.weights or beside} | {
        f"memory.{name}": past.memory.get(name) or within(f"memory/{name}/", arrays)
        for name in _remembered(run, past.step)
    }
    vectors = []
    for key, table in tables.items():
        try:
            vectors.append(run.problem.vector(joined(run.problem, table)))
        except ValueError as error:
            raise InputError(f"run.{key}: {error!s:.80}. {AFRESH}") from None
    return run.state_at(past.step, vectors[0], tuple(vectors[1:]), past.steepest)


def _table_news(built: Built, past: Past) -> str:
    """That the table has changed, if it has. Raises InputError if the weights no longer fit it."""
    file, now, then = built.scenario.file, built.problem.encoding, past.encoding
    if not (file and past.data and past.step):
        return ""
    news = f"{Path(file).name} has changed since this run was saved"
    for kind in ("inputs", "classes"):
        if now and then and (new := getattr(now, kind)) != (old := getattr(then, kind)):
            gained, lost = [x for x in new if x not in old], [x for x in old if x not in new]
            what = f"now include {gained[0]:.60}" if gained else "are in another order"
            what = f"no longer include {lost[0]:.60}" if lost and not gained else what
            raise InputError(f"{news}: its {kind} {what}, so the weights do not fit. {AFRESH}")
    if now and then and now.alphabet != then.alphabet:
        raise InputError(f"{news}: it has other characters, or reads in another way. {AFRESH}")
    if now and then and now != then:
        raise InputError(f"{news}: its columns now read differently. {AFRESH}")
    return news if past.data != built.problem.fingerprint else ""


def _leads_to(run: Run, state: State, past: Past, arrays: Mapping[str, Array]) -> bool:
    """Give a new run its past. Returns whether that is still the way to `state`."""
    if stored := within("past/", arrays):
        try:
            recall(run, stored, past.origin)
        except (LookupError, ValueError, TypeError, OverflowError):
            return False
    if run.history.first.step != past.origin or run.history.steps[-1] >= state.step:
        return False
    left = work_between(run, run.state.step, state.step)
    if run.history.steps[-1] != run.state.step or left > 4 * QUICK:
        return bool(stored) or state.step <= MOST_REPLAYED
    run.seek(state.step)
    # Another machine rounds in another way.
    miss = run.length(run.problem.vector(np.subtract(run.state.weights, state.weights)))
    return run.state.step == state.step and miss <= 1e-6 * run.length(state.weights)


def restore(built: Built, arrays: Mapping[str, Array]) -> tuple[Run, list[str]]:
    """The run of a scenario at the step at which it was saved, and what to tell the user."""
    if not (past := built.scenario.run):
        return Run(built.problem, built.scenario.optimizer), []
    run, news, notices = _planned(built, past), _table_news(built, past), []
    if state := _saved_state(run, past, arrays):
        whole = not news and past.origin < past.step and _leads_to(run, state, past, arrays)
        run.resume(state, past=whole)
        stays = f"It goes on from the saved weights, and cannot step back past step {past.step:,}."
        if news:
            mixed = " Rows that are now held out may have been trained on."
            notices.append(f"{news}. {stays}{mixed * ('test_loss' in run.metrics)}")
        elif not whole and past.origin < past.step:
            notices.append(f"The saved steps no longer lead to the saved weights. {stays}")
    elif past.step:
        lost = f"{past.file or 'run.weights'} is missing or has changed"
        if news or past.origin:
            raise InputError(f"{lost}, and so has the table. Put either back. {AFRESH}")
        if past.step > MOST_REPLAYED:
            raise InputError(f"run.step: more than the limit of {MOST_REPLAYED:,} steps to replay.")
        run.seek(past.step)
        if past.file:
            notices.append(f"{lost}, so the steps of the saved run were taken again.")
    if past.diverged and not news:
        run.step()  # the step into inf or nan is no part of a run's past
    return run, notices
