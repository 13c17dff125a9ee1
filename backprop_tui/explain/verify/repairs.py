"""Small edits of a wrong line. One that makes the gradient right says what the fault was."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from backprop_tui.autodiff.graph import Shape
from backprop_tui.explain.verify.verdict import Kind
from backprop_tui.language.grammar import Comprehension
from backprop_tui.language.names import Names
from backprop_tui.language.refusal import FormulaError, quote
from backprop_tui.language.statements import Statement
from backprop_tui.language.tokens import Token, outside
from backprop_tui.language.worked import span

_AXES = ("axis=0", "axis=0, keepdims=True", "axis=-1, keepdims=True", "axis=-1", "axis=(0, 1)", "")
_SLOPES = {
    "a sigmoid": ("{0}*(1 - {0})", r"\b(\w+) \* \( 1\.?0? - \1 \)|\( 1\.?0? - (\w+) \) \* \2\b"),
    "tanh": (
        "(1 - {0}**2)",
        r"(?<!\w)\( 1\.?0? - (?:(\w+) (?:(?:\*\*|\^) 2|\* \1)|np\.power\((\w+), 2\)) \)",
    ),
    "a relu": ("({0} > 0)", r"(?<!\w)\( (\w+) > 0 \)"),
}
"""Each in terms of the function's value, and the ways in which that is typed."""
_SCALES = re.compile(r"(?<![*/])([*/])=? *([A-Za-z_]\w*(?:\.shape\[-?\d\])?)(?![\w.(\[])")


class Edit(NamedTuple):
    line: Statement
    start: int
    end: int
    new: str
    kind: Kind
    hint: str
    term: str = ""
    """The term that it scales, if that is only added."""
    form: str = "{}"
    """What the new text stands in."""

    def applied(self, text: str) -> str:
        return text[: self.start] + self.form.format(self.new) + text[self.end :]

    def right(self, text: str) -> str:
        start, end = span(self.line)
        edited = text[start : self.start] + self.form.format(self.new) + text[self.end : end]
        if self.line.kind != "if":
            return f"return {edited}" if self.line.kind == "return" else edited
        return f"{'elif' if text[:start].rstrip().endswith('elif') else 'if'} {edited}:"


class Part(NamedTuple):
    """A part of an expression: a token, or a rule of the grammar with its own parts."""

    rule: str
    start: int
    end: int
    word: str = ""
    parts: tuple["Part", ...] = ()


def _parts(names: Names, line: Statement) -> list[Part]:
    """Every part of the line's value, the whole last."""
    try:
        items = names.parsed(line.body, frozenset())[1] if line.body else []
    except FormulaError:
        return []
    stack, found = list[Part](), list[Part]()
    for item in items:
        if isinstance(item, Token):
            stack.append(Part("", item.start, item.end, item.text))
        elif isinstance(item, Comprehension):
            stack.append(Part("", item.start, item.start))
        else:
            inside = tuple(part for part in stack[-item[1] :] if part.word != ",")
            stack[-item[1] :] = [Part(item[0], inside[0].start, inside[-1].end, "", inside)]
            found.append(stack[-1])
    return found


def _wholes(parts: Sequence[Part]) -> Sequence[Part]:
    """The line's value; or each of those that it lists, or the one that it appends."""
    for whole in parts[-1:]:
        if whole.rule == "series":
            return whole.parts[::-1]
        if whole.rule == "method" and whole.parts[1].word == "append":
            return whole.parts[3:4]
    return parts[-1:]


def _tight(text: str, part: Part) -> str:
    typed = text[part.start : part.end]
    closed = part.rule in ("name", "bracket", "call", "method", "attribute", "subscript", "literal")
    return typed if closed else f"({typed})"


def _is_sum(part: Part) -> bool:
    return part.rule == "arithmetic" and part.parts[1].word in ("+", "-")


def _factor(text: str, part: Part) -> str:
    """The part as it can stand after a minus or a times."""
    tight = part.rule in ("arithmetic", "signed", "power", "raised") and not _is_sum(part)
    return text[part.start : part.end] if tight else _tight(text, part)


def _turned(text: str, part: Part) -> str:
    if part.rule == "attribute" and part.parts[1].word == "T":
        return _tight(text, part.parts[0])
    return f"{_tight(text, part)}.T"


def _product(part: Part) -> tuple[Part, Part] | None:
    """The two factors, if it is a matrix product."""
    words = [each.word.rpartition(".")[2] for each in part.parts]
    if part.rule == "arithmetic" and words[1] == "@":
        return part.parts[0], part.parts[2]
    if part.rule in ("call", "method") and len(words) == 5 and {"dot", "matmul", "mm"} & {*words}:
        return part.parts[2 * (part.rule == "call")], part.parts[3]
    return None


def of_shapes(names: Names, lines: Sequence[Statement]) -> list[Edit]:
    """A sum's axis, a transpose, the other product. The many new sums come last."""
    edits = (edit for line in lines for edit in _of_shapes(names, line))
    axes = (edit for line in lines for edit in of_axes(names, line))
    return [*axes, *sorted(edits, key=lambda edit: edit.kind == "not-summed")]


def _of_shapes(names: Names, line: Statement) -> Iterator[Edit]:
    text, parts = names.text, _parts(names, line)
    products = [(part, pair) for part in parts if (pair := _product(part))]

    def edit(part: Part, new: str, kind: Kind, hint: str) -> Edit:
        return Edit(line, part.start, part.end, new, kind, hint.replace("{}", typed(part)))

    def typed(part: Part) -> str:
        return quote(text[part.start : part.end])

    def enclosed(part: Part, new: str) -> str:
        return new if part is parts[-1] or part.rule == "arithmetic" else f"({new})"

    factors = [factor for _, pair in products for factor in pair]
    for part in dict.fromkeys(
        [*(x for x in parts[::-1] if x.rule in ("name", "attribute")), *factors]
    ):
        new = _turned(text, part)
        hint = "A transpose is missing." if new.endswith(".T") else "It has a transpose too many."
        yield edit(part, new, "transposed", f"{hint} Write the shape under each factor.")
    for part in parts:
        if part.rule == "arithmetic" and part.parts[1].word == "*":
            hint = "{} multiplies entry by entry, where the chain rule sums over an axis."
            left, right = (_tight(text, each) for each in part.parts[::2])
            yield edit(
                part, f"{text[part.start : part.parts[0].end]} @ {right}", "elementwise", hint
            )
            hint = "{} multiplies entry by entry, where every entry must meet every other."
            yield edit(part, f"outer({left}, {right})", "elementwise", hint)
        elif part.rule == "call" and part.parts[0].word.endswith("outer") and part.parts[4:]:
            left, right = (text[each.start : each.end] for each in part.parts[2:4])
            hint = "The factors of {} are in the wrong order, which transposes it."
            yield edit(part, f"outer({right}, {left})", "transposed", hint)
    for part, (a, b) in products:
        left, right = _tight(text, a), _tight(text, b)
        hint = "{} is a matrix product, where each entry should meet only its own."
        yield edit(part, enclosed(part, f"{left}*{right}"), "elementwise", hint)
        hint = "{} sums over the entries, where every entry must meet every other."
        yield edit(part, f"outer({left}, {right})", "transposed", hint)
        yield edit(part, f"outer({right}, {left})", "transposed", hint)
        lefts, rights = (left, _turned(text, a)), (right, _turned(text, b))
        hint = "In {}, the transpose is on the wrong factor, or both need another look."
        yield edit(part, enclosed(part, f"{lefts[1]} @ {rights[1]}"), "transposed", hint)
        hint = "The factors of {} are in the wrong order. Write the shape under each."
        for new in (f"{q} @ {p}" for p in lefts for q in rights):
            yield edit(part, enclosed(part, new), "transposed", hint)
    hint = "{} is not summed over an axis that was broadcast. A value's uses add up."
    for part in [*_wholes(parts), *terms(names, line)]:
        for axes in _AXES:
            new = f"sum({', '.join(filter(None, [text[part.start : part.end], axes]))})"
            yield edit(part, new, "not-summed", hint)


def _calls(names: Names, line: Statement, word: str) -> Iterator[Part]:
    for part in (part for part in _parts(names, line) if part.rule in ("call", "method")):
        if part.parts[part.rule == "method"].word.rpartition(".")[2] == word:
            yield part


def of_axes(names: Names, line: Statement) -> Iterator[Edit]:
    for word, does in (("sum", "sums"), ("mean", "averages")):
        for part in _calls(names, line, word):
            typed = quote(names.text[part.start : part.end])
            hint = f"{typed} {does} over other axes than those that were broadcast."
            summed = _tight(names.text, part.parts[2 * (part.rule == "call")])
            for new in (f"{summed}.{word}({axes})" for axes in _AXES):
                yield Edit(line, part.start, part.end, new, "not-summed", hint)


def of_means(names: Names, line: Statement) -> Iterator[Edit]:
    for part in _calls(names, line, "mean"):
        word = part.parts[part.rule == "method"]
        hint = "It takes a mean, where a value's uses add up."
        yield Edit(line, word.end - len("mean"), word.end, "sum", "factor", hint)


def of_brackets(names: Names, line: Statement) -> Iterator[Edit]:
    """`P - Y/4`, for `(P - Y)/4`."""
    text = names.text
    for part in (part for part in _parts(names, line) if _is_sum(part)):
        last = part.parts[2]
        if last.rule == "arithmetic" and last.parts[1].word in ("*", "/"):
            near = last.parts[0]
            rest, reached = text[near.end : part.end], quote(text[near.start : near.end])
            hint = f"{quote(rest.strip())} reaches only {reached}. Brackets are missing."
            new = f"({text[part.start : near.end]}){rest}"
            yield Edit(line, part.start, part.end, new, "factor" if "/" in rest else "other", hint)


def of_names(line: Statement, shapes: Mapping[str, Shape]) -> Iterator[Edit]:
    """One value in place of another of its shape. The later ones of `shapes` are tried first."""
    for token in (*line.body, *line.key[1:]):
        if (name := token.text.strip("'\"")) not in shapes:  # a key of a cache is a name too
            continue
        another = "Another of its shape" if shapes[name] else "Another"
        hint = f"{name} is the wrong value here. {another} belongs in its place."
        for other in reversed(list(shapes)):
            if other != name and shapes[other] == shapes[name]:
                new = token.text.replace(name, other)
                yield Edit(line, token.start, token.end, new, "other", hint)


def of_divisors(names: Names, line: Statement) -> Iterator[Edit]:
    """One count in place of another, or a product in place of a quotient."""
    text, (start, end) = names.text, span(line)
    others = list(dict.fromkeys(found[2] for found in _SCALES.finditer(text) if "/" in found[1]))
    for found in _SCALES.finditer(text, start, end):
        if "/" in found[1]:
            hint = f"It divides by {found[2]}, where another number belongs."
            for other in (other for other in others[:8] if other != found[2]):
                yield Edit(line, *found.span(2), other, "factor", hint)
        elif found[2] in others:
            hint = f"It multiplies by {found[2]}, where the forward pass divides by that."
            yield Edit(line, *found.span(1), "/", "factor", hint)


def of_repeats(names: Names, line: Statement) -> Iterator[Edit]:
    """`1 - tanh(h)**2`, where h has been through the tanh already."""
    for word in ("tanh", "sigmoid"):
        for part in (x for x in _calls(names, line, word) if x.rule == "call" and x.parts[3:]):
            value = _tight(names.text, part.parts[2])
            hint = f"{quote(value)} has been through the {word} already, and goes through it again."
            yield Edit(line, part.start, part.end, value, "other", hint)


def of_positions(names: Names, line: Statement) -> Iterator[Edit]:
    """A position that is repeated, or a loop's turn that is off by one."""
    text, (start, end) = names.text, span(line)
    if line.key[3:] and line.assign and not line.adds_at:
        name, at = line.key[0].text, text[line.key[1].end : line.key[-1].start]
        at = f"({at})" if outside(line.key[2:-1], "COMMA") else at
        hint = f"A position is repeated, and {line.assign.text} keeps only its last use."
        new = f"np.add.at({name}, {at}, {text[line.body[0].start : end]})"
        yield Edit(line, start, end, new, "missing-branch", f"{hint} A value's uses add up.")
    for found in re.compile(r"\w+\[([a-z])(?: *[-+] *1)?(?=\])").finditer(text, start, end):
        hint = f"The position in {quote(found[0])}] is off."
        for new in (found[1], f"{found[1]} - 1", f"{found[1]} + 1"):
            yield Edit(line, found.start(1), found.end(), new, "other", hint)


def of_terms(lines: Sequence[Statement], unused: Sequence[str]) -> Iterator[Edit]:
    """A value that is worked out, and then never added."""
    for name, line in product(unused, lines):
        hint = f"{name} is worked out, and never added here. A value's uses add up."
        yield Edit(line, span(line)[1], span(line)[1], f" + {name}", "missing-branch", hint)


def of_slopes(names: Names, line: Statement) -> Iterator[Edit]:
    """A factor too many, or the slope of one activation in place of another's.

    The first comes first, as a relu's slope would be 1 for any sigmoid's value.
    """
    text, spare = names.text, "{} is a factor too many: the gradient is right without it."
    slopes = [
        (function, found)
        for function, (_, pattern) in _SLOPES.items()
        for found in re.compile(pattern.replace(" ", " *")).finditer(text, *span(line))
    ]
    products = (x for x in _parts(names, line) if x.rule == "arithmetic" and x.parts[1].word == "*")
    factors = [(x.start, x.end) for part in products for x in part.parts[::2]]
    for start, end in [*(found.span() for _, found in slopes), *factors]:
        hint = spare.format(quote(text[start:end]))
        if before := re.search(r"(?<![* ]) *\* *\Z", text[span(line)[0] : start]):
            yield Edit(line, start - len(before[0]), end, "", "other", hint)
        elif after := re.match(r" *\*(?!\*) *", text[end:]):
            yield Edit(line, start, end + after.end(), "", "other", hint)
    for function, found in slopes:
        value = next(filter(None, found.groups()))
        hint = f"{quote(found[0])} is the slope of {function}, and another function is used."
        for slope, _ in _SLOPES.values():
            yield Edit(line, *found.span(), slope.format(value), "other", hint)


def terms(names: Names, line: Statement) -> list[Part]:
    """The parts that are added or subtracted."""
    sums = (x for x in _parts(names, line) if _is_sum(x))
    return [term for each in sums for term in each.parts[::2]]


def of_signs(names: Names, line: Statement) -> Iterator[Edit]:
    text, parts = names.text, _parts(names, line)
    if line.assign and line.assign.text in ("+=", "-="):
        new = "-=" if line.assign.text == "+=" else "+="
        hint = "What this line adds has the wrong sign."
        yield Edit(line, line.assign.start, line.assign.end, new, "sign", hint)

    def hint_for(part: Part) -> str:
        return f"{quote(text[part.start : part.end])} enters with the wrong sign."

    sums = [part for part in parts if _is_sum(part)]
    for _, sign, term in (each.parts for each in sums):
        other = "-" if sign.word == "+" else "+"
        added = text[term.start : term.end] if other == "-" else ""
        yield Edit(line, sign.start, sign.end, other, "sign", hint_for(term), added)
    for part in [*_wholes(parts), *(each.parts[0] for each in sums)]:
        typed = _factor(text, part)
        new = typed[1:] if typed[0] == "-" else f"-{typed}"
        yield Edit(line, part.start, part.end, new, "sign", hint_for(part), typed)


def of_bounds(names: Names, line: Statement) -> Iterator[Edit]:
    """After a relu, `h < 0` never holds and `h >= 0` always does."""
    others = {"<": "<=", ">=": ">"}
    for token, after in pairwise((*line.key, *line.body)):
        if token.text not in others:
            continue
        kind: Kind = "missing-local"
        hint = (
            "This lets the gradient through where the relu is flat. What it compares has "
            "been through the relu, and so is never below 0."
        )
        if not re.fullmatch(r"0\.?0*", after.text):
            kind, hint = "other", "This condition chooses wrongly where its two sides are equal."
        yield Edit(line, token.start, token.end, others[token.text], kind, hint)


def of_choices(names: Names, line: Statement) -> Iterator[Edit]:
    """A condition, turned round."""
    pairs = (("<", ">"), ("<=", ">="), ("==", "!="), ("and", "or"))
    others = dict(pairs) | {b: a for a, b in pairs}
    hint = "This condition does not choose as the forward pass does."
    for token in (token for token in (*line.key, *line.body) if token.text in others):
        yield Edit(line, token.start, token.end, others[token.text], "other", hint)
    if line.kind == "if":
        start, end = span(line)
        turned = names.text[line.body[1].start : end] if line.body[0].text == "not" else ""
        yield Edit(line, start, end, turned or f"not ({names.text[start:end]})", "other", hint)


def of_extremes(names: Names, line: Statement) -> Iterator[Edit]:
    for found in re.compile(r"\b(?:a|arg)?(min|max)\(").finditer(names.text, *span(line)):
        other = "max" if found[1] == "min" else "min"
        hint = f"It takes a {found[1]}, where the gradient needs a {other}."
        yield Edit(line, *found.span(1), other, "other", hint)


def multiples(names: Names, line: Statement) -> Iterator[Edit]:
    """Edits whose new text still lacks, at its start, the constant to multiply by."""
    text = names.text
    for part in [*terms(names, line), *_wholes(_parts(names, line))]:
        typed = text[part.start : part.end]
        hint = f"{quote(typed)} is off by a constant factor."
        yield Edit(line, part.start, part.end, f"*{_factor(text, part)}", "factor", hint, typed)


def multiples_so_far(line: Statement) -> Iterator[Edit]:
    """The same for what a `+=` adds to, as where `dW /= N` is forgotten before the penalty."""
    if line.assign and line.assign.text == "+=" and not line.key:
        name, (_, _, start, end) = line.targets[0].text, line.assign
        hint = f"What {name} holds before this line is off by a constant factor."
        yield Edit(line, start, end, f"*{name}", "factor", hint, form="= {} +")
