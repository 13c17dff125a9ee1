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
