"""The learning-rate slider, on a log scale, with the best and the largest stable rate."""

import math

from backprop_tui.playground.state import Playground
from backprop_tui.playground.tuning import marks
from backprop_tui.text import brief
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.rates import RateMarks
from backprop_tui.views.canvas import Canvas, Span, shorten
from backprop_tui.views.palette import BOLD, Ink

_LEFT, _RIGHT = 11, 5  # the cells for the rate, and for the top of the scale
_MOST_NODES = 2000  # beyond, second derivatives at every key would take longer than all the rest


def _marks(playground: Playground) -> RateMarks:
    problem = playground.problem
    if isinstance(problem, FormulaProblem) and len(problem.graph.nodes) > _MOST_NODES:
        return RateMarks(None, None, "large formula: j finds the marks")
    return RateMarks(None, None, "") if playground.predicting else marks(playground)


def _decades(playground: Playground) -> tuple[int, int]:
    """From 0.001 to 10, or further, in jumps, to hold the rate."""
    rate = math.log10(min(max(playground.run.settings.rate, 1e-300), 1e300))
    return min(-3, 3 * math.floor(rate / 3)), max(1, 1 + 3 * math.ceil((rate - 1) / 3))


def rate_at(playground: Playground, x: int, width: int) -> float | None:
    """The rate under column `x`."""
    (low, high), track = _decades(playground), width - _LEFT - _RIGHT
    if not 0 <= x - _LEFT < track or track < 2:
        return None
    return float(f"{10 ** (low + (high - low) * (x - _LEFT) / (track - 1)):.2g}")


def draw_slider(playground: Playground, width: int, height: int) -> Canvas:
    """One row for the slider; a second, if there is one, says what its marks are."""
    canvas, rate = Canvas(width, height), playground.run.settings.rate
    (low, high), track = _decades(playground), max(1, width - _LEFT - _RIGHT)
    stable, best, why = _marks(playground)

    def column(value: float) -> int:
        share = (math.log10(max(value, 1e-300)) - low) / (high - low)
        return _LEFT + round(min(max(share, 0), 1) * (track - 1))

    canvas.write(1, 0, [("lr ", Ink.DIM), (brief(rate, 3), Ink.STRONG)])
    canvas.put(_LEFT, 0, "─" * track, Ink.FAINT)
    canvas.put(_LEFT + track + 1, 0, brief(10.0**high), Ink.DIM)
    canvas.put(_LEFT, 0, "━" * (column(rate) - _LEFT), Ink.ACTIVE)
    legend: list[Span] = []
    if stable:
        canvas.put(column(stable), 0, "┤" + "╌" * (_LEFT + track - 1 - column(stable)), Ink.BAD)
    if best:
        canvas.put(min(column(best), column(stable or best) - 1), 0, "▾", Ink.GOOD)
        legend += [("▾", Ink.GOOD), (f" best {brief(best, 5 if width > 50 else 3)}  ", Ink.DIM)]
    if stable:
        legend += [
            ("┤", Ink.BAD),
            (f" stable {'below' if width > 44 else '<'} {brief(stable, 3)}  ", Ink.DIM),
        ]
    canvas.put(column(rate), 0, "●", BOLD + (Ink.BAD if stable and rate > stable else Ink.ACTIVE))
    end = canvas.write(1, 1, legend)
    if width - end > 12:
        canvas.put(end, 1, shorten(why, width - end - 1), Ink.DIM)
    return canvas
