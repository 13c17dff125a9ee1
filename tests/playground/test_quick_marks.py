import pytest

from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.playground.tuning import quick_marks
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.training.marks import rate_marks


def test_a_second_frame_follows_only_if_another_minimum_lies_ahead():
    playground = Playground(load("himmelblau"))
    perform(playground, "move x=3.1,y=2.1")
    assert quick_marks(playground) == rate_marks(playground.run)
    assert not playground.background.busy
    for point, another in (("x=2.8,y=1.8", False), ("x=-3.7,y=-3.2", True), ("x=3.1,y=2.1", True)):
        perform(playground, f"move {point}")
        quick_marks(playground)
        assert playground.background.busy
        assert playground.background.work(60) == another
        assert quick_marks(playground)[:2] == pytest.approx(rate_marks(playground.run)[:2], 1e-5)
        assert not playground.background.busy


@pytest.mark.parametrize("loss", ["(w*x + b - y)^2 + 3*w", "(a*b - 1)^2 + a", "(a*b + c)^2 - b/9"])
def test_a_loss_with_no_bottom_gets_a_rate_that_moves_it(loss):
    run = Playground(Scenario(loss=loss)).run
    assert run.settings.rate >= 0.01
    assert run.step() < run.first_loss - 1e-3
