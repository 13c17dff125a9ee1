"""Class lists as registries and people write them."""

import pytest

from backprop_tui.errors import InputError
from backprop_tui.workshop.server.class_list import read_class_list


def read(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "class.csv").write_bytes(text.encode(encoding))
    return read_class_list(path)[0]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("name\nada\nNa\nNull\nMax\n", ["ada", "Na", "Null", "Max"]),
        ("Ada Lovelace\nSeán O’Neil\n李雷\n", ["Ada.Lovelace", "Seán.ONeil", "李雷"]),
        ('Student,Section\n"Lovelace, Ada K.",A\n"Born, Max",B\n', ["Ada.K.Lovelace", "Max.Born"]),
        (
            "Surname;First name\nLovelace;Ada\nde la Cruz;Juan\n",
            ["Ada.Lovelace", "Juan.de.la.Cruz"],
        ),
        ("Name\tE-mail\nAda L\tal@u.edu\nBo\tBo.Li@u.edu\n", ["al", "Bo.Li"]),
        ("Name,SIS Login ID,Email\nAda,al42,a@u.edu\nBo,bl7,b@u.edu\n", ["al42", "bl7"]),
        ("Name,Email,ID\nAda,al@u.edu,1\nBo Li,,2\n,,3\n", ["al", "Bo.Li", "3"]),
        ("Student ID,Group\n00123,A\n00124,B\n", ["00123", "00124"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names(tmp_path, text, names, encoding):
    assert [each.name for each in read(tmp_path, text, encoding)] == names


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,group\nAda Li,A\nada li,B\n", "line 3: ada.li is also on line 2"),
        ("name,group\nada,A\n,B\nbo,C\n", "line 3: the name is missing"),
        ("name,group\nada,A\n../x,B\n", "line 3: '../x' cannot be a name"),
        ("colour,size\nred,big\nblue,small\n", "no column is called username"),
    ],
)
def test_refusals(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)
