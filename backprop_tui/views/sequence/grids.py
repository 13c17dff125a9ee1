"""Maps with the words along the bottom: attention, and an LSTM's gates and memory."""

from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.explain.sentences.reading import attention
from backprop_tui.playground.sequence.in_view import has, now, reading_at, sentence
from backprop_tui.playground.state import Playground
from backprop_tui.views.canvas import Canvas, codes
from backprop_tui.views.palette import Ink, Palette, series
from backprop_tui.views.sequence import lanes
from backprop_tui.views.sequence.reach import along, cursor
from backprop_tui.views.shading import draw_pixels, pixel_rows, spread
from backprop_tui.views.view import View

_GUTTER, _WIDEST = 10, 7
_RAMP = codes("·░▒▓█")
_SHARE_STEPS = (0.04, 0.15, 0.4, 0.75)
_BARS = codes(" ▁▂▃▄▅▆▇█")


class _Along:
    """Words as columns: several columns to a word, or several words to a column."""

    def __init__(self, playground: Playground, width: int) -> None:
        self.words, self.cursor = sentence(playground).spelled, cursor(playground)
        length, room = len(self.words), max(1, width - _GUTTER)
        self.wide = min(_WIDEST, max(1, room // length))
        self.starts = np.unique(np.arange(min(room, length)) * length // min(room, length))
        self.width = len(self.starts) * self.wide

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1).repeat(self.wide, axis=-1)

    def means(self, values: Array) -> Array:
        return self.sums(values) / self.sums(np.ones(len(self.words)))

    def column(self, place: int) -> int:
        return _GUTTER + (int(self.starts.searchsorted(place, "right")) - 1) * self.wide

    def draw_axis(self, canvas: Canvas, y: int) -> None:
        """As many words as can stand under their own columns, or the cursor's alone."""
        last, free = len(self.words) - 1, 0
        canvas.put(_GUTTER - 5, y, "word", Ink.DIM)
        if self.cursor is not None:
            canvas.put(self.column(self.cursor), y, "▲", Ink.ACTIVE)
            x, text = self.column(self.cursor) + 1, self.words[self.cursor]
            canvas.put(
                x if x + len(text) < canvas.width else x - len(text) - 1, y, text, Ink.ACTIVE
            )
            return
        labels = [(self.column(k), word[: self.wide - 1]) for k, word in enumerate(self.words)]
        if self.wide < 4:
            end, step = _GUTTER + self.width - len(str(last + 1)), 10 if last < 100 else 100
            ticks = [(self.column(k - 1), str(k)) for k in range(step, last, step)]
            ticks = [(x, text) for x, text in ticks if x + len(text) + 1 < end]
            labels = [(_GUTTER, self.words[0]), *ticks, (end, str(last + 1))]
        for x, text in labels:
            if x >= free:
                free = canvas.put(x, y, text, Ink.TEXT if text.isalpha() else Ink.DIM) + 1


def _draw_shares(
    canvas: Canvas, axis: _Along, labels: Sequence[str], shares: Array, foot: int
) -> Canvas:
    """A row for each label; from row `foot`, the axis and the legend. What is unseen is blank."""
    summed, room = axis.sums(shares), slice(_GUTTER, _GUTTER + axis.width)
    if axis.wide >= 4:  # a space between words
        summed[:, axis.wide - 1 :: axis.wide] = 0
    levels = np.digitize(np.nan_to_num(summed), _SHARE_STEPS)
    canvas.chars[: len(labels), room] = np.where(summed > 0, _RAMP[levels], ord(" "))
    canvas.ink[: len(labels), room] = np.where(levels, series(0), Ink.FAINT)
    for y, label in enumerate(labels):
        canvas.put(_GUTTER - 1 - len(label), y, label, Ink.DIM)
    axis.draw_axis(canvas, foot)
    x = _GUTTER if canvas.width > 40 else 1
    for glyph, least in zip(_RAMP[1:].tolist(), _SHARE_STEPS, strict=True):
        x = canvas.write(x, foot + 1, [(chr(glyph), series(0)), (f" ≥{least:.0%} ", Ink.DIM)])
    return canvas


def _spaced(count: int, most: int) -> list[int]:
    """At most `most` of `count` places, evenly spread, and always with the last."""
    places: list[int] = (
        np.linspace(count - 1, 0, max(1, min(count, most))).round()[::-1].astype(int).tolist()
    )
    return places


def _draw_learning(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    state = playground.run.state
    measures = playground.run.history.measures
    past = [(m.step, m.weights) for m in measures if m.step < state.step and len(m.weights)]
    past.append((state.step, state.weights))
    picked = [past[k] for k in _spaced(len(past), height - 2)]
    shares = [reading_at(playground, weights).values["shares"].mean(1) for _, weights in picked]
    labels = [f"step {step}" if step < 1000 else str(step) for step, _ in picked]
    axis, foot = _Along(playground, width), max(1, height - 2)
    return _draw_shares(Canvas(width, height), axis, labels, np.array(shares), foot)


def _draw_pairs(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    problem, words = playground.problem, sentence(playground)
    axis, picked = _Along(playground, width), _spaced(len(words.words), height - 2)
    shares = attention(problem, playground.run.state.weights, words, picked)
    whole = len(picked) == len(words.words)
    labels = [axis.words[k] if whole else f"word {k + 1}" for k in picked]
    return _draw_shares(Canvas(width, height), axis, labels, shares, len(labels))


def _draw_gates(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, axis, values = Canvas(width, height), _Along(playground, width), now(playground).values
    room, tall = slice(_GUTTER, _GUTTER + axis.width), max(1, min(3, (height - 1) // 6))
    y = 0
    gates = [gate for gate in lanes.GATES if gate in values]
    for k, gate in enumerate(gates[: (height - 1) // tall]):
        eighths = np.rint(8 * tall * np.nan_to_num(axis.means(values[gate].mean(1)))).astype(int)
        canvas.put(_GUTTER - 1 - len(lanes.GATES[gate]), y + tall - 1, lanes.GATES[gate], Ink.DIM)
        for level in reversed(range(tall)):
            canvas.chars[y, room] = _BARS[(eighths - 8 * level).clip(0, 8)]
            canvas.ink[y, room] = series(k)
            y += 1
    memory, per_line = axis.means(np.tanh(values["memory"]).T), pixel_rows(palette)
    lines = min(height - 1 - y, len(memory))
    if lines > 0:
        pixels = lines * per_line
        memory = memory[:pixels] if len(memory) > pixels else memory[spread(len(memory), pixels)]
        canvas.paste(draw_pixels(memory, 1.0, palette), _GUTTER, y)
        canvas.put(_GUTTER - 7, y + (lines - 1) // 2, "memory", Ink.DIM)
    axis.draw_axis(canvas, y + max(0, lines))
    return canvas


def _attends(playground: Playground) -> bool:
    return has(playground, "shares")


LEARNING = View(
    "attention", "landscape", "Attention, as it learns",
    "The share of its attention that the last word pays to each word, with a row for each of "
    "some steps so far. Where words must share a column, their shares are added.",
    _draw_learning, _attends, along,
)  # fmt: skip
PAIRS = View(
    "pairs", "landscape", "Attention, word to word",
    "Each row is one word's attention to itself and the words before it: what the model would "
    "look at if the sentence ended there.",
    _draw_pairs, _attends, along,
)  # fmt: skip
GATES = View(
    "gates", "landscape", "Gates and memory, by word",
    "The bars show how far each gate is open, on average. Below them is a stripe for each number "
    "in the memory that fits: blue where it is positive, orange where negative, deeper if large.",
    _draw_gates, lambda playground: has(playground, "memory", "forget"), along,
)  # fmt: skip
