"""Keep one run in step with another, so that two models can be compared."""

from collections.abc import Iterator

from backprop_tui.training.run import Leg, Run


def _legs_before(run: Run, step: int) -> list[Leg]:
    return [leg for leg in run.legs if leg.step < step]


def follow(follower: Run, leader: Run) -> Iterator[None]:
    """Bring `follower` to the leader's step, a step at a time, by the same changes of settings."""
    step = min(follower.state.step, leader.state.step)
    if _legs_before(follower, step) != _legs_before(leader, step):
        step = 0
    if step < follower.state.step:
        follower.seek(step)
    while (step := follower.state.step) < leader.state.step:
        follower.change(_legs_before(leader, step + 1)[-1].settings)
        follower.step()
        if follower.failure:
            return
        yield
