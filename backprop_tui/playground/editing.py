"""Another program, or other inputs to train, going on from the present weights."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from backprop_tui.autodiff.graph import Shape, Value
from backprop_tui.errors import InputError, suggest
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import (
    canonical,
    has_backward,
    mentioned,
    parse,
    refuse_run_together,
)
from backprop_tui.language.program import Program
from backprop_tui.language.refusal import FormulaError
from backprop_tui.playground.backward_pass import Checked, check, said
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.arrays import written
from backprop_tui.scenario.build import build, held_by_default
from backprop_tui.scenario.format import Scenario, View
from backprop_tui.scenario.rows import column_names
from backprop_tui.text import brief, dimensions
from backprop_tui.training.model import Model
from backprop_tui.training.packing import listing
from backprop_tui.training.start import default_value, sound_start


class Draft(NamedTuple):
    """What a text would become. It is cheap enough to make at every key."""

    model: Model
    """On the values of its free names. What it declares is at the start that the text gives."""
    kept: dict[str, Value]
    """The parameters and fixed inputs that keep their present values."""
    fixed: list[str]
    guessed: list[str]
    """The new free names, for which a start is chosen."""
    columns: list[str]

    @property
    def values(self) -> dict[str, Value]:
        return self.model.starts | self.model.fixed | self.kept


def _present(playground: Playground) -> dict[str, Value]:
    """A scaling suits one formula only, so these are for the columns as they were read."""
    problem, weights = playground.problem, playground.run.state.weights
    weights = problem.scaling.original(weights) if problem.scaling else weights
    alphabet = problem.encoding.alphabet if problem.encoding else None
    sizes = {"letters": float(len(alphabet.letters))} if alphabet else {}
    return sizes | problem.point(weights) | problem.fixed


def _columns(playground: Playground, names: list[str]) -> dict[str, Shape]:
    """The shape of one row of each column that the data has for `names`."""
    scenario, known = playground.scenario, playground.problem.model.columns
    data = scenario.data
    if scenario.sequence:
        neighbors = {"word_before", "word_after"}.intersection(names)
        known = known | dict.fromkeys(sorted(neighbors), known["words"])
    if scenario.text and "real" in names:
        known = known | {"real": known["X"]}
    if scenario.has_target or not data:
        return known if known.keys() & set(names) else {}
    inline = {canonical(name): np.shape(x[0]) for name, x in data.columns.items()}
    found = column_names(data, [name for name in names if name not in known])
    return {name: inline.get(name, ()) for name in names if name in known or name in found}


def _starts_alike(name: str, old: Program, new: Program) -> bool:
    return name in old.starts and old.starts[name].recipe == new.starts[name].recipe


def _of_a_new_name(error: FormulaError, guessed: list[str]) -> FormulaError:
    """A misspelt array is taken for one number, and the fault that follows would not say so."""
    for name in guessed:
        if re.search(rf"\b{name} is one number", error.message):
            known = re.findall(r"(\w+) *=[^=]", error.text[: error.start])
            offer = suggest(name, known)
            offer = (
                offer if offer.endswith("?") else f"Assign it, as in {name} = param(randn(3, 2))."
            )
            error.message = f"{name} has no value, and is needed as an array. {offer}"
    return error


def drafted(playground: Playground, text: str) -> Draft:
    """Names keep their values, unless the text now gives them another shape or another start."""
    problem, present = playground.problem, _present(playground)
    old, free = problem.model, dict.fromkeys(mentioned(text))
    constant = present.keys() - problem.names
    columns = _columns(playground, [name for name in free if name not in present])
    known = {*present, *columns, *CONSTANTS}
    guessed = [name for name in free if name not in known]
    if guessed:
        refuse_run_together(text, {*present, *columns})

    def model_on(given: Mapping[str, Value]) -> Model:
        trained = {k: x for k, x in given.items() if k not in constant}
        trained |= {name: default_value(k) for k, name in enumerate(guessed)}
        fixed = {k: x for k, x in given.items() if k in constant}
        try:
            return Model(text, trained, fixed, columns, old.rows if columns else 0, old.seed)
        except FormulaError as error:
            raise _of_a_new_name(error, guessed) from None

    kept = {name: x for name, x in present.items() if name in free}
    model = model_on(kept)
    if model.scalar and not model.usual.starts:
        # An input that is overwritten unread stays, to show that it gets no gradient.
        words = present.keys() & re.findall(r"\w+", canonical(text))
        inputs = {k for k in words if k not in old.usual.starts and not np.ndim(present[k])}
        read = parse(text, {*inputs, *kept, *guessed, *columns}).inputs
        kept = {name: x for name, x in present.items() if name in read}
        model = model_on(kept)
    new = model.usual
    if shape := new.rolled.nodes[new.rolled.output].shape:
        message = f"The loss must be one number, and this is {dimensions(shape)}."
        start, end, _ = new.lines[-1] if new.lines else (0, len(text), ())
        error = FormulaError(f"{message} End with its sum or its mean.", text, start, end)
        error.lines = new.lines
        raise error
    for name, declared in new.starts.items():
        fits = name in present and np.shape(present[name]) == declared.shape
        if fits and _starts_alike(name, old.usual, new):
            kept[name] = present[name]
    held = [name for name in (*model.starts, *model.fixed) if name in constant]
    if not model.starts.keys() - held:  # x^2 + y^2 is a new formula, even where x and y were fixed
        held = [name for name in held if name in new.counted]
    held += held_by_default(model, kept)
    used = [name for name in columns if name in free]
    return Draft(model, kept, list(dict.fromkeys([*held, *model.positions])), guessed, used)


def edited(playground: Playground, draft: Draft) -> Scenario:
    """The scenario that starts the draft where the run now stands."""
    problem, before, model = playground.problem, playground.scenario, draft.model
    values, declared = draft.values, model.usual.starts
    point = {
        name: x
        for name, x in values.items()
        if name not in draft.fixed and (name in draft.kept or name not in declared)
    }
    settings = playground.run.settings
    alike = draft.kept.keys() & set(problem.names) and not problem.scaling
    if not (alike or settings.optimizer.adaptive or "rate" in playground.locked):
        settings = replace(settings, lr=None)  # the rate suited another loss: one is chosen anew
    data = before.data and replace(before.data, scale=())
    scenario = Scenario(
        title="Your formula" if model.scalar else "Your program", loss=model.text, seed=before.seed,
        parameters=written(point), inputs=written({name: values[name] for name in draft.fixed}),
        precision=None if model.scalar else before.precision,
        optimizer=settings, data=data if draft.columns else None,
        sequence=before.sequence if draft.columns else None,
        text=before.text if draft.columns else None,
    )  # fmt: skip
    guessed = [name for name in draft.guessed if name in point]
    if not (guessed and model.scalar):
        return scenario
    trial = build(replace(scenario, optimizer=replace(settings, lr=0.0))).problem
    start = sound_start(trial, guessed)
    return replace(scenario, parameters={name: start[name] for name in point})


def checked_draft(playground: Playground, draft: Draft) -> Checked | None:
    """None if it has no backward pass."""
    if not has_backward(draft.model.text):
        return None
    scenario = edited(playground, draft)
    problem = build(replace(scenario, optimizer=replace(scenario.optimizer, lr=0.0))).problem
    return check(problem)


def go_on_with(playground: Playground, draft: Draft, title: str = "") -> str:
    """Start a new run on the draft. Returns what has changed besides the text."""
    scenario, before = edited(playground, draft), playground.run
    scaled, had_rows = playground.problem.scaling, playground.problem.rows
    playground.experiment.rebuild(replace(scenario, title=title or scenario.title))
    if had_rows and not draft.columns:
        playground.shown = []  # a saved run that named the data's views would not open
    playground.renew()
    problem, rate = playground.problem, playground.run.settings.rate
    new = {k: x for k, x in problem.point(problem.start).items() if k not in draft.kept}
    news = ""
    if problem.scalar and new.keys().isdisjoint(before.problem.names):
        news += f" New parameters start at {listing(new)}." if new else ""
    else:
        kept = [name for name in problem.names if name in draft.kept]
        news += f" Kept: {named(kept)}." if kept else ""
        afresh = listing(new) if problem.scalar else named(list(new))
        news += f" Starting afresh: {afresh}." if new else ""
    if scaled:
        news += " The columns are unscaled again."
    if rate != before.settings.rate:
        news += f" The rate is now {brief(rate)}."
    return said(playground.checked) + news


def named(names: list[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def edit(playground: Playground, text: str) -> None:
    """`formula (w*x - y)^2`."""
    news = go_on_with(playground, drafted(playground, text))
    kind = "formula" if playground.problem.scalar else "program"
    playground.announce_run(f"A new run starts on this {kind}.{news}")


def train(playground: Playground, text: str) -> None:
    """`train w b`: these are the parameters, and every other input is fixed."""
    problem = playground.problem
    values = problem.point(playground.run.state.weights) | problem.fixed
    if "[" in text:
        raise InputError("an array is trained or fixed as a whole. Give its name alone.")
    names = [canonical(name) for name in text.replace(",", " ").split()]
    for name in names:
        if name not in values:
            raise InputError(f"{name} is not an input. {suggest(name, values)}")
        if name in problem.model.usual.counted:
            raise InputError(f"{name} is used as a size or a position, so it has no gradient.")
    if not names:
        raise InputError("name at least one input to train.")
    fixed = {name: x for name, x in values.items() if name not in names}
    point = {name: values[name] for name in names}
    scenario = replace(playground.scenario, optimizer=playground.run.settings, view=View())
    playground.experiment.rebuild(
        replace(scenario, parameters=written(point), inputs=written(fixed))
    )
    playground.renew()
    playground.announce_run(f"A new run trains {listing(point)}.")
