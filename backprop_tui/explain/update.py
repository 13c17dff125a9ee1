"""The Update act, for any problem: the optimizer's own arithmetic, and what it does to the loss."""

import re
from collections.abc import Sequence

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Value
from backprop_tui.explain.steps import Sheet, two_lines
from backprop_tui.text import brief, number
from backprop_tui.training.rules import statements_of
from backprop_tui.training.run import Run
from backprop_tui.training.searches import attempts, fitted_bowl

_LONGEST_END = 110
_MOST_TRIALS = 3


def outcome(run: Run) -> tuple[str, str]:
    """The headline and the reason of the step that `run` would take next."""
    optimizer, after = run.settings.optimizer, run.fork()
    after.step()
    loss = after.failure.loss if after.failure else after.loss
    headline = f"All parameters move at once: loss {number(run.loss)} → {number(loss)}"
    verdict = ""
    if after.failure:
        verdict = "That step diverges. "
    elif np.array_equal(after.state.weights, run.state.weights):
        headline = f"No parameter moves: the loss stays at {number(run.loss)}"
    elif loss > run.loss and not run.problem.stochastic and not optimizer.searches:
        with np.errstate(all="ignore"):
            slope = np.subtract(after.state.weights, run.state.weights) @ run.state.gradient
        verdict = "It overshoots. " if slope < 0 else "It goes uphill. " if slope > 0 else ""
    words = _newton if optimizer.second_order else _line_search if optimizer.searches else _rules
    name = "Your rule" if optimizer.typed else optimizer.name
    return headline, two_lines(*(f"{verdict}{name}: {rule}." for rule in words(run)))


def _rules(run: Run) -> list[str]:
    """The optimizer's rule, in ever fewer words: in names, in numbers, and only its end."""
    settings = run.settings
    rule = "; ".join(statements_of(f"{settings.preamble}\n{settings.optimizer.rule}"))
    rule = rule.replace("**", "^").replace("*", "×").replace(" - ", " − ").replace(":;", ":")
    rule = re.sub(r"\^2(?![\w.])", "²", rule)
    graph, assigned = settings.update(len(run.state.weights))
    values = {"lr": run.rate} | settings.constants
    values = {name: x for name, x in values.items() if name in graph.inputs}
    given = ", ".join(f"{name} {brief(value)}" for name, value in values.items())
    fixed = {name: x for name, x in values.items() if name not in assigned}

    def rest(found: re.Match[str]) -> str:
        return brief(1 - fixed[found[1]], 6) if found[1] in fixed else found[0]

    def numbered(found: re.Match[str]) -> str:
        return brief(fixed[found[0]], 6) if found[0] in fixed else found[0]

    # Only where signs stand on both sides: a number would run into `2lr` or `lr g`.
    filled = re.sub(r"(?<![\w)])\(1 − (\w+)\)(?! ?[\w(])", rest, rule)
    filled = re.sub(r"(?<![\w.])(?<![\w)] )\w+\b(?! ?[\w(])", numbered, filled)
    lines = re.sub(r"\bsqrt\((\w+)\)(?![²^])", r"√\1", filled).split("; ")
    endings = ["; ".join(["…"] * bool(k) + lines[k:]) for k in range(len(lines))]
    return [f"{rule}, with {given}" if given else rule, *endings, f"…{lines[-1][-_LONGEST_END:]}"]


def _newton(run: Run) -> list[str]:
    tried, bowl = attempts(run), fitted_bowl(run, (0,))
    if not tried or not bowl:
        if np.array_equal(run.propose()[0], run.state.weights):
            return ["it finds no way down from here, so w = w"]
        return [
            "second derivatives mislead here, as at a corner, so it searches by gradients alone"
        ]
    share, low = tried[-1].length, number(bowl.lowest)
    rule = f"w = w − {'' if share == 1 else _share(share) + '×'}H⁻¹g"
    curvature = "the second derivatives"
    if bowl.flipped:
        curvature = "the second derivatives, turned up where they curve down"
    if share == 1:
        ways = f"all the way to the bottom of their bowl, which promises {low}", "a full step"
        return [f"{rule}, with H {curvature}: {way}" for way in ways]
    halved = f"Their bowl promised {low} and gave {number(tried[0].loss)}, so the step was halved"
    reasons = f"{halved} until it gained enough", halved, "The full step gained too little"
    return [f"{rule}, with H {curvature}. {reason}" for reason in reasons]


def _line_search(run: Run) -> list[str]:
    tried = attempts(run)
    best = next((trial for trial in tried if trial.taken), None)
    if not best:
        return [
            f"none of the {len(tried)} rates that it tried gains enough, so it stays"
            if tried
            else "the slope is nil here, so w = w"
        ]
    rate, gain = _share(best.length), "a quarter of what the slope promises"
    if best.length < 1:
        return [f"it halved the rate from 1 until a step gained {gain}. So w = w − {rate}×g"]
    return [f"it doubled the rate from 1 while that gained more, and {gain}. So w = w − {rate}×g"]


def update_sheet(run: Run, names: Sequence[str], places: Sequence[int] | None = None) -> Sheet:
    """Each value in the optimizer's rule, for the parameters at `places` (the first, if None)."""
    picked = list(range(len(names)) if places is None else places)
    if run.settings.optimizer.searches:
        return _search_sheet(run, names, picked)
    columns = _rule_columns(run, picked)
    return Sheet(("", *columns), _rows(names, columns), signed=(2, len(columns) - 1))


def _rows(names: Sequence[str], columns: dict[str, Value]) -> list[tuple[str | float, ...]]:
    rows = np.transpose(list(columns.values())).tolist()
    return [(name, *row) for name, row in zip(names, rows, strict=True)]


def _search_sheet(run: Run, names: Sequence[str], picked: list[int]) -> Sheet:
    """A column for each trial, or for the first and the last few. The losses stand on top."""
    w, objective, tried = np.array(run.state.weights, float), run.objective, attempts(run)
    new, newton = np.array(run.propose()[0], float), run.settings.optimizer.second_order
    loss, gradient = objective.differentiate(w)
    columns = {"w": w, "gradient g": gradient}
    columns |= {"−H⁻¹g": objective.bowl(w).step} if newton else {}
    losses: list[str | float] = ["loss + decay" if objective.decay else "loss", loss]
    losses += [""] * (len(columns) - 1)
    needed: list[str | float] = ["must reach", *[""] * len(columns)]
    for trial in tried if len(tried) <= _MOST_TRIALS else (tried[0], *tried[1 - _MOST_TRIALS :]):
        length = f"×{_share(trial.length)}" if newton else f"rate {_share(trial.length)}"
        columns[f"{'✓' if trial.taken else '✗'} {length}"] = trial.weights
        losses.append(trial.loss)
        needed.append(trial.needed)
    rows = _rows(names, {name: x[picked] for name, x in (columns | {"new w": new}).items()})
    top = [(*losses, objective.differentiate(new)[0]), (*needed, "")] if tried else []
    return Sheet(("", *columns, "new w"), [*top, *rows], signed=(2,))


def _share(length: float) -> str:
    """A power of two."""
    return f"1/{1 / length:.0f}" if 1e-5 < length < 1 else brief(length, 3)


def rule_values(run: Run, picked: list[int] | slice) -> dict[str, Value]:
    """What the next step assigns to each name of the rule, for the parameters `picked`."""
    settings, state = run.settings, run.state
    graph, assigned = settings.update(len(state.weights))
    vectors = {"w": state.weights, "g": state.gradient}
    vectors |= zip(settings.optimizer.memory, run.memory, strict=True)
    together = any(node.shape for node in graph.nodes)
    if together and not len(state.weights):
        return {name: np.zeros(0) for name in assigned}
    own = {name: np.asarray(x)[slice(None) if together else picked] for name, x in vectors.items()}
    shared = {"lr": run.rate, "t": state.step - run.leg.born + 1, "steepness": state.steepness}
    values = evaluate(graph, {**shared, **settings.constants, **own})
    changing = graph.dependents(graph.inputs.values())
    return {
        name: np.broadcast_to(values[i], own["w"].shape)[picked if together else slice(None)]
        for name, i in assigned.items()
        if i in changing or name in own
    }


def _rule_columns(run: Run, picked: list[int]) -> dict[str, Value]:
    w, g = (np.asarray(vector)[picked] for vector in (run.state.weights, run.state.gradient))
    values, old = rule_values(run, picked), ("g", "lr", *run.settings.optimizer.memory)
    new, columns = values.pop("w"), {"w": w, "gradient g": g}
    for name, value in values.items():
        columns[f"new {name}" if name in old else "your step" if name == "step" else name] = value
    with np.errstate(all="ignore"):
        return columns | {"step": new - w, "new w": new}
