"""A search is refused where a step is too long, and can be stopped in the middle of one."""

import itertools

import numpy as np
import pytest

from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.waiting import Stopped, waited_for
from tests.playground.playing import played


@pytest.mark.parametrize(
    "line", ["optimizer newton", "race sgd newton", "set optimizer.name=newton"]
)
def test_newton_is_refused_on_a_large_model(line):
    playground = played("lstm", "step")
    with pytest.raises(InputError, match="newton is too slow for this model"):
        perform(playground, line)
    assert (playground.run.settings.name, playground.run.state.step) == ("adam", 1)
    assert not playground.experiment.rivals


@pytest.mark.parametrize("setup", ["optimizer line-search", "race sgd line-search"])
def test_a_stopped_search_leaves_every_run_where_it_was(setup):
    stopped, whole = played("xor", setup, "step 2"), played("xor", setup, "step 3")
    asked = itertools.count()
    with pytest.raises(Stopped) as stop, waited_for(lambda share: next(asked) < 3):
        perform(stopped, "step")
    assert stop.value.kept == "Stopped after 0 of 1 step."
    assert {rival.run.state.step for _, rival in stopped.experiment.ranking()} == {2}
    perform(stopped, "step")
    for (_, a), (_, b) in zip(
        stopped.experiment.ranking(), whole.experiment.ranking(), strict=True
    ):
        assert np.array_equal(a.run.state.weights, b.run.state.weights)


def test_a_large_network_at_rest_is_not_searched_for_its_minimum():
    """That would take a product with the second derivatives for each of its 1,969 weights."""
    playground, heard = played("vanishing", "optimizer line-search"), []
    with waited_for(lambda share: not heard.append(share)):
        assert playground.run.status == "running"
    assert not heard
