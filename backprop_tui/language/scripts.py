"""A script that trains itself is read as one pass: the steps are taken for it."""

import re
from collections.abc import Collection, Iterator, Sequence

from backprop_tui.language.conventions import is_setting, is_weight
from backprop_tui.language.gradient_names import (
    ERRORS,
    LOSSES,
    SIGNED,
    is_gradient,
    is_like_loss,
    is_logged,
    is_marked,
    subject,
)
from backprop_tui.language.statements import Statement, every, uses_numpy
from backprop_tui.language.tokens import Token

_OF_STEPS = re.compile(r"lr|eta|η|learning_?rate|learn_rate|step_size|(\w+_)?delta_\w+|\w+_delta")
_WEIGHTS = re.compile(r"syn\d*|\w+_(weights?|bias(es)?)|param(eter)?s?|coefs?")
_OUTER = re.compile("(meta|outer)_")
_UNSIGNED = ("^", "abs", "np.abs", "np.square", "np.log")
_MOST_TRIED = 8
STEPPED = "stepped weights"
"""In place of a dictionary's name, in the key of a start that a loop finds: see `starts`."""


def _assigning(lines: Sequence[Statement]) -> Iterator[Statement]:
    inside = every(line for line in lines if line.kind != "def")
    return (line for line in inside if line.kind == "plain" and line.assign)


def _assigned(lines: Sequence[Statement]) -> set[str]:
    return {token.text for line in _assigning(lines) for token in line.targets}


def _words(lines: Sequence[Statement]) -> set[str]:
    return {token.text for line in every(lines) for token in (*line.key, *line.body)}


def _is_weight(name: str) -> bool:
    return is_weight(name) or bool(_WEIGHTS.fullmatch(name))


def _is_step(line: Statement, known: Collection[str], adding: bool = False) -> bool:
    """Whether it moves one of the `known` names as descent does, and not as `x += dx*dt` does.

    With `adding`, as after a loss, `+=` may be a step too, and any `-=` is one.
    """
    if len(line.targets) != 1 or not line.assign or (name := line.targets[0].text) not in known:
        return False
    read = [token.text for token in line.body]
    sign = line.assign.text[:-1] or (read[1] if read[1:] and read[0] == name else "")
    if sign not in ("-", "+")[: 1 + adding] or is_like_loss(name) or is_gradient(name, known):
        return False
    by_gradient = any(is_gradient(x, {name}) or _OF_STEPS.fullmatch(x) for x in read)
    return by_gradient or _is_weight(name) or (adding and sign == "-")


def _made(kind: str, word: str, at: int) -> Token:
    """A token that nobody typed."""
    return Token(kind, word, at, at)


def _named(line: Statement) -> Statement:
    """`losses.append(…)` and `costs[i] = …` as an assignment of the loss."""
    words = [token.text.strip("'\"") for token in line.body[:7]]
    at = words.index("append") if "append" in words[2:] and not line.assign else 0
    names = [token.text for token in line.key[:1]] or words[: max(0, at - 1)]
    value = line.body[at + 2 : -1] if at else line.body
    of_losses = names == ["history"] or any(is_like_loss(x.removesuffix("_history")) for x in names)
    if not (value and of_losses):
        return line
    start = value[0].start
    return Statement(value, [_made("NAME", "loss", start)], (), _made("ASSIGN", "=", start))


def _loss_in(lines: Sequence[Statement]) -> str:
    """The name of a loss that they work out anew, and do not just add to."""
    anew: dict[str, bool] = {}
    for line in _assigning(lines):
        words = _words([line])
        for name in (token.text for token in line.targets):
            fresh = bool(line.assign and line.assign.text == "=") and name not in words
            signed = name in SIGNED and words.isdisjoint(_UNSIGNED)
            anew.setdefault(name, fresh and not (line.key or signed))
    names = [name for name in anew if anew[name] and not is_gradient(name, anew)]
    alike = [name for name in names[::-1] if is_like_loss(name) and not is_logged(name)]
    return next((name for name in (*LOSSES, *alike, *ERRORS) if name in names), "")


def _first_turn(loop: Statement, known: Collection[str]) -> Iterator[Statement]:
    """Its statements, and those of any loop in it that trains, after each has its first item."""
    end = loop.body[-1].end
    over = [_made("OPEN", "(", loop.body[0].start), *loop.body, _made("CLOSE", ")", end)]
    first = [_made("OPEN", "[", end), _made("NUMBER", "0", end), _made("CLOSE", "]", end)]
    turns = loop.body[0]._replace(end=end)
    yield Statement([*over, *first], loop.targets, (), _made("ASSIGN", "=", end), word=turns)
    counters = {token.text for token in loop.targets}
    for line in loop.block:
        steps = any(_is_step(x, known, adding=True) and not x.key for x in _assigning([line]))
        measures = any(is_like_loss(x) or x in ERRORS for x in _assigned([line]))
        if line.kind == "for" and steps and measures:
            yield from _first_turn(line, known)
        elif line.kind != "if":
            yield line
        elif "%" in (words := {x.text for x in line.body}) and words & counters:
            yield from line.block if _loss_in(list(map(_named, line.block))) else [line]  # a report
        elif not any(x.kind == "leave" for x in every([line])):  # else it stops early
            yield line


def _steps_in(
    body: Sequence[Statement], known: Collection[str], measured: int
) -> Iterator[tuple[int, Token]]:
    """Each of the `known` names that is stepped, and where. The loss is first at `measured`."""
    names = {*known, *_assigned(body)}
    backward = {name for name in _assigned(body) if is_gradient(name, names)}
    for k, outer in enumerate(body):
        for line in every([outer] if outer.kind != "def" and not outer.word else []):
            follows = k > measured and not backward.isdisjoint(x.text for x in line.body)
            changed = line.targets if line.assign else line.body  # for w, dw in zip([W], [dW])
            if follows or _is_step(line, known, adding=k > measured):
                yield from ((k, x) for x in changed if x.text in known and line.kind != "if")
                backward |= {token.text for token in line.targets} - {*known}


def _as_pass(before: list[Statement], loop: Statement, after: list[Statement]) -> list[Statement]:
    """What stands for a loop that trains; nothing for any other. The loss may come `after` it."""
    known = _assigned(before)
    body = list(_first_turn(loop, known))
    body = next((x for x in (body, [*map(_named, body)], body + after) if _loss_in(x)), [])
    if not (loss := _loss_in(body)):
        return []
    measures = [k for k, line in enumerate(body) if loss in _assigned([line])]
    used = _words([*body[: measures[-1] + 1], *(line for line in before if line.kind == "def")])
    steps = [(k, x) for k, x in _steps_in(body, known, measures[0]) if x.text in used]
    steps = [(k, x) for k, x in steps if not (is_gradient(x.text, known) or is_like_loss(x.text))]
    if not steps or (_adds_up(loop) and not any(_is_weight(x.text) for _, x in steps)):
        return []
    first, last = steps[0][0], steps[-1][0]
    if _is_unrolled(before, body, {x.text for _, x in steps}, measures[0] > last):
        return []
    state = _words([body[k] for k, x in steps if _is_weight(x.text)])  # as a velocity is
    if measures[0] > last:  # it is measured after the step, which may as well come last
        stepping = body[first : last + 1]
        batches = any(x.kind == "for" and not x.block[0].key for x in stepping)  # of another loss
        body = [*body[:first], *body[last + 1 : measures[-1] + 1], *([] if batches else stepping)]
        at = first + measures[-1] - last - 1
    else:
        body, at = body[: last + 1], max((k for k in measures if k <= first), default=measures[0])
    ends = next(x for line in _assigning([body[at]]) for x in line.targets if x.text == loss)
    stepped = list(
        {x.text: x for k, x in steps if _is_weight(x.text) or x.text not in state}.values()
    )
    body[0] = body[0]._replace(steps=stepped, restarts=stepped)
    body[at] = body[at]._replace(measures=ends)
    return body


def _is_unrolled(
    before: Sequence[Statement], body: Sequence[Statement], stepped: set[str], later: bool
) -> bool:
    """Whether the steps are a part of the model. `later` says that the loss follows them."""
    declared = _assigned([line for line in _assigning(before) if "param" in _words([line])])
    if declared and declared.isdisjoint(stepped):
        return True
    known = _assigned([*before, *body])
    free_rate = any(map(_OF_STEPS.fullmatch, _words(body) - known))
    graded = any(is_gradient(name, known) for name in _assigned(body))
    return later and not uses_numpy([*before, *body]) and (free_rate or not graded)


def _adds_up(loop: Statement) -> bool:
    """Whether it adds to a loss in every turn, as a simulation does."""
    first = {x.targets[0].text: x for x in list(_assigning(loop.block))[::-1]}
    sums = (k for k, x in first.items() if k in _words([x]) or (x.assign and x.assign.text == "+="))
    return any(is_like_loss(name) or name in ERRORS for name in sums)


def _one_turn(found: list[Statement], plain: bool) -> list[Statement]:
    """A loss after the loop asks for the gradient through its steps, so the loop then stays.

    In a NumPy script of `plain` numbers, one that is just called so reports how training ended.
    """
    loops = [k for k, line in enumerate(found) if line.kind == "for"][-_MOST_TRIED:]
    end = 0
    for at, line in reversed(list(enumerate(found))):
        if at in loops and (body := _as_pass(found[:at], line, found[at + 1 : end])):
            return [*found[:at], *body]
        bare = line.kind in ("plain", "return") and not (line.targets or line.appends)
        names = _assigned([line])
        reports = plain and line.kind == "plain" and not bare
        if bare or any(map(_OUTER.match, names)) or (names & {*LOSSES} and not reports):
            break
        end = at + 1 if reports and names & {*LOSSES, "final_loss", *ERRORS} else end
    return found


def _until_measured_again(found: list[Statement]) -> list[Statement]:
    """One that steps after its loss ends where it takes the loss at the new weights."""
    known, measured, graded, stepped = set[str](), False, False, False
    for at, outer in enumerate(found):
        lines, names = list(_assigning([outer])), _assigned([outer])
        stepped = stepped or (measured and graded and any(_is_step(x, known) for x in lines))
        if stepped and any(is_like_loss(x) and not subject(x, known) for x in names):
            return found[:at]
        computed = any(x.kind == "NAME" for each in lines for x in each.body)
        measured = measured or (computed and not names.isdisjoint(LOSSES))
        known |= names
        graded = graded or any(is_gradient(x, known) for x in names)
    return found


def _rescaled(found: list[Statement]) -> list[Statement]:
    """After `W = randn(3); W *= 0.01`, the second value is the start."""
    last = dict[str, int]()
    for at, line in enumerate(found[:-1]):
        name = line.targets[0].text if line.kind == "plain" and len(line.targets) == 1 else ""
        own = [name, line.assign.text[0]] if line.assign and line.assign.text != "=" else []
        words = own + [token.text for token in line.body]
        others = (x for x in words if x.isidentifier() and x not in (name, "reshape", "sqrt"))
        scales = words[:1] == [name] and words[1:2] in (["*"], ["/"], ["."]) and not line.key
        if scales and _is_weight(name) and all(map(is_setting, others)):
            last[name] = at
    for at in last.values():
        found[at + 1] = found[at + 1]._replace(restarts=found[at].targets)
    return found


def as_one_pass(found: list[Statement]) -> list[Statement]:
    words = _words(found)
    script = "param" not in words and uses_numpy(found)
    rates = {word for word in words if _OF_STEPS.fullmatch(word)}
    named = {token.text for line in every(found) for token in (*line.targets, *line.arguments)}
    found = _one_turn(_until_measured_again(found) if script else found, script and rates <= named)
    return found if "param" in words or any(line.steps for line in found) else _rescaled(found)


def steps_within(forward: Sequence[Statement]) -> list[Token]:
    """The names that a forward pass itself steps by their gradients, in a loop or a function."""
    known = {token.text for line in every(forward) for token in (*line.targets, *line.arguments)}
    found = list[Token]()
    for line in every(
        x for x in forward if x.kind == "def" or (x.kind == "for" and not _adds_up(x))
    ):
        words = [token.text for token in line.body]
        if line.kind == "return" and words[1:2] == ["-"]:
            found += line.body[: any(subject(x, words[:1]) for x in words)]
        elif line.assign and _is_step(
            line, known, _is_weight(line.targets[0].text) or any(map(is_marked, words))
        ):
            evident = (
                is_gradient(x, known) or _OF_STEPS.fullmatch(x) or x in ERRORS for x in words
            )
            found += line.targets[: any(evident) and not line.key]
    return found


def sampling_loop(forward: Sequence[Statement]) -> Token | None:
    """What a loop that trains went over, if the loss is another in each of its turns."""
    words = _words(forward)
    turns = (x.word for x in forward[::-1] if x.assign and words & {t.text for t in x.targets})
    return next(filter(None, turns), None)


def with_restarts(forward: Sequence[Statement], written: Collection[str]) -> Sequence[Statement]:
    """Where the loop has been cut off, what it stepped still starts after its last assignment."""
    names = {key.rpartition("/")[2] for key in written if f"/{STEPPED}/" in f"/{key}"}
    if not names or any(line.restarts for line in forward):
        return forward
    at = 1 + max((k for k, x in enumerate(forward[:-1]) if _assigned([x]) & names), default=-1)
    steps = [x for line in _assigning(forward) for x in line.targets if x.text in names]
    return [*forward[:at], forward[at]._replace(restarts=steps), *forward[at + 1 :]]
