"""A saved run opens to its own weights, and goes on as if it had never been closed."""

import random
import tomllib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.scenario import saved_history, saved_run
from backprop_tui.scenario.files import from_toml, read, to_toml
from backprop_tui.scenario.saving import save
from backprop_tui.training.run import Run
from tests.cli.calling import answer, call
from tests.playground.playing import played

POINTS = (Path(__file__).parent.parent / "cases/released/points.csv").read_text("utf-8")
FITS = {
    "formula": "--loss '(u*a + v*b - y)^2' --batch 8 --optimizer adam",
    "scaled": "--loss '(u*a + v - y)^2' --set data.scale=a --optimizer momentum",
    "classes": "--target kind",
    "numbers": "--target y",
}


@pytest.fixture(autouse=True)
def in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("points.csv").write_text(POINTS, "utf-8")


@pytest.fixture(params=[30_000, saved_history.QUICK], ids=["stored past", "replayed past"])
def either_past(request, monkeypatch):
    for module in (saved_history, saved_run):
        monkeypatch.setattr(module, "QUICK", request.param)


def reopened(playground):
    save(playground.snapshot(), Path("run.toml"))
    return Playground(read(Path("run.toml")))


def numbers(playground):
    runs = [playground.run, *(rival.run for rival in playground.experiment.rivals)]
    best = [(m.step, sorted(m.metrics.items())) for run in runs if (m := run.history.best)]
    states = [(r.state.step, r.state.loss, r.settings.name, r.rate, r.status) for r in runs]
    vectors = [np.array([run.state.weights, *run.memory]).tolist() for run in runs]
    return repr((states, best, vectors))


def add_a_row(row=None):
    Path("points.csv").write_text(POINTS + (row or POINTS.splitlines()[1]) + "\n", "utf-8")


@pytest.mark.parametrize("name", ["rosenbrock", "minibatch", "moons", "shapes", "embeddings"])
def test_a_run_goes_on_and_steps_back_as_if_it_had_stayed_open(name, either_past):
    rng, left = random.Random(name), played(name, "lr 0.001")
    back = reopened(left)
    lines = [
        *["step 1", "step 37", "step 130"] * 2, "back 1", "back 45", "pin", "race momentum",
        "optimizer adam", "optimizer rmsprop", "lr 0.0005", "set optimizer.schedule=warmup",
    ]  # fmt: skip
    for line in ["step 200", *rng.choices(lines, k=14)]:
        print(line)
        if left.run.state.step or not line.startswith(("back", "pin")):  # at 0 they mean undo
            for playground in (left, back):
                perform(playground, line)
        back = reopened(back)
        assert numbers(back) == numbers(left)
        assert back.experiment.notices == left.experiment.notices


def test_early_stopping_returns_to_a_best_from_before_the_save(either_past):
    left = played("overfit", "set optimizer.patience=300")
    while left.run.state.step - left.run.history.best.step < 100:
        perform(left, "step 20")
    back, saved_at = reopened(left), left.run.state.step
    for playground in (left, back):
        perform(playground, "step 1000")
    assert back.run.state.step < saved_at
    assert numbers(back) == numbers(left)


def test_a_long_run_opens_and_steps_back_without_taking_its_steps_again(monkeypatch):
    left, taken, step = played("rosenbrock", "lr 0.00001", "step 150000"), [], Run.step
    monkeypatch.setattr(Run, "step", lambda run: taken.append(1) or step(run))
    back = reopened(left)
    perform(back, "back 1")
    assert len(taken) < 20_000
    assert len(back.run.history.steps) > 100
    assert [path.name for path in Path().glob("run.*")] == ["run.toml"]


def test_few_weights_are_written_out_and_many_lie_beside_the_file():
    few = played("bowl", "optimizer adam", "step 3")
    reopened(few)
    table = tomllib.loads(Path("run.toml").read_text("utf-8"))["run"]
    assert table["weights"] == few.problem.point(few.run.state.weights)
    assert table["memory"]["v"] == few.problem.point(few.run.memory[1])
    many = played("shapes", "step 3")
    reopened(many)
    beside = load_file("run.safetensors")
    for name, array in many.problem.point(many.run.state.weights).items():
        assert np.array_equal(beside[name], array)
    assert numbers(Playground(from_toml(to_toml(many.snapshot())))) == numbers(many)
    reopened(few)
    assert not Path("run.safetensors").exists()


def test_weights_never_replace_a_file_of_the_users():
    Path("run.safetensors").write_text("mine")
    for steps in (2, 3):
        assert reopened(played("shapes", f"step {steps}")).experiment.notices == []
    assert Path("run.safetensors").read_text() == "mine"
    assert len(list(Path().glob("*.safetensors"))) == 2


def test_a_pin_of_another_formula_is_saved():
    left = played("line", "step 5", "pin", "formula (w - 3)^2", "step 2", "pin", "move w=9")
    assert numbers(reopened(left)) == numbers(left)


@pytest.mark.parametrize("fit", FITS)
def test_a_changed_table_leaves_the_model_as_it_was_and_says_so(fit, either_past):
    trained = answer(f"run --data points.csv {FITS[fit]} --steps 40 --save run.toml")
    before = Playground(read(Path("run.toml")))
    assert not any("changed" in notice for notice in before.experiment.notices)
    add_a_row()
    opened = answer("run run.toml --steps 0")
    assert (opened["steps"], opened["parameters"]) == (40, trained["parameters"])
    assert any("points.csv has changed" in note["text"] for note in opened["notes"])
    after = Playground(read(Path("run.toml")))
    assert after.problem.encoding == before.problem.encoding
    with pytest.raises(InputError, match="cannot be retraced"):
        perform(after, "back")
    perform(after, "step 25")
    again = reopened(after)
    assert numbers(again) == numbers(after)
    perform(again, "back 100")
    assert again.run.state.step == 40
    assert np.array_equal(again.run.state.weights, before.run.state.weights)
    perform(again, "reset")
    assert np.array_equal(again.run.state.weights, before.problem.start)


def test_a_run_that_newton_finished_opens_at_its_answer_with_nothing_more_to_say():
    trained = answer("run --loss '(u*(a + 2000) + v - y)^2' --data points.csv --save run.toml")
    opened = answer("run run.toml --steps 0")
    assert trained["optimizer"] == "newton"
    for key in ("status", "steps", "optimizer", "parameters"):
        assert opened[key] == trained[key]
    assert not any("effect" in note["text"] or "saved" in note["text"] for note in opened["notes"])


def test_a_table_that_the_weights_do_not_fit_is_refused():
    answer("run --data points.csv --target kind --steps 5 --save run.toml")
    header, first = (line.split(",") for line in POINTS.splitlines()[:2])
    add_a_row(",".join("new" if k == "kind" else x for k, x in zip(header, first, strict=True)))
    assert "its classes now include new" in call("run run.toml --steps 0").stderr
    assert answer("run run.toml --steps 0 --set run=")["steps"] == 0


def test_lost_weights_are_found_again_only_from_the_same_table():
    trained = answer("run --data points.csv --target kind --steps 30 --save run.toml")
    Path("run.safetensors").unlink()
    opened = answer("run run.toml --steps 0")
    assert opened["parameters"] == trained["parameters"]
    assert any("run.safetensors is missing" in note["text"] for note in opened["notes"])
    add_a_row()
    assert call("run run.toml --steps 0").exit_code == 2


@pytest.mark.parametrize(
    ("old", "new", "step", "said"),
    [
        ("x = -1.2", "x = 0.3", 0, "edited after"),
        ("100*", "50*", 0, "edited after"),
        ("[run.weights]\nx = -", "[run.weights]\nx = ", 7, "no longer lead"),
    ],
)
def test_an_edit_to_a_saved_file_is_never_ignored(old, new, step, said):
    text = to_toml(played("rosenbrock", "step 7").snapshot())
    opened = Playground(from_toml(text.replace(old, new, 1)))
    assert opened.run.state.step == step
    assert said in opened.experiment.notices[0]


@pytest.mark.parametrize("name", ["minibatch", "xor"])
def test_a_damaged_run_opens_or_is_refused(name, either_past):
    left = played(name, "optimizer adam", "step 3", "pin", "race sgd", "step 90")
    rng, text = random.Random(0), to_toml(left.snapshot())
    head, _, tail = text.partition("[run]\n")
    lines, outcomes = tail.splitlines(), set()
    values = ["0", "-1", "7", "10000000000", "nan", '""', '"AAAA"', "[]", "[1]", "[[1], []]", "{}"]
    for _ in range(60):
        damaged, k = lines.copy(), rng.randrange(len(lines))
        damaged[k] = rng.choice([f"{lines[k].partition(' = ')[0]} = {rng.choice(values)}", ""])
        print(lines[k][:60], "→", damaged[k][:60])
        try:
            opened = Playground(from_toml("\n".join([head, "[run]", *damaged])))
        except InputError:
            outcomes.add("refused")
        else:
            perform(opened, "step 2")
            outcomes.add("opened")
            assert all(note.text for note in present_notes(opened))
    assert outcomes == {"opened", "refused"}


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("keeps-the-largest", 2.638497860454269),
        ("repeats-a-list", 60.07266843033599),
        ("rounds-a-weight", 1.0),
        ("steps-with-no-loss", 1.3108203703167465),
        ("skips-a-turn", 1.0),
    ],
)
def test_a_run_whose_text_now_reads_otherwise_opens_as_it_was_trained(name, loss):
    """The losses are those that the version which saved them gave."""
    path = Path(__file__).parent.parent / f"cases/earlier/{name}.toml"
    weights = tomllib.loads(path.read_text("utf-8"))["run"].get("weights", {})
    call(f"run {path} --steps 0 --save again.toml")
    for each in (path, "again.toml"):
        found = answer(f"run {each} --steps 0")
        assert found["parameters"] == weights
        assert found["loss"] == pytest.approx(loss)
