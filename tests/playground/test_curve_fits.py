"""What is said of a curve fit is true, and its cures lead to the fit."""

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.explain.note import Note
from backprop_tui.playground.commands import perform
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.scenario.format import Scenario
from backprop_tui.views.narration import note_spans
from tests.cli.calling import call
from tests.playground.playing import played

NM, S, T = np.linspace(640, 672, 30), np.geomspace(2e-6, 2e-3, 14), np.linspace(0, 10, 12)
PEAK = (
    "(b + A*exp(-(nm-mu)^2/(2*s^2)) - y)^2",
    {"nm": NM, "y": 200 + 5000 * np.exp(-((NM - 656) ** 2) / 8)},
)
ENZYME = "(Vmax*S/(Km+S) - v)^2", {"S": S, "v": 3e-8 * S / (8e-5 + S)}
LINE = {"t": T, "y": 2 * T + 1 + np.sin(5 * T)}


def fitting(loss, columns, *lines, **start):
    data = Data(columns={name: x.tolist() for name, x in columns.items()})
    return played(Scenario(loss=loss, parameters=start, data=data), *lines)


@pytest.fixture
def said(tmp_path):
    def run(loss, columns, *options):
        path, rows = tmp_path / "rows.csv", np.transpose([*columns.values()])
        np.savetxt(path, rows, delimiter=",", header=",".join(columns), comments="")
        return " ".join(call(["run", "--loss", loss, "--data", str(path), *options]).output.split())

    return run


@pytest.mark.parametrize(
    ("fit", "story", "answer"),
    [
        (PEAK, ["step 50"], {"b": 200, "A": 5000, "mu": 656}),
        (PEAK, ["optimizer adam", "lr 10", "step 3000"], {"b": 200, "A": 5000, "mu": 656}),
        (ENZYME, ["step 50"], {"Vmax": 3e-8, "Km": 8e-5}),
        (ENZYME, ["lr 1e5", "step 1000"], {"Vmax": 3e-8, "Km": 8e-5}),
    ],
)
def test_one_cure_leads_to_the_fit_and_then_there_is_none(fit, story, answer):
    playground = fitting(*fit, *story, "cure", "step 60")
    found = playground.problem.point(playground.run.state.weights)
    assert {name: found[name] for name in answer} == pytest.approx(answer, rel=1e-6, abs=0)
    with pytest.raises(InputError, match="nothing to cure"):
        perform(playground, "cure")


def test_a_false_valley_is_a_poor_fit():
    playground = fitting(*PEAK, "optimizer newton", "step 30", b=1000, A=-500, mu=645, s=3)
    assert playground.run.status == "converged"
    assert playground.run.loss > 0.1
    assert notes_with_cure(playground)[0].kind == "poor-fit"
    perform(playground, "cure")
    perform(playground, "step 9")
    assert playground.run.loss < 1e-12


@pytest.mark.parametrize(
    ("loss", "t0"), [("(a*log(t-t0)-y)^2", 1), ("(a*sqrt(t+t0)-y)^2", 0), ("log(t0)+a*t", -1e-7)]
)
def test_a_start_that_is_not_finite_is_cured(loss, t0, said):
    assert not fitting(loss, LINE, "cure", a=1, t0=t0).run.failure
    text = said(loss, LINE, "--at", f"a=1,t0={t0}")
    assert "could not start" in text
    assert "diverged" not in text.lower()


def test_the_edge_of_a_logarithm_is_no_minimum(said):
    """The best a is -0.005, and then t0 is -exp(-520), far past where curvature overflows."""
    y = np.append(2.6, -0.005 * np.log(T[1:]))
    start = "--at", "a=-0.007549,t0=-1e-150", "--optimizer", "newton"
    text = said("(a*log(t-t0)-y)^2", {"t": T, "y": y}, *start)
    assert "at the very edge" in text
    assert "onverged" not in text
    assert "corner" not in text


@pytest.mark.parametrize(
    ("loss", "ending"),
    [
        ("abs(a*t + c - y)", "at the bottom of a corner."),
        ("(a*b*t + c - y)^2", "Other values of a and b fit just as well."),
        ("((a + b)*t + c - y)^2", "Other values of a and b fit just as well."),
        (
            "(a*(t + 1e5) + c - y)^2",
            f"the loss is {np.polyfit(T, LINE['y'], 1, full=True)[1][0] / 12:.3f}.",
        ),
    ],
)
def test_what_kind_of_minimum_it_is(loss, ending):
    note = notes_with_cure(fitting(loss, LINE, "optimizer newton", "step 15"))[0]
    assert note.text.startswith("Converged")
    assert note.text.endswith(ending)


def test_a_rate_above_the_stable_mark_is_explained(said):
    assert "may do for part of the way" in said(*ENZYME)
    assert "part of the way" not in said("(a*t + b - y)^2", LINE)


def test_an_equation_is_not_a_fit(said):
    assert "write (a*t+b - y)^2." in said("y = a*t+b", LINE, "--steps", "1")
    assert "is a column" not in said("e = (a*t+b - y)^2", LINE, "--steps", "1")


def test_a_date_keeps_its_digits():
    assert "t0=2026.163." in played(("t0^2", {"t0": 1}), "move t0=2026.163").message


def test_a_note_is_named_once():
    name, rest = note_spans(Note("saddle", "A saddle, not a minimum: it falls."))
    assert (name[0], rest) == ("A saddle, not a minimum: ", "it falls.")
