"""The views of the sequence lab. The first that a pane offers is the one that it opens with."""

from backprop_tui.views.sequence.grids import GATES, LEARNING, PAIRS
from backprop_tui.views.sequence.reach import REACH
from backprop_tui.views.sequence.side_by_side import RACE, TABLE
from backprop_tui.views.sequence.unrolled import UNROLLED
from backprop_tui.views.sequence.word_map import MAP, NEIGHBORS
from backprop_tui.views.trace import TRACE

VIEWS = (UNROLLED, TABLE, LEARNING, PAIRS, REACH, GATES, MAP, TRACE, RACE, NEIGHBORS)
