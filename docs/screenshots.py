"""Drive the real app on a pty, and write the pictures in this folder.

    .venv/bin/python -m docs.screenshots [NAME...]

It needs the `dev` extra, and the font DejaVu Sans Mono (Debian's fonts-dejavu-core).
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.picture import draw
from benchmarks.terminal import Terminal, play

SIZE = (120, 36)
SHOTS = {
    "screenshot": ("two-units", "- - - - - s*4 3 n*10"),
    "lesson": ("learn momentum", "N N N N o right q s*15"),
    "network": ("circle", "space wait:4 space b"),
}
"""For each picture, the command's arguments and the keys to press."""


def shoot(name):
    arguments, keys = SHOTS[name]
    command = [sys.executable, "-m", "backprop_tui", *arguments.split()]
    with (
        tempfile.TemporaryDirectory() as folder,
        Terminal(command, SIZE, env={"BACKPROP_TUI_HOME": folder, "COLORFGBG": "15;0"}) as terminal,
    ):
        terminal.wait_for(r"step \d")
        play(terminal, f"wait:0.5 {keys} wait:1")
        picture = draw(terminal.screen)
    path = Path(__file__).with_name(f"{name}.png")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
    print(f"{path}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SHOTS):
        sys.exit(f"There is no picture {min(unknown)}. Choose from: {', '.join(SHOTS)}")
    for name in sys.argv[1:] or SHOTS:
        shoot(name)
