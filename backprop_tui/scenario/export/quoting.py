"""The engine's own functions as standalone source, so that an export cannot drift from them."""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from types import FunctionType, ModuleType
from typing import Any


class _Untyped(ast.NodeTransformer):
    """Annotations name types that the exported program does not have."""

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value or ast.Constant(None), lineno=node.lineno)


def _tree(thing: Callable[..., Any], module: ModuleType) -> ast.stmt:
    if not isinstance(thing, FunctionType) or thing.__name__ != "<lambda>":
        return ast.parse(inspect.getsource(thing)).body[0]
    code = thing.__code__  # the line of a lambda is only part of a statement, and may hold others
    found = next(
        node
        for node in ast.walk(ast.parse(inspect.getsource(module)))
        if isinstance(node, ast.Lambda)
        and node.lineno == code.co_firstlineno
        and tuple(arg.arg for arg in node.args.args) == code.co_varnames[: code.co_argcount]
    )
    return ast.parse(f"def f({ast.unparse(found.args)}): return {ast.unparse(found.body)}").body[0]


@cache
def quote(thing: Callable[..., Any], name: str) -> tuple[tuple[str, str], ...]:
    """(name, source) for a function or class, after those of the numbers and functions it uses.

    The program must import `math`, and NumPy as `np`.
    """
    module = inspect.getmodule(thing)
    assert module is not None
    tree = _Untyped().visit(_tree(thing, module))
    tree.name = name
    found: dict[str, str] = {}
    for used in sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}):
        value = vars(module).get(used)
        if isinstance(value, int | float):
            found[used] = f"{used} = {value!r}"
        elif isinstance(value, FunctionType) and value is not thing:
            found.update(quote(value, used))
    return (*found.items(), (name, ast.unparse(tree)))
