"""Commands that choose the entry which a step of the walk works out."""

import math
import re

import numpy as np

from backprop_tui.autodiff.graph import Shape
from backprop_tui.errors import InputError
from backprop_tui.playground.choosing import ACROSS_DOWN
from backprop_tui.playground.looking import switch
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_entry
from backprop_tui.text import dimensions


def moved(entry: Shape, shape: Shape, way: str) -> Shape:
    """The entry beside this one. Past the last row comes the first of a stack's next matrix."""
    if way in ("left", "right") or len(shape) == 1:
        return (*entry[:-1], min(max(entry[-1] + sum(ACROSS_DOWN[way]), 0), shape[-1] - 1))
    row = int(np.ravel_multi_index(entry[:-1], shape[:-1])) + sum(ACROSS_DOWN[way])
    row = min(max(row, 0), math.prod(shape[:-1]) - 1)
    return (*map(int, np.unravel_index(row, shape[:-1])), entry[-1])


def typed_entry(text: str, label: str, shape: Shape) -> Shape:
    """The position that `0, -1` names in an array."""
    typed = text.split(",")
    entry = tuple(int(i) for i in typed if re.fullmatch(r" *-?\d{1,9} *", i))
    sized = len(entry) == len(typed) == len(shape)
    if not sized or not all(-n <= i < n for i, n in zip(entry, shape, strict=True)):
        last = ",".join(str(n - 1) for n in shape)
        raise InputError(f"{label} is {dimensions(shape)}, so its last entry is [{last}].")
    return tuple(i % n for i, n in zip(entry, shape, strict=True))


def entry(playground: Playground, text: str) -> None:
    """`entry 0,1`, or a way to move: `entry left`."""
    found = present_entry(playground)
    if not found:
        raise InputError("the walk is not at an array. Press n to step it.")
    label, shape = found.result.label, np.shape(found.result.values)
    if text in ACROSS_DOWN:
        playground.selection.entry = moved(found.position, shape, text) if shape else ()
    elif not shape:
        raise InputError(f"{label} is one number, and no array.")
    else:
        playground.selection.entry = typed_entry(text.strip("[]"), label, shape)


def entries(playground: Playground, text: str) -> None:
    state = playground.selection
    state.sums = switch(text, state.sums)
    shown = "shows its entries" if state.sums else "leaves the lower panes as they are"
    playground.message = f"A step of the walk {shown}. I changes that."
