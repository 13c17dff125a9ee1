"""The pictures themselves: those it trains on, its mistakes, their copies, and their gradients."""

import math

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.dataset import Dataset, Positions, Rows, classify
from backprop_tui.playground.network.layers import dataset, example, survey
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief, count, number
from backprop_tui.views.canvas import Canvas, Span, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.pictures.tiles import Page, Tile, draw_page, draw_unknown, page_of, say_more
from backprop_tui.views.prose import draw_sentence
from backprop_tui.views.shading import draw_gray, draw_signed, reach

_WANTED, _WANTED_PAIRS = 12, 4
"""Pictures are enlarged only while so many stay in view."""


def grays(data: Dataset, x: Array) -> Array:
    """Rows as pictures from 0 to 1. A table that was not read as pictures is unscaled first."""
    assert data.image
    pixels = x[:, : math.prod(data.image)]
    if data.scaling and data.encoding and not data.encoding.picture:
        pixels = pixels * data.scaling[1] + data.scaling[0]
        pixels = pixels / (reach(pixels) or 1.0)
    return pixels.reshape(len(x), *data.image)


def label_of(data: Dataset, rows: Rows, place: int) -> str:
    """Nothing for a picture that is its own target."""
    if data.classes:
        return data.classes[int(rows.take(slice(place, place + 1)).labels[0])]
    return brief(data.units[0] + data.units[1] * rows.y[place, 0]) if data.outputs == 1 else ""


def _page(playground: Playground, room: tuple[int, int], beside: int) -> tuple[Page, Rows]:
    data, wanted = dataset(playground), _WANTED if beside == 1 else _WANTED_PAIRS
    assert data.image
    page = page_of(data.image, len(data.train), playground.row, room, wanted, beside)
    return page, data.train.take(slice(page.shown.start, page.shown.stop))


def picture_at(
    playground: Playground, x: int, y: int, w: int, h: int, _: Palette, beside: int = 2
) -> str | None:
    """The command that follows the training picture at this cell."""
    row = _page(playground, (w, h), beside)[0].item_at(x, y)
    return None if row is None else f"row {row + 1}"


def _name(data: Dataset, row: int, most: int) -> str:
    return shorten(label_of(data, data.train, row) or f"no. {row + 1:,}", max(2, most))


@np.errstate(all="ignore")
def draw_examples(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    seen, (page, rows) = survey(playground), _page(playground, (width, height), 1)
    pictures, wrong = grays(seen.data, rows.x), np.zeros(len(rows), bool)
    if seen.data.classes and seen.answers and playground.run.state.step:
        wrong = classify(seen.scores(rows.x)) != rows.labels

    def tile(row: int) -> Tile:
        place = row - page.shown.start
        mark: list[Span] = [(" ✗", Ink.BAD)] if wrong[place] else []
        name = _name(seen.data, row, page.wide - 1 - 2 * len(mark))
        return Tile([name, *mark], [draw_gray(pictures[place], page.size, palette)])

    return draw_page(page, example(playground), tile)


@np.errstate(all="ignore")
def mistakes(playground: Playground) -> tuple[Positions, Positions]:
    """The held-out rows that it gets wrong, the worst first, and its answer for every row."""
    seen = survey(playground)
    scores, labels = seen.scores(seen.held_out_rows.x), seen.held_out_rows.labels
    answers = classify(scores)
    wrong = np.flatnonzero(answers != labels)
    gaps = np.abs(scores[:, 0])
    if scores.shape[1] > 1:
        gaps = scores.max(1) - scores[np.arange(len(labels)), labels]
    return wrong[np.argsort(-gaps[wrong], kind="stable")], answers


def mistakes_title(playground: Playground) -> str:
    seen = survey(playground)
    wrong, rows = len(mistakes(playground)[0]), len(seen.held_out_rows)
    return f"Wrong: {wrong:,} of {rows:,} {'held out' if len(seen.test) else 'in training'}"


def draw_mistakes(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    seen, (wrong, answers) = survey(playground), mistakes(playground)
    data, rows = seen.data, seen.held_out_rows
    if not len(wrong):
        praise = f"✓ It gets all {count(len(rows), 'picture')} right."
        return draw_sentence(praise, width, height, Ink.GOOD)
    assert data.image
    page = page_of(data.image, len(wrong), 0, (width, height), _WANTED)
    shown = rows.take(wrong[: page.shown.stop])
    pictures, labels = grays(data, shown.x), shown.labels

    def tile(place: int) -> Tile:
        true, answer = data.classes[labels[place]], data.classes[answers[wrong[place]]]
        room = max(2, page.wide - 2)
        true = shorten(true, max(room // 2, room - cell_len(answer)))
        label: list[Span] = [true, (f"→{shorten(answer, room - cell_len(true))}", Ink.BAD)]
        return Tile(label, [draw_gray(pictures[place], page.size, palette)])

    return say_more(draw_page(page, None, tile), page, "")


def copies_pictures(playground: Playground) -> bool:
    """Whether the model's `output` has a number for each pixel of each picture."""
    data, problem = dataset(playground), playground.problem
    if not data.image or (node := problem.model.usual.names.get("output")) is None:
        return False
    shape, pixels = problem.model.usual.rolled.nodes[node].shape, math.prod(data.image)
    fits = shape[:1] == (problem.batch,) and math.prod(shape[1:]) == pixels
    return fits and pixels != len(data.classes)


@np.errstate(all="ignore")
def draw_copies(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    seen, (page, rows) = survey(playground), _page(playground, (width, height), 2)
    (output,) = seen.problem.answers(seen.trained, {"X": rows.x, "y": rows.y}, "output")
    output = output.reshape(len(rows), -1)
    both = grays(seen.data, np.vstack([rows.x[:, : output.shape[1]], output]))

    def tile(row: int) -> Tile:
        pair = both[row - page.shown.start :: len(rows)]
        name = _name(seen.data, row, page.size[1]).ljust(page.size[1] + 1)
        return Tile([name, ("copy", Ink.DIM)], [draw_gray(x, page.size, palette) for x in pair])

    return draw_page(page, example(playground), tile)


@np.errstate(all="ignore")
def draw_gradients(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    """Each has its own scale: a picture that it is sure of has a tiny gradient."""
    seen, (page, rows) = survey(playground), _page(playground, (width, height), 2)
    pictures = grays(seen.data, rows.x)
    key = seen, page.shown
    gradients = playground.cached("pixel gradients", key, lambda: seen.input_gradients(rows))

    def tile(row: int) -> Tile:
        place, name = row - page.shown.start, _name(seen.data, row, page.size[1])
        picture = draw_gray(pictures[place], page.size, palette)
        if playground.predicting:
            return Tile([name], [picture, draw_unknown(page.size)])
        own = gradients[place, : pictures[place].size].reshape(pictures[place].shape)
        label: list[Span] = [name.ljust(page.size[1] + 1), (f"∂ ±{number(reach(own), 1)}", Ink.DIM)]
        return Tile(label, [picture, draw_signed(own, reach(own), page.size, palette)])

    return draw_page(page, example(playground), tile)
