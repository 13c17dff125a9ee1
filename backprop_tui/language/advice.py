"""The words for a near miss: what was probably meant, in the right spelling."""

import re
import unicodedata
from collections.abc import Sequence

from backprop_tui.errors import suggest
from backprop_tui.language.refusal import FormulaError, quote
from backprop_tui.language.tokens import Token, spelled
from backprop_tui.language.values import Piece
from backprop_tui.language.vocabulary import OFFERED, RESERVED, operation

_CHOICE = "a if x <= k else b"
EMPTY = "These brackets are empty. Put a value in them, or remove them."
COLON = f"A colon belongs in a slice, as in x[1:], or after def or for. A choice is {_CHOICE}."
NO_SLOPE = {
    "%": "A remainder is only for sizes, and there is no percent sign: write 5% as 0.05.",
    "//": "Whole-number division is only for sizes. Divide with /, or start a comment with #.",
}
CONSTRAINT = (
    "Descent knows no constraints. To keep g(x) ≤ 0, add a penalty such as 100*relu(g)^2 to the "
    "loss, or write x in terms of a free name, as in x = exp(u) for x > 0."
)
WITHOUT_CLASSES = (
    "Write the forward pass alone, with each weight as a param, as in "
    "h = relu(x @ param(randn(4, 3)/2) + param(zeros(3))), and a loss such as F.mse_loss(h, y)."
)
NO_BLOCK = {
    "class": f"There are no classes here. {WITHOUT_CLASSES}",
    "while": "A loop's turns must be known in advance. Write for k in range(n):.",
    "with": "There is no with. To keep a gradient from flowing, write stop_gradient(x).",
    "try": "There is no try. Keep the lines inside it.",
}
_STRAYS = {
    "!": "There is no factorial: it has no slope. Write the product out, as in 3*2*1.",
    "<>": "Write !=.",
    "=<": "Write <=.",
    "=>": "Write >=.",
    "&&": "Join two conditions with the word and.",
    "?": f"A choice is written {_CHOICE}.",
    "ᵀ": "Write a transpose as .T, and a matrix product with @: w.T @ x.",
    "' ′ ’": "A formula has no primes or quotes. For x′, write x_new.",
    '" ` $': "A formula needs no quotes or dollar signs. Remove them.",
    "∑ ∏ …": "Write sum(x) for the entries of an array, or the terms one by one.",
    "∛": "Write a cube root as sign(x)*abs(x)^(1/3).",
    "° º": "Angles are in radians. Write 30° as 30*pi/180.",
    "±": "Choose + or -.",
    "∞": "Write a large number, such as 1e9.",
    "⁽": "A name cannot have a raised index. Write x1, or x^(1) for a power.",
    "ˣ²": "A raised digit after a raised letter reads two ways. Write e^(-x^2) or e^(-x2).",
    "\\frac \\dfrac \\tfrac": "This is LaTeX. Write \\frac{a}{b} as (a)/(b).",
    "\\cdot \\times": "This is LaTeX. Multiply with *.",
    "\\left \\right": "This is LaTeX. Write the bracket alone.",
    "\\hat": "This is LaTeX. Write \\hat{y} as yhat or ŷ.",
    "\\le \\leq \\ge \\geq": "This is LaTeX. Write <= or >=.",
}


def stray(text: str, body: Sequence[Token], at: int) -> FormulaError:
    """Why the token at `at` belongs to no formula."""
    token = body[at]
    sign = token.text
    message = next((advice for signs, advice in _STRAYS.items() if sign in signs.split()), "")
    if sign in {"|", "||", "‖", "∣"}:
        bars = [later for later in body[at + 1 :] if later.text == sign]
        inside = quote(text[token.end : bars[0].start]) if len(bars) == 1 else "…"
        call = "abs" if sign in "|∣" else "norm"
        message = f"Bars can pair up in more than one way. Write {call}({inside})."
        message = message if bars else "Join two conditions with the word or."
    elif sign in "'′’" and at and spelled(body[at + 1 : at + 2]) == "(":
        message = "Write a function's slope out, as in a*(1 - a) for a = sigmoid(z)."
    elif sign == "\\":
        message = "A backslash only joins a line to the next. Divide with /."
    elif sign.startswith("\\") and not message:
        word = sign[1:] + ("(x)" if sign[1:] in RESERVED else "")
        message = f"This is LaTeX. Leave out the backslash: {quote(word)}."
        if not (sign[1:] in RESERVED or _is_greek(sign[1:])):
            message = "This is LaTeX. Write it with + - * / ^ and functions, such as sum(x)."
    elif not message:
        name = unicodedata.name(sign[0], f"U+{ord(sign[0]):04X}").lower()
        message = (
            f"{quote(sign)} ({name}) has no meaning in a formula. The operators are + - * / ^."
        )
    return FormulaError(message, text, token.start, token.end)


def _is_greek(word: str) -> bool:
    letters = (unicodedata.name(chr(code), "").lower().split()[-1:] for code in range(945, 970))
    return [word.lower().replace("lambda", "lamda")] in letters


def decimal_comma(text: str, body: Sequence[Token]) -> FormulaError | None:
    """The refusal of the first comma that stands tight between two numbers, if there is one."""
    for whole, comma, part in zip(body, body[1:], body[2:], strict=False):
        typed = text[whole.start : part.end]
        if comma.kind == "COMMA" and re.fullmatch(r"\d+,\d[\d.eE+-]*", typed):
            spellings = [] if "." in typed else [typed.replace(",", ".")]
            if not spellings or (len(part.text) == 3 and whole.text != "0"):
                spellings.append(typed.replace(",", ""))
            message = f"A number has no comma in it. Write {' or '.join(map(quote, spellings))}."
            return FormulaError(message, text, whole.start, part.end)
    return None


def misplaced(text: str, body: Sequence[Token], at: int) -> FormulaError:
    """Why the grammar stopped at the token `at`, or at the end."""
    token, before = body[min(at, len(body) - 1)], body[max(0, at - 1)]
    kind = token.kind if at < len(body) else "END"
    kinds = [earlier.kind for earlier in body[:at]]
    after_value = at > 0 and before.kind in {"NUMBER", "NAME", "CLOSE", "LOWER", "ATTRIBUTE"}
    word = quote(text[token.start : token.end]) or "the exponent"
    if kind == "COMMA" and (refusal := decimal_comma(text, body[max(0, at - 1) : at + 2])):
        return refusal
    if kind == "ASSIGN":
        message = (
            f"Only a name can stand left of {word}, as in h = w*x. Put ; between statements. "
            "For an equation a = b, minimize (a - b)^2."
        )
        if kinds.count("IF") > kinds.count("ELSE"):
            message = "A single = names a value. Compare with ==, <, <=, > or >=."
        elif kinds == ["NAME"]:
            message = f"Give each name a line of its own. {message}"
    elif kind == "COLON":
        message = COLON
    elif kind == "DOT":
        message = "This dot is no part of a number. Remove it, or multiply with *."
    elif before.text in NO_SLOPE:
        token, message = before, NO_SLOPE[before.text]
    elif kind == "FOR" and "COLON" in kinds:
        message = "Fill a dictionary in a loop: start with d = {}, and assign to d[key]."
    elif kind == "IF" and "FOR" in kinds:
        message = f"A list's length is known in advance. Put the choice before the for: {_CHOICE}."
    elif kind in {"IF", "ELSE"} or (after_value and kinds.count("IF") > kinds.count("ELSE")):
        message = f"A choice needs both if and else: {_CHOICE}."
    elif kind == "SIGN" and before.kind == "ROOT":
        message = "Put brackets around what is under the root: √(-x)."
    elif after_value:
        message = f"An operator is missing before {word}. Add one, or brackets."
    elif at == 0:
        message = f"A value is missing before {word}. Add one, or join this to the line above."
    else:
        token = before if kind in {"END", "CLOSE", "LOWER"} else token
        last = quote(text[before.start : before.end])
        message = f"A value is missing after {last}. Add one, or remove the {last}."
    return FormulaError(message, text, token.start, token.end)


def without_brackets(text: str, body: Sequence[Token], at: int) -> FormulaError:
    """The right spelling of `sin x`, `sin^2(x)` and `sin²x`."""
    token = body[at]
    name, exponent, start = token.text, "", at + 1
    if start < len(body) and body[start].kind in {"CARET", "RAISE"}:
        stop = _end_of_group(body, start + (body[start].kind == "CARET"))
        exponent = spelled(body[start + 1 : stop])
        start = stop
    stop = start
    while stop < len(body) and body[stop].kind in {"NUMBER", "NAME"}:
        stop += 1
        if stop == len(body) or body[stop].start != body[stop - 1].end:
            break
    argument = "x"
    if stop > start:
        argument = text[body[start].start : body[stop - 1].end]
    elif start < len(body) and body[start].kind == "OPEN":
        argument = text[body[start].end : body[_end_of_group(body, start) - 1].start]
    call = f"{name}({quote(argument)})"
    if exponent.strip("(){}") == "-1":
        inverse = f"a{name}" if name in ("sin", "cos", "tan") else "the inverse function"
        message = f"{name}^-1 reads two ways: as {inverse}, or as 1/{call}. Write the one you mean."
    elif exponent:
        message = f"The power goes after the argument. Write {call}^{quote(exponent)}."
    else:
        message = f"{name} is a function, and needs brackets. Write {call}."
    return FormulaError(message, text, token.start, token.end)


def _end_of_group(body: Sequence[Token], start: int) -> int:
    """The position just past one signed token, or one pair of brackets."""
    depth = 0
    for at in range(start, len(body)):
        depth += (body[at].kind in {"OPEN", "RAISE"}) - (body[at].kind in {"CLOSE", "LOWER"})
        if depth <= 0 and body[at].kind != "SIGN":
            return at + 1
    return len(body)


def wrong_count(
    text: str, call: Sequence[Token], arguments: Sequence[str], takes: str
) -> FormulaError:
    """The refusal of a call whose arguments do not fit. `takes` says what they should be."""
    name, fix = call[0].text.lstrip("."), ""
    if len(arguments) > 1 and "=" not in takes and (refusal := decimal_comma(text, call)):
        return refusal
    if len(arguments) == 2 and operation(name) == "log":
        fix = f" Write log({arguments[0]})/log({arguments[1]}) for that base."
    elif len(arguments) == 2 and operation(name) == "leaky_relu":
        x, slope = (word if word.replace(".", "").isalnum() else f"({word})" for word in arguments)
        fix = f" Write ({x} if {x} > 0 else {slope}*{x}) for another slope."
    elif not arguments and name in RESERVED:
        fix = f" Write {name}({'x' if 'takes 1' in takes else 'x, y'})."
    return FormulaError(f"{quote(name)} {takes}.{fix}", text, call[0].start, call[-1].end)


def no_method(text: str, word: Token) -> FormulaError:
    message = f"There is no function {quote(word.text)} to follow a dot. "
    return FormulaError(message + suggest(word.text, OFFERED), text, word.start, word.end)


def no_attribute(text: str, start: int, word: Token) -> FormulaError:
    owner, name = quote(text[start : word.start]), quote(word.text)
    message = (
        f"A name has no dot. Write {owner}_{name} for a name, or {owner}*{name} for a product."
    )
    if operation(name):
        message = f"{name} is a function, and needs brackets. Write {owner}.{name}()."
    return FormulaError(message, text, start, word.end)


def no_loss(text: str, body: Sequence[Token], result: Piece) -> FormulaError:
    message = "No statement here has a value. End with the loss."
    if result.value is not None:
        message = "The loss is one value. Put ; between statements, or write a list as [a, b]."
    refusal = decimal_comma(text, body) if result.value is not None else None
    return refusal or FormulaError(message, text, result.start, result.end)


def only_a_condition(typed: str) -> str:
    return f"{typed} is true or false, so it has no slope, and is no loss. {CONSTRAINT}"
