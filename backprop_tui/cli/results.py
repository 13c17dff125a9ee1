"""The commands that print one result: grad, explain, cost and export."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from msgspec.structs import asdict

from backprop_tui.cli.output import columns, notes_json, progress_bar, show, show_json, wrapped
from backprop_tui.cli.source import BATCHES, LOOKS, TRAINING, playground_from, source_from
from backprop_tui.errors import InputError
from backprop_tui.explain.gradients import gradient, gradient_notes, hessian, jacobian
from backprop_tui.explain.note import Note
from backprop_tui.language.gradient_names import loss_symbol
from backprop_tui.scenario.build import Built, NoLoss
from backprop_tui.scenario.files import to_toml
from backprop_tui.scenario.typed_toml import LARGEST_FILE
from backprop_tui.text import brief, count
from backprop_tui.training.cost import SIZES, cost_table, operations, opposite_table

if TYPE_CHECKING:
    from backprop_tui.explain.steps import Step

_UNREAD = {
    "torch": LOOKS,
    "numpy": LOOKS,
    "dot": f"{LOOKS} {TRAINING} precision",
    "toml": "",
    "program": f"title {LOOKS} {TRAINING} {BATCHES} parameters seed precision data.noise "
    "model.frozen sequence.spread sequence.decoys",
}
"""The scenario keys that an export does not read."""


def show_notes(notes: Iterable[Note]) -> None:
    for note in notes:
        name = note.kind.replace("-", " ")
        named = name[:6] in note.text[:20].lower()
        show(wrapped(note.text if named else f"{name.capitalize()}: {note.text}"))


def show_values(values: Mapping[str, Any], prefix: str = "") -> None:
    """A line for each name. A large array is summed up by its shape and its size."""
    width = min(24, max(map(len, values), default=0))
    for name, value in values.items():
        if np.ndim(value) and value.size <= 60:
            indent = " " * (4 + len(prefix) + width)
            style: Any = {"float_kind": lambda x: brief(x, 6)}
            text = np.array2string(value, 100, separator=", ", prefix=indent, formatter=style)
        elif np.ndim(value):
            shape = "×".join(map(str, value.shape))
            text = f"{shape}, of norm {brief(float(np.linalg.norm(value)), 6)}"
        else:
            text = brief(value, 12)
        show(f"  {prefix}{name:<{width}}  {text}")


def _print_jacobian(built: Built, as_json: bool) -> None:
    problem = built.problem
    value, slopes = jacobian(problem, problem.start)
    notes = gradient_notes(problem, problem.start)
    notes += [Note("input", text) for text in built.notices]
    if as_json:
        show_json({"value": value, "jacobian": slopes, "notes": notes_json(notes, ())})
        return
    show_values({"value": value})
    show("The Jacobian, with the value's axes first:")
    show_values(slopes, "∂/∂")
    show_notes(notes)


def print_gradient(mode: str, as_json: bool, **options: Any) -> None:
    source = source_from(options, f"title {LOOKS} {TRAINING} {BATCHES} model.dropout")
    second = options["hessian"]
    try:
        playground = playground_from(source._replace(scenario=source.unrated()), any_input=True)
    except NoLoss as error:
        if second or mode != "reverse":
            raise
        _print_jacobian(error.built, as_json)
        return
    problem, weights = playground.problem, playground.run.state.weights
    result: dict[str, Any] = {}
    with progress_bar("Differentiating"):
        result["loss"] = problem.loss(weights)  # a run reports its loss without the penalties
        result["gradient"] = gradient(problem, weights, mode)
    notes = gradient_notes(problem, weights, result["gradient"])
    result["operations"] = operations(problem.graph, mode, result["gradient"])
    result["operations"] *= problem.rows if problem.scalar and problem.rows else 1
    if second:
        result["hessian"] = matrix = hessian(problem, weights)
        finite = np.isfinite(matrix).all()
        result["eigenvalues"] = np.linalg.eigvalsh(matrix) if finite else matrix[0] * np.nan
    if as_json:
        show_json(result | {"notes": notes_json(notes, playground.experiment.notices)})
        return
    show(f"loss {brief(result['loss'], 12)}")
    show_values(result["gradient"], f"∂{loss_symbol(problem.model.usual.rolled)}/∂")
    if second:
        order = [problem.packing.label(k) for k in range(min(12, len(weights)))]
        show(f"Second derivatives by {', '.join(order)}{', …' * (len(weights) > 12)}:")
        show_values({key: result[key] for key in ("hessian", "eigenvalues")})
    show(f"{count(result['operations'], 'operation')} in {mode} mode")
    show_notes(notes)


def _step_json(step: Step) -> dict[str, Any]:
    fields = ("from", "to", "upstream", "local", "contribution", "total")
    edge = dict(zip(fields, step.carry, strict=True)) if step.carry else {}
    if step.entry and step.act != "seed":
        edge |= {"rule": step.entry.rule, "entry": list(step.entry.position)}
    return {"act": step.act, "text": step.text, **edge}


def print_walk(mode: str, row: int | None, as_json: bool, **options: Any) -> None:
    from backprop_tui.playground.walking import present_walk

    source = source_from(options, f"{LOOKS} steps optimizer.patience")
    playground = playground_from(source)
    if mode == "forward" or row is not None:
        from backprop_tui.playground.commands import perform

        if mode == "forward":
            perform(playground, "mode forward")
        if row is not None:
            perform(playground, f"row {row}")
    notes = gradient_notes(playground.problem, playground.run.state.weights)
    if as_json:
        steps = [_step_json(step) for step in present_walk(playground)]
        show_json({"steps": steps, "notes": notes_json(notes, playground.experiment.notices)})
        return
    from backprop_tui.views.sheet import sheet_text

    show("\n".join(filter(None, [playground.scenario.title, playground.scenario.loss])).strip())
    for act, told in groupby(present_walk(playground), lambda step: step.act):
        show(
            "\n" + ("Carry forward" if (mode, act) == ("forward", "backward") else act.capitalize())
        )
        said = ""
        for step in told:
            show(wrapped(step.headline, "  "))
            if step.reason != said:
                show(wrapped(said := step.reason, "      "))
            if step.sheet and act == "update":
                show("\n".join(f"      {line}" for line in sheet_text(step.sheet).splitlines()))
    if notes:
        show()
    show_notes(notes)


def print_cost(sizes: Sequence[int], as_json: bool) -> None:
    sizes = sorted(set(sizes)) or SIZES
    cases = {"inputs": cost_table(sizes), "outputs": opposite_table(sizes)}
    if as_json:
        rows = {k: [asdict(cost) | {"ratio": cost.ratio} for cost in v] for k, v in cases.items()}
        show_json({"many_inputs": rows["inputs"], "many_outputs": rows["outputs"]})
        return
    from backprop_tui.views.palette import Palette
    from backprop_tui.views.program.studies import cost_chart, cost_sheet
    from backprop_tui.views.sheet import sheet_text

    titles = {
        "inputs": "Operations for the gradient of 0 + sin(x1)*x2 + sin(x2)*x3 + …",
        "outputs": "Operations for the derivatives of sin(x), sin(2x), …: one input, many outputs",
    }
    for counted, costs in cases.items():
        show(f"{titles[counted]}\n\n{sheet_text(cost_sheet(costs, counted, ratio=True))}\n")
        show(f"{cost_chart(costs, counted, min(columns(), 72), 12, Palette('none'))}\n")
    show(wrapped(
        "Central differences need two passes a parameter: 14 billion for 7 billion parameters, "
        "against the work of about three for backpropagation."
    ))  # fmt: skip


def print_export(to: str, as_json: bool, **options: Any) -> None:
    playground = playground_from(source_from(options, _UNREAD[to]))
    if to == "toml":
        text = to_toml(playground.snapshot())  # its folder is unknown, so its path stays absolute
        if len(text.encode()) > LARGEST_FILE:
            raise InputError(
                "its weights are too many for one file. Use: run --steps 0 --save FILE"
            )
    else:
        from backprop_tui.scenario.export import export

        text = export(playground.scenario, playground.run, to, playground.path)
    if as_json:
        show_json({"to": to, "text": text})
    else:
        click.echo(text, nl=not text.endswith("\n"))
