"""How a network's views mark its classes, and its dead units."""

import numpy as np

from backprop_tui.views.palette import Ink, series

MOST_CLASSES = 7
"""That a picture can tell apart."""
DEAD = "✗"
_GLYPHS = "○●▲■◇△□"
_INKS = (Ink.NEGATIVE, Ink.POSITIVE, series(4), series(1), series(2), series(3), series(6))


def class_mark(label: int, classes: int) -> tuple[str, int]:
    """Of two classes, the second is the one that a positive score favors. Ten become digits."""
    if classes <= MOST_CLASSES:
        return _GLYPHS[label], _INKS[label]
    return np.base_repr(label % 36, 36).lower(), _INKS[label % MOST_CLASSES]
