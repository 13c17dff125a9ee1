"""Open the editor on the update rule: the typed one, or the present optimizer's to start from."""

import re

from backprop_tui.playground.state import Playground
from backprop_tui.playground.tuning import starting_rule, with_rule
from backprop_tui.text import brief, number
from backprop_tui.training.budget import KEY
from backprop_tui.training.optimizers import same_rule
from backprop_tui.training.rules import read_rule
from backprop_tui.tui.action import App
from backprop_tui.tui.editor import Editor, Review

_NAMES = (
    "w is a parameter, g its gradient, lr the rate and t the step. "
    "A name that is read before it is assigned is a memory, and starts at 0."
)


def _summary(playground: Playground, text: str) -> str:
    read_rule(text)  # its refusal has the place
    settings, run = with_rule(playground, text), playground.run
    optimizer = settings.optimizer
    words = f"✓ Memory: {', '.join(optimizer.memory) or 'none'}."
    if values := [f"{key} {brief(settings.constants[key], 6)}" for key in optimizer.defaults]:
        words += f" Settings: {', '.join(values)}."
    if run.problem.whole_work <= KEY // 10 and not (run.failure or playground.predicting):
        twin = run.fork(settings)
        twin.step()
        after = "it diverges" if twin.failure else f"loss {number(run.loss)} → {number(twin.loss)}"
        words += f" Next step: {after}."
    return f"{words}\n{_NAMES}"


def edit_rule(app: App) -> None:
    playground = app.playground
    present = starting_rule(playground.run.settings)
    lines = present if "#" in present or "\n" in present else re.sub(r"\s*;\s*", "\n", present)
    key = f"rule {present}"

    def accept(text: str) -> None:
        if playground.run.settings.optimizer.searches or not same_rule(text, present):
            app.send(f"rule {text}")
        app.drafts.pop(key, None)

    def keep(text: str) -> None:
        app.drafts[key] = text

    def check(text: str) -> Review:
        return Review(_summary(playground, text), ())

    app.open(
        Editor("Update rule", lines, app.palette, check, accept, keep, draft=app.drafts.get(key))
    )
