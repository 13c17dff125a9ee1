import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backprop_tui.views import chart_lines
from backprop_tui.views.chart import Rule, Series, draw_chart, warm_up
from backprop_tui.views.chart_axes import Axis, label, linear_axis, steps_axis
from backprop_tui.views.chart_lines import Grid, draw_dots, draw_line
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.raster import dots_along

BRAILLE_BITS = [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1), (3, 0), (3, 1)]
BLOCK_BITS = [(0, 0), (0, 1), (1, 0), (1, 1)]


def lit(masks, grid):
    """The (x, y) of every dot, by Unicode's own numbering of them."""
    return {
        (2 * column + across, grid.height - 1 - row * grid.dots_a_row - down)
        for (row, column), mask in np.ndenumerate(masks)
        for bit, (down, across) in enumerate(BRAILLE_BITS if grid.braille else BLOCK_BITS)
        if mask >> bit & 1
    }


def chart(ys, width=36, height=6, palette=None, **options):
    series = [Series(np.arange(len(ys)), ys, Ink.ACTIVE)]
    return str(draw_chart(series, width, height, palette or Palette(), **options))


def has_braille(text):
    return any("⠁" <= c <= "⣿" for c in text)


@pytest.mark.parametrize("braille", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_a_line_is_unbroken_and_stays_by_its_points(seed, braille):
    grid, rng = Grid(30, 8, braille), np.random.default_rng(seed)
    xs, ys = rng.integers(0, [[grid.width], [grid.height]], (2, 5)).astype(float)
    dots = lit(draw_line(xs, ys, grid), grid)
    assert set(zip(xs, ys, strict=True)) <= dots
    along = np.linspace(0, 4, 2000)
    exact = np.interp(along, range(5), xs) + 1j * np.interp(along, range(5), ys)
    assert max(abs(exact - complex(*dot)).min() for dot in dots) < 2
    front = [dots.pop()]
    while front:
        x, y = front.pop()
        near = dots & {(x + i, y + j) for i in (-1, 0, 1) for j in (-1, 0, 1)}
        dots -= near
        front += near
    assert not dots


def test_dots_are_exactly_the_points_in_view():
    grid = Grid(12, 4, True)
    xs, ys = np.random.default_rng(0).integers(-5, 30, (2, 200)).astype(float)
    inside = {(x, y) for x, y in zip(xs, ys, strict=True) if 0 <= x < 24 and 0 <= y < 16}
    assert lit(draw_dots(xs, ys, grid), grid) == inside


def test_a_gap_is_not_bridged_and_an_outlier_is_clipped():
    grid = Grid(10, 2, True)
    masks = draw_line(np.array([0.0, 2, 4, 9, 12]), np.array([1, 1, np.nan, 3, np.nan]), grid)
    assert lit(masks, grid) == {(0, 1), (1, 1), (2, 1), (9, 3)}
    masks = draw_line(np.array([3.0, 9]), np.array([0, 1e9]), grid)
    assert lit(masks, grid) == {(3, y) for y in range(8)}


def test_one_peak_in_many_points_survives():
    ys = np.ones(100_000)
    ys[61_234] = 10
    top = chart(ys).splitlines()[0]
    assert top.startswith("    10┤")
    assert has_braille(top[24:26])


def test_a_step_redraws_only_the_end_and_keeps_the_axes():
    ys = 3.7 * 0.98 ** np.arange(100)
    before = chart(ys[:70], 100, 20)
    drawn = chart_lines._tile.cache_info().misses
    after = chart(ys[:71], 100, 20)
    assert chart_lines._tile.cache_info().misses - drawn <= 2
    assert before != after
    assert [row[:60].rstrip() for row in before.splitlines()] == [
        row[:60].rstrip() for row in after.splitlines()
    ]


def test_ranges_are_round():
    assert [steps_axis(n).high for n in (0, 10, 11, 21, 51, 101)] == [10, 10, 20, 50, 100, 200]
    assert linear_axis(0, 0.3) == Axis(0, 0.3)
    assert linear_axis(1991, 2018) == Axis(1990, 2020)
    assert [text for _, text in Axis(0, 2, whole=True).ticks(9)] == ["0", "1", "2"]
    assert [text for _, text in Axis(-4, 2, log=True).ticks(4)] == ["1e-4", "0.01", "1", "100"]
    values = ["0.25", "1500", "20000", "2500000", "2e-7", "1e300", "0.123456789"]
    assert [label(Decimal(v)) for v in values] == [
        *("0.25", "1500", "20k", "2.5M", "2e-7", "1e300", "0.1235")
    ]


def test_zero_on_a_log_scale_is_marked_and_not_drawn():
    text = chart([1, 0.1, 0, -1], log_y=True)
    assert text.count("↓") == 2
    assert "≤0" in text
    assert "●" not in text


def test_series_are_told_apart_without_color_or_braille():
    series = [Series([0, 5], [n, 0], Ink.TEXT, name) for n, name in [(1, "sgd"), (2, "adam")]]
    legend, *rows = str(draw_chart(series, 36, 6, Palette("none", braille=False))).splitlines()
    assert legend.endswith("● sgd  ■ adam")
    assert "■●" in rows[-2]
    assert not has_braille("".join(rows))


def test_rules_are_labeled_and_those_out_of_view_are_left_out():
    rules = [Rule(5, "lr 0.2", Ink.DIM), Rule(99, "far", Ink.DIM), Rule(np.nan, "no", Ink.DIM)]
    text = chart(0.5 ** np.arange(9), rules=rules)
    assert text.splitlines()[0].endswith("┊lr 0.2")
    assert "far" not in text
    assert "no" not in text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.tuples(st.floats(), st.floats()), max_size=6),
    st.integers(0, 50),
    st.integers(0, 14),
    st.lists(st.booleans(), min_size=4, max_size=4),
    st.none() | st.tuples(st.floats(), st.floats()),
)
def test_any_numbers_fit_any_size(points, width, height, flags, limits):
    xs, ys = np.reshape(points, (-1, 2)).T
    dots, braille, log_x, log_y = flags
    canvas = draw_chart(
        [Series(xs, ys, Ink.TEXT, "名前\x1b[2J", dots)],
        *(width, height, Palette(braille=braille)),
        **{"log_x": log_x, "log_y": log_y, "x_range" if dots else "y_range": limits},
        x_label="learning rate",
        y_label="loss",
    )
    assert (canvas.width, canvas.height) == (width, height)
    assert "\x1b" not in str(canvas)


@pytest.mark.parametrize("log_y", [False, True])
@pytest.mark.parametrize("value", [5e-324, 1e-300, 0.3, 7, 1e300, 1.7e308])
def test_a_constant_is_in_view_at_any_magnitude(value, log_y):
    text = chart([value] * 8, log_y=log_y)
    assert "●" in text
    assert sum(map(has_braille, text.splitlines())) == 1


def test_the_real_terminal_is_not_asked(monkeypatch):
    warm_up()
    expected = chart([3, 1, 2], 80, 30)
    chart_lines._tile.cache_clear()
    monkeypatch.setattr("plotext._utility.terminal_size", lambda: pytest.fail("asked"))
    assert chart([3, 1, 2], 80, 30) == expected


def test_the_first_paint_does_not_load_plotext():
    code = (
        "import sys; from backprop_tui.views.chart import *; from backprop_tui.views.palette "
        "import Palette; drawn = draw_chart([Series([0], [2], 4)], 36, 6, Palette()); "
        "assert '●' in str(drawn) and 'plotext' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("braille", [True, False])
@pytest.mark.parametrize("log_y", [False, True])
def test_ticks_are_evenly_spaced_and_stand_at_their_values(log_y, braille):
    rng = np.random.default_rng(0)
    for height in range(5, 30):
        top = 10 ** rng.uniform(-2, 3)
        end = top * 10 ** rng.uniform(-9, -2) if log_y else top * rng.uniform(-1, 1)
        rows = chart([top, end], 40, height, Palette(braille=braille), log_y=log_y).splitlines()
        places = [y for y, row in enumerate(rows) if "┤" in row]
        values = np.array([float(rows[y].split("┤")[0].replace("k", "e3")) for y in places])
        values, end = (np.log10(values), np.log10(end)) if log_y else (values, end)
        assert len(set(np.diff(places))) == 1
        np.testing.assert_allclose(np.diff(values), values[1] - values[0])
        (row,) = (y for y, row in enumerate(rows) if "●" in row)
        assert abs(np.polyval(np.polyfit(values, places, 1), end) - row) <= 0.5 + 1e-9


def test_a_line_of_few_places_has_the_dots_that_it_has_among_many():
    rng, size = np.random.default_rng(0), np.array([[40], [30]])
    for _ in range(50):
        places = rng.uniform(0, size, (2, 5))
        many = places.repeat(6, axis=1)
        assert np.array_equal(dots_along(places, size), dots_along(many, size))
