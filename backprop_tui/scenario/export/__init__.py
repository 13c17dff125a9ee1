"""An experiment to take away: a standalone PyTorch or NumPy program, or a Graphviz graph."""

from pathlib import Path

from backprop_tui.errors import InputError, suggest
from backprop_tui.scenario.export.dot import dot
from backprop_tui.scenario.export.script import script
from backprop_tui.scenario.export.weights import weights_file
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.run import Run

TARGETS = ("torch", "numpy", "dot", "program")


def export(scenario: Scenario, run: Run, to: str, saved: Path | None = None) -> str:
    """The text of a file. A program takes the steps that `run` would take next.

    If the run is `saved` as it stands, with its weights in a file, the PyTorch program loads that.
    """
    if to not in TARGETS:
        raise InputError(f"there is no export to {to}. {suggest(to, TARGETS)}")
    if to == "dot":
        return dot(scenario.title, run.problem, run.state)
    if to == "program":
        return f"{run.problem.model.text.rstrip()}\n"
    torch = to == "torch"
    return script(scenario, run, torch, weights_file(saved, run) if torch and saved else None)
