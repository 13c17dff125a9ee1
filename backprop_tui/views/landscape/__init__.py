"""The landscape: the loss as a map or a curve, with the point, its path and its arrows."""

from backprop_tui.views.landscape.pane import draw_landscape, place_at
from backprop_tui.views.landscape.scene import Scene, Trail

__all__ = ["Scene", "Trail", "draw_landscape", "place_at"]
