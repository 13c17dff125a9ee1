"""From a command's SOURCE and options to a scenario, and to a playground on it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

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
from backprop_tui.scenario.idle import idle
from backprop_tui.scenario.library import FOLDER, locate
from backprop_tui.scenario.overrides import assignments, changed, read_number, read_point
from backprop_tui.scenario.unused import dotted, in_vain, is_under, notices_of, unused
from backprop_tui.training.rules import read_rule

LOOKS, TRAINING = "about view", "steps optimizer"
BATCHES = "data.batch sequence.batch text.batch"
"""Keys that some commands do not read."""
_NAMED = {
    "data": "the path of a table",
    "text": "the path of a text file",
    "target": "the name of a column",
}


class Source(NamedTuple):
    scenario: Scenario
    name: str | None
    """As it was typed."""
    path: Path | None
    """The user's file, if that holds its program or all of it."""
    notices: list[str]
    given: dict[str, str]
    """For each dotted key that an option has set, that option."""

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A refusal within it names the file that it is about."""
        try:
            with progress_bar("Reading"):
                yield
        except NoLoss as error:
            error.args = in_file(error, self.name).args if self.name else error.args
            raise
        except InputError as error:
            raise in_file(error, self.name) if self.name else error from None

    def refuse(self, reasons: Mapping[str, str]) -> None:
        """An option that sets one of these keys."""
        for key, why in reasons.items():
            if key in self.given:
                raise in_vain(self.given[key], why)

    def unrated(self) -> Scenario:
        """With a rate, so that none is chosen: that costs more than a gradient does."""
        chooses = self.scenario.loss is not None and not self.scenario.run
        return _unrated(self.scenario) if chooses else self.scenario


def _unrated(scenario: Scenario) -> Scenario:
    return replace(scenario, optimizer=replace(scenario.optimizer, lr=0.0))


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
    """The values that these names start with. `W` stands for W1 and W2. A size is constant."""
    try:
        problem = build(_unrated(scenario)).problem
    except NoLoss as error:
        problem = error.built.problem
    values, program = problem.point(problem.start) | problem.fixed, problem.model.usual
    held = [name for name in names if name in values]
    computed = program.rolled.dependents(program.rolled.inputs.values())
    for name in names:
        numbered = [k for k in program.starts if re.fullmatch(rf"{name}_?\d+", k)]
        if name not in values and numbered and re.search(rf"\b{name}\b", scenario.loss or ""):
            held += numbered
        elif name not in values and program.names.get(name) in computed:
            raise in_vain(f"--fix {name}", "it is computed from the inputs")
        elif name not in values and not re.search(rf"\b{name}\b[\w, ]*=", scenario.loss or ""):
            raise InputError(f"--fix: there is no input {name}. {suggest(name, values)}")
    return {name: np.asarray(values[name]).tolist() for name in held}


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


def _check_together(options: Mapping[str, Any]) -> None:
    source, loss, data, target = (options[key] for key in ("source", "loss", "data", "target"))
    for key, wanted in _NAMED.items():
        if options.get(key) == "":
            raise InputError(f"--{key}: the name is empty. Give {wanted}.")
    if options.get("text") and (data or target):
        raise InputError("give --text or a table, not both.")
    if source and loss is not None:
        raise InputError("give a scenario or --loss, not both. A formula needs quotes around it.")
    pictures = assignments(options["sets"]).get("data.picture")
    if not source and data and loss is None and not (target or pictures):
        raise InputError("--data needs --target COLUMN for a network, or --loss for a formula.")
    if not source and target and not data:
        raise InputError("--target needs --data FILE.csv.")


def source_from(options: Mapping[str, Any], unread: str = "", default: str | None = None) -> Source:
    """`unread` has the keys that the command does not read, which no option may set."""
    _check_together(options)
    source, loss, data, target, text = map(
        options.get, ("source", "loss", "data", "target", "text")
    )
    if not source and loss is None and not (data or text) and not (source := default):
        raise InputError("give a scenario, such as bowl, or --loss FORMULA. `list` names them all.")
    path = locate(source) if source else None
    fitted = f"{target or 'Pictures'} from {Path(data or '').name}"
    title = fitted if loss is None else "Your formula"
    blank = {"title": title} if loss is None or target else {"title": title, "loss": ""}
    original = scenario = read(path) if path else replace(from_tables(blank), loss=loss)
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
    given = {f"inputs.{name}": "--fix" for name in fix}  # a spare name in --at is only told
    if changes := _changes(options, scenario):
        scenario = anchored(changed(scenario, {k: x for k, (_, x) in changes.items()}), Path())
    for key, (option, value) in changes.items():
        keys = [] if value is None else dotted({key: value}) or [key]
        for why in _unused(scenario, keys, options.get("race")).values():
            raise in_vain(option, why)
        if any(is_under(one, f"check {unread}") for one in keys):
            raise in_vain(option, "what this command gives does not depend on it")
        given |= dict.fromkeys(map(canonical, keys), option)
    if held:
        scenario = _placed(scenario, {}, _present(scenario, held))
    own = path and FOLDER not in path.parents and (scenario == original or is_program(path))
    spare = _unused(scenario, keys_of(scenario), options.get("race"))
    spare.pop("optimizer.lr", None)  # every saved run has a rate, to come back to after newton
    notices = notices_of(spare)
    if original.run and original.run.step and not scenario.run:
        notices.append("The saved run is left aside, and a new one starts at step 0.")
    return Source(scenario, options["source"], path if own else None, notices, given)


def _unused(scenario: Scenario, keys: Iterable[str], race: str | None) -> dict[str, str]:
    """Those of `keys` that neither the run nor any of its racers uses, each with the reason."""
    found = unused(scenario, keys)
    for word in words_of(race or ""):
        racer = replace(scenario, optimizer=entry(scenario.optimizer, word))
        own = {f"optimizer.{key}" for key in changes_of(word)}
        found = {key: why for key, why in found.items() if key in own or unused(racer, [key])}
    return found


def playground_from(source: Source, quiet: bool = False, any_input: bool = False) -> Playground:
    """What was chosen, dropped or assumed goes to standard error, unless `quiet`.

    With `any_input`, an option may name one that the loss lacks: its gradient is then shown as 0.
    """
    with source.reading():
        playground = Playground(source.scenario, source.path)
    reasons = idle(source.scenario, playground.problem, source.given)
    shown = playground.problem.model.usual.rolled.inputs if any_input else {}
    source.refuse({k: why for k, why in reasons.items() if k.partition(".")[2] not in shown})
    notices = playground.experiment.notices
    notices += [notice for notice in source.notices if notice not in notices]
    for notice in () if quiet else notices:
        say(notice)
    return playground
