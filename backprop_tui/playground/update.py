"""The Update act, for any problem: the optimizer's own arithmetic, and what it does to the loss."""

from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.playground.walk import Sheet
from backprop_tui.text import brief, number
from backprop_tui.training.optimizers import rule_graph
from backprop_tui.training.run import Run


def outcome(run: Run) -> tuple[str, str]:
    """The headline and the reason of the step that `run` would take next."""
    settings, after = run.settings, run.fork()
    after.step()
    loss = after.failure.loss if after.failure else after.loss
    headline = f"All parameters move at once: loss {number(run.loss)} → {number(loss)}"
    rule = settings.rule.replace("*", "×").replace("^2", "²").replace(" - ", " − ")
    values = {"lr": run.rate} | {k: v for k, v in settings.constants.items() if k in rule}
    given = ", ".join(f"{name} {brief(value)}" for name, value in values.items())
    reason = f"{settings.name}: {rule}, with {given}."
    if after.failure:
        reason = f"That step diverges. {reason}"
    elif loss > run.loss and not run.problem.stochastic:
        reason = f"It overshoots: the loss goes up. {reason}"
    return headline, reason


def update_sheet(run: Run, names: Sequence[str], places: Sequence[int] | None = None) -> Sheet:
    """Each value in the optimizer's rule, for the parameters at `places` (the first, if None)."""
    settings, state = run.settings, run.state
    picked = list(range(len(names)) if places is None else places)
    vectors = {"w": state.weights, "g": state.gradient}
    vectors |= zip(settings.optimizer.memory, run.memory, strict=True)
    own = {name: np.asarray(vector)[picked] for name, vector in vectors.items()}
    shared = {"lr": run.rate, "t": state.step - run.leg.born + 1, "steepness": state.steepness}
    graph = rule_graph(settings.rule)
    values = evaluate(graph, {**own, **shared, **settings.constants})
    columns = {"w": own["w"], "gradient g": own["g"]}
    for name, node in graph.named.items():
        if name != "w" and graph.nodes[node].operands:
            columns[f"new {name}" if name in own else name] = values[node]
    with np.errstate(all="ignore"):
        columns |= {"step": values[graph.output] - own["w"], "new w": values[graph.output]}
    rows = np.transpose(list(columns.values())).tolist()
    named = [(name, *row) for name, row in zip(names, rows, strict=True)]
    return Sheet(("", *columns), named, signed=(2, len(columns) - 1))
