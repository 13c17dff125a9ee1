"""What goes wrong in networks in particular: a name, the numbers that show it, and cures to try."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from backprop_tui.explain.diagnoses.cures import lower_rates, setting
from backprop_tui.explain.diagnoses.diagnosis import Cure, Diagnosis
from backprop_tui.explain.diagnoses.overfitting import overfitting
from backprop_tui.explain.layers.survey import Survey
from backprop_tui.explain.note import Note
from backprop_tui.text import count, number
from backprop_tui.training.run import Run
from backprop_tui.training.scores import size_of

_TRIAL_STEPS = 400
_RECENT = 48
_STEEP = 300
"""Sizes that change by more than this factor across the hidden layers are not level."""
_SYMPTOMS = ("plateau", "crawling", "saddle", "maximum", "converged")
"""General notes that a cause in the network explains better."""
_TOO_BOLD = ("divergence", "not-finite", "overshoot")


class Dials(NamedTuple):
    """How a `[model]` is set. A typed program has no dials, so its cures are the optimizer's."""

    activation: str
    normalization: str
    start: str
    suited_start: str


def network_notes(
    run: Run, survey: Survey, general: list[Note], dials: Dials | None = None
) -> list[Note]:
    """The most urgent first, with those of the `general` notes that no cause here explains."""
    network = survey.network
    causes = [
        *_symmetry(survey, dials),
        *_sizes(run, survey, dials),
        *_idle_units(run, survey, dials),
        *_linear(run, survey, dials),
        *_narrow(run, survey, dials),
    ]
    if not any(note.kind in _TOO_BOLD for note in general):
        general = [*general, *_thrown(run, survey, causes)]
    # With no hidden layer the loss is a bowl, and where it is level it is at its lowest.
    unsaid = _SYMPTOMS if causes else ("plateau",) if network.linear else ()
    # What was wrong from the start explains the rest. Otherwise a rate that is too high does.
    inborn = {"symmetry", "bad-scale"}
    if run.state.step <= 5 and (dials.start != dials.suited_start if dials else not run.state.step):
        inborn.add("exploding")
    notes = [*causes, *(note for note in general if note.kind not in unsaid), *overfitting(run)]
    if any(note.kind == "dead-units" for note in notes):  # they are why no gradient passes
        notes.sort(key=lambda note: note.kind == "vanishing")
    return sorted(notes, key=lambda note: (note.kind not in inborn, note.kind not in _TOO_BOLD))


def _diagnosis(kind: str, text: str, *cures: Iterable[Cure]) -> Note:
    candidates = tuple(chain(*cures))
    return Diagnosis(kind, text, candidates=lambda: candidates, steps=_TRIAL_STEPS)


def _fresh_start(dials: Dials | None) -> Iterator[Cure]:
    if dials:
        start = dials.suited_start
        yield setting(f"Start again, with start = {start}.", f"model.start={start}")


def _activations(dials: Dials | None, *names: str) -> Iterator[Cure]:
    for name in names:
        if dials and name != dials.activation:
            yield setting(f"Use {name}.", f"model.activation={name}")


def _normalization(dials: Dials | None) -> Iterator[Cure]:
    for kind in ("layer", "batch") if dials and dials.normalization == "none" else ():
        yield setting(f"Use {kind} normalization.", f"model.normalization={kind}")


def _gentler(run: Run) -> Iterable[Cure]:
    return islice(lower_rates(run, again=True), 4 if run.state.step else 0)


def _thrown(run: Run, survey: Survey, causes: list[Note]) -> Iterator[Note]:
    """Steps that throw units onto their flat ends are the cause, also in a lull of the loss."""
    first = run.first_loss
    if not any(note.kind == "saturation" for note in causes) or not 0 < first / 2 < run.loss:
        return
    worst = max(run.history.latest(_RECENT), key=lambda state: state.loss)
    measured = (measure.metrics["train_loss"] for measure in run.history.measures)
    peak = max(run.loss, run.problem.metrics(worst.weights)["train_loss"], *measured)
    if peak > 2 * first and Survey(survey.problem, run.history.first.weights).saturated < 0.3:
        text = f"Overshoot: the steps went too far, and took the loss from {number(first)} "
        text += f"up to {number(peak)}."
        yield Diagnosis(
            "overshoot", text, candidates=lambda: lower_rates(run, again=True), goal=first
        )


def _symmetry(survey: Survey, dials: Dials | None) -> Iterator[Note]:
    # Twins in a later layer come of twins in the first.
    layer = next((k for k in survey.hidden if survey.network.widths[k] > 1), None)
    if layer and survey.distinct(layer) == 1 and survey.learn_alike(layer):
        units = "filters" if layer in survey.network.convolutions else "units"
        text = f"All {survey.network.widths[layer]:,} {units} of layer {layer} have the same "
        text += "weights, so they get the same gradient and act as one."
        yield _diagnosis("symmetry", text, _fresh_start(dials))


def _started_large(run: Run, survey: Survey) -> bool:
    """A loss that is a sum over the rows is large with good reason."""
    large = run.history.first.loss > 10 and run.loss > 3 and survey.ratios[1] <= _STEEP
    if not large or size_of(survey.activations[-1]) <= 3 or not survey.averages:
        return False
    first = size_of(Survey(survey.problem, run.history.first.weights).activations[-1])
    return first > max(3, size_of(survey.activations[-1]) / 2)  # or else the steps made them so


def _sizes(run: Run, survey: Survey, dials: Dials | None) -> Iterator[Note]:
    if not survey.network.stacked:
        return
    if _started_large(run, survey):
        size = number(size_of(survey.activations[-1]), 2)
        text = f"The weights started too large: the outputs' size is {size}, not about 1."
        yield _diagnosis("bad-scale", text, _fresh_start(dials), _normalization(dials))
    if len(survey.hidden) < 2 or 1 / _STEEP <= survey.ratios[1] <= _STEEP:
        return
    (first, last), depth = survey.gradient_ends_on_all(), len(survey.hidden)
    change = f"from {number(last, 2)} at layer {depth} to {number(first, 2)} at layer 1"
    if 0 < first < last / _STEEP:
        yield _diagnosis(
            "vanishing",
            f"Going back, an example's gradient shrinks {change}.",
            _activations(dials, "tanh", "relu") if survey.using("sigmoid") else (),
            _fresh_start(dials),
            _normalization(dials),
        )
    # A gradient of exactly 0 at the last hidden layer was cut off, and has not grown.
    elif first > _STEEP * last > 0 or not math.isfinite(first):
        text = f"Going back, the gradient grows {change}."
        yield _diagnosis(
            "exploding", text, _fresh_start(dials), _normalization(dials), _gentler(run)
        )


def _idle_units(run: Run, survey: Survey, dials: Dials | None) -> Iterator[Note]:
    widths, relus = survey.network.widths, survey.using("relu")
    total = sum(widths[layer] for layer in relus)

    def whole(dead: list[int]) -> list[int]:
        return [layer for layer in relus if dead[layer] == widths[layer]]

    def many(dead: list[int]) -> bool:
        return bool(whole(dead)) or sum(dead) > 0.4 * total

    if relus and many(survey.dead_counts) and many(dead := survey.dead_on_all()):
        which = f", among them all of layer {whole(dead)[0]}" if whole(dead) else ""
        sliding = set(relus).intersection(survey.network.convolutions)
        units = count(total, "ReLU")
        if sliding:
            units = count(total, "filter") + " and units" * (len(sliding) < len(relus))
        some = len(survey.examined) < len(survey.data.train)
        none = f"None of {len(survey.examined):,} examples" if some else "No example"
        text = f"{none} activates {sum(dead):,} of the {units}{which}, "
        text += "so no gradient reaches them."
        yield _diagnosis("dead-units", text, _gentler(run), _activations(dials, "leaky_relu"))
    # A network that has learned its classes is sure of them, and saturates with good reason.
    suspected = survey.saturated > 0.6 and run.loss > 0.3 and not any(_narrow(run, survey, dials))
    if suspected and survey.averages and (share := survey.saturated_on_all()) > 0.6:
        names = [name for name in ("tanh", "sigmoid") if survey.using(name)]
        every = len(survey.using(*names)) == len(survey.hidden)
        text = f"{share:.0%} of the {'' if every else 'squashed '}activations lie on a flat end of "
        text += f"{' or '.join(names)}, and pass almost no gradient."
        yield _diagnosis("saturation", text, _fresh_start(dials), _gentler(run))


def _linear(run: Run, survey: Survey, dials: Dials | None) -> Iterator[Note]:
    network = survey.network
    if not (network.linear and network.stacked):
        return
    if survey.hidden:
        text = f"With no activation, {count(len(survey.hidden), 'hidden layer')} and the output "
        text += "layer multiply out to one matrix, which can only draw straight lines."
        yield _diagnosis("linear", text, _activations(dials, "tanh", "relu"))
    elif run.state.step >= 200 and run.metrics.get("train_accuracy", 1) < 0.7:
        text = f"With no hidden layer, it gets {run.metrics['train_accuracy']:.0%} of "
        text += "the training rows right."
        cures = (
            setting(f"Add a hidden layer of {units} units.", f"model.hidden=[{units}]")
            for units in (8, 32)
        )
        yield _diagnosis("linear", text, cures if dials else ())


def _narrow(run: Run, survey: Survey, dials: Dials | None) -> Iterator[Note]:
    """A first layer of one or two units sees the data only across as many straight lines."""
    network, widths = survey.network, survey.network.widths
    narrow = network.chained and survey.hidden and not network.linear and widths[1] <= 2
    if narrow and run.state.step >= 500 and (right := run.metrics.get("train_accuracy", 1)) < 0.9:
        text = f"With {count(widths[1], 'unit')} in layer 1, it gets {right:.0%} of the training "
        text += "rows right. Each of those draws one straight line."
        wider = ",".join(str(max(8, units)) for units in widths[1:-1])
        cure = setting("Use 8 units.", f"model.hidden=[{wider}] model.repeat=1")
        yield _diagnosis("narrow", text, [cure] if dials else [])
