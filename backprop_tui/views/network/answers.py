"""What the network answers: its boundary, its curve, or which classes it mixes up."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from rich.cells import cell_len

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.dataset import Rows, classify
from backprop_tui.playground.network.layers import example, survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import percent_right
from backprop_tui.training.landscape import Range, Window, centers, round_range
from backprop_tui.training.survey import stretched
from backprop_tui.views.canvas import Canvas, Span, shorten
from backprop_tui.views.chart import Series, draw_chart
from backprop_tui.views.landscape.blocks import FINE, draw_blocks, draw_regions, split
from backprop_tui.views.landscape.frame import Frame, draw_axes, fit_frame
from backprop_tui.views.landscape.picture import HATCH, UNDEFINED, Inks, half_blocks
from backprop_tui.views.landscape.sketch import Sketch
from backprop_tui.views.measures import HELD_OUT_INK, TRAINING_INK
from backprop_tui.views.network.inks import class_mark, draw_list, shaded
from backprop_tui.views.palette import BOLD, SHADES, Ink, Palette, region, shade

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
    return max(4, int(columns * share)), 1 if len(seen.data.axes) == 1 else max(
        4, int(rows * share)
    )


def _at(playground: Playground, layer: int | None, xs: Array, ys: Array) -> Array:
    seen = survey(playground)
    places = np.column_stack([np.tile(xs, len(ys)), ys[::-1].repeat(len(xs))])
    x = seen.data.encode(places[:, : len(seen.data.axes)])
    found: Array = seen.scores(x) if layer is None else seen.responses(x)[layer]
    return found.reshape(len(ys), len(xs), -1)


def responses(
    playground: Playground, window: Window, layer: int | None, columns: int, rows: int
) -> Array:
    """What `layer`, or the whole model, makes of each pixel of the plane: [row, column, unit]."""
    across, down = _asked(playground, columns, rows)
    found = _at(playground, layer, centers(window.x, across), centers(window.y, down))
    return found[np.ix_(np.arange(rows) * down // rows, np.arange(columns) * across // columns)]


def boundary_scores(playground: Playground, window: Window, columns: int, rows: int) -> Array:
    """Each class's score at up to so many places from edge to edge: [row, column, class].

    The greatest y comes first. Two classes have one score, which is positive for the second.
    """
    across, down = _asked(playground, columns, rows)
    return _at(playground, None, np.linspace(*window.x, across), np.linspace(*window.y, down))


def _side(width: int) -> int:
    return 0 if width < 34 else 13 if width < 60 else 16


def _scores(playground: Playground) -> list[tuple[Sequence[Span], str]]:
    metrics = playground.metrics
    parts = (("training", "train_accuracy"), ("held-out", "test_accuracy"))
    return [([word], percent_right(metrics[key])) for word, key in parts if key in metrics]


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
            textures = np.array(list(map(ord, _TEXTURES + HATCH)))
            picture = Canvas(width, area.height)
            picture.chars[:] = textures[np.where(defined, answers, len(_TEXTURES))]
            return picture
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
    # In 16 colors a sketch clears the ground under its marks, which here would hide the answer.
    sketch = Sketch(canvas, frame, replace(palette, depth="256"))
    points = seen.train.take(slice(max(40, area.width * area.height // 4)))
    dots, labels = _dots(frame, points), points.labels
    for label in range(len(classes)):
        sketch.marks(dots[:, labels == label], *class_mark(label, len(classes)))
        if palette.depth != "true":  # there, a class's ink is lost on its own ground
            lost = canvas.ink == class_mark(label, len(classes))[1]
            canvas.ink[lost & (canvas.paper == _GROUNDS[label])] = Ink.MARK
    rows = [*_scores(playground), ([], "")]
    for k, name in enumerate(classes):
        ground = "" if palette.colored else 2 * _TEXTURES[k]
        rows.append(([class_mark(k, len(classes)), f" {name}"], ground))
    if (row := example(playground)) is not None:
        chosen = seen.data.train.take(slice(row, row + 1))
        sketch.mark(_dots(frame, chosen)[:, 0], _EXAMPLE, Ink.MARK + BOLD)
        rows.append(([(_EXAMPLE, Ink.MARK + BOLD), f" no. {row + 1:,}"], ""))
    if len(points) < len(seen.data.train):
        drawn = [f"{len(points):,} of {len(seen.data.train):,}", "rows drawn"]
        if len(rows) + len(drawn) > height:
            rows.remove(([], ""))
        elif len(rows) + len(drawn) < height:
            rows.append(([], ""))
        rows += [([line], "") for line in drawn] if len(rows) + len(drawn) <= height else []
    canvas.paste(draw_list(rows, _side(width), height), area.x + area.width + 1, 0)
    return canvas


def example_at(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    """The command that follows the training example nearest to this cell of the boundary."""
    frame = _frame(playground, w, h)
    if not frame.area.contains(x, y):
        return None
    here = np.array([[2 * (x - frame.area.x) + 1], [4 * y + 2]])
    return f"row {np.hypot(*(_dots(frame, survey(playground).train) - here)).argmin() + 1}"


def _extent(values: Array) -> Range:
    return round_range(float(values.min()), float(values.max()))


@np.errstate(all="ignore")
def draw_fit(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """One input gives a curve over the points, and more give predicted against actual."""
    seen = survey(playground)
    data, curve = seen.data, len(seen.data.axes) == 1
    middle, spread = data.units

    def cloud(rows: Rows) -> tuple[Array, Array]:
        actual = middle + spread * rows.y[:, 0]
        if curve:
            return rows.places[:, 0], actual
        return actual, middle + spread * seen.scores(rows.x)[:, 0]

    lines = [
        Series(*cloud(rows.take(slice(200))), ink, label, dots=True)
        for rows, ink, label in (
            (seen.train, TRAINING_INK, "training"),
            (seen.test, HELD_OUT_INK, "held-out"),
        )
        if len(rows)
    ]
    y_range = _extent(middle + spread * seen.train.y)
    x_range = _extent(seen.train.places) if curve else y_range
    xs = ys = centers(x_range, 2 * width)
    if curve:
        ys = middle + spread * responses(playground, Window(x_range, y_range), None, len(xs), 1)[0]
    # Of 16 colors on light, a parameter's is that of the held-out points.
    ink = Ink.STRONG if palette.depth == "16" and not palette.dark else Ink.PARAMETER
    lines.append(Series(xs, ys, ink, "fit" if curve else "exact"))
    if (row := example(playground)) is not None:
        chosen = data.train.take(slice(row, row + 1))
        lines.append(Series(*cloud(chosen), Ink.MARK + BOLD, f"{row + 1:,}", dots=True))
    labels = (data.axes[0], data.target) if curve else (data.target, "predicted")

    def chart(shown: list[Series]) -> Canvas:
        return draw_chart(
            shown, width, height, palette, x_range=x_range, y_range=y_range,
            x_label=labels[0], y_label=labels[1],
        )  # fmt: skip

    canvas = chart(lines)
    if not curve:  # good predictions lie on the diagonal, so it must not cover them
        points = chart([one if one.dots else one._replace(xs=[], ys=[]) for one in lines])
        marked = points.chars != ord(" ")
        canvas.cells[:, marked] = points.cells[:, marked]
    return canvas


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
    notes = [*_scores(playground), *[([], "")] * (height > 5)]
    notes.append(([("true→answer" * bool(mistakes.any()), Ink.TEXT)], ""))
    for place in np.argsort(-mistakes, axis=None, kind="stable")[: height - 3].tolist():
        if mistakes.flat[place]:
            true, answer = (classes[k] for k in divmod(place, size))
            room = side - 4 - len(str(mistakes.max()))
            true = shorten(true, max(room // 2, room - cell_len(answer)))
            notes.append(([f"{true}→{answer}"], str(mistakes.flat[place])))
    canvas.paste(draw_list(notes, side - 2, height), end + 2, 0)
    return canvas
