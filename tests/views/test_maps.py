"""The landscape's other views: the surface, the arrows, the curvature, basins and searches."""

import math
import random
import re

import numpy as np
import pytest

from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.curvature import bends_along
from backprop_tui.views.catalog import offered, showing
from backprop_tui.views.landscape import place_at
from backprop_tui.views.landscape.relief import Camera, look, relief_of
from backprop_tui.views.landscape.scene import BOWL_INK
from backprop_tui.views.landscape.sketch import ARROWS
from backprop_tui.views.palette import BOLD, Ink, Palette, region
from backprop_tui.views.program.terrain import MAPS, scene_of
from backprop_tui.views.trace import losses_title
from tests.playground.playing import played

pytestmark = pytest.mark.filterwarnings("error")

SIZE = 90, 24


def typed(loss, *commands, **at):
    return played(Scenario(loss=loss, parameters=at), *commands)


def drawn(playground, size=SIZE, palette=None, slices=10**6):
    view = showing(playground, "landscape")
    view.draw(playground, *size, palette or Palette())
    while playground.background.busy and (slices := slices - 1):
        playground.background.work(0)
    return view.draw(playground, *size, palette or Palette())


def under(playground, cells):
    """The place under each of the cells that lie on the map."""
    scene = scene_of(playground)
    found = (place_at(scene, *SIZE, x, y) for y, x in np.argwhere(cells).tolist())
    return np.array([place for place in found if place])


def words(canvas):
    return " ".join(" ".join(canvas.line(y)[-21:] for y in range(canvas.height)).split())


def test_each_arrow_of_the_field_is_the_nearest_to_downhill():
    playground = played("bowl", "ghost off", "show field")
    canvas, count = drawn(playground), 0
    for octant, glyph in enumerate(ARROWS):
        of_field = np.isin(canvas.ink, (Ink.PARAMETER, Ink.PAPER + BOLD))
        for x, y in under(playground, (canvas.chars == ord(glyph)) & of_field):
            off = math.atan2(-0.28 * y, -x) - octant * math.pi / 4
            assert math.cos(off) > math.cos(math.pi / 8 + 0.15) or math.hypot(x, 0.28 * y) < 1
            count += 1
    assert count > 150


def test_the_axes_of_curvature_are_the_eigenvectors():
    playground = typed("2*(x + y)^2 + 0.25*(x - y)^2", "show curvature", x=0.0, y=0.0)
    bends = bends_along(playground.problem, playground.run.state.weights, (0, 1))
    assert bends.values == pytest.approx([1, 8])
    canvas = drawn(playground)
    assert re.search(r"sharp 8.00 gentle 1.00 condition 8.00 An oval bowl, 8 times", words(canvas))
    line = canvas.chars > 0x2800
    sharp, gentle = (under(playground, line & (canvas.ink == canvas.ink[k, -21])) for k in (0, 1))
    assert np.corrcoef(sharp.T)[0, 1] > 0.85
    assert np.corrcoef(gentle.T)[0, 1] < -0.95
    assert len(gentle) > 2 * len(sharp)


@pytest.mark.parametrize(
    ("loss", "said"),
    [
        ("x^2 + y^2", "condition 1.00 Like a round bowl"),
        ("500*x^2 + y^2", "valley, 500 times"),
        ("x^2 - y^2", "saddle"),
        ("(0.3x + 0.7y)^2", "condition ∞ Like a gutter"),
        ("y - x^2", "ridge"),
        ("-x^2 - y^2", "dome"),
        ("x + y", "No curve"),
        ("sqrt(x - 1) + y", "not finite"),
        ("sin(x)", "curvature -0.841 It curves down"),
    ],
)
def test_the_curvature_is_put_in_words(loss, said):
    at = {name: 1.0 for name in "xy" if name in loss}
    assert said in words(drawn(typed(loss, "show curvature", **at)))


def test_each_basin_has_its_letter_its_color_and_its_place():
    playground = played("basins", "ghost off")
    canvas = drawn(playground)
    assert re.search("A -3.78, -3.28 .* B -2.81, 3.13 .* C 3, 2 .* D 3.58, -1.85", words(canvas))
    for k, signs in enumerate([(-1, -1), (-1, 1), (1, 1), (1, -1)]):
        assert (np.sign(under(playground, canvas.paper == region(k)).mean(0)) == signs).all()
        assert (np.sign(under(playground, canvas.chars == ord("ABCD"[k]))) == signs).all()
    perform(playground, "lr 0.02")
    assert "descending" in str(showing(playground, "landscape").draw(playground, *SIZE, Palette()))


def test_from_above_the_surface_is_the_map_and_a_hill_hides_what_is_behind():
    xs, ys = np.meshgrid(np.linspace(-1, 1, 40), np.linspace(1, -1, 40))
    ridge = relief_of(np.exp(-20 * ys**2) + 0 * xs)
    sight = look(ridge, Camera(0, 90, 160, 160))
    rows, columns = np.divmod(sight.parts[sight.top], 40)
    down, across = sight.top.nonzero()
    assert min(np.corrcoef(rows, down)[0, 1], np.corrcoef(columns, across)[0, 1]) > 0.999
    sight = look(ridge, Camera(0, 15, 160, 160))
    assert (sight.parts[sight.top] // 40).min() >= 18


def test_the_ball_stands_at_its_height_and_the_arrows_turn_it():
    def ball(*commands):
        canvas = drawn(played("bowl", "show surface", *commands))
        ((row, column),) = np.argwhere(canvas.chars[:, :-21] == ord("●"))
        return row, column, canvas.ink[row, column] != Ink.DIM

    front = ["turn right"] * 2
    bottom, left, right = (ball(*front, f"move w1={x}, w2=0") for x in (0, -4, 4))
    assert left[0] == right[0] < bottom[0] - 2
    assert left[1] < bottom[1] < right[1]
    assert ball(*front, *["turn left"] * 12, "move w1=-4, w2=0") == right
    assert not ball("turn down", "turn down", "move w1=1.5, w2=0", *["turn left"] * 4)[2]


def test_newtons_bowl_is_a_contour_of_a_quadratic_loss():
    playground = typed("x^2 + x*y + 2*y^2", "optimizer newton", "ghost off", x=2.0, y=-1.0)
    x, y = under(playground, drawn(playground).ink == BOWL_INK).T
    radii = np.sqrt((x**2 + x * y + 2 * y**2) / 4)
    assert len(radii) > 60
    assert np.minimum(abs(radii - 1), abs(radii - 0.5)).max() < 0.15


def test_a_line_search_shows_the_steps_that_it_drops():
    playground = typed("3*w^2", "optimizer line-search", "ghost off", *["magnify out"] * 4, w=1.0)
    canvas = drawn(playground)
    # The gradient is 6: rates of 1 and 1/2 overshoot, and 1/4 lands at -0.5.
    assert under(playground, canvas.chars == ord("×")).ravel() == pytest.approx([-5, -2], abs=0.2)
    assert under(playground, canvas.chars == ord("◆")).ravel() == pytest.approx([-0.5], abs=0.2)
    assert "3 trials" in words(canvas)


def test_nothing_gives_the_gradient_away_while_it_is_asked_for():
    playground = played("bowl", "optimizer newton")
    playground.predicting = True
    assert [view.name for view in offered(playground, "landscape")] == ["landscape", "surface"]
    assert not scene_of(playground).attempts


def test_any_loss_draws_in_any_view_at_any_size():
    choose = random.Random(0).choice
    texts = ["1/x + y", "exp(x*y)", "sqrt(-1 - x^2) + y", "0*x*y", "1e300*x*y", "log(x) + y^2"]
    texts += ["x^y", "sum([x, y]^2)", "abs(x) + y*param(2)"]
    values = [0.0, 1.0, -2.5, 1e-300, 1e9, -1e155]
    for _ in range(120):
        playground = typed(choose(texts), x=choose(values), y=choose(values))
        optimizer = choose(["sgd", "adam", "newton", "line-search"])
        for line in (f"optimizer {optimizer}", f"show {choose(MAPS).name}"):
            perform(playground, line)
        playground.selection.camera = choose([0, 30, 90, 225]), choose([15, 45, 90])
        palette = Palette(choose(["true", "256", "16", "none"]), braille=choose([True, False]))
        size = choose([0, 12, 26, 44, 66]), choose([0, 3, 6, 10, 18])
        assert drawn(playground, size, palette, slices=6).chars.shape == size[::-1]


def test_the_trace_turns_to_a_log_scale_after_a_thousandfold_fall_unless_one_was_chosen():
    playground = typed("w^2", "lr 0.25", "step 4", w=1.0)  # each step leaves a quarter
    assert losses_title(playground) == "Loss by step"
    perform(playground, "step")
    assert losses_title(playground) == "Loss by step, log scale"
    assert Playground(playground.snapshot()).scale == "auto"
    perform(playground, "log")
    perform(playground, "step 20")
    assert not playground.log_scale
    assert not Playground(playground.snapshot()).log_scale
    perform(playground, "log auto")
    assert playground.log_scale
    assert not typed("w^2 - 0.0624", "lr 0.25", "step 9", w=1.0).log_scale


def test_the_opening_view_holds_the_preview():
    scene = scene_of(typed("x^2 + 9*y^2", "optimizer momentum", "lr 0.19", x=-3.0, y=0.4))
    for values, (low, high) in zip(
        scene.along(scene.ghost), (scene.window.x, scene.window.y), strict=True
    ):
        assert low <= values.min() and values.max() <= high
