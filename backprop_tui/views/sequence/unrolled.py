"""The graph pane: the model laid out along the sentence, with a column for each word."""

from backprop_tui.autodiff.graph import Array
from backprop_tui.data.sentences import VERBS
from backprop_tui.explain.sentences.by_word import Progress
from backprop_tui.explain.sentences.reading import Reading
from backprop_tui.playground.sequence.in_view import built_in, has, now, progress
from backprop_tui.playground.state import Playground
from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas, Span
from backprop_tui.views.palette import BOLD, Ink, Palette, series, signed
from backprop_tui.views.sequence.lanes import Lane, Wire, fitted, rows
from backprop_tui.views.sequence.reach import along
from backprop_tui.views.shading import draw_pixels, largest, pixel_rows, pooled
from backprop_tui.views.view import View

_GUTTER, _COLUMN, _BREAK, _VERB = 11, 10, 3, 6
_HEAD, _PIXELS = 2, 8


def _columns(length: int, width: int, center: int) -> dict[int, int]:
    """The left edge of each word in view: the first, which decides, and a page around `center`.

    Pages count from the end, so that the verb always follows a full one.
    """
    room = width - _GUTTER - _VERB
    if length <= max(2, room // _COLUMN):
        return {k: _GUTTER + k * _COLUMN for k in range(length)}
    page = max(1, (room - _BREAK) // _COLUMN - 1)
    end = length - (length - 1 - min(max(center, 1), length - 1)) // page * page
    start = max(1, end - page)
    shift = _GUTTER + _COLUMN + _BREAK * (start > 1)
    return {0: _GUTTER} | {start + k: shift + k * _COLUMN for k in range(page)}


def _layout(playground: Playground, width: int) -> tuple[Progress, dict[int, int]]:
    length = len(now(playground).sentence.words)
    walked = progress(playground)
    center = walked.active
    if center is None:
        at_start = not walked.valued or not walked.sloped
        center = (
            0
            if playground.position is not None and at_start and has(playground, "state")
            else length
        )
    return walked, _columns(length, width, center)


def _bar(share: float, width: int) -> str:
    """To an eighth of a cell."""
    eighths = round(8 * width * share) if 0 <= share <= 1 else 0
    return ("█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8]).ljust(width)[:width]


def _spans(lane: Lane, place: int) -> list[Span]:
    """One word's number. Bars of sizes are to the scale of the sentence's largest."""
    value, room = float(lane.numbers[place]), _COLUMN - 1
    if lane.kind == "share":
        text = f"{value:.{int(value < 0.0995)}%}" if value == value else "nan"
        return [" ", (_bar(value, 4), series(lane.series)), text.rjust(4)]
    if lane.kind == "size":
        text = number(value, 2 if len(number(value, 2)) <= 6 else 1)
        share = value / (largest(lane.numbers) or 1)
        return [" ", (_bar(share, 2), series(0)), text.rjust(6)]
    text = number(value)
    text = text if len(text) <= room else number(value, 1)
    return [(text.rjust(room), signed(value) + BOLD * (lane.kind == "total"))]


def _picture(vector: Array, scale: float, palette: Palette) -> Canvas:
    """One line. A vector of more numbers than it has cells folds into two rows of pixels."""
    rows = pixel_rows(palette)
    fold = rows if len(vector) > _PIXELS else 1
    pixels = pooled(vector[None], 1, fold * _PIXELS).reshape(fold, _PIXELS)
    return draw_pixels(pixels.repeat(rows // fold, axis=0), scale, palette)


def _draw_lane(
    canvas: Canvas, y: int, lane: Lane, at: dict[int, int], now: Progress, palette: Palette
) -> None:
    scale = largest(lane.numbers[list(at)])
    for place, x in at.items():
        reached = place >= now.sloped if lane.backward else place < now.valued or lane.given
        paper = Ink.PANEL if place == now.active else None
        canvas.put(x, y, " " * _COLUMN, Ink.TEXT, paper)
        if not reached:
            canvas.put(x + _COLUMN - 2, y, "·", Ink.FAINT)
        elif lane.kind == "picture":
            canvas.paste(_picture(lane.numbers[place], scale, palette), x + 1, y)
        else:
            canvas.write(x, y, _spans(lane, place))


def _draw_wire(
    canvas: Canvas, y: int, wire: Wire, at: dict[int, int], now: Progress, length: int
) -> None:
    for place, x in at.items():
        active = place == now.active
        line = ("━" if active and wire.stroke == "─" else wire.stroke) * _COLUMN
        canvas.put(x, y, line, Ink.ACTIVE if active else Ink.FAINT)
        ink = Ink.ACTIVE + BOLD if active else Ink.TEXT if len(wire.gate) > 1 else Ink.FAINT
        canvas.put(x + _COLUMN - 1 - len(wire.gate), y, wire.gate, ink)
        if place + 1 not in at and place + 1 < length:
            canvas.put(x + _COLUMN, y, "┄" * _BREAK, Ink.FAINT)


def _draw_verb(canvas: Canvas, x: int, wire: int, numbers: Reading, now: Progress) -> None:
    """The guess ends the sentence. At the end of the wire is how sure of it the model is."""
    length, guess = len(numbers.sentence.words), numbers.guess
    active, text = now.active == length, VERBS[guess] if now.valued > length else "?"
    canvas.put(x + 1, 0, "guess", Ink.DIM)
    canvas.put(x, 1, ("▸" * active + text).rjust(_VERB - 2), Ink.STRONG)
    canvas.put(x, wire, "▸", Ink.ACTIVE if active else Ink.FAINT)
    if now.valued > length:
        right = guess == numbers.sentence.verb
        ink = Ink.GOOD if right else Ink.BAD
        canvas.put(x + 1, wire, f"{numbers.chances[guess]:>5.0%}", ink + BOLD)
        canvas.put(x + _VERB - 1, 1, "✓" if right else "✗", ink)


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    numbers, canvas = now(playground), Canvas(width, height)
    words, backward = numbers.sentence.spelled, playground.direction == "backward"
    progress, at = _layout(playground, width)
    for place, x in at.items():
        active = place == progress.active
        paper = Ink.PANEL if active else None
        ink = Ink.ACTIVE + BOLD if active else Ink.TEXT if place else Ink.STRONG
        canvas.put(x, 0, f"{place + 1:>{_COLUMN - 1}} ", Ink.DIM, paper)
        canvas.put(x, 1, f"{'▸' * active + words[place]:>{_COLUMN - 1}} ", ink, paper)
        if place + 1 not in at and place + 1 < len(words):
            canvas.put(x + _COLUMN + 1, 1, "…", Ink.DIM)
    wire = _HEAD
    shown = fitted(rows(numbers, playground.problem.model.text), height - _HEAD, backward)
    for y, row in enumerate(shown, _HEAD):
        canvas.put(1, y, row.label, Ink.TEXT if isinstance(row, Wire) else Ink.DIM)
        if isinstance(row, Wire):
            wire = y
            _draw_wire(canvas, y, row, at, progress, len(words))
        else:
            _draw_lane(canvas, y, row, at, progress, palette)
    if len(words) - 1 in at and numbers.guesses:
        _draw_verb(canvas, at[len(words) - 1] + _COLUMN, wire, numbers, progress)
    return canvas


def _height(playground: Playground, width: int, most: int) -> int:
    return _HEAD + len(rows(now(playground), playground.problem.model.text))


def _click(playground: Playground, x: int, y: int, w: int, h: int, _: Palette) -> str | None:
    columns = _layout(playground, w)[1].items()
    return next((f"select {k + 1}" for k, left in columns if 0 <= x - left < _COLUMN), None)


def _words(playground: Playground) -> list[Span]:
    place = playground.selection.place
    if place is None or playground.predicting or not has(playground, "vectors"):
        return []
    numbers = now(playground)
    words, reach = numbers.sentence.spelled, numbers.reach
    return [
        (f"Word {place + 1} of {len(words)}, “{words[place]}”", Ink.STRONG),
        f"\nThe gradient that reaches its vector has size {number(reach[place])}. The first word "
        f"gets {number(reach[0])}, and the last {number(reach[-1])}.",
    ]


_TITLES = {"embeddings": "Vectors", "rnn": "RNN", "lstm": "LSTM", "attention": "Attention"}

UNROLLED = View(
    "unrolled",
    "graph",
    lambda playground: _TITLES.get(built_in(playground), "Word by word"),
    "The model along one sentence, and the verb that it guesses. A vector is a strip, blue "
    "where it is positive and orange where negative. Gates show their "
    "mean, and ∂ the size of a gradient. The rows from upstream to total follow one recurrent "
    "weight, whose gradient adds up from right to left. ← → pick a word; ↑ ↓ another sentence.",
    _draw,
    arrow=along,
    click=_click,
    height=_height,
    words=_words,
)
