"""A backward pass that is written after its program: each gradient's mark, and the first fault."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from backprop_tui.errors import InputError
from backprop_tui.explain.derive.lines import lines_for
from backprop_tui.explain.verify.diagnosis import Diagnosis
from backprop_tui.explain.verify.judge import Judge
from backprop_tui.explain.verify.verdict import Fault, Mark, Status, Verdict, fraction
from backprop_tui.language.assignments import Assignment
from backprop_tui.language.gradient_names import is_marked
from backprop_tui.language.refusal import FormulaError, Mismatch
from backprop_tui.language.statements import every
from backprop_tui.language.worked import Point, bare, read_worked
from backprop_tui.training.problem import Problem


def point_of(problem: Problem, text: str = "") -> Point:
    """The start, on the first batch. A formula of single numbers is taken on one row, unless the
    backward pass in `text` speaks of arrays."""
    program, rows = problem.model.usual, slice(problem.batch)

    def on(columns: dict[str, object]) -> Point:
        return Point(
            problem.point(problem.start) | problem.fixed | columns, frozenset(program.starts),
            program.written, program.counted, frozenset(problem.fixed), frozenset(columns),
            problem.model.seed,
        )  # fmt: skip

    batch = on({name: np.asarray(x[rows], float) for name, x in problem.columns.items()})
    if not (problem.scalar and problem.columns):
        return batch
    row = on({name: float(x[0]) for name, x in problem.columns.items()})
    try:
        return row if not text or read_worked(text, row).elementwise else batch
    except FormulaError:
        return batch


def _fault(judge: Judge, k: int, point: Point, reveal: bool) -> tuple[Fault, int]:
    """With the assignment that is at fault, which may be a helper of the gradient `k`."""
    worked, name, target = judge.worked, judge.shown(k), judge.aim(k)
    times = judge.expected_factor(k, target)
    wrong = (j for j in judge.last.values() if j not in judge.right and j != k)
    others = {j: next(judge.meanings(j)) for j in wrong}
    diagnosis = Diagnosis(judge.evidence, point, k, target, judge.right, times, others)
    cause = diagnosis.cause(name, bare(judge.subjects[worked.assignments[k].name]))
    there = [j for j, x in enumerate(worked.assignments[: k + 1]) if x.line is cause.line]
    at = next((j for j in there[::-1] if j == k or j in judge.behind(k)), k)
    text, evidence, node = cause.text, judge.evidence, worked.assignments[k].node
    is_number = node is not None and evidence.is_number(node)
    if is_number and evidence.holds_as_given(evidence.value(node or 0), evidence.true(target)):
        text = f"This number is right at the given point, but not at others. {text}"
    if judge.shown(at) != name:
        text += f" It shows in {name}, on line {worked.row(worked.assignments[k].line)}."
    if times != 1 and (cause.kind == "factor" or not cause.right):
        text += f" That allows for the factor of {fraction(times)} that other lines make up for."
    right = (cause.right or _right_lines(judge, k, target, times)) if reveal else ""
    row = worked.row(cause.line)
    return Fault(judge.shown(at), row, cause.kind, text, right, bool(cause.right)), at


def _right_lines(judge: Judge, k: int, target: int, times: float) -> str:
    """In terms of the right gradients that come before it, in its own function or in none."""
    name, worked, known = judge.shown(k), judge.worked, dict[int, str]()
    call = worked.assignments[k].name.rpartition("/")[0]
    earlier = enumerate(worked.assignments[:k])
    held = {bare(x.name): j for j, x in earlier if x.name.rpartition("/")[0] == call}
    for j in (j for j in held.values() if j in judge.right):
        word, factor = judge.shown(j), judge.factors.get(j, 1)
        if judge.right[j] != target and word != name:
            below = worked.count(factor, k) or f"({fraction(factor)})"
            known[judge.right[j]] = word if factor == 1 else f"({word}/{below})"
    try:
        lines = lines_for(judge.evidence, target, name, known, worked.local(k))
    except InputError as error:
        return f"# No line can be given: {error}"
    if times != 1:
        lines.append(f"{name} = {worked.count(times, k) or fraction(times)}*{name}")
    return "\n".join(lines)


def _marks(judge: Judge, at: int | None) -> list[Mark]:
    """One for each line and name. `at` is the assignment at fault."""
    worked, found = judge.worked, dict[tuple[int, str], Mark]()
    helper = at is not None and worked.assignments[at].name not in judge.subjects
    shown = {k for k in judge.last.values() if not judge.is_handed_on(k)}
    for k in sorted({*shown, *judge.unchecked, *([at] if helper and at is not None else [])}):
        each = worked.assignments[k]
        status: Status = "unchecked" if k in judge.unchecked else judge.status(k)
        if helper and status == "wrong" and k != at:
            lines = (worked.assignments[j].line for j in judge.behind(k))
            spoiled = any(line is worked.assignments[at or 0].line for line in lines)
            status = "follows" if spoiled else status
        faulty = worked.assignments[k if at is None else at]
        in_a_branch = faulty.taken and (faulty.name, faulty.node) == (each.name, each.node)
        key = worked.row((faulty if in_a_branch else each).line), judge.shown(k)
        if key not in found or found[key].status == "right" or status == "wrong":
            found[key] = Mark(key[1], bare(judge.subjects.get(each.name, "")), key[0], status)
    for name, k in judge.steps.items():
        row = worked.row(worked.assignments[k].line)
        found[row, name] = Mark(name, name, row, "right")
    return sorted(found.values(), key=lambda mark: mark.line or 0)


def _listed(names: Iterable[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:8]) + ", …" * (len(names) > 8)


def _unreached(judge: Judge) -> list[str]:
    """The first line of each branch that assigns, and that is taken at none of the points."""
    worked, points = judge.worked, judge.evidence.values
    taken = {id(x.line) for x in worked.assignments if not x.taken}
    for each in worked.assignments:
        if id(each.line) not in taken and any(each.is_taken(values) for values in points):
            taken.add(id(each.line))
    ifs = [x for x in every(worked.names.statements) if x.kind == "if"]
    branches = ([x for x in lines if x.assign] for x in ifs for lines in (x.block, x.otherwise))
    missed = (lines[0] for lines in branches if lines and taken.isdisjoint(map(id, lines)))
    return list(map(str, sorted(map(worked.row, missed))))


def _refuse_cuts(judge: Judge) -> None:
    """Here every number is a float. NumPy puts only whole ones into an array of integers."""
    worked, values = judge.worked, judge.evidence.values[0]
    for i, typed in worked.cuts.items() if judge.evidence.trials[0].given else ():
        mine = (x for x in worked.assignments if x.first <= i <= (x.node or 0))
        made = next((x for x in mine if x.is_taken(values)), None)
        if made and np.any(values[i] % 1):
            name = worked.names.text[typed.start : typed.end]
            fix = "Make it with dtype=float, or write its numbers with a decimal point."
            message = f"In NumPy, {name} holds no fractions, so those of this line are lost. {fix}"
            raise FormulaError(message, worked.names.text, typed.start, typed.end)


def _remarks(judge: Judge, point: Point) -> Iterator[str]:
    worked, lacking = judge.worked, judge.lacking

    def placed(k: int) -> str:
        return f"{judge.shown(k)} (line {worked.row(worked.assignments[k].line)})"

    for k in judge.unchecked[:1]:
        each = worked.assignments[k]
        shape = worked.graph.nodes[each.node or 0].shape
        fitting = [x for x in lacking if np.shape(point.values[x]) == shape]
        of = bare(each.name) if each.name in worked.versions else [*fitting, *lacking, "W"][0]
        fix = (
            f"Give the gradient a line of its own, d{of} = …, and step by that."
            if each.name in worked.versions
            else f"Call it d and the name of its value, as in d{of}."
        )
        whose = "it is not clear what it is the gradient of"
        why = "it steps by no gradient that has a name" if each.name in worked.versions else whose
        yield f"Line {worked.row(each.line)}, {judge.shown(k)}, is not checked: {why}. {fix}"
    if any(line.begins_turn for line in worked.names.statements):
        yield "Only the first turn of the loop that trains is checked."
    if judge.steps:
        yield f"Judged by the step's direction, as a rate hides a factor: {_listed(judge.steps)}."
    if judge.by_numbers:
        yield "Every gradient is a plain number, so they are judged at the given point alone."
    if worked.chosen:
        yield worked.chosen
    if guessed := [k for name, k in judge.last.items() if name not in worked.subjects]:
        pairs = ((judge.shown(k), judge.subjects[worked.assignments[k].name]) for k in guessed)
        yield f"Taken for gradients: {_listed(f'{name} of {bare(of)}' for name, of in pairs)}."
    if inner := [judge.shown(k) for k in judge.inner if k in judge.last.values()]:
        yield f"Taken for an inner part, such as a sigmoid's argument: {_listed(inner)}."
    factors = {k: judge.factors[k] for k in sorted(judge.last.values()) if k in judge.factors}
    for times in dict.fromkeys(map(fraction, factors.values())):
        names = [judge.shown(k) for k, x in factors.items() if fraction(x) == times]
        said = (
            f"{_listed(names)} {'is' if len({*names}) == 1 else 'are'} {times} times the gradient"
        )
        yield f"{said}. That is no fault, as later lines make up for the factor."
    # An unread line may give it, or a gradient that is too wrong to be matched with its value.
    wrong = any(k not in judge.right for k in judge.last.values())
    later = worked.assignments[worked.length :] if wrong else ()
    unmatched = any(is_marked(bare(x.name)) and x.name not in judge.subjects for x in later)
    if lacking and not (unmatched or any(x.error for x in worked.assignments)):
        yield f"No gradient is written for {_listed(lacking)}."
    if rows := _unreached(judge):
        branches = "branches at lines" if rows[1:] else "branch at line"
        yield f"Taken at no point, so not checked: the {branches} {_listed(rows)}."
    if judge.clipped:
        yield f"Judged before they are clipped: {_listed(map(placed, judge.clipped))}."
    if judge.asides:
        yield f"Not gradients, so not checked: {_listed(map(placed, judge.asides))}."
    for k in judge.unread[:1]:
        if error := worked.assignments[k].error:
            why = error.message.partition(". ")[0].rstrip(".")
            yield f"No gradient needs {placed(k)}, which could not be read: {why}."


def _broke_off(judge: Judge, call: Assignment, k: int) -> bool:
    """Whether the assignment `k` lies in that call, of which a later statement cannot be read."""
    since = list(takewhile(lambda x: x is not call, judge.assignments[k:]))
    inside = bool(since) and "/" in since[0].name and since[0].first >= call.first
    return inside and not any(x.error for x in since) and not isinstance(call.error, Mismatch)


def verify(text: str, point: Point, reveal: bool = False, numbers: bool = False) -> Verdict:
    """With `numbers`, a pass of plain numbers needs to be right at the given point alone."""
    judge = Judge(worked := read_worked(text, point), point, numbers)
    wrong = [judge.culprit(k) for k in judge.last.values() if k not in judge.right]
    for each in () if judge.unread else worked.assignments:
        # An entry has no gradient's name, and a call that broke off left its gradients unfinished.
        if each.error and (not wrong or "[" in each.name or _broke_off(judge, each, min(wrong))):
            raise each.error
    if not (judge.last or judge.unchecked or judge.steps):
        example = [*judge.lacking, "W"][0]
        raise InputError(
            f"no gradient follows the loss. After it, write lines such as d{example} = …, "
            f"grad_{example} = … or {example}.grad = …"
        )
    if not wrong:
        _refuse_cuts(judge)
    fault, at = _fault(judge, min(wrong), point, reveal) if wrong else (None, None)
    remarks = tuple(_remarks(judge, point))
    points = 1 if judge.by_numbers else len(judge.evidence.points)
    marks = _marks(judge, at)
    chosen = fault and fault.line in {*map(worked.row, worked.choices.values())}
    if fault and chosen and all(mark.line != fault.line for mark in marks):
        marks = [replace(x, status="follows") if x.name == fault.name else x for x in marks]
        marks = sorted([*marks, Mark("if", "", fault.line, "wrong")], key=lambda x: x.line or 0)
    return Verdict(tuple(marks), fault, points, remarks)
