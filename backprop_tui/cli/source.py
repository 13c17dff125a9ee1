"""From a command's SOURCE and options to a scenario, and to a playground on it."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from backprop_tui.cli.output import progress_bar, say
from backprop_tui.errors import InputError, suggest
from backprop_tui.language.parse import canonical
from backprop_tui.language.refusal import in_file
from backprop_tui.playground.racing import changes_of, entry, words_of
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.build import NoLoss, build
from backprop_tui.scenario.files import anchored, from_tables, is_program, keys_of, read
from backprop_tui.scenario.format import Scenario, View
from backprop_tui.scenario.library import FOLDER, locate
from backprop_tui.scenario.overrides import assignments, changed, read_number, read_point
from backprop_tui.scenario.unused import dotted, is_under, unused
from backprop_tui.training.problem import Problem
from backprop_tui.training.rules import read_rule


def _point(option: str, texts: tuple[str, ...]) -> dict[str, Any]:
    try:
        return read_point(",".join(texts)) if any(texts) else {}
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def _fix(texts: tuple[str, ...]) -> tuple[dict[str, Any], list[str]]:
    """The names with a value, and those without."""
    parts = [part for text in texts for part in re.split(r",(?![^\[(]*[\])])", text)]
    bare = [part for part in parts if part.strip().isidentifier()]
    valued = tuple(part for part in parts if part not in bare) if bare else texts
    return _point("--fix", valued), [canonical(part.strip()) for part in bare]


def _present(scenario: Scenario, names: list[str]) -> dict[str, Any]:
    """The values that these names start with. A size is constant already."""
    try:
        problem = build(replace(scenario, optimizer=replace(scenario.optimizer, lr=0.0))).problem
    except NoLoss as error:
        problem = error.built.problem
    values = problem.point(problem.start) | problem.fixed
    for name in names:
        if name not in values and not re.search(rf"\b{name}\b[\w, ]*=", scenario.loss or ""):
            raise InputError(f"--fix: there is no input {name}. {suggest(name, values)}")
    return {name: np.asarray(values[name]).tolist() for name in names if name in values}


def _placed(scenario: Scenario, at: dict[str, Any], fix: dict[str, Any]) -> Scenario:
    """`--at` trains a name and `--fix` holds it, whichever the scenario did."""
    if both := at.keys() & fix.keys():
        raise InputError(f"{min(both)} is in both --at and --fix. Give it in one.")
    if scenario.loss is None:
        raise InputError("--at and --fix are for formulas. A model's settings go in --set.")
    parameters, inputs = (
        {canonical(name): x for name, x in table.items() if canonical(name) not in other}
        for table, other in ((scenario.parameters, fix), (scenario.inputs, at))
    )
    known = [*map(canonical, scenario.parameters), *map(canonical, scenario.inputs)]
    for name in (*at, *fix) if scenario.parameters and "param" not in scenario.loss else ():
        if name not in known:
            raise InputError(f"this scenario has no input {name}. {suggest(name, known)}")
    view = scenario.view if set(parameters | at) == set(scenario.parameters) else View()
    return replace(scenario, parameters=parameters | at, inputs=inputs | fix, view=view, run=None)


def _changes(options: Mapping[str, Any], scenario: Scenario) -> dict[str, tuple[str, object]]:
    """For each key that the options set, the option and the value."""
    try:
        rate = None if options["lr"] is None else read_number(options["lr"])
    except InputError as error:
        raise InputError(f"--lr: {error}") from None
    try:
        if options.get("rule") is not None:
            read_rule(options["rule"])
    except InputError as error:
        raise InputError(f"--rule{str(error).removeprefix('formula')}") from None
    rows = "sequence" if scenario.sequence else "text" if scenario.text else "data"
    given = {
        "text.file": ("--text", options.get("text")),
        "data.file": ("--data", options["data"]),
        "data.target": ("--target", options["target"]),
        f"{rows}.batch": ("--batch", options["batch"]),
        "optimizer.name": ("--optimizer", options["optimizer"] and options["optimizer"].lower()),
        "optimizer.rule": ("--rule", options.get("rule")),
        "optimizer.lr": ("--lr", rate),
        "seed": ("--seed", options["seed"]),
    }
    changes: dict[str, tuple[str, object]] = {k: x for k, x in given.items() if x[1] is not None}
    for key, value in assignments(options["sets"]).items():
        for option in (option for k, (option, _) in changes.items() if is_under(k, key)):
            raise InputError(f"{option} and --set {key} set the same thing. Give one of them.")
        changes[key] = f"--set {key:.100}", value
    replaced = ("data.columns", "data.kind") if options["data"] else ()
    unset: dict[str, tuple[str, object]] = dict.fromkeys(replaced, ("--data", None))
    return unset | ({"text.kind": ("--text", None)} if options.get("text") else {}) | changes


def _is_prose(text: str) -> bool:
    """Whether it has many lines, and hardly one of them has an operator or a call."""
    lines = [line for line in text[:20_000].splitlines() if line.strip()[:1] not in ("", "#")]
    computing = sum(bool(re.search(r"[=+*/^@×−]|\w\(|^\s*[-\[\d]", line)) for line in lines)
    return len(lines) >= 10 and computing < len(lines) / 10


def scenario_from(
    options: Mapping[str, Any], default: str | None = None
) -> tuple[Scenario, Path | None, list[str]]:
    """The scenario, the user's file if that holds its program or all of it, and what is unused."""
    source, loss, data, target = (options[key] for key in ("source", "loss", "data", "target"))
    if data == "":
        raise InputError("--data: the name is empty. Give the path of a table.")
    if (text := options.get("text")) == "":
        raise InputError("--text: the name is empty. Give the path of a text file.")
    if text and (data or target):
        raise InputError("give --text or a table, not both.")
    if target == "":
        raise InputError("--target: the name is empty. Give the name of a column.")
    if source and loss is not None:
        raise InputError("give a scenario or --loss, not both. A formula needs quotes around it.")
    pictures = assignments(options["sets"]).get("data.picture")
    if not source and data and loss is None and not (target or pictures):
        raise InputError("--data needs --target COLUMN for a network, or --loss for a formula.")
    if not source and target and not data:
        raise InputError("--target needs --data FILE.csv.")
    if not source and loss is None and not (data or text) and not (source := default):
        raise InputError("give a scenario, such as bowl, or --loss FORMULA. `list` names them all.")
    path = locate(source) if source else None
    title = (
        "Your formula"
        if loss is not None
        else f"{target or 'Pictures'} from {Path(data or '').name}"
    )
    blank = from_tables(
        {"title": title} if loss is None or target else {"title": title, "loss": ""}
    )
    blank = replace(blank, loss=loss)
    original = scenario = read(path) if path else blank
    if path and path.suffix.lower() == ".txt" and _is_prose(scenario.loss or ""):
        raise InputError(f"{source} holds no program. To learn its text, give it after --text.")
    if text and not scenario.text:
        if path and not is_program(path):
            raise InputError(f"--text: {source} is no model of text. Leave one of them out.")
        title = scenario.title if path else Path(text).name
        scenario = replace(from_tables({"title": title, "text": {}}), loss=scenario.loss)
    at, (fix, held) = _point("--at", options["at"]), _fix(options["fix"])
    if at or fix:
        scenario = _placed(scenario, at, fix)
    if changes := _changes(options, scenario):
        scenario = anchored(changed(scenario, {k: x for k, (_, x) in changes.items()}), Path())
        _refuse_ignored(scenario, changes, options)
    if held:
        scenario = _placed(scenario, {}, _present(scenario, held))
    own = path and FOLDER not in path.parents and (scenario == original or is_program(path))
    idle = _idle(scenario, keys_of(scenario), options.get("race"))
    idle.pop("optimizer.lr", None)  # every saved run has a rate, to come back to after newton
    notices = [f"{key} has no effect: {why}." for key, why in idle.items()]
    if original.run and original.run.step and not scenario.run:
        notices.append("The saved run is left aside, and a new one starts at step 0.")
    return scenario, path if own else None, notices


def _idle(scenario: Scenario, keys: Iterable[str], race: str | None) -> dict[str, str]:
    """Those of `keys` that neither the run nor any of its racers uses, each with the reason."""
    found = unused(scenario, keys)
    for word in words_of(race or ""):
        racer = replace(scenario, optimizer=entry(scenario.optimizer, word))
        own = {f"optimizer.{key}" for key in changes_of(word)}
        found = {key: why for key, why in found.items() if key in own or unused(racer, [key])}
    return found


def _refuse_ignored(
    scenario: Scenario, changes: Mapping[str, tuple[str, object]], options: Mapping[str, Any]
) -> None:
    for key, (option, value) in changes.items():
        keys = [] if value is None else dotted({key: value}) or [key]
        reasons = [*_idle(scenario, keys, options.get("race")).values()]
        if any(is_under(one, f"check {options.get('ignores', '')}") for one in keys):
            reasons.append("what this command gives does not depend on it")
        if reasons:
            raise InputError(f"{option} would have no effect: {reasons[0]}. Leave it out.")


def _refuse_strays(problem: Problem, options: Mapping[str, Any]) -> None:
    """A fixed name that the formula lacks is likely a misspelling of one that is now trained."""
    graph = problem.graph
    used = {graph.output, *(i for node in graph.nodes for i in node.operands)}
    given = dict.fromkeys(_fix(options["fix"])[0], "--fix")
    for key in assignments(options["sets"]):
        if key.startswith("inputs."):
            given[canonical(key.removeprefix("inputs."))] = "--set"
    for name, option in given.items():
        if (
            name in problem.fixed
            and graph.inputs[name] not in used
            and name not in problem.model.usual.counted
        ):
            advice = suggest(name, (known for known, i in graph.inputs.items() if i in used))
            raise InputError(f"{option} would have no effect: the formula has no {name}. {advice}")


def playground_from(
    options: Mapping[str, Any], default: str | None = None, quiet: bool = False, steps: bool = True
) -> Playground:
    """What was chosen, dropped or assumed goes to standard error, unless `quiet`.

    Without `steps`, no rate is chosen for a formula: that costs more than a gradient does.
    """
    scenario, path, notices = scenario_from(options, default)
    if not steps and scenario.loss is not None and not scenario.run:
        scenario = replace(scenario, optimizer=replace(scenario.optimizer, lr=0.0))
    try:
        with progress_bar("Reading"):
            playground = Playground(scenario, path)
    except InputError as error:
        if isinstance(error, NoLoss) and not steps:
            raise
        raise in_file(error, options["source"]) if options["source"] else error from None
    if steps:  # a gradient has an entry even for an input that the formula does not use
        _refuse_strays(playground.problem, options)
    playground.experiment.notices += notices
    for notice in () if quiet else playground.experiment.notices:
        say(notice)
    return playground
