"""Tokens, grouped into statements and blocks: what each assigns to, and its expression."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from backprop_tui.language.gradient_names import AnyName, subject
from backprop_tui.language.pasted import tidied
from backprop_tui.language.refusal import DEEPEST_BLOCKS, DEEPEST_BRACKETS, FormulaError
from backprop_tui.language.tokens import Token, outside, spelled

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_UNFINISHED = frozenset({"SIGN", "TIMES", "OVER", "CARET", "ASSIGN", "COMPARE"})


class Statement(NamedTuple):
    """`targets[key] assign body`, of which all but the body may be missing; or a block."""

    body: Sequence[Token]
    """The expression: the value, what a `for` goes over, or the condition of an `if`."""
    targets: Sequence[Token] = ()
    arguments: Sequence[Token] = ()
    """Of a `def`. On a plain statement, the inputs that `f(x, y) = …` lists."""
    assign: Token | None = None
    key: Sequence[Token] = ()
    """The whole of `p[0]`, where an entry is assigned."""
    kind: Literal["plain", "def", "for", "if", "return", "leave"] = "plain"
    block: Sequence[Statement] = ()
    otherwise: Sequence[Statement] = ()
    """The `else` of an `if`. For a `def`, an assignment of each default."""
    word: Token | None = None
    """`break` or `continue`. For the counter of a training loop, what the loop went over."""
    steps: Sequence[Token] = ()
    """On the first statement of a training loop, the names that the loop steps."""
    restarts: Sequence[Token] = ()
    """The weights that start at the values they have here, however those were come by."""
    measures: Token | None = None
    """On the statement that ends that loop's forward pass, its loss."""

    @property
    def appends(self) -> bool:
        """Whether it is `name.append(…)`."""
        return spelled(self.body[1:3]) == ".append"

    @property
    def begins_turn(self) -> bool:
        """Whether it gives the counter of a training loop its first item."""
        return self.kind == "plain" and self.word is not None

    @property
    def adds_at(self) -> bool:
        """Whether it is `np.add.at(…)`: a `+=` that counts a repeated position each time."""
        return bool(self.key and self.assign and self.assign.start < self.key[0].start)


class _Line(NamedTuple):
    tokens: list[Token]
    row: int
    """Where its line of the text starts."""
    indent: int


def statements(
    text: str,
    tokens: Iterable[Token],
    given: Collection[str] = (),
    arranged: Callable[[list[Statement]], list[Statement]] = list,
) -> list[Statement]:
    """The statements of a program. Never raises: what is malformed stays in a body."""
    lines, row, indent, end = [], 0, 0, 0
    for line in tidied(list(_lines(tokens)), given):
        before = (text[end : line[0].start] + ".").splitlines()
        if len(before) > 1 or not end:
            margin = before[-1].expandtabs()
            row, indent = line[0].start, len(margin) - len(margin.lstrip())
        lines.append(_Line(line, row, indent))
        end = line[-1].end
    valued = {*given, *(line.tokens[0].text for line in lines if _assigns(line.tokens) == 1)}
    found = arranged(_block(lines[::-1], -1, valued, 0))
    pairs = (pair for line in lines for pair in itertools.pairwise(line.tokens))
    calls = [name.text for name, opener in pairs if opener.text == "("]
    last = _before_gradients(found)
    return [part for each in found for part in _unless_called(each, calls, each is last, given)]


def _before_gradients(found: Sequence[Statement]) -> Statement | None:
    """The last statement; or the last `def`, if gradients follow it to the end."""
    at = max((k for k, each in enumerate(found) if each.kind == "def"), default=len(found))
    ends = [found[at + 1], list(every(found[-1:]))[-1]] if found[at + 1 :] else []
    if ends and all(each.targets and subject(each.targets[0].text, AnyName()) for each in ends):
        words = {token.text for each in every([found[at]]) for token in each.body}
        if subject(ends[1].targets[0].text, words):
            return found[at]
    return found[-1] if found else None


def every(block: Iterable[Statement]) -> Iterator[Statement]:
    """Each statement, and each one inside it."""
    for statement in block:
        yield statement
        yield from every([*statement.otherwise, *statement.block])


def uses_numpy(block: Iterable[Statement]) -> bool:
    words = (token.text for line in every(block) for token in (*line.key, *line.body))
    return any(word.startswith(("np.", "numpy.")) for word in words)


def _unless_called(
    statement: Statement, calls: Sequence[str], last: bool, given: Collection[str]
) -> list[Statement]:
    """A function that nothing calls may be the program itself, with its arguments as inputs."""
    if statement.kind != "def" or not statement.block:
        return [statement]
    name, short = statement.targets[0], statement.assign is not None
    if not (last or short) or calls.count(name.text) > (not statement.body):
        return [statement]
    defaults = [each for each in statement.otherwise if each.targets[0].text not in given]
    written = {each.targets[0].text for each in defaults}
    block = [*defaults, *statement.block]
    if block[-1].kind == "return":
        targets = [name] if short and name.text != "lambda" else []
        block[-1] = Statement(block[-1].body, targets, (), statement.assign if targets else None)
    listed = [token for token in statement.arguments if token.text not in written]
    if block[0].kind != "plain":
        return block
    return [block[0]._replace(arguments=listed), *block[1:]]


def _lines(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """A line goes on inside brackets, and after an operator."""
    line: list[Token] = []
    depth = 0
    for token in tokens:
        if token.kind != "BREAK":
            depth += (token.kind == "OPEN") - (token.kind == "CLOSE")
            line.append(token)
        elif line and (token.text == ";" or (depth <= 0 and _is_finished(line))):
            yield line
            line, depth = [], 0
    if line:
        yield line


def _is_finished(line: Sequence[Token]) -> bool:
    return line[-1].kind not in _UNFINISHED or spelled(line[-2:]) == "import*"


def _assigns(line: Sequence[Token]) -> int:
    """Where the line's `=` stands; 0 if it has none."""
    if len(line) > 1 and line[1].kind == "ASSIGN":
        return 1
    return next(iter(outside(line, "ASSIGN")), 0)


def _block(
    waiting: list[_Line], outer: int, valued: Collection[str], depth: int
) -> list[Statement]:
    """Take the lines that are indented past `outer` off the end of `waiting`."""
    found: list[Statement] = []
    while waiting and waiting[-1].indent > outer:
        line, row, indent = waiting.pop()
        colon = next(iter(outside(line, "COLON")), 0)
        header = _header(line[:colon]) if colon and depth < DEEPEST_BLOCKS else None
        if header is None:
            found += [] if _is_alone(line, "pass", valued) else [_statement(line, valued)]
            continue
        if rest := line[colon + 1 :]:
            waiting.append(_Line(rest, row, indent))
        _indent_block(waiting, row, indent, header.kind == "def" and not rest)
        has_lines = bool(waiting) and waiting[-1].indent > indent
        header = header._replace(block=_block(waiting, indent, valued, depth + 1))
        if header.kind == "for" and has_lines and not header.block:
            continue
        if line[0].text not in ("elif", "else"):
            found.append(header)
        elif found and found[-1].kind == "if" and depth + len(list(every(found[-1:]))) < 200:
            found[-1] = _with_else(found[-1], [header] if header.body else header.block)
        else:
            found.append(Statement(line))
    return [each for each in found if each.kind != "if" or each.block or each.otherwise]  # prints


def _indent_block(waiting: list[_Line], row: int, indent: int, function: bool) -> None:
    """The rest of a header's line is its block. So is a function that lost its indentation."""
    flat = function and waiting and waiting[-1].indent <= indent
    for at in reversed(range(len(waiting))):
        if waiting[at].row != row and not flat:
            break
        waiting[at] = waiting[at]._replace(indent=indent + 1)
        flat = flat and waiting[at].tokens[0].text != "return"


def _with_else(choice: Statement, block: Sequence[Statement]) -> Statement:
    if choice.otherwise and choice.otherwise[0].kind == "if":
        block = [_with_else(choice.otherwise[0], block)]
    return choice._replace(otherwise=block)


def _header(line: Sequence[Token]) -> Statement | None:
    """What a line that goes up to a colon opens, if it is a line of Python."""
    words = [token.text for token in line]
    if words[0] == "def" and words[2:3] == ["("] and line[1].kind == "NAME":
        closed = next(iter(outside(line, "CLOSE")), 0)
        return _function(line[1], line[3:closed]) if closed else None
    if words[0] == "for" and "in" in words[2:-1]:
        at = words.index("in", 2)
        return (
            Statement(line[at + 1 :], names, kind="for") if (names := _names(line[1:at])) else None
        )
    if (words[0] in ("if", "elif") and words[1:]) or words == ["else"]:
        return Statement(line[1:], kind="if")
    return None


def _function(name: Token, listed: Sequence[Token]) -> Statement | None:
    commas = [-1, *outside(listed, "COMMA"), len(listed)]
    items = [item for a, b in itertools.pairwise(commas) if (item := listed[a + 1 : b])]
    items = [item for item in items if item[0].text != "self"]
    for first, *rest in items:
        if first.kind != "NAME" or (rest and rest[0].text not in ("=", ":")):
            return None
    defaults = [Statement(x[at + 1 :], x[:1], (), x[at]) for x in items if (at := _assigns(x))]
    return Statement((), [name], [item[0] for item in items], kind="def", otherwise=defaults)


def _returns(line: Sequence[Token]) -> bool:
    """`return -x` is Python, but in `return - x` it is a name, such as a table's column."""
    if len(line) < 2 or line[0].text != "return":
        return False
    if line[1].kind == "SIGN" and len(line) > 2:
        return line[0].end < line[1].start and line[1].end == line[2].start
    return line[1].kind not in _UNFINISHED


def _names(tokens: Sequence[Token]) -> Sequence[Token]:
    """The names of `a, b` or `(a, b)`; none if it is anything else."""
    tokens = tokens[1:-1] if tokens and tokens[0].text + tokens[-1].text == "()" else tokens
    plain = all(token.kind == ("COMMA" if i % 2 else "NAME") for i, token in enumerate(tokens))
    return tokens[::2] if plain else ()


def _is_alone(line: Sequence[Token], word: str, valued: Collection[str]) -> bool:
    return len(line) == 1 and line[0].text == word and word not in valued


def _statement(line: Sequence[Token], valued: Collection[str]) -> Statement:
    if _is_alone(line, "break", valued) or _is_alone(line, "continue", valued):
        return Statement((), kind="leave", word=line[0])
    if _returns(line) and "return" not in valued:
        return Statement(line[1:], kind="return")
    at = _assigns(line)
    left, sign, body = line[:at], line[at], line[at + 1 :] if at else line
    colon = next(iter(outside(body, "COLON")), 0)
    if colon and body[0].text == "lambda" and at < 2 and (names := _names(body[1:colon])):
        block = [Statement(body[colon + 1 :], kind="return")]
        return Statement(body[:1], line[:1], names, sign, kind="def", block=block)
    if not at or "." in line[0].text:
        return Statement(line)
    if (names := _names(left)) and (sign.text == "=" or at == 1):
        return Statement(body, names, (), sign)
    closes = outside(left, "CLOSE")
    if line[0].kind == "NAME" and at > 3 and closes[-1:] == [at - 1]:
        if all(left[k + 1].text == "[" for k in (0, *closes[:-1])):
            return Statement(body, line[:1], (), sign, left)
        if len(closes) == 1 and sign.text == "=" and (names := _names(left[1:])):
            block = [Statement(body, kind="return")]
            return Statement((), line[:1], names, sign, kind="def", block=block)
    return Statement(line)


def check_brackets(text: str, body: Sequence[Token]) -> None:
    """Refuse brackets that do not pair up, or that nest past the limit."""
    opened: list[Token] = []
    for token in body:
        message = ""
        if token.kind == "OPEN":
            opened.append(token)
            if len(opened) > DEEPEST_BRACKETS:
                message = (
                    f"Brackets nest past the limit of {DEEPEST_BRACKETS} deep. "
                    "Name an inner part in a statement of its own."
                )
        elif token.kind == "CLOSE":
            if not opened:
                message = (
                    f"This {token.text} closes nothing. Remove it, or add its opening bracket."
                )
            elif token.text != _CLOSERS[opener := opened.pop().text]:
                message = (
                    f"This {token.text} does not match the {opener}. Write {_CLOSERS[opener]}."
                )
        if message:
            raise FormulaError(message, text, token.start, token.end)
    if opened:
        last = opened[-1]
        message = f"This {last.text} is never closed. Add a {_CLOSERS[last.text]}."
        raise FormulaError(message, text, last.start, last.end)
