"""The parser's tables are kept on disk, which must never matter to a result."""

import random

import pytest
from lark import Lark, UnexpectedToken
from lark import Token as Terminal

from backprop_tui import storage
from backprop_tui.language import grammar
from backprop_tui.language.refusal import FormulaError
from backprop_tui.language.tokens import Token, tokens


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(grammar, "__file__", str(tmp_path / "grammar.py"))
    monkeypatch.setattr(grammar, "_tables", grammar._tables.__wrapped__)
    (tmp_path / "__pycache__").mkdir()
    return tmp_path / "__pycache__"


def check_parsing():
    found = [item[0] for item in grammar.postfix("2^x", list(tokens("2^x"))) if len(item) == 2]
    assert found == ["literal", "name", "power"]


def test_tables_are_reused_and_damaged_ones_replaced(folder):
    check_parsing()
    (kept,) = folder.iterdir()
    written = kept.stat().st_ino
    check_parsing()
    assert kept.stat().st_ino == written
    kept.write_bytes(kept.read_bytes()[:500])
    check_parsing()
    assert kept.stat().st_size > 500


def test_a_read_only_install_parses_in_silence(folder, monkeypatch, capfd):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(storage, "write_atomically", refuse)
    check_parsing()
    assert capfd.readouterr() == ("", "")
    assert list(folder.iterdir()) == []


def test_the_tables_are_followed_as_lark_follows_them():
    parser, rng = Lark(grammar._GRAMMAR, parser="lalr", lexer="basic"), random.Random(0)

    def leaves_first(tree):
        if isinstance(tree, str):
            return [tree.type]
        below = [item for part in tree.children for item in leaves_first(part)]
        return [*below, (tree.data, len(tree.children))]

    compared = 0
    for _ in range(300):
        lark, body = parser.parse_interactive(""), []
        try:
            while len(body) < 40 and not ("$END" in lark.choices() and rng.random() < 0.2):
                kinds = sorted({*filter(str.isupper, lark.choices())} - {"$END", "FOR"})
                kinds += [kind for kind in kinds if kind in ("NAME", "CLOSE", "LOWER")] * 6
                body.append(Token(rng.choice(kinds), "x", 0, 1))
                lark.feed_token(Terminal(body[-1].kind, ""))
            wanted = leaves_first(lark.feed_token(Terminal("$END", "")))
        except UnexpectedToken:
            with pytest.raises(FormulaError):
                grammar.postfix("x", body)
        else:
            assert [getattr(item, "kind", item) for item in grammar.postfix("x", body)] == wanted
            compared += 1
    assert 50 < compared < 300
