"""Tables of pixels are read as the pictures that they hold, or refused with the reason."""

import numpy as np
import pytest

from backprop_tui.errors import InputError
from backprop_tui.scenario.predictions import predict
from backprop_tui.scenario.trained import trained_by
from tests.cli.calling import answer, call
from tests.pictures.making import drawn_digits, opened, written

LABELS, PIXELS = drawn_digits()
NAMES = [f"pixel{k}" for k in range(80)]
FIRST, LAST = np.column_stack([LABELS, PIXELS]), np.column_stack([PIXELS, LABELS])
WORDS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
TABLES = {
    "label first": (FIRST, ["label", *NAMES]),
    "label last": (LAST, [*NAMES, "which"]),
    "first, with no header": (FIRST, None),
    "last, with no header": (LAST, None),
    "rows by columns": (FIRST, ["label", *(f"{y}x{x}" for y in range(1, 9) for x in range(1, 11))]),
    "numbered columns": (LAST, list(map(str, range(81)))),
    "numbered pixels": (LAST, [*map(str, range(80)), "target"]),
    "an index before": (np.column_stack([range(60), LAST]), ["", *NAMES, "label"]),
    "from 0 to 1": (np.column_stack([LABELS, PIXELS / 16]), None),
    "from 0 to 255": (np.column_stack([PIXELS / 16 * 255, LABELS]), None),
    "from -1 to 1": (np.column_stack([LABELS, PIXELS / 8 - 1]), None),
    "words for labels": (
        [[*row, WORDS[k]] for row, k in zip(PIXELS, LABELS, strict=True)],
        [*NAMES, "is"],
    ),
}


def on_table(path, picture=(8, 10), **more):
    return opened(data={"file": str(path), "picture": list(picture), **more})


@pytest.mark.parametrize("form", TABLES)
def test_each_form_of_table_gives_the_same_pictures_under_the_same_labels(tmp_path, form):
    playground = on_table(written(tmp_path / "t.csv", *TABLES[form]))
    data = playground.problem.dataset
    found = sorted(
        (data.classes[label], *np.round(16 * x, 3))
        for part in (data.train, data.test)
        for label, x in zip(part.labels, part.x, strict=True)
    )
    names = WORDS if form == "words for labels" else "0123456789"
    assert found == sorted((names[k], *x) for k, x in zip(LABELS, PIXELS, strict=True))
    assert "X.reshape(-1, 1, 8, 10)" in playground.problem.model.text
    assert playground.scenario.precision == "float32"


def test_a_held_out_picture_has_no_say_in_the_scale(tmp_path):
    def scale(rows):
        data = on_table(written(tmp_path / "t.csv", rows)).problem.dataset
        return data, {(number.mean, number.spread) for number in data.encoding.numbers}

    data, before = scale(FIRST)
    bright = FIRST.copy()
    bright[np.abs(PIXELS / 16 - data.test.x[0]).sum(1).argmin(), 40] = 1000
    assert before == scale(bright)[1] == {(0, 16)}


def test_pictures_with_no_label_are_their_own_target(tmp_path):
    playground = on_table(written(tmp_path / "t.csv", PIXELS, NAMES))
    data = playground.problem.dataset
    np.testing.assert_array_equal(data.train.x, data.train.y)
    assert "there is no label" in playground.message
    playground.run.advance(400)
    assert playground.run.metrics["train_rmse"] < PIXELS.std(0).mean() / 2
    copies = predict(trained_by(playground.scenario, playground.run), PIXELS).answers
    assert np.median(np.abs(copies - PIXELS).mean(1)) < 1.5


NOISE = np.random.default_rng(0).integers(0, 2, (60, 81))


@pytest.mark.parametrize(
    ("rows", "picture", "message"),
    [
        (FIRST, (28, 28), "28×28 is 784 pixels, and the table has 81 columns"),
        (FIRST[:, :65], (8, 10), "That would fit data.picture=8,8"),
        (FIRST[:, :61], (4, 5), "red, green and blue"),
        (FIRST, (7, 10), "Leave out those that are no pixels, with data.ignore"),
        (NOISE, (8, 10), 'first or last. Give --target "column 1" or --target "column 81"'),
        (np.column_stack([LABELS, 0 * PIXELS]), (8, 10), "are all the same"),
        (FIRST[:3], (8, 10), "at least 4"),
        (PIXELS[:3], (8, 10), "at least 4"),
        (FIRST[:1], (8, 10), "at least 4"),
        (FIRST[:0], (8, 10), "empty"),
        (FIRST, (8, 1000), "256"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_with_the_reason(tmp_path, rows, picture, message):
    with pytest.raises(InputError) as refusal:
        on_table(written(tmp_path / "t.csv", rows), picture)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ("data.picture=200,200", "16,000,000 generated pixels"),
        ("data.picture=100,100 data.size=200 data.batch=100", "past the limit of 16,000,000"),
        ("data.picture=4,4", "at least 8 pixels"),
        ("data.kind=xor", "filters are for pictures"),
        ("data.kind=shapes data.picture=9,9", "shapes has 8×8 pictures"),
        ("data.features=squares", "the pixels alone"),
        ("model.window=4", "model.window"),
        ("model.dropout=0.5", "it is for dense hidden layers"),
    ],
)
def test_a_model_or_a_set_past_its_limits_is_refused(sets, message):
    result = call(["run", "convolution", *(f"--set={word}" for word in sets.split())])
    assert result.exit_code == 2 and message in " ".join(result.output.split())


def test_a_saved_model_reads_new_pictures_as_it_read_the_table(tmp_path):
    table, saved = written(tmp_path / "t.csv", FIRST), tmp_path / "m.toml"
    run = answer(f"run --data {table} --set data.picture=8,10 --steps 60 --save {saved}")
    table.unlink()
    rows = written(tmp_path / "new.csv", PIXELS)
    guesses = np.array(answer(f"predict {saved} --rows {rows}")["predictions"], float)
    right = 45 * run["metrics"]["train_accuracy"] + 15 * run["metrics"]["test_accuracy"]
    assert np.sum(guesses == LABELS) == round(right) > 45
    assert "Check their scale" not in call(f"predict {saved} --rows {rows}").output
    for factor in (16, 1 / 16):
        rows = written(tmp_path / "new.csv", PIXELS * factor)
        assert "Check their scale" in " ".join(
            call(f"predict {saved} --rows {rows}").output.split()
        )
