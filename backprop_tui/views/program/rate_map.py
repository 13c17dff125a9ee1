"""The sweep as a map: the loss that each rate reaches with each momentum."""

import math

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.text import brief
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.rates import RateMap
from backprop_tui.views.canvas import Canvas, Span, width_of
from backprop_tui.views.palette import BANDS, BOLD, Ink, Palette, band
from backprop_tui.views.picture import half_blocks, halves, marked
from backprop_tui.views.shading import pixel_rows

_LEFT = 5


@np.errstate(all="ignore")
def heights(losses: Array) -> Array:
    """From 0 at the lowest loss to 1: by rank, so that any scale and sign shows its shape."""
    finite = np.isfinite(losses)
    rounded = np.array([float(f"{loss:.9g}") for loss in losses[finite]])
    ranked = np.full(losses.shape, np.nan)
    ranked[finite] = np.sort(rounded).searchsorted(rounded) / max(1, len(rounded))
    return ranked


def lowest(found: RateMap) -> tuple[float, float, float] | None:
    """The rate and the momentum that reach the lowest loss, and that loss."""
    losses = np.array([sweep.losses for sweep in found.sweeps])
    if not np.isfinite(losses).any():
        return None
    row, column = divmod(int(np.nanargmin(losses)), losses.shape[1])
    return found.sweeps[0].rates[column], found.momenta[row], float(losses[row, column])


def present(found: RateMap, settings: Settings) -> tuple[float, float] | None:
    """The run's own rate and momentum, if the map holds runs like it."""
    if settings.name == "sgd":
        return settings.rate, 0.0
    alike = settings.name == found.optimizer
    return (settings.rate, settings.constants[found.key]) if alike else None


def _nearest(length: int, pixels: int) -> np.ndarray:
    return np.rint(np.linspace(0, length - 1, pixels)).astype(int)


def _picture(ranked: Array, width: int, height: int, palette: Palette) -> Canvas:
    rows = pixel_rows(palette)
    pixels = ranked[::-1][_nearest(len(ranked), rows * height)][:, _nearest(ranked.shape[1], width)]
    failed, shares = np.isnan(pixels), np.nan_to_num(pixels)
    if rows == 2:
        inks = band(0) + (BANDS * shares**0.6).astype(int)
        canvas = half_blocks(np.where(failed, Ink.PAPER, inks), palette)
        return marked(canvas, np.logical_and(*halves(failed, True)), "×")
    canvas = Canvas(width, height)
    canvas.fill(" ░▒▓█" if palette.colored else " .:+#", (5 * shares**0.6).astype(int))
    canvas.ink[:] = Ink.FAINT
    return marked(canvas, failed, "×")


def draw_rate_map(
    found: RateMap, settings: Settings, width: int, height: int, palette: Palette
) -> Canvas:
    canvas, across, down = Canvas(width, height), width - _LEFT, height - 2
    if across < 8 or down < 2:
        return canvas
    rates, top = found.sweeps[0].rates, found.momenta[-1]
    ranked = heights(np.array([sweep.losses for sweep in found.sweeps]))
    canvas.paste(_picture(ranked, across, down, palette), _LEFT, 1)

    def column(rate: float) -> int:
        share = math.log(max(rate, rates[0]) / rates[0]) / math.log(rates[-1] / rates[0])
        return _LEFT + round(min(share, 1) * (across - 1))

    def row(momentum: float) -> int:
        return down - round(min(momentum / top, 1) * (down - 1))

    for momentum in (0.5, 0.0, top):
        canvas.put(0, row(momentum), brief(momentum, 2).rjust(_LEFT - 1), Ink.DIM)
    free = 0
    for power in range(math.ceil(math.log10(rates[0]) - 1e-9), int(math.log10(rates[-1]) // 1) + 1):
        text = brief(10.0**power)
        x = column(10.0**power) - len(text) // 2
        if x >= free and x + len(text) < width - 4:
            free = canvas.put(x, height - 1, text, Ink.DIM) + 1
    canvas.put(width - 4, height - 1, "rate", Ink.DIM)
    name = found.key if found.optimizer == "momentum" else f"{found.optimizer}'s {found.key}"
    legends: list[list[Span]] = [[(name, Ink.DIM)]]
    if now := present(found, settings):
        canvas.put(column(now[0]), row(now[1]), "●", Ink.PARAMETER + BOLD)
    if best := lowest(found):
        canvas.put(column(best[0]), row(best[1]), "★", Ink.MARK + BOLD)
        where = f"lr {brief(best[0], 2)}, {brief(best[1], 2)}"
        for words in (where, f"loss {brief(best[2], 2)} at {where}"):
            legends.append([*legends[0], ("  ★ ", Ink.MARK + BOLD), words])
    canvas.write(
        1, 0, [spans for spans in legends if width_of(spans) < width or len(spans) < 2][-1]
    )
    return canvas
