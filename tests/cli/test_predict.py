"""Answers for new rows, against arithmetic done here on the saved numbers."""

import csv
import io
import tomllib

import numpy as np
import pytest

from backprop_tui import Formula, InputError, open_model, open_scenario
from tests.cli.calling import answer, call

RANDOM = np.random.default_rng(5)
SIZE, AGE = RANDOM.uniform(40, 200, 120).round(1), RANDOM.integers(0, 90, 120)
TOWN = np.resize(["north", "south", "west"], 120)
PRICE = 50_000 + 3000 * SIZE - 400 * AGE + 20_000 * (TOWN == "south") - 9000 * (TOWN == "west")
KIND = np.where(SIZE < 90, "flat", np.where(SIZE < 150, "=house", "villa"))


def write(path, separator=",", header=True, **columns):
    lines = [columns] * header + [map(str, row) for row in zip(*columns.values(), strict=True)]
    path.write_text("".join(separator.join(line) + "\n" for line in lines))
    return path


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def saved(folder, options, header=True, **columns):
    """Train and save, and then take the table away."""
    table = write(folder / "t.csv", header=header, **columns)
    result = answer(f"run --data t.csv {options} --save m.toml")
    table.unlink()
    return result


def predicted(folder, separator=",", header=True, **columns):
    write(folder / "new.csv", separator, header, **columns)
    return answer("predict m.toml --rows new.csv")


def said(result):
    return " ".join(note["text"] for note in result["notes"])


def refusal(folder, header=True, **columns):
    write(folder / "new.csv", header=header, **columns)
    result = call("predict m.toml --rows new.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


def houses(folder, options="--steps 200"):
    return saved(folder, f"--target price {options}", size=SIZE, town=TOWN, age=AGE, price=PRICE)


def test_a_network_answers_in_the_targets_units_without_its_table(folder):
    w = {name: np.array(x) for name, x in houses(folder)["parameters"].items()}
    encoding = tomllib.loads((folder / "m.toml").read_text())["run"]["encoding"]
    scaled = [
        (x - n["mean"]) / n["spread"] for x, n in zip((SIZE, AGE), encoding["numbers"], strict=True)
    ]
    X = np.column_stack([*scaled, TOWN == "north", TOWN == "south", TOWN == "west"])
    output = np.maximum(X @ w["W1"] + w["b1"], 0) @ w["W2"] + w["b2"]
    expected = encoding["units"][0] + encoding["units"][1] * output[:, 0]
    plain = predicted(folder, size=SIZE, town=TOWN, age=AGE)
    assert plain["predictions"] == pytest.approx(expected, rel=1e-12)
    assert plain["predictions"] == pytest.approx(PRICE, rel=0.1)
    assert (plain["notes"], plain["target"], plain["lines"][:2]) == ([], "price", [2, 3])
    untidy = predicted(folder, ";", AGE=AGE, id=range(120), Town=np.char.upper(TOWN), Size=SIZE)
    assert untidy["predictions"] == plain["predictions"]
    one = predicted(folder, town=TOWN[7:8], age=AGE[7:8], size=SIZE[7:8], price=[""])
    assert one["predictions"] == pytest.approx(expected[7:8], rel=1e-12)


def test_what_is_odd_in_new_rows_is_named(folder):
    houses(folder, "--steps 5")
    result = predicted(folder, size=[90, "", 9000], town=["east", "west", "west"], age=[1, 2, 3])
    assert np.isfinite(result["predictions"]).all()
    assert 'never saw east in "town", so in 1 row (line 2)' in said(result)
    assert "size: a number is missing in 1 row (line 3)" in said(result)
    assert "size: in 1 row (line 4), a number is over 10 spreads" in said(result)
    result = predicted(folder, size=["-", 90], town=["", "west"], age=["", 2])
    assert result["predictions"][0] is None
    assert said(result) == "There is no input in 1 row (line 2), and so no answer."
    assert "needs the column age, and these rows have size, town" in refusal(
        folder, size=[1, 2], town=["west"] * 2
    )
    assert "no header" in refusal(folder, False, size=SIZE, town=TOWN, age=AGE)
    assert 'line 3, column "age": "old" is not a number' in refusal(
        folder, size=[1, 2, 3], town=["west"] * 3, age=[4, "old", 5]
    )


@pytest.mark.parametrize("model", ["normalization=batch", "frozen=1", "dropout=0.2", "hidden=[]"])
def test_a_saved_model_answers_as_the_run_that_saved_it_does(folder, model):
    result = saved(folder, f"--target kind --steps 300 --set model.{model}", size=SIZE, kind=KIND)
    write(folder / "t.csv", size=SIZE, kind=KIND)
    live = open_scenario("m.toml").model.chances({"size": SIZE})
    (folder / "t.csv").unlink()
    found = predicted(folder, size=SIZE)
    assert np.array(found["chances"]) == pytest.approx(np.array([*live.values()]).T, rel=1e-9)
    metrics, shares = result["metrics"], {"train": 0.75, "validation": 0.125, "test": 0.125}
    shares = {"train": 0.75, "test": 0.25} if model == "hidden=[]" else shares
    accuracy = sum(share * metrics[f"{part}_accuracy"] for part, share in shares.items())
    assert np.mean(found["predictions"] == KIND) == pytest.approx(accuracy)
    own = np.array(found["chances"])[found["classes"] == KIND[:, None]]
    loss = sum(share * metrics[f"{part}_loss"] for part, share in shares.items())
    assert -np.log(own).mean() == pytest.approx(loss)
    assert predicted(folder, size=SIZE[:1])["chances"][0] == pytest.approx(found["chances"][0])


def test_labels_stay_text_in_csv_and_negative_ones_stay_numbers(folder):
    saved(folder, "--target kind --steps 300", size=SIZE, kind=KIND)
    write(folder / "new.csv", size=[50, 120, 190])
    rows = list(csv.reader(io.StringIO(call("predict m.toml --rows new.csv --chances").stdout)))
    assert [row[0] for row in rows] == ["kind", "flat", "'=house", "villa"]
    assert rows[0][1:] == ["chance of =house", "chance of flat", "chance of villa"]
    assert sum(map(float, rows[1][1:])) == pytest.approx(1)
    saved(folder, "--target side --steps 300", size=SIZE, side=np.where(SIZE < 100, -1, 1))
    assert call("predict m.toml --rows new.csv").stdout == "side\n-1\n1\n1\n"


def test_without_a_header_the_target_may_be_left_out(folder):
    saved(folder, "--target column_1 --steps 50", False, price=PRICE, size=SIZE, age=AGE)
    whole = predicted(folder, header=False, price=PRICE, size=SIZE, age=AGE)
    less = predicted(folder, header=False, size=SIZE, age=AGE)
    assert less["predictions"] == whole["predictions"]
    assert "less the target" in said(less)
    assert "has 1 column and no header" in refusal(folder, False, size=SIZE)


@pytest.mark.parametrize("scale", ["", "--set data.scale=size,age"])
@pytest.mark.parametrize("loss", ["({} - price)^2", "output = {}; (price - output)^2"])
def test_a_formula_answers_with_what_it_compares(folder, loss, scale):
    sea = np.resize(["near", "far"], 120)
    price = 1000 + 30 * SIZE - 4 * AGE + 500 * (sea == "near")
    loss = loss.format("w*size + v*age + u*sea + b")
    saved(folder, f"--loss '{loss}' {scale}", Size=SIZE, age=AGE, sea=sea, price=price)
    result = predicted(
        folder, sea=["near", "NEAR", "on", "near"], size=[10, 20, 1, ""], age=[1] * 4
    )
    assert result["target"] == "price"
    assert result["predictions"] == [pytest.approx(1796), pytest.approx(2096), None, None]
    assert "never saw on" in said(result)
    assert call("predict m.toml --rows new.csv").stdout.splitlines()[3:] == ['""', '""']


@pytest.mark.parametrize(
    "loss",
    [
        "cross_entropy(w*x + b, sort)",
        "output = w*x + b; cross_entropy(output, sort)",
        "output = sigmoid(w*x + b); -sort*log(output) - (1 - sort)*log(1 - output)",
    ],
)
def test_a_formula_on_two_labels_answers_with_them(folder, loss):
    sort = np.where(SIZE + AGE > 170, "spam", "ham")
    w = saved(folder, f"--loss '{loss}'", x=SIZE / 100, sort=sort)["parameters"]
    result = predicted(folder, x=[0.4, 2])
    assert result["predictions"] == ["ham", "spam"]
    assert result["chances"][0][1] == pytest.approx(1 / (1 + np.exp(-w["w"] * 0.4 - w["b"])))


def test_a_program_with_no_answer_for_each_row_is_refused(folder):
    saved(folder, "--loss 'exp(w*x) + w^2' --steps 3", x=SIZE / 100, y=AGE)
    assert "Name that output" in refusal(folder, x=[1, 2])
    program = "w = param(zeros(1, 1)); output = X @ w + y; mean(output^2)"
    saved(folder, f"--loss '{program}' --target y --steps 3", x=SIZE, y=PRICE)
    assert "depends on the target" in refusal(folder, x=[1, 2])
    program = "w = param(ones(1, 1)); output = ({}) @ w; sum((output - y)^2)"
    saved(folder, f"--loss '{program.format('X - mean(X)')}' --target y --steps 3", x=SIZE, y=PRICE)
    assert "depends on the other rows" in refusal(folder, x=[100])
    saved(folder, f"--loss '{program.format('X')}' --target y --steps 3", x=SIZE, y=PRICE)
    assert len(predicted(folder, x=[100])["predictions"]) == 1


def test_a_source_that_is_not_trained_is_trained_first(folder):
    write(folder / "new.csv", x2=[1, 1, -1], x1=[1, -1, -1])
    result = call("predict xor --rows new.csv")
    assert result.stdout == "class\nsame\ndiffer\nsame\n"
    assert "not trained yet" in result.stderr
    write(folder / "t.csv", x=SIZE, y=PRICE)
    result = call("predict --loss '(w*x - y)^2' --data t.csv --lr 9 --rows t.csv")
    assert (result.exit_code, "diverged" in result.stderr) == (2, True)


def test_an_edited_file_does_not_answer_with_the_weights_of_another_model(folder):
    houses(folder, "--steps 5")
    (path := folder / "m.toml").write_text("seed = 3\n" + path.read_text())
    assert "t.csv" in refusal(folder, size=SIZE, town=TOWN, age=AGE)


def test_coefficients_are_in_the_tables_own_units(folder):
    found = houses(folder, "--set model.hidden=[]")["coefficients"]
    truth = {"intercept": 50_000, "size": 3000, "age": -400}
    truth |= {"town=north": 0, "town=south": 20_000, "town=west": -9000}
    assert found == pytest.approx(truth, rel=0.01)
    assert open_model("m.toml").coefficients == pytest.approx(found)
    assert "coefficients" not in houses(folder, "--steps 2")


def test_coefficients_give_the_models_own_answers(folder):
    options = "--target kind --steps 40 --set model.hidden=[] --set data.features=squares"
    found = saved(folder, options, size=SIZE, town=TOWN, kind=KIND)["coefficients"]
    (square,) = (name for name in found if "²" in name)
    inputs = {"intercept": 1, "size": 77, "town=west": 1}
    inputs[square] = Formula(square).value(size=77)
    scores = sum(x * np.array(found[name]) for name, x in inputs.items())
    chances = predicted(folder, size=[77], town=["west"])["chances"][0]
    assert chances == pytest.approx(np.exp(scores) / np.exp(scores).sum(), rel=1e-5)


def test_python_takes_rows_in_any_usual_form(folder):
    write(folder / "t.csv", size=SIZE, age=AGE, price=PRICE)
    descent = open_scenario("xor", {"data": {"kind": None, "file": "t.csv", "target": "price"}})
    model = descent.run(30).model
    expected = model.predict("t.csv")
    assert descent.save("m.toml")[0].name == "m.toml"
    descent.run(30)
    (folder / "t.csv").unlink()
    records = [{"age": a, "size": str(s)} for s, a in zip(SIZE, AGE, strict=True)]
    for rows in ({"Age": AGE, "size": list(SIZE)}, records, np.column_stack([SIZE, AGE])):
        assert model.predict(rows).tolist() == expected.tolist()
        assert open_model("m.toml").predict(rows) == pytest.approx(expected, rel=1e-12)
    with pytest.warns(UserWarning, match=r"age: a number is missing in 1 row \(row 1\)"):
        model.predict({"size": [50, 60], "age": [3, None]})
    for rows in ([[1, 2, 3]], {"size": [1], "age": [1, 2]}, [], 7, {"size": [np.inf], "age": [1]}):
        with pytest.raises(InputError):
            model.predict(rows)
    with pytest.raises(InputError, match="not trained"):
        open_model("xor")
    (folder / "notes.toml").write_text("mine = 1\n")
    with pytest.raises(InputError, match="holds no saved run"):
        descent.save("notes.toml")


def test_a_program_on_arrays_answers_for_arrays():
    X = np.random.default_rng(0).normal(size=(100, 3))
    line = Formula("w = param(zeros(3)); (X @ w - y)^2")
    model = line.descent(data={"X": X, "y": X @ [1, 2, 3]}, lr=0.2).run(200).model
    assert model.predict(np.eye(3)) == pytest.approx([1, 2, 3])
    with pytest.raises(InputError, match="must be a vector of 3"):
        model.predict(np.eye(2))


@pytest.mark.parametrize("seed", range(3))
def test_inputs_that_go_together_get_the_coefficients_of_least_squares(folder, seed):
    random = np.random.default_rng(seed)
    rooms = SIZE / 30 + random.normal(0, 0.2, 120)
    price = 3000 * SIZE - 8000 * rooms + random.normal(0, 15_000, 120)
    options = "--target price --set model.hidden=[] --set data.held_out=0"
    found = saved(folder, options, size=SIZE, rooms=rooms, price=price)["coefficients"]
    expected = np.linalg.lstsq(np.column_stack([np.ones(120), SIZE, rooms]), price)[0]
    assert list(found.values()) == pytest.approx(expected, rel=1e-6)


def test_a_run_ends_with_the_scores_of_every_held_out_row():
    descent = open_scenario("moons", {"data.size": 60_000, "data.noise": 0.3}).run(30)
    held_out = descent._run.problem.dataset.test
    answers = descent.model.chances(held_out.places)["lower"] > 0.5
    assert len(held_out) == 15_000
    assert descent.metrics["test_accuracy"] == np.mean(answers == held_out.y[:, 0])


def test_a_fit_that_converged_at_its_start_is_saved_as_trained(folder):
    result = saved(folder, "--loss (w*x-y)^2 --at w=2", x=[1, 2, 3], y=[2, 4, 6])
    assert (result["status"], result["steps"]) == ("converged", 0)
    assert predicted(folder, x=[5])["predictions"] == [10]
    assert "not trained" not in call("predict m.toml --rows new.csv").stderr


@pytest.mark.parametrize(
    ("name", "first", "kept"),
    [("Patient", 1000, False), ("Level", -50, True), ("Day", 100, True), ("AD", 1850, True)],
)
def test_a_column_that_counts_the_rows_is_no_input_unless_it_is_a_time(folder, name, first, kept):
    columns = {name: first + np.random.default_rng(0).permutation(150)[:120], '"size, m2"': SIZE}
    result = saved(folder, "--target price --set model.hidden=[]", **columns, price=PRICE)
    assert (name in result["coefficients"]) == kept == (f"Left out {name}" not in said(result))
    assert '"size, m2".' in said(result)
