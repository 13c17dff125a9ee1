"""What the app may do where it runs: on the user's own machine, or as a workshop's guest."""

from dataclasses import dataclass

from backprop_tui.tui.player import FRAMES_A_SECOND


@dataclass
class Host:
    files: bool = True
    """Whether the user may name files to read and write."""
    frames: float = FRAMES_A_SECOND
    """How many frames a second play may paint."""
    alone: bool = False
    """Whether a shell started it: then ctrl+z suspends it, and long work shows a line."""
    greeting: str = ""
    """Shown at the top of the help."""
