"""The grammar of an expression. It is LALR, so a long sum needs no deep stack.

Lark makes the tables. They are followed here, which gives the order that the reader wants with no
tree in between, and spares start-up the import of Lark.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias
from zlib import crc32

import msgspec

from backprop_tui.language.advice import misplaced
from backprop_tui.language.tokens import Token
from backprop_tui.waiting import go_on

# From the loosest binding to the tightest. What reads two ways, like 1/2x, parses here, so that
# it can be refused afterwards with both readings.
_GRAMMAR = """
?start: test | test COMMA (test (COMMA test)* COMMA?)? -> series
?test: either | either IF either ELSE test -> choice
?either: both | either OR both -> logic
?both: denial | both AND denial -> logic
?denial: comparison | NOT denial
?comparison: sum | comparison COMPARE sum
?sum: product | sum SIGN product -> arithmetic
?product: signed | product (TIMES | OVER) signed -> arithmetic | product power -> adjacent
?signed: power | SIGN signed
?power: raised | raised CARET signed
?raised: atom | atom RAISE sum LOWER
?atom: (NUMBER | STRING | WORD) -> literal | NAME -> name | ROOT atom -> root
     | OPEN _items? CLOSE -> bracket | FUNCTION OPEN _items? CLOSE -> call
     | atom INDEX _items? CLOSE -> subscript | atom ATTRIBUTE -> attribute
     | atom METHOD OPEN _items? CLOSE -> method
_items: item | _items COMMA item | _items COMMA
?item: test | KEYWORD ASSIGN test -> keyword | TIMES test -> starred
     | test? COLON test? (COLON test?)? -> span | test FOR TARGET+ IN either -> comprehension
%declare IF ELSE OR AND NOT COMPARE SIGN TIMES OVER CARET RAISE LOWER FOR TARGET IN
%declare NUMBER STRING WORD NAME FUNCTION OPEN CLOSE COMMA ROOT
%declare INDEX ATTRIBUTE METHOD KEYWORD ASSIGN COLON
"""


class Comprehension(NamedTuple):
    """`item for targets in over`. Its item is read once for each turn."""

    item: Sequence[Item]
    targets: Sequence[Token]
    over: Sequence[Item]
    start: int


Item: TypeAlias = "Token | tuple[str, int] | Comprehension"


class _Tables(msgspec.Struct):
    moves: dict[int, dict[str, int]]
    """By state and by what comes next: the next state, or `~k` to apply rule k."""
    rules: list[tuple[str, int, str]]
    """What each makes, of how many symbols, and the reader's method: none if it only passes on."""
    first: int
    last: int


def _made() -> _Tables:
    from lark import Lark

    parser = Lark(_GRAMMAR, parser="lalr", lexer="basic")
    made, places = parser.parse_interactive("").parser_state.parse_conf, parser.rules
    moves = {
        state: {str(k): x if isinstance(x, int) else ~places.index(x) for k, (_, x) in row.items()}
        for state, row in made.states.items()
    }
    rules = []
    for rule in places:
        name, size = str(rule.origin.name), len(rule.expansion)
        rules.append((name, size, str(rule.alias or (name if size > 1 and name[0] != "_" else ""))))
    return _Tables(moves, rules, made.start_state, made.end_state)


@cache
def _tables() -> _Tables:
    """Making them would add a tenth to start-up, so they are kept with the bytecode."""
    kept = Path(__file__).with_name("__pycache__") / f"grammar.{crc32(_GRAMMAR.encode()):08x}.json"
    with suppress(OSError, ValueError):
        return msgspec.json.decode(kept.read_bytes(), type=_Tables)
    from backprop_tui.storage import write_atomically

    tables = _made()
    with suppress(OSError):
        if kept.parent.is_dir():
            write_atomically(kept, msgspec.json.encode(tables), 0o644)
    return tables


def postfix(text: str, body: Sequence[Token]) -> list[Item]:
    """The syntax tree of `body`, leaves first: tokens, and each rule with its number of parts."""
    moves, rules, first, last = msgspec.structs.astuple(_tables())
    found: list[Item] = []
    states, parts = [first], [0]  # with each state, how many trees in `found` led to it
    for at, token in enumerate([*body, Token("$END", "", 0, 0)]):
        if not at % 1024:
            go_on()
        while (move := moves[states[-1]].get(token.kind)) is not None and move < 0:
            made, size, method = rules[~move]
            if size > 1:
                parts[-size:] = [sum(parts[-size:])]
                del states[1 - size :]
            if method:
                repeats = method == "comprehension"
                found.append(_taken(found, parts[-1]) if repeats else (method, parts[-1]))
                parts[-1] = 1
            states[-1] = moves[states[-2]][made]
            if states[-1] == last and at == len(body):
                return found
        if move is None:
            break
        found.append(token)
        states.append(move)
        parts.append(1)
    raise misplaced(text, body, at)


def _taken(found: list[Item], parts: int) -> Comprehension:
    """The comprehension whose parts are the last trees of `found`. They are taken off it."""
    trees: list[list[Item]] = []
    for _ in range(parts):
        at, wanted = len(found), 1
        while wanted:
            item = found[at := at - 1]
            wanted += -1 if isinstance(item, Token | Comprehension) else item[1] - 1
        trees.insert(0, found[at:])
        del found[at:]
    first, _for, *targets, _in, over = trees
    start = min(part.start for part in first if isinstance(part, Token | Comprehension))
    return Comprehension(first, [x for (x,) in targets if isinstance(x, Token)], over, start)
