"""Saving over a scenario keeps all that its author wrote."""

import os
import random
import shutil
import stat
import sys
from pathlib import Path

import pytest

from backprop_tui.errors import InputError
from backprop_tui.playground.claims import broken_claims
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import from_toml, read, to_toml
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import built_in
from backprop_tui.scenario.saving import save
from tests.cli.calling import answer, call

RELEASED = Path(__file__).parent.parent / "cases/released"
CLAIM = """
# above the claim
[[check]]
says = "It starts at the start."  # beside the claim
expect = ["step = 0"]
# the end"""
LAYOUTS = {
    "tables": """# the heading
title = 'A #1 line'
loss = "(w*x + b - y)^2"   # beside the loss
seed = 0 # a default
[parameters]  # beside a table
w = 1   # beside w
# above b
b = 0
[data.columns]
x = [1, 2, 3]  # beside x
y = [
    2,  # in a list
    4, 7,
]
[optimizer]
name = "momentum"
momentum = 0.5  # beside momentum
""",
    "dotted": """loss = "(w*x + b - y)^2"
parameters.w = 1  # beside w
optimizer.lr = 0.01  # beside the rate
parameters.b = 0
data.columns.x = [1, 2, 3]
data.columns.y = [2, 4, 7]
view.ghost = false # beside ghost
""",
    "inline": """loss = '''
(w*x + b - y)^2  # in the formula
'''
parameters = { w = 1, b = 0 }  # beside them
optimizer = { lr = 0.01 }
data = { columns = { x = [1, 2, 3], y = [2, 4, 7] } }
view = { axes = ["w", "b"] }
""",
    "out of order": """format = 1
loss = "(w*x + b - y)^2"
[data.columns]
x = [1, 2, 3]
y = [2, 4, 7]
[parameters]
w = 1
b = 0 # beside b
[data] # late
batch = 2
""",
}
LINES = [
    "step 3", "step 3", "reset", "pin", "race adam", "race", "optimizer adam", "optimizer sgd",
    "lr 0.002", "move w=2", "train w", "train w b", "set data.batch=2", "set data.batch=", "log",
    "ghost", "set optimizer.clip=1", "set optimizer.clip=", "formula (w*x + b + c - y)^2",
    "formula (w*x + b - y)^4/99", "formula (w - b)^2", "show fit",
]  # fmt: skip


def comments(text):
    return [line[line.index("# ") :] for line in text.splitlines() if "# " in line]


def written(tmp_path, text=LAYOUTS["tables"] + CLAIM):
    (path := tmp_path / "mine.toml").write_text(text, "utf-8")
    return path, Playground(read(path), path)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ", 3))))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_changes_leave_the_comments_and_the_claims(tmp_path, layout, seed):
    path, playground = written(tmp_path, text := LAYOUTS[layout] + CLAIM)
    for line in random.Random(seed).choices(LINES, k=12):
        print(line, path.read_text("utf-8"), sep="\n")
        try:
            perform(playground, line)
        except InputError:
            continue
        save(playground.snapshot(), path)
        now = path.read_text("utf-8")
        assert set(comments(text)) - set(comments(now)) <= {"# in the formula"}
        assert Playground(read(path)).snapshot() == playground.snapshot()
        assert read(path).check == from_toml(text).check
    assert not list(broken_claims(read(path)))


def test_only_the_lines_that_changed_are_touched(tmp_path):
    path, playground = written(tmp_path)
    before = path.read_text("utf-8")
    for line in ("optimizer adam", "lr 0.25", "step 2"):
        perform(playground, line)
    save(playground.snapshot(), path)
    after = path.read_text("utf-8")
    assert set(before.splitlines()) - set(after.splitlines()) == {'name = "momentum"'}
    assert "# beside momentum\nlr = 0.25\n\n# above the claim\n[[check]]" in after


@pytest.mark.parametrize(
    "source", [*built_in().values(), *RELEASED.glob("*.toml")], ids=lambda p: p.stem
)
def test_every_scenario_can_be_saved_over(tmp_path, source):
    shutil.copytree(RELEASED.parent / "tables", tmp_path / "tables")
    folder = shutil.copytree(RELEASED, tmp_path / "released")
    path, playground = written(folder, source.read_text("utf-8"))
    perform(playground, "step 1")
    save(playground.snapshot(), path)
    opened = Playground(read(path))
    assert (opened.run.loss, opened.run.legs) == (playground.run.loss, playground.run.legs)
    assert (
        opened.experiment.notices == playground.experiment.notices or not opened.experiment.notices
    )
    assert read(path).check == read(source).check


def test_saving_under_another_name_takes_the_comments_along(tmp_path):
    path, playground = written(tmp_path)
    save(playground.snapshot(), tmp_path / "copy.toml", path)
    assert comments((tmp_path / "copy.toml").read_text("utf-8")) == comments(
        path.read_text("utf-8")
    )


@pytest.mark.skipif(sys.platform == "win32", reason="modes and links are POSIX's")
def test_the_mode_a_link_and_line_ends_stay(tmp_path):
    (real := tmp_path / "kept/real.toml").parent.mkdir()
    real.write_bytes(b'# mine\r\n[data]\r\nkind = "shapes"\r\n')
    real.chmod(0o600)
    (link := tmp_path / "link.toml").symlink_to(real)
    answer(["run", str(link), "--steps=2", "--save", str(link)])
    assert link.is_symlink()
    assert [stat.S_IMODE(path.stat().st_mode) for path in real.parent.iterdir()] == [0o600] * 2
    assert real.read_bytes().count(b"\n") == real.read_bytes().count(b"\r\n")
    for path in (link, real):
        assert Playground(read(path)).experiment.notices == []
    usual = os.umask(0o077)
    try:
        save(Scenario(loss="x"), tmp_path / "new.toml")
    finally:
        os.umask(usual)
    assert stat.S_IMODE((tmp_path / "new.toml").stat().st_mode) == 0o600


def test_the_open_file_is_left_alone_while_it_is_broken(tmp_path):
    path, playground = written(tmp_path)
    path.write_text("# half way\nloss = ", "utf-8")
    with pytest.raises(InputError, match="Mend it"):
        save(playground.snapshot(), path, path)
    assert path.read_text("utf-8") == "# half way\nloss = "


def test_run_saves_over_its_own_source_or_a_saved_run_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(tmp_path)
    for name in ("mine.toml", "no/such.toml", "weights.bin"):
        assert call(f"run bowl --steps 1 --save {name}").exit_code == 2
    assert read(Path("mine.toml")).run is None
    for steps in (0, 2, 3):
        answer(f"run bowl --steps {steps} --save out.toml")
        assert answer("run out.toml --steps 0")["steps"] == steps


def test_any_text_stays_text():
    title = "".join(map(chr, range(0xA1))) + '""" \'\'\' \\ \\\n é \U0001f600 "'
    text = to_toml(
        Scenario(title=title, about=title.replace("\n", ""), loss="θ", parameters={"θ": 1.0})
    )
    assert from_toml(text).title == title
    assert from_toml(text).about == title.replace("\n", "")
    assert text.replace("\n", "").replace("\xa0", "").isprintable()


def test_a_run_that_trained_other_names_by_default_opens_as_it_was(tmp_path):
    """It was saved when a name that the text updates, as in `w -= …`, was not trained."""
    path = shutil.copy(RELEASED.with_name("earlier") / "steps-its-weights.toml", tmp_path)
    for _ in range(2):
        result = answer(["run", str(path), "--steps", "0", "--save", str(path)])
        assert (result["steps"], sorted(result["parameters"])) == (3, ["X", "y"])
        assert result["loss"] == pytest.approx(10.880166410096592, rel=1e-12)


@pytest.mark.parametrize(
    "before", ["--optimizer newton", "--optimizer momentum --set optimizer.momentum=0.5"]
)
@pytest.mark.parametrize("source", ["bowl", "xor", "bowl --race adam"])
def test_a_saved_run_is_replaced_by_one_whose_settings_are_the_defaults(tmp_path, before, source):
    path = tmp_path / "run.toml"
    answer(f"run --loss (w-1)^2 {before} --steps 2 --save {path}")
    loss = answer(f"run {source} --steps 3 --save {path}")["loss"]
    run = Playground(read(path)).run
    assert (run.state.step, run.loss) == (3, loss)


@pytest.mark.parametrize("rules", [4, 5])
def test_a_pin_keeps_the_rules_by_which_its_table_was_read(rules):
    columns = (
        f"n = {list(range(100, 120))}, a = {[k * k % 7 for k in range(20)]}, y = {[0, 1] * 10}"
    )
    text = f'format = 2\n[data]\ntarget = "y"\nrules = {rules}\ncolumns = {{{columns}}}'
    playground = Playground(from_toml(text))
    for command in ("step 3", "pin", "step 2"):
        perform(playground, command)
    text = to_toml(playground.snapshot())
    assert text.count(f"rules = {rules}") == 2
    as_once_written = text.replace(", rules = 4", "")
    pin = Playground(from_toml(as_once_written)).experiment.rivals[0].run
    assert pin.problem.dataset.inputs == (("n", "a") if rules == 4 else ("a",))
    assert pin.loss == playground.experiment.rivals[0].run.loss
