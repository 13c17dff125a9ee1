"""A formula in; its value, gradient, walk and descent out."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from backprop_tui.api.descent import Descent, descent_of
from backprop_tui.api.values import plain, reals
from backprop_tui.autodiff.graph import Array, Shape, Value
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.compile import Function, array_function, float_function
from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError, suggest
from backprop_tui.explain.gradients import gradient, hessian, jacobian
from backprop_tui.explain.steps import Step
from backprop_tui.explain.verify.functions import against_differences, against_program
from backprop_tui.explain.verify.verdict import Verdict
from backprop_tui.explain.verify.written import point_of
from backprop_tui.explain.verify.written import verify as verify_written
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import FormulaError, canonical, mentioned, read
from backprop_tui.language.refusal import Unknown
from backprop_tui.language.worked import forward_text
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.model import Model
from backprop_tui.training.problem import Problem


class _Compiled:
    """A formula for inputs of certain names and shapes."""

    def __init__(self, text: str, shapes: Mapping[str, Shape]) -> None:
        self.program = program = read(text, shapes, shapes=shapes, columns=())
        self.graph = graph = program.graph
        for name in shapes:
            if name not in graph.inputs:
                raise InputError(f"{name} is not in the formula. {suggest(name, graph.inputs)}")
        self.declared = {k: start.values for k, start in program.starts.items() if k not in shapes}
        self.leaves = [graph.inputs[name] for name in (*shapes, *self.declared)]
        self.plain = program.elementwise and not program.starts
        """Whether it is a function of single numbers, so that arrays are many points."""
        self._functions: dict[tuple[bool, bool], Function] = {}

    def function(self, slopes: bool, floats: bool) -> Function:
        if (slopes, floats) not in self._functions:
            graph, results = self.graph, [self.graph.output]
            if slopes:
                sweep = reverse(graph)
                graph, results = sweep.graph, [sweep.derivatives[leaf] for leaf in self.leaves]
            write = float_function if floats else array_function
            self._functions[slopes, floats] = write(graph, [self.leaves], results)
        return self._functions[slopes, floats]


class Formula:
    """A parsed formula. Bad input raises InputError, which says where it is and how to fix it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._compiled = lru_cache(maxsize=8)(self._compile)
        try:
            self._plain = read(text, mentioned(text), columns=()).elementwise
        except FormulaError as error:
            if not error.of_arrays:
                raise
            self._plain = False  # the shapes that it is given will tell

    def __repr__(self) -> str:
        return f"Formula({self.text!r})"

    def _repr_mimebundle_(self, **unused: object) -> dict[str, Any]:
        from backprop_tui.api.notebook import graph_shown

        return graph_shown(self, lambda: read(self.text, self.names, columns=()).graph)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names that need a value."""
        return tuple(name for name in mentioned(self.text) if name not in CONSTANTS)

    def _compile(self, names: tuple[str, ...], shapes: tuple[Shape, ...] = ()) -> _Compiled:
        pairs = zip(map(canonical, names), shapes or [()] * len(names), strict=True)
        return _Compiled(self.text, dict(pairs))

    def _at_points(self, slopes: bool, point: Mapping[str, Value]) -> tuple[Value, ...] | None:
        """For a function of single numbers, at one point or at many. None for any other."""
        compiled = self._compiled(tuple(point)) if self._plain else None
        if not (compiled and compiled.plain):
            return None
        if all(isinstance(value, float) for value in point.values()):
            return tuple(compiled.function(slopes, True)([*map(float, point.values())]))
        values = list(reals(point).values())
        if not any(x.ndim for x in values):
            return tuple(compiled.function(slopes, True)([*map(float, values)]))
        try:
            arrays = np.broadcast_arrays(*values)
        except ValueError as error:
            raise InputError(f"values must be numbers, or arrays of one shape: {error}") from None
        return tuple(
            np.zeros(arrays[0].shape) + x for x in compiled.function(slopes, False)(arrays)
        )

    def _on_arrays(self, slopes: bool, point: Mapping[str, Value]) -> dict[str, Value]:
        """The value under the name "", or else the derivatives by name."""
        values = reals(point)
        try:
            compiled = self._compiled(tuple(point), tuple(x.shape for x in values.values()))
        except Unknown:  # a size is among the values
            compiled = None
        if compiled is None or (slopes and compiled.graph.nodes[compiled.graph.output].shape):
            problem = self._problem({}, values)
            if problem.result_shape:
                value, found = jacobian(problem, problem.start)
            else:
                value, found = (
                    np.array(problem.loss(problem.start)),
                    gradient(problem, problem.start),
                )
            found = found if slopes else {"": value}
        else:
            values = {canonical(name): x for name, x in values.items()} | compiled.declared
            compiled.program.check_positions(values)
            results = compiled.function(slopes, False)(list(values.values()))
            found = dict(
                zip([*point, *compiled.declared] if slopes else [""], results, strict=True)
            )
        return {name: np.array(x, float) if np.ndim(x) else float(x) for name, x in found.items()}

    def _problem(self, trained: Mapping[str, Value], fixed: Mapping[str, Value]) -> Problem:
        trained, fixed = ({canonical(k): x for k, x in part.items()} for part in (trained, fixed))
        problem = Problem(Model(self.text, trained, fixed, {}))
        problem.check()
        return problem

    def value(self, /, **point: Value) -> Value:
        """The result at a point. To a formula of single numbers, arrays are many points."""
        found = self._at_points(False, point)
        return self._on_arrays(False, point)[""] if found is None else found[0]

    def gradient(self, /, **point: Value) -> dict[str, Value]:
        """The derivative by each name, by backpropagation. An array's is its Jacobian."""
        found = self._at_points(True, point)
        return (
            self._on_arrays(True, point) if found is None else dict(zip(point, found, strict=True))
        )

    def hessian(self, /, **point: Value) -> Array:
        """The second derivatives, by the entries of any `param` and then of `point`, in order."""
        problem = self._problem(reals(point), {})
        if problem.result_shape:
            raise InputError("a Hessian needs a result that is one number. End with a sum.")
        return hessian(problem, problem.start)

    def verify(self, function: Callable[..., Any] | None = None, /, **point: Value) -> Verdict:
        """Check the backward pass that follows the program, or else the gradients of `function`.

        That takes the point by name, and returns a dictionary, alone or after the loss.
        """
        text = self.text if function else forward_text(self.text)
        at = point_of(Formula(text)._problem({}, reals(point)))
        if not function:
            return verify_written(self.text, at, reveal=True, numbers=True)
        return against_program(function, point, self.text, at)

    def descent(
        self,
        at: Mapping[str, Value] | None = None,
        fix: Mapping[str, Value] | None = None,
        optimizer: str | None = None,
        *,
        data: Mapping[str, Value] | None = None,
        batch: int | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> Descent:
        """A run that trains `at`, and any `param`, on `data`: arrays with an entry for each row.

        `settings` are those of a scenario's `[optimizer]`, like `lr`.
        """
        start = Scenario(
            loss=self.text, parameters=plain(reals(at or {})), inputs=plain(reals(fix or {}))
        )
        if data is not None:
            start = replace(start, data=Data(columns=reals(data)))
        chosen = ({"name": optimizer} if optimizer else {}) | plain(settings)
        more = {key: x for key, x in (("data.batch", batch), ("seed", seed)) if x is not None}
        return descent_of(start, {"optimizer": chosen} | plain(more))

    def walk(self, /, **point: Value) -> list[Step]:
        """The five acts at a point."""
        return self.descent(point).walk()


def verify(function: Callable[..., Any], /, **point: Any) -> Verdict:
    """Check a function that takes the point by name, and returns `loss, {"W": dW, …}`."""
    return against_differences(function, point)
