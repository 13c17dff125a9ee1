"""What a word is, by the tokens around it."""

from collections.abc import Sequence

from backprop_tui.language.tokens import Token, spelled
from backprop_tui.language.vocabulary import RESERVED
from backprop_tui.waiting import go_on

FOREIGN_OPERATORS = frozenset({"mod", "div", "for", "in", "is", "times", "plus", "minus", "over"})
_CONSTRAINTS = frozenset({"subject to", "such that", "s . t", "subject_to", "constrained by"})


def opens(body: Sequence[Token], at: int) -> bool:
    return at + 1 < len(body) and body[at + 1].kind == "OPEN"


def is_infix(body: Sequence[Token], at: int) -> bool:
    """Whether the word at `at` stands between two values, as `mod` does in `x mod y`."""
    before_value = at + 1 < len(body) and body[at + 1].kind in {"NAME", "NUMBER", "OPEN"}
    return before_value and _follows_value(body, at)


def _follows_value(body: Sequence[Token], at: int) -> bool:
    return at > 0 and body[at - 1].kind in {"NAME", "NUMBER", "CLOSE", "LOWER"}


def is_class(name: str) -> bool:
    """Such as `nn.Linear`."""
    owner, _, word = name.rpartition(".")
    return owner.endswith("nn") and word[0].isupper() and word != "Parameter"


def by_position(body: Sequence[Token]) -> dict[int, str]:
    """The kind of each token that its place in Python's own syntax decides. "" leaves it out."""
    go_on()
    kinds: dict[int, str] = {}
    words, depth = [token.text for token in body], 0
    for at, token in enumerate(() if {".", "=", "for"}.isdisjoint(words) else body):
        depth += (token.kind == "OPEN") - (token.kind == "CLOSE")
        if token.kind != "NAME" or not at or at in kinds:
            continue
        if body[at - 1].kind == "DOT":
            kinds |= {at - 1: "", at: "METHOD" if words[at + 1 : at + 2] == ["("] else "ATTRIBUTE"}
        elif depth and words[at + 1 : at + 2] == ["="] and words[at - 1] in ("(", ","):
            kinds[at] = "KEYWORD"
        elif depth and token.text == "for" and "in" in words[at + 2 : at + 30]:
            end = words.index("in", at + 2)
            kinds |= {k: "TARGET" if body[k].kind == "NAME" else "" for k in range(at + 1, end)}
            kinds |= {at: "FOR", end: "IN"}
    return kinds


def is_called(body: Sequence[Token], at: int) -> bool:
    """A square bracket holds an argument only after a function that cannot be a name: `sin[x]`."""
    return opens(body, at) and (body[at + 1].text != "[" or body[at].text.lower() in RESERVED)


def is_constraint(body: Sequence[Token], at: int) -> bool:
    if not _follows_value(body, at):
        return False
    words = [token.text.lower() for token in body[at : at + 3]]
    if any(" ".join(words[:n]) in _CONSTRAINTS for n in (1, 2, 3)):
        return True
    introduces = words[0] in ("where", "with", "st") and words[1:2] != ["("]
    return introduces and any(token.kind == "COMPARE" for token in body[at:])


def is_subscript(body: Sequence[Token], at: int) -> bool:
    """Whether this is `w_{1}`."""
    following = body[at + 1 : at + 4]
    closed = len(following) == 3 and following[2].kind == "CLOSE"
    return closed and body[at].text[-1] + following[0].text == "_{"


def is_key(body: Sequence[Token], at: int, after_name: bool) -> bool:
    """Whether the square bracket at `at` was surely meant to take entries: `w[0]`, `w[1:]`."""
    depth = 0
    for end, token in enumerate(body[at : at + 100]):
        depth += (token.kind == "OPEN") - (token.kind == "CLOSE")
        if depth == 1 and token.kind in ("COMMA", "COLON"):
            return True
        if not depth:
            inside = spelled(body[at + 1 : at + end])
            return inside == "0" or (after_name and inside.lstrip("-").isdigit())
    return False
