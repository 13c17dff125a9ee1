"""What a table of one's own gets by default, and what is said of it."""

import numpy as np
import pytest

from backprop_tui import InputError, open_model, open_scenario
from backprop_tui.data.dataset import Rows
from backprop_tui.data.guessing import against_guessing, noise_share
from backprop_tui.views.narration import draw_status
from tests.cli.calling import answer, call
from tests.cli.test_predict import said, write


def drawn(rows, noise=0.5, seed=0):
    a, b, error = np.random.default_rng(seed).normal(size=(3, rows))
    return {"a": a, "b": b, "t": 100 + 10 * (a + noise * error)}


@pytest.fixture
def table(tmp_path, monkeypatch):
    def opened(columns, **changes):
        return open_scenario(write(tmp_path / "t.csv", **columns), {"data.target": "t", **changes})

    monkeypatch.chdir(tmp_path)
    return opened


@pytest.mark.parametrize("hidden", [[64], [32, 32, 32]])
def test_twenty_rows_give_a_saved_model_that_beats_the_mean_on_fresh_rows(table, hidden):
    descent = table(drawn(20), **{"model.hidden": hidden}).run()
    assert descent.steps == 1500 and "validation_loss" not in descent.metrics
    descent.save("m.toml")
    fresh = drawn(2000, seed=1)
    assert np.sqrt(np.mean((open_model("m.toml").predict(fresh) - fresh["t"]) ** 2)) < 8.5
    assert fresh["t"].std() > 11


@pytest.mark.parametrize("noise", [0.1, 0.5, 1, 10])
def test_the_noise_of_a_target_is_estimated(noise):
    a, b, t = drawn(150, noise).values()
    x = np.column_stack([a, b])
    assert noise_share(Rows(x, t[:, None], x)) == pytest.approx(noise**2 / (1 + noise**2), rel=0.4)
    assert noise_share(Rows(0 * x + 0.1, t[:, None], x)) == noise_share(Rows(x, 0 * x, x)) == 1


def test_early_stopping_never_returns_to_the_random_start(table):
    descent = table(drawn(20), **{"optimizer.lr": 2, "optimizer.patience": 10}).run()
    first, *later = descent._run.history.measures
    assert first.metrics["test_loss"] < min(measure.metrics["test_loss"] for measure in later)
    assert descent.steps > 0
    notes = " ".join(note.text for note in descent.notes)
    assert "flatters" in notes and "no better than that guess" in notes


def test_a_run_that_was_saved_with_validation_rows_keeps_them(table):
    descent = table(drawn(20), **{"data.rules": 3}).run(30)
    descent.save("m.toml")
    again = open_scenario("m.toml")
    assert again.metrics == descent.metrics and "validation_loss" in again.metrics
    assert again.back(5).loss == descent.back(5).loss


def test_the_score_in_words_is_that_of_the_held_out_rows(table):
    descent = table(columns := drawn(200)).run(100)
    data = descent._run.problem.dataset
    train, test = (np.isin(columns["a"], part.places[:, 0]) for part in (data.train, data.test))
    misses = (
        descent.model.predict(columns) - columns["t"],
        columns["t"] - columns["t"][train].mean(),
    )
    error, plain = (np.sqrt(np.mean(miss[test] ** 2)) for miss in misses)
    assert descent.notes[-1].text.startswith(
        f"On 25 held-out rows its typical error (RMSE) in t is {error:.4g}; "
        f"always answering the training mean gives {plain:.4g}. So few"
    )
    assert f"held-out RMSE {error:.3g}" in str(draw_status(descent._playground, 80))

    data = table({"a": range(160), "t": ["no", "yes", "yes", "yes"] * 40}, **{"data.rules": 2})
    told = (against_guessing(data._run.problem.dataset, {"test_accuracy": x}) for x in (0.8, 0.75))
    assert list(told) == [
        "On 40 held-out rows it gets 32 right; always answering 'yes' gets 30.",
        "On 40 held-out rows it gets 30 right; always answering 'yes' gets 30. "
        "There, it is no better than that guess.",
    ]


def test_an_exact_fit_names_no_other_optimizer_and_sets_no_rows_aside_to_stop(table):
    table(drawn(200))
    result = call("run --data t.csv --target t --set model.hidden=[]")
    out, errors = result.stdout, result.stderr
    assert "The network is 2-1 linear.\n" in errors and "150 train and 50 are held out" in errors
    assert "adam" not in errors and "validation" not in errors + out
    assert "On 50 held-out rows" in out and "scaled target" in out
    assert "trained by adam" in said(
        answer("run --data t.csv --target t --set model.hidden=[] --steps 1")
    )


def test_an_exact_fit_of_one_step_opens_with_its_past(table):
    descent = table(drawn(200), **{"model.hidden": []}).run()
    descent.save("m.toml")
    again = open_scenario("m.toml")
    assert again.steps == 1 and again.back().steps == 0 and again.loss == descent.back().loss


def test_python_opens_a_table_and_says_how_to_do_without_a_column(table):
    with pytest.raises(InputError, match=r"needs the column b.* data\.ignore"):
        table(drawn(20)).model.predict({"a": [1]})
    assert table(drawn(20), **{"data.ignore": ["b"]}).model.predict({"a": [1]}).shape == (1,)
    with pytest.raises(InputError, match=r'\{"data.target": NAME\}'):
        open_scenario("t.csv")
    fit = open_scenario("t.csv", {"loss": "(w - t)^2"}).run()
    assert fit.parameters["w"] == pytest.approx(drawn(20)["t"].mean())


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("a,b\n1,0\n,\n2,0\n,\n\n", [1, None, 2]),
        ("\na\r\n\r\n1\r\n\r\n\r\n2\r\n\r\n", [None, 1, None, None, 2]),
        ('a,note\n1,"two\nlines"\n\n2,x\n', [1, None, 2]),
        ("a,b\n1,0\n2,0\nSubtotal,0\na,b\n3,0\n", [1, 2, None, None, 3]),
        ("a\n" + "1\n" * 20_000 + "\n2\n", [*[1] * 20_000, None, 2]),
    ],
    ids=["commas", "one column", "a cell of two lines", "other rows", "long"],
)
def test_answers_line_up_with_the_rows_that_a_spreadsheet_shows(table, tmp_path, text, inputs):
    descent = table(drawn(20), **{"data.ignore": ["b"]}).run(1)
    descent.save("m.toml")
    (tmp_path / "new.csv").write_bytes(text.encode())
    found = answer("predict m.toml --rows new.csv")
    known = iter(descent.model.predict([x for x in inputs if x]))
    assert found["predictions"] == pytest.approx([x and next(known) for x in inputs])
    assert found["lines"] == sorted(set(found["lines"])) and "no input in" in said(found)
