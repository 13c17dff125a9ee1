"""The reference cases, through the command line."""

import json
import math
from pathlib import Path

import pytest

from tests.cli.calling import answer, call, kinds

CASES = Path(__file__).parent.parent / "cases"
COMMAND_CASES = ["released", "answers", "arrays", "verify", "rules"]


def cases(*names):
    texts = [(CASES / f"{name}.jsonl").read_text("utf-8") for name in names]
    found = [json.loads(line) for text in texts for line in text.splitlines()]
    return pytest.mark.parametrize("case", found, ids=[case["why"] for case in found])


def source(case):
    point = ",".join(f"{name}={x}" for name, x in case["at"].items())
    return [f"--loss={case['loss']}", f"--at={point}"]


def near(want):
    return want if isinstance(want, str) else pytest.approx(want, rel=1e-9, abs=1e-12)


@cases("gradients")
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


@cases("descents")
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


def differences(got, want, tolerance, place="result"):
    """Where `got` is not `want`. A table may have more keys than are asked for."""
    if isinstance(want, dict) and "any" in want:
        right = got in want["any"]
    elif isinstance(want, dict) and want.keys() & {"at_least", "at_most"}:
        low, high = want.get("at_least", -math.inf), want.get("at_most", math.inf)
        right = isinstance(got, int | float) and low <= got <= high
    elif isinstance(want, dict) and isinstance(got, dict):
        for key, item in want.items():
            yield from differences(got.get(key, "absent"), item, tolerance, f"{place}.{key}")
        return
    elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        for k, item in enumerate(want):
            yield from differences(got[k], item, tolerance, f"{place}[{k}]")
        return
    elif type(want) in (int, float) and type(got) in (int, float):
        right = math.isclose(got, want, rel_tol=tolerance, abs_tol=0 if want else tolerance / 1000)
    else:
        right = got == want
    if not right:
        yield f"{place} is {got!r:.70}, not {want!r:.70}"


@pytest.mark.parametrize(
    ("got", "want"),
    [
        (1.01, 1), (1e-3, 0), ("nan", 1), ([1], [1, 2]), ([1, 3], [1, 2]), ({}, {"a": 1}),
        (3, {"any": [1, 2]}), (3, {"at_most": 2}), (1, {"at_least": 2}), (None, {"at_most": 2}),
    ],
)  # fmt: skip
def test_a_difference_is_seen(got, want):
    assert list(differences({"x": got}, {"x": want}, 1e-3))


@cases(*COMMAND_CASES)
def test_command(case, monkeypatch):
    """A case has `args`, which run in the folder of the cases with --json added. It may have:

    expect      fields of the result; {"any": […]}, {"at_least": x} and {"at_most": x} are bounds
    tolerance   relative, for the numbers of `expect`
    notes       kinds of note that must be there, and no_notes, kinds that must not
    exit        the exit status
    refused     words that the refusal must hold
    """
    monkeypatch.chdir(CASES)
    done = call([*case["args"], "--json"])
    if "refused" in case:
        assert done.exit_code == 2
        assert [word for word in case["refused"] if word not in done.stderr] == [], done.stderr
        return
    assert done.exit_code == case.get("exit", 0), done.stderr
    result = json.loads(done.stdout, parse_constant=int)  # int refuses a bare NaN
    noted = kinds({"notes": []} | result)
    assert noted >= set(case.get("notes", []))
    assert not noted & set(case.get("no_notes", []))
    assert list(differences(result, case.get("expect", {}), case.get("tolerance", 1e-9))) == []
