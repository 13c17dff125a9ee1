"""The loss by step, by rate, and by rate and momentum."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from backprop_tui.autodiff.graph import Array
from backprop_tui.figures.style import (
    DASHES,
    Look,
    Moment,
    color,
    legend,
    log_ticks,
    run_names,
    words,
)
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief
from backprop_tui.training.rates import mapping, sweep
from backprop_tui.views.palette import BANDS, Ink, Palette, band, series
from backprop_tui.views.program.rate_map import heights, lowest, present
from backprop_tui.views.program.studies import loss_after, sweep_steps
from backprop_tui.views.trace import changes, loss_lines, losses_name

_MOST_DOTS = 40
_LARGEST = 1e150


def _scale(axes: Axes, values: Array, log: bool) -> None:
    """The y axis, for all of `values` that it can show."""
    values = values[np.isfinite(values)].clip(-_LARGEST, _LARGEST)
    if log and (values > 0).any():
        shown = values[values > 0].clip(1 / _LARGEST)
        margin = max(1.2, float(shown.max() / shown.min()) ** 0.04)
        axes.set(yscale="log", ylim=(shown.min() / margin, shown.max() * margin))
        log_ticks(axes.yaxis)
    else:
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        margin = max((high - low) / 25, 1e-9 * abs(high)) if high > low else abs(high) / 10 or 1.0
        axes.set_ylim(low - margin, high + margin)
    axes.grid(axis="y")


def draw_trace(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    run, names = playground.run, run_names(playground)
    lines = loss_lines(playground, names)
    _scale(axes, np.concatenate([line.ys for line in lines]), playground.log_scale)
    first, last = run.history.first.step, max(int(np.max(line.xs)) for line in lines)
    margin = max(1, last - first) / 50
    axes.set(xlabel="step", ylabel="loss", xlim=(first - margin, max(last, first + 1) + margin))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda step, _: f"{step:,.0f}"))
    axes.set_title(losses_name(playground) + ", until it diverged" * bool(run.failure))
    for rule in changes(run):
        ink = color(palette, rule.ink)
        axes.axvline(rule.at, color=ink, linewidth=0.8, linestyle=DASHES[2])
        axes.text(
            rule.at, 0.99, f" {words(rule.label)} ", color=ink, size=8.5, va="top",
            ha="right" if rule.at > first + 0.75 * (last - first) else "left",
            transform=axes.get_xaxis_transform(), clip_on=True,
        )  # fmt: skip
    looks: list[Look] = [
        {"color": color(palette, line.ink), "linestyle": DASHES[k % len(DASHES)]}
        | {"marker": "o" if np.size(line.xs) <= _MOST_DOTS else "", "markersize": 3}
        | ({"linewidth": 0.8} if line.label == "batches" else {})
        for k, line in enumerate(lines)
    ]
    legend(
        axes,
        [(Line2D([], [], **look), line.label) for look, line in zip(looks, lines, strict=True)],
    )

    def moment(now: Playground) -> list[Artist]:
        drawn: list[Artist] = []
        for line, look in zip(loss_lines(now, names), looks, strict=True):
            xs, ys = now.run.history.evenly() if line.label == "batches" else (line.xs, line.ys)
            drawn += axes.plot(xs, np.clip(ys, -_LARGEST, _LARGEST), **look)
        return drawn

    return moment


def _by_rate(axes: Axes, low: float, high: float) -> None:
    axes.set(xscale="log", xlim=(low, high), xlabel="rate")
    log_ticks(axes.xaxis)


def draw_sweep(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    run = playground.run
    found = sweep(run, sweep_steps(playground))
    losses = np.clip(found.losses, -_LARGEST, _LARGEST)
    _scale(axes, losses, not (losses < 0).any())
    _by_rate(axes, found.rates[0], found.rates[-1])
    (line,) = axes.plot(found.rates, losses, color=color(palette, series(0)), marker=".")
    now = axes.axvline(run.settings.rate, color=color(palette, Ink.PARAMETER), linestyle=DASHES[2])
    axes.set(
        ylabel="loss", title=loss_after(found) + ", up to divergence" * bool(np.isnan(losses[-1]))
    )
    legend(axes, [(line, run.settings.name), (now, f"rate {brief(run.settings.rate)}")])
    return lambda now: []


def draw_sweep_map(axes: Axes, playground: Playground, palette: Palette, still: bool) -> Moment:
    found = next(filter(None, mapping(playground.run, sweep_steps(playground))))
    rates, losses = np.array(found.sweeps[0].rates), np.array([row.losses for row in found.sweeps])
    half, gap = np.sqrt(rates[1] / rates[0]), found.momenta[1] / 2
    edges = np.append(rates / half, rates[-1] * half), np.append(found.momenta, 1.0) - gap
    shades = ListedColormap([color(palette, band(k)) for k in range(BANDS)])
    faint, ranked = color(palette, Ink.FAINT), heights(losses)
    mesh = axes.pcolormesh(*edges, ranked, cmap=shades, vmin=0, vmax=1, rasterized=True)
    _by_rate(axes, edges[0][0], edges[0][-1])
    axes.set(ylabel=found.key, title=f"{loss_after(found.sweeps[0])} of {found.optimizer}")
    axes.patch.set(hatch="////", edgecolor=faint)
    entries: list[tuple[Artist, str]] = [(Patch(fill=False, hatch="////", color=faint), "diverged")]
    if best := lowest(found):
        bar = axes.figure.colorbar(mesh, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
        shares = np.linspace(0, 1, 6)
        levels = np.nanquantile(losses, shares, method="nearest")
        bar.set_ticks(shares.tolist(), labels=[brief(level, 2) for level in levels.tolist()])
        bar.ax.set_title("loss", size=9)
        (star,) = axes.plot(*best[:2], "*", color=color(palette, Ink.MARK), markersize=10)
        entries.append((star, "lowest"))
    if place := present(found, playground.run.settings):
        (dot,) = axes.plot(*place, "o", color=color(palette, Ink.PARAMETER))
        entries.append((dot, "this run"))
    legend(axes, entries)
    return lambda now: []
