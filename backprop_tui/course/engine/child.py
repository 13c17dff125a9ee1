"""A script that runs a learner's engine on cases, and writes down what came of each.

It judges nothing, and imports nothing of this package: `child.py ENGINE CASES RESULTS SECONDS`.
"""

import json
import runpy
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

_MOST_MEMORY, _MOST_LISTED = 2 << 30, 1000


class _TooSlow(BaseException):
    """No `except Exception` in the learner's file catches it."""


class _Misfit(Exception):
    """The engine gave something of the wrong kind."""


def _number(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _Misfit(f"{what} must be a plain number, and is {_kind(value)}.")
    return float(value)


def _kind(value: Any) -> str:
    return "None" if value is None else f"of type {type(value).__name__[:30]}"


def _made(engine: dict[str, Any], value: Any, what: str) -> Any:
    if not isinstance(value, engine["Value"]):
        advice = " Is a return missing?" if value is None else ""
        raise _Misfit(f"{what} must give a Value, and its result is {_kind(value)}.{advice}")
    return value


def _forward(engine: dict[str, Any], nodes: list[Any], given: dict[str, Any]) -> list[Any]:
    """A Value for each node. An input is taken from `given`, or else made and put there."""
    values: list[Any] = []
    for op, operands, setting, name in nodes:
        if not operands:
            values.append(given.setdefault(name, engine["Value"](setting)))
            continue
        a, b = values[operands[0]], values[operands[-1]]
        if op == "add":
            made = _made(engine, a + b, "__add__")
        elif op == "subtract":
            made = _made(engine, a - b, "__sub__")
        elif op == "multiply":
            made = _made(engine, a * b, "__mul__")
        elif op == "power":
            made = _made(engine, a ** int(setting), "__pow__")
        else:
            made = _made(engine, a.tanh(), "tanh")
        values.append(made)
    return values


def _place(values: list[Any], wanted: Any) -> int:
    return next((i for i, value in enumerate(values) if value is wanted), -1)


def _edges(values: list[Any], value: Any) -> list[tuple[int, float]]:
    if not all(isinstance(edge, tuple | list) and len(edge) == 2 for edge in value.edges):
        raise _Misfit("edges must be a list of pairs, each (input, local slope).")
    if any(not hasattr(source, "grad") for source, _ in value.edges):
        raise _Misfit("An edge begins with the input's Value itself, and not with a number.")
    edges = list(value.edges)[:_MOST_LISTED]
    return [(_place(values, source), _number(slope, "A local slope")) for source, slope in edges]


def _read(values: list[Any], field: str) -> list[float]:
    return [_number(getattr(value, field), f"A Value's {field}") for value in values]


def _train(engine: dict[str, Any], case: dict[str, Any]) -> dict[str, Any]:
    new, neuron, losses = engine["Value"], engine["neuron"], list[float]()
    weights = {name: new(x) for name, x in case["start"].items()}

    def unit(names: list[str], inputs: list[Any]) -> Any:
        return neuron([weights[name] for name in names[:-1]], inputs, weights[names[-1]])

    def loss_of() -> Any:
        total = new(0.0)
        for *inputs, target in case["rows"]:
            hidden = [unit(names, [new(x) for x in inputs]) for names in case["units"][:-1]]
            total = total + (unit(case["units"][-1], hidden) - new(target)) ** 2
        total = total * new(1 / len(case["rows"]))
        losses.append(total.data)
        return total

    engine["train"](list(weights.values()), loss_of, case["rate"], case["steps"])
    passes = len(losses)
    return {"data": _read(list(weights.values()), "data"), "passes": passes, "loss": loss_of().data}


def _try(engine: dict[str, Any], case: dict[str, Any]) -> dict[str, Any]:
    if (stage := case["stage"]) == "train":
        return _train(engine, case)
    given: dict[str, Any] = {}
    values = _forward(engine, case["nodes"], given)
    last, inputs = values[-1], list(given.values())
    if stage == "order":
        if not isinstance(listed := last.order(), list | tuple):
            raise _Misfit(f"order must return a list, and its result is {_kind(listed)}.")
        return {"order": [_place(values, value) for value in listed[:_MOST_LISTED]]}
    if stage == "neuron":
        weights, others = ([given[k] for k in sorted(given) if k[0] == kind] for kind in "wx")
        values = [*inputs, _made(engine, engine["neuron"](weights, others, given["b"]), "neuron")]
        values[-1].backward()
    elif stage == "edge":
        last.grad = 1.0
        for value in reversed(values):
            value.pass_back()
    elif stage in ("backward", "step"):
        last.backward()
        if stage == "step":
            values = inputs
            engine["step"](list(inputs), case["rate"])
    else:
        return {"data": _read(values, "data"), "edges": [_edges(values, x) for x in values]}
    return {"data": _read(values, "data"), "grads": _read(values, "grad")}


def _failure(error: BaseException, path: str) -> dict[str, Any]:
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    # An endless loop is interrupted anywhere, and mostly in some innocent call that it makes.
    at = 0 if isinstance(error, _TooSlow) else -1
    line, inside = (own[at].lineno, own[at].name) if own else (None, "")
    text = str(error)
    if isinstance(error, SyntaxError) and error.filename == path:
        line, text = error.lineno, error.msg
    return {"error": type(error).__name__, "text": text[:200], "line": line or 0, "inside": inside}


def _limit(seconds: float) -> None:
    """Where the system can. The parent ends the process anyway, but could not name the line."""

    def stop(*_: object) -> None:
        raise _TooSlow

    if sys.platform != "win32":
        import resource

        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        limits = {resource.RLIMIT_AS: _MOST_MEMORY, resource.RLIMIT_CPU: int(seconds) + 3}
        for kind, most in limits.items():
            with suppress(ValueError, OSError):
                resource.setrlimit(kind, (most, most))


def main(path: str, cases: str, results: str, seconds: str) -> None:
    waiting = json.loads(Path(cases).read_text("utf-8"))
    with Path(results).open("w", encoding="utf-8", buffering=1) as file:
        try:
            _limit(float(seconds))
            engine = runpy.run_path(path, run_name="engine")
            for name in {"Value", "neuron", "step", "train"} - engine.keys():
                raise _Misfit(f"The file must have {name}, as the starter does.")
            for case in waiting:
                file.write(json.dumps(_try(engine, case)) + "\n")
        except BaseException as error:
            file.write(json.dumps(_failure(error, path)) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
