"""A user's table as a data set: what is decided, and that it is said."""

from itertools import product

import msgspec
import numpy as np
import pytest

from backprop_tui.data.dataset import split
from backprop_tui.data.new_rows import NewRows
from backprop_tui.data.spec import Data, Encoding
from backprop_tui.data.tabular import from_table
from backprop_tui.errors import InputError
from backprop_tui.scenario.build import build as build_scenario
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Run

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, 200)).round(3)


@pytest.fixture
def built(tmp_path):
    def build(columns, settings=None, **data):
        rows = [columns, *zip(*columns.values(), strict=True)]
        path = tmp_path / "table.csv"
        path.write_text("\n".join(",".join(map(str, row)) for row in rows))
        data = Data(file=str(path), **({"target": "y"} | data))
        made, problem, notices = build_scenario(
            Scenario(data=data, optimizer=settings or Settings("adam"))
        )
        return problem, made.optimizer, " ".join(notices)

    return build


def test_a_messy_table_just_works(built):
    color = RANDOM.choice(["red", "green", ""], 200)
    label = np.where((A > 0) ^ (color == "red"), "yes", "no").astype(object)
    label[:3] = ""
    problem, settings, said = built({
        "Id": range(200), "name": [f"row{k}x" for k in range(200)], "a": 1e6 + 1000 * A,
        "b": ["" if k % 50 == 9 else x for k, x in enumerate(B)], "color": color, "y": label,
    })  # fmt: skip
    assert problem.dataset.inputs == ("a", "b", "color=missing", "color=green", "color=red")
    assert problem.dataset.classes == ("no", "yes")
    for words in (
        "Dropped 3 of 200",
        "Left out Id, name",
        "Filled 4 missing",
        "148 train, 24 choose",
        "and 25 are held out",
    ):
        assert words in said
    run = Run(problem, settings)
    while not run.stop_early(problem.patience):
        run.step()
    assert run.metrics["test_accuracy"] > 0.9


def test_capitals_do_not_make_classes_unless_nothing_else_does(built):
    label = np.where(
        A > 0, np.resize(["Yes", "Yes", "YES"], 200), np.resize(["no"] * 4 + ["No"], 200)
    )
    problem, _, said = built({"a": A, "gene": np.resize(["AA", "Aa", "aa"], 200), "y": label})
    assert problem.dataset.classes == ("Yes", "no")
    assert problem.dataset.inputs == ("a", "gene=AA", "gene=Aa", "gene=aa")
    assert "YES as Yes" in said


def test_a_class_that_swamps_the_rest_and_one_too_rare_to_test_are_reported(built):
    said = built({"a": A, "y": ["ok"] * 190 + ["fraud"] * 9 + ["odd"]})[2]
    assert "Always answering ok is 95.0% right" in said
    assert "not tested: odd." in said
    assert "Always" not in built({"a": A, "y": ["ok", "fraud"] * 100})[2]


def test_the_first_training_rows_are_a_fair_sample():
    groups = np.arange(1200) % 4
    firsts = [groups[split(groups, 0.25, seed)[0][:8]] for seed in range(200)]
    kinds = np.mean([len(set(first)) for first in firsts])
    assert kinds == pytest.approx(4 * (1 - 0.75**8), abs=0.15)


def test_scaling_comes_from_the_training_rows_alone(built):
    data = built({"a": A * 1e200, "same": [7] * 200, "y": 50 + 10 * B})[0].dataset
    for column in (data.train.x[:, 0], data.train.y):
        assert (column.mean(), column.std()) == pytest.approx((0, 1))
    assert abs(data.test.x[:, 0].mean()) > 1e-3
    assert not data.train.x[:, 1].any()
    everything = data.units[0] + data.units[1] * np.vstack(
        [data.train.y, data.validation.y, data.test.y]
    )
    np.testing.assert_allclose(np.sort(everything[:, 0]), np.sort(50 + 10 * B))


@pytest.mark.parametrize(
    ("target", "task", "classes"),
    [
        (np.arange(200) % 3, None, 3),
        (np.arange(200) % 26, None, 26),
        (np.where(A > 0, -0.5, 2.5), None, 2),
        (np.arange(200) % 3, "numbers", 0),
        (np.arange(200) % 5 / 2, None, 0),
        (np.arange(200) % 5 / 2, "classes", 5),
        (np.rint(40 + 12 * B), None, 0),
    ],
)
def test_classes_are_told_from_numbers(built, target, task, classes):
    assert len(built({"a": A, "y": target}, task=task)[0].dataset.classes) == classes


@pytest.mark.parametrize(
    ("given", "name", "rate"),
    [
        (Settings("adam"), "adam", 0.003),
        (Settings("sgd"), "sgd", 0.03),
        (Settings("sgd", 0.5), "sgd", 0.5),
        (Settings("momentum"), "momentum", 0.03),
    ],
)
def test_defaults_give_way_to_what_was_chosen(built, given, name, rate):
    settings = built({"a": A, "y": B}, given)[1]
    assert (settings.name, settings.lr, settings.patience) == (name, rate, None)


@pytest.mark.parametrize(
    ("columns", "data", "words"),
    [
        ({"a": A, "species": B}, {"target": "specie"}, "Did you mean species"),
        ({"a": A, "y": B}, {"target": None}, "--target"),
        ({"a": A, "y": [1] * 200}, {}, "same in every row"),
        ({"a": A, "y": [f"n{k}x" for k in range(200)]}, {}, "must recur"),
        ({"a": A, "y": ["u", "v"] * 100}, {"task": "numbers"}, "holds text"),
        ({"a": A, "y": B}, {"ignore": ("a",)}, "no column is left"),
        ({"a": A[:3], "y": B[:3]}, {}, "at least 4"),
    ],
)
def test_refusals(built, columns, data, words):
    with pytest.raises(InputError, match=words):
        built(columns, **data)


def test_an_unlabeled_total_is_pointed_out(built):
    _, _, said = built({"a": [1, 2, 3, 4, 5, 15], "y": [1.5, 2, 4, 8, 9, 24.5]})
    assert "Line 7 is the sum" in said


@pytest.mark.parametrize(
    ("name", "cells", "kept"),
    [
        ("index", A + np.arange(200) * 1e-6, True),
        ("index", np.arange(200)[::-1], False),
        ("Obs", np.arange(200), False),
        ("", np.arange(200) * 3, False),
        ("day", np.arange(200), True),
    ],
)
def test_row_numbers_are_whole_and_named_so(built, name, cells, kept):
    assert len(built({name: cells, "b": B, "y": A})[0].dataset.inputs) == 1 + kept


@pytest.mark.parametrize(
    ("first", "kept"),
    [(A + np.arange(200) * 1e-6, True), (900 + 7 * np.arange(200), True), (range(1, 201), False)],
)
def test_without_a_header_only_a_count_is_a_row_number(built, first, kept):
    columns = {first[0]: first[1:], 0.25: B[1:], 0.75: A[1:]}
    assert ("column 1" in built(columns, target="column_3")[0].dataset.inputs) == kept


def test_codes_among_whole_numbers_are_text_but_a_slip_is_refused(built):
    ticket = [f"PC {k}" if k % 20 == 5 else 5000 + k for k in range(200)]
    kids = ["3+" if k % 20 == 5 else k % 3 for k in range(200)]
    problem, _, said = built({"a": A, "ticket": ticket, "kids": kids, "y": B})
    assert problem.dataset.inputs == ("a", "kids=0", "kids=1", "kids=2", "kids=3+")
    assert "Left out ticket" in said
    with pytest.raises(InputError, match='line 7, column "age"'):
        built({"age": ["4o" if k == 5 else k for k in range(200)], "y": B})


def test_dates_give_the_trend_and_the_cycles_that_they_go_round(built):
    days = np.datetime64("2020-01-01") + np.arange(800)
    weekend = ~np.is_busday(days)
    problem, settings, _ = built({"day": days, "y": np.arange(800) / 100 + 5 * weekend})
    cycles = ("day year sin", "day year cos", "day week sin", "day week cos")
    assert problem.dataset.inputs == ("day", *cycles)
    run = Run(problem, settings)
    run.advance(1500)
    assert run.metrics["test_rmse"] < 0.3
    hours = np.datetime64("2020-01-01T00:00") + 60 * np.arange(200)
    assert built({"t": hours, "y": A})[0].dataset.inputs == ("t", "t day sin", "t day cos")


def test_unclear_dates_are_reported(built):
    said = built({"a": A, "day": [f"{k % 3 + 1}/2/2020" for k in range(200)], "y": B})[2]
    assert 'Read day as text: "1/2/2020" on line 2 could be more than one date' in said


@pytest.mark.parametrize("bits", [2, 3, 4, 5])
def test_a_truth_table_trains_on_every_row(built, bits):
    rows = np.array(list(product((0, 1), repeat=bits)))
    columns = dict(zip("abcde", rows.T, strict=False)) | {"y": rows.sum(1) % 2}
    problem, settings, _ = built(columns)
    assert len(problem.dataset.train) == 2**bits
    run = Run(problem, settings)
    run.advance(1000)
    assert run.metrics["train_accuracy"] == 1
    data = built(columns, held_out=0.25)[0].dataset
    assert len(data.validation) + len(data.test) == 2**bits // 4


def test_only_a_handful_of_other_rows_are_not_split(built):
    assert [built({"a": A[:n], "y": B[:n]})[0].rows for n in (11, 16)] == [11, 12]


def test_a_stored_encoding_gives_new_rows_the_inputs_that_training_gave(built, tmp_path):
    days = [f"{k % 28 + 1}/{k // 28 + 1}/2020" for k in range(200)]
    columns = {"a": A, "day": days, "color": np.resize(["red", "blue"], 200), "y": range(200)}
    data = built(columns, held_out=0, features=("squares",))[0].dataset
    encoding = msgspec.json.decode(msgspec.json.encode(data.encoding), type=Encoding)
    trained = data.train.x[np.argsort(data.train.y[:, 0])]
    # In another order and spelling, with no target, and with dates that alone would be unclear.
    rows = f"Color,day,a\nBLUE,2/1/2020,{A[1]}\ngreen,3/1/2020,\n"
    (path := tmp_path / "new.csv").write_text(rows)
    known, odd = NewRows(
        path, [c.column for c in (*encoding.numbers, *encoding.categories)], (), 3
    ).inputs(encoding)
    assert known.tolist() == trained[1].tolist()
    odd = dict(zip(encoding.inputs, odd, strict=True))
    assert (odd["a"], odd["color=red"], odd["color=blue"], odd["day"]) == (0, 0, 0, trained[2, 1])
    path.write_text("color,day,a\nred,soon,1\n")
    with pytest.raises(InputError, match=r"line 2.*not a date"):
        NewRows(path, [c.column for c in (*encoding.numbers, *encoding.categories)], (), 3).inputs(
            encoding
        )


def test_a_saved_encoding_outlasts_a_new_row_but_not_a_new_column():
    def data(rows, **more):
        columns = {"a": A[:rows].tolist(), "y": B[:rows].tolist()} | more
        return Data(columns=columns, target="y")

    saved = from_table(None, data(199), 0)[0].encoding
    assert from_table(None, data(200), 0)[0].encoding != saved
    assert from_table(None, data(200), 0, saved)[0].encoding == saved
    assert from_table(None, data(200, b=B.tolist()), 0, saved)[0].inputs == ("a", "b")
