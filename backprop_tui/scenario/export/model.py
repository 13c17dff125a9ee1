"""What both libraries' programs say of the model, and of the rows that it is given."""

from collections.abc import Callable
from typing import NamedTuple

from backprop_tui.autodiff.graph import Graph
from backprop_tui.scenario.export.layers import wild_nodes
from backprop_tui.scenario.export.program import indented
from backprop_tui.scenario.export.rolled import ProgramWriter
from backprop_tui.scenario.export.rows import for_any_rows, in_terms_of_rows
from backprop_tui.scenario.export.source import Writer
from backprop_tui.training.problem import Problem, count_rows
from backprop_tui.training.text import TextProblem


class Stated(NamedTuple):
    """The model for one number of rows."""

    graph: Graph
    results: dict[str, int]
    """What its function returns."""
    optional: dict[int, str]
    """The dropout masks, and what batch normalization takes across the rows."""

    def plan(self, writer: Writer, more: list[int]) -> list[int]:
        """Name the nodes. Returns those to write, for the results and for `more`."""
        order = writer.needed([*self.results.values(), *more])
        wishes = {i: key for key, i in self.results.items()} | {self.graph.output: "L"}
        writer.name([i for i in order if i < len(self.graph.nodes)], wishes)
        writer.optional = self.optional
        return order

    def returned(self, writer: Writer, mean: str) -> str:
        """The results, as a dictionary. A loss for each row goes through the format `mean`."""
        texts = {key: writer.code[i][0] for key, i in self.results.items()}
        texts["loss"] = mean.format(texts["loss"])
        return f"{{{', '.join(f'{key!r}: {text}' for key, text in texts.items())}}}"


def is_scored(problem: Problem) -> bool:
    return bool(problem.dataset or problem.held_out)


def listed(problem: Problem) -> TextProblem | None:
    """`problem`, if it is on a list, whose windows are filled up with what does not count."""
    return problem if isinstance(problem, TextProblem) and problem.alphabet.listed else None


def is_careful(problem: Problem) -> bool:
    """Whether a branch that is not taken could send back nan, unless that is seen to."""
    return problem.model.branching and bool(wild_nodes(problem.graph))


def stated(problem: Problem, rows: int, rolled: bool) -> Stated:
    model = problem.model
    program = model.program(0 if problem.scalar else rows, model.dropping)
    graph = program.rolled if rolled else program.graph
    results = {"loss": graph.output}
    for name in ("data_loss", "output") if is_scored(problem) else ():
        if (at := program.names.get(name) if rolled else program.node(name)) is not None:
            results[name] = at
    for k, (i, _) in enumerate(text.unweighed(program, rows) if (text := listed(problem)) else ()):
        results[f"places {k}"] = i if rolled else program.written_out(i)
    optional = {graph.inputs[m.name]: f"mask {k}" for k, m in enumerate(program.masks, 1)}
    for k, i in enumerate(program.statistics, 1):
        results[f"statistic {k}"] = i if rolled else program.written_out(i)
        optional[results[f"statistic {k}"]] = f"statistic {k}"
    return Stated(graph, results, optional)


def differentiated(problem: Problem) -> list[str]:
    """The parameters; and as `grad` has it the fixed inputs, unless they are a model's on rows."""
    if problem.columns and not problem.scalar:
        return list(problem.names)
    return [*problem.names, *(k for k in problem.fixed if k not in problem.model.usual.counted)]


def _totals(problem: Problem) -> list[int]:
    """The rows of the loss as a whole, and those of each part that are measured."""
    parts = (problem.parts | {"train": problem.whole}).values()
    return [count_rows(problem.whole), *(min(problem.measured, count_rows(x)) for x in parts)]


def rows_at_once(problem: Problem) -> int | None:
    """The most rows that the model is given, if there are more than that."""
    if problem.scalar or not problem.columns or max(_totals(problem)) <= problem.rows_at_once:
        return None
    return problem.rows_at_once


def defined(problem: Problem, head: str, write: Callable[[int], list[str]]) -> list[str]:
    """The function `head`, for every number of rows that the program will give it."""
    if problem.scalar or not problem.columns:
        return [f"def {head}:\n{indented(write(problem.batch))}"]
    most, totals, sizes = problem.rows_at_once, _totals(problem), {problem.batch}
    if problem.model.usual.statistics:
        sizes |= {problem.normalizing, totals[0]}
    for total in filter(None, totals):
        size = -(-total // -(-total // most))
        sizes |= {size, total % size or size}

    def forward(rows: int) -> list[str]:
        model = stated(problem, rows, rolled=True)
        writer = ProgramWriter(model.graph)
        return writer.write(model.plan(writer, []))

    if 1 in sizes and in_terms_of_rows(forward, sizes):
        sizes = sizes - {1} or {2}  # one row's backward pass is shorter, but the usual one serves
    return for_any_rows(head, write, sizes, next(iter(problem.columns)))
