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


@needs_torch
def test_so_does_the_pytorch_one(tmp_path):
    made = [exported(tmp_path, *case, "torch") for case in CASES]
    for printed, (_, *rest) in zip(torch_outputs([each[0] for each in made]), made, strict=True):
        check(printed, *rest)
