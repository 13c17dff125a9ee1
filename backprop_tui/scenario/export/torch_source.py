"""Nodes as PyTorch statements, with the engine's values and gradients, at corners too."""

from collections.abc import Collection, Mapping
from typing import Self

from backprop_tui.autodiff.graph import Builder, Graph, Node
from backprop_tui.autodiff.kernels import LEAK
from backprop_tui.autodiff.operations import OPERATIONS
from backprop_tui.explain.spelling import key_text
from backprop_tui.scenario.export.layers import find_layers
from backprop_tui.scenario.export.program import indented
from backprop_tui.scenario.export.rolled import ProgramWriter
from backprop_tui.scenario.export.source import ATOM, Code, bound

_SAME_NAME = (
    "exp expm1 log log2 log10 log1p sqrt sin cos tan asin acos atan erf erfc sinh cosh tanh "
    "sigmoid relu abs sign where"
)
CALLS = {name: f"torch.{name}({{}})" for name in _SAME_NAME.split()} | {
    "max": "torch.maximum({})",
    "min": "torch.minimum({})",
    "not": "torch.logical_not({})",
    "softplus": "F.softplus({}, threshold=40)",
    "gelu": 'F.gelu({}, approximate="tanh")',
    "leaky_relu": f"F.leaky_relu({{}}, {LEAK})",
    "squared_error": 'F.mse_loss({}, reduction="none")',
    "cross_entropy": 'F.binary_cross_entropy_with_logits({}, reduction="none")',
}
"""Where PyTorch has an operation with the same corners. Any other brings its rule along."""
_METHODS = {"stop_gradient": "detach()", "copy": "clone()"}
_LAYER = "layer"

_ASSIGNED = '''\
def assigned(before, new, key):
    """`before[key] = new` as in NumPy: only the number that stays in a place gets a gradient."""
    source = np.arange(before.numel()).reshape(before.shape)
    source[key] = before.numel() + np.arange(new.numel()).reshape(new.shape)
    return torch.cat([before.flatten(), new.flatten()])[torch.tensor(source)]\
'''


def with_layers(graph: Graph, shown: Collection[int]) -> Graph:
    """`graph`, with one node for each layer that PyTorch has."""
    nodes = list(graph.nodes)
    for i, layer in find_layers(nodes, shown).items():
        if layer.call:
            nodes[i] = nodes[i]._replace(op=_LAYER, operands=layer.operands, setting=layer.call)
    return Graph(tuple(nodes), graph.output)


def _backwards(span: object) -> bool:
    return isinstance(span, tuple) and (slice(*span).step or 1) < 0


class TorchWriter(ProgramWriter):
    library, axis, keep, transpose = "torch", "dim", "keepdim", "permute"
    reductions = ProgramWriter.reductions | {"largest": "amax", "smallest": "amin"}
    guards: Mapping[tuple[int, int], int] = {}
    """For each (node, port) whose gradient is kept only where a branch is taken, its number."""
    by_rows = False
    """Whether the nodes are single numbers, and yet are given whole columns."""
    narrow = False
    """Whether the tensors are in float32."""

    def inside(self, graph: Graph, results: Collection[int]) -> Self:
        return super().inside(with_layers(graph, results), results)

    def constant(self, text: str) -> str:
        return f"torch.tensor({text})"

    def listed(self, numbers: str) -> str:
        return self.constant(numbers)

    def stored(self, key: str) -> str:
        tensor = self.constant(super().stored(key))
        return self.as_floats(tensor) if self.narrow else tensor

    def as_floats(self, x: str) -> str:
        return f"{x}.float()" if self.narrow else f"{x}.double()"

    def as_positions(self, x: str) -> str:
        return f"{x}.long()"

    def copied(self, x: str) -> str:
        return f"torch.clone({x})"

    def operand(self, i: int, port: int) -> Code:
        code = super().operand(i, port)
        if (branch := self.guards.get((i, port))) is None:
            return code
        if OPERATIONS[self.nodes[i].op].pull:
            return f"guard({code[0]}, {branch}, ())", ATOM
        shape = "taken['shape']" if self.by_rows else self.nodes[i].shape
        return f"guard({code[0]}, {branch}, {shape})", ATOM

    def fills(self, node: Node) -> bool:
        if node.op == "assign":
            return not any(span is None or _backwards(span) for span in node.setting)
        return node.op == "assemble" and super().fills(node)

    def taken(self, node: Node, x: str, positions: list[str]) -> str:
        key, lengths = list(node.setting), self.nodes[node.operands[0]].shape
        for axis, span in enumerate(key):
            if _backwards(span):  # PyTorch has no slice that runs backward
                kept, last = range(lengths[axis])[slice(*span)], lengths[axis] - 1
                stop = last - kept[-1] + 1 if kept[-1] + kept.step >= 0 else None
                step = -kept.step if kept.step < -1 else None
                x, key[axis] = f"{x}.flip({axis})", (last - kept[0] or None, stop, step)
        ranks = [len(self.nodes[j].shape) for j in node.operands[1:]]
        axes = [axis for axis, span in enumerate(key) if not isinstance(span, tuple)]
        if any(ranks) and axes[-1] - axes[0] >= len(axes):
            # NumPy lets a single position decide where the others' axes go, and PyTorch a list.
            pairs = zip(positions, ranks, strict=True)
            positions = [at if rank else f"{at}.reshape(1)" for at, rank in pairs]
            key = [[span] if isinstance(span, int) else span for span in key]
        whole = all(isinstance(span, tuple) and set(span) == {None} for span in key)
        return x if whole else f"{x}[{key_text(tuple(key), positions)}]"

    def call(self, i: int, operands: list[Code]) -> Code:
        node, tensors = self.nodes[i], [self.typed(code) for code in operands]
        texts = [text for text, _ in tensors]
        shapes = {self.nodes[j].shape for j in node.operands}
        spread = f"torch.broadcast_tensors({', '.join(texts)})"
        match node.op:
            case op if op == _LAYER:
                text = node.setting.format(*texts)
            case "max" | "min" if len(texts) > 2:
                text = f"torch.stack({spread}).a{node.op}(dim=0)"
            case "squared_error" | "cross_entropy" if self.by_rows or len(shapes) > 1:
                text = CALLS[node.op].format(f"*{spread}")
            case op if op in CALLS:
                text = CALLS[op].format(", ".join(texts))
            case "mask":
                text = self.as_floats(bound(tensors[0]))
            case op if op in _METHODS:
                text = f"{bound(tensors[0])}.{_METHODS[op]}"
            case "windows":
                unfolded = (f".unfold(-2, {n}, {k})" for n, k in zip(*node.setting, strict=True))
                text = bound(tensors[0]) + "".join(unfolded)
            case "assign":
                self.definitions["assigned"] = _ASSIGNED
                key = key_text(node.setting, (f"{bound(at)}.numpy()" for at in tensors[2:]))
                text = f"assigned({texts[0]}, {texts[1]}, np.s_[{key}])"
            case op if not (text := self.array_call(node, operands)):
                alike = len(texts) > 1 and not OPERATIONS[op].pull
                text = f"{self.own_rule(node)}.apply({f'*{spread}' if alike else ', '.join(texts)})"
        return text, ATOM

    def own_rule(self, node: Node) -> str:
        """Define an operation that PyTorch lacks, from its row of the table. Returns its name."""
        row, builder = OPERATIONS[node.op], Builder()
        shapes = [self.nodes[j].shape if row.pull else () for j in node.operands]
        name = "_".join([node.op.title(), *("x".join(map(str, s)) for s in shapes if s)])
        if node.setting is not None:
            name = self.variable(name)
        if name in self.definitions:
            return name
        self.definitions[name] = ""  # its slope may call it
        xs = [builder.input(f"x{port}", shape) for port, shape in enumerate(shapes)]
        out = builder.add(node.op, xs, node.shape if row.pull else (), node.setting)
        up, slopes = builder.input("upstream", out.shape), dict[int, int]()
        for port in filter(row.flows, range(len(xs))):
            local = None if row.pull else row.at(row.local, port, out, *xs)
            slopes[port] = (row.pull(up, port, out, *xs) if row.pull else up * (local or 0)).index
        graph, listed = builder.graph(out), ", ".join(x.node.name for x in xs)
        value, slope = ProgramWriter(graph, self.constants), TorchWriter(graph, self.constants)
        value.definitions = slope.definitions = self.definitions
        slope.narrow = self.narrow
        slope.by_rows, value.variables[out.index] = not row.pull, "value"
        for x in xs:
            value.bind(x.index, f"{x.node.name}.detach().numpy()")
        for term in (*xs, up, out):
            slope.bind(term.index, term.node.name or "out")
        forward = [
            *value.write(value.needed([out.index])),
            "out = torch.tensor(np.array(value))",
            f"context.save_for_backward(out, {listed})",
            "return out",
        ]
        lines = slope.write(slope.needed(slopes.values()))
        returned = (slope.code[slopes[k]][0] if k in slopes else "None" for k in range(len(xs)))
        backward = [
            f"out, {listed} = context.saved_tensors",
            *lines,
            f"return {', '.join(returned)}",
        ]
        body = [
            f'"""PyTorch has no {node.op} of its own."""', "",
            "@staticmethod", f"def forward(context, {listed}):", indented(forward), "",
            "@staticmethod", "def backward(context, upstream):", indented(backward),
        ]  # fmt: skip
        self.definitions[name] = f"class {name}(torch.autograd.Function):\n{indented(body)}"
        return name
