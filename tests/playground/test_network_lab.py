"""The network lab through its commands: claims, the walk, dials, faults and diagnoses."""

import numpy as np
import pytest

from backprop_tui.errors import InputError
from backprop_tui.explain.layers.survey import Survey
from backprop_tui.explain.steps import ACTS
from backprop_tui.playground.claims import broken_claims
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.network.dials import data_dials, model_dials
from backprop_tui.playground.network.layers import network
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.scenario.library import built_in, load
from tests.playground.playing import played

NETWORKS = [name for name in built_in() if load(name).has_target]


def kinds(playground):
    return {note.kind for note in present_notes(playground)}


@pytest.mark.parametrize("name", NETWORKS)
def test_each_scenario_shows_what_it_claims(name):
    assert load(name).check
    assert list(broken_claims(load(name))) == []


@pytest.mark.parametrize("name", ["xor", "circle", "moons", "blobs", "spiral", "wave", "shapes"])
def test_a_healthy_run_stays_quiet(name):
    playground = played(name)
    for _ in range(10):
        assert not kinds(playground)
        perform(playground, f"step {playground.scenario.steps // 10}")


@pytest.mark.parametrize("following", ["example off", "example 3"])
@pytest.mark.parametrize(
    "changes",
    ["seed=1", "model.hidden=[]", "model.activation=none model.frozen=1", "data.kind=wave",
     "model.normalization=batch model.dropout=0.2 model.l1=0.01", "data.kind=blobs"],
)  # fmt: skip
def test_the_walk_has_five_acts_and_its_check_agrees(changes, following):
    steps = list(present_walk(played("moons", f"set {changes}", "step 3", following)))
    assert tuple(dict.fromkeys(step.act for step in steps)) == ACTS
    verdicts = {row[0]: row[-1] for row in steps[-2].sheet.rows}
    # Batch normalization takes a bias away again, so its gradient is lost in rounding.
    lost = "batch" in changes and following == "example off"
    assert {x for name, x in verdicts.items() if not (lost and name[0] == "b")} == {"✓ agree"}
    assert all(len(step.headline) <= 72 for step in steps)


def test_the_walk_goes_through_each_layer_of_a_deep_network_and_ends_in_its_step():
    playground = played("vanishing", "act update")
    reached = [step.carry.target for step in present_walk(playground) if step.carry]
    assert [name for name in reached if name[0] == "W"] == [f"W{k}" for k in range(9, 0, -1)]
    rows, packing = present_step(playground).sheet.rows, playground.problem.packing
    perform(playground, "next")
    weights = playground.run.state.weights
    assert [weights[packing.place(r[0])] for r in rows] == pytest.approx([r[-1] for r in rows])


def test_the_walk_keeps_its_act_when_the_circuit_folds_the_layers():
    playground = played("vanishing", "act backward", "next 20")
    steps = len(present_walk(playground))
    perform(playground, "show circuit")
    assert len(present_walk(playground)) < steps and present_step(playground).act == "backward"


def test_every_dial_takes_its_neighboring_values():
    playground = played("moons")
    for dials in (model_dials, data_dials):
        for name in [dial.name for dial in dials(playground)]:
            dial = next(dial for dial in dials(playground) if dial.name == name)
            for choice in dial.choices[:9]:
                perform(playground, f"adjust {name} {choice}")
                assert next(d.value for d in dials(playground) if d.name == name) == choice
            perform(playground, f"adjust {name} {dial.value}")


def test_an_edit_can_be_undone_and_a_refused_one_changes_nothing():
    playground = played("moons", "step 5", "select 2 6", "adjust width 8,4,2")
    assert network(playground).widths == (2, 8, 4, 2, 1)
    for command in ("adjust width 5000", "adjust layers x", "adjust depth 3", "select 9", "repair"):
        with pytest.raises(InputError):
            perform(playground, command)
    perform(playground, "undo")
    assert (playground.run.state.step, measure(playground, "units")) == (5, 12)


def test_one_key_goes_through_each_fault_and_repairs_it_exactly():
    playground, sound = played("circle"), played("circle", "step 20").run.state.weights
    for expected in ("overshoot", "linear", "symmetry", "saturation"):
        perform(playground, "break")
        seen = kinds(playground)
        for _ in range(5):
            perform(playground, "step 20")
            seen |= kinds(playground)
        assert measure(playground, "broken")
        assert expected in seen
        perform(playground, "break")
        perform(playground, "step 20")
        assert np.array_equal(playground.run.state.weights, sound)


def test_a_lesson_can_lock_the_model():
    playground = played("xor")
    playground.locked = frozenset({"model"})
    for command in ("adjust layers 1", "break"):
        with pytest.raises(InputError, match="locked"):
            perform(playground, command)


def test_a_cure_that_is_applied_gives_what_the_comparison_promised():
    playground = played("overfit", "set steps=100")
    promised = {name: measure(playground, f"cure_{name}") for name in ("none", "decay", "dropout")}
    for name, change in (("none", "seed=0"), ("decay", "optimizer.weight_decay=0.01"),
                         ("dropout", "model.dropout=0.5")):  # fmt: skip
        assert (
            measure(played("overfit", f"set {change}", "step 100"), "test_loss") == promised[name]
        )


def test_a_saved_network_reopens_to_the_same_numbers():
    playground = played("moons", "adjust dropout 0.2", "step 15", "lr 0.05", "step 5")
    assert Playground(playground.snapshot()).run.state.loss == playground.run.state.loss


def test_a_rate_that_blew_up_is_named_before_the_gradients_that_it_caused():
    notes = present_notes(played("normalization", "step 5"))
    assert [note.kind for note in notes][:2] == ["divergence", "exploding"]


def test_a_relu_that_one_row_among_many_activates_is_not_dead(monkeypatch):
    playground = played("dead-relu", "step 200")
    problem, weights = playground.problem, playground.run.state.weights
    whole = Survey(problem, weights).dead_counts
    monkeypatch.setattr(problem, "measured", 1)  # as on a long table
    survey = Survey(problem, weights)
    assert sum(survey.dead_counts) > sum(whole)
    assert survey.dead_on_all() == whole


def test_too_few_units_are_not_taken_for_saturation():
    assert kinds(played("circle", "adjust width 1", "step 1000")) == {"narrow"}
