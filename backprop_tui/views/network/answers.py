"""What the network answers: its boundary, its curve, or which classes it mixes up."""

import math
from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.dataset import Rows, classify
from backprop_tui.playground.network.layers import example, survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import percent_right
from backprop_tui.training.landscape import Range, Window, centers
from backprop_tui.training.survey import stretched
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.fit import Cloud, Fitted
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.landscape.blocks import FINE, draw_blocks, draw_regions, split
from backprop_tui.views.landscape.frame import Frame, draw_axes, fit_frame
from backprop_tui.views.landscape.sketch import Sketch
from backprop_tui.views.listing import Row, draw_rows
from backprop_tui.views.network.inks import class_mark
from backprop_tui.views.palette import BOLD, SHADES, Ink, Palette, region, shade
from backprop_tui.views.picture import HATCH, UNDEFINED, Inks, half_blocks
from backprop_tui.views.shading import shaded, spread
from backprop_tui.views.trace import HELD_OUT_INK, TRAINING_INK

_PICTURE_WORK = 100_000_000
_GROUNDS = np.array([shade(2), shade(6), *map(region, (4, 1, 2, 3, 6))])
_TEXTURES = "·░=:╲+ "
"""Each class's ground, without color."""
_EXAMPLE = "◆"


def _span(values: Array) -> Range:
    low, high = float(values.min()), float(values.max())
    margin = (high / 25 - low / 25) or 1.0
    return low - margin, high + margin


def data_window(playground: Playground) -> Window:
    seen = survey(playground)

    def window() -> Window:
        xs, *ys = np.vstack([seen.train.places, seen.test.places]).T
        return Window(_span(xs), _span(ys[0]) if ys else (-1.0, 1.0))

    return playground.cached("data window", seen.problem, window)


def _asked(playground: Playground, columns: int, rows: int) -> tuple[int, int]:
    """A network that would take long to ask about so many places is asked about fewer."""
    seen = survey(playground)
    share = min(1.0, math.sqrt(_PICTURE_WORK / (seen.problem.model.row_work * columns * rows)))
    across, down = (max(4, int(count * share)) for count in (columns, rows))
    return across, 1 if len(seen.data.axes) == 1 else down


def _at(playground: Playground, layer: int | None, xs: Array, ys: Array) -> Array:
    seen = survey(playground)
    places = np.column_stack([np.tile(xs, len(ys)), ys[::-1].repeat(len(xs))])
    x = seen.data.encode(places[:, : len(seen.data.axes)])
    found: Array = seen.scores(x) if layer is None else seen.responses(x)[layer]
    return found.reshape(len(ys), len(xs), -1)


def responses(playground: Playground, layer: int, side: int) -> Array:
    """What `layer` makes of each pixel of a square over the data: [row, column, unit]."""
    window, (across, down) = data_window(playground), _asked(playground, side, side)
    found = _at(playground, layer, centers(window.x, across), centers(window.y, down))
    return found.take(spread(down, side), 0).take(spread(across, side), 1)


def boundary_scores(playground: Playground, window: Window, columns: int, rows: int) -> Array:
    """Each class's score at up to so many places from edge to edge: [row, column, class].

    The greatest y comes first. Two classes have one score, which is positive for the second.
    """
    across, down = _asked(playground, columns, rows)
    return _at(playground, None, np.linspace(*window.x, across), np.linspace(*window.y, down))


def _side(width: int) -> int:
    return 0 if width < 34 else 13 if width < 60 else 16


def _scores(playground: Playground) -> list[Row]:
    metrics = playground.metrics
    parts = (("training", "train_accuracy"), ("held-out", "test_accuracy"))
    return [Row(word, percent_right(metrics[key])) for word, key in parts if key in metrics]


def _frame(playground: Playground, width: int, height: int) -> Frame:
    """A low pane is stretched to its width: to scale, the picture would be a thumbnail."""
    seen, window = survey(playground), data_window(playground)
    names = seen.data.axes[0], "".join(seen.data.axes[1:])
    width -= _side(width) + bool(_side(width))
    return fit_frame(min(width, 5 * height), height, window, names, False)


def _dots(frame: Frame, rows: Rows) -> Array:
    places = rows.places
    return frame.dots(places[:, 0], places[:, 1] if places.shape[1] > 1 else rows.y[:, -1] - 0.5)


def _ground(playground: Playground, frame: Frame, palette: Palette) -> Canvas:
    """The answers. Scores are smooth, so a few are asked for, and the rest filled in."""
    seen, area = survey(playground), frame.area

    def draw() -> Canvas:
        two, width = len(seen.data.classes) == 2, area.width
        found = boundary_scores(playground, frame.window, width * 3 // 4, area.height * 3 // 2)
        size = (FINE * area.height, FINE // 2 * width) if palette.colored else (area.height, width)
        best = stretched(found[..., 0], *size)
        defined, answers = np.isfinite(best), (best > 0) * np.uint8(two)
        for k in range(1, found.shape[2]):  # far quicker than argmax along a short axis
            scores = stretched(found[..., k], *size)
            answers[scores > best] = k
            defined &= np.isfinite(np.maximum(best, scores, out=best))
        if not palette.colored:
            picks = np.where(defined, answers, len(_TEXTURES))
            return Canvas(width, area.height).fill(_TEXTURES + HATCH, picks)
        if not (two and palette.depth == "true" and defined.all()):  # too few shades for a ramp
            answers[~defined] = len(_GROUNDS)
            return draw_regions(answers, np.append(_GROUNDS, UNDEFINED), width)
        # Twice the chance, less one. It weighs less than the class, whose edge a cell must show.
        lean = np.minimum(np.abs(best), 100).astype(np.float32)
        lean = 2 * lean if seen.problem.model.gives_chances else np.tanh(lean / 2)
        chars, *means = split(np.array([4 * answers, np.minimum(lean, 1)], np.float32), width)
        sides, sure = np.swapaxes(means, 0, 1)
        sides = np.where(sides > 2, 1, -1)
        sure = np.where(sides[0] == sides[1], sure, sure.max(axis=0))  # a sliver would be a speck
        front, back = shade(SHADES // 2) + sides * (1 + (sure > 0.3) + (sure > 0.6))
        return draw_blocks(chars, front, back)

    return playground.cached("boundary", (playground.cache_key, frame, palette), draw)


def draw_boundary(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    seen, frame = survey(playground), _frame(playground, width, height)
    classes, area = seen.data.classes, frame.area
    picture = _ground(playground, frame, palette)
    canvas = draw_axes(frame, width, height, (Ink.TEXT, Ink.TEXT)).copy()
    canvas.paste(picture, area.x, area.y)
    sketch = Sketch(canvas, palette, area, clears=False)  # the ground is the answer
    points = seen.train.take(slice(max(40, area.width * area.height // 4)))
    dots, labels = _dots(frame, points), points.labels
    for label in range(len(classes)):
        sketch.marks(dots[:, labels == label], *class_mark(label, len(classes)))
        if palette.depth != "true":  # there, a class's ink is lost on its own ground
            lost = canvas.ink == class_mark(label, len(classes))[1]
            canvas.ink[lost & (canvas.paper == _GROUNDS[label])] = Ink.MARK
    rows = [*_scores(playground), Row()]
    for k, name in enumerate(classes):
        ground = "" if palette.colored else 2 * _TEXTURES[k]
        rows.append(Row(name, ground, mark=class_mark(k, len(classes))))
    if (row := example(playground)) is not None:
        chosen = seen.data.train.take(slice(row, row + 1))
        sketch.mark(_dots(frame, chosen)[:, 0], _EXAMPLE, Ink.MARK + BOLD)
        rows.append(Row(f"no. {row + 1:,}", mark=(_EXAMPLE, Ink.MARK + BOLD)))
    if len(points) < len(seen.data.train):
        drawn = [Row(f"{len(points):,} of {len(seen.data.train):,}"), Row("rows drawn")]
        if len(rows) + len(drawn) > height:
            rows.remove(Row())
        elif len(rows) + len(drawn) < height:
            rows.append(Row())
        rows += drawn if len(rows) + len(drawn) <= height else []
    canvas.paste(draw_rows(rows, _side(width), height), area.x + area.width + 1, 0)
    return canvas


def example_at(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    """The command that follows the training example nearest to this cell of the boundary."""
    frame = _frame(playground, w, h)
    if not frame.area.contains(x, y):
        return None
    here = np.array([[2 * (x - frame.area.x) + 1], [4 * y + 2]])
    return f"row {np.hypot(*(_dots(frame, survey(playground).train) - here)).argmin() + 1}"


@np.errstate(all="ignore")
def fitted(playground: Playground, most: int = 200) -> Fitted:
    """With up to so many of the training rows, and of the held-out ones."""
    seen, row = survey(playground), example(playground)
    data, (middle, unit), flat = seen.data, seen.data.units, len(seen.data.axes) == 1

    def answer(x: Array) -> Array:
        return np.asarray(middle + unit * seen.scores(x)[:, 0])

    def cloud(rows: Rows, label: str, ink: int = TRAINING_INK) -> Cloud:
        actual = middle + unit * rows.y[:, 0]
        xs, ys = (rows.places[:, 0], actual) if flat else (actual, answer(rows.x))
        return Cloud(xs, ys, label, ink)

    parts = (data.train, "training", TRAINING_INK), (data.test, "held-out", HELD_OUT_INK)
    return Fitted(
        (data.axes[0], data.target) if flat else (data.target, "predicted"),
        [cloud(rows.take(slice(most)), label, ink) for rows, label, ink in parts if len(rows)],
        (lambda xs: answer(data.encode(xs[:, None]))) if flat else None,
        not flat,
        None if row is None else cloud(data.train.take(slice(row, row + 1)), f"{row + 1:,}"),
    )


def _draw_pixels(
    canvas: Canvas, inks: Inks, classes: Sequence[str], width: int, palette: Palette
) -> int:
    """A confusion matrix as a picture, with the names that fit. Returns where it ends."""
    size, longest, height = len(classes), max(map(cell_len, classes)), canvas.height - 2
    down = max(2, 2 * height)
    each = min(4, longest) if size <= down else 0  # past that, some classes have no pixel
    left = 1 + (each + 1) * (1 + (down < 2 * size or down // size % 2)) * bool(each)
    picks = (np.arange(n - n % min(n, size)) for n in (down, max(1, min(2 * down, width - left))))
    rows, columns = (pick * size // len(pick) for pick in picks)
    rows = np.append(rows, rows[-1:][: len(rows) % 2])
    canvas.paste(half_blocks(inks[np.ix_(rows, columns)], palette), left, 1)
    firsts = np.diff(rows, prepend=-1) > 0
    for y in range(len(rows) // 2 * bool(each)):
        begun = rows[2 * y : 2 * y + 2][firsts[2 * y : 2 * y + 2]]
        names = ",".join(shorten(classes[k], each) for k in begun)
        canvas.put(left - 1 - cell_len(names), 1 + y, names, Ink.DIM)
    cell = len(columns) // size
    for k, name in enumerate(classes if cell > min(longest, 2) or cell == longest == 1 else ()):
        canvas.put(left + k * cell, 0, shorten(name, max(1, cell - 1)), Ink.DIM)
    canvas.put(1, 1 + len(rows) // 2, shorten("true ↓  answer →", max(0, width)), Ink.DIM)
    return max(17, left + len(columns))


def draw_confusion(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """A row for each true class, and a column for each answer. Many classes become pixels."""
    seen, side = survey(playground), _side(width) + 2
    classes, size = seen.data.classes, len(seen.data.classes)
    rows = seen.held_out_rows
    pairs = rows.labels * size + classify(seen.scores(rows.x))
    counts = np.bincount(pairs, minlength=size * size).reshape(size, size)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    inks = shaded(np.where(counts, 0.2 + 0.8 * shares, 0) * (2 * np.eye(size) - 1), 1.0)
    canvas, names = Canvas(width, height), min(10, max(map(cell_len, classes))) + 2
    cell = min(9, (width - side - names) // size)
    if size < height and cell > len(str(counts.max())):
        tall = 1 + (2 * size < height and cell > 4)
        for k, name in enumerate(classes):
            label = shorten(name, names - 2)
            canvas.put(names - 1 - cell_len(label), 1 + k * tall, label, Ink.DIM)
            canvas.put(
                names + k * cell, 0, shorten(name, cell - 1).rjust(cell - (cell > 3)), Ink.DIM
            )
        for (i, j), amount in np.ndenumerate(counts):
            paper = int(inks[i, j]) if palette.colored else None
            for line, text in enumerate((str(amount or "·"), "")[:tall]):
                text = text.rjust(cell - (cell > 3)).ljust(cell)
                ink = Ink.STRONG if amount else Ink.FAINT
                canvas.put(names + j * cell, 1 + i * tall + line, text, ink, paper)
        end = names + size * cell
    else:
        end = _draw_pixels(canvas, inks, classes, width - side, palette)
    side = max(side, min(28, width - end - 1))
    mistakes = np.where(np.eye(size, dtype=bool), 0, counts)
    notes = [*_scores(playground), *[Row()] * (height > 5)]
    notes.append(Row("true→answer" * bool(mistakes.any()), ink=Ink.TEXT))
    for place in np.argsort(-mistakes, axis=None, kind="stable")[: height - 3].tolist():
        if mistakes.flat[place]:
            true, answer = (classes[k] for k in divmod(place, size))
            room = side - 4 - len(str(mistakes.max()))
            true = shorten(true, max(room // 2, room - cell_len(answer)))
            notes.append(Row(f"{true}→{answer}", str(mistakes.flat[place])))
    canvas.paste(draw_rows(notes, side - 2, height), end + 2, 0)
    return canvas
