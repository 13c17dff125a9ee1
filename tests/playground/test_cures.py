import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.trials import notes_so_far, notes_with_cure
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem
from backprop_tui.training.run import Run
from tests.playground.playing import played

AILING = [
    ("divergence", "bowl", "lr 3", "step 50"),
    ("local-minimum", "ripples", "step 200"),
    ("linear", "linear-stack"),
    ("linear", "xor", "set model.hidden=[]", "step 300"),
    ("symmetry", "symmetry"),
    ("vanishing", "vanishing"),
    ("exploding", "exploding"),
    ("dead-units", "dead-relu", "step 200"),
    ("narrow", "circle", "adjust width 1", "step 1000"),
    ("bad-scale", "moons", "break scale", "step 5"),
    ("crawling", "moons", "lr 1e-6", "step 100"),
    ("vanishing", "rnn"),
    ("order-blind", "attention", "adjust decoys on", "adjust gap 10", "adjust positions off"),
]


@pytest.mark.parametrize("case", AILING, ids=lambda case: "-".join(case[:2]))
def test_the_cure_that_is_offered_ends_its_trouble(case):
    kind, *story = case
    cured, untreated = played(*story), played(*story, "step 600")
    note = notes_with_cure(cured)[0]
    assert (note.kind, bool(note.cure)) == (kind, True)
    perform(cured, "cure")
    perform(cured, "step 600")
    assert cured.run.loss < untreated.run.loss / 2
    assert kind not in [note.kind for note in present_notes(cured)]


@pytest.mark.parametrize("story", [("step 600",), ("lr 0.1", "step 50")])
def test_where_only_scaling_helps_it_is_the_cure(story):
    area, year = np.linspace(900, 3000, 20), 1950 + np.arange(20) * 7 % 60
    price = 120 * area + 900 * (year - 1950) + 3e4 * np.cos(np.arange(20))
    columns = {"area": area.tolist(), "year": year.tolist(), "price": price.tolist()}
    scenario = Scenario(
        loss="(u*area + v*year + b - price)^2",
        data=Data(columns=columns),
        optimizer=Settings(lr=5e-8),
    )
    playground = played(scenario, *story)
    assert "Scale the columns area and year" in notes_with_cure(playground)[0].text
    perform(playground, "cure")
    perform(playground, "step 2000")
    least = np.linalg.lstsq(np.column_stack([area, year, np.ones(20)]), price)[1][0] / 20
    assert playground.run.loss == pytest.approx(least, rel=1e-3)


def test_overfitting_is_cured_on_the_held_out_rows():
    before = played("overfit", "step 1500").metrics["test_loss"]
    assert played("overfit", "step 1500", "cure", "step 400").metrics["test_loss"] < before / 2


@pytest.mark.parametrize("story", [("bowl", "lr 3", "step 5"), ("overfit", "step 1500")])
def test_trials_leave_the_run_as_it_was(story):
    tried, left = played(*story), played(*story)
    assert notes_with_cure(tried)[0].cure
    for line in ("back 3", "step 20"):
        perform(tried, line)
        perform(left, line)
        assert tried.run.history.losses == left.run.history.losses
    assert tried.snapshot().optimizer == left.snapshot().optimizer
    assert not tried.experiment.undo()


def test_a_cure_that_starts_again_can_be_undone():
    playground = played("bowl", "lr 3", "step 5", "cure")
    assert (playground.run.state.step, playground.run.settings.rate) == (0, 1)
    perform(playground, "undo")
    assert (playground.run.state.step, playground.run.settings.rate) == (5, 3)


def test_a_frame_does_not_wait_for_a_cure():
    playground = played("bowl", "lr 3", "step 5")
    assert [note.cure for note in notes_so_far(playground)] == [()]
    playground.background.work(60)
    assert [note.cure for note in notes_so_far(playground)] == [("restart", "lr 1")]


def test_what_a_lesson_has_locked_is_not_offered():
    playground = played("bowl", "lr 3", "step 5")
    playground.locked = frozenset({"rate"})
    assert not any(line.startswith("lr") for line in notes_with_cure(playground)[0].cure)


def test_no_cure_is_offered_where_none_helps():
    with pytest.raises(InputError, match="nothing to cure"):
        played("bowl", "cure")
    playground = played(("x^3", {"x": 0}))  # every way off the saddle falls without end
    playground.locked = frozenset({"point"})
    with pytest.raises(InputError, match="none of the cures"):
        perform(playground, "cure")


def test_the_optimizer_in_use_is_not_advised():
    playground = played("rosenbrock", "optimizer adam", "lr 1e-5", "step 30")
    (note,) = notes_with_cure(playground)
    assert note.cure
    assert "Adam" not in note.text


def test_a_race_ranks_tiny_losses_by_their_size():
    playground = played(("x^2", {"x": 1e-5}), "lr 0.1", "race 0.25", "step 8")
    losses = [rival.run.loss for _, rival in playground.experiment.ranking()]
    assert losses[0] < losses[1] < 1e-11


def test_runs_that_reach_one_minimum_are_ranked_by_their_steps():
    playground = played(("1 + x^2", {"x": 1}), "lr 0.1", "race 0.2 0.4", "step 300")
    assert [k for k, _ in playground.experiment.ranking()] == [2, 1, 0]


def test_a_page_that_hides_the_diagnoses_does_not_claim_that_nothing_is_wrong():
    playground = played("bowl", "lr 2.1", "step 10")
    playground.detail = "none"
    with pytest.raises(InputError, match="cures are off"):
        perform(playground, "cure")


def test_a_heavy_model_does_not_prolong_the_search(monkeypatch):
    playground, steps = played("lstm", "set sequence.forget_bias=-1"), []
    monkeypatch.setattr(Problem, "work", 10**7)
    monkeypatch.setattr(Run, "step", lambda run: steps.append(run))
    note = notes_with_cure(playground)[0]
    assert (note.kind, note.cure, steps) == ("vanishing", (), [])
