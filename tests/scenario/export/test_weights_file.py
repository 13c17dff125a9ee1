"""The PyTorch program of a saved run loads its weights file."""

import pytest

from backprop_tui.playground.state import Playground
from backprop_tui.scenario.export import export
from backprop_tui.scenario.export.script import script
from backprop_tui.scenario.files import read
from tests.cli.calling import answer
from tests.scenario.export.running import check, needs_torch, output, torch_outputs


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / 'it\'s "mine".toml'
    answer(["run", "moons", "--set", "model.hidden=[64,40]", "--steps", "7", "--save", str(path)])
    return path


def test_the_loaded_weights_and_memory_go_on_with_the_run(saved):
    playground, file = Playground(read(saved)), saved.with_suffix(".safetensors")
    scenario, run = playground.scenario, playground.run
    assert f"load_file({str(file)!a})" in answer(["export", str(saved), "--to", "torch"])["text"]
    # The lines that load it are the same for NumPy, which runs where there is no PyTorch.
    text = script(scenario, run, torch=False, weights=file)
    assert len(text) < len(export(scenario, run, "numpy", saved)) - 50_000
    check(output(text), scenario, run, 1e-7)
    assert "load_file" not in export(scenario, run, "torch", saved)  # the run has moved on


@needs_torch
def test_pytorch_loads_them(saved):
    playground = Playground(read(saved))
    (printed,) = torch_outputs([export(playground.scenario, playground.run, "torch", saved)])
    check(printed, playground.scenario, playground.run, 1e-7)
