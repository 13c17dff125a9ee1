"""The rows of the table whose entries mix. Each says how to pull a gradient back through it."""

import math

import numpy as np

from backprop_tui.autodiff import kernels
from backprop_tui.autodiff.graph import Term
from backprop_tui.autodiff.rules import Operation, alike, unbroadcast, where


def _spread(reduced: Term, out: Term, x: Term) -> Term:
    """`reduced`, shaped like `out`, repeated along the axes that `out` took from `x`."""
    axes, _ = out.node.setting
    if reduced.shape:
        reduced = reduced.reshape(*[1 if i in axes else n for i, n in enumerate(x.shape)])
    return reduced.broadcast(x.shape)


def _extreme_along(name: str, pair: np.ufunc) -> Operation:
    def shares(out: Term, x: Term) -> Term:
        picked = x.apply("equal", _spread(out, out, x)).apply("mask")
        return picked / picked.sum(*out.node.setting[0], keep=True)

    def picked(carried: Term, share: Term) -> Term:
        return where(share.apply("equal", 0), 0, carried * share)

    return Operation(
        name, lambda x, along: pair.reduce(x, along[0], keepdims=along[1]),
        why=f"the {name} entry gets all the gradient, and entries that tie share it equally",
        pull=lambda up, port, out, x: picked(_spread(up, out, x), shares(out, x)),
        push=lambda rate, _, out, x: picked(rate, shares(out, x)).reduce("sum", *out.node.setting),
    )  # fmt: skip


def _pull_product(up: Term, port: int, out: Term, a: Term, b: Term) -> Term:
    """With vectors stood up as matrices, it is up @ bᵀ for a, and aᵀ @ up for b."""
    if not out.shape:
        return up * (a if port else b)
    if len(b.shape) <= 2 and port:  # one b serves a whole stack: to it, that is just more rows
        rows = math.prod(a.shape[:-1])
        return a.reshape(rows, a.shape[-1]).transposed @ up.reshape(rows, *b.shape[1:])
    if len(b.shape) == 1:
        return up.reshape(*up.shape, 1) * b
    if len(a.shape) == 1 and len(b.shape) > 2:
        up = up.reshape(*up.shape[:-1], 1, up.shape[-1])
    if port:
        return unbroadcast(a.reshape(*(1, *a.shape)[-max(2, len(a.shape)) :]).transposed @ up, b)
    return unbroadcast(up @ b.transposed, a)


def _flipped(x: Term, axis: int) -> Term:
    return x.part(*[(None, None)] * axis, (None, None, -1))


def _pull_assignment(up: Term, port: int, out: Term, before: Term, new: Term, *at: Term) -> Term:
    if not port:
        return alike(out, up, 0, *at)

    def picked(whole: Term) -> Term:
        return up.builder.add("gather", (whole, *at), new.shape, out.node.setting)

    if not at:
        return up.part(*out.node.setting)
    # Of several numbers that are assigned to one place, only the last stays.
    shape = new.shape
    turns = up.builder.array(shape, lambda: np.arange(math.prod(shape)).reshape(shape))
    return where(picked(alike(out, before, turns, *at)).apply("equal", turns), picked(up), 0)


# fmt: off
ARRAY_OPERATIONS = (
    Operation("array", lambda numbers: numbers.values, why="it is a constant"),
    Operation(
        "matmul", np.matmul, sign="@", pull=_pull_product,
        why="each factor's gradient is the upstream times the other factor, transposed",
    ),
    Operation(
        "transpose", np.transpose, why="each entry's gradient goes back to where the entry was",
        pull=lambda up, port, out, x: up.transpose(*np.argsort(out.node.setting).tolist()),
    ),
    Operation(
        "reshape", lambda x, shape: np.asarray(x).reshape(shape),
        why="the entries stay in their order, and so do their gradients",
        pull=lambda up, port, out, x: up.reshape(*x.shape),
    ),
    Operation(
        "broadcast", np.broadcast_to, why="a value that is used many times adds up its uses",
        pull=lambda up, port, out, x: unbroadcast(up, x),
    ),
    Operation(
        "sum", lambda x, along: np.add.reduce(x, along[0], keepdims=along[1]),
        why="every term of a sum gets the same gradient",
        pull=lambda up, port, out, x: _spread(up, out, x),
    ),
    Operation(
        "mean", lambda x, along: np.mean(x, along[0], keepdims=along[1]),
        why="every term of a mean gets an equal share of the gradient",
        pull=lambda up, port, out, x: _spread(
            up * (math.prod(out.shape) / math.prod(x.shape)), out, x
        ),
    ),
    _extreme_along("largest", np.maximum),
    _extreme_along("smallest", np.minimum),
    Operation(
        "cumsum", np.cumsum, why="an entry is in its own sum and in every later one",
        pull=lambda up, port, out, x: _flipped(
            alike(out, _flipped(up, out.node.setting)), out.node.setting
        ),
    ),
    Operation(
        "part", lambda x, key: x[kernels.subscript(key)],
        why="the entries that were taken get their gradient, and the others none",
        pull=lambda up, port, out, x: up.builder.assemble(x.shape, [(out.node.setting, up)]),
    ),
    Operation(
        "assemble", kernels.assemble, why="each piece gets the gradient of its own place",
        pull=lambda up, port, out, *pieces: up.part(*out.node.setting[1][port]),
    ),
    Operation(
        "positions", lambda x, length: np.asarray(x, dtype=np.intp),
        why="a position only picks an entry, and carries no gradient",
    ),
    Operation(
        "argmax", lambda x, axis: np.argmax(x, axis) * 1.0, why="a position carries no gradient"
    ),
    Operation(
        "gather", kernels.gather, numbers=1,
        why="each entry that was looked up gets the gradient of its uses, added up",
        pull=lambda up, port, out, table, *at: up.builder.add(
            "scatter", (up, *at), table.shape, (table.shape, out.node.setting)
        ),
    ),
    Operation(
        "scatter", kernels.scatter, numbers=1,
        pull=lambda up, port, out, picked, *at: up.builder.add(
            "gather", (up, *at), picked.shape, out.node.setting[1]
        ),
    ),
    Operation(
        "assign", kernels.assign, numbers=2, pull=_pull_assignment,
        why="an entry that was overwritten gets no gradient: that goes to what replaced it",
        push=lambda rate, port, out, before, new, *at: (
            alike(out, rate.builder.constant(0).broadcast(out.shape), rate, *at) if port
            else alike(out, rate, 0, *at)
        ),
    ),
    Operation(
        "windows", kernels.windows, why="a pixel adds up the gradients of all windows that hold it",
        pull=lambda up, port, out, x: up.builder.add(
            "overlay", (up,), x.shape, (x.shape, out.node.setting[1])
        ),
    ),
    Operation(
        "overlay", kernels.overlay,
        pull=lambda up, port, out, seen: up.builder.add(
            "windows", (up,), seen.shape, (seen.shape[-2:], out.node.setting[1])
        ),
    ),
    # A loop that is kept rolled up for speed, and what is read from it: see compile/loops.py.
    Operation("loop", NotImplemented, pull=lambda *terms: terms[2].node.setting.pull(*terms)),
    Operation("turns", NotImplemented, pull=lambda *terms: terms[2].node.setting.pull(*terms)),
)
# fmt: on
