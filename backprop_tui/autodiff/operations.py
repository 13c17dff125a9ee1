"""The table of operations. One row says all that the engine knows about one operation.

A local derivative is written once, as arithmetic on terms. That one expression serves reverse
mode, forward mode, second derivatives, the narration and export.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TypeAlias

import numpy as np

from backprop_tui.autodiff import kernels
from backprop_tui.autodiff.graph import Node, Term, Value

Local: TypeAlias = Callable[..., Term | float]
Condition: TypeAlias = Callable[..., Term]


@dataclass(frozen=True)
class Operation:
    """One row of the table.

    Rules are functions of terms: first the node's own result, `out`, then its operands.
    """

    name: str
    array: Callable[..., Value]
    """Computes it with NumPy, from the operands and then the node's setting, if it has one."""
    floats: str = ""
    """The same as Python source, for plain floats, which are quicker. It may raise."""
    local: tuple[Local | None, ...] = ()
    """For each operand, the derivative of the result by it; None where no gradient flows."""
    why: str = ""
    """The reason for that derivative, in plain words."""
    sign: str = ""
    """How it is written between or before its operands. Without one, it is written as a call."""
    taken: tuple[Condition | None, ...] = ()
    """For each operand that is a branch, when that branch is taken."""
    corner: Callable[..., bool] | None = None
    """Whether there is no derivative at these values of the operands."""
    convention: str = ""
    """What is done at the corner."""
    saturates: bool = False
    """Whether it flattens out, so that a far-off input gets almost no gradient."""
    transpose: Callable[..., Term] | None = None
    """In place of `local`, for array operations that are linear in each operand: the
    contribution, from (upstream, port, out, *operands). Forward mode applies the operation."""
    function: bool = False
    """Whether formulas may call it by name."""
    truth: bool = False
    """Whether its result is true or false, and no number."""

    def flows(self, port: int) -> bool:
        """Whether a gradient passes through the operand at `port`."""
        if self.transpose:
            return port == 0 or self.name not in {"gather", "scatter"}  # positions are no numbers
        return port < len(self.local) and self.local[port] is not None


def is_truth(node: Node) -> bool:
    """Whether the value of `node` is true or false, and no number."""
    return bool(node.operands) and OPERATIONS[node.op].truth


def where(condition: Term, then: Term | float, otherwise: Term | float) -> Term:
    return condition.apply("where", then, otherwise)


def _power_slope(out: Term, x: Term) -> Term | float:
    exponent: float = out.node.setting
    if exponent in (0, 1):
        return exponent
    return exponent * (x if exponent == 2 else x ** (exponent - 1))


def _both_zero(a: Term, b: Term) -> Term:
    return a.apply("equal", 0).apply("and", b.apply("equal", 0))


def _gelu_slope(out: Term, x: Term) -> Term:
    scale, cubic = kernels.GELU_SCALE, kernels.GELU_CUBIC
    gate = (scale * x * (1 + cubic * x**2)).apply("tanh")
    bell = scale * x * (1 - gate**2)  # far out it is 0, and must meet no x² that has overflowed
    return 0.5 * (1 + gate + bell + 3 * cubic * bell * x * x)


def _extreme(name: str, array: Callable[..., Value], wins: str, sign: str) -> Operation:
    return Operation(
        name, array, f"({{0}} if {{0}} {sign} {{1}} or {{0}} != {{0}} else {{1}})",
        (
            lambda out, a, b: where(a.apply("equal", b), 0.5, a.apply(wins, b)),
            lambda out, a, b: where(a.apply("equal", b), 0.5, b.apply(wins, a)),
        ),
        f"{name} passes the gradient to the operand that it picked, and none to the other",
        taken=(lambda out, a, b: a.apply(wins, b), lambda out, a, b: b.apply(wins, a)),
        corner=lambda a, b: a == b, convention="the tie shares the gradient equally", function=True,
    )  # fmt: skip


def _comparison(name: str, array: Callable[..., Value], code: str, sign: str) -> Operation:
    return Operation(
        name, array, f"({{0}} {code} {{1}})", sign=sign, truth=True,
        why="a comparison only picks a branch, and carries no gradient",
        corner=lambda a, b: a == b, convention="the branch that the value selects is taken",
    )  # fmt: skip


def _smooth(
    name: str, array: Callable[..., Value], slope: Local, why: str, saturates: bool = False
) -> Operation:
    floats = f"{name}({{0}})" if hasattr(math, name) else ""
    return Operation(name, array, floats, (slope,), why, saturates=saturates, function=True)


def _spread(upstream: Term, port: int, out: Term, x: Term) -> Term:
    axes, _ = out.node.setting
    if upstream.shape:
        upstream = upstream.reshape(*[1 if i in axes else n for i, n in enumerate(x.shape)])
    return upstream.broadcast(x.shape)


def unbroadcast(term: Term, like: Term) -> Term:
    """Sum `term` down to the shape of `like`: a value used in many places adds up its uses."""
    if term.shape == like.shape:
        return term
    padded = (1,) * (len(term.shape) - len(like.shape)) + like.shape
    axes = [axis for axis, length in enumerate(term.shape) if padded[axis] != length]
    return (term.sum(*axes) if axes else term).reshape(*like.shape)


# fmt: off
_ARITHMETIC = (
    Operation(
        "add", np.add, "({0} + {1})", (lambda out, a, b: 1, lambda out, a, b: 1),
        "a sum passes the gradient on unchanged", sign="+",
    ),
    Operation(
        "subtract", np.subtract, "({0} - {1})", (lambda out, a, b: 1, lambda out, a, b: -1),
        "a difference passes the gradient on, with the sign flipped for what is taken away",
        sign="−",
    ),
    Operation(
        "multiply", np.multiply, "({0} * {1})", (lambda out, a, b: b, lambda out, a, b: a),
        "each factor's slope is the other factor", sign="×",
    ),
    Operation(
        "divide", np.divide, "({0} / {1})", (lambda out, a, b: 1 / b, lambda out, a, b: -out / b),
        "a quotient grows with its top, and shrinks as its bottom grows", sign="/",
    ),
    Operation(
        "negate", np.negative, "(-{0})", (lambda out, x: -1,), "a minus flips the sign", sign="−"
    ),
    Operation(
        "power", np.power, "pow({0}, {1})", (_power_slope,),
        "the exponent comes down in front, and drops by one", sign="^",
    ),
    Operation(
        # np.power treats an exponent of ½ in one way when it is alone, and in another in an array.
        "pow", np.float_power, "pow({0}, {1})",
        (
            # a⁰ is 1 even at a = 0, and 0ᵇ is 0 for every positive b: both are flat.
            lambda out, a, b: where(_both_zero(a, b), 0, b * a ** (b - 1)),
            lambda out, a, b: where(out.apply("equal", 0), 0, out * a.apply("log")),
        ),
        "the base follows the power rule, and the exponent brings in the log of the base", sign="^",
    ),
)

_FUNCTIONS = (
    _smooth("exp", np.exp, lambda out, x: out, "exp is its own slope"),
    _smooth("log", np.log, lambda out, x: 1 / x, "log grows more slowly the larger its input"),
    _smooth("log2", np.log2, lambda out, x: 1 / (x * math.log(2)), "log2 is log over log(2)"),
    _smooth("log10", np.log10, lambda out, x: 1 / (x * math.log(10)), "log10 is log over log(10)"),
    _smooth("sqrt", np.sqrt, lambda out, x: 0.5 / out, "a square root is the power ½"),
    _smooth("sin", np.sin, lambda out, x: x.apply("cos"), "the slope of sin is cos"),
    _smooth("cos", np.cos, lambda out, x: -x.apply("sin"), "the slope of cos is minus sin"),
    _smooth("tan", np.tan, lambda out, x: 1 + out**2, "tan steepens as it grows"),
    _smooth(
        "atan", np.arctan, lambda out, x: 1 / (1 + x**2), "atan flattens far from 0", saturates=True
    ),
    _smooth("sinh", np.sinh, lambda out, x: x.apply("cosh"), "the slope of sinh is cosh"),
    _smooth("cosh", np.cosh, lambda out, x: x.apply("sinh"), "the slope of cosh is sinh"),
    _smooth(
        "tanh", np.tanh, lambda out, x: 1 - out**2,
        "tanh is steepest at 0, and flattens toward ±1", saturates=True,
    ),
    Operation(
        "sigmoid", kernels.sigmoid, "(1.0 / (1.0 + exp(-{0})))", (lambda out, x: out * (1 - out),),
        "sigmoid is steepest at ½, and flattens toward 0 and 1", saturates=True, function=True,
    ),
    Operation(
        "softplus", kernels.softplus, "((0.0 if {0} <= 0.0 else {0}) + log1p(exp(-fabs({0}))))",
        (lambda out, x: x.apply("sigmoid"),),
        "softplus is a rounded relu: its slope rises smoothly from 0 to 1", function=True,
    ),
    Operation(
        "gelu", kernels.gelu,
        f"(0.5 * {{0}} * (1.0 + tanh({kernels.GELU_SCALE}"
        f" * ({{0}} + {kernels.GELU_CUBIC} * {{0}} * {{0}} * {{0}}))))",
        (_gelu_slope,), "gelu is its input times a smooth gate", function=True,
    ),
    Operation(
        "squared_error", kernels.squared_error, "(({0} - {1}) * ({0} - {1}))",
        (lambda out, a, y: 2 * (a - y), lambda out, a, y: 2 * (y - a)),
        "the slope of a squared error is twice the error", function=True,
    ),
    Operation(
        "cross_entropy", kernels.cross_entropy,
        "((0.0 if {0} <= 0.0 else {0}) - {1} * {0} + log1p(exp(-fabs({0}))))",
        (lambda out, z, y: z.apply("sigmoid") - y, lambda out, z, y: -z),
        "the score's slope is the predicted chance minus the label", function=True,
    ),
)

_BRANCHES = (
    Operation(
        "relu", kernels.relu, "(0.0 if {0} <= 0.0 else {0})",
        (lambda out, x: out.apply("greater", 0),),
        "relu passes the gradient where its input is positive, and blocks it elsewhere",
        taken=(lambda out, x: out.apply("greater", 0),),
        corner=lambda x: x == 0, convention="the flat side is taken, with slope 0", function=True,
    ),
    Operation(
        "leaky_relu", kernels.leaky_relu, f"({{0}} if {{0}} > 0.0 else {kernels.LEAK} * {{0}})",
        (lambda out, x: where(x.apply("greater", 0), 1, kernels.LEAK),),
        f"leaky_relu has slope 1 where its input is positive, and {kernels.LEAK} elsewhere",
        corner=lambda x: x == 0, convention=f"the left side is taken, with slope {kernels.LEAK}",
        function=True,
    ),
    Operation(
        "abs", np.abs, "fabs({0})", (lambda out, x: x.apply("sign"),),
        "abs has slope 1 right of 0, and −1 left of it",
        corner=lambda x: x == 0, convention="slope 0 is taken, between −1 and 1", function=True,
    ),
    _extreme("max", np.maximum, "at_least", ">="),
    _extreme("min", np.minimum, "at_most", "<="),
    Operation(
        "where", np.where, "({1} if {0} else {2})",
        (None, lambda out, c, a, b: c, lambda out, c, a, b: c.apply("not")),
        "the gradient goes down the branch that was taken, and the other gets none", sign="if",
        taken=(None, lambda out, c, a, b: c, lambda out, c, a, b: c.apply("not")),
    ),
    _comparison("less", np.less, "<", "<"),
    _comparison("at_most", np.less_equal, "<=", "≤"),
    _comparison("greater", np.greater, ">", ">"),
    _comparison("at_least", np.greater_equal, ">=", "≥"),
    Operation("equal", np.equal, "({0} == {1})", sign="=", truth=True),
    Operation("and", np.logical_and, "({0} and {1})", sign="and", truth=True),
    Operation("or", np.logical_or, "({0} or {1})", sign="or", truth=True),
    Operation("not", np.logical_not, "(not {0})", truth=True),
    Operation("sign", np.sign, "(1.0 if {0} > 0.0 else -1.0 if {0} < 0.0 else fabs({0}))"),
)

_ARRAYS = (
    Operation(
        "matmul", np.matmul, sign="@",
        why="each factor's gradient is the upstream times the other factor, transposed",
        transpose=lambda up, port, out, a, b: a.transposed @ up if port else up @ b.transposed,
    ),
    Operation("transpose", lambda x: x.mT, transpose=lambda up, port, out, x: up.transposed),
    Operation(
        "reshape", lambda x, shape: np.asarray(x).reshape(shape),
        transpose=lambda up, port, out, x: up.reshape(*x.shape),
    ),
    Operation("broadcast", np.broadcast_to, transpose=lambda up, port, out, x: unbroadcast(up, x)),
    Operation(
        "sum", lambda x, along: np.add.reduce(x, along[0], keepdims=along[1]),
        why="every term of a sum gets the same gradient", transpose=_spread,
    ),
    Operation(
        "peak", lambda x, along: np.maximum.reduce(x, along[0], keepdims=along[1]),
        why="softmax subtracts the largest score only to avoid overflow: the shift cancels out",
    ),
    Operation(
        "part", lambda x, part: x[kernels.subscript(part)],
        transpose=lambda up, port, out, x: up.builder.assemble(x.shape, [(out.node.setting, up)]),
    ),
    Operation(
        "assemble", kernels.assemble,
        transpose=lambda up, port, out, *pieces: up.part(*out.node.setting[1][port]),
    ),
    Operation(
        "gather", lambda table, positions: table.take(positions, 0),
        why="each row that was looked up gets the gradient of its uses, added up",
        transpose=lambda up, port, out, table, positions: up.builder.add(
            "scatter", (up, positions), table.shape, table.shape
        ),
    ),
    Operation(
        "scatter", kernels.scatter,
        transpose=lambda up, port, out, rows, positions: up.rows(positions),
    ),
)
# fmt: on

OPERATIONS: Mapping[str, Operation] = MappingProxyType(
    {row.name: row for row in (*_ARITHMETIC, *_FUNCTIONS, *_BRANCHES, *_ARRAYS)}
)
