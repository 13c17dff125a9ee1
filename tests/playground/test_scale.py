import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.explain.diagnoses.scaling import rescaling
from backprop_tui.playground.commands import perform
from backprop_tui.playground.window import window
from backprop_tui.scenario.files import from_toml, to_toml
from backprop_tui.scenario.format import Scenario
from backprop_tui.views.narration import narration
from tests.playground.playing import played

RANDOM = np.random.default_rng(0)
U, V, T = (
    RANDOM.normal(middle, spread, 30) for middle, spread in ((2000, 500), (1e-3, 1e-4), (0, 1))
)
Y = 0.1 * U - 3e4 * V + T + RANDOM.normal(size=30)
COLUMNS = {"u": U, "v": V, "t": T, "y": Y}
PLANE = "(a*u + b*v + c*t + d - y)^2"


def fit(loss, *lines):
    data = Data(columns={name: column.tolist() for name, column in COLUMNS.items()})
    return played(Scenario(loss=loss, data=data), *lines)


def original(playground):
    return playground.problem.original_point(playground.run.state.weights)


def test_scaled_plain_descent_arrives_and_reads_in_the_original_units():
    assert rescaling(fit(PLANE).problem) == "scale the columns u and v"
    playground = fit(PLANE, "scale", "step 200")
    answer = np.linalg.lstsq(np.column_stack([U, V, T, np.ones(30)]), Y, rcond=None)[0]
    assert playground.run.status == "converged"
    assert list(original(playground).values()) == pytest.approx(answer, rel=1e-6)
    assert f"b={answer[1]:.6g}" in str(narration(playground))
    assert not rescaling(playground.problem)


@pytest.mark.parametrize(
    ("loss", "scaled", "centered"),
    [
        (PLANE, "uvt", "uvt"),
        ("(y - (d - a*u) - v*b)^2", "uv", "uv"),
        ("(a*u + b*v - y)^2", "uv", ""),
        ("(a*u^2 + b*u + c*v + d - y)^2", "uv", "v"),
        ("(a*u*v + d - y)^2", "uv", ""),
        ("(2*a*u + d - y)^2", "u", ""),
        ("(a*exp(-u/k) - y)^2", "u", ""),
        ("cross_entropy(a*u + d, y > 170)", "u", "u"),
        ("(a*u + b*v + d - y)^2 + a^2", "v", "v"),
        ("(a*u + b*sin(v) + d - y)^2", "u", "u"),
    ],
)
def test_scaling_keeps_the_fit_both_ways(loss, scaled, centered):
    playground = fit(loss.replace("y > 170", "1 if y > 170 else 0"), "step 3")
    before, point = playground.run.loss, original(playground)
    perform(playground, "scale")
    shifts = playground.problem.scaling.shifts
    assert set(shifts) == set(scaled)
    assert {name for name, shift in shifts.items() if shift.middle} == set(centered)
    assert (playground.run.loss, original(playground)) == (
        pytest.approx(before),
        pytest.approx(point),
    )
    perform(playground, "scale")
    assert playground.problem.scaling is None
    assert playground.scenario.parameters == pytest.approx(point)


def test_a_scaled_run_that_newton_finished_saves_and_replays():
    playground = fit(PLANE, "scale u", "step 5", "optimizer newton", "step")
    again = played(from_toml(to_toml(playground.snapshot())))
    assert (again.run.state, again.run.status) == (playground.run.state, "converged")
    assert original(again) == original(playground)


def test_the_landscape_follows_the_new_units_and_back():
    playground = fit(PLANE, "step 50", "fit")
    for line in ("scale", "undo"):
        perform(playground, line)
        (low, high), a = window(playground).x, playground.run.state.weights[0]
        assert low < a < high
        assert (high > 20) == (line == "scale")


def test_an_edit_keeps_the_fit_on_unscaled_columns():
    playground = fit(PLANE, "scale", "step 200")
    loss = playground.run.loss
    perform(playground, f"formula {PLANE} + 0*a^2")
    assert (playground.problem.scaling, playground.run.loss) == (None, pytest.approx(loss))


@pytest.mark.parametrize(
    ("loss", "line", "words"),
    [
        (PLANE, "scale y", "would change what the formula can fit"),
        (PLANE, "scale w", "no column of the formula"),
        (PLANE, "scale off", "no column is scaled"),
        ("(a*sin(u) - y)^2", "scale", "no column can be scaled"),
    ],
)
def test_what_cannot_be_scaled_is_refused(loss, line, words):
    playground = fit(loss)
    with pytest.raises(InputError, match=words):
        perform(playground, line)
    assert playground.problem.scaling is None
