import random

import pyte
import pytest

from backprop_tui.tui.board import difference
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.palette import BOLD, Ink, Palette, band


def seen(cell):
    return (cell.bg, cell.reverse) if cell.data == " " else cell


@pytest.mark.parametrize("depth", ["true", "256", "16", "none"])
def test_a_terminal_that_is_sent_the_differences_shows_the_canvas(depth):
    chance, palette = random.Random(depth), Palette(depth)
    screen = pyte.Screen(30, 6)
    stream, shown = pyte.Stream(screen), Canvas(30, 6)
    shown.paper[:] = 99
    for _ in range(60):
        canvas = Canvas(30, 6)
        for _ in range(8):
            text = chance.choice(["abc", "▀▀▀▀", "体重", "∂-0.5", " ", "x体y"])
            ink = chance.choice([Ink.TEXT, Ink.POSITIVE, Ink.BAD + BOLD])
            paper = chance.choice([Ink.PAPER, Ink.ACTIVE, band(3), band(12)])
            canvas.put(chance.randrange(-2, 30), chance.randrange(6), text, ink, paper)
        canvas.mend()
        stream.feed(difference(shown, canvas, palette))
        shown = canvas
        fresh = pyte.Screen(30, 6)
        for y in range(6):
            for x, character in enumerate(canvas.line(y)):
                style = palette.style(int(canvas.ink[y, x]), int(canvas.paper[y, x]))
                if character != "\0":
                    pyte.Stream(fresh).feed(f"\x1b[{y + 1};{x + 1}H{style.render(character)}")
                    assert seen(screen.buffer[y][x]) == seen(fresh.buffer[y][x])


def test_nothing_is_sent_for_no_change_and_little_for_one_cell():
    before = Canvas(120, 40)
    after = before.copy()
    assert difference(before, after, Palette()) == ""
    after.put(100, 30, "x")
    assert len(difference(before, after, Palette())) < 60
