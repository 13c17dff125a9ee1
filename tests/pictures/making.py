"""Small tables of pixels, as people hand them around."""

import numpy as np

from backprop_tui.data.drawings import digits
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import from_tables


def drawn_digits(rows=60, picture=(8, 10), top=16):
    """Labels, and whole pixels from 0 to `top`."""
    labels = np.arange(rows) * 7 % 10
    return labels, np.rint(
        top * np.minimum(1, 1.5 * digits(np.random.default_rng(0), labels, picture))
    )


def written(path, rows, header=None):
    lines = ([header] if header else []) + [
        [x if isinstance(x, str) else f"{x:g}" for x in row] for row in rows
    ]
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    return path


def opened(**tables):
    return Playground(from_tables(tables))
