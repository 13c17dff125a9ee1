"""The reference gradients and descents, through the command line."""

import json
from pathlib import Path

import pytest

from tests.cli.calling import answer, call, kinds

CASES = Path(__file__).parent.parent / "cases"


def cases(name):
    found = [json.loads(line) for line in (CASES / name).read_text("utf-8").splitlines()]
    return pytest.mark.parametrize("case", found, ids=[case["why"] for case in found])


def source(case):
    point = ",".join(f"{name}={x}" for name, x in case["at"].items())
    return [f"--loss={case['loss']}", f"--at={point}"]


def near(want):
    return want if isinstance(want, str) else pytest.approx(want, rel=1e-9, abs=1e-12)


@cases("gradients.jsonl")
@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_gradient(case, mode):
    words = ["grad", *source(case), "--mode", mode]
    if "refused" in case:
        result = call(words)
        assert (result.exit_code, result.stdout) == (2, "")
        assert case["refused"] in result.stderr.replace(case["loss"].strip(), "")
        return
    result = answer(words)
    if "value" in case:
        assert result["loss"] == near(case["value"])
    for name, slope in case.get("gradient", {}).items():
        assert result["gradient"][name] == near(slope)
    noted = kinds(result) - {"input"}
    assert case["note"] in noted if "note" in case else not noted


@cases("descents.jsonl")
def test_descent(case):
    settings = [f"--{key}={case[key]}" for key in ("optimizer", "lr", "steps")]
    result = answer(["run", *source(case), *settings])
    if case.get("status") == "diverged":
        assert result["status"] == "diverged"
        assert 0 < result["steps"] < case["steps"]
        assert isinstance(result["loss"], float)
        return
    assert (result["steps"], result["loss"]) == (case["steps"], near(case["value"]))
    assert result["parameters"] == {name: near(x) for name, x in case["parameters"].items()}
