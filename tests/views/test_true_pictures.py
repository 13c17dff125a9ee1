"""Charts, legends and names stay true in the little room of an 80×23 screen."""

import re

import numpy as np
import pytest

from backprop_tui.explain.layers.survey import Survey
from backprop_tui.playground.commands import perform
from backprop_tui.scenario.format import Scenario
from backprop_tui.views.canvas import shorten_name
from backprop_tui.views.chart import Series, draw_chart
from backprop_tui.views.network.insides import draw_features
from backprop_tui.views.network.traces import draw_sizes
from backprop_tui.views.palette import Palette, series
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.views.trace import draw_losses
from tests.playground.playing import played

DOTS = "[\u2801-\u28ff]"


def screen(playground):
    draw_screen(playground, 80, 23, Palette("256"), Trim())
    while playground.background.busy:
        playground.background.work(1)
    return str(draw_screen(playground, 80, 23, Palette("256"), Trim()).canvas)


def test_a_loss_that_soars_between_two_measures_is_drawn():
    playground, losses = played("xor", "lr 10"), []
    for _ in range(20):
        losses.append(playground.run.step())
    assert max(m.metrics["train_loss"] for m in playground.run.history.measures) < 1
    rows = str(draw_losses(playground, 60, 24, Palette("none"))).splitlines()
    ticks = {float(row.split("┤")[0]): y for y, row in enumerate(rows) if "┤" in row}
    highest = next(y for y, row in enumerate(rows) if re.search(DOTS, row))
    assert max(losses) > 10
    assert abs(highest - np.interp(max(losses), *zip(*sorted(ticks.items()), strict=True))) <= 1


def test_samples_are_joined_only_where_they_lie_close():
    def drawn(steps):
        line = Series(steps, np.linspace(1, 2, len(steps)), series(0), sampled=True)
        return str(draw_chart([line], 40, 10, Palette("none")))

    far, close = drawn([0, 50, 100]), drawn(range(0, 101, 2))
    assert far.count("●") == 3 and not re.search(DOTS, far)
    assert close.count("●") == 1 and len(re.findall(DOTS, close)) > 30


def test_without_color_marks_tell_samples_from_the_line_under_them():
    lines = [Series(range(101), np.full(101, 8.3 - k), series(k), sampled=k > 0) for k in (0, 3, 3)]
    plain, colored = (str(draw_chart(lines, 78, 12, Palette(depth))) for depth in ("none", "256"))
    assert min(map(plain.count, "■▲")) > 8 and colored.count("■") == colored.count("▲") == 1
    assert plain.count("┤") > 2


def test_a_long_trace_can_be_thinned_as_evenly_at_its_end_as_at_its_start():
    run = played("moons").run
    run.advance(2400)
    steps, losses = run.history.evenly()
    thirds = np.histogram(steps, 3)[0]
    assert thirds.max() < 1.1 * thirds.min() and steps[-1] == 2400
    assert (min(losses), max(losses)) == (min(run.history.losses), max(run.history.losses))


def test_two_lines_in_the_same_cells_both_show_their_ink():
    canvas = draw_sizes(played("residual"), 34, 7, Palette("256"))
    inks = canvas.ink[canvas.chars > 0x2800].tolist()
    assert min(inks.count(series(0)), inks.count(series(1))) >= 10


def test_the_pane_and_the_note_give_a_layers_gradient_one_size():
    text = " ".join(screen(played("vanishing", "backward", "step")).split())
    last, first = map(float, re.search(r"from (\S+) at layer 8 to (\S+) at layer 1", text).groups())
    sizes = [float(size) for size in text.partition(" per row")[0].split()[-9:-1]]
    assert (sizes[0], sizes[-1]) == pytest.approx((first, last), rel=0.1)


def test_a_newcomer_meets_the_words_of_the_walk_and_of_descent_as_each_is_used():
    playground = played("chain")
    playground.newcomer, met = True, []
    for command in ("focus next", "next", "backward", "step"):
        perform(playground, command)
        met.append(
            [word for word in ("seed", "steep", "sgd", "stable") if word in screen(playground)]
        )
    assert met == [[], ["seed"], ["steep"], ["seed", "steep", "sgd", "stable"]]


def test_a_slope_on_a_great_height_is_not_called_level():
    at = {"a": 1, "b": 1}
    assert re.search(
        r"1e11 +\+\d", screen(played(Scenario(loss="1e11 + a^2 + b^2", parameters=at)))
    )
    assert "all 7" in screen(played(Scenario(loss="7 + 0*a*b", parameters=at)))


@pytest.mark.parametrize(("name", "ends"), [("softmax", "0 1"), ("matrix", "0,0 0,1")])
def test_both_axes_and_both_downhill_rows_keep_their_index(name, ends):
    below_title = screen(played(name)).split("Loss by step")[1]
    for index in ends.split():
        assert below_title.count(f"[{index}]") == 2


def test_a_name_is_cut_before_its_index():
    cut = [shorten_name("scores[12]", width) for width in (10, 7, 4, 3)]
    assert cut == ["scores[12]", "sc…[12]", "[12]", "sc…"]


@pytest.mark.parametrize(
    ("name", "why"),
    [("matrix", "no minimum"), ("houses", "narrow valley"), ("softmax", "flat one way")],
)
def test_the_slider_gives_its_reason_whole(name, why):
    assert why in screen(played(name))


def test_a_crowded_legend_gives_up_the_rates_before_the_names():
    legend = screen(played("layer", "race momentum rmsprop adam", "step 10", "pin"))
    assert re.search("●sgd ■mom.* ▲rms.* ▼adam ○pinned", legend)


def test_an_accuracy_beside_a_picture_is_never_rounded_up_to_all(monkeypatch):
    monkeypatch.setattr(Survey, "separation", lambda *_: 299 / 300)
    text = str(draw_features(played("moons"), 60, 14, Palette()))
    assert "99%" in text and "100%" not in text
