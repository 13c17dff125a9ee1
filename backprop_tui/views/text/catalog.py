"""The views of a model of text. A pane opens with the first that it offers."""

from backprop_tui.explain.text.guess import has_blocks
from backprop_tui.playground.state import Playground
from backprop_tui.playground.text.in_view import now, writes
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.measures import draw_by_layer
from backprop_tui.views.palette import Palette
from backprop_tui.views.program.graph import CIRCUIT
from backprop_tui.views.text.heads import HEADS
from backprop_tui.views.text.prompt import PROMPT
from backprop_tui.views.text.samples import SAMPLES
from backprop_tui.views.text.side_by_side import RACE, TABLE
from backprop_tui.views.trace import TRACE, above_slider


def _draw_sizes(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    values, gradients = now(playground).sizes
    layers = range(len(values))
    return draw_by_layer(playground, layers, values, gradients, width, height, palette, "block")


_TRACE = TRACE._replace(
    about="The loss on each step's windows, and on held-out ones: −log of the chance that the true "
    "next character got. Guessing evenly costs the log of the number of letters. Below it is the "
    "rate."
)
SIZES = above_slider(
    "sizes",
    "Size by block, for the guess",
    "The typical size of the vectors as they are looked up and after each block, and of the "
    "gradient that comes back to them from the guess in view. Level lines are healthy.",
    _draw_sizes,
    lambda playground: writes(playground) and has_blocks(playground.problem.model),
)

# In the walk, the circuit is the first that the graph pane offers.
VIEWS = (PROMPT, CIRCUIT, TABLE, SAMPLES, HEADS, _TRACE, SIZES, RACE)
