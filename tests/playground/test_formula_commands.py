import os
import random

import pytest
from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.playground.claims import broken_claims
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import judge, measure
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_step
from backprop_tui.scenario.files import from_toml, read, to_toml
from backprop_tui.scenario.format import Claim, Scenario
from backprop_tui.scenario.library import load
from tests.playground.playing import FORMULA_FILES, played

LINES = [
    "step", "step 7", "step 90", "step -1", "back", "back 3", "undo", "reset", "next 9", "previous",
    "act update", "act none", "lr up", "lr best", "lr 40", "lr 1e200", "lr 0", "lr x", "pin",
    "optimizer adam", "optimizer momentum", "optimizer sgd", "optimizer none", "race adam 2",
    "race", "race 1 2 3 4 5 6", "race a:b", "set optimizer.lr=", "set optimizer.clip=0.5",
    "set seed=3",
    "set optimizer.schedule=cosine", "set data.batch=2", "set loss=x+", "set inputs.x=9", "set '",
    "move w=2", "move x=3", "move w1=1e200", "move x=-1e308", "move q=1", "nudge left", "nudge up",
    "place 1 2", "place", "pan up", "magnify in", "fit", "axes x", "axes w2 w1", "train x", "train",
    "formula log(x) + w^2", "formula (w*x - y)^2", "formula 3", "formula 1/2x", "select L",
    "select #99", "row next", "row 99", "mode",
]  # fmt: skip


def numbers(playground):
    """As text, in which nan equals nan."""
    run = playground.run
    return repr((run.state.step, run.state.weights, run.loss, run.memory, run.rate, run.status))


def reopened(playground):
    return Playground(from_toml(to_toml(playground.snapshot())))


def whole(playground):
    """All that a command could change. The window is fitted on first use, and so is left out."""
    scenario = playground.experiment.snapshot()
    looks = playground.position, playground.row, playground.selected, playground.selection.axes
    return numbers(playground), scenario, list(playground.experiment.rivals), looks


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ", 24))))
def test_any_commands_can_be_saved_and_a_refused_one_changes_nothing(seed):
    rng = random.Random(seed)
    playground = played(rng.choice(["chain", "minibatch", "fold", "bowl"]))
    for line in rng.choices(LINES, k=30):
        print(line)
        before = whole(playground)
        try:
            perform(playground, line)
        except InputError:
            assert whole(playground) == before
        assert playground.position is None or present_step(playground).headline
        assert all(note.text for note in present_notes(playground))
        assert numbers(reopened(playground)) == numbers(playground)


def test_a_step_into_nan_is_saved_as_divergence():
    again = reopened(played(("log(x)", {"x": 1}), "lr 0.5", "step 9"))
    assert (again.run.status, again.run.state.weights) == ("diverged", (0.5,))


def test_a_lone_parameter_is_moved_without_its_name():
    assert played("miles", "move 1.6").run.state.weights == (1.6,)
    with pytest.raises(InputError, match="NAME=VALUE"):
        played("bowl", "move 1.6")


def test_undo_returns_to_the_run_before_each_move_and_edit():
    playground = played("bowl", "step 3")
    first = numbers(playground)
    for line in ("nudge left", "nudge left", "nudge up", "step 2"):
        perform(playground, line)
    second = numbers(playground)
    perform(playground, "formula w1^4 + k")
    assert list(playground.scenario.parameters) == ["w1", "k"]
    for earlier in (second, first):
        perform(playground, "undo")
        assert numbers(playground) == earlier


def test_stepping_back_replays_changes_of_rate():
    playground = played(("x^2", {"x": 1}), "lr 0.25", "step 2", "lr 0.4", "step 2", "back 4")
    perform(playground, "step 4")
    assert playground.run.state.weights == pytest.approx([0.5**2 * 0.2**2])


def test_racers_keep_pace_both_ways_and_pins_stay():
    playground = played(("x^2", {"x": 1}), "lr 0.4", "step 5", "pin", "lr 0.1", "race 0.25")
    for line, step in (("step 4", 4), ("back 3", 1)):
        perform(playground, line)
        ranked = [rival.run.state.weights[0] for _, rival in playground.experiment.ranking()]
        assert ranked == pytest.approx([0.2**5, 0.5**step, 0.8**step])
    with pytest.raises(InputError, match="pinned"):
        perform(playground, "race 1 2 3 4 5 6")


def test_training_other_inputs_gets_a_fresh_view():
    playground = played("chain", "mode forward", "train x y")
    assert playground.snapshot().view.axes == ("x", "y")
    assert playground.snapshot().view.x is None
    assert playground.selection.forward_mode


def test_an_alias_is_a_fact():
    playground = played(("h = a^2; b = h; c = a\nh = (c)\n3*b", {"a": 2}), "select b")
    facts = [measure(playground, name) for name in ("b", "grad_b", "c", "h", "selected_b")]
    assert facts == [4, 3, 2, 2, 1]


@pytest.mark.parametrize(
    ("claim", "holds"),
    [("loss = 8.1", True), ("loss = 8.10", True), ("loss = 8.100", False), ("loss = 8", False)],
)
def test_equality_holds_to_the_decimals_written(claim, holds):
    assert judge(played(("x", {"x": 8.104})), claim)[0] == holds


@pytest.mark.parametrize("path", FORMULA_FILES, ids=lambda path: path.stem)
def test_each_scenario_shows_what_it_claims(path):
    scenario = read(path)
    assert scenario.check
    assert not list(broken_claims(scenario))


@pytest.mark.parametrize(
    ("do", "expect", "words"),
    [
        ("step", "loss = 8.105", "is not so"),
        ("stpe", "loss > 0", "Did you mean step?"),
        ("step", "lsos > 0", "Did you mean loss?"),
        ("step", "note_zigzg = 0", "Did you mean zigzag?"),
        ("step", "optimizer_adma = 0", "Did you mean adam"),
        ("step", "loss", "not one comparison"),
    ],
)
def test_a_wrong_claim_fails(do, expect, words):
    (fault,) = broken_claims(replace(load("bowl"), check=(Claim("No.", (expect,), (do,)),)))
    assert words in fault


@pytest.mark.parametrize("move", ["move y=4", "nudge left", "move k=5, y=4"])
def test_reset_at_the_start_returns_to_the_scenarios_point(move):
    given = Scenario(loss="k*x^2 + y^2", parameters={"y": 2.0, "x": 1.0}, inputs={"k": 3.0})
    playground = played(given, "lr 0.1", move, "step", "reset")
    problem = playground.problem
    perform(playground, "reset")
    assert (playground.problem is problem) == ("k" not in move)
    perform(playground, "step")
    assert playground.problem.point(playground.run.state.weights) == pytest.approx(
        {"x": 1 - 0.1 * 6, "y": 2 - 0.1 * 4}
    )
