import csv
import os
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backprop_tui.data.tables import numeric_columns, read_table
from backprop_tui.data.tables.cells import SEPARATOR, read_cell, read_cells
from backprop_tui.errors import InputError
from backprop_tui.waiting import waited_for

X, Y = [1.5, 2, 3], [10, -20, 3000.25]
ROWS = "1.5,10\n2,-20\n3,3000.25\n"


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n" + ROWS,
        "x,y\r" + ROWS.replace("\n", "\r"),
        "X , Y\r\n" + ROWS.replace("\n", "\r\n").replace(",", " , "),
        "x;y\n1,5;10\n2;−20\n3;3.000,25\n",
        "x\ty\n1,5\t10\n2\t-20\n3\t3\xa0000,25",
        "sep=|\nx|y\n1.5|10\n2|(20)\n3|3'000.25\n",
        '"x","y"\n"1.5","$10"\n"2","-$20"\n"3","$3,000.25"\n',
        "# x y\n1.5e+00 10\n2 -20\n3 3000.25\n",
        "x    y\n1.5  10\n  2  -20  \n3    3000.25\n",
        "Trips, by week\n\nx,y\n" + ROWS,
        "Trips\nAuthor,Ann\nYear,2024\n\nx,y\n" + ROWS,
        "Trips;;\n;;\n;x;y\n;1,5;10\n;;\n;2;-20\n;3;3000,25\n",
        "Year,2024\nname,x,y\na,1.5,10\nb,2,-20\nc,3,3000.25\n",
        "x,y\n(mi),(km)\n" + ROWS,
        "x,y\nmi,km\n" + ROWS,
        *(
            f"x,y\n{units}\n" + ROWS
            for units in ["seconds,meters", "V,mA", "m²,m/s^2", "\n(s),(m)"]
        ),
        *(f"{title}\nx,y\n" + ROWS for title in ["Report,2024,3", "2024,03", "Gain,1.5,2.5\n"]),
        "|x|y|\n|--:|:-:|\n|1.5|10|\n|2|-20|\n|3|3000.25|\n",
        "x;y\n1.5;$ 10\n2;$ (20.00)\n3;$3,000.25\n",
        "n,x,y\na,1.5,10\nb,2,-20\nc,3,3000.25\nMean,2.2,997\nSD,0.8,1735\nMax,3,3000.25\n",
        "n,x,y\nAnn,1.5,10\nBo,2,-20\nMax,3,3000.25\n",
        "n,x,y\nND,1.5,10\nNE,2,-20\nSD,3,3000.25\n",
        "n,x,y\na,1.5,10\na,2,-20\na Total,3.5,-10\nColgate Total,3,3000.25\n",
        "x,y\n=====,-----\n" + ROWS,
        "x,y,\n" + ROWS.replace("\n", ",\n"),
        "x,y\n" + ROWS.replace("\n", ",\n"),
        ",x,y\n0,1.5,10\n1,2,-20\n2,3,3000.25\n",
        "x,y\n1.5,10\n\ufeffX,Y\n2,-20\n# checked, twice\n3,3000.25\n",
        "x,y\n" + ROWS + "Total,2990.25\n\nSource: a survey, by post\n\x1a",
        "n,x,y\na,1.5,10\nb,2,-20\nc,3,3000.25\nTotal,6.5,2990.25\nAverage,2.2,997\n",
        'x,y,notes\n1.5,10,"two\nlines"\n2,-20\n3,3000.25,wet, windy\n',
        "x,y,other\n1.5,10,1\n2,-20,oops\n3,3000.25,3\n",
        "x,y\n1.5,10\nNA,1\n2,-20\n7,\n8\n#N/A,?\n3,3000.25\n",
    ],
)
def test_the_same_table_saved_in_many_ways(read, text):
    values, *_ = numeric_columns(read(text), ["x", "y"])
    assert (values["x"].tolist(), values["y"].tolist()) == (X, Y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Größe", "t °C", "µ", "€", "a–b"])
def test_encodings_of_tiny_files(read, name, encoding):
    table = read(f"{name};y\n1\xa0234;£2\n", encoding)
    assert table.names == (name, "y")
    assert table.numbers(name).tolist() == [1234]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,1\n950,2\n", [1.234, 950]),
        ("x;y\n1.234;0,5\n950;2\n", [1234, 950]),
        ("x;y\n1,234;0,5\n950;2\n", [1.234, 950]),
        ('x,y\n"1,234",1\n0.5,2\n', [1234, 0.5]),
        ("x;y\n1.234;1\n1.234.567;2\n", [1234, 1234567]),
        ("x;y\n0,125;1\n1,234;2\n", [0.125, 1.234]),
        ('x,y\n"12,34,567",1\n１２,2\n', [1234567, 12]),
        ("x,y\n50%,1\n0,2\n12.5 %,3\n", [0.5, 0, 0.125]),
        ("x,y\n $ -  ,1\n$5,2\n", [0, 5]),
        ("```\nx\n(cm)\n1\n2\n```\n", [1, 2]),
        ("x,y\nTRUE,1\nfalse,2\n", [1, 0]),
        ("x,y\n1,2\n−9,3\n", [1, -9]),
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ("x\n1\n2\n3,5\n", [1, 2, 3.5]),
        ("My trips, 2024\nx\n1 234\n2 345\nSource: me\n", [1234, 2345]),
        ("Title\nx,y\n1,5\n2,5\n", [1, 2]),
        ("0,1,x\n5,6,7\n8,9,10\n", [7, 10]),
        ("q,x\ngood,1\naverage,2\npoor,3\naverage,4\n", [1, 2, 3, 4]),
    ],
)
def test_numbers(read, text, expected):
    assert read(text).numbers("x").tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y\n1;1\n1.234;2\n", r'line 3, column "x": "1.234" could be 1.234 or 1234.*1\.2340'),
        ('x,y\n"1,234",1\n', "line 2.*could be 1.234 or 1234.*1,2340"),
        ("x;y\n1.5;1\n2,5;1\n1,234;1\n", "line 4.*both decimal points and decimal commas"),
        ("x,y\n1,2\n\nabc,3\n4,5\n", 'line 4, column "x": "abc" is not a number'),
        ("x,y\nabc,3\n4,5\n6,7\n", 'line 2, column "x": "abc"'),
        *(
            (f"x;y\n1;2\n{cell};3\n4;5\n", "line 3.*not a number")
            for cell in ["inf", "1e999", "1_000", "10²", "1.2.2024", "1 2", "5k", "--1", "5'"]
        ),
        ("x,y\n<1,<1\n4,5\n6,7\n", 'line 2, column "x": "<1"'),
        ("x,y\nn.d.,n.d.\n4,5\n6,7\n", 'line 2, column "x": "n.d."'),
        ("x\ninf\n4\n6\n", 'line 2, column "x": "inf"'),
        ("x\nabout 10.5\n4\n6\n", 'line 2, column "x": "about'),
        ("x,note\n900,\n1,200,\n800,ok\n", 'line 3: "1,200," has 3 cells'),
        ("x,y\n5%,1\n5,2\n", "line 3.*unit"),
        ("x,y\n$5,1\n€5,2\n", "line 3.*unit"),
        ("x,y\n1,2\n1,5,2\n3,4\n", 'line 3: "1,5,2" has 3 cells.*2 columns'),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 2.*4 cells"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "line 3.*2 cells"),
        ('x,n\n1,a\n2,"b\n3,c\n4,"d\n5,e\n', "line 3: a quote"),
        ("x,y\n,1\n,2\n", '"x" is empty'),
        ("x,x\n1,2\n", "could mean"),
        ("xs,y\n1,2\n", "Did you mean xs"),
        ("x,y\n", "no rows"),
        ("\n \n", "is empty"),
        (b"PK\x03\x04\x14\0", "workbook"),
        (b"x\0,\0y\0\n\0", "not text"),
    ],
)
def test_refusals_say_where_and_what(read, text, message):
    with pytest.raises(InputError, match=message):
        numeric_columns(read(text), ["x"])


def test_all_that_is_left_out_is_reported(read):
    table = read("Trips\nx,y\n1,2\n,3\nx,y\n4,NA\n5,6\nTotal,11\n")
    assert numeric_columns(table, ["x", "y"])[1] == [
        "Skipped 1 line above the data (line 1).",
        "Skipped 1 repeated header (line 5).",
        "Skipped 1 summary row (line 8).",
        'Dropped 2 of 4 rows with a missing value in "x" or "y" (lines 4, 6).',
    ]
    assert read("x,y\n-,-\n1,2\n").notes == ("Skipped 1 divider (line 2).",)
    assert "Line 6 is the sum" in numeric_columns(read("x\n1\n5\n2\n9\n17\n"), ["x"])[1][0]


def test_no_header(read):
    table = read("5.1,3.5,setosa\n4.9,3,virginica\n")
    assert table.numbers("column_1").tolist() == [5.1, 4.9]
    assert table.texts("column3").tolist() == ["setosa", "virginica"]
    assert "no header" in table.notes[0]


def test_find(read):
    table = read("Trip  Miles,Fuel (l),a,A,t (s),t (min)\n1,2,3,4,5,6\n")
    asked = ["trip_miles", "TRIPMILES", "fuel", "fuel_l", "a", "A", "t_s", "w", "_"]
    found = ["Trip Miles", "Trip Miles", "Fuel (l)", "Fuel (l)", "a", "A", "t (s)", None, None]
    assert [table.find(name) for name in asked] == found
    with pytest.raises(InputError, match=r't \(s\)" or "t \(min'):
        table.find("t")


def test_text_and_categories(read):
    table = read("pool,doors,x\n" + "None,2,1\n big ,4,2\nNA,5more,3\n,2,4\n" * 3 + "big,2,oops\n")
    assert [table.is_numeric(name) for name in table.names] == [False, False, True]
    assert table.texts("pool")[:4].tolist() == ["None", "big", "", ""]
    assert read("size,kind\nbig,a b\nsmall,c\n").texts("kind").tolist() == ["a b", "c"]
    assert read("k,x\ncaf\xe9,1\ncafe\u0301,2\n").texts("k").tolist() == ["caf\xe9"] * 2
    assert read("kind\nred fox\nowl\nelk, old\nbat\n").rows == 4


def test_what_is_not_a_small_file_is_refused_unread(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "big").open("wb") as file:
        file.truncate(150_000_001)
    for name, message in [("pipe", "pipe"), ("big", "150 MB"), (".", "folder"), ("no", "Cannot")]:
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)


def test_a_long_table_keeps_its_order_lines_and_progress(read):
    shares = []
    rows = "".join(f"{n};{n % 900 + 1},125\n" for n in range(50_000))
    with waited_for(lambda share: not shares.append(share)):
        table = read("x;y\n" + rows + "oops;0,5\n")
    assert table.numbers("y")[:-1].tolist() == [n % 900 + 1.125 for n in range(50_000)]
    assert len(shares) > 2
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(InputError, match="line 50,002"):
        table.numbers("x")


@pytest.mark.parametrize("seed", range(60))
def test_what_the_csv_module_writes_reads_back(tmp_path, seed):
    rng = random.Random(seed)
    mark, columns = rng.choice(".,"), rng.randint(1, 4)
    numbers = [[round(rng.gauss(0, 500), 2) for _ in range(columns)] for _ in range(seed % 7 + 1)]
    labels = [rng.choice(["a,b", "c;d", 'e"f', "g h", "i|j"]) for _ in numbers]
    with (tmp_path / "t.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=rng.choice(",;\t|"))
        writer.writerows([["A title"], []] * rng.randint(0, 1) + [["label", *"wxyz"[:columns]]])
        for label, row in zip(labels, numbers, strict=True):
            writer.writerow([label, *(str(value).replace(".", mark) for value in row)])
    table = read_table(tmp_path / "t.csv")
    assert np.transpose([table.numbers(name) for name in "wxyz"[:columns]]).tolist() == numbers
    assert table.texts("label").tolist() == labels


def test_the_fast_path_agrees_with_the_general_one():
    rng = random.Random(0)
    for _ in range(5000):
        text = "".join(rng.choices("0011259.,e-+", k=rng.randint(0, 7)))
        kinds, values, _ = read_cells("7" + SEPARATOR + text)
        cell = read_cell(text)
        assert (kinds[1], str(values[1])) == (cell.kind, str(cell.value)), text


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*',,;\t "\n\n\r#%=(\ufeff', "x", "1", "2.5", "total", "mean"])))
def test_any_text_is_read_or_refused(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(parts).encode())
    try:
        table = read_table(path)
        for name in table.names:
            assert len(table.texts(name)) == len(table.numbers(name)) == table.rows > 0
    except InputError as error:
        assert "any.csv" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        'x  y\tname\n1.5  10\t"a b"\n2   -20\t"c"\n3  3000.25\t"d e f"\n',
        "x y\n1.5 10\n2\t-20\n3 3000.25\n",
        "  \t x   y\nfirst\t1.5  10\nsecond \t\t2  -20\nthird\t3  3000.25\n",
        '"x" "y"\n"1" 1.5 10\n"2" 2 -20\n"3" 3 3000.25\n',
        "x,y\nAnn,1.5,10\nBo,2,-20\nCy,3,3000.25\n",
        "at\tx\ty\n4 5\t1.5\t10\n6 7\t2\t-20\n8 9\t3\t3 000.25\n",
        "Gain,1,2\n" * 9 + "a,b,x,y\n" + "".join(f"0,0,{row}\n" for row in ROWS.split()),
        "x,y\n1.5 kg,10°C\nNA,\n2 kg,-20°C\n3kg,3000.25°C\n",
        b"\xef\xbb\xbfx,y,z\n1.5,10,caf\xe9\n2,-20,a\n3,3000.25,b\n",
    ],
)
def test_tables_as_programs_and_hands_write_them(read, text):
    values, *_ = numeric_columns(read(text), ["x", "y"])
    assert (values["x"].tolist(), values["y"].tolist()) == (X, Y)


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("Place,2000,2001\n", ("Place", "2000", "2001")),
        ("Source,Us\nUpdated,2020-01-01\n\nPlace,2010,1990,\n", ("Place", "2010", "1990")),
        ("Year,2024\nPlace,2000,2001\n", ("Place", "2000", "2001")),
        ("Ann,2001,7\n", ("column 1", "column 2", "column 3")),
    ],
)
def test_years_as_names(read, above, names):
    table = read(above + "a,1.5,10\nb,2,-20\nc,3,3000.25\n")
    assert table.names == names
    assert table.numbers(names[2])[-3:].tolist() == Y
    assert table.rows == 3 + (names[0] != "Place")


@pytest.mark.parametrize(
    ("text", "first", "rows"),
    [
        ("Ann,1950,2010\nBo,1940,2001\nCy,1960,2020\n", "column 1", 3),
        ("Place,2020\nOslo,0.7\nRome,2.8\n", "Place", 2),
        ("0,1,2\n0.5,1.5,2.5\n0.1,0.2,0.3\n", "0", 2),
        ("0,1,2\n3,4,5\n6,7,8\n", "column 1", 3),
        ("2,6,sick,well\n" + "1,2,3,4,5,6,7,8,9,0\n" * 2, "column 1", 2),
        ("Place,Size,Size,Size\nName,2000,2001,2002\na,1,2,3\nb,4,5,6\n", "Name", 2),
    ],
)
def test_a_first_row_of_numbers_is_data_unless_it_is_unlike_the_rest(read, text, first, rows):
    table = read(text)
    assert (table.names[0], table.rows) == (first, rows)


def test_a_number_as_a_name_in_a_formula(read):
    table = read("Place,2000,2001\na,1,2\nb,3,4\n")
    assert table.find("_2001") == "2001"
    assert "_2000" in table.notes[0]


def test_two_labels_are_0_and_1(read):
    values, notes, *_ = numeric_columns(read("x,y\n1,spam\n2,Ham\n3,\n4,ham\n"), ["y"])
    assert values["y"].tolist() == [1, 0, 0]
    assert notes[0] == 'In "y", read "ham" as 0 and "spam" as 1.'
    for cells in ("a b c", "1 a a", "a a a"):
        with pytest.raises(InputError, match="two labels"):
            numeric_columns(read("x,y\n" + "".join(f"1,{c}\n" for c in cells.split())), ["y"])


def test_two_units_in_a_column_are_not_numbers(read):
    with pytest.raises(InputError, match="not a number"):
        numeric_columns(read("x,y\n1 kg,1\n2 lb,2\n3 kg,3\n"), ["x"])


@pytest.mark.parametrize("separator", [";", "\t", "|"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("words", [1, 3])
def test_one_column_of_decimal_commas_among_words_is_not_cut_at_them(
    read, separator, header, words
):
    rows = [["size", *"abc"[:words]]] * header
    rows += [[f"{k},5", *["north"] * words] for k in range(9)]
    table = read("".join(separator.join(row) + "\n" for row in rows))
    assert len(table.names) == 1 + words
    assert table.numbers(table.names[0]).tolist() == [k + 0.5 for k in range(9)]
