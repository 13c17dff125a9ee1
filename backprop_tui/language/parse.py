"""A formula's text becomes a graph, node for node as it was typed. None of it is executed."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from types import MappingProxyType

from backprop_tui.autodiff.graph import Graph, Shape
from backprop_tui.language import advice
from backprop_tui.language.backward import (
    split,
    treated_as_parameters,
    within_function,
    without_backward,
)
from backprop_tui.language.conventions import AS_STORED, is_data, is_weight, parameters_among
from backprop_tui.language.gradient_names import ERRORS, is_like_loss, is_marked
from backprop_tui.language.misspellings import check_input
from backprop_tui.language.names import CONSTANTS, Names
from backprop_tui.language.program import Program
from backprop_tui.language.reader import Reader
from backprop_tui.language.refusal import (
    MOST_CHARACTERS,
    MOST_NODES,
    FormulaError,
    Unknown,
    quote,
    too_many_nodes,
)
from backprop_tui.language.scripts import as_one_pass, sampling_loop, steps_within
from backprop_tui.language.statements import Statement, check_brackets, every, statements
from backprop_tui.language.tokens import Token, canonical, tokens

__all__ = ["FormulaError", "canonical", "mentioned", "parse", "read"]
_GRADIENTS = re.compile(r"\b[dg]\w|\bD_|[gG]rad|nabla|∂|upstream|[bB]ar\b")
"""A quick test: a text without these has no backward pass."""


def parse(text: str, given: Collection[str] | None = None) -> Graph:
    """The graph of a formula, or a FormulaError that says where it is wrong and how to fix it.

    `given` holds the names that have values: any other free name is refused. With None, every
    free name becomes an input. Inputs come in the order of their first use.
    """
    return read(text, given).graph


def read(
    text: str,
    given: Collection[str] | None = None,
    *,
    shapes: Mapping[str, Shape] = MappingProxyType({}),
    seed: int = 0,
    dropping: bool = False,
    fixed: Mapping[str, float] = MappingProxyType({}),
    columns: Collection[str] | None = None,
) -> Program:
    """The same, with all else that the text declares.

    An input is one number, unless it has one of `shapes`.
    `dropout` does nothing unless `dropping`. The numbers in `fixed` may serve as sizes. If
    `columns` names a table's columns, or is empty, and nothing else is free or a `param`, then the
    names that are assigned plain numbers are the parameters.
    """
    named = None if given is None else frozenset(map(canonical, given))
    arrays = frozenset((canonical(name), shape) for name, shape in shapes.items() if shape)
    # Without dropout both readings are one, and the second is then remembered.
    dropping = dropping and _names(text, named).drops
    by_rows = bool(columns) and all(name in (columns or ()) for name, _ in arrays)
    sizes, written = frozenset[tuple[str, float]](), frozenset[str]()
    reading = partial(_reading, text, named, arrays, seed, dropping, by_rows)
    try:
        program, inputs, plain = reading(sizes, written)
    except Unknown:
        if not fixed:
            raise
        program, inputs, plain = reading(sizes := frozenset(fixed.items()), written)
    if columns is None or program.starts or inputs.difference(columns):
        return program
    if (steps := _steps(text)) and not (_ends_in_a_loss(text) or text.endswith(AS_STORED)):
        name = steps[0].text
        raise FormulaError((
            f"The program steps {name} itself, in a way that cannot be left out. Keep one forward "
            "pass, with no steps, and call its result loss."
        ), text, steps[0].start, steps[0].end)  # fmt: skip
    return reading(sizes, plain)[0] if plain else program


@lru_cache(maxsize=4)
def _steps(text: str) -> list[Token]:
    """The steps that are left in the forward pass, but for those in a function that is idle."""
    forward = without_backward(lines_of(text)) if "for " in text or "def " in text else ()
    called = {token.text for line in every(forward) for token in line.body}
    return steps_within([x for x in forward if x.kind != "def" or x.targets[0].text in called])


def _ends_in_a_loss(text: str) -> bool:
    """Whether a loss follows the steps, to be differentiated through them."""
    last = list(every(without_backward(lines_of(text))[-1:]))[-1]
    named = [is_like_loss(token.text) or token.text in ERRORS for token in last.targets]
    return last.kind == "plain" and (named == [True] or not (named or last.appends))


@lru_cache(maxsize=4)
def _tokens(text: str) -> tuple[Token, ...]:
    if len(text) > MOST_CHARACTERS:
        message = f"This formula passes the limit of {MOST_CHARACTERS:,} characters. Shorten it."
        raise FormulaError(message, text, MOST_CHARACTERS, len(text))
    return tuple(tokens(text))


@lru_cache(maxsize=4)
def lines_of(text: str, given: frozenset[str] = frozenset()) -> Sequence[Statement]:
    """Its statements, with any backward pass."""
    return statements(text, _tokens(text), given, as_one_pass)


@lru_cache(maxsize=4)
def _names(text: str, given: frozenset[str] | None) -> Names:
    """Remembered with its syntax trees, since a program is read for several numbers of rows."""
    lines = without_backward(lines_of(text, given) if given else lines_of(text))
    if not lines:
        raise FormulaError("The formula is empty. Write one, such as (w*x - y)^2.", text)
    check_layout(text, list(every(lines)))
    return Names(text, lines, given)


@lru_cache(maxsize=16)
def _reading(
    text: str,
    given: frozenset[str] | None,
    arrays: frozenset[tuple[str, Shape]],
    seed: int,
    dropping: bool,
    by_rows: bool,
    sizes: frozenset[tuple[str, float]],
    written: frozenset[str],
) -> tuple[Program, frozenset[str], frozenset[str]]:
    """The program, the inputs that it reads, and the keys of its plain numbers.

    Remembered, since a formula is checked before it is used, and much is cached on a graph.
    """
    reader = Reader(
        _names(text, given), dict(arrays), written, by_rows,
        seed=seed, dropping=dropping, sizes=dict(sizes),
    )  # fmt: skip
    try:
        program = reader.read()
    except FormulaError as error:
        shaped = not reader.elementwise or any(sign in text for sign in "[@")
        error.of_arrays = shaped or isinstance(error, Unknown)
        error.lines = tuple(reader.lines)
        raise
    except RecursionError:
        message = "A list holds itself, or lists nest too deep. Keep arrays in plain lists."
        raise FormulaError(message, text, 0, len(text)) from None
    return program, frozenset(reader.inputs.keys() - reader.unread), reader.plain_keys()


def refuse_run_together(text: str, given: Collection[str]) -> None:
    """For names that are about to get defaults: `xy` beside `x` and `y` was probably a product."""
    names = _names(text, None)
    for token in names.free_tokens:
        if token.text not in given and token.text not in CONSTANTS:
            check_input(names, token, text.startswith(("^", "**"), token.end))


def mentioned(text: str) -> list[str]:
    """The names of values that a formula reads before it assigns them, `e` and `pi` included."""
    return list(_mentioned(text[:MOST_CHARACTERS]))


@lru_cache(maxsize=4)
def _mentioned(text: str) -> tuple[str, ...]:
    free = Names(text, without_backward(lines_of(text)), None).free_tokens
    return tuple(dict.fromkeys(token.text for token in free))


def has_backward(text: str) -> bool:
    """Whether a backward pass follows the program, and is left out when that is read; or lies
    in the function that gives the loss."""
    if len(text) > MOST_CHARACTERS or not _GRADIENTS.search(text):
        return False
    found = split(lines := lines_of(text))
    return bool(found and found.sure) or within_function(lines)


def trained_by_default(text: str, shapes: Mapping[str, Shape]) -> list[str]:
    """Of the names that a text with no `param` assigns plain numbers, those that it would train."""
    lines = lines_of(text)
    assigned = {token.text for line in every(lines) for token in line.targets}
    if stepped := [x.text for line in lines for x in line.steps if x.text in shapes]:
        others = {x.text for line in lines for x in line.steps} - {*stepped}
        return stepped + [k for k in shapes if re.sub(r"_?\d+$", "", k) in others]
    if _steps(text):  # what is left to learn through them is the rate, or the start
        return [name for name in shapes if not is_data(name)]
    lists = {name: stem for name in shapes if (stem := re.sub(r"_?\d+$", "", name)) in assigned}
    typed = {name: name if name in assigned else lists.get(name, name) for name in shapes}
    names = [name for name in dict.fromkeys(typed.values()) if not is_marked(name)]
    treated, found = treated_as_parameters(lines, names) or names, split(lines)
    shapes = {k: shape for k, shape in shapes.items() if typed[k] in treated or not treated}
    if found and found.seeds:  # a layer hands a gradient on to its input too
        given = {token.text for _, token in found.seeds}
        arrays = [k for k, shape in shapes.items() if (shape or is_weight(k)) and k not in given]
        if any(shapes[name] for name in arrays):
            return arrays
    return parameters_among(shapes)


def assumptions(text: str) -> Iterator[str]:
    """Where reading a pasted text differs from running it."""
    if _GRADIENTS.search(text) and (found := split(lines_of(text))) and found.sure:
        if found.seeds:
            yield f"No loss is written, so it is {found.implied}: its gradient is the layer's."
        yield from filter(None, [found.chosen(text)])
    if "for " in text and (loop := sampling_loop(without_backward(lines_of(text)))):
        over = quote(text[loop.start : loop.end])
        yield f"A loop that trains is read as one turn, so the loss is for the first of {over}."
    if steps := _steps(text):
        through = f"The loss follows the steps of {steps[0].text}, and goes through them."
        yield f"{through} To train {steps[0].text}, take the loss inside the loop."
    seeded = re.search(r"^[^#\n]*?(manual_seed|(?<![.\w])random\.seed)\(", text, re.MULTILINE)
    if seeded and re.search(r"\b(rand\w*|normal|uniform|gauss)\(", text):
        whose = "PyTorch" if seeded[1] == "manual_seed" else "Python"
        yield f"The random numbers follow --seed, not {seeded[1]}, so they are not {whose}'s."


def check_layout(text: str, lines: Sequence[Statement]) -> None:
    """The refusals that need no grammar. They come first, so that a huge formula's is quick."""
    operations = 0
    for line in lines:
        body, assign = line.body, line.assign
        if assign and not (body or any(each.body for each in line.block)):
            message = f"A value is missing after {assign.text}. Add one."
            raise FormulaError(message, text, assign.start, assign.end)
        if body and body[0].text in advice.NO_BLOCK and body[-1].kind == "COLON":
            raise FormulaError(advice.NO_BLOCK[body[0].text], text, body[0].start, body[0].end)
        check_brackets(text, line.key)
        for at, token in enumerate(body):
            if token.kind == "STRAY":
                raise advice.stray(text, body, at)
            if at and body[at - 1].kind in {"NUMBER", "NAME", "CLOSE"}:
                operations += token.kind in {"SIGN", "TIMES", "OVER", "CARET", "RAISE"}
            if operations > MOST_NODES:
                raise too_many_nodes(text, token.start, token.end)
        check_brackets(text, body)
    for above, line in pairwise(lines):
        if above.kind != "plain" or line.kind != "plain" or line.targets:
            continue
        sign = line.body[0]
        if sign.kind != "SIGN" or text[above.body[-1].end : sign.start].strip(" ;") == "":
            continue
        if all(token.text != target.text for target in above.targets for token in line.body):
            message = (
                "This line reads two ways: as the rest of the line above, or as a new statement. "
                f"End the line above with the {sign.text}, or start this one with L =."
            )
            raise FormulaError(message, text, sign.start, sign.end)
