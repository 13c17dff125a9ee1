import math
import random
import re

import numpy as np
import pytest
from msgspec.structs import replace

from backprop_tui.training.framing import fit_window
from backprop_tui.training.landscape import Window, centers
from backprop_tui.views.fit import draw_fit, of_formula
from backprop_tui.views.landscape import Scene, Trail, draw_landscape, place_at
from backprop_tui.views.landscape.bands import banded, levels_of
from backprop_tui.views.landscape.ground import ground_of
from backprop_tui.views.landscape.pane import frame_of
from backprop_tui.views.landscape.scene import DOWNHILL_INK, GHOST_INK, UPHILL_INK
from backprop_tui.views.palette import BANDS, SERIES, Ink, Palette, band, series
from tests.training import making

pytestmark = pytest.mark.filterwarnings("error")

BOWL = "0.5*(x^2 + 0.28*y^2)"
WIDE = Window((-5, 5), (-5, 5))
SIZES = [(30, 6), (42, 8), (64, 18), (110, 24)]
DEPTHS = ["true", "256", "16", "none"]


def scene(text, window=WIDE, columns=None, **at):
    problem = making.formula(text, at, columns=columns)
    axes, start = (0, 1)[: len(at)], problem.start
    loss, gradient = problem.gradient(start, None)
    window = window or fit_window(problem, start, axes)
    return Scene(problem, axes, window, start, loss, gradient, math.hypot(*gradient), [start])


def draw(shown, size=(110, 24), **palette):
    return draw_landscape(shown, *size, Palette(**palette))


def places(shown, glyphs="", ink=None, size=(110, 24), **palette):
    """The values under each cell of the plot that has one of these glyphs, or this ink."""
    canvas = draw(shown, size, **palette)
    found = np.isin(canvas.chars, list(map(ord, glyphs))) if glyphs else canvas.ink == ink
    if glyphs and ink:
        found &= canvas.ink == ink
    under = (place_at(shown, *size, x, y) for y, x in np.argwhere(found).tolist())
    return [np.array(place) for place in under if place]


@pytest.mark.parametrize("size", SIZES)
def test_the_mouse_finds_the_point_where_it_is_drawn_on_one_scale(size):
    uniform = random.Random(0).uniform
    bowl = scene(BOWL, x=0, y=0)
    origin, right, below = (place_at(bowl, *size, *cell) for cell in [(8, 1), (9, 1), (8, 2)])
    cell = np.array([right[0] - origin[0], origin[1] - below[1]])
    assert cell[1] == pytest.approx(2 * cell[0])
    for _ in range(20):
        weights = uniform(-5, 5), uniform(-5, 5)
        (found,) = places(replace(bowl, weights=weights), "●", size=size)
        assert (abs(found - weights) <= cell / 2 + 1e-9).all()
    assert place_at(bowl, *size, 0, 0) is None
    assert place_at(bowl, *size, size[0] - 1, 0) is None


FILLS = {c: np.s_[7 - k :, :] for k, c in enumerate("▁▂▃▄▅▆▇")}
FILLS |= {c: np.s_[:, : k + 1] for k, c in enumerate("▏▎▍▌▋▊▉")}
FILLS |= {"▘": np.s_[:4, :4], "▝": np.s_[:4, 4:], "▖": np.s_[4:, :4], "▗": np.s_[4:, 4:]}


def pixels(canvas):
    """The inks that a terminal shows, 8 by 8 to a cell."""
    shown = canvas.paper.repeat(8, 0).repeat(8, 1).astype(int)
    for (y, x), code in np.ndenumerate(canvas.chars):
        if chr(code) in FILLS:
            shown[8 * y : 8 * y + 8, 8 * x : 8 * x + 8][FILLS[chr(code)]] = canvas.ink[y, x]
    return shown


def ground(shown, size):
    frame = frame_of(shown, *size)
    return frame, ground_of(shown, frame, Palette(braille=False))


def test_band_edges_lie_where_the_loss_crosses_the_levels():
    frame, (picture, levels, _) = ground(scene(BOWL, x=0, y=0), (110, 24))
    bands = pixels(picture) - band(0)
    xs, ys = centers(frame.window.x, bands.shape[1]), centers(frame.window.y, len(bands))[::-1]
    true = np.searchsorted(levels, 0.5 * (xs**2 + 0.28 * ys[:, None] ** 2))
    halves = true[2::4, 4::8].repeat(4, 0).repeat(8, 1)
    assert np.abs(bands - true).max() == 1
    assert (bands != true).mean() < 0.7 * (halves != true).mean()


def pools(wet):
    """The number of connected parts, corners included."""
    left, found = set(map(tuple, np.argwhere(wet).tolist())), 0
    while left:
        front, found = [left.pop()], found + 1
        while front:
            y, x = front.pop()
            near = left & {(y + i, x + j) for i in (-1, 0, 1) for j in (-1, 0, 1)}
            left -= near
            front += near
    return found


@pytest.mark.parametrize("held", [{}, {"z": 1}], ids=["whole", "slice"])
@pytest.mark.parametrize("size", SIZES[1:3])
@pytest.mark.parametrize(
    ("text", "window", "minima"),
    [
        ("(2*x*y - 1)^2", Window((0.1, 1.6), (0.1, 1.6)), 1),
        ("(1.2*tanh(1.5x - 0.4) + 0.6*tanh(1.5y + 0.3) - 0.5)^2", Window((-1, 3), (-2.5, 2)), 1),
        ("(y - 0.37x)^2", WIDE, 1),
        ("abs(x^2 + y^2 - 9)", WIDE, 1),
        ("(x^2 + y - 11)^2 + (x + y^2 - 7)^2", WIDE, 4),
    ],
)
def test_a_valley_is_one_pool_and_minima_are_several(text, window, minima, size, held):
    shown = scene(text + " + 0*z" * len(held), window, x=1, y=1, **held)
    bands = pixels(ground(shown, size)[1].picture) - band(0)
    assert pools(bands == 0) == minima
    assert all(pools(bands <= level) <= minima for level in (1, 2))


def test_contour_lines_and_their_labels_lie_at_their_levels():
    shown, size = scene(BOWL, x=0, y=0), (120, 36)
    canvas, levels = draw(shown, size), np.array(ground(shown, size)[1].levels)
    radii = [math.hypot(x, 0.28**0.5 * y) for x, y in places(shown, ink=Ink.PAPER, size=size)]
    assert len(radii) > 300
    assert np.abs(np.sqrt(2 * levels[4::2, None]) - radii).min(axis=0).max() < 0.45
    labels = [
        (float(found[0]), place)
        for y in range(size[1])
        for found in re.finditer(r"[\d.]+", canvas.line(y))
        if (place := place_at(shown, *size, (found.start() + found.end()) // 2, y))
    ]
    assert len(labels) >= 4
    for level, (x, y) in labels:
        assert math.hypot(x, 0.28**0.5 * y) == pytest.approx(math.sqrt(2 * level), abs=0.25)
    assert not places(shown, ink=Ink.PAPER, size=(64, 18))


def test_ticks_stand_at_their_values():
    shown = scene(BOWL, x=0, y=0)
    lines = str(draw(shown)).splitlines()
    ticks = [(y, float(line.split("╶")[0])) for y, line in enumerate(lines) if "╶" in line]
    assert len(ticks) >= 3
    for y, value in ticks:
        assert place_at(shown, 110, 24, 20, y)[1] == pytest.approx(value, abs=5 / 23 + 1e-9)
    assert place_at(shown, 110, 24, lines[23].index(" 4 ") + 1, 0)[0] == pytest.approx(4, abs=0.11)


@pytest.mark.parametrize(("turn", "glyph"), list(enumerate("←↙↓↘→↗↑↖")))
def test_the_arrows_point_down_and_up_the_slope(turn, glyph):
    up = np.array([math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)])
    shown = scene(f"{up[0]:.6f}*x + ({up[1]:.6f})*y", x=0, y=0)
    (down,) = places(shown, glyph, DOWNHILL_INK)
    (back,) = places(shown, "←↙↓↘→↗↑↖", UPHILL_INK)
    assert down @ up / np.linalg.norm(down) < -0.98
    assert back @ up / np.linalg.norm(back) > 0.96


def test_the_arrows_shrink_near_the_bottom():
    shown = scene(BOWL, x=-4, y=0)
    lengths = [len(places(replace(shown, steepest=s), ink=DOWNHILL_INK)) for s in (4, 40, 4e6)]
    assert lengths[0] > lengths[1] > lengths[2] == 0


def test_the_readouts_and_what_hides_them():
    shown = scene(BOWL, x=-3.1, y=2.6)
    for size in SIZES[1:]:
        assert all(
            part in str(draw(shown, size)) for part in ("5.75", "3.18", "∂x", "-3.10", "+0.728")
        )
        hidden = str(draw(replace(shown, gradient=None), size))
        assert "5.75" in hidden
        assert not any(part in hidden for part in ("3.18", "3.10", "0.728", *"←↙↓↘→↗↑↖"))


@pytest.mark.parametrize("braille", [True, False])
def test_paths_ghost_and_step_lie_where_they_should(braille):
    shown = replace(
        scene(BOWL, x=0, y=0), gradient=None, path=[(-4, -4), (0, 0)], ghost=[(2, -2), (4, -4)],
        step=(0, 3), others=[Trail([(-4, 2), (-1, 2)], series(2), "▲")],
    )  # fmt: skip
    path = places(shown, ink=Ink.MARK, braille=braille)
    ghost = places(
        shown, "○·" + "".join(map(chr, range(0x2801, 0x2900))), GHOST_INK, braille=braille
    )
    assert len(path) > len(ghost) > 2
    assert all(abs(x - y) < 0.45 for x, y in path)
    assert all(abs(x + y) < 0.45 for x, y in ghost)
    for glyph, place in {"○": (4, -4), "◆": (0, 3), "▲": (-1, 2)}.items():
        np.testing.assert_allclose(places(shown, glyph, braille=braille), [place], atol=0.22)
    np.testing.assert_allclose(min(map(tuple, places(shown, "•", braille=braille))), -4, atol=0.22)
    assert any("⠀" <= c <= "⣿" for c in str(draw(shown, braille=braille))) == braille


def test_what_leaves_the_view_is_marked_at_the_edge():
    shown = replace(scene(BOWL, x=1e200, y=1), path=[(0, 0), (0, 90), (2, 0), (1e200, 1)])
    assert "out of view" in str(draw(shown))
    assert places(shown, "▶")[0][0] > 8
    np.testing.assert_allclose(places(shown, "△"), [(0, 4.8)], atol=0.22)


def test_undefined_regions_are_hatched_and_the_rest_is_drawn():
    shown = scene("log(x) + sqrt(y)", x=1, y=1)
    hatched = np.array(places(shown, "╱"))
    assert len(hatched) > 1000
    assert (hatched.min(axis=1) < 0.12).all()
    assert "undefined" in str(draw(shown))
    assert len(np.unique(draw(shown).paper[:, :85])) > BANDS - 2


@pytest.mark.parametrize("size", SIZES[1:])
def test_the_picture_says_what_it_leaves_out(size):
    sliced = str(draw(scene("x*y + b", x=1, y=1, b=0.25), size))
    assert "slice through" in sliced
    assert "b=0.250" in sliced
    assert "unequal" not in sliced
    assert "unequal scales" in str(draw(scene(BOWL, Window((0, 1), (0, 900)), x=1, y=1), size))
    table = scene("(x*t - y)^2", columns={"t": np.linspace(0, 1, 2000)}, x=1, y=1)
    assert "500 of 2,000" in str(draw(table, size))


def test_a_moving_slice_keeps_its_levels():
    first = scene("x^2 + y^2 + b*x", x=1, y=1, b=0.5)
    later = replace(first, weights=(1, 1, 0.52))
    before, after = draw(first), draw(later)
    assert (before.cells[:, 8:23, 89:] == after.cells[:, 8:23, 89:]).all()
    assert 0 < (before.cells != after.cells).any(axis=0).sum() < 200


def test_one_parameter_is_a_curve_with_its_tangent():
    shown = scene("(w - 1)^2", w=-2)
    canvas = draw(shown)
    assert places(shown, "●")[0] == pytest.approx([-2], abs=0.07)
    assert places(shown, "↘", DOWNHILL_INK)[0][0] > -2
    filled = (canvas.paper[:23] >= band(0)).sum(axis=0)
    columns = [x for x in range(110) if place_at(shown, 110, 24, x, 0)]
    ws = np.array([place_at(shown, 110, 24, x, 0)[0] for x in columns])
    assert np.corrcoef(filled[columns], (ws - 1) ** 2)[0, 1] > 0.99


def test_no_parameters_is_a_sentence():
    shown = scene("2 + 3")
    assert "The loss is 5.00." in " ".join(str(draw(shown)).split())
    assert place_at(shown, 110, 24, 20, 5) is None


def test_without_color_the_map_is_in_glyphs():
    shown = scene(BOWL, x=4, y=4)
    low, high = (
        [0.5 * (x * x + 0.28 * y * y) for x, y in places(shown, glyph, size=(64, 18), depth="none")]
        for glyph in ".#"
    )
    assert max(low) < 3 < min(high)


@pytest.mark.parametrize(
    "surface",
    [
        lambda x, y: x**2 + y**2 - 1e6,
        lambda x, y: x**2 - y**2,
        lambda x, y: 1e-30 * ((1 - x) ** 2 + 100 * (y - x**2) ** 2),
        lambda x, y: 1 / x + y,
        lambda x, y: -np.exp(-(x**2) - y**2),
        lambda x, y: np.maximum(x + 0.3 * y, 0),
    ],
)
def test_any_kind_of_surface_uses_most_bands(surface):
    losses = surface(*np.meshgrid(np.linspace(-3, 3, 60), np.linspace(-3, 3, 40)))
    assert len(np.unique(banded(losses, levels_of(losses)))) >= BANDS - 2


def test_any_scene_draws_at_any_size():
    choose = random.Random(0).choice
    texts = [BOWL, "1/x + y", "exp(x*y)", "sqrt(-1 - x^2) + y", "3", "1e300*x*y", "tan(x)", "x^y"]
    values = [0.0, 1.0, -2.5, 1e-300, 1e9, -1e155, 1.7e308]
    for _ in range(300):
        shown = scene(choose(texts), None, x=choose(values), y=choose(values))
        way = [(choose(values), choose([*values, math.nan, math.inf])) for _ in range(4)]
        shown = replace(
            shown, axes=choose([(0,), (0, 1), (1, 0)]), path=way[: choose([0, 1, 4])], ghost=way,
            window=shown.window.zoomed(choose([1, 1, 1e-200, 1e200]), shown.weights),
            step=choose(way), others=[Trail(way, series(0), "■"), Trail([], series(1))],
        )  # fmt: skip
        size = choose([0, 5, 12, 26, 30, 42, 64, 110]), choose([0, 1, 3, 6, 10, 18])
        canvas = draw(shown, size, depth=choose(DEPTHS), braille=choose([True, False]))
        assert canvas.chars.shape == size[::-1]


@pytest.mark.parametrize("dark", [True, False])
@pytest.mark.parametrize("depth", DEPTHS[:2])
def test_bands_are_distinct_and_no_line_has_the_color_of_one(depth, dark):
    palette = Palette(depth, dark)
    bands = {palette.color(band(k)).get_truecolor() for k in range(BANDS)}
    inks = [Ink.MARK, Ink.ACTIVE, DOWNHILL_INK, GHOST_INK, *map(series, range(SERIES))]
    assert len(bands) >= BANDS - 4
    assert bands.isdisjoint(palette.color(ink).get_truecolor() for ink in inks)


def fit(text, row=None, batch=None, rows=9, **at):
    x = np.linspace(0, 8, rows)
    problem = making.formula(text, at, columns={"miles": x, "z": x % 3, "km": 2 * x})
    return draw_fit(of_formula(problem, problem.start, row, batch), 60, 14, Palette())


def test_a_perfect_fit_passes_through_its_points_and_hides_none():
    canvas = fit("(w*miles - km)^2", w=2)
    points = np.argwhere(canvas.chars[1:] == ord("•"))
    line = np.argwhere(canvas.ink[1:] == Ink.PARAMETER)
    assert len(points) == 9
    assert all(abs(line - point).max(axis=1).min() == 1 for point in points)
    assert all(word in str(canvas) for word in ("miles", "km", "fit"))


def test_the_chosen_row_is_marked_in_place_of_its_point():
    points = np.argwhere(fit("(w*miles - km)^2", w=1).chars[1:] == ord("•"))
    canvas = fit("(w*miles - km)^2", row=6, w=1)
    assert np.argwhere(canvas.chars[1:] == ord("▲")).tolist() == [points[2].tolist()]
    assert "row 7" in canvas.line(0)


def test_the_data_view_suits_the_formula_and_the_table():
    assert "predicted" in str(fit("(w*miles + v*z - km)^2", w=1, v=1))
    assert "loss" in fit("exp(w*miles)", row=0, w=1).line(0)
    assert "500 of 9,000" in fit("(w*miles - km)^2", row=8999, rows=9000, w=1).line(0)
    assert (fit("(w*miles - km)^2", batch=[1, 4, 7], w=1).chars[1:] == ord("■")).sum() == 3
    assert "km" in str(fit("(sqrt(w)*miles - km)^2", row=2, w=-1))


def test_a_plateau_that_is_the_floor_does_not_take_the_bands():
    x, y = np.meshgrid(np.linspace(-1, 4, 60), np.linspace(-2, 2, 40))
    losses = (1.1 * np.tanh(1.5 * x + y) - 1.134) ** 2
    assert (levels_of(losses) < 1.1 * losses.min()).sum() <= 2


def test_a_path_leaves_no_part_of_a_contours_label():
    def labels(canvas):
        return [found for y in range(35) for found in re.findall(r"[\d.]+", canvas.line(y)[8:97])]

    shown = scene("100*(x^2 + y^2)", x=0, y=0)
    whole = labels(draw(shown, (120, 36)))
    crossed = [
        labels(draw(replace(shown, path=[(x, 5), (x, -5), (0, -5)]), (120, 36)))
        for x in np.arange(-2, 2, 0.25)
    ]
    assert all(set(some) <= set(whole) for some in crossed)
    assert min(map(len, crossed)) < len(whole)
