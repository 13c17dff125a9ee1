"""The commands on a backward pass in writing: verify and derive."""

import re
from dataclasses import asdict
from typing import Any

from msgspec.structs import replace

from backprop_tui.cli.output import say, show, show_json, wrapped
from backprop_tui.cli.source import LOOKS, TRAINING, Source, source_from
from backprop_tui.errors import InputError
from backprop_tui.explain.derive.closed_form import SECONDS, closed_forms
from backprop_tui.explain.derive.lines import backward_lines
from backprop_tui.explain.verify.verdict import Verdict
from backprop_tui.explain.verify.written import point_of, verify
from backprop_tui.language.backward import TAKEN
from backprop_tui.language.gradient_names import loss_symbol
from backprop_tui.language.parse import canonical
from backprop_tui.language.worked import forward_only, forward_text, read_worked
from backprop_tui.scenario.build import TRAINED, build
from backprop_tui.scenario.idle import idle
from backprop_tui.scenario.unused import notices_of
from backprop_tui.training.problem import Problem

_UNREAD = f"title {LOOKS} {TRAINING} model.dropout precision"


def _problem(source: Source, backward: bool) -> tuple[str, Problem]:
    """The whole text, and the problem of its forward pass."""
    scenario, text = source.unrated(), source.scenario.loss
    with source.reading():
        built = build(replace(scenario, loss=forward_text(text)) if text and backward else scenario)
    # The backward pass may read names of its own, and `verify` draws its points by the seed.
    wanted = {"seed", *re.findall(r"\w+", canonical(text or ""))} if backward else ()
    reasons = idle(scenario, built.problem)
    reasons = {key: why for key, why in reasons.items() if key.rpartition(".")[2] not in wanted}
    for notice in (*built.notices, *source.notices, *notices_of(reasons)):
        if not (backward and notice.startswith((TRAINED, TAKEN))):
            say(notice)
    return text or built.problem.model.text, built.problem


def _show_verdict(verdict: Verdict, reveal: bool) -> None:
    for line in verdict.report(wrapped):
        show(line)
    if not (fault := verdict.first_wrong):
        return
    if not reveal:
        show("--reveal shows the right line.")
    else:
        title = f"Line {fault.line} should be:" if fault.replaces else "The whole gradient is:"
        show("\n".join([title, *(f"  {line}" for line in fault.right.splitlines())]))


def print_verdict(reveal: bool, as_json: bool, **options: Any) -> bool:
    text, problem = _problem(source := source_from(options, _UNREAD), backward=True)
    with source.reading():
        verdict = verify(text, point_of(problem, text), reveal, numbers=True)
    if as_json:
        show_json({"ok": verdict.ok} | asdict(verdict))
    else:
        _show_verdict(verdict, reveal)
    return verdict.ok


def print_derivation(to: str, as_json: bool, **options: Any) -> None:
    text, problem = _problem(source_from(options, _UNREAD), backward=False)
    text, point = forward_only(text), point_of(problem)
    read = read_worked(text, point, backward=False).graph.inputs
    names = [name for name in problem.names if name in read]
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
        top = f"# ∂{loss_symbol(problem.model.usual.rolled)}/∂"
        show("\n".join([*lines, *(f"{top}{name} = {form}" for name, form in written.items())]))
