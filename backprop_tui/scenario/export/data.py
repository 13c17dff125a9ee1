"""The rows of an exported program: what they mean, those of each step, and its scores on them."""

import textwrap

from backprop_tui.data.dataset import Dataset
from backprop_tui.scenario.export.model import listed, rows_at_once
from backprop_tui.scenario.export.program import comment, indented, table
from backprop_tui.scenario.export.quoting import quote
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.batches import Batches
from backprop_tui.training.problem import Problem, taken
from backprop_tui.training.text import TextProblem

_IN_PARTS = '''\
def in_parts(function):
    """Take many rows a part at a time, and average the results."""

    def on_parts(w, data, *more):
        rows = len(data[{column!r}])
        size, mean, means = math.ceil(rows / math.ceil(rows / {most})), 0.0, {{}}
        if size == rows:
            return function(w, data, *more)
        for first in range(0, rows, size):
            value, others = function(w, taken(data, slice(first, first + size)), *more)
            share = min(size, rows - first) / rows
            mean += share * value
            means = {{name: means.get(name, 0.0) + share * x for name, x in others.items()}}
        return mean, means

    return on_parts\
'''
_TAKEN = """\
def taken(data, rows):
    return {name: column[rows] for name, column in data.items()}\
"""
_DATES = (
    "A date is a number of years: 1970 + (days since 1 January 1970, in UTC) / 365.2425. "
    "The inputs `year sin` and `year cos` are those of the angle 2*pi*(years - 1970). "
    "For `week` the angle is 365.2425/7 times that, and for `day` 365.2425 times."
)


def meaning(scenario: Scenario, problem: Problem) -> str:
    """What a reader needs, to give the model new rows and to read its answers."""
    lines = _encoding(problem.dataset) if problem.dataset else []
    if (
        problem.dataset
        and len(problem.dataset.classes) == 2
        and "output" in problem.model.usual.names
    ):
        edge = "above 0.5" if problem.model.gives_chances else "above 0"
        lines.append(f"# A single output {edge} means the second class.")
    if scenario.sequence:
        from backprop_tui.data.sentences import VERBS, WORDS

        lines.append("# `words` holds places in WORDS, and `y` places in VERBS.")
        lines += [textwrap.fill(f"WORDS = {list(WORDS)}", 96, subsequent_indent="    ")]
        lines += [f"VERBS = {list(VERBS)}"]
    if alphabet := problem.encoding and problem.encoding.alphabet:
        lines.append("# `X` holds places in LETTERS, and `y` that of the character after each.")
        lines.append(f"LETTERS = {alphabet.letters!a}")
    for name, shift in problem.scaling.shifts.items() if problem.scaling else ():
        lines.append(comment(f"The column {name} of DATA is scaled: it is {shift.of(name)}."))
    return "\n".join(lines)


def _encoding(dataset: Dataset) -> list[str]:
    lines = [f"INPUTS = {list(dataset.inputs)!a}"]
    if dataset.scaling is not None:
        lines.append("# The first inputs are the table's numbers, as (value - MEAN) / SPREAD.")
        pairs = zip(("MEAN", "SPREAD"), dataset.scaling, strict=True)
        lines += [f"{name} = {x.tolist()}" for name, x in pairs]
    numbers = dataset.encoding.numbers if dataset.encoding else ()
    if dates := [number.column for number in numbers if number.dates is not None]:
        lines += [comment(textwrap.fill(_DATES, 96)), f"DATES = {dates!a}"]
    if dataset.classes:
        return [*lines, f"CLASSES = {list(dataset.classes)!a}"]
    lines.append("# In its own units, the answer is UNITS[0] + UNITS[1] * output.")
    return [*lines, f"UNITS = {tuple(map(float, dataset.units))}"]


def whole(problem: Problem) -> str:
    """The name of the rows that the loss as a whole is taken on."""
    return "FIRST_ROWS" if problem.judged else "DATA"


def helpers(problem: Problem) -> list[str]:
    """What must be defined before the functions that take rows."""
    most = rows_at_once(problem)
    in_parts = _IN_PARTS.format(column=next(iter(problem.columns)), most=most) if most else ""
    return [_TAKEN if problem.columns and (problem.batches or not problem.scalar) else "", in_parts]


def batch(problem: Problem) -> str:
    """The definition of `batch(step)`: the rows that a step trains on, and its dropout masks."""
    rows = "taken(DATA, BATCHES.at(step))" if problem.batches else "DATA"
    if not problem.model.dropping:
        return f"def batch(step):\n    return {rows}"
    masks = (
        f"    'mask {k}': (random.random({m.shape}) < {1 - m.rate!r}) / {1 - m.rate!r},"
        for k, m in enumerate(problem.model.usual.masks, 1)
    )
    lines = [
        '"""A mask is 0 where dropout drops an entry, and elsewhere makes up for that."""',
        f"random = np.random.default_rng([{problem.model.seed}, 3, step])",
        f"return {rows} | {{",
        *masks,
        "}",
    ]
    return f"def batch(step):\n{indented(lines)}"


def _unseen(problem: Problem) -> dict[str, str]:
    names = {"validation": "VALIDATION", "test": "HELD_OUT"}
    return {part: name for part, name in names.items() if part in problem.parts}


def stored(problem: Problem) -> list[str]:
    """The definitions of DATA, and of VALIDATION, HELD_OUT and BATCHES if there are any."""
    rows = problem.parts
    if text := listed(problem):  # with `real`, even if the program does not read it
        rows = dict(zip(("train", "test"), text.corpus.columns, strict=True))
    parts = [table("DATA", rows.get("train", {}))]
    if problem.judged:
        parts.append(f"FIRST_ROWS = taken(DATA, slice({problem.judged}))  # these stand for all")
    for part, name in _unseen(problem).items():
        parts.append(table(name, taken(rows[part], slice(problem.measured))))
    if batches := problem.batches:
        parts += [source for _, source in quote(Batches, "Batches")]
        parts.append(f"BATCHES = Batches({batches.rows}, size={batches.size}, seed={batches.seed})")
    return parts


def _score_of_list(problem: TextProblem, loss: str) -> list[str]:
    """Each character counts once. A part's loss is weighed by the share of it that is `real`."""
    lines = [f"loss, real = {loss}, data['real'].ravel()"]
    sizes = problem.batch, 2 * problem.batch
    terms = (problem.unweighed(problem.model.inference(rows), rows) for rows in sizes)
    for k, ((_, weight), (_, later)) in enumerate(zip(*terms, strict=True)):
        factor = f"{weight!r}" if weight == later else f"{weight * sizes[0]!r} / len(data['real'])"
        places = f"results['places {k}'].reshape(real.size, -1).sum(1)"
        lines.append(f"loss += {factor} * (real / real.mean() - 1) @ {places}")
    return [*lines, "return loss * real.mean(), {'real': real.mean()}"]


def _score(problem: Problem, kinds: set[str]) -> list[str]:
    loss = "data_loss" if "data_loss" in problem.model.usual.names else "loss"
    loss = f"np.mean(results[{loss!r}])"
    if text := listed(problem):
        return _score_of_list(text, loss)
    if not kinds & {"train_accuracy", "train_rmse"}:
        return [f"return {loss}, {{}}"]
    lines = ["output, y = (x.reshape(len(x), -1) for x in (results['output'], data['y']))"]
    if "train_rmse" in kinds:
        return [*lines, f"return {loss}, {{'squared error': np.mean((output - y) ** 2)}}"]
    edge = 0.5 if problem.model.gives_chances else 0
    return [
        *lines,
        f"guesses = output.argmax(1) if output.shape[1] > 1 else output[:, 0] > {edge}",
        "labels = y.argmax(1) if y.shape[1] > 1 else y[:, 0]",
        f"return {loss}, {{'accuracy': np.mean(guesses == labels)}}",
    ]


def metrics(problem: Problem, kinds: set[str], in_parts: str) -> list[str]:
    """The definition of `metrics(w)`, which gives the `kinds` that the run has."""
    score = ["results = answer(w, data | statistics)", *_score(problem, kinds)]
    lines = ["statistics, found = {}, {}"]
    if problem.model.usual.statistics:
        rows = problem.normalizing
        lines = [
            "# After training, batch normalization takes its statistics from the training rows.",
            f"results, found = answer(w, taken(DATA, slice({rows}))), {{}}",
            "statistics = {name: x for name, x in results.items() if name.startswith('statistic')}",
        ]
    train = whole(problem)
    train = (
        f"taken({train}, slice({problem.measured}))" if problem.measured < problem.rows else train
    )
    test = "".join(f", {part!r}: {name}" for part, name in _unseen(problem).items())
    scaled = "f'{part}_rmse': UNITS[1] * np.sqrt(scores['squared error'])"
    more = scaled if "train_rmse" in kinds else "f'{part}_accuracy': scores['accuracy']"
    more = f", {more}" if kinds & {"train_accuracy", "train_rmse"} else ""
    more = " / scores['real']" if listed(problem) else more
    lines += [
        f"for part, data in {{'train': {train}{test}}}.items():",
        "    loss, scores = score(w, data, statistics)",
        f"    found |= {{f'{{part}}_loss': loss{more}}}",
        "return found",
    ]
    return [
        f"{in_parts}def score(w, data, statistics):\n{indented(score)}",
        f"def metrics(w):\n{indented(lines)}",
    ]
