"""The dialogs for the rate, the steps, the optimizer and a race."""

from backprop_tui.playground.locks import check_unlocked
from backprop_tui.playground.racing import spelt
from backprop_tui.playground.stepping import amount
from backprop_tui.playground.tuning import check_has_rate, neighbors, starting_rule
from backprop_tui.text import brief
from backprop_tui.training.optimizers import OPTIMIZERS, SCHEDULES, TYPED
from backprop_tui.training.rules import statements_of
from backprop_tui.tui.action import App
from backprop_tui.tui.dialogs import Prompt
from backprop_tui.tui.form import Field, Form

# An adaptive optimizer's rate is the length of its step, so the run's own rate would not suit it.
_RACERS = ("momentum", "rmsprop:0.01", "adam:0.05", "sgd")
_SHARES = "0 0.5 0.8 0.9 0.95 0.99 0.999"
_SETTINGS = {
    "momentum": (_SHARES, "The share of its velocity that a step keeps."),
    "alpha": (_SHARES, "How long squared gradients are remembered."),
    "beta1": (_SHARES, "How long gradients are remembered."),
    "beta2": (_SHARES, "How long squared gradients are remembered."),
    "eps": ("1e-10 1e-8 1e-6 1e-4 0.01", "Keeps the division away from zero."),
    "weight_decay": ("0 0.0001 0.001 0.01 0.1 1", "Pulls every parameter toward zero."),
    "clip": ("0 0.1 0.5 1 5 10 100", "A longer gradient is cut to this length. 0 is off."),
    "period": ("10 20 50 100 200 500 1000 5000", "Steps to halve, to reach zero, or to warm up."),
}


def ask_rate(app: App) -> None:
    check_has_rate(app.playground.run.settings)
    now = brief(app.playground.run.settings.rate, 8)
    app.ask("Learning rate", "lr", now, "Such as 0.05, 1e-3 or 1/3. The run goes on.")


def ask_race(app: App) -> None:
    experiment = app.playground.experiment
    racing = [rival.run.settings for rival in experiment.rivals if not rival.pinned]
    entries = [spelt(experiment.run.settings, settings) for settings in racing]
    usual = [entry for entry in _RACERS if entry.partition(":")[0] != experiment.run.settings.name]
    advice = "Optimizers, rates or any settings, such as: adam 0.5 momentum=0.5 adam:0.1,beta1=0"
    advice += "\nA rule of your own goes last: adam w = w - lr*sign(g)"
    advice += "\nAn empty line ends the race." * bool(racing)
    app.ask("Race this run against", "race", " ".join(entries or usual[:3]), advice)


def ask_steps(app: App) -> None:
    app.ask("Steps to take", "step", "100", "Escape stops them, and keeps those taken.")


def ask_step(app: App) -> None:
    def go(text: str) -> None:
        if ahead := amount(text, now) - now:
            app.send(f"{'step' if ahead > 0 else 'back'} {abs(ahead)}")

    check_unlocked(app.playground, "step")
    now = app.playground.run.state.step
    app.open(Prompt("Go to step", go, str(now), "An earlier step, or a later one."))


def edit_rule(app: App) -> None:
    from backprop_tui.tui import rule

    check_unlocked(app.playground, "rule")
    rule.edit_rule(app)


def _fields(app: App) -> list[Field]:
    settings = app.playground.run.settings
    names = (*OPTIMIZERS, *[TYPED] * (settings.rule is not None))
    values = settings.constants | {"clip": settings.clip or 0}
    values |= {} if settings.schedule == "constant" else {"period": settings.period}
    rates = [brief(rate) for rate in neighbors(settings.rate)]
    about = settings.optimizer.about[0].upper() + settings.optimizer.about[1:]
    fields = [
        Field("optimizer", settings.name, "optimizer {}", names, f"{about}."),
        Field("lr", brief(settings.rate, 8), "lr {}", rates, "The learning rate."),
        Field("schedule", settings.schedule, "set optimizer.schedule={}", tuple(SCHEDULES),
              "How the rate changes as the run goes on."),
    ]  # fmt: skip
    if not settings.optimizer.has_rate:
        fields = fields[:1]
        values = {key: x for key, x in values.items() if key != "period"}
    if settings.optimizer.searches:
        values.pop("clip")
    for key, value in values.items():
        choices, about = _SETTINGS.get(key, ("", ""))
        fields.append(
            Field(key, brief(value, 8), f"set optimizer.{key}={{}}", choices.split(), about)
        )
    rule = "…" if settings.optimizer.searches else statements_of(starting_rule(settings))[-1]
    advice = (
        "Enter edits your rule."
        if settings.optimizer.typed
        else "Enter makes this rule yours, to change as you like."
    )
    return [*fields, Field("rule", rule, "", (), advice, lambda: edit_rule(app))]


def optimizer(app: App) -> None:
    check_unlocked(app.playground, "optimizer")
    app.open(Form("Optimizer", lambda: _fields(app), app.send))
