"""The installed command, on a real pty."""

import os
import signal
import sys

import pytest

pytest.importorskip("termios")

from backprop_tui import open_scenario
from benchmarks.terminal import Terminal
from tests.tui.test_board import seen

COMMAND = [sys.executable, "-m", "backprop_tui", "bowl"]


def test_the_first_visit_is_welcomed_and_stray_bytes_do_no_harm():
    with Terminal(COMMAND, (80, 23), "none") as terminal:
        terminal.wait_for(r"New here\?.*c for the course", 60)
        for garbage in (b"\xff\xfe", b"\x1b[<;;M", b"\x1b[99999999999999u"):
            os.write(terminal._fd, garbage)
            terminal.read(quiet=0.3)
        terminal.send("s")
        terminal.wait_for("step 1 ", 30)
        cells = [cell for row in terminal.screen.buffer.values() for cell in row.values()]
        assert {cell.fg for cell in cells} | {cell.bg for cell in cells} == {"default"}
        terminal.resize(50, 15)
        terminal.wait_for(r"━ Loss over w1 and w2 ━+ v surface ━\n", 30)
        terminal.press("q")
        assert terminal.process.wait(30) == 0
    with Terminal(COMMAND[:-1], (80, 23)) as terminal:
        terminal.wait_for("step 0", 60)
        assert "New here" not in terminal.text and "c for the course" in terminal.text


@pytest.mark.parametrize("hangups", [signal.SIG_DFL, signal.SIG_IGN])
def test_it_exits_when_the_terminal_goes_away_in_mid_play(hangups):
    before = signal.signal(signal.SIGHUP, hangups)
    try:
        terminal = Terminal([*COMMAND, "--lr", "0.001"], (80, 23))
    finally:
        signal.signal(signal.SIGHUP, before)
    with terminal:
        terminal.wait_for("step 0", 60)
        terminal.send("space")
        terminal.wait_for(r"step [1-9]", 30)
        terminal.hang_up()
        assert terminal.process.wait(30) == 0


def cells(terminal):
    screen = terminal.screen
    return [[seen(screen.buffer[y][x]) for x in range(screen.columns)] for y in range(screen.lines)]


def until(terminal, condition):
    for _ in range(300):
        if condition():
            return
        terminal.read(quiet=0.1, limit=0.1)
    raise AssertionError(terminal.text)


def test_a_dialog_sends_only_its_box_and_leaves_nothing_behind():
    with Terminal(COMMAND, (120, 40)) as terminal:
        terminal.wait_for("q quit", 60)
        terminal.read(quiet=0.5)
        before = cells(terminal)
        terminal.send("l")
        sizes = []
        until(terminal, lambda: sizes.append(terminal.read().size) or "accepts" in terminal.text)
        assert sum(sizes) < 8000
        terminal.send("ctrl+c")
        for keys, words in (("o\r", "Such as"), ("\x03\x03mrosen", r"rosenbrock .*\n.*╰")):
            terminal.send(keys)
            terminal.wait_for(words, 30)
        terminal.send("ctrl+c")
        until(terminal, lambda: cells(terminal) == before)


def test_without_color_the_highlighted_row_and_the_cursor_are_in_reverse():
    def lit():
        lines = (sorted(line.items()) for line in terminal.screen.buffer.values())
        rows = ("".join(cell.data for _, cell in line if cell.reverse) for line in lines)
        return [row for row in rows if row]

    with Terminal(COMMAND, (80, 23), "none") as terminal:
        terminal.wait_for("q quit", 60)
        terminal.send("o\x1b[B")
        until(terminal, lambda: [row.split() for row in lit()] == [["lr", "‹", "0.9", "›"]])
        terminal.send("qe\x1b[D")
        until(terminal, lambda: lit() == [")"])


def test_long_work_shows_its_progress_and_escape_stops_it():
    slow = "+".join(f"sin({k}x)" for k in range(1, 1500))  # minutes, for a million steps
    with Terminal([*COMMAND[:-1], "--loss", slow], (80, 23)) as terminal:
        terminal.wait_for("q quit", 60)
        terminal.send(":step 1000000\r")
        terminal.wait_for(r"Working .* \d+%   esc stops$", 30)
        terminal.send("esc")
        terminal.wait_for(r"(?s)Stopped after [\d,]+ of 1,000,000 steps.*q quit", 30)
        terminal.send(":step 1000000\r")
        terminal.wait_for("esc stops", 30)
        terminal.hang_up()
        assert terminal.process.wait(30) == 0


def test_ctrl_z_suspends_and_the_screen_comes_back():
    with Terminal(COMMAND, (80, 23)) as terminal:
        terminal.wait_for("q quit", 60)
        terminal.send("o")
        terminal.wait_for("q closes", 30)
        terminal.send("ctrl+z")
        pid = terminal.process.pid
        until(terminal, lambda: os.waitpid(pid, os.WUNTRACED | os.WNOHANG)[0])
        terminal.read()
        terminal.screen.reset()
        os.kill(pid, signal.SIGCONT)
        terminal.wait_for(r"(?s)q closes.*q quit", 30)
        terminal.send("qs")
        terminal.wait_for("step 1 ", 30)


def test_frames_are_synchronized_once_the_terminal_offers_it_and_the_cursor_follows_typing():
    def sent(key, words):
        terminal.send(key)
        chunks = []
        for _ in range(300):
            chunks += terminal.read(0.1, 1).chunks
            if words in terminal.text:
                break
        return b"".join(chunk for _, chunk in chunks)

    def typed():
        cursor = terminal.screen.cursor
        return terminal.screen.display[cursor.y][: cursor.x]

    with Terminal(COMMAND, (80, 23)) as terminal:
        terminal.wait_for("q quit", 60)
        assert b"?2026h" not in sent("s", "step 1 ")
        os.write(terminal._fd, b"\x1b[?2026;2$y")
        terminal.read(quiet=0.3)
        frame = sent("s", "step 2 ")
        assert frame.startswith(b"\x1b[?2026h") and frame.endswith(b"\x1b[?2026l")
        terminal.send("l\x150.125\x1b[D")
        until(terminal, lambda: typed().endswith(" 0.12"))
        terminal.send("\x03e\x15w^2 + 7")
        until(terminal, lambda: typed().endswith(" w^2 + 7"))


@pytest.mark.parametrize(
    ("keys", "kept"),
    [("s s", False), ("e + 7 enter s s", True), ("e + 7 enter s s S enter", False)],
)
def test_leaving_keeps_an_edit_that_is_not_saved(keys, kept, tmp_path):
    home = tmp_path / "my home"
    with Terminal(COMMAND, env={"BACKPROP_TUI_HOME": str(home)}, cwd=tmp_path) as terminal:
        terminal.wait_for("step 0", 60)
        for key in (*keys.split(), "q"):
            terminal.press(key)
        assert terminal.process.wait(30) == 0
        terminal.read()
        files = list(home.glob("unsaved/*"))
        assert len(files) == kept == ("Your experiment is kept" in terminal.text)
    for path in files:
        again = open_scenario(path)
        assert again.steps == 2 and again.loss == pytest.approx(
            7 + open_scenario("bowl").run(2).loss
        )
