"""Drive the real app on a pty, and write the animation at the top of the README.

    .venv/bin/python -m docs.animation

It needs what `docs.screenshots` needs.
"""

import sys
import tempfile
from pathlib import Path

from backprop_tui.figures.gif import gif
from benchmarks.picture import draw
from benchmarks.terminal import Terminal, play

SIZE = (100, 32)
ARGUMENTS = ["rosenbrock"]
SCENES = [
    ("3", 1, 900),
    ("n", 8, 450),
    ("R ctrl+u type:momentum space type:adam:0.2 enter y", 1, 900),
    ("s", 6, 140),
    ("s*9", 24, 90),
    ("", 1, 900),
    (": type:show space type:surface enter z", 1, 600),
    ("right", 5, 260),
    ("", 1, 1200),
]
"""The keys before a frame, how many such frames there are, and the milliseconds of each."""


def record():
    command = [sys.executable, "-m", "backprop_tui", *ARGUMENTS]
    with (
        tempfile.TemporaryDirectory() as folder,
        Terminal(command, SIZE, env={"BACKPROP_TUI_HOME": folder, "COLORFGBG": "15;0"}) as terminal,
    ):
        terminal.wait_for(r"step \d")
        for keys, frames, milliseconds in SCENES:
            for _ in range(frames):
                play(terminal, f"{keys} wait:0.3")
                yield draw(terminal.screen), milliseconds


if __name__ == "__main__":
    path = Path(__file__).with_suffix(".gif")
    path.write_bytes(gif(*zip(*record(), strict=True)))
    print(f"{path}: {path.stat().st_size // 1000} kB")
