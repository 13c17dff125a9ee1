"""Where a program ends, and a hand-written backward pass begins. The words alone decide."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from backprop_tui.language.gradient_names import (
    LOSSES,
    AnyName,
    is_gradient,
    is_like_loss,
    is_logged,
    is_marked,
    is_summary,
    is_total,
    names_in_full,
    shortened,
    subject,
)
from backprop_tui.language.statements import Statement, every, uses_numpy
from backprop_tui.language.tokens import Token, spelled

TAKEN = "The loss is taken to be "
_MOST_TRIED = 20
_MAKERS = re.compile(
    r"(.*\.)?(randn?(_like)?|(standard_)?normal|uniform|random|array|tensor|ones(_like)?)"
)
_UPSTREAM = re.compile("d_?out(put)?|grad_?out(put)?|upstream(_grad(ient)?)?", re.IGNORECASE)


class Split(NamedTuple):
    length: int
    """How many statements the forward pass has."""
    loss: Token | None
    """Its name, if names decide it. Otherwise it is the last of those statements."""
    sure: bool
    """Whether the text makes no sense as one formula, as `a = x*y; dx = x - a; dx^2` does."""
    seeds: Sequence[tuple[Token, Token]] = ()
    """Where there is no loss: each result of a layer, and the gradient that is given for it."""
    choice: Sequence[Token] = ()
    """If another name might have been meant for the loss: the one taken, and that other."""

    def chosen(self, text: str) -> str:
        """What to say of that choice."""
        if not self.choice:
            return ""
        taken, other = (
            f"{text[x.start : x.end]} (line {len(text[: x.end].splitlines())})" for x in self.choice
        )
        call = f"{other.split()[0]}.backward()"
        return f"{TAKEN}{taken}. If you mean {other}, write {call} before the gradients."

    @property
    def implied(self) -> str:
        """The loss whose gradient a layer's backward pass gives."""
        return " + ".join(f"sum({x.text.strip('_') or 'out'}*{by.text})" for x, by in self.seeds)


def read_by(line: Statement) -> set[str]:
    """The names that a statement reads, outside any block."""
    return {token.text for token in (*line.key, *line.body) if token.kind == "NAME"}


def _assigned(line: Statement) -> list[Token]:
    return [*line.targets, *line.body[: line.appends]]


def _targets(lines: Iterable[Statement]) -> list[Token]:
    inside = every(line for line in lines if line.kind != "def")
    return [token for line in inside if line.kind == "plain" for token in line.targets]


def _sources(lines: Sequence[Statement], ends: Iterable[str]) -> set[str]:
    """`ends`, and every name that one of them may be computed from."""
    reads = defaultdict[str, set[str]](set)
    for line in every(lines):
        inside = every([line]) if line.kind == "def" else [line]
        names = {name for each in inside for name in read_by(each)}
        if line.kind == "def":  # `return loss, dW` does not make dW a source of the loss
            names -= {x.text for x in _targets(line.block) if subject(x.text, names)}
        for token in _assigned(line):
            reads[token.text] |= names | {argument.text for argument in line.arguments}
    found = set(waiting := list(ends))
    while waiting:
        new = reads[waiting.pop()] - found
        found |= new
        waiting += new
    return found


def _last(line: Statement) -> Statement:
    return list(every([line]))[-1]


def _words(line: Statement) -> set[str]:
    return read_by(line) | {token.text for token in (*line.targets, *line.arguments)}


@dataclass(frozen=True)
class _Forward:
    """The names that the loss is computed from."""

    names: set[str]
    loss: str

    def __contains__(self, name: object) -> bool:
        """With a `param`, those that it numbers too: W1, W2."""
        plain = re.sub(r"_?\d+$", "", str(name))
        numbered = "param" in self.names and (plain in self.names or plain.endswith("param"))
        return name in self.names or numbered or name == self.loss

    def may_mean(self, name: str) -> bool:
        """Whether it is a gradient by a looser spelling, which `verify` then makes out."""
        return is_marked(name) or (name[0] == "g" and name[1:].lstrip("_") in self.names)

    def gradients(self, lines: Iterable[Statement]) -> dict[str, str]:
        names = (token.text for token in _targets(lines) if token.text not in self.names)
        found = {
            name: subject(name, self, self.loss) or "?" * self.may_mean(name) for name in names
        }
        return {name: of for name, of in found.items() if of}


def _ends_forward(line: Statement) -> bool:
    return spelled(line.body[-4:]) == ".backward()"


def _going_on(lines: Sequence[Statement], start: int, loss: str) -> Iterator[tuple[int, Statement]]:
    """The assignments from `start` on that are computed from the loss, and from no gradient."""
    known = _Forward({word for line in every(lines) for word in _words(line)}, loss)
    reached, backward = {loss}, set[str]()
    for k, outer in enumerate(lines[start:], start):
        for line in every([outer] if outer.kind != "def" else []):
            names, reads = {x.text for x in _targets([line]) if not line.block}, read_by(line)
            if reads & backward or any(subject(x, known, loss) or known.may_mean(x) for x in names):
                backward |= names
            elif reads & reached and len(names) == 1 and not (line.key or is_logged(*names)):
                reached |= names
                yield k, line


def _adds(line: Statement) -> bool:
    return any(token.text in ("+", "+=") for token in (*line.body, line.assign) if token)


def _total(lines: Sequence[Statement], length: int, loss: Token) -> tuple[int, Token]:
    """A loss may be only a part of the whole, as in `L_reg = L + lam*R` or `J = mean(L)`."""
    names = {token.text for token in _targets(lines[length:])}
    loss = next((x for x in lines[length - 1].targets if is_total(x.text)), loss)
    for k, line in _going_on(lines, length - 1, loss.text):
        name = line.targets[0].text
        graded = any(subject(x, {name}) or names_in_full(x, name) for x in names)
        if k + 1 < len(lines) and (is_like_loss(name) or _adds(line) or graded):
            length, loss = k + 1, line.targets[0]
    return length, loss


def _choice(lines: Sequence[Statement], length: int, loss: Token, used: set[str]) -> list[Token]:
    """`loss` and its likeliest rival: one that goes on from it, is beside it, or is a part."""
    later = [line.targets[0] for _, line in _going_on(lines, length, loss.text)]
    plain = (x for x in every(lines[:length]) if not read_by(x) or "shape" in read_by(x))
    numbers = {x.start for line in plain for x in line.targets}  # as in `N, C = x.shape`
    before = [x for x in _targets(lines[:length])[::-1] if not is_logged(x.text)]
    before = [x for x in before if x.start not in numbers or x.text in used]
    read = used.union(*map(read_by, every(lines[:length])))
    beside = [x for x in before if is_like_loss(x.text) and x.text not in used]
    if not is_like_loss(loss.text):
        computed = (x for x in lines[:length][::-1] if read_by(x) and not _is_made(x))
        beside += [x for line in computed for x in line.targets if x.text not in read]
    parts = [x for x in before if x.text in LOSSES] or before[: is_summary(loss.text)]
    return next(([loss, x] for x in (*later, *beside, *parts) if x.text != loss.text), [])


def _candidates(lines: Sequence[Statement]) -> Iterator[tuple[int, Token | None]]:
    for k, line in list(enumerate(lines))[::-1]:
        adds = not line.targets and read_by(line) & {*LOSSES} and _adds(line)
        yield from [(k + 1, None)] if _ends_forward(line) or (adds and lines[k + 1 :]) else []
    assigned = [(k, token) for k, line in enumerate(lines) for token in _targets([line])]
    for name in LOSSES:
        last = [(k + 1, token) for k, token in assigned if token.text == name][-1:]
        yield from (_total(lines, *each) for each in last)
    known = _Forward({word for line in every(lines) for word in _words(line)}, "L")
    others = [
        (k + 1, x)
        for k, x in assigned
        if is_like_loss(x.text) and read_by(_last(lines[k])) and not _is_made(lines[k])
        if not (is_logged(x.text) or subject(x.text, known) or known.may_mean(x.text))
    ]
    # A name such as J or E is the loss only if the forward pass takes it no further.
    yield from (x for x in others[-1:] if not any(_going_on(lines, x[0], x[1].text)))
    seen, above = {"L", "param"}, "L"
    for k, line in enumerate(lines):
        known = _Forward(seen, "L")
        with_loss = line.targets[1:] and any(is_like_loss(x.text) for x in line.targets)
        if (
            k
            and not with_loss
            and any(
                subject(token.text, known, above) or "_d" in token.text or is_marked(token.text)
                for token in _targets([line])
            )
        ):
            yield k, None
        seen |= {word for each in every([line]) for word in _words(each)}
        above = next((token.text for token in _last(line).targets), "L")


def _is_made(line: Statement) -> bool:
    """Whether it gives one name an array that is drawn or written out."""
    words = [token.text for token in line.body if token.kind == "NAME"]
    return len(line.targets) == 1 and not line.key and bool(words and _MAKERS.fullmatch(words[0]))


def _layer(lines: Sequence[Statement]) -> Split | None:
    """An exercise with no loss, in which `dout` is given and the backward pass begins with it."""
    if any(token.text in LOSSES for token in _targets(lines)) or any(map(_ends_forward, lines)):
        return None
    made = {x.targets[0].text: k for k, x in enumerate(lines) if x.kind == "plain" and _is_made(x)}
    given = {name for name in made if subject(name, AnyName()) or _UPSTREAM.fullmatch(name)}
    plain = [(k, x) for k, x in enumerate(lines) if x.kind != "def"] if given else []
    uses = (k for k, line in plain if any(given & read_by(x) for x in every([line])))
    start = next(uses, len(lines))
    computed = [(k, x) for k, x in plain if k < start and k not in made.values()]
    results = {token.text: (k, token) for k, x in computed for token in _targets([x])}
    last = next(
        (x.targets[0].text for _, x in computed[::-1] if x.kind == "plain" and x.targets), ""
    )
    seeds, length = list[tuple[Token, Token]](), 0
    for name in sorted(given, key=made.__getitem__):
        of = subject(name, results) or (last if _UPSTREAM.fullmatch(name) else "")
        if of and made[name] < start:
            seeds.append((results[of][1], lines[made[name]].targets[0]))
            length = max(length, results[of][0] + 1, made[name] + 1)
    outs, words = {out.text for out, _ in seeds}, {*results, "L"}
    for line in (line for _, line in computed):  # what goes on from the result may be the loss
        names = {token.text for token in _targets([line])}
        goes_on = outs & read_by(line) and not (names & outs or "cache" in names)
        if goes_on or any(subject(name, words) for name in names):
            return None
    if not seeds:
        return None
    known = _Forward(_sources(lines[:length], [x.text for pair in seeds for x in pair]), "L")
    gradients = known.gradients(lines[length:])
    sure = not lines[length:] or _is_sure(lines, length, known, gradients, named=True)
    return Split(length, None, sure, seeds) if sure or gradients else None


def split(lines: Sequence[Statement]) -> Split | None:
    """None if no statement assigns to a gradient of the loss, and no loop trains."""
    found = _by_gradients(lines)
    for k, line in enumerate(lines):
        if line.measures and not (found and found.sure and found.length > k):
            length, loss = _total(lines, k + 1, line.measures)
            return Split(length, loss, sure=True)
    return found


def _by_gradients(lines: Sequence[Statement]) -> Split | None:
    names = (token.text for token in _targets(lines))
    if not any(is_gradient(x, AnyName()) or x[0] == "g" or _UPSTREAM.fullmatch(x) for x in names):
        return None
    if layer := _layer(lines):
        return layer
    for length, named in islice(_candidates(lines), _MOST_TRIED):
        forward, backward, end = lines[:length], lines[length:], _last(lines[length - 1])
        loss = named.text if named else end.targets[0].text if end.targets else "L"
        known = _Forward(_sources(forward, [loss] if named else _words(end)), loss)
        gradients = known.gradients(lines if named else backward)
        written_out = all("." in word for word in read_by(end))
        if not named and backward and backward[0].kind == "for" and written_out:
            continue  # a start, before the loop that steps it
        if gradients and (named or _ends_forward(end) or known.gradients(backward[:1])):
            follows = bool(backward) or bool(named and end is not lines[-1])  # or in its block
            sure = follows and _is_sure(lines, length, known, gradients, bool(named))
            taken = named or next(iter(end.targets), None)
            choice = _choice(lines, length, taken, known.names) if taken else ()
            return Split(length, named, sure, choice=choice)
    return None


def _is_sure(
    lines: Sequence[Statement], length: int, known: _Forward, gradients: dict[str, str], named: bool
) -> bool:
    """It must end in a gradient, a step, a list of gradients or a summary: none is a loss.

    A NumPy script may end in any assignment that is not computed from its loss.
    """
    last, end = _last(lines[-1]), _last(lines[length - 1])
    targets, uses = {token.text for token in last.targets}, read_by(last) & {*gradients, "grads"}
    listed = not targets and {token.kind for token in last.body} == {"NAME", "COMMA"}
    stepped = named and targets and all(name in known for name in targets)
    if set(gradients.values()) == {known.loss}:
        return False
    if _ends_forward(end):
        return True
    if stepped and _sources(lines[length:], targets) & gradients.keys():
        return True
    if named and targets and all(is_summary(x) or (uses and x[0] in "dg") for x in targets):
        return True
    onward = (line for _, line in _going_on(lines, length, known.loss))
    if named and targets and uses_numpy(lines) and all(line is not last for line in onward):
        return True
    if not (targets & {*gradients, "grads"} or (uses and listed)):
        return False
    # Unless the loss is called so, the last line must leave something out to be no loss itself.
    used = _sources(lines, _words(last))
    plain = all(of == "?" or (x[0] == "d" and "_d" not in x) for x, of in gradients.items())
    seeded = known.loss in gradients.values()
    whole = end.targets and known.loss in used and gradients.keys() <= used
    return named or seeded or not plain or not whole


def forward_part(lines: Sequence[Statement], found: Split) -> list[Statement]:
    """The statements of the forward pass, the last of which is the loss."""
    forward, body = list(lines[: found.length]), list[Token]()
    for out, given in found.seeds:
        words = {"+": "SIGN", "np.sum": "NAME", "(": "OPEN", "*": "TIMES", ")": "CLOSE"}
        plus, total, left, times, right = (Token(k, x, *given[2:]) for x, k in words.items())
        body += [
            plus,
            total,
            left,
            out._replace(start=given.start, end=given.end),
            times,
            given,
            right,
        ]
    if body:
        return [*forward, Statement(body[1:])]
    ends_there = not found.loss or list(forward[-1].targets) == [found.loss]
    return forward if ends_there or not found.loss else [*forward, Statement([found.loss])]


def without_backward(lines: Sequence[Statement]) -> Sequence[Statement]:
    found = split(lines)
    return forward_part(lines, found) if found and found.sure else lines


def within_function(lines: Sequence[Statement]) -> bool:
    """Whether a function works out both the loss and a gradient."""
    for line in (line for line in lines if line.kind == "def"):
        names = {token.text for token in _targets(line.block)}
        known = {word for each in every([line]) for word in _words(each)}
        if names & {*LOSSES, "J"} and any(is_gradient(x, known) for x in names):
            return True
    return False


def treated_as_parameters(lines: Sequence[Statement], names: Sequence[str]) -> set[str]:
    """Those of `names` that a backward pass steps; or else, that it gives the gradient of."""
    found = split(lines)
    if not ((found and (found.sure or found.loss)) or within_function(lines)):
        return set()
    if found:  # an optimizer's own state is assigned to as well
        forward = forward_part(lines, found)
        used = _sources(forward, _words(_last(forward[-1])))
        if stepped := {x.text for x in _targets(lines[found.length :])} & {*names} & used:
            return stepped
    assigned = {x.text for line in every(lines) if line.kind == "plain" for x in line.targets}
    known, graded = assigned | {*names}, set[str]()
    for name in assigned - {*names}:
        of = subject(name, known)
        meant = [of] if of else shortened(name, names)
        if is_marked(name) and len(meant) != 1 and name != "grads":
            return set()  # it may be of any of them
        graded.update(meant if len(meant) == 1 else ())
    keys = {x.text.strip("'\"") for line in every(lines) for x in line.body if x.kind == "STRING"}
    return (graded | keys if graded else graded) & {*names}
