"""Commands that choose a pane or a view, or switch how it is drawn."""

from backprop_tui.errors import InputError, suggest
from backprop_tui.playground.state import PANES, Playground
from backprop_tui.playground.walking import present_walk


def focus(playground: Playground, text: str) -> None:
    """`focus trace`; or `focus next`, `focus previous`."""
    place = PANES.index(playground.focus)
    panes = {"next": PANES[(place + 1) % 3], "previous": PANES[place - 1]}
    panes |= {pane: pane for pane in PANES}
    if text not in panes:
        raise InputError(f"there is no pane {text!r}. {suggest(text, PANES)}")
    playground.focus = panes[text]
    playground.deselect()


def switch(text: str, now: bool) -> bool:
    """`on`, `off`, or nothing for the opposite of `now`."""
    if text not in ("", "on", "off"):
        raise InputError(f"{text[:40]!r} is neither on nor off.")
    return text == "on" if text else not now


def zoom(playground: Playground, text: str) -> None:
    playground.zoomed = switch(text, playground.zoomed)


def log(playground: Playground, text: str) -> None:
    """`log on`, `log off`, `log auto`; alone, the other scale."""
    if text == "auto":
        playground.scale = "auto"
    else:
        playground.scale = "log" if switch(text, playground.log_scale) else "linear"


def ghost(playground: Playground, text: str) -> None:
    playground.ghost = switch(text, playground.ghost)
    playground.message = f"The preview of the next steps is {'on' if playground.ghost else 'off'}."


def show(playground: Playground, text: str) -> None:
    position = playground.position
    before = None if position is None else present_walk(playground)
    shown = playground.shown
    playground.shown = [*(name for name in shown if name != text), text]
    if playground.predicting and present_walk(playground) is not before:
        playground.shown = shown
        raise InputError("that view has another walk, so answer the question first.")
    playground.selection.array = None  # or it would cover the view that was asked for
    if before is not None and position is not None and present_walk(playground) is not before:
        playground.position = present_walk(playground).start_of(before.acts[position])
