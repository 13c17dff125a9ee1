"""The model in PyTorch, whose autograd does the backward pass."""

from backprop_tui.autodiff.graph import Array, Graph
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.autodiff.sweeps import Sweep, reverse
from backprop_tui.scenario.export.layers import wild_nodes
from backprop_tui.scenario.export.model import defined, differentiated, is_careful, stated
from backprop_tui.scenario.export.torch_source import TorchWriter, with_layers
from backprop_tui.training.problem import Problem

_GUARD = '''
def guard(x, branch, shape):
    """A branch that is not taken sends back 0. Left alone, autograd would send 0 * nan."""
    x = x.expand(torch.broadcast_shapes(x.shape, shape))
    if x.requires_grad:
        x.register_hook(lambda gradient: torch.where(taken[branch], gradient, 0.0))
    return x
'''
_SHAPE = "'shape': torch.broadcast_shapes(*(x.shape for x in given.values()))"

_CALLERS = """\
def tensors(arrays, trained=False):
    return {{name: torch.tensor(x{kind}, requires_grad=trained) for name, x in arrays.items()}}


def numbers(tensors):
    return {{name: x.detach().numpy() for name, x in tensors.items()}}


def gradient_of(loss, leaves, again=False):
    if not (leaves and loss.requires_grad):
        return {{name: torch.zeros_like(x) for name, x in leaves.items()}}
    options = {{"create_graph": again, "materialize_grads": True}}
    return dict(zip(leaves, torch.autograd.grad(loss, list(leaves.values()), **options)))


def answer(w, data):
    return numbers(model(tensors(named(w) | FIXED | data)))


{in_parts}def differentiate(w, data):
    leaves = tensors(named(w){fixed}, trained=True)
    loss = model(tensors(FIXED | data) | leaves)["loss"]
    return loss.item(), numbers(gradient_of(loss, leaves))\
"""
_SECOND = '''\
{in_parts}def differentiate_twice(w, data, direction):
    """The slope along a direction, and its gradient: the second derivatives times it."""
    leaves = tensors(named(w), trained=True)
    gradient = gradient_of(model(tensors(FIXED | data) | leaves)["loss"], leaves, again=True)
    slope = sum((gradient[name] * x).sum() for name, x in tensors(named(direction)).items())
    return slope.item(), numbers(gradient_of(slope, leaves))\
'''


def torch_model(
    problem: Problem, constants: dict[str, Array], twice: bool, in_parts: str
) -> list[str]:
    """The definitions of `answer` and `differentiate`, and of `differentiate_twice` if asked."""
    names, helpers = differentiated(problem), dict[str, str]()
    by_rows, narrow = problem.scalar and bool(problem.columns), problem.precision == "float32"

    def guards_of(graph: Graph) -> tuple[Graph, dict[tuple[int, int], int]]:
        sweep = reverse(graph, [graph.inputs[name] for name in names])
        return sweep.graph, _guarded(graph, sweep)

    careful = is_careful(problem) and bool(guards_of(problem.graph)[1])

    def write(rows: int) -> list[str]:
        model = stated(problem, rows, rolled=not careful)
        shown = list(model.results.values())
        graph, guarded = (
            guards_of(model.graph) if careful else (with_layers(model.graph, shown), {})
        )
        branches = {live: k for k, live in enumerate(sorted(set(guarded.values())))}
        writer = TorchWriter(graph, constants)
        writer.guards = {edge: branches[live] for edge, live in guarded.items()}
        writer.by_rows, writer.narrow = by_rows, narrow
        named = [i for i, node in enumerate(model.graph.nodes) if node.name and problem.scalar]
        lines = [f"taken = {{{_SHAPE * by_rows}}}\n{_GUARD}"] if guarded else []
        lines += writer.write(model.plan(writer, [*named, *branches]))
        for live, k in branches.items():
            lines.append(f"taken[{k}] = {writer.condition(live)[0]}")
        helpers.update(writer.definitions)
        return [*lines, f"return {model.returned(writer, '{}.mean()' if by_rows else '{}')}"]

    parts = defined(problem, "model(given)", write)
    fixed = names[len(problem.names) :]
    some = " | FIXED" if fixed == list(problem.fixed) else f" | {{k: FIXED[k] for k in {fixed}}}"
    kind = ", dtype=torch.float32" if narrow else ""
    parts.append(_CALLERS.format(in_parts=in_parts, fixed=some if fixed else "", kind=kind))
    if narrow:
        parts.insert(0, "torch.set_default_dtype(torch.float32)  # the run's precision")
    return [*helpers.values(), *parts, _SECOND.format(in_parts=in_parts) if twice else ""]


def _guarded(graph: Graph, sweep: Sweep) -> dict[tuple[int, int], int]:
    """For each (node, port) where a branch not taken might send back nan, its live condition."""
    spoiled = graph.dependents(wild_nodes(graph))
    return {
        (edge.node, edge.port): edge.live
        for edge in sweep.edges
        if edge.live is not None
        and edge.node in spoiled
        and not OPERATIONS[graph.nodes[edge.node].op].taken
        and (edge.local is None or not _is_plain(graph, sweep, edge.local))
    }


def _is_plain(graph: Graph, sweep: Sweep, local: int) -> bool:
    """Whether a slope is a number of the operation's own, such as a sum's 1."""
    return local >= len(graph.nodes) and sweep.graph.nodes[local].op == "constant"
