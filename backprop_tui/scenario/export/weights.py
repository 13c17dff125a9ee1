"""The lines by which an exported program loads a saved run's safetensors file."""

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.scenario.arrays import unpacked
from backprop_tui.scenario.export import descent
from backprop_tui.scenario.export.program import table
from backprop_tui.scenario.saved_history import by_name, under
from backprop_tui.training.run import Run


def weights_file(scenario: Path, run: Run) -> Path | None:
    """The file beside `scenario`, if it holds the very weights and memory that `run` has now."""
    from backprop_tui.scenario.saving import own_arrays, scenario_text

    if not (file := own_arrays(scenario.resolve(), scenario_text(scenario))):
        return None
    saved, wanted = unpacked(file.read_bytes()), by_name(run.problem, run.state.weights)
    for name, vector in descent.memory(run).items():
        wanted |= under(f"memory/{name}/", by_name(run.problem, vector))
    same = all(name in saved and np.array_equal(saved[name], x) for name, x in wanted.items())
    return file if same else None


def loading(file: Path, names: Iterable[str]) -> str:
    """The definition of PARAMETERS. The file keeps no order, and the optimizer's memory has one."""
    return "\n".join([
        f"SAVED = load_file({str(file)!a})",
        textwrap.fill(f"NAMES = {list(names)}", 96, subsequent_indent="    "),
        "PARAMETERS = {name: SAVED[name].astype(float)[()] for name in NAMES}",
    ])  # fmt: skip


def loaded_memory(saved: Iterable[str], others: Mapping[str, Array]) -> str:
    """The definition of MEMORY."""
    lines = (
        f"MEMORY[{kind!r}] = flat({{name: SAVED[{f'memory/{kind}/'!r} + name] for name in NAMES}})"
        for kind in saved
    )
    return "\n".join([table("MEMORY", others), *lines])
