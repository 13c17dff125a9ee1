"""What a circuit shows besides its structure."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from backprop_tui.autodiff.graph import Value


class Marks(Struct, frozen=True):
    """The numbers and highlights of one moment. Only nodes in view are asked about."""

    value: Callable[[int], Value | None]
    """A node's value; None if it is not computed yet."""
    gradient: Callable[[int], tuple[Value | None, bool] | None] | None = None
    """Gives (total, more to add), or None if the node is not reached. A total of None is hidden,
    and drawn as `?`. Without this function, the view is the forward one."""
    local: Callable[[int, int], float | None] | None = None
    """The local derivative at (node, port)."""
    parameters: frozenset[int] = frozenset()
    active_node: int | None = None
    """Highlighted. With no active edge, the wires into it are heavy, and point forward."""
    active_edge: tuple[int, int] | None = None
    """(node, port)."""
    backward: bool = True
    """Whether the arrow on the active edge points to the operand."""
    selected: int | None = None
    """A circuit that scrolls follows this, and the active edge or node if there is none."""
    resting: int | None = None
    """What it shows when there is neither. By default, the loss."""
    reaches: Callable[[int], bool] = lambda node: True
    """Whether a node will get a gradient. One that will not keeps showing its value."""
    judged: Mapping[int, bool] = {}
    """For each node whose gradient the user has written, whether that is right."""
    sign: str = "∂"
    """One cell, written before each gradient."""
