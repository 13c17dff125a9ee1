"""The engine's numbers, filled into a lesson's words and commands."""

import re
from collections.abc import Mapping

import numpy as np

from backprop_tui.autodiff.graph import Value
from backprop_tui.errors import InputError
from backprop_tui.playground.facts import fact, measure
from backprop_tui.playground.state import Playground
from backprop_tui.text import brief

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
        return f"{amount:.0%}"
    whole = not form and amount.is_integer() and abs(amount) < 1e15
    return f"{int(amount):,}" if whole else brief(amount, digits)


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
