"""Small texts, and playgrounds on them."""

import random

from backprop_tui.scenario.files import from_tables
from tests.playground.playing import played

TINY = {"blocks": 1, "width": 8, "heads": 2, "batch": 8}
TINY_OPTIONS = [f"--set=text.{key}={value}" for key, value in TINY.items()]


def words(count, letters="abdeiklmnorst", seed=0, longest=7):
    chance = random.Random(seed)
    return ["".join(chance.choices(letters, k=chance.randint(2, longest))) for _ in range(count)]


def prose(lines=40, letters="abdeiklmnorst"):
    return "".join(" ".join(words(12, letters, seed)) + ".\n" for seed in range(lines))


def file_of(folder, text, name="own.txt"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def on_file(path, *lines, loss=None, **keys):
    tables = {"text": {"file": str(path), **({} if loss else TINY), **keys}}
    return played(from_tables(tables | ({"loss": loss} if loss else {})), *lines)
