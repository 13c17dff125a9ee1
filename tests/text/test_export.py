import pytest

from backprop_tui.scenario.export import export
from backprop_tui.scenario.files import from_tables
from tests.scenario.export.running import check, needs_torch, output, started, torch_outputs
from tests.text.making import TINY, file_of, prose, words

CASES = [
    ("transformer", "list"),
    ("transformer", "running"),
    ("lstm", "list"),
    ("pairs", "running"),
]


def exported(folder, model, form, to):
    text = "\n".join(words(300, "ab'\"\\é")) if form == "list" else prose(6)
    sizes = TINY if model == "transformer" else {"width": 4} if model == "lstm" else {}
    table = {"file": str(file_of(folder, text)), "model": model, "context": 8, **sizes}
    scenario, run = started(from_tables({"steps": 4, "text": table}))
    return export(scenario, run, to), scenario, run


@pytest.mark.parametrize(("model", "form"), CASES)
def test_the_numpy_program_goes_on_as_the_run_does(tmp_path, model, form):
    source, scenario, run = exported(tmp_path, model, form, "numpy")
    assert f"LETTERS = {run.problem.alphabet.letters!a}" in source
    check(output(source), scenario, run)


PLAIN = "E = param(randn(letters, letters)); output = E[X]; c = softmax_cross_entropy(output, y); "
OWN = [PLAIN + end for end in ("mean(c)", "sum(c)/9 + mean(E^2)", "sum(c*real)/sum(real)")]


def exported_own(folder, loss, to):
    """It has more held-out windows than are taken at once."""
    table = {"file": str(file_of(folder, "\n".join(words(900)))), "context": 16, "held_out": 0.5}
    tables = {"steps": 2, "precision": "float64", "loss": loss, "text": table}
    scenario, run = started(from_tables(tables))
    assert len(run.problem.held_out["y"]) > run.problem.rows_at_once
    return export(scenario, run, to), scenario, run


@pytest.mark.parametrize("loss", OWN)
def test_each_character_of_a_list_counts_once_there_too(tmp_path, loss):
    source, scenario, run = exported_own(tmp_path, loss, "numpy")
    check(output(source), scenario, run)


@needs_torch
def test_so_does_the_pytorch_one(tmp_path):
    made = [exported(tmp_path, *case, "torch") for case in CASES]
    made += [exported_own(tmp_path, loss, "torch") for loss in OWN]
    for printed, (_, *rest) in zip(torch_outputs([each[0] for each in made]), made, strict=True):
        check(printed, *rest)
