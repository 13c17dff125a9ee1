"""The map of basins: each start has the color of the place where it ends."""

import string
from functools import lru_cache

import numpy as np

from backprop_tui.text import brief
from backprop_tui.training.basins import DIVERGED, ELSEWHERE, MOVING, Basins, End
from backprop_tui.training.landscape import Window
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.landscape.blocks import FINE, draw_regions
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.ground import Ground
from backprop_tui.views.landscape.picture import HATCH, UNDEFINED
from backprop_tui.views.landscape.sketch import Mark, Sketch
from backprop_tui.views.palette import BOLD, SERIES, Ink, Palette, region
from backprop_tui.views.shading import spread

_COLORS = SERIES - 1
"""The last is gray, for the starts that are still moving."""
_RESTS = {MOVING: ("~", "moving"), DIVERGED: (HATCH, "diverges"), ELSEWHERE: (" ", "elsewhere")}


@lru_cache(maxsize=2)
def colors_of(basins: Basins) -> list[int]:
    """For each end, a number for `region` and `series`. Where they run out, neighbors differ."""
    count, labels = len(basins.ends), basins.labels
    if count <= _COLORS:
        return list(range(count))
    touching = np.zeros((count + 3, count + 3), bool)
    touching[labels[1:], labels[:-1]] = touching[labels[:, 1:], labels[:, :-1]] = True
    colors: list[int] = []
    for k, beside in enumerate((touching | touching.T)[:count]):
        taken = [color for color, near in zip(colors, beside, strict=False) if near]
        colors.append(min(np.roll(range(_COLORS), -k).tolist(), key=taken.count))
    return colors


def _by_interest(basins: Basins) -> list[int]:
    """The deepest end, and then those with the most starts."""
    largest = sorted(range(len(basins.ends)), key=lambda k: -basins.ends[k].share)
    deepest = sorted(largest, key=lambda k: basins.ends[k].loss or 0)[:1]
    return list(dict.fromkeys(deepest + largest))


def _letters(basins: Basins) -> dict[int, str]:
    """From left to right."""
    return dict(zip(sorted(_by_interest(basins)[:12]), string.ascii_uppercase, strict=False))


@lru_cache(maxsize=2)
def basins_ground(basins: Basins | None, frame: Frame, palette: Palette) -> Ground:
    width, height = frame.area.width, frame.area.height
    if basins is None:
        return Ground(Canvas(width, height), (), False)
    size = (FINE * height, FINE // 2 * width) if palette.colored else (height, width)
    picks = (spread(len(basins.labels), 2 * pixels)[1::2] for pixels in size)
    labels, colors = basins.labels[np.ix_(*picks)], colors_of(basins)
    if palette.colored:
        inks = np.array([*map(region, colors), Ink.PAPER, region(_COLORS), UNDEFINED])
        kinds, places = np.unique(inks, return_inverse=True)
        return Ground(draw_regions(places.astype(np.uint8)[labels], kinds, width), (), False)
    glyphs = [*(_texture(color) for color in colors), *(_RESTS[k][0] for k in sorted(_RESTS))]
    picture = Canvas(width, height)
    picture.chars[:] = np.array(list(map(ord, glyphs)))[labels]
    return Ground(picture, (), False)


def _texture(color: int) -> str:
    return "·░-:╲+"[color]


def mark_ends(basins: Basins, sketch: Sketch, frame: Frame) -> list[Mark]:
    letters = _letters(basins)
    others = [end.place for k, end in enumerate(basins.ends) if k not in letters]
    sketch.marks(frame.dots(*np.reshape(others, (-1, 2)).T), "·", Ink.MARK)
    return [(frame.dots(*basins.ends[k].place), c, Ink.MARK + BOLD) for k, c in letters.items()]


def _place(end: End, window: Window, room: int) -> str:
    """With the most digits that fit. Beside the window's size, a tiny value is 0."""
    if end.spread:
        return "level ground" if room >= 12 else "level"
    pairs = zip(end.place, (window.x, window.y), strict=True)
    values = [value * (abs(value) > 1e-3 * (high - low)) for value, (low, high) in pairs]
    texts = (gap.join(brief(x, digits) for x in values) for digits in (3, 2) for gap in (", ", ","))
    return next((text for text in texts if len(text) <= room), "")


def draw_key(
    basins: Basins | None, frame: Frame, notes: list[str], size: tuple[int, int], palette: Palette
) -> Canvas:
    """Each end, with its share of the starts if that fits. The smallest may be left out."""
    canvas, (width, height) = Canvas(*size), size
    entries: list[tuple[str, int, int, str, float]] = []
    fits, heading = True, "ends at"
    if basins:
        colors, letters = colors_of(basins), _letters(basins)
        for label, (glyph, words) in _RESTS.items():
            if share := float((basins.labels == label).mean()):
                paper = region(_COLORS) if label == MOVING else Ink.PAPER
                entries.append((glyph, Ink.DIM, paper, words, share))
        room = max(1, height - 1 - len(entries) - len(notes))
        shown = sorted(_by_interest(basins)[: min(len(letters), room - (len(basins.ends) > room))])
        losses = {
            k: brief(end.loss, 3) for k, end in enumerate(basins.ends) if end.loss is not None
        }
        if len(set(losses.values())) > 1:  # the letters on the map already say where they are
            heading, texts = "final loss", losses
        else:
            fits = all(_place(basins.ends[k], frame.window, width - 6) for k in shown)
            room = width - (6 if fits else 2)
            texts = {k: _place(basins.ends[k], frame.window, room) for k in shown}
            notes = [*notes, *(f"loss {loss}" for loss in set(losses.values()))]
        entries[:0] = [
            (letters[k], Ink.MARK + BOLD, region(colors[k]), texts[k], basins.ends[k].share)
            for k in shown
        ]
        if rest := [end.share for k, end in enumerate(basins.ends) if k not in shown]:
            entries.insert(len(shown), (" ", Ink.DIM, Ink.PAPER, f"{len(rest)} more", sum(rest)))
    canvas.put(0, 0, heading * bool(entries), Ink.DIM)
    for y, (glyph, ink, paper, words, share) in enumerate(entries, 1):
        value = f"{share:.0%}" if share >= 0.005 else "<1%"
        canvas.put(0, y, glyph, ink, paper)
        canvas.put(2, y, shorten(words, width - 2), Ink.TEXT)
        if fits and len(words + value) + 3 <= width:
            canvas.put(width - len(value), y, value, Ink.STRONG)
    top = len(entries) + bool(entries)
    for y, note in enumerate(notes, top + (0 < top < height - len(notes))):
        canvas.put(0, y, shorten(note, width), Ink.DIM)
    return canvas
