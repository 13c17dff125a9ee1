"""The grammar of an expression. It is LALR, so a long sum needs no deep stack."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from zlib import crc32

from backprop_tui.language.advice import misplaced
from backprop_tui.language.tokens import Token
from backprop_tui.waiting import go_on

if TYPE_CHECKING:
    from lark import Lark, Tree
    from lark import Token as Terminal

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


@cache
def _parser() -> Lark:
    """Making the tables would add a tenth to start-up, so they are kept with the bytecode."""
    from lark import Lark, __version__

    version = crc32(f"{_GRAMMAR}{__version__}{sys.version}".encode())
    kept = Path(__file__).with_name("__pycache__") / f"grammar.{version:08x}.tables"
    with suppress(Exception), kept.open("rb") as file:  # a damaged pickle may raise anything
        return Lark.load(file)
    from backprop_tui.storage import write_atomically

    parser, tables = Lark(_GRAMMAR, parser="lalr", lexer="basic"), BytesIO()
    parser.save(tables)
    # Lark's own cache writes in place, where processes that start together would mix their tables.
    with suppress(OSError):
        if kept.parent.is_dir():
            write_atomically(kept, tables.getvalue(), 0o644)
    return parser


def postfix(text: str, body: Sequence[Token]) -> list[Item]:
    """The syntax tree of `body`, leaves first: tokens, and each rule with its number of parts."""
    from lark import Token as Terminal
    from lark import UnexpectedToken

    parser = _parser().parse_interactive("")
    for at, token in enumerate(body):
        go_on()
        try:
            parser.feed_token(Terminal(token.kind, at))
        except UnexpectedToken:
            raise misplaced(text, body, at) from None
    try:
        tree = parser.feed_token(Terminal("$END", ""))
    except UnexpectedToken:
        raise misplaced(text, body, len(body)) from None
    return _leaves_first(tree, body)


def _leaves_first(tree: Tree[Terminal] | Terminal, body: Sequence[Token]) -> list[Item]:
    waiting: list[Tree[Terminal] | Terminal] = [tree]
    found: list[Item] = []
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            found.append(body[item.value])
        elif item.data == "comprehension":
            first, _, *targets, _, over = (_leaves_first(part, body) for part in item.children)
            names = [token for (token,) in targets if isinstance(token, Token)]
            start = min(part.start for part in first if isinstance(part, Token | Comprehension))
            found.append(Comprehension(first, names, over, start))
        else:
            found.append((str(item.data), len(item.children)))
            waiting += item.children
    return found[::-1]
