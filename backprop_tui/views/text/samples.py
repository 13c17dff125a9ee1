"""What the model writes."""

from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import cannot_write, table, text_problem_of
from backprop_tui.playground.text.samples import Samples, latest_samples, samples, verdicts
from backprop_tui.text import brief, percent_right
from backprop_tui.views.canvas import Canvas, Span, chop, shorten
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.prose import wrap
from backprop_tui.views.view import View

_MOST_CHARACTERS = 1500
_WIDEST_ITEM = 24


def _draw_items(canvas: Canvas, playground: Playground, found: Samples) -> None:
    """In columns that hold still while the items change."""
    ruled, context = bool(table(playground).kind), text_problem_of(playground).alphabet.context
    longest = max(map(cell_len, text_problem_of(playground).corpus.examples))
    usual = min(_WIDEST_ITEM, max(longest, min(context, len(found.prompt) + 4)))
    across = max(1, (canvas.width - 1) // (usual + 3))
    pitch = (canvas.width - 1) // across
    judged = zip(found.whole, verdicts(playground, found), strict=True)
    for k, (item, good) in enumerate(judged):
        x, y = 1 + k % across * pitch, k // across
        if found.finished and ruled:
            canvas.put(x, y, *(("✓", Ink.GOOD) if good else ("✗", Ink.BAD)))
        elif found.finished and not good:
            canvas.put(x, y, "=", Ink.FAINT)
        text = shorten(item, pitch - 3)
        canvas.put(x + 2, y, text, Ink.TEXT if good else Ink.DIM)
        canvas.put(x + 2, y, chop(text, cell_len(found.prompt)), Ink.ACTIVE)


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    canvas, spans = Canvas(width, height), list[Span]()
    listed = text_problem_of(playground).alphabet.listed
    if why := cannot_write(playground):
        spans = [(why[0].upper() + why[1:], Ink.DIM)]
    elif found := samples(playground, 200 if listed else min(_MOST_CHARACTERS, width * height)):
        if listed:
            _draw_items(canvas, playground, found)
        else:
            spans = [(found.prompt[-width:], Ink.ACTIVE), found.texts[0]]
    for y, line in enumerate(wrap(spans, width - 2, height) if spans else ()):
        canvas.write(1, y, line)
    return canvas


def _title(playground: Playground) -> str:
    found, heat = latest_samples(playground), playground.selection.temperature
    listed = text_problem_of(playground).alphabet.listed
    title = "Samples" if listed else "A sample"
    if found and found.step != playground.run.state.step:
        title = f"At step {found.step:,}"
    title += f", temp. {brief(heat)}" if heat != 1 else ""
    if not (found and found.finished and listed):
        return title
    share = sum(verdicts(playground, found)) / len(found.texts)
    return f"{title}: {percent_right(share)} {'right' if table(playground).kind else 'new'}"


def _arrow(playground: Playground, way: str) -> str:
    return f"temperature {'up' if way in ('up', 'right') else 'down'}"


SAMPLES = View(
    "samples", "landscape", _title,
    "What the model writes, a character at a time, each drawn by its chances. The random numbers "
    "stay the same, so whatever changes was learned. Of a list, the title judges 60 items: = marks "
    "one that it trained on, and ✓ or ✗ whether a generated line keeps its rule. Samples go on "
    "from a typed prompt, and the arrows set their temperature.",
    _draw, arrow=_arrow,
)  # fmt: skip
