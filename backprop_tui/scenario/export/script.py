"""A whole program, in NumPy or PyTorch. Only the model and the optimizer differ between them."""

from pathlib import Path

import numpy as np

from backprop_tui.autodiff.graph import Array
from backprop_tui.scenario.export import data, descent, loop
from backprop_tui.scenario.export.model import is_scored, rows_at_once
from backprop_tui.scenario.export.numpy_program import numpy_model
from backprop_tui.scenario.export.program import assemble, table
from backprop_tui.scenario.export.torch_program import torch_model
from backprop_tui.scenario.export.weights import loaded_memory, loading
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.run import Run

_MOST_AT_THE_TOP = 40
"""More numbers than this would push the model off the first page."""

_PACKING = '''\
def flat(arrays):
    """A number for each entry of each parameter, as one array."""
    return np.concatenate([*(arrays[name] for name in PARAMETERS), []], axis=None)


def named(w):
    ends = np.cumsum([np.size(x) for x in PARAMETERS.values()], dtype=int)
    parts = zip(PARAMETERS, np.split(w, ends))
    return {name: part.reshape(np.shape(PARAMETERS[name]))[()] for name, part in parts}\
'''
_MAIN = '''\
def report(**results):
    """Print one line of JSON, which has no inf or nan: those become strings."""
    text = json.dumps(results, default=lambda x: x.tolist())
    print(json.dumps(json.loads(text, parse_constant=lambda word: str(float(word)))))


def main():
    np.seterr(all="ignore")  # overflow is an outcome: inf or nan
    loss, gradient = differentiate(flat(PARAMETERS), {rows})
    report(loss=loss, gradient=gradient)
    steps, w, diverged = train(flat(PARAMETERS))
    loss = {loss}
    report(steps=steps, diverged=diverged, loss=loss{metrics}, parameters=named(w))\
'''


def script(scenario: Scenario, run: Run, torch: bool, weights: Path | None) -> str:
    problem = run.problem
    scored, rows, constants = is_scored(problem), data.whole(problem), dict[str, Array]()
    twice = run.settings.optimizer.second_order and not problem.model.looping
    in_parts = "@in_parts\n" if rows_at_once(problem) else ""
    split = "" if problem.model.usual.statistics else in_parts  # batch_norm ties the rows together
    model = (torch_model if torch else numpy_model)(problem, constants, twice, split)
    constants = {k: x for k, x in constants.items() if any(f"S[{k!r}]" in part for part in model)}
    train, remembered = loop.training(scenario, run, rows)
    values, memory = problem.point(run.state.weights), descent.memory(run)
    if weights:
        trained, memories = loading(weights, values), loaded_memory(memory, remembered)
    else:
        trained, memories = table("PARAMETERS", values), table("MEMORY", memory | remembered)
    point = f"{trained}\n{table('FIXED', problem.fixed)}"
    few = sum(map(np.size, (values | problem.fixed).values())) <= _MOST_AT_THE_TOP
    measured = scored or problem.stochastic
    main = _MAIN.format(
        loss="metrics(w)['train_loss']" if problem.stochastic else f"differentiate(w, {rows})[0]",
        rows=rows,
        metrics=", metrics=metrics(w)" if scored else "",
    )
    top = [
        point if few else "",
        loop.constants(scenario, run, scored),
        data.meaning(scenario, problem),
    ]
    note = "# What the run remembers, with a number for each trained number, in their order."
    parts = [
        "\n".join(filter(None, top)),
        *data.helpers(problem),
        *model,
        _PACKING,
        data.batch(problem),
        *descent.descent(run, torch, twice, rows),
        *(data.metrics(problem, set(run.metrics), in_parts) if measured else ()),
        train,
        main,
        "" if few else point,
        table("CONSTANTS", constants) if constants else "",
        f"{note}\n{memories}" if memory or remembered else "",
        *data.stored(problem),
        'if __name__ == "__main__":\n    main()',
    ]
    summary = "Gradient descent in PyTorch" if torch else "Backpropagation written out in NumPy"
    words = f"{scenario.title}\n{problem.model.text}".strip()
    return assemble(f"{summary}, exported from backprop-tui.", words, torch, dict.fromkeys(parts))
