"""What has too little room is left out with a mark, and is never cut into something else."""

import re

import pytest

from backprop_tui.explain.steps import Sheet
from backprop_tui.views.canvas import Canvas
from backprop_tui.views.chart_frame import draw_legend
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.views.sheet import draw_sheet
from tests.playground.playing import played


def screen(playground):
    for _ in range(2):
        drawn = draw_screen(playground, 80, 23, Palette("256"), Trim())
        playground.background.work(30)
    return str(drawn.canvas)


@pytest.mark.parametrize("width", range(24, 90, 5))
def test_a_wide_sheet_keeps_its_last_column_whole(width):
    sheet = Sheet(
        ("", *"abcdefghi", "new w"), [("K1[9,0]", *[-0.00123] * 9, -0.0456)], signed=(10,)
    )
    header, row = str(draw_sheet(sheet, width, 2)).splitlines()
    assert header.rstrip().endswith("new w")
    assert float(row.split()[-1]) == pytest.approx(-0.0456, rel=0.01)
    assert len(row.split()) == 11 or "…" in row


def test_a_legend_keeps_what_tells_its_lines_apart():
    canvas, labels = Canvas(34, 1), ["momentum=0.9", "momentum=0.5", "momentum=0.7"]
    draw_legend(canvas, [("●", label, label, Ink.TEXT) for label in labels], "")
    assert re.findall(r"=0\.\d", str(canvas)) == ["=0.9", "=0.5", "=0.7"]


def test_three_snapshots_are_no_evidence_of_a_flat_path():
    assert "slice through" in screen(played("xor", "step 2", "show plane"))
    assert re.search(
        r"(?s)holds \d+% of.*7 snapshots", screen(played("xor", "step 6", "show plane"))
    )


def test_the_key_to_the_basins_has_the_deepest_and_its_loss():
    # Each w² = 1 is a minimum, and the tilt makes (-1, -1) the deepest: about -0.2.
    loss = "(x^2 - 1)^2 + (y^2 - 1)^2 + 0.1*(x + y)"
    playground = played((loss, {"x": 0.1, "y": 0.1}), "lr 0.02", "magnify out", "show basins")
    assert re.search(r"[A-D] -0\.201 ", screen(playground))
