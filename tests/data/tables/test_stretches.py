"""Rows and numbers that are read in bulk come out as they do one by one."""

import random

import numpy as np
import pytest

from backprop_tui.data.tables import read_table, reader
from backprop_tui.data.tables.cells import SEPARATOR, read_cell, read_cells
from backprop_tui.errors import InputError

CELLS = [
    "",
    "NA",
    "North",
    '"a, b"',
    '"two\nlines"',
    '"say ""hi"""',
    " 7",
    "5'3\"",
    "é",
    "-",
    "1st",
]
LINES = ["", "# note", "Total|1|2", "North Total|1|2", "x|y|z", "--|--|--", "1|2", "1|2|3|", "||",
         "1|2|3|4", "Source: us||", "12 apples||", "Average|1|2", '1|"open|2']  # fmt: skip


def untidy_table(chance):
    width, odd = chance.choice([1, 2, 3, 3, 3]), chance.choice([0, 0.01, 0.1])
    lines = ["|".join("xyz"[:width])]
    for _ in range(chance.randint(5, 80)):
        cells = [f"{chance.gauss(0, 50):.{chance.randint(0, 2)}f}" for _ in range(width)]
        cells = [chance.choice(CELLS) if chance.random() < odd else cell for cell in cells]
        lines.append(chance.choice(LINES) if chance.random() < odd else "|".join(cells))
    text = chance.choice(["\n", "\n", "\r\n", "\r"]).join(lines + [""] * chance.randint(0, 2))
    return text.replace("|", chance.choice([",", ",", ";", "\t", " ", " \t", ", "]))


def outcome(path):
    try:
        table = read_table(path)
    except InputError as error:
        return str(error)
    cells = {name: list(column.cells()) for name, column in table.columns.items()}
    return cells, table.lines.tolist(), table.ragged, table.notes


@pytest.mark.parametrize("seed", range(4))
def test_a_table_reads_alike_however_it_is_cut_into_stretches(tmp_path, monkeypatch, seed):
    chance, path = random.Random(seed), tmp_path / "t.csv"
    for _ in range(25):
        path.write_bytes(untidy_table(chance).encode())
        whole = outcome(path)  # the first stretch is always read row by row
        with monkeypatch.context() as patch:
            patch.setattr(reader, "_STRETCH", chance.choice([1, 20, 100]))
            assert outcome(path) == whole, path.read_bytes()


def test_decimals_are_read_to_the_last_bit():
    chance = random.Random(0)
    for _ in range(300):
        sizes = [(chance.randint(-3, 8), chance.randint(0, 9)) for _ in range(8)]
        cells = [f"{chance.gauss(0, 10.0**size):.{decimals}f}" for size, decimals in sizes]
        cells += ["".join(chance.choices("0123456789-+.,e", k=chance.randint(0, 5))), "-0.0"]
        kinds, values, _ = read_cells(SEPARATOR.join(cells))
        singly = list(map(read_cell, cells))
        assert kinds.tolist() == [cell.kind for cell in singly], cells
        assert values.tobytes() == np.array([cell.value for cell in singly]).tobytes(), cells
