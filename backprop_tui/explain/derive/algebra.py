"""Derivatives in closed form, by SymPy. It is run as a program, so that it can be stopped.

It reads a graph as JSON, and prints a line for each form that it finds: a later one is better.
SymPy is given numbers and symbols, and never any text to parse.
"""

import json
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from backprop_tui.autodiff.kernels import GELU_CUBIC, LEAK

_MOST_SIMPLIFIED = 80


def _function(name: str, slope: Callable[[Any], Any]) -> Any:
    """A function that keeps its name, as it would in a textbook."""
    members = {"fdiff": lambda self, _=1: slope(self.args[0]), "is_real": True}
    return type(name, (sympy.Function,), members)


def _where(condition: Any, then: Any, otherwise: Any) -> Any:
    return sympy.Piecewise((then, condition), (otherwise, True))


def _gelu(x: Any) -> Any:
    return x * (1 + sympy.tanh(sympy.sqrt(2 / sympy.pi) * (x + _number(GELU_CUBIC) * x**3))) / 2


def _extreme(name: str, wins: Callable[[Any, Any], Any]) -> Any:
    def slope(self: Any, port: int = 1) -> Any:
        others = [x for k, x in enumerate(self.args, 1) if k != port]
        return _where(sympy.And(*(wins(self.args[port - 1], x) for x in others)), 1, 0)

    return type(name, (sympy.Function,), {"fdiff": slope, "is_real": True})


def _number(x: float) -> Any:
    if x in (math.e, math.pi):
        return sympy.E if x == math.e else sympy.pi
    exact = sympy.Rational(x).limit_denominator(1000) if math.isfinite(x) and abs(x) < 1e9 else None
    return exact if exact is not None and float(exact) == x else sympy.Float(x)


def _amount(x: Any) -> Any:
    return x if isinstance(x, sympy.Expr) else _where(x, 1, 0)


_SIGMOID: Any = _function("sigmoid", lambda x: _SIGMOID(x) * (1 - _SIGMOID(x)))
_SOFTPLUS = _function("softplus", _SIGMOID)
_STOPPED = _function("stop_gradient", lambda x: sympy.S.Zero)
_SIGN = _function("sign", lambda x: sympy.S.Zero)
_SAME = "exp log sqrt sin cos tan asin acos atan sinh cosh tanh sech erf erfc"
_OPERATIONS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in _SAME.split()},
    "add": operator.add, "subtract": operator.sub, "divide": operator.truediv,
    "multiply": lambda a, b: _amount(a) * _amount(b), "negate": operator.neg,
    "pow": operator.pow, "power": operator.pow, "copy": lambda x: x, "mask": _amount,
    "expm1": lambda x: sympy.exp(x) - 1, "log1p": lambda x: sympy.log(1 + x),
    "log2": lambda x: sympy.log(x, 2), "log10": lambda x: sympy.log(x, 10),
    "sigmoid": _SIGMOID, "softplus": _SOFTPLUS, "gelu": _gelu, "stop_gradient": _STOPPED,
    "squared_error": lambda a, y: (a - y) ** 2, "cross_entropy": lambda z, y: _SOFTPLUS(z) - y * z,
    "relu": _function("relu", lambda x: _where(x > 0, 1, 0)),
    "leaky_relu": _function("leaky_relu", lambda x: _where(x > 0, 1, _number(LEAK))),
    "abs": _function("abs", _SIGN), "sign": _SIGN,
    "max": _extreme("max", sympy.Gt), "min": _extreme("min", sympy.Lt), "where": _where,
    "less": sympy.Lt, "at_most": sympy.Le, "greater": sympy.Gt, "at_least": sympy.Ge,
    "equal": sympy.Eq, "unequal": sympy.Ne, "and": sympy.And, "or": sympy.Or, "not": sympy.Not,
}  # fmt: skip


class _InTheLanguage(StrPrinter):  # type: ignore[misc]
    def _print_Piecewise(self, whole: Any) -> str:
        *cases, (last, _) = whole.args
        text = self._print(last)
        for value, condition in reversed(cases):
            text = f"where({self._print(condition)}, {self._print(value)}, {text})"
        return str(text)

    def _print_Relational(self, test: Any) -> str:
        return f"{self._print(test.lhs)} {test.rel_op} {self._print(test.rhs)}"

    def _print_And(self, test: Any) -> str:
        return " and ".join(f"({self._print(x)})" for x in test.args)

    def _print_Or(self, test: Any) -> str:
        return " or ".join(f"({self._print(x)})" for x in test.args)

    def _print_Not(self, test: Any) -> str:
        return f"not ({self._print(test.args[0])})"

    def _print_ITE(self, test: Any) -> str:
        return str(self._print(test.to_nnf()))

    def _print_Abs(self, x: Any) -> str:
        return f"abs({self._print(x.args[0])})"

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"


def _forms(nodes: Sequence[Any], output: int, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    values: list[Any] = []
    for op, operands, setting, name in nodes:
        if op in ("input", "constant"):
            values.append(sympy.Symbol(name, real=True) if op == "input" else _number(setting))
        else:
            settings = [_number(setting)] if op == "power" else []
            values.append(_OPERATIONS[op](*(values[i] for i in operands), *settings))
    slopes = {}
    for name in names:
        slope = values[output].diff(sympy.Symbol(name, real=True))
        slopes[name] = slope.replace(_STOPPED, lambda x: x)
        yield name, slopes[name]
    for shorten in (sympy.factor_terms, sympy.factor, sympy.simplify):
        for name, slope in slopes.items():
            if sympy.count_ops(slope) <= _MOST_SIMPLIFIED and not slope.has(sympy.Piecewise):
                shorter = shorten(slope)
                if sympy.count_ops(shorter) < sympy.count_ops(slope):
                    slopes[name] = shorter
                    yield name, shorter


def main() -> None:
    *task, loss = json.load(sys.stdin)
    for name, slope in _forms(*task):
        top, symbol = (sympy.latex(sympy.Symbol(x)) for x in (loss, name))
        latex = rf"\frac{{\partial {top}}}{{\partial {symbol}}} = {sympy.latex(slope)}"
        print(json.dumps([name, _InTheLanguage().doprint(slope), latex]), flush=True)


if __name__ == "__main__":
    main()
