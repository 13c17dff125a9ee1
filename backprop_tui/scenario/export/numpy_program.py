"""A formula as a plain NumPy program, with a line for each edge of the backward sweep."""

from backprop_tui.autodiff.graph import Graph
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.scenario.export import program
from backprop_tui.scenario.export.source import Writer, literal
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.formula_problem import FormulaProblem
from backprop_tui.training.optimizers import Settings, rule_graph
from backprop_tui.training.problem import Vector

_MAIN = """\
def main():
    np.seterr(all="ignore")  # overflow is an outcome: inf or nan
    w = np.array(list(PARAMETERS.values()))

    def at(w{data}):
        fixed = {{name: np.float64(value) for name, value in FIXED.items()}}
        return loss_and_gradient(dict(zip(PARAMETERS, w)) | fixed{joined})

    loss, gradient = at(w)
    report(loss=loss, gradient=gradient)

    memory = [{memories}]
    steps = 0
    for step in range(STEPS):
        loss, gradient = at(w{batch})
        g = np.array([gradient[name] for name in PARAMETERS])
        if not np.isfinite([loss, *g]).all():
            break
        w, *memory = update(w, g, *memory, lr={rate}, t=step + 1)
        steps += 1
    report(steps=steps, loss=at(w)[0], parameters=dict(zip(PARAMETERS, w)))


if __name__ == "__main__":
    main()\
"""


def formula_numpy(scenario: Scenario, problem: FormulaProblem, weights: Vector) -> str:
    main = _MAIN.format(
        data=", data=DATA" if problem.columns else "",
        joined=" | data" if problem.columns else "",
        batch=", rows(step)" if problem.batches else "",
        memories=", ".join("np.zeros_like(w)" for _ in scenario.optimizer.optimizer.memory),
        rate=program.schedule(scenario)[1],
    )
    names = [*problem.names, *problem.fixed]
    functions = _loss_and_gradient(problem.graph, names, bool(problem.columns))
    functions += update(scenario.optimizer)
    parts = program.formula_parts(scenario, problem, weights, functions, main)
    summary = "Backpropagation written out in NumPy, exported from backprop-tui."
    return program.assemble(scenario, summary, "import numpy as np", parts)


def _loss_and_gradient(graph: Graph, names: list[str], mean: bool) -> list[str]:
    sweep = reverse(graph, [graph.inputs[name] for name in names])
    writer = Writer(sweep.graph)
    variables = writer.name_nodes(graph)
    for i, node in enumerate(graph.nodes):
        if node.operands and i not in variables:
            variables[i] = writer.fresh("t")
    gradients = {i: writer.variable(f"d_{variables[i]}") for i in sweep.derivatives}
    totals = {total: gradients[i] for i, total in sweep.derivatives.items()}
    totals |= {edge.total: gradients[edge.operand] for edge in sweep.edges}
    order = sorted(sweep.graph.sources(totals) - set(range(len(graph.nodes))))
    uses = writer.uses(order)
    forward = writer.write(range(len(graph.nodes)), variables, uses)
    backward = writer.write(order, totals, uses, "u")
    total = "np.mean" if mean else "float"
    lines = [
        "# Forward: the value of each node.",
        *forward,
        "",
        "# Backward: contribution = upstream * local, and contributions to one node add up.",
        *backward,
        "",
        f"return {total}({variables[graph.output]}), {{",
        *(f"    {name!r}: {total}({gradients[graph.inputs[name]]})," for name in names),
        "}",
    ]
    function = f"def loss_and_gradient(inputs):\n{program.indented(lines)}"
    return [*writer.definitions.values(), function]


def update(settings: Settings) -> list[str]:
    """The definitions for `update(w, g, *memory, lr, t)`, from the optimizer's one rule."""
    graph, memory = rule_graph(settings.rule), settings.optimizer.memory
    writer = Writer(graph)
    lines = [f'"""One step of {settings.name} ({settings.optimizer.about})."""']
    for name, i in graph.inputs.items():
        writer.bind(i, name)
        if name in settings.constants:
            lines.append(f"{name} = {literal(settings.constants[name])}")
        elif name == "steepness":
            lines.append("steepness = np.linalg.norm(g)")
    order = [i for i, node in enumerate(graph.nodes) if node.op != "input"]
    named = {i: graph.nodes[i].name for i in order if graph.nodes[i].name}
    lines += writer.write(order, named, writer.uses(order))
    lines.append(f"return [{', '.join(['w', *memory])}]")
    head = f"def update({', '.join(['w', 'g', *memory, 'lr', 't'])}):"
    return [*writer.definitions.values(), f"{head}\n{program.indented(lines)}"]
