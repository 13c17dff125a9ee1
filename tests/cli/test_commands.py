import csv
import math
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from backprop_tui.cli import descend
from tests.cli.calling import answer, call

AREA = [1400, 1600, 1700, 1875, 1100, 1550, 2350, 2450]
PRICE = [245000, 312000, 279000, 308000, 199000, 219000, 405000, 324000]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{area};{price}\n" for area, price in zip(AREA, PRICE, strict=True))
    Path("houses.csv").write_text(f"Sales\n\nArea (sq ft);Price\n{rows}900;\n", "utf-16")


@pytest.mark.parametrize(("mode", "operations"), [("reverse", 7), ("forward", 8), ("numeric", 16)])
def test_grad_covers_fixed_inputs_in_every_mode(mode, operations):
    result = answer(f"grad --loss 'x*sin(y)' --at x=2 --fix y=pi/3 --mode {mode}")
    assert result["gradient"] == pytest.approx({"x": math.sqrt(3) / 2, "y": 1})
    assert result["operations"] == operations


@pytest.mark.parametrize("mode", ["reverse", "forward", "numeric"])
def test_grad_is_the_mean_over_the_complete_rows(mode):
    result = answer(f"grad --loss '(w*area - price)^2' --at w=100 --data houses.csv --mode {mode}")
    errors = 100 * np.array(AREA) - PRICE
    assert result["loss"] == pytest.approx(np.mean(errors**2))
    assert result["gradient"] == pytest.approx({"w": np.mean(2 * errors * AREA)})
    assert any("Dropped 1 of 9" in note["text"] for note in result["notes"])


def test_defaults_are_said_on_standard_error():
    result = call("grad --loss 'a*b'")
    assert "a=0.5, b=0.6" in result.stderr
    assert result.stdout.startswith("loss 0.3\n")


def test_only_backward_steps_have_edges():
    steps = answer("explain chain")["steps"]
    assert all(("upstream" in step) == (step["act"] == "backward") for step in steps)
    edge = next(step for step in steps if step.get("to") == "w1")
    numbers = [edge[key] for key in ("upstream", "local", "contribution", "total")]
    assert (edge["from"], numbers) == ("h", pytest.approx([-0.24, 2, -0.48, -0.48]))


@pytest.mark.parametrize(
    ("loss", "bottom"),
    [
        ("(1 - x)^2 + 100(y - x^2)^2", 1),
        ("1e-6*(x - 3)^2", 3),
        ("1e9*(x - 3)^2", 3),
        ("(x^2 - 100)^2", 10),
        ("x*log(x)", 1 / math.e),
        ("abs(x - 2)", 2),
    ],
)
def test_run_finds_its_own_rate(loss, bottom):
    result = answer(["run", "--loss", loss])
    assert result["parameters"]["x"] == pytest.approx(bottom, rel=1e-3)
    assert result["steps"] < 50_000


def test_a_loss_with_no_bottom_is_called_that():
    result = answer("run --loss x")
    assert result["status"] == "diverged"
    assert "no bottom" in result["notes"][0]["text"]


def test_the_cure_for_badly_scaled_data_works():
    stuck = answer("run --loss '(w*area + b - price)^2' --data houses.csv --steps 500")
    assert "scale the column area" in stuck["notes"][0]["text"].lower()
    cured = answer(
        "run --loss '(w*area + b - price)^2' --data houses.csv --set data.scale=area --steps 500"
    )
    slope, intercept = np.polyfit(AREA, PRICE, 1)
    assert cured["original_parameters"] == pytest.approx({"w": slope, "b": intercept})
    least = np.polyfit(AREA, PRICE, 1, full=True)[1][0] / len(AREA)
    assert (cured["status"], cured["loss"]) == ("converged", pytest.approx(least))
    assert cured["metrics"] == {"train_loss": pytest.approx(least)}


def test_newton_takes_over_only_where_nothing_was_chosen():
    fit = "run --loss '(w*area + b - price)^2' --data houses.csv"
    result = call(fit)
    assert "converged after 1,000 steps of sgd, lr " in result.stdout
    assert "no one rate suits both. So newton" in result.stderr
    valley = 'format = 1\nloss = "x^2 + 1e-3*y^2"\n'
    Path("free.toml").write_text(valley)
    Path("chosen.toml").write_text(valley + 'optimizer.name = "sgd"')
    assert [answer("run free.toml")[key] for key in ("optimizer", "lr")] == ["newton", None]
    for source in ("chosen.toml", "free.toml --optimizer sgd", "free.toml --lr 0.4"):
        assert answer(f"run {source}")["optimizer"] == "sgd"


def test_newton_races_and_has_no_rate():
    first = answer("run rosenbrock --race newton --steps 40")["race"][0]
    assert (first["optimizer"], first["status"]) == ("newton", "converged")
    for options in ("--optimizer newton --lr 1", "--optimizer newton --sweep", "--race newton:1"):
        assert call(f"run bowl {options}").exit_code == 2


def test_csv_holds_every_step_and_spares_other_files():
    answer("run bowl --steps 3 --csv steps.csv")
    answer("run --loss x^2 --at x=1 --lr 0.25 --steps 60 --csv steps.csv")
    rows = list(csv.DictReader(Path("steps.csv").read_text().splitlines()))
    assert [float(row["x"]) for row in rows] == [0.5**k for k in range(61)]
    Path("link.csv").symlink_to("steps.csv")
    before = {path: path.read_bytes() for path in Path().glob("*.csv")}
    assert call("run bowl --csv houses.csv").exit_code == 2
    assert call("run bowl --csv steps.csv --race nonsense").exit_code == 2
    for name in ("steps.csv", "link.csv"):
        refusal = call(f"run --loss '(w*step - x)^2' --data steps.csv --csv {name}").stderr
        assert "the table that this run reads" in refusal
    assert {path: path.read_bytes() for path in Path().glob("*.csv")} == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda log: log + "4,0.1,0.1,0.1,1,1\n",
        lambda log: log.replace("\n", ",7\n"),
        lambda log: log.replace("\n2,", "\n2,1"),
    ],
    ids=["a row", "a column", "a cell"],
)
def test_csv_spares_a_log_that_the_user_has_added_to(edit):
    answer("run bowl --steps 3 --csv steps.csv")
    Path("steps.csv").write_text(mine := edit(Path("steps.csv").read_text()))
    assert "has changed" in call("run bowl --steps 3 --csv steps.csv").stderr
    assert Path("steps.csv").read_text() == mine


def test_race_and_sweep():
    result = answer("run bowl --lr 0.1 --race '1.5625 30' --sweep")
    assert [entry["lr"] for entry in result["race"]] == [1.5625, 0.1, 30]
    assert result["race"][2]["status"] == "diverged"
    rate, loss = result["sweep"]["rates"][0], result["sweep"]["losses"][0]
    assert loss == pytest.approx(6.845 * (1 - rate) ** 40 + 1.26 * (1 - 0.28 * rate) ** 40)


def test_an_export_opens_from_another_folder():
    source = "--loss '(w*area - price)^2' --data houses.csv --batch 3 --seed 4"
    Path("elsewhere").mkdir()
    Path("elsewhere/fit.toml").write_text(call(f"export {source} --to toml").stdout, "utf-8")
    there, here = answer("run elsewhere/fit.toml --steps 9"), answer(f"run {source} --steps 9")
    assert (there["loss"], there["parameters"]) == (here["loss"], here["parameters"])


def test_cost_and_list():
    rows = answer("cost")["many_inputs"]
    assert [(row["forward"], row["reverse"]) for row in rows[:2]] == [(380, 83), (39_800, 893)]
    assert {"name": "bowl", "title": "A stretched bowl"} in answer("list")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("grad", "--loss"),
        ("grda bowl", "Did you mean grad?"),
        ("grad bwol", "Did you mean bowl?"),
        ("grad x^2", "--loss"),
        ("grad houses.csv", "--data"),
        ("grad --loss x + y", "quotes"),
        ("grad --loss x*y --at x=1", "y has no value"),
        ("grad --loss x --at x=1,5", "with a point"),
        ("grad --loss x --at 'x=1;2'", "not a number"),
        ("grad --loss x --at x=1e", "not a number"),
        ("grad --loss x --at x=1,x=2", "twice"),
        ("grad --loss x --at x=1 --fix x=1", "both"),
        ("grad --loss x --data ''", "empty"),
        ("grad --loss x --data none.csv", "Check the path"),
        ("grad --loss x --data houses.csv", "Area (sq ft), Price"),
        ("grad --loss w*aera --at w=1 --data houses.csv", "Area (sq ft), Price"),
        ("grad --loss w*area --data houses.csv --target price", "X has the inputs"),
        ("grad bowl --at w3=1", "no input w3"),
        ("run bowl --lr -1", "optimizer.lr"),
        ("run bowl --steps -1", "--steps"),
        ("run bowl --batch 3", "no rows"),
        ("run bowl --optimizer adma", "Did you mean adam"),
        ("run bowl --set lr=1", "Did you mean optimizer.lr?"),
        ("run miles --set data.noise=1", "needs a data.target"),
        ("run bowl --csv no/folder.csv", "--csv"),
        ("explain miles --row 0", "from 1 to 8"),
        ("export bowl", "torch, numpy, dot, toml"),
        ("cost --inputs 1000000", "100,000"),
        (f"grad --loss {'x+' * 50_000}x", "100,000 characters"),
    ],
    ids=lambda text: text[:50],
)
def test_bad_input_gets_a_short_message(line, advice):
    result = call(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert advice in result.stderr
    assert len(result.stderr) < 400


@pytest.mark.parametrize("command", ["explain", "run", "export --to toml", "export --to dot"])
def test_control_characters_never_reach_the_terminal(command):
    Path("odd.toml").write_text('title = "\\u001b[2J\\u009b\\u0007"\nloss = "x^2 # \\u001b[31m"')
    result = call(f"{command} odd.toml")
    assert result.exit_code == 0
    assert result.output.replace("\n", "").isprintable()


def test_an_interrupt_is_one_line(monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(descend, "_train", interrupted)
    result = call("run bowl")
    assert (result.exit_code, result.output) == (130, "backprop-tui: interrupted.\n")


def test_a_closed_pipe_in_another_encoding_is_quiet():
    words = ["-m", "backprop_tui", "explain", "--loss", "+".join(["sin(x)"] * 500), "--at", "x=1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, *words], env=environment, cwd=root, **pipes) as process:
        assert any("∂" in line.decode() for line in process.stdout)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_any_options_give_a_result_or_a_message():
    rng = random.Random(0)
    numbers = ["0", "1", "-1", "1e-300", "1e300", "1e154", "-1e308", "800", "5e-324", "2.5"]
    losses = [
        "x", "3", "x*y", "x^y", "1/x", "log(x) + y", "exp(x*y)", "abs(x)", "1e300*x^2", "sqrt(x)*y",
        "x if x < y else sqrt(-y)", "relu(x)^2 + tanh(y)", "(x*area + y - price)^2", "x^area",
    ]  # fmt: skip
    commands = [
        "grad", "grad --mode numeric", "grad --mode forward", "explain", "explain --mode forward",
        "run --steps 30", "run --steps 3 --sweep", "run --steps 12 --race 'adam 1e9'",
        "export --to numpy", "export --to toml",
    ]  # fmt: skip
    extras = ["--json", "--optimizer adam", "--optimizer nesterov", "--set optimizer.clip=1", ""]
    results = 0
    for _ in range(int(os.environ.get("FUZZ", 150))):
        loss, x, y = rng.choice(losses), rng.choice(numbers), rng.choice(numbers)
        line = f"{rng.choice(commands)} --loss '{loss}' --at x={x},y={y} {rng.choice(extras)}"
        line += f" --lr {rng.choice(numbers)}" * (rng.random() < 0.4)
        line += f" --data houses.csv --batch {rng.choice([0, 2])}" * ("area" in loss)
        print(line)
        status = call(line).exit_code
        assert status in (0, 2)
        results += status == 0
    assert results > 100


def test_values_in_the_text_are_said_to_be_trained():
    notes = answer(["grad", "--loss=w = 2; reg = 0.1; reg*w^2"])["notes"]
    assert "Trained: w. Fixed: reg." in notes[0]["text"]


def test_grad_gives_the_loss_that_its_gradient_is_of():
    plain, fined = (answer(f"grad moons --set model.l1={l1}") for l1 in (0, 0.1))
    weights = answer("run moons --steps 0")["parameters"]
    sizes = sum(np.abs(x).sum() for name, x in weights.items() if name[0] == "W")
    assert fined["loss"] - plain["loss"] == pytest.approx(0.1 * sizes)
