"""The layers of a model with a target, what is chosen in them, and their numbers."""

from backprop_tui.data.dataset import Dataset
from backprop_tui.explain.layers.finding import network_of
from backprop_tui.explain.layers.network import Network
from backprop_tui.explain.layers.survey import Signals, Survey
from backprop_tui.explain.passes import backward_pass
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_pass


def dataset(playground: Playground) -> Dataset:
    data = playground.problem.dataset
    assert data
    return data


def network(playground: Playground) -> Network:
    return network_of(playground.problem)


def survey(playground: Playground) -> Survey:
    return playground.cached(
        "survey",
        playground.cache_key,
        lambda: Survey(playground.problem, playground.run.state.weights),
    )


def signals(playground: Playground) -> Signals:
    """Of the pass that the walk goes through."""
    problem, numbers = playground.problem, present_pass(playground)
    program = problem.model.inference(1) if playground.selection.single else None
    return Signals(network_of(problem, program), numbers)


def picture_signals(playground: Playground) -> Signals:
    """Of the one training row that is followed, or that would be."""
    if playground.selection.single:
        return signals(playground)
    run, row = playground.run, playground.row
    numbers = playground.cached(
        "one row", (playground.cache_key, row), lambda: backward_pass(run, row)
    )
    return Signals(network_of(run.problem, numbers.program), numbers)


def opened(playground: Playground) -> bool:
    state = playground.selection
    if not (state.opened and state.single and state.unit is not None):
        return False
    return chosen_layer(playground) not in network(playground).convolutions


def example(playground: Playground) -> int | None:
    """The training row that the graph follows; None for the batch."""
    return playground.row if playground.selection.single else None


def chosen_layer(playground: Playground) -> int:
    """An edit may have taken away the one that was chosen."""
    return min(playground.selection.layer, network(playground).depth)
