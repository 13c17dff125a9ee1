import gzip
import math
import random
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backprop_tui.data.text.corpus import corpus_of
from backprop_tui.data.text.reading import read_file
from backprop_tui.errors import InputError
from tests.cli.calling import answer, call, kinds
from tests.text.making import TINY_OPTIONS, file_of, prose, words


def spelt(corpus, part, name="y"):
    """Each window's characters that count."""
    letters = corpus.alphabet.letters
    return [
        "".join(letters[int(code)] for code in row[real == 1])
        for row, real in zip(part[name], part["real"], strict=True)
    ]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 20), st.sampled_from([0.05, 0.1, 0.5]))
def test_every_item_counts_once_and_none_is_on_both_sides(seed, context, share):
    items = words(150, "abc", seed, longest=5)  # so that many are repeated
    corpus = corpus_of("x", "\n".join(items), None, context, share, seed)
    train, test = (part.split() for part in (corpus.train, corpus.held_out))
    assert test and not set(train) & set(test)
    assert Counter(train + test) == Counter(items)
    for side, part in zip((train, test), corpus.columns, strict=True):
        rows = spelt(corpus, part)
        assert Counter("".join(rows)) == Counter("\n".join(side) + "\n")
        assert (part["X"][:, 1:] == part["y"][:, :-1]).all()
        if context > 5:
            assert Counter("".join(rows).split()) == Counter(side)
            assert (part["X"][:, 0] == 0).all()


@pytest.mark.parametrize("context", [1, 7, 32])
def test_no_held_out_character_of_running_text_is_trained_on_or_judged_twice(context):
    text = "".join(map(chr, range(0x4E00, 0x4E00 + 1000)))  # each tells its own place
    train, test = corpus_of("x", text, None, context, 0.1, 0).columns
    assert set(np.r_[train["X"].ravel(), train["y"].ravel()]) == set(range(900))
    assert test["X"].min() == 900 and (test["y"] == test["X"] + 1).all()
    assert len(set(test["y"].ravel())) == test["y"].size > 99 - context


def test_counted_pairs_agree_with_a_plain_count():
    corpus = corpus_of("x", "\n".join(words(400)), None, None, 0.1, 0)
    pairs = Counter(zip(corpus.train, corpus.train[1:], strict=False))
    firsts, size = Counter(corpus.train[:-1]), len(corpus.alphabet.letters)
    losses = [
        -math.log((pairs[a, b] + 1 / size) / (firsts[a] + 1))
        for a, b in zip(corpus.held_out, corpus.held_out[1:], strict=False)
    ]
    assert corpus.pair_loss(corpus.columns[1]) == pytest.approx(np.mean(losses))
    assert np.exp(corpus.pair_scores()).sum(1) == pytest.approx(1)


NAMES = "\n".join(words(80, "aéñöklmrs")) + "\n"


@pytest.mark.parametrize(
    "data",
    [
        NAMES.replace("\n", "\r\n").encode(),
        NAMES.replace("\n", "\r").encode(),
        NAMES.replace("\n", "  \n\n").encode(),
        NAMES.rstrip().encode("utf-8-sig"),
        NAMES.encode("utf-16"),
        unicodedata.normalize("NFD", NAMES).encode(),
    ],
    ids=["crlf", "cr", "spaced", "marked", "utf-16", "decomposed"],
)
def test_a_list_reads_alike_however_it_was_saved(tmp_path, data):
    text, notices = read_file(file_of(tmp_path, data))
    found, wanted = (corpus_of("x", x, None, None, 0.1, 0) for x in (text, NAMES))
    assert (found.alphabet, found.train, notices) == (wanted.alphabet, wanted.train, [])


def test_an_older_encoding_is_read_and_named(tmp_path):
    text = "Утром мы пошли к реке, а вечером долго читали книгу у окна и пили чай.\n" * 9
    found, (notice,) = read_file(file_of(tmp_path, text.encode("cp1251")))
    assert found == text and "1251" in notice


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "is empty"),
        (b" \n" * 500, "is empty"),
        (b"hello\n", "only 5 characters. A text needs at least 200 characters"),
        (b"a" * 500, "1 different character, and a model takes from 2"),
        (random.Random(0).randbytes(5000), "is not text"),
        (b"abc\0" * 100 + b"\0\0x", "is not text"),
        (gzip.compress(b"text" * 100), "is compressed"),
        (b"%PDF-1.7\n" + b"obj " * 100, "is a PDF"),
        ("".join(map(chr, range(0x4E00, 0x4E00 + 8001))).encode(), "from 2 to 8,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_text_to_learn_is_refused(tmp_path, data, said):
    result = call(["run", "--text", str(file_of(tmp_path, data))])
    assert result.exit_code == 2 and said in result.stderr and "own.txt" in result.stderr


@pytest.mark.parametrize("text", [NAMES, prose()], ids=["list", "prose"])
def test_a_text_that_is_given_as_a_program_is_pointed_to_its_option(tmp_path, text):
    assert "give it after --text" in call(["run", str(file_of(tmp_path, text))]).stderr
    summed = file_of(tmp_path, "(\n" + "x^2 +\n" * 12 + "1)")
    assert answer(["grad", str(summed), "--at", "x=1"])["loss"] == 13


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.txt").open("wb") as file:
        file.truncate(10_000_001)
    assert "over the limit of 10 MB" in call(["run", "--text", str(path)]).stderr


@pytest.mark.parametrize("copies", [1, 3])
def test_held_out_text_that_repeats_the_training_text_is_named(tmp_path, copies):
    path = file_of(tmp_path, prose(10) * copies)
    said = call(["run", "--text", str(path), "--steps=0", *TINY_OPTIONS]).stderr
    assert "running text" in said and ("100% of the held-out text repeats" in said) == (copies > 1)


def test_a_small_text_stops_at_its_best_held_out_loss(tmp_path):
    path = file_of(tmp_path, "\n".join(words(60)))
    result = answer(["run", "--text", str(path), "--lr=0.02", *TINY_OPTIONS])
    assert result["steps"] < 500
    later = answer(["run", "--text", str(path), "--lr=0.02", "--steps=500", *TINY_OPTIONS])
    assert result["metrics"]["test_loss"] < later["metrics"][
        "test_loss"
    ] and "overfitting" in kinds(later)


def test_a_few_repeated_lines_are_running_text_unless_a_list_is_asked_for():
    text = "yes\nno\n" * 100
    assert not corpus_of("few.txt", text, None, None, 0.1, 0).alphabet.listed
    with pytest.raises(InputError, match="only 2 different lines, and a list needs at least 10"):
        corpus_of("few.txt", text, "list", None, 0.1, 0)
