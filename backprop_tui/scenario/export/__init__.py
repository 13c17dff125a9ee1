"""An experiment to take away: a standalone PyTorch or NumPy program, or a Graphviz graph."""

from backprop_tui.errors import InputError, suggest
from backprop_tui.networks.problem import NetworkProblem
from backprop_tui.scenario.export.dot import formula_dot
from backprop_tui.scenario.export.network import export_network
from backprop_tui.scenario.export.numpy_program import formula_numpy
from backprop_tui.scenario.export.torch_program import formula_torch
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.problem import Problem, Vector

TARGETS = ("torch", "numpy", "dot")


def export(scenario: Scenario, problem: Problem, weights: Vector, to: str) -> str:
    """The text of a file that starts at `weights`, with the scenario's optimizer made fresh."""
    if to not in TARGETS:
        raise InputError(f"there is no export to {to}. {suggest(to, TARGETS)}")
    if isinstance(problem, FormulaProblem):
        write = {"torch": formula_torch, "numpy": formula_numpy, "dot": formula_dot}[to]
        return write(scenario, problem, weights)
    if isinstance(problem, NetworkProblem):
        return export_network(scenario, problem, weights, to)
    raise InputError(f"only a formula or a dense network can be exported to {to}. Try toml.")
