"""The landscape of an array program shows its true loss, and no key waits for a heavy one."""

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import fact
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.fit import find_fit
from backprop_tui.training.landscape import Window
from backprop_tui.training.problem import Problem
from backprop_tui.training.survey import stretched, surveys
from backprop_tui.views.palette import Palette
from backprop_tui.views.program.studies import SWEEP
from backprop_tui.views.program.terrain import FIT, LANDSCAPE, PLANE, scene_of

COLUMNS = {"x": [1, 2, 4, 7], "y": [3, 4, 9, 14], "X": [[1, 0], [2, 1], [4, 0], [7, 3]]}


def matrix():
    at = {"W": [[1, 2], [3, 4]], "x": [1, 0.5]}
    return Playground(Scenario(loss="q = W @ x; sum(q^2)", parameters=at))


def fitted(loss, **at):
    return Playground(Scenario(loss=loss, parameters=at, data=Data(columns=COLUMNS)))


def drawn(view, playground):
    """The picture once all its work is done."""
    view.draw(playground, 60, 16, Palette("none"))
    while playground.background.busy:
        playground.background.work(1)
    return view.draw(playground, 60, 16, Palette("none"))


def test_a_survey_grows_finer_and_measures_each_place_once():
    asked = []

    def loss(x, y):
        asked.append((x, y))
        return x + 10 * y

    *early, (picture, last) = surveys(loss, 5000, Window((0, 4), (-1, 1)))
    assert last
    assert not any(done for _, done in early)
    assert len({found.shape for found, _ in early if found is not None}) > 1
    assert len(asked) == len(set(asked)) == picture.size
    np.testing.assert_allclose(stretched(picture, 2, 2), [[6, 8], [-4, -2]])


def test_a_slice_over_two_entries_holds_the_true_loss():
    arrays = matrix()
    perform(arrays, "axes W[1, 0], x[1]")
    assert LANDSCAPE.title(arrays) == "Loss over W[1,0] and x[1]"
    view, measured = Window((-1, 3), (0, 2)), scene_of(arrays).measured
    measured(view)
    arrays.background.work(60)
    xs, ys = np.meshgrid(np.linspace(-1, 3, 65), np.linspace(2, 0, 65))
    np.testing.assert_allclose(
        measured(view)[0], (1 + 2 * ys) ** 2 + (xs + 4 * ys) ** 2, atol=1e-12
    )


@pytest.mark.parametrize(
    ("axes", "words"),
    [
        ("W", r"from W\[0,0\] to W\[1,1\]"),
        ("x[2]", "to x"),
        ("q[0]", "not a"),
        ("x[0] x[0]", "two"),
    ],
)
def test_an_axis_is_one_entry(axes, words):
    with pytest.raises(InputError, match=words):
        perform(matrix(), f"axes {axes}")


def test_the_point_moves_along_the_entries_on_the_axes():
    playground = matrix()
    for line in ("axes W[1,0] x[1]", "place 2.5 -1"):
        perform(playground, line)
    assert list(playground.run.state.weights) == [1, 2, 2.5, 4, 1, -1]


def test_one_entry_gives_a_curve_and_the_axes_are_saved():
    playground = matrix()
    perform(playground, "axes x[1]")
    assert "x[1]" in str(drawn(LANDSCAPE, playground))
    assert Playground(playground.snapshot()).selection.axes == (5,)


@pytest.mark.parametrize("view", [LANDSCAPE, PLANE], ids=lambda view: view.name)
def test_a_heavy_loss_is_measured_only_between_keys(view, monkeypatch):
    playground = Playground(Scenario(loss="w = param(randn(150000)); mean(tanh(w)^2)"))
    perform(playground, "step 3")
    with monkeypatch.context() as patch:
        patch.setattr(Problem, "loss", None)
        assert "Measuring" in str(view.draw(playground, 60, 16, Palette("none")))
    assert "easuring" not in str(drawn(view, playground))


def test_the_sweep_of_an_array_program_is_made_between_keys():
    playground = matrix()
    assert "Trying" in str(SWEEP.draw(playground, 60, 16, Palette("none")))
    assert "Trying" not in str(drawn(SWEEP, playground))
    assert SWEEP.title(playground) == "Loss after 30 steps, by rate"


def test_the_plane_is_offered_past_two_numbers():
    assert PLANE.offered(matrix())
    assert not PLANE.offered(fitted("(w*x + b - y)^2"))


def test_the_fit_of_an_array_program_is_that_of_its_scalar_form():
    arrays, numbers = (fitted(f"{mean}((w*x + b - y)^2)", w=1, b=2) for mean in ("mean", ""))
    assert not arrays.problem.scalar
    assert str(drawn(FIT, arrays)).splitlines()[:-1] == str(drawn(FIT, numbers)).splitlines()[:-1]


def test_a_matrix_of_inputs_gives_predicted_against_actual():
    playground = fitted("sum((X @ w + b - y)^2)", w=[1, 2], b=1)
    problem = playground.problem
    predicted, _ = find_fit(problem).compare(problem.start, problem.columns)
    assert predicted.tolist() == [2, 5, 5, 14]
    assert "predicted" in str(drawn(FIT, playground))


def test_no_fit_is_drawn_where_the_rows_affect_each_other():
    assert not FIT.offered(fitted("mean((w*(x - mean(x)) + b - y)^2)", w=1, b=2))


@pytest.mark.parametrize("loss", ["mean((w[0]*x + w[1] - y)^2)", "sum((w[-2]*x + w[1] - y)^2)"])
def test_scaling_keeps_the_fit_of_an_array_program(loss):
    playground = fitted(loss, w=[1, 2])
    before = playground.run.loss
    perform(playground, "scale")
    assert playground.problem.columns["x"].std() == pytest.approx(1)
    assert playground.run.loss == pytest.approx(before)
    perform(playground, "step 300")
    perform(playground, "scale off")
    line = np.polyfit(COLUMNS["x"], COLUMNS["y"], 1)
    np.testing.assert_allclose(playground.run.state.weights, line, rtol=1e-6)


@pytest.mark.parametrize("loss", ["mean((w[0]*x + w[1] - y)^2) + sum(w^2)", "mean((X @ w - y)^2)"])
def test_what_cannot_be_scaled_soundly_is_not(loss):
    with pytest.raises(InputError, match="no column can be scaled"):
        perform(fitted(loss, w=[1, 2]), "scale")


def test_each_entry_counts_in_the_cost_of_a_gradient():
    playground = matrix()
    nodes = 4 + 2 + 8 + 2 + 2  # the inputs, the product's terms and sums, the squares, their sum
    assert fact(playground, "cost_forward") == 6 * nodes
    assert fact(playground, "cost_numeric") == 12 * nodes


def test_a_plane_with_no_finite_loss_or_of_lines_alone_has_no_levels():
    playground = Playground(Scenario(loss="sum(sqrt(w))", parameters={"w": [-1e9, -2e9, -3e9]}))
    assert "all 0" not in str(drawn(PLANE, playground))
    drawn(PLANE, playground := matrix())
    assert "≤" in str(drawn(PLANE, playground))
    assert "≤" not in str(PLANE.draw(playground, 200, 50, Palette("none")))
