"""Typed or pasted text, cut into tokens that remember where they stood."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from backprop_tui.waiting import go_on

_INVISIBLE, _UNKNOWN = "\u200b", "\0"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵝᵞᶿ"
_LOWERED = "₀-₉ₐ-ₜᵢ-ᵪⱼ"
_FRACTIONS = "¼-¾⅐-⅞"
_NO_LETTERS = f"π{_RAISED}{_LOWERED}{_FRACTIONS}"
_LOOK_ALIKES = {"-": "−–—‐‑‒", "*": "·×⋅∙•∗✕⨯", "/": "÷∕⁄", "^": "ˆ", "=": "≔", "≤": "⩽≦",
                "≥": "⩾≧", "\n": "\r\v\f\x85\u2028\u2029"}  # fmt: skip
_SPELLINGS = {"**": "^", "**=": "^=", ":=": "=", "≤": "<=", "≥": ">=", "≠": "!=", "&": "and"}

_DIGITS = f"[0-9](?:[_{_INVISIBLE}]?[0-9])*"
_ACCENTS = r"[\u0300-\u036f]{0,3}"  # normalizing a long run of them takes quadratic time
_LETTER = rf"(?:[^\W{_NO_LETTERS}]{_ACCENTS})"
_WORD = rf"(?:π|(?!\d){_LETTER}(?:{_LETTER}|{_INVISIBLE})*[{_LOWERED}]*)"
_QUOTED = (
    r"""\"{3}[^\"]*(?:\"{1,2}[^\"]+)*\"{3}|'{3}[^']*(?:'{1,2}[^']+)*'{3}|"[^"\n]*"|'[^'\n]*'"""
)
_PATTERNS = {
    "SPACE": rf"[ {_INVISIBLE}]+|#[^\n]*|\\ *\n+",
    "BREAK": r"[\n;]",
    "STRING": rf"(?<![\w)\]'′])[fr]?(?:{_QUOTED})",
    "WORD": r"\.\.\.",
    "NUMBER": rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?",
    "NAME": _WORD,
    "RAISED": f"[{_RAISED}]+",
    "FRACTION": f"[{_FRACTIONS}]",
    "FOREIGN": r"=<|=>|<>|<<|>>|&&|\|\||\\[A-Za-z]+",
    "COMPARE": "[=!]=|[<>]=?|[≤≥≠]",
    "ASSIGN": r"(?:\*\*|[-+*/^:@])?=",
    "CARET": r"\^|\*\*",
    "SIGN": "[-+~]",
    "TIMES": r"[*@]",
    "OVER": "//?|%",
    "AND": "&",
    "COLON": ":",
    "DOT": r"\.",
    "ROOT": "√",
    "OPEN": r"[(\[{]",
    "CLOSE": r"[)\]}]",
    "COMMA": ",",
    "STRAY": ".",
}
_PLAIN_KINDS = _PATTERNS.keys() - {"SPACE", "NAME", "RAISED", "FRACTION", "FOREIGN", "STRAY"}
_TOKEN = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items())


class Token(NamedTuple):
    """`text` is the token's one plain spelling; `start` and `end` are offsets in what was typed."""

    kind: str
    text: str
    start: int
    end: int


def _plain(character: str) -> str:
    """The ordinary character that this one stands for. It is always one, so that offsets hold."""
    for plain, others in _LOOK_ALIKES.items():
        if character == plain or character in others:
            return plain
    if character.isspace() or character == "\u2062":  # the invisible times of MathML
        return " "
    if unicodedata.category(character) == "Cf":
        return _INVISIBLE
    folded = unicodedata.normalize("NFKC", character)
    form = unicodedata.decomposition(character)
    if form.startswith(("<super>", "<circle>")) and character not in _RAISED:
        return _UNKNOWN  # wᵀ is not the name wT
    moved = form.startswith(("<super>", "<sub>"))
    return character if moved or len(folded) > 1 else "-" if folded == "−" else folded


def canonical(name: str) -> str:
    """The one spelling of a name: `w₁` and `𝑤1` are both `w1`, and `π` is `pi`."""
    if name.isascii():
        return name.strip()
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
    name = unicodedata.normalize("NFKC", visible)
    return ".".join("pi" if part == "π" else part for part in name.strip().split("."))


def tokens(text: str, offset: int = 0) -> Iterator[Token]:
    """Every token of `text`. What belongs to no formula is a STRAY token, and no error yet."""
    plain = text.translate({ord(character): _plain(character) for character in set(text)})
    for done, match in enumerate(re.finditer(_TOKEN, plain), 1):
        if not done % 1024:
            go_on()
        kind, word = match.lastgroup or "", match[0].replace(_INVISIBLE, "")
        start, end = offset + match.start(), offset + match.end()
        if kind in _PLAIN_KINDS or (kind == "NAME" and word.isascii()):
            yield Token(kind, _SPELLINGS.get(word, word), start, end)
        elif kind == "RAISED":
            yield from _exponent(word, start)
        elif kind == "FOREIGN" or (kind == "NAME" and not canonical(word).isidentifier()):
            yield Token("STRAY", word, start, end)
        elif word == _UNKNOWN:
            yield Token("STRAY", text[match.start()], start, end)
        elif kind == "FRACTION":
            top, bottom = unicodedata.normalize("NFKC", word).split("⁄")
            yield Token("NUMBER", repr(int(top) / int(bottom)), start, end)
        elif kind == "NAME":
            yield Token(kind, canonical(word), start, end)
        elif kind == "STRAY":
            yield Token(kind, word, start, end)


def _exponent(raised: str, start: int) -> Iterator[Token]:
    """The tokens of `²` or `⁻ˣ`. In `x⁽ⁱ⁾` and `e⁻ˣ²` the raised text is not simply an exponent."""
    lowered, end = unicodedata.normalize("NFKC", raised), start + len(raised)
    if lowered.startswith("(") or re.search(r"[^\W\d]\d", lowered):
        yield Token("STRAY", "⁽" if lowered.startswith("(") else "ˣ²", start, end)
    else:
        yield Token("RAISE", "^", start, start)
        yield from tokens(lowered, start)
        yield Token("LOWER", "", end, end)


def spelled(run: Sequence[Token]) -> str:
    """The tokens, with nothing between them."""
    return "".join([token.text for token in run])


def outside(line: Sequence[Token], kind: str) -> list[int]:
    """Where tokens of that kind stand outside all brackets."""
    found, depth = [], 0
    for at, token in enumerate(line if kind in map(attrgetter("kind"), line) else ()):
        depth += (token.kind == "OPEN") - (token.kind == "CLOSE")
        if token.kind == kind and not depth:
            found.append(at)
    return found
