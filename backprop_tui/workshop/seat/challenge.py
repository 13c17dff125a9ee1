"""Scoring a challenge. The learner gives the optimizer's settings, and the engine runs them."""

import math

from msgspec.structs import asdict, replace

from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.text import brief, count, number
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from backprop_tui.workshop.messages import ChallengeCard, Score
from backprop_tui.workshop.seat.quotas import perform_within_limits


def rules(card: ChallengeCard) -> str:
    free = "the rate, with + - or l" if card.rate_only else "the optimizer and its settings, with o"
    return (
        f"Choose {free}. Then enter takes {count(card.steps, 'step')} from the start, and scores"
        " the loss. Try as often as you like: your best counts."
    )


def entered(card: ChallengeCard, scenario: Scenario, chosen: Settings) -> Settings:
    if card.rate_only:
        return replace(scenario.optimizer, lr=chosen.rate, patience=None)
    if chosen.name not in OPTIMIZERS:
        raise InputError("a typed rule could simply name the minimum. Choose an optimizer with o.")
    return replace(chosen, patience=None, rule=None)


def _described(settings: Settings) -> str:
    usual = asdict(Settings(settings.name, settings.lr))
    changed = {key: value for key, value in asdict(settings).items() if value != usual[key]}
    words = (f"{k} {x if isinstance(x, str) else brief(x)}" for k, x in changed.items())
    return ", ".join([settings.label(6), *words])


def score(
    card: ChallengeCard, scenario: Scenario, settings: Settings, playground: Playground
) -> Score | None:
    """The run takes the place of the playground's, where it can be stepped back through."""
    playground.experiment.rebuild(replace(scenario, optimizer=settings))
    playground.renew()
    perform_within_limits(playground, f"step {card.steps}")
    run, steps = playground.run, count(card.steps, "step")
    if run.failure or not math.isfinite(run.loss):
        playground.message = "No score: it diverged."
        return None
    if run.state.step < card.steps:
        playground.message = f"No score: {steps} of this take longer than one command may."
        return None
    verdict = "your best so far" if card.own is None or run.loss < card.own else "not your best"
    playground.message = f"Loss {number(run.loss, 4)} after {steps}: {verdict}."
    return Score(card.number, float(run.loss), _described(settings))
