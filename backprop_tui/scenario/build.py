"""From a scenario's description to the problem that a run trains."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.spec import Data, Encoding
from backprop_tui.errors import InputError, suggest
from backprop_tui.language.conventions import AS_STORED
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import (
    assumptions,
    canonical,
    mentioned,
    refuse_run_together,
    trained_by_default,
)
from backprop_tui.scenario.arrays import Unlisted, unpacked
from backprop_tui.scenario.format import Past, Scenario, array_of
from backprop_tui.scenario.rows import Rows, on_columns, read_rows, stamp
from backprop_tui.scenario.text.spec import Text
from backprop_tui.text import dimensions
from backprop_tui.training.columns import scaling_of
from backprop_tui.training.curvature import curvature
from backprop_tui.training.marks import MARGIN, stable_at_start
from backprop_tui.training.model import Model
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.packing import listing
from backprop_tui.training.problem import Problem, count_rows
from backprop_tui.training.scaling import Scaling
from backprop_tui.training.start import default_value, sound_start

TRAINED = "Trained: "
"""How the notice begins that says which names of a text with no `param` were chosen."""
LEAST_DECAY = 1e-4
"""Without it, classes that separate cleanly would lower the held-out loss for ever."""


class Built(NamedTuple):
    scenario: Scenario
    """As it was given, with the defaults that were chosen filled in."""
    problem: Problem
    notices: list[str]
    """What was chosen, dropped or assumed, for the user to read."""


class NoLoss(InputError):
    """The program's result is an array. It cannot be trained, but it has a Jacobian."""

    def __init__(self, built: Built) -> None:
        super().__init__(
            f"the loss must be one number, or one for each row of data, and this is "
            f"{dimensions(built.problem.result_shape)}. End with its sum or its mean. "
            "`grad` gives its Jacobian."
        )
        self.built = built


def build(scenario: Scenario) -> Built:
    scenario, problem, notices = built = _of_its_kind(scenario)
    if problem.result_shape:
        raise NoLoss(built)
    scenario = replace(scenario, optimizer=_completed(scenario, problem))
    model, data = scenario.model, scenario.data
    large = scenario.text or (data and data.pictured) or (model and model.filters)
    if scenario.precision is None and large and not scenario.run:
        scenario = replace(scenario, precision="float32")
    if scenario.precision == "float32" and problem.scalar:
        notices = [*notices, "A formula of single numbers is computed in float64."]
    return Built(scenario, problem.in_precision(scenario.precision or "float64"), notices)


def _of_its_kind(scenario: Scenario) -> Built:
    data = scenario.data or Data()
    if scenario.text:
        return _on_text(scenario, scenario.text)
    if scenario.model and (scenario.loss is not None or scenario.sequence):
        raise InputError("a scenario with a [model] has neither a loss nor a [sequence].")
    if data.scale and scenario.loss is None:
        raise InputError("data.scale: is for formulas. A network's inputs are always scaled.")
    if spec := scenario.sequence:
        from backprop_tui.scenario.sequences.build import described, sequence_problem

        problem = sequence_problem(spec, scenario.seed, scenario.loss, *_given(scenario))
        return Built(scenario, problem, described(spec, scenario.seed))
    if scenario.loss is None and not scenario.model and not scenario.data:
        raise InputError('loss is missing. Give a formula, such as loss = "x^2".')
    if scenario.loss is not None:
        return _formula(scenario, scenario.loss, data)
    return _network(scenario, data)


def _network(scenario: Scenario, data: Data) -> Built:
    from backprop_tui.scenario.networks.build import described, preset_problem

    rows = read_rows(scenario, data, [])
    assert rows.dataset
    given = _checked(scenario.parameters, "parameters"), _checked(scenario.inputs, "inputs")
    problem = preset_problem(scenario, rows.dataset, _batch(data, rows), *given)
    scenario = replace(scenario, optimizer=_completed(scenario, problem))
    chosen = [] if data.kind else [described(scenario, problem)]
    return Built(scenario, problem, [*rows.notices, *chosen, *_sampling(problem)])


def _batch(data: Data, rows: Rows) -> int:
    size = count_rows(rows.columns)
    usual = 32 if size <= 20_000 else 128
    if data.pictured and rows.dataset:  # past 64×64, a step takes no more pixels than there
        usual = min(32, 32 * 64**2 // len(rows.dataset.inputs))
    batch = usual if data.batch is None and rows.dataset else data.batch
    return min(batch or size, size)


def _sampling(problem: Problem) -> list[str]:
    sizes = problem.rows, count_rows(problem.held_out)
    if not problem.dataset or problem.measured >= max(sizes):
        return []
    train, test = (min(size, problem.measured) for size in sizes)
    return [
        f"Losses and accuracies are measured on a sample: {train:,} training "
        f"and {test:,} held-out rows."
    ]


def _checked(values: Mapping[str, Any], table: str) -> dict[str, Value]:
    checked = {canonical(name): array_of(x, f"{table}.{name:.40}") for name, x in values.items()}
    for name in checked:
        if not name.isidentifier():
            raise InputError(f"{table}: {name!r} is not a name that a formula could use.")
    if len(checked) < len(values):
        raise InputError(f"{table}: a name is given twice, once with a subscript.")
    return checked


def _given(scenario: Scenario) -> tuple[dict[str, Value], dict[str, Value]]:
    """The trained values and the fixed ones. No name may be among both."""
    parameters = _checked(scenario.parameters, "parameters")
    fixed = _checked(scenario.inputs, "inputs")
    if both := parameters.keys() & fixed.keys():
        raise InputError(f"{min(both)} is both trained and fixed. Give it in one place.")
    return parameters, fixed


def held_by_default(model: Model, chosen: Collection[str]) -> list[str]:
    """The data, labels and settings of a text with no `param`, but for those `chosen` to train."""
    if not model.usual.written:
        return []
    trained = trained_by_default(model.text, {k: np.shape(x) for k, x in model.starts.items()})
    return [name for name in model.starts if name not in trained and name not in chosen]


def _as_trained(read: Callable[[str], Model], text: str, past: Past) -> Model:
    """Where a text now means something that the saved weights do not fit, it keeps its meaning."""
    for meant in (text, f"{text}\n{AS_STORED}"):
        with suppress(InputError):
            if not (model := read(meant)).usual.written and meant == text:
                return model
            sizes = {k: np.size(x) for k, x in (past.weights or unpacked(past.arrays)).items()}
            wanted = {name: np.size(x) for name, x in model.starts.items()}
            if sizes.items() <= wanted.items() and (sizes or not wanted or not past.step):
                return model
    return read(text)


def _unmoved(model: Model, past: Past) -> dict[str, Value]:
    """Of a text with no `param`, the names that a saved run has no weights for."""
    saved = (past.weights or unpacked(past.arrays)) if model.usual.written else {}
    if not saved.keys() & model.starts.keys():
        return {}
    return {name: x for name, x in model.starts.items() if name not in saved}


def _formula(scenario: Scenario, loss: str, data: Data) -> Built:
    parameters, fixed = _given(scenario)
    given = parameters | fixed
    wanted = scenario.data or not parameters
    free = [name for name in mentioned(loss) if name not in given] if wanted else []
    rows = read_rows(scenario, data, free)
    columns, notices = rows.columns, rows.notices
    if scenario.run:
        from backprop_tui.language.worked import as_saved

        if (loss := as_saved(loss, {*given, *columns})) != scenario.loss:
            free = [name for name in free if name in mentioned(loss)]
            notices.append("A name after the saved run's loss has no value, so that loss stays.")
    unknown = [name for name in free if name not in columns and name not in CONSTANTS]
    defaults = {} if parameters else {name: default_value(k) for k, name in enumerate(unknown)}
    shapes = {name: column.shape[1:] for name, column in columns.items()}
    size, seed = _batch(data, rows), scenario.seed
    with on_columns(columns, given, unknown, rows.known, "the data"):
        if defaults:
            refuse_run_together(loss, {*given, *columns})

        def read(text: str) -> Model:
            return Model(text, parameters | defaults, fixed, shapes, size, seed)

        model = _as_trained(read, loss, scenario.run) if scenario.run else read(loss)
        loss = model.text
        # A saved run lists what it holds fixed, or else it was trained on every name.
        if scenario.run:
            held = _unmoved(model, scenario.run)
        else:
            held = {name: model.starts[name] for name in held_by_default(model, parameters)}
            fixed |= held
        if held:
            model = Model(loss, parameters | defaults, fixed | held, shapes, size, seed)
    if rows.known and not columns.keys() & set(free):
        raise InputError(f"no name in the formula is a column. {rows.known}")
    notices += _assumed(model)
    problem = Problem(model, columns, None, rows.held_out, rows.dataset)
    problem.check()
    saved = scenario.run.encoding if scenario.run else None
    scaling = _scaling(problem, data.scale, saved) if data.scale else None
    if scaling:
        problem = problem.changed(columns=scaling.columns(columns))
        written = (f"{name} is {shift.of(name)}" for name, shift in scaling.shifts.items())
        notices.append(f"Scaled columns: {', '.join(written)}.")
    if defaults:
        if not problem.result_shape:
            problem = problem.changed(sound_start(problem, list(defaults)))
        parameters = {k: x for k, x in problem.point(problem.start).items() if k in defaults}
        notices.append(f"No start was given, so it is {listing(parameters)}.")
    problem.scaling, problem.readings, problem.lines = scaling, rows.readings, rows.lines
    large = scenario.parameters | scenario.inputs
    large = {name: x for name, x in large.items() if isinstance(x, Unlisted)}
    listed = [
        {k: large.get(k) or np.asarray(x).tolist() for k, x in part.items()}
        for part in (parameters, fixed)
    ]
    scenario = replace(scenario, parameters=listed[0], inputs=listed[1])
    return Built(scenario, problem, [*notices, *_sampling(problem)])


def _assumed(model: Model) -> Iterator[str]:
    if model.positions:
        yield f"{', '.join(model.positions)} holds positions, so it is not trained."
    yield from assumptions(model.text)
    if model.usual.written and len(model.usual.starts) > 1:
        trained, rest = (
            ", ".join(names[:12]) + ", …" * (len(names) > 12)
            for names in (list(model.starts), list(model.fixed))
        )
        choice = "To choose, use --fix NAMES, or mark the weights with param(…)."
        yield f"{TRAINED}{trained or 'nothing'}. {f'Fixed: {rest}. ' * bool(rest)}{choice}"


def _on_text(scenario: Scenario, spec: Text) -> Built:
    from backprop_tui.scenario.text.build import corpus_for, described, text_problem

    if scenario.model or scenario.sequence or scenario.data:
        raise InputError("a scenario with a [text] has no [model], [sequence] or [data].")
    version = stamp(Path(spec.file)) if spec.file else None
    corpus = corpus_for(spec, version, scenario.seed)
    problem = text_problem(spec, corpus, scenario.loss, *_given(scenario))
    return Built(scenario, problem, described(spec, version, problem) if spec.file else [])


def _completed(scenario: Scenario, problem: Problem) -> Settings:
    """Its optimizer, with the rate and the weight decay that suit its kind of model."""
    settings, data = scenario.optimizer, scenario.data or Data()
    if scenario.sequence:
        return settings
    adaptive = settings.optimizer.adaptive and settings.name != "adagrad"
    # Generated pictures are as hard as a table of one's own, and take the same defaults.
    own = data.kind is None or data.pictured
    decays = settings.weight_decay is not None or "weight_decay" in settings.optimizer.defaults
    if scenario.has_target and own and not decays:
        settings = replace(settings, weight_decay=_decay(problem, data))
    if settings.lr is not None:
        return settings
    if scenario.text:
        return replace(settings, lr=0.003 if adaptive else 0.1)
    if scenario.has_target:
        return replace(settings, lr=(0.003 if own else 0.01) if adaptive else 0.03)
    return replace(settings, lr=settings.optimizer.lr or safe_rate(problem, settings))


def _decay(problem: Problem, data: Data) -> float:
    """Where no rows choose a step to stop at, it grows with the noise, and falls with the rows."""
    dataset = problem.dataset
    if not (dataset and dataset.only_scores) or data.pictured:
        return LEAST_DECAY
    from backprop_tui.data.guessing import noise_share

    decay = (2 if dataset.classes else 16) * noise_share(dataset.train) ** 2 / problem.rows
    # Each further layer pays the decay again, and a deep network would shrink to a constant.
    return max(LEAST_DECAY, float(f"{decay / max(1, problem.model.products - 1) ** 2:.2g}"))


def _scaling(problem: Problem, names: tuple[str, ...], saved: Encoding | None) -> Scaling:
    scaling = scaling_of(problem, [canonical(name) for name in names], saved)
    for name in map(canonical, names):
        if name not in problem.columns:
            advice = suggest(name, problem.columns)
            raise InputError(f"data.scale: {name[:40]} is no column of the formula. {advice}")
        if name not in scaling.shifts:
            raise InputError(
                f"data.scale: scaling {name} would change what the formula can fit, "
                "because no parameter that multiplies it can make up for that."
            )
    return scaling


def safe_rate(problem: Problem, settings: Settings) -> float:
    """0.1, or a round rate below 1/λmax if that is less. It is also below the stable mark."""
    bend = curvature(problem.sample, problem.start)
    sharpest = max(bend.greatest, -bend.least) if bend else 0
    rate = 0.1 if sharpest <= 10 else _round_rate(sharpest)
    # The way down may curve far more sharply than the start does.
    stable = stable_at_start(problem, replace(settings, lr=rate))
    return _round_rate(2 * MARGIN / stable) if stable and rate > stable else rate


def _round_rate(sharpest: float) -> float:
    power = math.floor(-math.log10(sharpest))
    rates = [float(f"{digit}e{power}") for digit in (1, 2, 5)]
    return max(rate for rate in rates if rate * sharpest <= 1 or rate == rates[0])
