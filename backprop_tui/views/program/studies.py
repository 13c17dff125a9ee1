"""Studies beside the trace: the loss by rate and by momentum, and the cost of each mode."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from backprop_tui.explain.steps import Sheet
from backprop_tui.playground.state import Playground
from backprop_tui.text import count
from backprop_tui.training.budget import KEY
from backprop_tui.training.cost import Cost, cost_table, opposite_table, own_operations
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.rates import (
    RateMap,
    RateSweep,
    mapping,
    step_work,
    sweep,
    sweeping,
    with_momentum,
)
from backprop_tui.training.run import Run
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart import Rule, Series, draw_chart
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.prose import draw_sentence
from backprop_tui.views.sheet import draw_sheet
from backprop_tui.views.trace import above_slider
from backprop_tui.views.view import Draw, View

SWEEP_STEPS = 30
_RATES = 41  # of a usual sweep
_MODES = ("reverse", "forward", "numeric")


def sweep_steps(playground: Playground) -> int:
    return min(playground.scenario.steps or SWEEP_STEPS, 200)


def _has_rate(playground: Playground) -> bool:
    return playground.run.settings.optimizer.has_rate


def loss_after(found: RateSweep) -> str:
    return f"{'Sampled loss' if found.sampled else 'Loss'} after {count(found.steps, 'step')}"


def _question(run: Run, settings: Settings) -> object:
    """A sweep holds for every rate of a decade."""
    return run, replace(settings, lr=None), math.floor(math.log10(settings.rate or 1))


def _sweep(playground: Playground) -> RateSweep | None:
    """Of as many steps as the scenario names. All but a light one are made between keys."""
    run, steps = playground.run, sweep_steps(playground)
    if run.problem.scalar and _RATES * steps * step_work(run.problem, run.settings) <= KEY:
        return sweep(run, steps)
    key = _question(run, run.settings)
    return playground.background.want("sweep", key, lambda: sweeping(run, steps))


def _sweep_title(playground: Playground) -> str:
    return f"{loss_after(found)}, by rate" if (found := _sweep(playground)) else "Loss by rate"


def _draw_sweep(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    if found := _sweep(playground):
        return sweep_chart(found, playground.run.settings.rate, width, height, palette)
    return draw_sentence("Trying each rate…", width, height)


def sweep_chart(found: RateSweep, rate: float, width: int, height: int, palette: Palette) -> Canvas:
    losses = [loss for loss in found.losses if loss == loss]
    return draw_chart(
        [Series(found.rates, found.losses, series(0))], width, height, palette,
        log_x=True, log_y=min(losses, default=0) >= 0, x_range=(found.rates[0], found.rates[-1]),
        rules=[Rule(rate, "now", Ink.PARAMETER)], x_label="rate",
    )  # fmt: skip


def _map(playground: Playground) -> RateMap | None:
    run, steps = playground.run, sweep_steps(playground)
    key = _question(run, with_momentum(run.settings)[0])
    return playground.background.want("sweep map", key, lambda: mapping(run, steps))


def _map_title(playground: Playground) -> str:
    found = _map(playground)
    return f"{loss_after(found.sweeps[0])}, as a map" if found else "Loss by rate and momentum"


def _draw_map(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    from backprop_tui.views.program.rate_map import draw_rate_map

    if found := _map(playground):
        return draw_rate_map(found, playground.run.settings, width, height, palette)
    return draw_sentence("Trying each rate and momentum…", width, height)


def cost_sheet(costs: Sequence[Cost], counted: str, ratio: bool = False) -> Sheet:
    header = (counted, *_MODES, *["forward/reverse"] * ratio)
    rows = [
        (*(f"{getattr(cost, column):,}" for column in (counted, *_MODES)), *[_ratio(cost)] * ratio)
        for cost in costs
    ]
    return Sheet(header, rows)


def _ratio(cost: Cost) -> str:
    return f"{cost.ratio:,.1f}" if cost.ratio >= 1 else f"1/{1 / cost.ratio:,.1f}"


def cost_chart(
    costs: Sequence[Cost], counted: str, width: int, height: int, palette: Palette
) -> Canvas:
    sizes = [getattr(cost, counted) for cost in costs]
    lines = [
        Series(sizes, [getattr(cost, mode) for cost in costs], series(k), mode)
        for k, mode in enumerate(_MODES)
    ]
    return draw_chart(lines, width, height, palette, log_x=True, log_y=True, x_label=counted)


def _cost_view(counted: str) -> Draw:
    def draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
        costs = cost_table() if counted == "inputs" else opposite_table()
        sheet, problem = cost_sheet(costs, counted), playground.problem
        if counted == "inputs":
            own = (f"{own_operations(problem, mode):,}" for mode in _MODES)
            sheet = Sheet(sheet.header, [*sheet.rows, ("yours", *own)])
        canvas, rows = Canvas(width, height), len(sheet.rows) + 1
        canvas.paste(draw_sheet(sheet, width, min(rows, height)), 0, 0)
        if height - rows >= 5:
            canvas.paste(cost_chart(costs, counted, width - 1, height - rows, palette), 0, rows)
        return canvas

    return draw


SWEEP = above_slider(
    "sweep",
    _sweep_title,
    "A run from the start at each of many rates. The curve ends where runs diverge.",
    _draw_sweep,
    _has_rate,
)
SWEEP_MAP = above_slider(
    "sweep-map",
    _map_title,
    "A run from the start for each rate and momentum, shaded as the landscape is by the loss that "
    "it reaches. ★ is the lowest, ● is the present setting, and × marks runs that diverge.",
    _draw_map,
    _has_rate,
)
COST = View(
    "cost", "trace", "Operations for a gradient",
    "What a gradient of sin(x1)*x2 + sin(x2)*x3 + … costs in each mode, as its inputs grow.",
    _cost_view("inputs"),
)  # fmt: skip
OUTPUTS = View(
    "outputs", "trace", "Operations, with one input",
    "The opposite case, sin(x), sin(2x), …: with one input and many outputs, forward mode wins.",
    _cost_view("outputs"),
)  # fmt: skip
