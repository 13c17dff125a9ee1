"""The whole screen: where each pane goes at each size, and the frame around them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from backprop_tui.explain.steps import ACTS
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.scenario.format import Pane
from backprop_tui.views.canvas import Box, Canvas, Span, shorten, width_of
from backprop_tui.views.catalog import chosen, following, showing
from backprop_tui.views.narration import (
    draw_banner,
    draw_keys,
    draw_status,
    narration,
)
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.prose import MORE, wrap
from backprop_tui.views.sheet import draw_sheet

FULL_WIDTH, FULL_HEIGHT = 80, 23
"""The least size at which all three panes show together."""
_LEAST_PANE = (16, 3)
_TAB, _FIND = ("tab", "pane"), (":", "find")


@dataclass(frozen=True)
class Trim:
    """What the app adds around the playground."""

    keys: Sequence[tuple[str, str]] = ()
    strip: Canvas | None = None
    """A lesson's page, above the panes."""
    words: Sequence[Span] | None = None
    """Shown in place of the narration."""
    covered: Box | None = None
    """Where an editor lies: along the bottom, or at the right. The panes make room for it."""
    focused: bool = True
    """False for a recording, in which no pane takes keys."""


@dataclass
class Frame:
    """A drawn screen, and where its parts are."""

    canvas: Canvas
    panes: dict[Pane, Box] = field(default_factory=dict)
    """The inside of each pane that is in view. Its title is on the row above."""
    acts: dict[str, Box] = field(default_factory=dict)


def _arrange(playground: Playground, room: Box, words: bool = True) -> tuple[dict[Pane, Box], Box]:
    """The panes and, with `words`, the narration, within `room`."""
    x, top, width, height = room
    said = 0 if not words else 3 if height >= 10 else 2 if height >= 7 else 1
    left = width * 11 // 20
    pair: dict[Pane, tuple[int, int]] = {
        "landscape": (x, left),
        "trace": (left + 1, width - left - 1),
    }
    if showing(playground, "landscape").wide:
        pair = {"landscape": (x, width)}
    if (
        width >= FULL_WIDTH
        and height - said >= FULL_HEIGHT - (5 if words else 7)
        and not playground.zoomed
    ):
        rows = height - said - 2
        most = (rows + 1) // 2
        graph = min(most, max(showing(playground, "graph").height(playground, width, most), 5))
        graph += min(2, most - graph) if rows - graph > 20 else 0
        below = top + graph + said + 2
        panes = {pane: Box(at, below, size, rows - graph) for pane, (at, size) in pair.items()}
        return {"graph": Box(x, top + 1, width, graph), **panes}, Box(
            x, below - said - 1, width, said
        )
    if playground.focus == "graph" or playground.zoomed or width < FULL_WIDTH:
        pair = {playground.focus: (x, width)}
    panes = {pane: Box(at, top + 1, size, height - said - 1) for pane, (at, size) in pair.items()}
    return panes, Box(x, top + height - said, width, said)


def _beside(playground: Playground, room: Box, covered: Box | None) -> tuple[dict[Pane, Box], Box]:
    """The same, clear of what is `covered`. The pane in focus is the last to give way."""
    if covered and not covered.x:
        rows = covered.y - room.y
        if rows > _LEAST_PANE[1]:
            return _arrange(playground, room._replace(height=rows), words=False)
        return {}, room._replace(height=0)
    panes, said = _arrange(playground, room)
    if not covered or covered.x <= 2 * _LEAST_PANE[0]:
        return panes, said

    def clear(box: Box) -> Box:
        under = box.y + box.height > covered.y and box.x + box.width >= covered.x
        return box._replace(width=covered.x - 1 - box.x) if under else box

    if "trace" in panes and clear(panes["trace"]).width < 2 * _LEAST_PANE[0]:
        lower = [panes.pop(pane) for pane in ("landscape", "trace") if pane in panes]
        panes["trace" if playground.focus == "trace" else "landscape"] = lower[0]._replace(
            width=room.width
        )
    return {pane: clear(box) for pane, box in panes.items()}, clear(said)


def draw_screen(
    playground: Playground, width: int, height: int, palette: Palette, trim: Trim
) -> Frame:
    frame = Frame(Canvas(width, height))
    canvas, top = frame.canvas, 0
    playground.background.rest()
    if trim.strip:
        canvas.paste(trim.strip, 0, 0)
        top = trim.strip.height
    elif height >= 30:
        canvas.paste(draw_banner(playground, width), 0, 0)
        top = 1
    if height - top >= 5:
        frame.panes, said = _beside(playground, Box(0, top, width, height - top - 2), trim.covered)
        for pane, box in frame.panes.items():
            focused = trim.focused and pane == playground.focus
            _draw_title(frame, playground, pane, box, focused, in_lesson=bool(trim.strip))
            if box.width >= _LEAST_PANE[0] and box.height >= _LEAST_PANE[1]:
                canvas.paste(_draw_pane(playground, pane, box, palette), box.x, box.y)
        words = (
            trim.words or showing(playground, "graph").words(playground) or narration(playground)
        )
        lines = wrap(words, min(said.width, 140) - 2, said.height, MORE) if said.height else []
        for y, line in enumerate(lines, said.y):
            canvas.write(said.x + 1, y, line)
    canvas.paste(draw_status(playground, width), 0, max(0, height - 2))
    if height > 1:
        keys = list(trim.keys)
        if len(frame.panes) < 3 and _TAB in keys:  # some panes are out of view
            keys.remove(_TAB)
            keys.insert(min(4, len(keys) - 2), _TAB)
        finds = _FIND in keys[-3:] and width >= FULL_WIDTH and not trim.strip
        canvas.paste(draw_keys(keys, width, 2 + finds), 0, height - 1)
    canvas.mend()
    return frame


def draw_notice(width: int, height: int, keys: Sequence[tuple[str, str]], text: str) -> Frame:
    """A screen that asks nothing of the playground."""
    canvas = Canvas(width, height)
    for y, line in enumerate(wrap([text], max(1, width - 2)), height // 3):
        canvas.write(1, y, line)
    canvas.paste(draw_keys(keys, width, 2), 0, height - 1)
    return Frame(canvas)


def _draw_pane(playground: Playground, pane: Pane, box: Box, palette: Palette) -> Canvas:
    step = (
        present_step(playground)
        if pane == "graph" and playground.selected is playground.selection.unit is None
        else None
    )
    if step and step.sheet:
        canvas = Canvas(box.width, box.height)
        top = max(0, (box.height - 10) // 2)
        canvas.paste(draw_sheet(step.sheet, box.width, box.height - top), 0, top)
        return canvas
    return showing(playground, pane).draw(playground, box.width, box.height, palette)


def _draw_title(
    frame: Frame, playground: Playground, pane: Pane, box: Box, focused: bool, in_lesson: bool
) -> None:
    """A rule, heavy where the focus is, that holds the title and what else the pane offers."""
    canvas, y = frame.canvas, box.y - 1
    canvas.put(
        box.x, y, ("━" if focused else "─") * box.width, Ink.ACTIVE if focused else Ink.FAINT
    )
    view, end = showing(playground, pane), box.x + box.width - 1
    title = view.title if isinstance(view.title, str) else view.title(playground)
    if pane == "graph":
        end = _draw_acts(frame, playground, end, y, len(playground.scenario.title + title) + 2)
    coming = chosen(playground, pane) if view.wide else following(playground, pane)
    hint: list[Span] = [(" v ", Ink.ACTIVE + BOLD), (f"{coming.name} ", Ink.DIM)]
    needed = len(title) + (15 if pane == "graph" and playground.scenario.title else 4)
    if end - box.x - width_of(hint) <= needed:  # with no hint, a view looks like the last one
        hint = [hint[0], ("next ", Ink.DIM)][: 1 + (end - box.x - 8 > needed)]
    if focused and coming is not view and end - box.x > _LEAST_PANE[0]:
        end -= width_of(hint)
        canvas.write(end, y, hint)
    if pane == "graph" and playground.scenario.title:
        name = playground.scenario.title
        title = title if len(name + title) + 7 <= end else title.replace(" view", "")
        short = shorten(name, max(8, end - len(title) - 7))
        # A lesson has its own title above, so a name that would be cut is left out.
        title = (
            title[:1].upper() + title[1:] if in_lesson and short != name else f"{short} · {title}"
        )
    text = shorten(title, end - box.x - 4)
    canvas.put(box.x + 1, y, f" {text} ", Ink.STRONG if focused else Ink.TEXT)


def _draw_acts(frame: Frame, playground: Playground, end: int, y: int, title: int) -> int:
    """The five acts, which end at column `end`. Returns the column at which they begin.

    Outside the walk they give way to a `title` that needs their room, and spare a newcomer.
    """
    position = playground.position
    now = None if position is None else present_walk(playground).acts[position]
    wide = end >= 100
    words = [
        "carry" if act == "backward" and playground.selection.forward_mode else act for act in ACTS
    ]
    names = [
        f" {k} {word.capitalize()} " if wide else f" {word} " for k, word in enumerate(words, 1)
    ]
    crowded = playground.newcomer or sum(map(len, names)) + title > end
    if end < 70 or (now is None and crowded):
        names = [name * (act == now) for act, name in zip(ACTS, names, strict=True)]
    x = start = end - sum(map(len, names))
    for act, name in zip(ACTS, names, strict=True):
        frame.acts[act] = Box(x, y, len(name), 1)
        look = (Ink.PAPER + BOLD, Ink.ACTIVE) if act == now else (Ink.DIM, None)
        x = frame.canvas.put(x, y, name, *look)
    return start
