"""An option or a key either changes what comes out, or is refused."""

import shutil
from pathlib import Path

import pytest

from backprop_tui import InputError, open_scenario
from backprop_tui.scenario.build import build
from backprop_tui.scenario.files import from_toml, keys_of, to_toml
from backprop_tui.scenario.idle import idle
from backprop_tui.scenario.library import built_in, load
from backprop_tui.scenario.unused import unused
from tests.cli.calling import answer, call, kinds
from tests.playground.playing import played

SOURCES = {
    "formula": "--loss '(x - 1)^2 + x*y^2' --at x=2,y=1",
    "table": "--loss '(u*a + v*b - y)^2' --data points.csv",
    "generated": "moons --set data.size=120",
    "linear": "moons --set 'model.hidden=[]'",
    "network": "--data points.csv --target kind",
    **{
        model: f"{model} --set sequence.gap=8 --set sequence.model={model}"
        for model in ("embeddings", "rnn", "lstm", "attention")
    },
}
SETS = [
    "optimizer.momentum=0.5", "optimizer.alpha=0.5", "optimizer.beta1=0.5", "optimizer.eps=0.1",
    "optimizer.weight_decay=0.3", "optimizer.clip=0.001", "optimizer.period=2", "parameters.x=7",
    "inputs.k=1", "data.noise=0.4", "data.held_out=0.5", "data.features=squares", "data.ignore=a",
    "model.repeat=2", "model.activation=gelu", "model.dropout=0.5", "model.normalization=layer",
    "model.l1=0.1", "model.start=small", "sequence.width=5", "sequence.scale=0.3",
    "sequence.forget_bias=1", "sequence.positions=false", "sequence.embedding=3", "view.x=0,1",
    "view.ghost=false", "about=this",
]  # fmt: skip
OPTIONS = [
    "--data other.csv", "--batch 3", "--seed 5", "--lr 0.0123", "--optimizer nesterov", "--fix k=1",
    *(f"--set {assignment}" for assignment in SETS),
]  # fmt: skip


@pytest.fixture(autouse=True)
def in_a_folder_with_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parent.parent / "cases/released/points.csv", tmp_path)
    Path("other.csv").write_text("".join(Path("points.csv").read_text().splitlines(True)[:30]))


@pytest.mark.parametrize("command", ["grad --json", "run --steps 3 --json", "export --to numpy"])
@pytest.mark.parametrize("source", SOURCES)
def test_an_option_changes_the_result_or_is_refused(command, source):
    plain = call(f"{command} {SOURCES[source]}")
    assert plain.exit_code == 0
    for option in OPTIONS:
        result = call(f"{command} {SOURCES[source]} {option}")
        assert result.exit_code == 2 or result.stdout != plain.stdout, option


@pytest.mark.parametrize(
    "line",
    [
        "run lstm --data points.csv", "run bowl --seed 0", "run bowl --set optimizer.patience=5",
        "run bowl --steps 3 --set steps=4", "run bowl --set title=Mine",
        "explain bowl --set steps=4", "run --loss k*x^2 --fix K=3",
        "export bowl --to dot --lr 1", "run moons --set data.held_out=0 --set optimizer.patience=5",
        "run --data points.csv --target kind --set data.size=9", "open moons --set parameters.a=1",
        "learn --list --theme dark", "learn --json --no-braille", "learn --reset --list",
        "run bowl --set parameters.zz=1", "run chain --set parameters.h=1",
        "export --loss x^2 --at x=1 --set inputs.zz=1 --to dot", "run --loss h=w*x;h^2 --fix h",
        "grad moons --set parameters.W9=1", "run moons --set inputs.gain1=1",
        "run --loss normalized^2 --seed 1", "run bowl --set data.rules=1",
        "run --loss 'np.random.seed(1); sum(param(randn(2))^2)' --seed 1",
        "run --loss (u*a-y)^2 --data points.csv --batch 9999 --seed 1",
        "run --loss sum(param(randn(4))*X) --data points.csv --target y --set data.noise=1",
        "run convolution --set model.filters=2 --set model.pooling=average",
        "run embeddings --set sequence.gap=1 --set sequence.spread=1",
        "run bowl --json --set view.scale=log", "export moons --to program --seed 1",
        "derive matrix --set precision=float32",
    ],
)  # fmt: skip
def test_it_is_refused_by_name(line):
    result = call(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "would have no effect" in result.stderr


def test_one_key_set_twice_is_refused():
    assert "same thing" in call("run bowl --lr 0.1 --set optimizer.lr=0.2").stderr


def test_what_a_racer_a_saved_file_or_the_environment_uses_is_not_refused(monkeypatch):
    assert "input" not in kinds(answer("run bowl --set optimizer.momentum=0.5 --race momentum:0.1"))
    answer("run bowl --set title=Mine --set view.ghost=false --save mine.toml")
    assert (load("mine.toml").title, load("mine.toml").view.ghost) == ("Mine", False)
    monkeypatch.setenv("BACKPROP_TUI_THEME", "light")
    assert answer("learn --list")


def test_a_file_is_refused_unless_the_playground_may_have_saved_it():
    text = 'loss = "x^2"\n[parameters]\nx = 1\n[optimizer]\nmomentum = 0.5\n'
    for start in ("", "format = 2\n"):
        with pytest.raises(InputError, match="momentum would have no effect"):
            from_toml(start + text)
    Path("old.toml").write_text(f"format = 1\n{text}")
    notes = answer("run old.toml --steps 1")["notes"]
    assert any("optimizer.momentum has no effect" in note["text"] for note in notes)


def test_a_setting_outlasts_a_change_of_optimizer_and_a_save():
    playground = played("bowl", "set optimizer.momentum=0.5")
    assert "no effect for now" in playground.message
    again = played(from_toml(to_toml(playground.snapshot())), "optimizer momentum")
    assert again.run.settings.constants["momentum"] == 0.5


def test_the_python_api_refuses_too():
    with pytest.raises(InputError, match="no effect"):
        open_scenario("lstm", {"data.file": "points.csv"})


@pytest.mark.parametrize("name", built_in())
def test_a_built_in_scenario_has_no_idle_key(name):
    assert unused(load(name), keys_of(load(name))) == {}
    assert idle(load(name), build(load(name)).problem) == {}


@pytest.mark.parametrize(
    "start",
    ["rand(2)", "normal(0, 1, 2)", "uniform(0, 1, 2)", "orthogonal(2)", "np.random.random(2)"],
)
def test_the_seed_reaches_every_kind_of_random_start(start):
    loss = f"--loss=w = param({start}); sum(exp(w))"
    assert len({answer(["grad", loss, "--seed", seed])["loss"] for seed in "34"}) == 2


def test_a_file_with_a_name_that_the_model_lacks_opens_and_says_so():
    Path("old.toml").write_text('format = 2\nloss = "rate^2"\n[parameters]\nrate = 1\nrat = 1\n')
    said = "parameters.rat has no effect: the loss does not depend on rat. Did you mean rate?"
    assert said in call("run old.toml --steps 1").stderr
    assert said in call("run --loss rate^2 --at rate=1,rat=1").stderr
    assert said in call("derive old.toml").stderr
    assert said in [note.text for note in open_scenario("old.toml").notes]
    assert "no effect for now" in played("bowl", "set parameters.zz=1").message
    with pytest.raises(InputError, match="no effect"):
        open_scenario("bowl", {"parameters.zz": 1})


def test_a_name_that_only_the_backward_pass_reads_is_not_idle():
    assert "no effect" not in call("verify --loss 'L = x^2; dx = k*x' --at x=1 --fix k=2").stderr


def test_a_trained_model_takes_no_more_settings():
    answer("run --data points.csv --target kind --steps 2 --save done.toml")
    for option in ("--set steps=5", "--set optimizer.beta1=0.5", "--rule w=w-g"):
        assert "trained already" in call(f"predict done.toml --rows other.csv {option}").stderr


@pytest.mark.parametrize("formula", ["x*y --at x=1,y=2", "x=2;y=1;x*y"])
def test_generated_rows_that_a_formula_hides_are_refused(formula):
    assert call(f"grad --set data.kind=xor --loss {formula}").exit_code == 2


def test_the_name_of_a_list_holds_all_its_arrays():
    loss = "--loss=Ws = [randn(2) for k in range(2)]; b = zeros(2); sum((Ws[0]*Ws[1] + b)^2)"
    assert list(answer(["run", loss, "--fix=Ws", "--steps=1"])["parameters"]) == ["b"]
