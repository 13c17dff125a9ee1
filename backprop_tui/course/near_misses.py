"""A word for a learner who has all but met a goal."""

import re
from collections.abc import Sequence

from backprop_tui.playground.facts import judge, measure
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief

_BOUND = re.compile(r"\s*([a-z_]+)\s*(<=|>=|<|>|==?)\s*(-?[\d.]+(?:e-?\d+)?)\s*")
_PATIENCE = 200
_SIGNS = {"<=": "at most ", ">=": "at least ", "<": "under ", ">": "over "}
_PLAIN = {
    "step": "the step", "lr": "the rate", "loss": "the loss", "width": "the width",
    "depth": "the depth", "units": "the number of units", "batch": "the batch",
    "parameters": "the number of parameters", "test_loss": "the held-out loss",
    "train_loss": "the training loss",
}  # fmt: skip


def too_long(taken: int, solution: Sequence[str]) -> str:
    """For a learner who has `taken` many times the steps of the solution, and still waits."""
    steps = (re.fullmatch(r"step ([0-9]{1,9})", line) for line in solution)
    needed = sum(int(found[1]) for found in steps if found)
    if not needed or taken <= 3 * needed + _PATIENCE:
        return ""
    return "It can be done in far fewer steps. Change something: `h` helps, and `A` starts again."


def near_miss(playground: Playground, aims: Sequence[str], limits: Sequence[str]) -> str:
    """`aims` are the parts of a goal that began unmet, and `limits` those that held at first."""
    if not (aims and limits and all(judge(playground, aim)[0] for aim in aims)):
        return ""
    broken = [limit for limit in limits if not judge(playground, limit)[0]]
    if not broken:
        return ""
    bound = _BOUND.fullmatch(broken[0])
    if not bound or bound[1] not in _PLAIN:
        return "That meets one part of the task, and breaks another. `A` starts the page again."
    name, sign, limit = bound.groups()
    now = brief(measure(playground, name))
    past = name == "step" and "<" in sign and "descent" not in playground.locked
    way = " `r` goes back to step 0." * past
    return f"{_PLAIN[name].capitalize()} is {now}, and must be {_SIGNS.get(sign, '')}{limit}.{way}"
