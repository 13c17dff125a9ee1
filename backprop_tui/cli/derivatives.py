"""The commands on a backward pass in writing: verify and derive."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from msgspec.structs import replace

from backprop_tui.cli.output import progress_bar, say, show, show_json, wrapped
from backprop_tui.cli.source import scenario_from
from backprop_tui.errors import InputError
from backprop_tui.explain.derive.closed_form import SECONDS, closed_forms
from backprop_tui.explain.derive.lines import backward_lines
from backprop_tui.explain.verify.verdict import Verdict
from backprop_tui.explain.verify.written import point_of, verify
from backprop_tui.language.refusal import in_file
from backprop_tui.language.worked import forward_only, forward_text
from backprop_tui.scenario.build import TRAINED, build
from backprop_tui.text import count
from backprop_tui.training.problem import Problem


@contextmanager
def _naming(source: Mapping[str, Any]) -> Iterator[None]:
    """A refusal names the file that it is about."""
    try:
        yield
    except InputError as error:
        raise in_file(error, source["source"]) if source["source"] else error from None


def _problem(source: Mapping[str, Any], backward: bool) -> tuple[str, Problem]:
    """The whole text, and the problem of its forward pass."""
    scenario, _, notices = scenario_from(source)
    text = scenario.loss
    if text is not None:  # with a rate, none has to be chosen
        settings = replace(scenario.optimizer, lr=0.0)
        loss = forward_text(text) if backward else text
        scenario = replace(scenario, loss=loss, optimizer=settings)
    with _naming(source), progress_bar("Reading"):
        built = build(scenario)
    for notice in (*built.notices, *notices):
        if not (backward and notice.startswith(TRAINED)):
            say(notice)
    return text or built.problem.model.text, built.problem


def _show_verdict(verdict: Verdict, reveal: bool) -> None:
    width = max(len(mark.name) for mark in verdict.lines)
    signs = {"right": "✓ right", "wrong": "✗ wrong", "follows": "· follows from a wrong line"}
    signs["unchecked"] = "? not checked"
    for mark in verdict.lines:
        show(f"  line {mark.line:<3} {mark.name:<{width}}  {signs[mark.status]}")
    for note in verdict.remarks:
        show(wrapped(note))
    if not (fault := verdict.first_wrong):
        points = count(verdict.points, "point")
        show(f"Right at {points}." if verdict else "No verdict until every line is checked.")
        return
    show(wrapped(f"Line {fault.line}, {fault.name} ({fault.kind}): {fault.text}"))
    if not reveal:
        show("--reveal shows the right line.")
    else:
        title = f"Line {fault.line} should be:" if fault.replaces else "The whole gradient is:"
        show("\n".join([title, *(f"  {line}" for line in fault.right.splitlines())]))


def print_verdict(source: Mapping[str, Any], reveal: bool, as_json: bool) -> bool:
    text, problem = _problem(source, backward=True)
    with _naming(source):
        verdict = verify(text, point_of(problem, text), reveal)
    if as_json:
        show_json({"ok": verdict.ok} | asdict(verdict))
    else:
        _show_verdict(verdict, reveal)
    return verdict.ok


def print_derivation(source: Mapping[str, Any], to: str, as_json: bool) -> None:
    text, problem = _problem(source, backward=False)
    text, point, names = forward_only(text), point_of(problem), problem.names
    scalar = not any(node.shape for node in problem.model.usual.rolled.nodes)
    if to == "latex" and not scalar:
        raise InputError("--to latex is for formulas of single numbers. Leave it out for arrays.")
    lines = backward_lines(text, point, names)
    forms = closed_forms(text, point, names) if scalar else {}
    if missing := [name for name in names if scalar and name not in forms]:
        listed = ", ".join(missing[:8]) + ", …" * (len(missing) > 8)
        say(f"No short closed form was found for {listed} within {SECONDS} seconds.")
    written = {name: form.latex if to == "latex" else form.text for name, form in forms.items()}
    if as_json:
        show_json({"backward": lines, "gradient": written})
    elif to == "latex":
        show("\n".join(written.values()))
    else:
        show("\n".join([*lines, *(f"# ∂L/∂{name} = {form}" for name, form in written.items())]))
