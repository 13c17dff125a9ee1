"""The map of basins: each start has the color of the place where it ends."""

import string
from functools import lru_cache

import numpy as np

from backprop_tui.text import brief
from backprop_tui.training.basins import DIVERGED, ELSEWHERE, MOVING, Basins, End
from backprop_tui.training.landscape import Window
from backprop_tui.views.bar import percent
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.landscape.blocks import FINE, draw_regions
from backprop_tui.views.landscape.frame import Frame
from backprop_tui.views.landscape.ground import Ground
from backprop_tui.views.landscape.sketch import Mark, Sketch
from backprop_tui.views.listing import Row, draw_rows
from backprop_tui.views.palette import BOLD, SERIES, Ink, Palette, region
from backprop_tui.views.picture import HATCH, UNDEFINED
from backprop_tui.views.shading import spread

_COLORS = SERIES - 1
"""The last is gray, for the starts that are still moving."""
_TEXTURES = "·░-:╲+"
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
        return Ground(Canvas(width, height))
    size = (FINE * height, FINE // 2 * width) if palette.colored else (height, width)
    picks = (spread(len(basins.labels), 2 * pixels)[1::2] for pixels in size)
    labels, colors = basins.labels[np.ix_(*picks)], colors_of(basins)
    if palette.colored:
        inks = np.array([*map(region, colors), Ink.PAPER, region(_COLORS), UNDEFINED])
        kinds, places = np.unique(inks, return_inverse=True)
        return Ground(draw_regions(places.astype(np.uint8)[labels], kinds, width))
    glyphs = [*(_TEXTURES[color] for color in colors), *(_RESTS[k][0] for k in sorted(_RESTS))]
    return Ground(Canvas(width, height).fill("".join(glyphs), labels))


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
    basins: Basins | None, frame: Frame, notes: list[str], width: int, height: int
) -> Canvas:
    """Each end, with its share of the starts if that fits. The smallest may be left out."""
    if not basins:
        return draw_rows(map(Row, notes), width, height)
    colors, letters, ends = colors_of(basins), _letters(basins), basins.ends
    rests = {label: share for label in _RESTS if (share := float((basins.labels == label).mean()))}
    room = max(1, height - 1 - len(rests) - len(notes))
    shown = sorted(_by_interest(basins)[: min(len(letters), room - (len(ends) > room))])
    texts = {k: brief(end.loss, 3) for k, end in enumerate(ends) if end.loss is not None}
    losses, fits = set(texts.values()), True
    if len(losses) < 2:  # else those tell more, as the letters on the map say where they are
        fits = all(_place(ends[k], frame.window, width - 6) for k in shown)
        texts = {k: _place(ends[k], frame.window, width - (6 if fits else 2)) for k in shown}
        notes = [*notes, *(f"loss {loss}" for loss in losses)]

    def row(
        glyph: str, words: str, share: float, ink: int = Ink.DIM, paper: int = Ink.PAPER
    ) -> Row:
        value = percent(share)
        value *= fits and len(words + value) + 3 <= width
        return Row(words, value, Ink.TEXT, mark=(glyph, ink, paper))

    rows = [Row("final loss" if len(losses) > 1 else "ends at")]
    rows += [
        row(letters[k], texts[k], ends[k].share, Ink.MARK + BOLD, region(colors[k])) for k in shown
    ]
    if others := [end.share for k, end in enumerate(ends) if k not in shown]:
        rows.append(row(" ", f"{len(others)} more", sum(others)))
    for label, share in rests.items():
        rows.append(
            row(*_RESTS[label], share, paper=region(_COLORS) if label == MOVING else Ink.PAPER)
        )
    rows += [Row()] * (len(rows) + len(notes) < height)
    return draw_rows([*rows, *map(Row, notes)], width, height)
