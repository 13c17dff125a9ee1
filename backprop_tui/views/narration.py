"""The words under the graph, the status line, and the row of keys."""

import re
from collections.abc import Sequence
from functools import lru_cache

from backprop_tui.explain.diagnoses.diagnosis import Diagnosis
from backprop_tui.explain.note import Note
from backprop_tui.playground.state import Playground
from backprop_tui.playground.trials import notes_so_far
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.text import brief, number, percent_right
from backprop_tui.training.budget import KEY, seeks_minimum
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.palette import BOLD, Ink, series, signed

_NAME = re.compile(
    r"[A-Z][A-Za-z, -]{1,24}|Diverged at step [\d,]+"
)  # most notes begin with their own
_GOOD_NEWS = ("converged",)
_STUCK = ("plateau", "saddle", "maximum", "overshoot", "no-minimum", "poor-fit")
_CONVERGED = ("✓ converged", Ink.GOOD + BOLD)
_ALARMS = ("divergence", "not-finite")


def note_spans(note: Note) -> list[Span]:
    ink = (
        Ink.GOOD if note.kind in _GOOD_NEWS else Ink.BAD if note.kind in _ALARMS else Ink.PARAMETER
    )
    name, colon, rest = note.text.partition(": ")
    if not colon or not _NAME.fullmatch(name):
        name, rest = note.kind.replace("-", " ").capitalize(), note.text
    spans: list[Span] = [(f"{name}: ", ink + BOLD), rest]
    if note.cure or isinstance(note, Diagnosis):  # in play, its cures have not been tried yet
        words = " does that." if note.cure else " tries cures."
        spans += [(" X", Ink.ACTIVE + BOLD), (_unbroken(words), Ink.DIM)]
    return spans


def _ranking(playground: Playground) -> list[Span]:
    spans: list[Span] = [("Ranking:", Ink.STRONG)]
    for place, (k, rival) in enumerate(playground.experiment.ranking(), 1):
        run = rival.run
        result = "diverged" if run.failure else number(run.loss)
        result += f" in {run.state.step:,} steps" if run.status == "converged" else ""
        spans += [
            (f"  {place}.\u00a0", Ink.DIM),
            (_unbroken(playground.experiment.labels[k]), series(k)),
        ]
        spans.append(_unbroken(f": {result}"))
    return spans


def _unbroken(text: str) -> str:
    return text.replace(" ", "\u00a0")


def narration(playground: Playground) -> list[Span]:
    """The walk's present step; outside it, the latest news and then the diagnoses."""
    if playground.position is not None and (step := present_step(playground)):
        acts, place = present_walk(playground).acts, playground.position
        counter = f"{place - acts.index(step.act) + 1}/{acts.count(step.act)}"
        if playground.selection.forward_mode:
            counter = f"{place + 1}/{len(acts)}"
        headline: list[Span] = [(step.headline, Ink.STRONG)]
        if step.carry and isinstance(step.carry.contribution, float):
            start, equals, result = step.headline.rpartition(" = ")
            headline = [
                (start + equals, Ink.STRONG),
                (result, BOLD + signed(step.carry.contribution)),
            ]
        return [(f"{counter}  ", Ink.DIM), *headline, "\n", step.reason]
    lines: list[list[Span]] = [[playground.message]] if playground.message else []
    if playground.problem.scaling:
        point = playground.problem.original_point(playground.run.state.weights)
        values = ", ".join(f"{name}={brief(x, 6)}" for name, x in point.items())
        lines.append([("In the original units: ", Ink.DIM), values])
    if playground.experiment.rivals and playground.run.state.step:
        lines.append(_ranking(playground))
    if not playground.predicting:
        lines += [note_spans(note) for note in notes_so_far(playground)]
    if not lines and playground.playing:
        lines = [[("Descending. Space pauses, [ and ] set the speed, + and - the rate.", Ink.DIM)]]
    return [span for line in lines for span in ("\n", *line)][1:]


def _may_be_stuck(playground: Playground) -> bool:
    """Level ground is not always the bottom."""
    return playground.detail == "none" or any(x.kind in _STUCK for x in notes_so_far(playground))


def draw_status(playground: Playground, width: int) -> Canvas:
    canvas, run = Canvas(width, 1, Ink.PANEL), playground.run
    x = 1
    readouts = (
        ("step", str(run.state.step), 5),
        ("loss", number(playground.loss, 4), 9),
        ("lr", brief(run.rate, 5) if run.settings.optimizer.has_rate else "none", 7),
    )
    for word, value, room in readouts[:2] if playground.newcomer else readouts:
        value = value.ljust(room if width >= 60 else 0)
        x = canvas.write(x, 0, [(f"{word} ", Ink.DIM), (value, Ink.STRONG), " "])
    schedule = "" if run.settings.schedule == "constant" else f", {run.settings.schedule}"
    if not playground.newcomer:
        x = canvas.put(x, 0, run.settings.name + schedule, Ink.TEXT)
    state: list[Span] = []
    for metric, word in (("test_accuracy", "held-out"), ("train_accuracy", "accuracy")):
        if not seeks_minimum(playground.problem) and metric in playground.metrics:
            right = percent_right(playground.metrics[metric])
            x = canvas.write(x + 2, 0, [(f"{word} ", Ink.DIM), right])
            break
    for metric, word in (("test_rmse", "held-out RMSE"), ("train_rmse", "RMSE")):
        if playground.problem.encoding and metric in playground.metrics:
            error = brief(playground.metrics[metric], 3)
            x = canvas.write(x + 2, 0, [(f"{word} ", Ink.DIM), error])
            break
    if playground.scenario.text:
        held_out = number(playground.metrics["test_loss"])
        x = canvas.write(x + 2, 0, [("held-out ", Ink.DIM), held_out])
    # In play these are from the last measure, which for a large model may be seconds old.
    slow = playground.scenario.text or (
        playground.problem.dataset and playground.problem.work > KEY
    )
    if slow and playground.playing and run.history.measures:
        x = canvas.put(x + 1, 0, f"at step {run.history.measures[-1].step}", Ink.DIM)
    if playground.playing:
        state = [(f"▶ {brief(playground.speeds[playground.subject], 6)}/s", Ink.ACTIVE + BOLD)]
    elif playground.background.laboring:
        state = [("working: ", Ink.DIM), ("esc", Ink.ACTIVE + BOLD), (" stops", Ink.DIM)]
        state = state if x + 3 + width_of(state) <= width else [("working…", Ink.DIM)]
    elif run.status == "diverged":
        started = run.failure and run.failure.step
        state = [("✗ diverged" if started else "✗ not finite", Ink.BAD + BOLD)]
    elif run.status == "converged" and not playground.predicting:
        state = [("at rest", Ink.DIM) if _may_be_stuck(playground) else _CONVERGED]
    else:
        state = [("paused", Ink.DIM)]
    canvas.write(max(x + 2, width - width_of(state) - 1), 0, state)
    return canvas


def draw_keys(keys: Sequence[tuple[str, str]], width: int, kept: int = 2) -> Canvas:
    """As many keys as fit, from the first. The last `kept` are always there."""
    spans = [[(key, Ink.ACTIVE + BOLD), (f" {label}  ", Ink.DIM)] for key, label in keys]
    canvas, tail = Canvas(width, 1), [span for pair in spans[len(spans) - kept :] for span in pair]
    x, end = 1, max(0, width - width_of(tail) + 1)
    for pair in spans[: len(spans) - kept]:
        if x + width_of(pair) > end + 1:
            break
        x = canvas.write(x, 0, pair)
    canvas.write(end, 0, tail)
    return canvas


def draw_banner(playground: Playground, width: int) -> Canvas:
    """The top row of a tall screen: the name, and the formula or what the scenario is about."""
    canvas, scenario = Canvas(width, 1, Ink.PANEL), playground.scenario
    x = canvas.put(1, 0, "backprop-tui", Ink.ACTIVE + BOLD) + 2
    text = _in_one_row(scenario.loss or "", scenario.title, width - x - 1)
    canvas.put(x, 0, text or shorten(scenario.about, width - x - 1), Ink.DIM)
    return canvas


@lru_cache(maxsize=1)
def _in_one_row(program: str, title: str, width: int) -> str:
    """The whole program if it fits, and else its title and its last line."""
    bare = (line.partition("#")[0].rstrip() for line in program.strip().splitlines())
    lines = list(filter(None, bare))
    text = "; ".join(lines)
    if len(lines) > 1 and (len(text) > width or any(line[0].isspace() for line in lines)):
        text = " · ".join(filter(None, [title, f"… {lines[-1].strip()}"]))
    return shorten(text, width)
