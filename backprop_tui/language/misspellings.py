"""What to say of a word that is a mistake, and what was likely meant."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Protocol

from backprop_tui.errors import suggest
from backprop_tui.language import advice
from backprop_tui.language.neighbors import (
    FOREIGN_OPERATORS,
    is_called,
    is_class,
    is_constraint,
    is_subscript,
    opens,
)
from backprop_tui.language.refusal import FormulaError, quote
from backprop_tui.language.tokens import Token, spelled
from backprop_tui.language.vocabulary import OFFERED, RESERVED, operation

_LONGEST_PRODUCT = 24
_WRITTEN_OUT = {
    "σ sigma logistic": "sigmoid(x)",
    "lg": "log10(x) or log2(x)",
    "hypot": "sqrt(x^2 + y^2)",
    "cbrt": "(sign(x)*abs(x)^(1/3))",
    "sec": "(1/cos(x))",
    "csc": "(1/sin(x))",
    "cot": "(1/tan(x))",
    "asinh arcsinh": "log(x + sqrt(x^2 + 1))",
    "atanh arctanh": "(log((1 + x)/(1 - x))/2)",
    "elu": "(x if x > 0 else expm1(x))",
    "insert": "it with concatenate, as in concatenate(([1], x))",
    "sgn": "sign(x)",
    "minimize minimise argmin": "the loss alone: descent minimizes it",
    "maximize maximise": "the loss with a minus before it: descent minimizes that",
}


class Known(Protocol):
    """A program's text, and its names as `Names` has sorted them."""

    text: str
    given: Collection[str] | None
    functions: set[str]
    declared: set[str]
    valued: set[str]
    values: set[str]


def no_entries(text: str, body: Sequence[Token], at: int) -> FormulaError:
    name, message = quote(body[at - 1].text), "This is one number, with no index."
    if body[at - 1].kind == "NAME":
        message = f"{name} is one number, with no index. Give it an array, such as [1, 2]"
        single = body[at + 1].kind == "NUMBER" and body[at + 2].kind == "CLOSE"
        message += f", or write {name}{quote(body[at + 1].text)} for a name." if single else "."
    return FormulaError(message, text, body[at - 1].start, body[at].end)


def mistake(known: Known, body: Sequence[Token], at: int) -> FormulaError:
    token = body[at]
    name = quote(token.text)
    owner, _, word = name.rpartition(".")
    if is_constraint(body, at):
        message = advice.CONSTRAINT
    elif is_class(name):
        message = f"{name} is a class, and there are none here. {advice.WITHOUT_CLASSES}"
    elif ".at" in (spelled(body[at + 1 : at + 2]), spelled(body[at + 1 : at + 3])):
        message = "Only add has an at. Write np.add.at(a, positions, b) on a line of its own."
    elif not is_called(body, at) and (name in known.functions or operation(token.text)):
        return advice.without_brackets(known.text, body, at)
    elif is_subscript(body, at):
        message = f"A name has no braces. Write {name}{quote(body[at + 2].text)}."
    elif name in FOREIGN_OPERATORS:
        message = f"{name} is no operator. Those are + - * / ^ and @."
    elif not opens(body, at):
        message = f"{name} is not known here. The constants are pi, e and np.inf."
    elif owner and operation(word):
        message = (
            f"{name} does not mean what {word} means here. "
            f"See the manual for that, and write {word} with no prefix."
        )
    else:
        here = " here" * bool(owner)
        message = f"{name} is not a function{here}. {_instead_of_call(known, word, bool(owner))}"
    return FormulaError(message.strip(), known.text, token.start, token.end)


def _instead_of_call(known: Known, name: str, from_library: bool) -> str:
    """Only a slip of the fingers is matched: a like name is often another function."""
    for words, spelling in _WRITTEN_OUT.items():
        if name.lower() in words.split():
            return f"Write {spelling}."
    names = known.values | known.valued
    for cut in range(1, len(name)):
        if name[cut:] in RESERVED and (factors := _factors(name[:cut], names)):
            return f"For a product, write {'*'.join(factors)}*{name[cut:]}(…)."
    factors = _factors(name, names) or [name] * (len(name) < 3)
    if factors and not from_library:
        return f"For a product, write {'*'.join(factors)}*(…)."
    near = [other for other in (*known.functions, *OFFERED) if _is_slip(name.lower(), other)]
    return f"Did you mean {near[0]}?" if near else "Write it out, or define it with def."


def check_input(known: Known, token: Token, before_power: bool) -> None:
    """Refuse a free name that has no value, or that looks like several names run together."""
    name = token.text
    if name in (known.declared if known.given is None else known.given):
        return
    names = known.values if known.given is None else known.valued
    extra = {"pi", "e"} if before_power or known.given is not None else {"pi"}
    factors = _factors(name, names, extra, whole=False)
    call = _run_on_call(name, names)
    shown = quote(name)
    if factors or call:
        message = (
            f"{shown} reads two ways: as {call or '*'.join(factors)}, or as one name. "
            f"Write {call or '*'.join(factors)}, or give {shown} a value."
        )
    elif name in {"PI", "Pi"} or (name == "E" and before_power):
        message = f"The constant is {name.lower()}. Write that, or give {name} a value."
    elif known.given is None:
        return
    elif name in known.declared:
        message = f"{shown} has no value here. Give it one, or assign it before it is used."
    else:
        offer = _nearest(name, names)
        message = f"{shown} has no value. {offer + ' If not, give' if offer else 'Give'} it one."
    raise FormulaError(message, known.text, token.start, token.end)


def _is_slip(typed: str, known: str) -> bool:
    """Whether two neighbors are swapped, or a letter inside is left out, doubled or mistyped."""
    if len(typed) < 3 or typed[0] != known[0]:
        return False
    same = sum(accumulate(map(str.__eq__, typed, known), min))
    a, b = typed[same:], known[same:]
    swapped = a[1::-1] == b[:2] and a[2:] == b[2:]
    mistyped = len(typed) > 5 and a[1:] == b[1:] and a[:1].isalpha()
    return swapped or a == b[1:] or (a[1:] == b and a[:1] == typed[same - 1]) or mistyped


def _factors(
    name: str, known: Collection[str], extra: Collection[str] = (), whole: bool = True
) -> list[str]:
    """Known names that spell `name` when run together, if any. `whole` allows just one."""
    if len(name) > _LONGEST_PRODUCT:
        return []
    spelled: dict[int, list[str]] = {0: []}
    for end in range(1, len(name) + 1):
        for start in list(spelled):
            piece = name[start:end]
            if (piece in known or piece in extra) and (whole or piece != name):
                spelled[end] = [*spelled[start], piece]
                break
    return spelled.get(len(name), [])


def _run_on_call(name: str, known: Collection[str]) -> str:
    """`sin(2x)` for `sin2x`."""
    for function in sorted(RESERVED, key=lambda word: (-len(word), word)):
        if name.startswith(function) and name != "cost":
            argument = name.removeprefix(function)
            letters = argument.lstrip("0123456789")
            if letters in {"x", "θ"} or (len(letters) == 1 and letters in known):
                return f"{function}({argument})"
    return ""


def _nearest(name: str, known: Collection[str]) -> str:
    """A question that offers what was probably meant, or nothing."""
    if (match := re.fullmatch(r"(\D+)(\d)", name)) and match[1] in known:
        return f"Did you mean {quote(match[1])}^{match[2]} or {quote(match[1])}*{match[2]}?"
    for other in sorted(known):
        if _in_latin(other) == _in_latin(name):
            return f"Did you mean {quote(other)}?"
    offer = suggest(name, sorted(quote(other) for other in {*known, "pi"}))
    return offer if offer.endswith("?") else ""


def _in_latin(name: str) -> str:
    """`theta1` for `θ1`."""
    letter = unicodedata.name(name[:1] or " ", "").lower().replace("lamda", "lambda")
    return letter.split()[-1] + name[1:] if letter.startswith("greek") else name
