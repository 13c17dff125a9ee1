"""Each derivative of a formula of single numbers as one expression, within a time limit."""

import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from backprop_tui.errors import InputError
from backprop_tui.explain.derive.lines import after, holds
from backprop_tui.language.gradient_names import loss_symbol
from backprop_tui.language.worked import Point, read_worked

SECONDS, LONGEST = 5, 2_000


class Form(NamedTuple):
    text: str
    latex: str
    """The whole equation."""


def closed_forms(
    text: str, point: Point, names: Sequence[str], seconds: float = SECONDS
) -> dict[str, Form]:
    """Those that were found in time, are short enough to read, and agree with backpropagation."""
    worked = read_worked(text, point, backward=False)
    graph = worked.graph.only([])[0]
    if any(node.shape for node in graph.nodes):
        return {}
    nodes = [(node.op, node.operands, node.setting, node.name) for node in graph.nodes]
    # -P keeps the folder that the user is in off the path, so that no file there is imported.
    command = [sys.executable, "-P", "-m", "backprop_tui.explain.derive.algebra"]
    task = json.dumps([nodes, graph.output, names, loss_symbol(graph)]).encode()
    try:
        printed = subprocess.run(command, input=task, capture_output=True, timeout=seconds).stdout
    except subprocess.TimeoutExpired as stopped:
        printed = stopped.stdout or b""
    found: dict[str, Form] = {}
    for name, written, latex in map(json.loads, reversed(printed.split(b"\n")[:-1])):
        if name in found or len(written) > LONGEST:
            continue
        lines = [f"grad_{worked.loss or 'L'} = 1", f"grad_{name} = {written}"]
        with suppress(InputError):
            if holds(after(text, lines), point, [name]):
                found[name] = Form(written, latex)
    return {name: found[name] for name in names if name in found}
