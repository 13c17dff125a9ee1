"""The `run` command."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from backprop_tui.cli.output import columns, notes_json, progress_bar, say, show, show_json, wrapped
from backprop_tui.cli.recorder import recorder, saver
from backprop_tui.cli.results import show_notes, show_values
from backprop_tui.cli.source import Source, playground_from, source_from
from backprop_tui.data.dataset import Dataset
from backprop_tui.errors import InputError
from backprop_tui.explain.note import Note
from backprop_tui.playground.commands import perform
from backprop_tui.playground.scoring import doubts_of_coefficients, score_in_words
from backprop_tui.playground.settling import (
    arrive,
    choose_rate,
    choose_start,
    forget_optimizer,
    is_regression,
    says_how,
    settle,
    take,
)
from backprop_tui.playground.state import Playground
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.playground.tuning import check_has_rate
from backprop_tui.scenario.coefficients import coefficients
from backprop_tui.scenario.library import chooses_optimizer
from backprop_tui.scenario.trained import trained_by
from backprop_tui.text import brief, count
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.marks import rate_marks
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.rates import RateMap, RateSweep, mapping, sweep
from backprop_tui.training.run import Run

_MOST_SHOWN = 50
_Descent = Callable[[Callable[[], None] | None], Iterator[str]]
"""Takes the steps, calls what it is given after each, and yields what the user should know."""


def _nothing_chosen(playground: Playground, source: Source) -> bool:
    """Whether it seeks a minimum, and neither an option nor its file says how to descend."""
    if playground.experiment.rate_given or any(map(says_how, source.given)):
        return False
    plain = seeks_minimum(playground.problem) and playground.run.settings.name == "sgd"
    plain = plain or is_regression(playground.experiment)
    return plain and not (source.name and chooses_optimizer(source.name))


def _set_out(
    playground: Playground, source: Source, steps: int | None, race: str | None, bound: bool
) -> _Descent:
    """Say the notices, and choose what was left open. With `bound`, the optimizer stays."""
    experiment = playground.experiment
    free = steps is None and not (race or bound) and _nothing_chosen(playground, source)
    if free and is_regression(experiment):
        forget_optimizer(experiment)
    for notice in experiment.notices:
        say(notice)
    if steps is None:
        for line in chain(choose_start(playground) if free else (), choose_rate(experiment)):
            say(line)
    if race:
        perform(playground, f"race {race}")
    if steps is not None:
        return partial(take, experiment, steps)
    return partial(arrive if free else settle, experiment)


def _train(playground: Playground, descent: _Descent, log: Path | None) -> None:
    with recorder(log, playground) as record, progress_bar("Training"):
        news = list(descent(record))
    for line in news:
        say(line)


def train(
    playground: Playground, source: Source, steps: int | None = None, race: str | None = None
) -> None:
    """As `run` does. It says the notices, so the playground is to be opened quietly."""
    steps = playground.scenario.steps if steps is None else steps
    _train(playground, _set_out(playground, source, steps, race, bound=False), None)


def _rate(settings: Settings) -> float | None:
    return settings.rate if settings.optimizer.has_rate else None


def _standings(playground: Playground) -> list[dict[str, Any]]:
    experiment = playground.experiment
    return [
        {"optimizer": run.settings.name, "lr": _rate(run.settings), "label": experiment.labels[k]}
        | {"status": run.status, "steps": run.state.step, "loss": run.loss}
        for k, (run, *_) in experiment.ranking()
    ]


def _as_table(found: RateMap) -> dict[str, Any]:
    first, losses = found.sweeps[0], [row.losses for row in found.sweeps]
    axes = {"optimizer": found.optimizer, "key": found.key, "momenta": found.momenta}
    return axes | first._asdict() | {"losses": losses}


def descend(
    steps: int | None, csv: Path | None, swept: bool, mapped: bool, as_json: bool, **options: Any
) -> None:
    race, save = options["race"], saver(options["save"], options["source"], csv)
    unread = "title about view.axes view.x view.y view.show view.ghost"
    unread += " view.scale" * as_json + " steps" * (steps is not None)
    source = source_from(options, "" if options["save"] else unread)
    playground = playground_from(source, quiet=True)
    if swept or mapped:
        check_has_rate(playground.run.settings)
    steps = playground.scenario.steps if steps is None else steps
    descent = _set_out(playground, source, steps, race, bound=swept or mapped)
    start = rate_marks(run := playground.run)
    _train(playground, descent, csv)
    save(playground)
    rates = sweep(run, max(1, steps or run.state.step)) if swept else None
    chart = next(filter(None, mapping(run, max(1, steps or run.state.step)))) if mapped else None
    result: dict[str, Any] = {
        "status": run.status,
        "steps": run.state.step,
        "loss": run.loss,
        "parameters": dict(run.problem.point(run.state.weights)),
        "metrics": run.metrics | run.problem.final_metrics(run.state.weights),
        "optimizer": run.settings.name,
        "lr": _rate(run.settings),
        "rates": {"stable": start.stable, "best": start.best, "why": start.why},
    }
    if run.problem.scaling:
        result["original_parameters"] = dict(run.problem.original_point(run.state.weights))
    if run.problem.dataset and (found := coefficients(trained_by(playground.scenario, run))):
        result["coefficients"] = found
    result |= {"race": _standings(playground)} if race else {}
    result |= {"sweep": rates._asdict()} if rates else {}
    result |= {"sweep_map": _as_table(chart)} if chart else {}
    if as_json:
        said = [*playground.experiment.notices, *doubts_of_coefficients(run)]
        said += () if run.problem.dataset else score_in_words(run)  # a network's is in its metrics
        notes = notes_json(_notes(playground), said)
        show_json(result | {"notes": notes})
    else:
        _summarize(playground, result, rates)
        if chart:
            _show_map(chart, run.settings)


def _show_map(found: RateMap, settings: Settings) -> None:
    from backprop_tui.views.palette import Palette
    from backprop_tui.views.program.rate_map import draw_rate_map

    first = found.sweeps[0]
    rows = ", on a sample of the rows" if first.sampled else ""
    show(f"\nLoss after {count(first.steps, 'step')}{rows}: denser is higher, and × diverged")
    show(str(draw_rate_map(found, settings, min(columns(), 78), 12, Palette("none"))))


def _journey(run: Run) -> str:
    """`40 steps of sgd, lr 0.1`, and what went before if another optimizer took over."""
    settings, steps, born = run.settings.label(6, ", lr "), run.state.step, run.leg.born
    if not born:
        return f"{count(steps, 'step')} of {settings}"
    before = [leg for leg in run.legs if leg.step < born][-1]
    if before.born:
        return f"{count(steps, 'step')}, the last {steps - born:,} of {settings}"
    first = before.settings.label(6, ", lr ")
    return f"{count(born, 'step')} of {first}, then {steps - born:,} of {settings}"


def _show_parameters(point: dict[str, Any]) -> None:
    show_values(dict(list(point.items())[:_MOST_SHOWN]))
    if (more := len(point) - _MOST_SHOWN) > 0:
        show(f"  and {more:,} more, which --json prints")


def _written(playground: Playground) -> list[str]:
    """A few samples, from a model of text whose program says what it would write."""
    if not playground.scenario.text or playground.run.failure:
        return []
    from backprop_tui.scenario.text.sampling import sample

    try:
        return sample(trained_by(playground.scenario, playground.run), count=3, length=60)
    except InputError:
        return []


def _answer_name(dataset: Dataset) -> str:
    if len(dataset.classes) == 2:
        return f"the score of {dataset.classes[1]}"
    return f"the scores of {', '.join(dataset.classes[:12])}" if dataset.classes else dataset.target


def _notes(playground: Playground) -> list[Note]:
    with progress_bar("Trying cures"):
        return notes_with_cure(playground)


def _summarize(playground: Playground, result: dict[str, Any], rates: RateSweep | None) -> None:
    from backprop_tui.views.palette import Palette
    from backprop_tui.views.program.studies import sweep_chart
    from backprop_tui.views.trace import draw_losses, losses_title

    run, size = playground.run, (min(columns(), 78), 13, Palette("none"))
    status = "stopped" if run.status == "running" else run.status
    if run.failure and not run.failure.step:
        show(f"could not start, at a loss of {brief(run.loss, 6)}")
    else:
        show(f"{status} after {_journey(run)}")
        show(f"loss {brief(run.first_loss, 6)} → {brief(run.loss, 12)}")
    if written := _written(playground):
        show(f"{count(len(run.problem.start), 'parameter')}. It writes:")
        show("\n".join(f"  {text}".replace("\n", "↵") for text in written))
    elif "coefficients" not in result and run.problem.dataset and len(run.problem.start) > 100:
        show(f"{count(len(run.problem.start), 'parameter')}, which --json prints")
    elif "coefficients" not in result:
        _show_parameters(result["parameters"])
    if run.problem.scaling:
        show("In the original units of the columns:")
        _show_parameters(result["original_parameters"])
    if "coefficients" in result and run.problem.dataset:
        show(f"The coefficients of {_answer_name(run.problem.dataset)}, in the table's own units:")
        _show_parameters(result["coefficients"])
        for line in doubts_of_coefficients(run):
            show(wrapped(line))
    if not seeks_minimum(run.problem):  # otherwise its one metric is its loss
        show_values(result["metrics"])
    if (dataset := run.problem.dataset) and not run.failure:
        legend = ["test_ means on the held-out rows."] * bool(dataset.test)
        legend += ["A loss is of the scaled target."] * (dataset.units != (0, 1))
        if legend:
            show(wrapped(" ".join(legend)))
    for line in score_in_words(run):
        show(wrapped(line))
    if "pairs_test_loss" in result["metrics"]:
        show("The last is the loss of merely counting pairs of letters.")
    if stable := result["rates"]["stable"]:
        best = f", and the best is {brief(rate, 5)}" if (rate := result["rates"]["best"]) else ""
        show(f"At the start, rates below {brief(stable, 5)} are stable{best}.")
        rate = _rate(run.legs[0].settings) or 0
        if rate > stable and not playground.experiment.rate_given:
            show(f"That allows for sharper ground ahead. {brief(rate)} may do for part of the way.")
    for place, entry in enumerate(result.get("race", ()), 1):
        outcome = f"loss {brief(entry['loss'], 6)}, {entry['status']} at step {entry['steps']}"
        show(f"{place}. {entry['label']}: {outcome}")
    show_notes(_notes(playground))
    losses = run.history.losses
    if playground.scale == "auto" and 0 < 1000 * min(losses) < max(losses):  # a rise counts too
        playground.scale = "log"
    if run.state.step:
        show(f"\n{losses_title(playground)}")
        show(str(draw_losses(playground, *size, finished=True)))
    if rates:
        rows = ", on a sample of the rows" if rates.sampled else ""
        show(f"\nLoss after {count(rates.steps, 'step')}, by rate{rows}")
        show(str(sweep_chart(rates, run.settings.rate, *size)))
