"""Letters keep their combining marks, on a canvas and in a real terminal."""

import random
import shutil
import subprocess
import time

import pytest

from backprop_tui.tui.board import difference
from backprop_tui.views.canvas import Canvas, shorten
from backprop_tui.views.glyphs import FIRST_MARKED, cell_len
from backprop_tui.views.palette import Palette
from backprop_tui.views.prose import wrap

# The widths are those of glibc's wcswidth.
WORDS = {"राम": 3, "रीमा": 4, "x̄": 1, "प्रिया": 5, "Jose\u0301": 4, "น้ำ": 2, "体重": 4, "عَلِي": 3}


def drawn(text, width=12):
    canvas = Canvas(width, 1)
    canvas.put(0, 0, text)
    canvas.mend()
    return canvas


@pytest.mark.parametrize("word", WORDS)
def test_a_word_keeps_its_marks_and_its_width(word):
    assert str(drawn(word)) == word
    assert cell_len(word) == WORDS[word] == Canvas(12, 1).put(0, 0, word)


def test_no_cut_parts_a_letter_from_its_mark():
    assert [shorten("रीमा!", width) for width in (5, 4, 3, 2)] == ["रीमा!", "री…", "री…", "…"]
    assert str(drawn("रीमा", 3)) == "री"
    chance = random.Random(0)
    for width in range(2, 12):
        word = "".join(chance.choices(list(WORDS), k=8))
        lines = ["".join(text for text, _ in line) for line in wrap([word], width)]
        assert "".join(str(drawn(line, width)) for line in lines) == word


def test_a_mark_with_no_letter_a_heap_of_marks_and_a_forged_code():
    assert str(drawn("\u0304")) == "◌\u0304"
    assert str(drawn("x" + "\u0304" * 500 + "y")) == "x" + "\u0304" * 6 + "y"
    assert str(drawn(chr(FIRST_MARKED))) == "\ufffd"


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_tmux_shows_what_was_drawn(tmp_path):
    shown, sent = Canvas(20, len(WORDS)), ""
    for words in (reversed(WORDS), WORDS):
        canvas = Canvas(20, len(WORDS))
        for y, word in enumerate(words):
            canvas.put(0, y, f"{word}|")
            canvas.put(10, y, "end")
        sent, shown = sent + difference(shown, canvas, Palette()), canvas
    (tmp_path / "sent").write_text(sent, "utf-8")
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", "socket"]
    subprocess.run([*tmux, "new", "-d", "cat sent; sleep 30"], cwd=tmp_path, check=True)
    try:
        for _ in range(200):
            pane = subprocess.check_output([*tmux, "capture-pane", "-p"], cwd=tmp_path).decode()
            if pane.strip() == str(shown):
                break
            time.sleep(0.05)
        assert pane.strip() == str(shown)
    finally:
        subprocess.run([*tmux, "kill-server"], cwd=tmp_path, check=False)
