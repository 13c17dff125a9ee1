"""How one recurrent weight's gradient adds up over the words, since every cell uses it."""

from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.networks.sequences.probe import Pass
from backprop_tui.playground.sampled import steepest


class Shared(NamedTuple):
    """The chain rule for one weight, with an entry for each word."""

    name: str
    upstream: Array
    """The gradient at the score that the weight feeds."""
    local: Array
    """The number in the state before that the weight multiplies."""
    contribution: Array
    total: Array
    """Of this word's contribution and those of all the later words."""


@np.errstate(all="ignore")
def shared_weight(numbers: Pass) -> Shared:
    """For the recurrent weight whose gradient is the largest."""
    weight = steepest("recurrent", numbers.gradient["recurrent"])
    source, target = weight.position
    upstream = numbers.slopes["scores"][:, target]
    local = np.append(0.0, numbers.values["state"][:-1, source])
    contribution = upstream * local
    total = contribution[::-1].cumsum()[::-1]
    return Shared(weight.label, upstream, local, contribution, total)
