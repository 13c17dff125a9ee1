"""Names for runs that are compared with each other, which say what differs."""

from collections.abc import Sequence
from functools import lru_cache

from backprop_tui.text import brief
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.rules import statements_of
from backprop_tui.training.run import Run

_LONGEST_RULE = 26


def settings_in_use(settings: Settings) -> dict[str, float | str]:
    """Each setting but the optimizer and the rate that has an effect on a step, by its key."""
    found: dict[str, float | str] = {**settings.constants}
    if not settings.optimizer.searches:
        found.setdefault("clip", 0.0)
    if settings.optimizer.has_rate:
        found["schedule"] = settings.schedule
        found |= {} if settings.schedule == "constant" else {"period": settings.period}
    return found


def assignment(key: str, value: float | str) -> str:
    return f"{key}={value if isinstance(value, str | int) else brief(value, 12)}"


def _own_statement(settings: Settings, others: list[Settings]) -> str:
    """The last statement of a typed rule that not all the others have, or its end."""
    ours, *theirs = (statements_of(each.optimizer.rule) for each in (settings, *others))
    own = [line for line in ours if not all(line in lines for lines in theirs)] or ours
    text = own[-1].replace(" ", "")
    return text if len(text) <= _LONGEST_RULE else f"…{text[1 - _LONGEST_RULE :]}"


def _differences(settings: Settings, field: Sequence[Settings]) -> list[str]:
    """How it differs from others of its optimizer, and in what was set, from the first run."""
    kin = [other for other in field if other.name == settings.name]
    theirs, found = [settings_in_use(other) for other in kin], []
    others = [other for other in kin if other.optimizer != settings.optimizer]
    if others or (settings.optimizer.typed and len(kin) < len(field)):
        found.append(_own_statement(settings, others))
    for key, value in settings_in_use(settings).items():
        varies = any(other.get(key, value) != value for other in theirs)
        chosen = getattr(settings, key) not in (None, getattr(field[0], key))
        if varies or (chosen and settings.name != field[0].name):
            found.append(assignment(key, value))
    return found


@lru_cache(maxsize=2)
def labels(field: tuple[Settings, ...]) -> tuple[str, ...]:
    """`sgd 0.1` and `adam 0.3`; or, where optimizer and rate are shared, `momentum=0.5`."""
    rates = {(settings.label(3), settings.label(12)) for settings in field}
    digits = 3 if len(rates) == len(dict(rates)) else 12
    names = [settings.label(digits) for settings in field]
    more = [_differences(settings, field) for settings in field]
    if len(set(names)) == 1 and all(more):
        return tuple(" ".join(words) for words in more)
    return tuple(" ".join([name, *words]) for name, words in zip(names, more, strict=True))


def run_labels(runs: Sequence[Run]) -> list[str]:
    """By what took the steps: `rule→sgd 0.1`, or `sgd 0.1 since step 60`, where that changed."""
    taken = [[leg for leg in run.legs if leg.step < run.state.step] or [run.leg] for run in runs]
    found = []
    for legs, label in zip(taken, labels(tuple(legs[-1].settings for legs in taken)), strict=True):
        first, last = legs[0].settings.name, legs[-1].settings.name
        if first != last:
            found.append(f"{first}→{label if label.startswith(f'{last} ') else last}")
        else:
            found.append(label + f" since step {legs[-1].step:,}" * (len(legs) > 1))
    return found
