"""Commands that change the optimizer, the scenario, and what the run is compared with."""

import math
import shlex

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.playground import racing
from backprop_tui.playground.experiment import MOST_RIVALS
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.idle import idle
from backprop_tui.scenario.overrides import assignments, changed, read_number
from backprop_tui.scenario.unused import notices_of, unused, why_no_rate
from backprop_tui.text import brief
from backprop_tui.training.budget import KEY, seeks_minimum
from backprop_tui.training.labels import settings_in_use
from backprop_tui.training.marks import RateMarks, rate_marks
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from backprop_tui.training.problem import Problem
from backprop_tui.training.rates import step_work

_NOTCHES = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)  # round numbers, near even on a log scale
_TIMID = 0.0005  # a rate that suits plain descent on a steep loss, but no adaptive optimizer
_FEW_PARAMETERS, _MOST_SEARCH_WORK = 100, 20 * KEY
_LEAST_RATE, _GREATEST_RATE = 1e-30, 1e30


def marks(playground: Playground) -> RateMarks:
    return playground.cached("marks", playground.cache_key, lambda: rate_marks(playground.run))


def _settings(playground: Playground, **changes: object) -> Settings:
    keys = {f"optimizer.{key}": value for key, value in changes.items()}
    return changed(Scenario(optimizer=playground.run.settings), keys).optimizer


def check_has_rate(settings: Settings) -> None:
    if not settings.optimizer.has_rate:
        raise InputError(f"{why_no_rate(settings)}.")


def set_rate(playground: Playground, rate: float) -> None:
    check_has_rate(playground.run.settings)
    playground.run.change(_settings(playground, lr=rate))
    playground.experiment.rate_given = True
    playground.message = f"Learning rate {brief(rate, 6)}."


def neighbors(rate: float) -> tuple[float, float]:
    """The round rates next below and next above."""
    rate = min(max(rate, _LEAST_RATE), _GREATEST_RATE)
    decade = math.floor(math.log10(rate))
    near = [float(f"{notch}e{decade + shift}") for shift in (-1, 0, 1) for notch in _NOTCHES]
    return max(r for r in near if r < rate), min(r for r in near if r > rate)


def lr(playground: Playground, text: str) -> None:
    """`lr 0.1`, `lr up`, `lr down`, `lr best`, `lr stable`; `lr mark` alternates the last two."""
    check_has_rate(playground.run.settings)
    rate = playground.run.settings.rate
    if text in ("up", "down"):
        set_rate(playground, neighbors(rate)[text == "up"])
    elif text in ("best", "stable", "mark"):
        stable, best = marks(playground).stable, marks(playground).best
        to_best = text == "best" or (text == "mark" and best is not None and rate != best)
        target = best if to_best else stable
        if target is None:
            why = marks(playground).why.removeprefix("no marks: ").removeprefix("no best: ")
            raise InputError(f"there is no such rate here: {why}.")
        set_rate(playground, target)
        playground.message += (
            " That is the best constant rate from this point."
            if to_best
            else " Below that rate, descent from this point settles."
        )
    else:
        set_rate(playground, read_number(text))


def _affordable(problem: Problem, settings: Settings) -> Settings:
    """A fit that seeks its very minimum, or has few parameters, is worth any wait for a search."""
    size, work = len(problem.start), step_work(problem, settings)
    large = size > _FEW_PARAMETERS and not seeks_minimum(problem)
    if settings.optimizer.searches and large and work > _MOST_SEARCH_WORK:
        raise InputError(
            f"{settings.name} is too slow for this model: with {size:,} parameters and all the "
            f"rows, one step costs {work / _MOST_SEARCH_WORK:,.1f} times the limit of about a "
            "second's work. Use adam, or a smaller model."
        )
    return settings


def optimizer(playground: Playground, text: str) -> None:
    playground.run.change(_affordable(playground.problem, _settings(playground, name=text.lower())))
    chosen = playground.run.settings.optimizer
    playground.message = f"{chosen.name}: {chosen.about}."
    if chosen.lr and chosen.has_rate and (rate := playground.run.settings.rate) < _TIMID:
        playground.message += f" Its steps are about {brief(rate)} long, so raise the rate."


def starting_rule(settings: Settings) -> str:
    """The text from which a rule is typed: the optimizer's own, if it is all there is to it."""
    return (OPTIMIZERS["sgd"] if settings.optimizer.searches else settings.optimizer).rule


def with_rule(playground: Playground, text: str) -> Settings:
    """The settings under a typed rule. Those that it reads keep the values that they have now."""
    before, after = playground.run.settings, _settings(playground, rule=text)
    shared = before.optimizer.defaults.keys() & after.optimizer.defaults.keys()
    now = before.constants
    return replace(after, **{key: now[key] for key in shared if now[key] != after.constants[key]})


def rule(playground: Playground, text: str) -> None:
    """`rule w = w - lr*sign(g)`. The run goes on, and the rule's memory starts at 0."""
    playground.run.change(with_rule(playground, text))
    memory = playground.run.settings.optimizer.memory
    remembers = f" It remembers {', '.join(memory)} for each parameter, from 0." * bool(memory)
    playground.message = f"The run goes on with your rule.{remembers}"


def change(playground: Playground, changes: dict[str, object]) -> None:
    """Set scenario keys. The optimizer's continue the run; any other starts a new one."""
    for key in changes:
        # A command may come from a workshop's guest, so none of them names a file.
        table, _, inner = key.partition(".")
        if table in ("run", "view", "check") or (
            table in ("data", "text") and inner in ("", "file")
        ):
            raise InputError(f"{key} can be set only in a scenario file.")
    present = replace(playground.scenario, optimizer=playground.run.settings)
    scenario = changed(present, changes)
    if (scenario.is_network, not scenario.text) != (present.is_network, not present.text):
        raise InputError("that is another kind of experiment. Open one from the menu.")
    if replace(scenario, optimizer=present.optimizer) == present:
        if scenario.optimizer.name != present.optimizer.name:
            _affordable(playground.problem, scenario.optimizer)
        playground.run.change(scenario.optimizer)
        playground.message = "The run goes on with the new settings."
    else:
        if scenario.loss is None and not any(
            k.startswith(("parameters", "inputs")) for k in changes
        ):
            scenario = replace(scenario, parameters={}, inputs={})  # they were another model's
        playground.experiment.rebuild(scenario)
        playground.renew()
        playground.announce_run("A new run starts here.")


def set_(playground: Playground, text: str) -> None:
    """`set optimizer.clip=1 data.batch=4`."""
    try:
        words = shlex.split(text)
    except ValueError:
        raise InputError("a quotation mark is left open.") from None
    change(playground, changes := assignments(words or [""]))
    # It is kept and not refused, because the next command may choose what uses it.
    present = replace(playground.scenario, optimizer=playground.run.settings)
    keys = [key for key, value in changes.items() if value is not None]
    reasons = {k: why for k, why in idle(present, playground.problem, keys).items() if k in keys}
    for notice in notices_of(reasons | unused(present, keys), "no effect for now"):
        playground.message = notice


def race(playground: Playground, text: str) -> None:
    """`race momentum adam:0.1 0.5 momentum=0.5`: any other settings. Alone, it ends the race."""
    words = racing.words_of(text)
    if len(words) + sum(rival.pinned for rival in playground.experiment.rivals) > MOST_RIVALS:
        raise InputError(f"a race has at most {MOST_RIVALS} runs beside this one, pinned or not.")
    own = playground.run.settings
    entries = [_affordable(playground.problem, racing.entry(own, word)) for word in words]
    under_way = playground.run.state.step > 0
    if entries:
        playground.experiment.restart(undoable=under_way)
        playground.position, playground.subject = None, "descent"
    playground.experiment.race(entries)
    start = (
        "All start from one point. Press space." + " To return to your run, press u." * under_way
    )
    field = [(s.label(12), s.optimizer, settings_in_use(s)) for s in (own, *entries)]
    for k, word in enumerate(words, 1):
        if (twin := field.index(field[k])) < k:
            other = words[twin - 1] if twin else "your run"
            start += f" {word:.40} is the same as {other:.40}, so their paths will coincide."
    playground.message = start if entries else "The race is over."


def pin(playground: Playground, text: str) -> None:
    """Keep this run to compare the next with. At step 0, drop the pinned runs."""
    experiment = playground.experiment
    if playground.run.state.step:
        experiment.pin()
        playground.position, playground.playing = None, False
        playground.message = "Pinned. Change something, and run again beside it."
    elif any(rival.pinned for rival in experiment.rivals):
        experiment.rivals = [rival for rival in experiment.rivals if not rival.pinned]
        playground.message = "The pinned runs are gone."
    else:
        raise InputError("take some steps first: there is no run to pin yet.")
