"""The views of a program on sentences. A pane opens with the first that it offers."""

from backprop_tui.views.measures import ACCURACY
from backprop_tui.views.sequence.grids import GATES, LEARNING, PAIRS
from backprop_tui.views.sequence.reach import REACH
from backprop_tui.views.sequence.side_by_side import GRADIENTS, RACE, TABLE
from backprop_tui.views.sequence.unrolled import UNROLLED
from backprop_tui.views.sequence.word_map import MAP, NEIGHBORS
from backprop_tui.views.trace import TRACE

_TRACE = TRACE._replace(
    about="The loss on each step's batch of sentences, and on held-out ones. Guessing the verb "
    "costs log 2, or 0.69. Below it is the rate."
)
_ACCURACY = ACCURACY._replace(
    about="The share of verbs that are right. Guessing gets 50%.",
    offered=lambda playground: "test_accuracy" in playground.run.history.measures[0].metrics,
)

VIEWS = (
    UNROLLED, TABLE,
    LEARNING, PAIRS, REACH, GATES, MAP, GRADIENTS,
    _TRACE, _ACCURACY, NEIGHBORS, RACE,
)  # fmt: skip
