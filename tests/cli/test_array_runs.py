"""`run` on programs with arrays."""

import csv
from pathlib import Path

import numpy as np
import pytest

from tests.cli.calling import answer, call, kinds

NETWORK = (
    "h = tanh(X @ param(randn(2, 32)) + param(zeros(32))); output = h @ param(randn(32, 1)/6); "
    "mean(cross_entropy(output, y))"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("xor.csv").write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")


def test_a_log_has_a_column_for_each_entry():
    done = answer("run --loss 'sum((W - 1)^2)' --at 'W=[[1,2],[3,4]]' --steps 2 --csv log.csv")
    first, *_, last = csv.DictReader(Path("log.csv").read_text().splitlines())
    assert float(first["W[1,0]"]) == 3
    assert float(last["W[1,0]"]) == done["parameters"]["W"][1][0] == pytest.approx(1 + 2 * 0.8**2)


def test_a_big_model_is_summed_up_briefly():
    done = call("run --loss 'W = param(randn(90, 90)); sum(W^2)' --steps 2 --csv log.csv")
    assert "W  90×90, of norm" in done.stdout
    assert Path("log.csv").read_text().startswith("step,loss,lr,steepness\n")


def test_a_typed_network_goes_back_to_its_best_held_out_loss():
    source = f"run --loss '{NETWORK}' --set data.kind=moons --set data.noise=0.5 --lr 0.05"
    done = answer(f"{source} --csv log.csv")
    rows = [*csv.DictReader(Path("log.csv").read_text().splitlines())]
    measured = [float(row["test_loss"]) for row in rows if row["test_loss"]]
    assert done["steps"] <= int(rows[-1]["step"]) - 500
    assert done["metrics"]["test_loss"] == np.min(measured)


@pytest.mark.parametrize("model", ["", f"--loss '{NETWORK}'"])
def test_with_no_rows_held_out_a_model_stops_once_it_has_learned(model):
    done = call(f"run {model} --data xor.csv --target y")
    assert "leveled off" in done.stderr
    assert "train_accuracy  1\n" in done.stdout


def test_a_slip_in_the_program_is_told():
    loss = NETWORK.replace("(output, y)", "(output[:, 0], y)")
    assert "broadcast" in kinds(answer(f"run --loss '{loss}' --set data.kind=moons --steps 1"))
