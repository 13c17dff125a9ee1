"""Single characters of a user's text, made visible."""

from backprop_tui.views.glyphs import cell_len

_SIGNS = {"\n": "↵", " ": "·", "\t": "→"}


def sign(character: str) -> str:
    """One or two cells. A mark that stands alone gets a dotted circle from the canvas."""
    if character in _SIGNS:
        return _SIGNS[character]
    if character < " ":
        return chr(0x2400 + ord(character))  # Unicode's pictures of the control characters
    return character if character.isprintable() and cell_len(character) else "□"


def percent(share: float) -> str:
    """In at most four cells. Only nothing is 0%, and only everything is 100%."""
    if share != share:
        return "nan"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
