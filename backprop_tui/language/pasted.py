"""Python as it is pasted from a notebook: its libraries' names, and the lines that say nothing."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise, takewhile

from backprop_tui.language.dialects import LIBRARIES
from backprop_tui.language.gradient_names import by_hand, with_plain_names
from backprop_tui.language.tokens import Token, outside, spelled
from backprop_tui.waiting import go_on

_ASIDES = ("print", "draw_dot", "cmp", "grad_check_sparse", "torch.manual_seed", "random.seed")
"""Calls that change no number."""
_NUMERIC = ("=eval_numerical_gradient(", "=eval_numerical_gradient_array(")
"""CS231n's own check, which `verify` takes the place of."""


def tidied(lines: Sequence[list[Token]], given: Collection[str]) -> Iterator[list[Token]]:
    """Each line that computes something. `np.exp` is one token in it, and `self.W` is `W`.

    What follows the last `.backward()` is left out, unless it works gradients out by hand.
    """
    lines = [_added_at(line) for line in lines]
    ends = [k for k, line in enumerate(lines) if spelled(line[-4:]) == ".backward()"]
    if ends:
        lines = [*lines[: ends[-1] + 1], *by_hand(lines[: ends[-1]], lines[ends[-1] + 1 :], given)]
    lines = with_plain_names(lines)
    valued = {*given, *(line[0].text for line in lines if line[1:2] and line[1].kind == "ASSIGN")}
    imported: dict[str, str] = {}
    marks = (".requires_grad=True", ".requires_grad_()", ".requires_grad_(True")
    trained = {line[0].text for line in lines if spelled(line[1:5]) in marks}
    dictionaries, opens_block = _dictionaries(lines), False
    for line in lines:
        go_on()
        words = [token.text for token in line[:40]]
        imports = words[0] == "import" or (words[0] == "from" and "import" in words)
        if imports and line[1:2] and line[1].kind == "NAME" and words[0] not in valued:
            imported |= _imports(words)
            continue
        if words[1:2] == [":"] and "=" in words and words[0] not in ("else", "try", "lambda"):
            line = [line[0], *line[words.index("=") :]]  # without its annotation
        line = _joined(line, valued, imported, dictionaries)
        first, opened, opens_block = line[0], opens_block, line[-1].kind == "COLON"
        if _says_nothing(line, valued) and (first.kind != "STRING" or len(lines) > 1):
            yield from (
                [[first._replace(kind="NAME", text="pass", end=line[-1].end)]] if opened else ()
            )
            continue
        if spelled(line[1:3]) in ("=torch.device", "=torch.Generator"):
            line = [*line[:2], line[2]._replace(text="None", end=line[-1].end)]
        if first.text in trained and spelled(line[1:2]) == "=":
            trained.remove(first.text)
            call = [line[1]._replace(kind=k, text=t) for k, t in (("NAME", "param"), ("OPEN", "("))]
            line = [*line[:2], *call, *line[2:], line[-1]._replace(kind="CLOSE", text=")")]
        yield line


def _added_at(line: list[Token]) -> list[Token]:
    """`np.add.at(a, at, b)` as `a[at] += b`, with the whole call for its sign."""
    commas = outside(line[6:], "COMMA") if spelled(line[1:6]) == ".add.at(" else []
    if len(commas) != 2 or commas[0] != 1 or outside(line, "CLOSE") != [len(line) - 1]:
        return line
    name, at, sign = line[6], 6 + commas[1], Token("ASSIGN", "+=", line[0].start, line[-1].end)
    key = [line[7]._replace(kind="OPEN", text="["), *line[8:at]]
    return [name, *key, line[at]._replace(kind="CLOSE", text="]"), sign, *line[at + 1 : -1]]


def _says_nothing(line: Sequence[Token], valued: Collection[str]) -> bool:
    name, after = line[0].text, line[1].kind if line[1:] else ""
    return (
        (name in _ASIDES and name not in valued and _is_call(line))
        or (name in ("assert", "raise") and name not in valued and after in ("NAME", "OPEN"))
        or spelled(line[1:4]) in _NUMERIC
        or (len(line) == 1 and line[0].kind == "STRING")
        or spelled(line[1:4]) in (".label=", ".requires_grad=", ".requires_grad_(", ".retain_grad(")
        or spelled(line[1:6]) in (".grad=None", ".grad=0", ".grad=0.0", ".zero_grad()")
        or spelled(line[:2]) in ("%matplotlib", "plt.")
    )


def _is_call(line: Sequence[Token]) -> bool:
    """`cmp` may be the user's own function: Karpathy's begins with a label."""
    labelled = line[0].text != "cmp" or any(token.kind == "STRING" for token in line[2:3])
    return spelled(line[1:2]) == "(" and labelled


def _dictionaries(lines: Sequence[list[Token]]) -> set[str]:
    """The names that may hold a dictionary that the program itself makes."""
    pairs = (pair for line in lines for pair in pairwise(line))
    if not any(a.text == "{" and (b.text == "}" or b.kind == "STRING") for a, b in pairs):
        return set()
    calls = Counter(a.text for line in lines for a, b in pairwise(line) if b.text == "(")
    found: set[str] = set()
    for line in lines:
        if line[0].text == "def" and line[1:] and calls[line[1].text] > 1:
            found.update(token.text for token in line)
        left = list(takewhile(lambda token: token.kind in ("NAME", "COMMA", "DOT"), line))
        if spelled(line[len(left) : len(left) + 1]) == "=":
            found.update(token.text for token in left)
    return found


def _imports(words: Sequence[str]) -> dict[str, str]:
    """The full name of each word that an import brings from a library that we know."""
    at = words.index("import")
    origin = "".join(words[1:at]) + "." if at else ""
    found = {}
    for item in " ".join(words[at + 1 :]).strip("() ").split(","):
        name, _, alias = (part.replace(" ", "") for part in item.partition(" as "))
        if origin + name in LIBRARIES or origin[:-1] in LIBRARIES:
            found[alias or name] = origin + name
    return found


def _joined(
    line: Sequence[Token],
    valued: Collection[str],
    imported: dict[str, str],
    dictionaries: Collection[str],
) -> list[Token]:
    found: list[Token] = []
    for token in line:
        if token.kind == "NAME" and len(found) > 1 and found[-1].kind == "DOT":
            owner = found[-2]
            if owner.text == "self" or (owner.text in LIBRARIES and owner.text not in valued):
                name = f"{owner.text}.{token.text}".removeprefix("self.")
                found[-2:] = [token._replace(text=name, start=owner.start)]
                continue
        elif token.kind == "NAME" and token.text in imported and token.text not in valued:
            token = token._replace(text=imported[token.text])
        elif token.text == "]" and [t.kind for t in found[-3:]] == ["NAME", "OPEN", "STRING"]:
            name = found[-1].text.strip("'\"")  # of a dictionary from elsewhere, params["W1"] is W1
            if name.isidentifier() and found[-3].text not in dictionaries:
                found[-3:] = [Token("NAME", name, found[-3].start, token.end)]
                continue
        elif token.text == "__name__":
            token = token._replace(kind="STRING", text="'__main__'")
        elif token.text == "None" and spelled(found[-2:]) == "isnot":
            found[-2:] = [found[-2]._replace(kind="COMPARE", text="!=")]
        elif token.text == "None" and spelled(found[-1:]) == "is":
            found[-1] = found[-1]._replace(kind="COMPARE", text="==")
        elif token.text == "(" and spelled(found[-2:]) == ")|" and spelled(line[:1]) != "|":
            found[-1] = found[-1]._replace(kind="OR", text="or")
        found.append(token)
    return found
