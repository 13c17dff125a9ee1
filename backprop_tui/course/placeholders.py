"""The engine's numbers, filled into a lesson's words and commands."""

import math
import re
from collections.abc import Mapping

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.errors import InputError
from backprop_tui.playground.facts import fact, measure
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief, percent_right

_NUMBER = re.compile(r"\{\{|\}\}|\{([^{}:]+)(?::(\d{1,2}|%))?\}|\{[^{}\n]{0,30}\}?")
_MOST_ENTRIES = 24
_WORDS: Mapping[str, str] = {
    "step": "step {}", "back": "step back {}", "next": "walk on {}", "previous": "walk back {}",
    "lr": "set the rate to {}", "move": "set {}", "act": "go to the {} act", "reset": "start again",
    "optimizer": "pick {}", "formula": "write {}", "show": "show the {} view", "pin": "pin the run",
    "mode": "switch mode {}", "backward": "show the gradients", "break": "break it {}",
    "adjust": "set {}", "set": "set {}", "train": "train only {}", "row": "go to row {}",
    "sentence": "type “{}”", "word": "mark {}", "open": "look inside", "select": "select it",
}  # fmt: skip


def listed(values: Value, digits: int = 3) -> str:
    """`[[1, 2], [3, 0.5]]`, never split inside a row."""
    if not np.ndim(values):
        return brief(float(values), digits)
    between = ", " if np.ndim(values) > 1 else ",\u00a0"
    return f"[{between.join(listed(part, digits) for part in np.asarray(values))}]"


def _shown(playground: Playground, formula: str, form: str | None) -> str:
    digits = min(17, max(1, int(form))) if form and form != "%" else 3
    array = fact(playground, formula) if formula.isidentifier() else None
    if array is not None and np.ndim(array) and np.size(array) <= _MOST_ENTRIES:
        return listed(array, digits)
    amount = measure(playground, formula)
    if form == "%":
        return percent_right(amount) if "accuracy" in formula else f"{amount:.0%}"
    whole = not form and amount.is_integer() and abs(amount) < 1e15
    if not form and math.isclose(float(brief(amount)), amount, rel_tol=1e-12):
        digits = 4  # 18.75 would pass for a rounded number as 18.8
    return f"{int(amount):,}" if whole else brief(amount, digits)


def as_shown(formula: str, text: str, playground: Playground) -> str:
    """`formula` with the rounded number in place of each of its parts that `text` shows."""
    forms = {x[1].strip(): x[2] for x in _NUMBER.finditer(text) if x[1] and x[2] != "%"}
    for part in sorted(forms, key=len, reverse=True):
        place = re.compile(rf"(?<![\w.]){re.escape(part)}(?![\w.\[(])")
        array = fact(playground, part) if part.isidentifier() else None
        if not place.search(formula) or (array is not None and np.ndim(array)):
            continue
        # Only a part that holds together in the formula: not the `a + b` of `a + b*c`.
        if measure(playground, place.sub(f"({part})", formula)) == measure(playground, formula):
            shown = _shown(playground, part, forms[part]).replace(",", "")
            formula = place.sub(f"({shown})", formula)
    return formula


def filled(text: str, playground: Playground) -> str:
    """`text` with the engine's numbers for `{loss}`, `{grad_w1:5}` and `{test_accuracy:%}`."""

    def value(found: re.Match[str]) -> str:
        if found[0] in ("{{", "}}"):
            return found[0][0]
        if not found[1]:
            forms = "{loss}, {loss:6} or {test_accuracy:%}, or {{ for a brace"
            raise InputError(f"{found[0]!r} cannot be filled in. Write {forms}.")
        shown = _shown(playground, found[1], found[2])
        before, after = text[: found.start()], text[found.end() :]
        unclear = before.endswith((" + ", " − ", " - ", "−")) or after.startswith(("²", "³", "^"))
        return f"({shown})" if shown[0] == "-" and unclear else shown

    return _NUMBER.sub(value, text)


def filled_command(line: str, playground: Playground) -> str:
    """A command, with all the digits of each `{formula}`."""
    return re.sub(r"\{([^{}]+)\}", lambda found: f"{measure(playground, found[1]):.15g}", line)


def in_words(command: str) -> str:
    name, _, rest = command.partition(" ")
    if name in ("step", "back", "next", "previous"):
        rest = "once" if rest in ("", "1") else f"{rest} times"
    if name == "set":
        rest = re.sub(r"\w+\.(\w+)=", r"\1 to ", rest)
    if name == "adjust":
        rest = rest.replace(" ", " to ", 1).replace("_", " ")
    return _WORDS.get(name, f"{name} {{}}").replace("{}", rest).strip()
