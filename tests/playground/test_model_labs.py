"""What networks and sequence models do alike."""

import pytest

from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import load


@pytest.mark.parametrize(("name", "rows"), [("miles", 8), ("xor", 300), ("rnn", 128)])
def test_rows_are_chosen_alike_in_every_lab(name, rows):
    playground = Playground(load(name))
    for command, row in (("3", 3), ("next", 4), ("1", 1), ("previous", rows), ("next", 1)):
        perform(playground, f"row {command}")
        assert measure(playground, "row") == row
    for wrong in (0, rows + 1, "x"):
        with pytest.raises(InputError, match=f"The rows go from 1 to {rows}"):
            perform(playground, f"row {wrong}")


def test_a_switch_is_on_or_off():
    playground = Playground(load("rnn"))
    for word, decoys in (("on", True), ("off", False), ("true", True)):
        perform(playground, f"adjust decoys {word}")
        assert playground.scenario.sequence.decoys is decoys


@pytest.mark.parametrize("lock", ["model", "optimizer"])
@pytest.mark.parametrize(("name", "dial"), [("xor", "weight_decay"), ("rnn", "clip")])
def test_a_dial_of_the_optimizer_obeys_both_locks(name, dial, lock):
    playground = Playground(load(name))
    playground.locked = (lock,)
    with pytest.raises(InputError, match=f"the {lock} is locked"):
        perform(playground, f"adjust {dial} 0.1")


def test_dead_units_are_named_before_the_vanishing_that_they_cause():
    playground = Playground(load("dead-relu"))
    perform(playground, "set seed=3")
    perform(playground, "step 200")
    assert [note.kind for note in present_notes(playground)][:2] == ["dead-units", "vanishing"]
