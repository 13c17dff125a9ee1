"""The ways to spell the name of a gradient: dW, grad_W, dL_dW, W.grad."""

import re
from collections.abc import Collection, Container, Iterable, Sequence

from backprop_tui.autodiff.graph import Graph
from backprop_tui.language.tokens import Token, spelled

LOSSES = ("loss", "L", "cost")
MEASURES, SIGNED = ("mse", "sse", "mae", "nll"), ("error", "err")
ERRORS = MEASURES + SIGNED
"""What a script may call its loss too. The `SIGNED` ones are as often a mere difference."""
_SPELLINGS = (
    "d(.+)", "d_(.+)", "grad_?(.+)", "(.+)_grad",
    "d_?(?:L|l|loss|Loss|J|j|E|C|cost|{loss})_?d_?(.+)", "[gD]_(.+)",
)  # fmt: skip
_MARKS = frozenset(
    {"grad", "grads", "gradient", "gradients", "nabla", "deriv", "derivative", "bar"}
)
_SUMMARY = re.compile(r"(\w+_)?(acc(uracy)?|rmse|pred(ictions?)?|rel_error|difference|norm|num)")
_LOSS_LIKE = re.compile(
    r"(?i:.*(loss|cost|total|obj(ective)?(?![a-z])).*)|[LJEC](_?(reg|tot|all|avg|mean|sum)\w*)?"
)
_LOGGED = re.compile(
    "running|smooth(ed)?|ema|best|prev(ious)?|old|last|initial|history|ppl|perp.*|test|val(id.*)?"
)
_REPORTS = re.compile("num.*|approx.*|check.*|err.*|diff.*|norms?|penalty|clip.*|squared?")


def subject(name: str, known: Container[str], loss: str = "L") -> str | None:
    """The one of the `known` names that `name` would be the gradient of."""
    if name.startswith(("d", "grad", "g_", "D_")) or name.endswith("_grad"):
        for spelling in _SPELLINGS:
            found = re.fullmatch(spelling.format(loss=re.escape(loss)), name)
            if found and found[1] in known:
                return found[1]
    return None


def loss_symbol(graph: Graph) -> str:
    """What to write over ∂x: L, unless the program calls another value so."""
    taken = any(node.name == "L" for node in graph.nodes)
    return (taken and graph.nodes[graph.output].name) or "L"


def _parts(name: str) -> list[str]:
    """`gradCenterVec2` is grad, center, vec and 2."""
    return [x.lower() for x in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]", name)]


def is_report(name: str) -> bool:
    """Whether it is called like something that is said of gradients: `grad_norm`, `dx_num`."""
    return any(map(_REPORTS.fullmatch, _parts(name)))


def is_summary(name: str) -> bool:
    """Whether it is called like what a script works out in the end, to print it."""
    return bool(_SUMMARY.fullmatch(name))


def is_like_loss(name: str) -> bool:
    """`J`, `L_reg`, `total_cost`."""
    return bool(_LOSS_LIKE.fullmatch(name))


def is_total(name: str) -> bool:
    return "total" in _parts(name) and not is_like_gradient(name)


def is_logged(name: str) -> bool:
    """Whether it is called like something that is only noted about a loss: `running_loss`."""
    return is_summary(name) or is_report(name) or any(map(_LOGGED.fullmatch, _parts(name)))


def is_marked(name: str) -> bool:
    """Whether it calls itself a gradient in so many words, whatever it is the gradient of."""
    return not _MARKS.isdisjoint(_parts(name)) and not is_report(name)


def is_gradient(name: str, known: Container[str]) -> bool:
    """Whether it is spelled as that of a `known` name, or calls itself one."""
    return bool(subject(name, known)) or is_marked(name)


def is_like_gradient(name: str) -> bool:
    return is_marked(name) or (bool(re.match("[dg][A-Z_]", name)) and not is_report(name))


def names_in_full(name: str, of: str) -> bool:
    """`z_bar` and `nabla_z` do so for z."""
    return is_marked(name) and [x for x in _parts(name) if x not in _MARKS] == _parts(of)


def shortened(name: str, known: Iterable[str]) -> list[str]:
    """The `known` names that it may mean: `gradCenterVec` for centerWordVec, `dw1` for W1."""
    if not (is_marked(name) or re.match(r"d|g[A-Z_]|g\w\d*$", name)):
        return []
    words = [x for x in _parts(name if is_marked(name) else name[1:]) if x not in _MARKS]
    if all(word.isdigit() for word in words):
        return []

    def means(other: str) -> bool:
        rest = iter(theirs := _parts(other))
        numbers = [[x for x in each if x.isdigit()] for each in (words, theirs)]
        stems = (word.removesuffix("s") or word for word in words)
        return numbers[0] == numbers[1] and all(any(x.startswith(s) for x in rest) for s in stems)

    found = list(filter(means, known))
    return [other for other in found if _parts(other) == words] or found


class AnyName:
    """Holds every name, to ask whether one is spelled like a gradient at all."""

    def __contains__(self, name: object) -> bool:
        return True


def _assigns(line: Sequence[Token], at: int) -> bool:
    """Whether the name that ends before `at`, or its entries, are assigned to."""
    opens = line[at:] and (line[at].kind == "ASSIGN" or line[at].text == "[")
    return bool(opens) and any(token.kind == "ASSIGN" for token in line[at:])


def by_hand(
    before: Sequence[list[Token]], after: Sequence[list[Token]], given: Collection[str]
) -> list[list[Token]]:
    """Of the lines after `.backward()`, loops and new names, up to a gradient's last use."""
    known = {*given, *(line[0].text for line in before if _assigns(line, 1))}
    new, stays = list[list[Token]](), False
    for line in reversed(after):
        assigns = _assigns(line, 1) and line[0].text not in known and ".grad" not in spelled(line)
        if stays := assigns or (stays and line[0].text == "for"):
            new.insert(0, line)
    graded = {x[0].text for x in new if subject(x[0].text, known) or is_like_gradient(x[0].text)}
    ends = [k for k, line in enumerate(new) if any(token.text in graded for token in line)]
    return new[: ends[-1] + 1] if ends else []


def _is_key(line: Sequence[Token], at: int) -> bool:
    kinds = [token.kind for token in line[at + 1 : at + 4]]
    return kinds == ["OPEN", "STRING", "CLOSE"] and line[at + 2].text.strip("'\"").isidentifier()


def with_plain_names(lines: Sequence[list[Token]]) -> Sequence[list[Token]]:
    """`W.grad` and `grads["W"]` are the one name `W_grad`, if that is how they are used. `dL/dW`
    and `∂L/∂W` are `dL_dW`, if that is assigned."""
    starts = (_quotient(line[:n]) for line in lines for n in (3, 5) if _assigns(line, n))
    quotients = set(filter(None, starts))
    graded = {
        line[at - 3].text
        for line in lines
        for at in (3, 5)
        if spelled(line[at - 2 : at]) == ".grad" and _assigns(line, at)
        and line[at - 3].kind == "NAME" and spelled(line[at:]) not in ("=None", "=0", "=0.0")
    }  # fmt: skip
    keyed = any(line[0].text == "grads" and _is_key(line, 0) for line in lines) and all(
        _is_key(line, at) or spelled(line) == "grads={}" or line is lines[-1]
        for line in lines
        for at, token in enumerate(line)
        if token.text == "grads"
    )
    changes = graded or keyed or quotients
    return [_joined(line, graded, keyed, quotients) for line in lines] if changes else lines


def _quotient(run: Sequence[Token]) -> str:
    found = re.fullmatch(r"(?:d|∂ )(\w+) / (?:d|∂ )(\w+)", " ".join(x.text for x in run))
    return f"d{found[1]}_d{found[2]}" if found else ""


def _joined(
    line: Sequence[Token], graded: Collection[str], keyed: bool, quotients: Collection[str]
) -> list[Token]:
    found: list[Token] = []
    for token in line:
        found.append(token)
        for run in (found[-3:], found[-5:]) if quotients else ():
            if (name := _quotient(run)) in quotients:
                found[-len(run) :] = [Token("NAME", name, run[0].start, token.end)]
                break
        if spelled(found[-2:]) == ".grad" and found[2:] and found[-3].text in graded:
            found[-3:] = [Token("NAME", f"{found[-3].text}_grad", found[-3].start, token.end)]
        elif keyed and spelled(found[-4:-3]) == "grads" and _is_key(found[-4:], 0):
            key = found[-2].text.strip("'\"")
            name = key if key[0] == "d" else f"{key}_grad"
            found[-4:] = [Token("NAME", name, found[-4].start, token.end)]
    return found
