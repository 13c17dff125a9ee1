"""The learning-rate slider, on a log scale, with marks for the best rate and the stable ones."""

import math

from backprop_tui.playground.state import Playground
from backprop_tui.playground.tuning import marks
from backprop_tui.text import brief
from backprop_tui.training.budget import KEY
from backprop_tui.training.marks import RateMarks, marks_work
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.palette import BOLD, Ink

_LEFT, _RIGHT = 11, 5  # the cells for the rate, and for the top of the scale
_MOST_WORK = 400_000  # beyond, no frame waits for the marks
_MOST_NODES = 2000  # beyond, second derivatives at every key would take longer than all the rest


def _marks(playground: Playground) -> RateMarks:
    problem = playground.problem
    scalar = problem.scalar
    if scalar and len(problem.graph.nodes) > _MOST_NODES:
        return RateMarks(None, None, "large formula: j finds the marks")
    if playground.predicting:
        return RateMarks(None, None, "")
    work = marks_work(playground.run)
    if work <= (_MOST_WORK if scalar else _MOST_WORK // 10):
        return marks(playground)
    if not scalar and work > KEY:
        return RateMarks(None, None, "large model: j finds the marks")
    if playground.playing:
        return RateMarks(None, None, "pause to see the marks")
    found = playground.background.result("marks", playground.cache_key, lambda: marks(playground))
    return found or RateMarks(None, None, "finding the marks…")


def _decades(playground: Playground) -> tuple[int, int]:
    """From 0.001 to 10, or further, in jumps, to hold the rate away from the low end."""
    rate = math.log10(min(max(playground.run.settings.rate, 1e-300), 1e300))
    return min(-3, 2 * math.ceil(rate / 2) - 3), max(1, 1 + 3 * math.ceil((rate - 1) / 3))


def _legend(stable: float | None, best: float | None, width: int) -> list[Span]:
    """The fullest wording that fits. Both rates have as many digits, so that their order shows."""
    legend: list[Span] = []
    wordings = [(5, "stable below")] * (width > 50 and bool(best))
    for digits, below in [*wordings, (3, "stable <"), (3, "stable"), (2, "stable")]:
        marks = (("▾", Ink.GOOD, "best", best), ("┤", Ink.BAD, below, stable))
        legend = [
            span
            for sign, ink, word, rate in marks
            if rate
            for span in ((sign, ink), (f" {word} {brief(rate, digits)}  ", Ink.DIM))
        ]
        if width_of(legend) <= width:
            break
    return legend


def rate_at(playground: Playground, x: int, width: int) -> float | None:
    """The rate under column `x`."""
    (low, high), track = _decades(playground), width - _LEFT - _RIGHT
    if not 0 <= x - _LEFT < track or track < 2 or not playground.run.settings.optimizer.has_rate:
        return None
    return float(f"{10 ** (low + (high - low) * (x - _LEFT) / (track - 1)):.2g}")


def draw_slider(playground: Playground, width: int, height: int) -> Canvas:
    """One row for the slider; a second, if there is one, says what its marks are."""
    canvas, rate = Canvas(width, height), playground.run.settings.rate
    if not playground.run.settings.optimizer.has_rate:
        words = f"{playground.run.settings.name} has no rate to set"
        canvas.put(1, 0, shorten(words, width - 2), Ink.DIM)
        return canvas
    (low, high), track = _decades(playground), max(1, width - _LEFT - _RIGHT)
    stable, best, why = _marks(playground)

    def column(value: float) -> int:
        share = (math.log10(max(value, 1e-300)) - low) / (high - low)
        return _LEFT + round(min(max(share, 0), 1) * (track - 1))

    canvas.write(1, 0, [("lr ", Ink.DIM), (brief(rate, 3), Ink.STRONG)])
    canvas.put(_LEFT, 0, "─" * track, Ink.FAINT)
    canvas.put(_LEFT + track + 1, 0, brief(10.0**high), Ink.DIM)
    canvas.put(_LEFT, 0, "━" * (column(rate) - _LEFT), Ink.ACTIVE)
    # Rates that would share a cell are parted, so that they stand in their true order.
    places, last = {rate: column(rate)}, _LEFT + track - 1
    for way in (-1, 1):
        beyond, x = (
            [mark for mark in (best, stable) if mark and (mark - rate) * way > 0],
            column(rate),
        )
        for mark in sorted(beyond, reverse=way < 0):
            x = places[mark] = way * max(way * column(mark), way * x + 1)
    if stable:
        canvas.put(min(places[stable], last + 1), 0, "┤" + "╌" * (last - places[stable]), Ink.BAD)
    if best and places[best] <= last:
        canvas.put(places[best], 0, "▾", Ink.GOOD)
    canvas.put(column(rate), 0, "●", BOLD + (Ink.BAD if stable and rate > stable else Ink.ACTIVE))
    end = canvas.write(1, 1, _legend(stable, best, width))
    lack, _, reason = why.partition(": ")
    fitting = (words for words in (why, reason, lack) if 0 < len(words) <= width - end)
    canvas.put(end, 1, next(fitting, ""), Ink.DIM)
    return canvas
