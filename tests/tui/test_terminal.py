"""The installed command, on a real pty."""

import os
import signal
import sys

import pytest

pytest.importorskip("termios")

from benchmarks.terminal import Terminal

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
        terminal.wait_for(r"━ Loss over w1 and w2 ━+\n", 30)
        terminal.press("q")
        assert terminal.process.wait(30) == 0
    with Terminal(COMMAND, (80, 23)) as terminal:
        terminal.wait_for("step 0", 60)
        assert "New here" not in terminal.text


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
