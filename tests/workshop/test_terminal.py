import itertools
import random

import pytest
from rich.console import Console
from textual._xterm_parser import XTermParser
from textual.events import Resize

from backprop_tui.workshop.terminal import InputFilter, color_depth, environment


def resizes(text):
    return any(isinstance(event, Resize) for event in XTermParser().feed(text))


def test_however_input_is_cut_it_is_utf8_and_resizes_nothing():
    generator = random.Random(0)
    sizes = [b"\x1b[48;999;999;0;0t", b"\x1b[48;9:t;9;0;0:xt", "\x1b[48;٩;9;0;0t".encode()]
    assert all(resizes(size.decode()) for size in sizes)
    pieces = [*sizes, b"\xff", b"\xe2\x88", "∂".encode(), b"t", b"\x1b[A", b"\x1b"]
    for _ in range(200):
        data = b"".join(generator.choices(pieces, k=6))
        cuts = [0, *sorted(generator.choices(range(len(data)), k=8)), len(data)]
        keys = InputFilter()
        text = "".join(keys.feed(data[a:b]).decode() for a, b in itertools.pairwise(cuts))
        assert not resizes(text)
        assert text.count("∂") >= data.count("∂".encode())


def test_honest_keys_pass_unchanged():
    # The first is the key 0 in kitty's protocol, which starts like a size.
    typed = "\x1b[48;;48ut\x1b[200~√x·t\x1b[201~".encode()
    assert InputFilter().feed(typed) == typed


@pytest.mark.parametrize(
    ("term", "variables", "depth", "system"),
    [
        ("xterm", {}, "256", "256"),
        ("xterm-ghostty", {b"COLORTERM": b"truecolor"}, "true", "truecolor"),
        ("linux", {}, "16", "standard"),
        ("xterm", {b"NO_COLOR": b"1", b"COLORTERM": b"24bit"}, "none", None),
    ],
)
def test_rich_agrees_on_the_depth(term, variables, depth, system):
    assert color_depth(term, variables) == depth
    console = Console(force_terminal=True, _environ=environment(depth))
    assert (None if console.no_color else console.color_system) == system
