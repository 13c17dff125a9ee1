"""The coefficients of a model with no hidden layer, in its table's own units."""

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.encoding import scaling
from backprop_tui.data.spec import Encoding, feature_names
from backprop_tui.language.program import Program
from backprop_tui.scenario.trained import Trained
from backprop_tui.training.model import Model
from backprop_tui.training.scaling import Shift

_MOST_INPUTS = 2_000
_ADDING = ("add", "subtract", "negate", "reshape", "copy", "part", "transpose")


def _linear_part(program: Program, classifies: bool) -> int | None:
    """`output`, or the score of which it is the sigmoid, if that is linear in each row of X."""
    graph, output = program.rolled, program.names["output"]
    if "X" not in graph.inputs or graph.inputs.get("y") in graph.sources([output]):
        return None
    if classifies and graph.nodes[output].op == "sigmoid":
        output = graph.nodes[output].operands[0]
    moving = graph.dependents([graph.inputs["X"]])
    for i in moving & graph.sources([output]) - {graph.inputs["X"]}:
        op, operands, _, setting, *_ = graph.nodes[i]
        varying = [j in moving for j in operands]
        if not (
            op in _ADDING
            or (op in ("multiply", "matmul") and sum(varying) == 1)
            or (op == "divide" and not varying[1])
            or (op in ("sum", "mean") and 0 not in setting[0])
        ):
            return None
    return output if output in moving else None


def is_linear(model: Model, classifies: bool = True) -> bool:
    named = "output" in model.usual.names
    return named and _linear_part(model.inference(model.rows), classifies) is not None


def has_coefficients(model: Model, encoding: Encoding) -> bool:
    few = len(encoding.inputs) <= _MOST_INPUTS
    return bool(encoding.target) and few and is_linear(model, bool(encoding.classes))


def coefficients(trained: Trained) -> dict[str, Value] | None:
    """The answer is `intercept` plus each of the others times its input.

    With two classes that is the score of the second, and with more each is an array, by class.
    A category's values are measured from its first. None for a model that is not linear.
    """
    model, encoding = trained.model, trained.encoding
    if not (encoding and has_coefficients(model, encoding)):
        return None
    size, classifies = len(encoding.inputs), bool(encoding.classes)
    program = model.inference(size + 1)
    node = _linear_part(program, classifies) or 0
    inputs = {**trained.values, "X": np.eye(size + 1, size, -1)}  # no input, then each alone
    found = np.asarray(model.answering(program.rolled, (node,))(inputs)[0], float)
    if found.shape[:1] != (size + 1,) or found.size != (size + 1) * model.columns["y"][0]:
        return None
    found = found.reshape(size + 1, -1)
    intercept = encoding.units[0] + encoding.units[1] * found[0]
    slopes = encoding.units[1] * (found[1:] - found[0])
    means, spreads = scaling(encoding)
    slopes[: len(means)] /= spreads[:, None]
    intercept -= means @ slopes[: len(means)]
    names = list(encoding.inputs)
    scaled = [
        f"({Shift(n.mean, n.spread).of(n.column)})" if (n.mean, n.spread) != (0, 1) else n.column
        for n in encoding.numbers
    ]
    features = feature_names(scaled, encoding.features)
    names[len(scaled) : len(scaled) + len(features)] = features
    first = size - sum(len(category.values) for category in encoding.categories)
    for category in encoding.categories:
        intercept += slopes[first]
        slopes[first : first + len(category.values)] -= slopes[first].copy()
        first += len(category.values)
    table = {"(intercept)" if "intercept" in names else "intercept": intercept}
    table |= zip(names, slopes, strict=True)
    return {name: x if len(x) > 1 else float(x[0]) for name, x in table.items()}
