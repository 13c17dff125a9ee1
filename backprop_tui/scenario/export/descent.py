"""The optimizer of an exported program, with the memory that it has where the run stands.

`descent(w)` yields (step, w, loss, gradient) for each step in turn, with `w` as one flat array.
"""

import inspect

import numpy as np

from backprop_tui.autodiff.graph import Array, Graph
from backprop_tui.scenario.export.arrays import ArrayWriter
from backprop_tui.scenario.export.program import indented
from backprop_tui.scenario.export.quoting import quote
from backprop_tui.scenario.export.source import literal
from backprop_tui.training import line_search, newton
from backprop_tui.training.optimizers import SCHEDULES, Settings
from backprop_tui.training.run import Run

_TORCH_OPTIMIZERS = {
    "sgd": ("SGD",), "momentum": ("SGD", "momentum_buffer"), "nesterov": ("SGD", "momentum_buffer"),
    "adagrad": ("Adagrad", "sum"), "rmsprop": ("RMSprop", "square_avg"),
    "adam": ("Adam", "exp_avg", "exp_avg_sq"), "adamw": ("AdamW", "exp_avg", "exp_avg_sq"),
}  # fmt: skip
"""The class in `torch.optim`, and what it calls each part of the memory. Any other optimizer
brings its rule along."""

_SEARCH = '''\
def update(w):
    """One step of {name}, on all the rows."""
    decay = {decay}

    def objective(w):
        loss, gradient = differentiate(w, {rows})
        return loss + decay * (w @ w) / 2, flat(gradient) + decay * w

'''
_LINE_SEARCH = "    return line_search_step(w, objective)"
_NEWTON = """\
    def hessian_times(w, direction):
{second}

    return newton_step(w, objective, hessian_times)\
"""
_EXACT = ["return flat(differentiate_twice(w, {rows}, direction)[1]) + decay * direction"]
_NUDGED = [
    "nudge = 1e-6 * max(1.0, np.abs(w).max()) / np.abs(direction).max()",
    "ahead, behind = (objective(w + h * direction)[1] for h in (nudge, -nudge))",
    "return (ahead - behind) / (2 * nudge)",
]
_STEPS = "for step in itertools.count(FIRST_STEP):"


def memory(run: Run) -> dict[str, Array]:
    names = run.settings.optimizer.memory if run.state.step > run.leg.born else ()
    return {name: np.asarray(x, float) for name, x in zip(names, run.memory, strict=False)}


def descent(run: Run, torch: bool, twice: bool, rows: str) -> list[str]:
    """Its definition, and those that it needs. With `twice`, there is `differentiate_twice`."""
    settings, definitions, rate = run.settings, [], "LR"
    if settings.schedule != "constant" and settings.optimizer.has_rate:
        definitions.append(dict(quote(SCHEDULES[settings.schedule], "schedule"))["schedule"])
        rate = f"LR * schedule(step, {settings.period})"
    if torch and settings.name in _TORCH_OPTIMIZERS and len(run.state.weights):
        return [*definitions, f"def descent(w):\n{indented(_with_torch(run, rate))}"]
    if not settings.optimizer.searches:
        definitions += _update(settings, len(run.state.weights))
        remembered, born = memory(run), run.leg.born
        starts = (
            f"MEMORY[{name!r}]" if remembered else "np.zeros_like(w)"
            for name in settings.optimizer.memory
        )
        setup = [f"memory = [{', '.join(starts)}]"]
        age = f"step + 1 - {born}" if born else "step + 1"
        given = f"lr={rate}, t={age}" if settings.optimizer.has_rate else f"t={age}"
        update = f"w, *memory = update(w, flat(gradient), *memory, {given})"
    else:
        module = newton if settings.optimizer.second_order else line_search
        source = inspect.getsource(module).split('"""', 2)[2].strip()  # without its docstring
        second = indented(_EXACT if twice else _NUDGED, 2).format(rows=rows)
        head = _SEARCH.format(name=settings.name, decay=literal(run.objective.decay), rows=rows)
        end = _NEWTON.format(second=second) if module is newton else _LINE_SEARCH
        definitions += [source, head + end]
        setup, update = [], "w = update(w)"
    body = [
        "loss, gradient = differentiate(w, batch(step))",
        "yield step, w, loss, flat(gradient)",
        update,
    ]
    return [*definitions, f"def descent(w):\n{indented([*setup, _STEPS, indented(body)])}"]


def _update(settings: Settings, size: int) -> list[str]:
    """The definitions for `update(w, g, *memory, lr, t)`, from the optimizer's one rule."""
    (graph, values), optimizer = settings.update(size), settings.optimizer
    writer, kept = ArrayWriter(graph), ["w", *optimizer.memory]
    given = ["w", "g", *optimizer.memory, *["lr"] * optimizer.has_rate, "t"]
    ours = ("lr", "t", "w", "g", "steepness")
    names = dict.fromkeys([*ours, *given, *graph.inputs, *values])
    variables = {name: writer.variable(name) for name in names}
    lines = [f'"""One step of {settings.name} ({optimizer.about})."""']
    for name, i in graph.inputs.items():
        writer.bind(i, variables[name])
        if name == "steepness":
            lines.append("steepness = np.linalg.norm(g)")
        elif name not in given:
            value = literal(settings.constants[name])
            lines.append(
                f"{variables[name]} = {writer.constant(value) if optimizer.typed else value}"
            )
    results = [values[name] for name in kept]
    order = writer.needed(results)
    named = {i: name for name, i in reversed([*values.items()]) if i not in writer.code}
    last, holders = _last_uses(graph, order, named, results), dict(graph.inputs)
    for i in (i for i in order if i in named):
        if last.get(holders.get(name := named[i], -1), 0) <= i:
            holders[name], writer.variables[i] = i, variables[name]
        else:  # the name's old value is still needed
            writer.variables[i] = writer.variable(name)
    if optimizer.typed:  # Python's own numbers would raise on 1/0
        lines += [f"{name} = np.float64({name})" for name in ("lr", "t") if name in graph.inputs]
    lines += writer.write(order)
    returned = [writer.code[i][0] for i in results]
    if optimizer.typed:  # a value may be the same for all parameters, as in m = t
        lines.insert(1, f"{(length := writer.variable('size'))} = len(w)")
        returned = [f"np.full({length}, {text}, float)" for text in returned]
    lines.append(f"return [{', '.join(returned)}]")
    head = f"def update({', '.join(variables[name] for name in given)}):"
    return [*writer.definitions.values(), f"{head}\n{indented(lines)}"]


def _last_uses(
    graph: Graph, order: list[int], named: dict[int, str], results: list[int]
) -> dict[int, int]:
    """For each node, the last statement that may read it. An unnamed node is part of others."""
    last = dict.fromkeys(results, len(graph.nodes))
    for i in reversed(order):
        for j in graph.nodes[i].operands:
            last[j] = max(last.get(j, 0), i if i in named else last[i])
    return last


def _with_torch(run: Run, rate: str) -> list[str]:
    settings = run.settings
    kind, *keys = _TORCH_OPTIMIZERS[settings.name]
    setup = [
        "trained = tensors(named(w), trained=True)",
        f"optimizer = torch.optim.{kind}(trained.values(), lr=LR{_options(settings)})",
    ]
    if memory(run):
        pairs = dict(zip(keys, settings.optimizer.memory, strict=True))
        age = f"'step': torch.tensor({float(run.state.step - run.leg.born)})"
        setup += [
            f"for key, part in {pairs}.items():",
            "    for name, remembered in tensors(named(MEMORY[part])).items():",
            f"        optimizer.state[trained[name]] |= {{key: remembered, {age}}}",
        ]
    body = [
        "for x in trained.values():",
        "    x.grad = torch.zeros_like(x)",
        "loss = model(trained | tensors(FIXED | batch(step)))['loss']",
        "if loss.requires_grad:",
        "    loss.backward()",
        "gradient = {name: x.grad for name, x in trained.items()}",
        "yield step, flat(numbers(trained)), loss.item(), flat(numbers(gradient))",
    ]
    if settings.clip:
        body.append(f"torch.nn.utils.clip_grad_norm_(trained.values(), {settings.clip!r})")
    if rate != "LR":
        body.append(f"optimizer.param_groups[0]['lr'] = {rate}")
    return [*setup, _STEPS, indented([*body, "optimizer.step()"])]


def _options(settings: Settings) -> str:
    options: dict[str, object] = {k: x for k, x in settings.constants.items() if k != "clip"}
    if "beta1" in options:
        options["betas"] = options.pop("beta1"), options.pop("beta2")
    if settings.name == "nesterov" and options["momentum"]:
        options["nesterov"] = True
    if not options["weight_decay"] and "weight_decay" not in settings.optimizer.defaults:
        del options["weight_decay"]
    return "".join(f", {key}={value!r}" for key, value in options.items())
