"""What a row of the table of operations holds, and what its rules are written with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from backprop_tui.autodiff.graph import Term, Value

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
    precise: Local | None = None
    """The first of `local` again, where its usual form loses its digits or its sign."""
    undefined: str = ""
    """Why a finite operand may have no value."""
    many: bool = False
    """Whether it takes any number of operands, all alike. A rule then gets its own first."""
    pull: Callable[..., Term] | None = None
    """In place of `local`, where entries mix: the contribution, from (upstream, port, out, …)."""
    push: Callable[..., Term] | None = None
    """The same for forward mode. By default, the operation applied to what comes in."""
    numbers: int | None = None
    """How many operands take a gradient, if those after them are positions."""
    function: bool = False
    """Whether formulas may call it by name."""
    truth: bool = False
    """Whether its result is true or false, and no number."""

    def flows(self, port: int) -> bool:
        """Whether a gradient passes through the operand at `port`."""
        if self.pull:
            return self.numbers is None or port < self.numbers
        return self.many or (port < len(self.local) and self.local[port] is not None)

    def at(self, rules: Sequence[Any], port: int, out: Term, *operands: Term) -> Term | None:
        """What `local` or `taken` says of the operand at `port`."""
        if self.many:
            port, operands = 0, (operands[port], *operands[:port], *operands[port + 1 :])
        rule = rules[port] if port < len(rules) else None
        return out.builder.term(rule(out, *operands)) if rule else None


def where(condition: Term, then: Term | float, otherwise: Term | float) -> Term:
    return condition.apply("where", then, otherwise)


def alike(out: Term, *operands: Term | float) -> Term:
    """The operation of `out` on other operands."""
    terms = [out.builder.term(operand) for operand in operands]
    return out.builder.add(out.node.op, terms, out.shape, out.node.setting)


def unbroadcast(term: Term, like: Term) -> Term:
    """Sum `term` down to the shape of `like`: a value used in many places adds up its uses."""
    if term.shape == like.shape:
        return term
    padded = (1,) * (len(term.shape) - len(like.shape)) + like.shape
    axes = [axis for axis, length in enumerate(term.shape) if padded[axis] != length]
    return (term.sum(*axes) if axes else term).reshape(*like.shape)
