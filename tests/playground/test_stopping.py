"""Wherever a command is stopped, the playground is as it was, and can do it again."""

import itertools
import random

import pytest

from backprop_tui.playground import background
from backprop_tui.playground.commands import perform
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.scenario.files import to_toml
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.waiting import Stopped, go_on, measured_by, part, waited_for
from tests.playground.playing import played


def seen(playground):
    runs = [rival.run for _, rival in playground.experiment.ranking()]
    pasts = [(run.history.steps, run.history.losses) for run in runs]
    return to_toml(playground.snapshot()), repr(pasts), playground.position, playground.message


def asks(playground, line):
    heard = []
    with waited_for(lambda share: not heard.append(share)):
        perform(playground, line)
    return len(heard)


@pytest.mark.parametrize(
    ("setup", "line"),
    [
        (["rosenbrock", "step 3000"], "back 2001"),
        (["rosenbrock", "race adam momentum", "step 3000"], "back 2001"),
        (["rosenbrock", "step 20"], "race newton line-search"),
        (["rosenbrock", "optimizer newton", "act update"], "act seed"),
        (["bowl", "lr 2.1", "step 10"], "cure"),
        (["bowl", "step 3"], "formula (x - 1)^4 + sin(y)*x + {}"),
        (["xor", "step 5"], "adjust width 1{}"),
    ],
)
def test_a_stopped_command_changes_nothing(setup, line):
    most = asks(played(*setup), line.format(0))
    for k, limit in enumerate({0, most // 2, random.Random(0).randrange(most + 1)}, 1):
        playground, asked = played(*setup), itertools.count()
        before = seen(playground)
        try:
            with waited_for(lambda share: next(asked) < limit):  # noqa: B023 (used at once)
                perform(playground, line.format(k))
        except Stopped as stop:
            assert not stop.kept and seen(playground) == before
            perform(playground, line.format(k))
        else:
            assert limit or not most
        whole = played(*setup, line.format(k))
        assert seen(playground) == seen(whole)
        assert notes_with_cure(playground) == notes_with_cure(whole)


@pytest.mark.parametrize("limit", range(0, 60, 7))
def test_a_stopped_walk_keeps_whole_steps(limit):
    playground, asked = played("rosenbrock", "optimizer newton"), itertools.count()
    with pytest.raises(Stopped) as stop, waited_for(lambda share: next(asked) < limit):
        perform(playground, "next 500")
    taken = stop.value.kept.split()[2]
    assert seen(playground) == seen(played("rosenbrock", "optimizer newton", f"next {taken}"))


def test_a_step_that_is_stopped_while_its_loss_is_measured_is_counted():
    most = asks(played("spiral"), "step")
    playground, asked = played("spiral"), itertools.count(1)
    with pytest.raises(Stopped) as stop, waited_for(lambda share: next(asked) < most):
        perform(playground, "step")
    assert playground.run.state.step == 1 and stop.value.kept == "Stopped after 1 of 1 step."


def test_the_shares_of_parts_add_up():
    heard = []
    with waited_for(lambda share: not heard.append(share)):
        with part(1, 2), part(1, 4):
            go_on(0.5)
        with measured_by(lambda _: 0.9):
            go_on()
    go_on(1)
    assert heard == [0.5 + (1 + 0.5) / 8, 0.9]


@pytest.mark.parametrize(
    "setup",
    [
        ("bowl", "lr 2.1", "step 10"),
        ("overfit", "step 5", "show cures"),
        ("rnn", "step 12", "show compare", "show models"),
        ("rosenbrock", "optimizer adam", "show sweep"),
    ],
)
def test_work_between_keys_comes_to_the_same_when_keys_cut_it_short(setup, monkeypatch):
    monkeypatch.setattr(background, "_LONG_SLICE", 0)

    def screen(keys):
        playground, asked = played(*setup), itertools.count()
        while True:
            frame = draw_screen(playground, 120, 40, Palette("256"), Trim())
            if not playground.background.busy:
                return str(frame.canvas)
            playground.background.work(1, lambda: next(asked) in keys)

    assert screen(range(3, 200, 7)) == screen(())
