"""The palette that suits this terminal, and the same colors as a theme for Textual's widgets."""

import os

from textual.theme import Theme

from backprop_tui.views.palette import Depth, Ink, Palette


def terminal_palette(color_system: str | None, theme: str | None, braille: bool) -> Palette:
    """`color_system` is Rich's finding. With no `theme`, COLORFGBG tells a light terminal."""
    depths: dict[str | None, Depth] = {"truecolor": "true", "256": "256"}
    depth = "none" if os.environ.get("NO_COLOR") else depths.get(color_system, "16")
    light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return Palette(depth, theme == "dark" if theme else not light, braille)


def theme_for(palette: Palette) -> Theme:
    colored = palette if palette.colored else Palette("16", palette.dark)

    def color(ink: Ink) -> str:
        return colored.color(ink).get_truecolor().hex

    paper, text, active, dim = map(color, (Ink.PAPER, Ink.TEXT, Ink.ACTIVE, Ink.DIM))
    if colored.depth == "16":  # by name, or a gray would be rounded to the paper's color
        dim = "ansi_white" if palette.dark else "ansi_bright_black"
    return Theme(
        "dark" if palette.dark else "light",
        primary=active, foreground=text, background=paper, surface=paper, panel=color(Ink.PANEL),
        error=color(Ink.BAD), success=color(Ink.GOOD), dark=palette.dark,
        variables={"text-muted": dim, "scrollbar": dim, "scrollbar-background": paper},
    )  # fmt: skip
