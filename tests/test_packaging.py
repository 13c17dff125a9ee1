"""The built wheel, and the script that sets a clone up."""

import configparser
import importlib.util
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked as an installer would."""
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def installed(site, folder, *arguments):
    """The JSON that the wheel's own entry point prints, when it is run in `folder`."""
    entries = configparser.ConfigParser()
    entries.read(site.glob("*.dist-info/entry_points.txt"))
    module, function = entries["console_scripts"]["backprop-tui"].split(":")
    code = f"import {module} as m; assert m.__file__.startswith({str(site)!r}); m.{function}()"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments, "--json"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site), "XDG_DATA_HOME": str(folder)},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def files(folder):
    found = (
        path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    )
    return {path.relative_to(folder) for path in found if not path.name.startswith(".")}


def test_the_wheel_holds_every_module_scenario_and_lesson(site):
    scenarios = {"scenarios" / path for path in files(ROOT / "scenarios")}
    assert files(site / "backprop_tui") == files(ROOT / "backprop_tui") | scenarios


def test_the_wheel_runs_a_scenario_from_another_folder(site, tmp_path):
    gradient = installed(site, tmp_path, "grad", "rosenbrock")["gradient"]
    assert gradient == pytest.approx({"x": -215.6, "y": -88})


def test_the_wheel_finds_its_lessons_from_another_folder(site, tmp_path):
    lessons = installed(site, tmp_path, "learn", "--list")
    assert len(lessons) == len(list(ROOT.glob("scenarios/lessons/*.toml"))) > 0


@pytest.fixture
def start(tmp_path):
    """`start.py` in a clone of its own. It records the commands that it would have run."""
    (tmp_path / "pyproject.toml").write_text("first")
    (tmp_path / "start.py").write_bytes((ROOT / "start.py").read_bytes())
    spec = importlib.util.spec_from_file_location("start", tmp_path / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.installs, module.started, module.failing = [], [], ""

    def succeeds(*command):
        if command[2] == "venv":
            Path(module.program("python")).parent.mkdir(parents=True)
            Path(module.program("python")).touch()
        elif command[2] == "pip":
            module.installs.append(command[-1])
        return command[2] != module.failing

    module.succeeds, module.become = succeeds, module.started.append
    return module


def test_start_installs_only_what_is_missing_or_has_changed(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for arguments in ([], ["run", "bowl"], ["test"], ["test", "-q"], []):
        start.main(arguments)
    assert start.installs == [".", ".[test]"]
    assert start.started[1] == [start.program("backprop-tui"), "run", "bowl"]
    assert start.started[3][1:] == ["-m", "pytest", "-n", "auto", "-q"]
    (tmp_path / "pyproject.toml").write_text("second")
    start.main([])
    assert start.installs == [".", ".[test]", "."]


@pytest.mark.parametrize(("stage", "advice"), [("venv", "python3-venv"), ("pip", "network")])
def test_start_explains_a_failure_and_recovers_from_it(start, stage, advice):
    start.failing = stage
    with pytest.raises(SystemExit, match=advice):
        start.main([])
    assert not start.started
    assert start.VENV.exists() == (stage == "pip")
    start.failing, start.installs = "", []
    start.main([])
    assert start.installs == ["."]
    assert len(start.started) == 1
