"""The learner's own engine, with the slips that learners make planted in the reference solution."""

import os
import time

import pytest

from backprop_tui.course.engine.process import Running
from backprop_tui.course.engine.source import make_starter, written_up_to
from backprop_tui.course.engine.task import EngineTask
from backprop_tui.course.lesson import STAGES, find
from backprop_tui.course.study import Study
from backprop_tui.errors import InputError
from backprop_tui.playground.walking import present_step
from backprop_tui.tui.host import Host
from tests.playground.playing import played
from tests.tui.driving import opened, synchronous

WHOLE = written_up_to(len(STAGES))


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_starts_unwritten_and_the_reference_passes_it(stage):
    task = EngineTask(stage, seed=stage)
    before = task.reference(with_this_stage=False)
    assert before.fault.unwritten and before.case.stage == stage
    assert task.reference(with_this_stage=True).fault is None


@pytest.mark.parametrize(
    ("old", "new", "stage", "words", "edge"),
    [
        ("self.data + other.data", "self.data - other.data", "add", "L = x + y must be", None),
        ("(self, 1.0), (other, 1.0)", "(self, 1.0)", "add", "is missing", "L→y"),
        ("(self, 1.0), (", "(self.data, 1.0), (", "add", "Value itself", None),
        ("(self, other.data), (", "(self, self.data), (", "multiply", "the other one", "L→x"),
        ("(self, other.data), (", "(self, other), (", "multiply", "plain number", None),
        ("value.grad +=", "value.grad =", "edge", "Uses add", "L→x"),
        ("self.grad * slope", "slope", "edge", "leaves out the upstream", "a→y"),
        ("self.grad * slope", "self.grad", "edge", "leaves out the local", "L→z"),
        ("if value not in found:", "if True:", "order", "more than once", "L→a"),
        ("return found", "return found[::-1]", "order", "must come after it", "L→a"),
        ("return found", "found", "order", "must return a list", None),
        ("self.grad = 1.0", "pass", "backward", "own grad must be 1", None),
        ("reversed(self.order())", "self.order()", "backward", "before its grad was whole", "a→y"),
        ("1 - result**2", "1 - self.data**2", "tanh", "Use its result", "L→p"),
        ("n * self.data ** (n - 1)", "2 * self.data", "power", "has slope", "L→y"),
        ("weight * value", "Value(weight.data * value.data)", "neuron", "not with .data", "→w1"),
        ("total.tanh()", "total", "neuron", "leaves out the tanh", None),
        ("data -= rate", "data += rate", "step", "uphill", None),
        ("parameter.grad = 0.0", "pass", "step", "would add to that", None),
        ("        step(parameters, rate)", "", "train", "No parameter has moved", None),
        ("range(steps)", "range(9)", "train", "9 of 150 forward passes", None),
        ("import math", "import math(", "add", "Line 7: SyntaxError", None),
        ("import math", "", "tanh", "NameError", None),
        ("import math", "input()", "add", "Line 7: EOFError", None),
        ("import math", "import os; os._exit(0)", "add", "ended before", None),
    ],
)
def test_a_slip_is_found_at_its_stage_and_edge(old, new, stage, words, edge):
    assert old in WHOLE
    outcome = EngineTask("train", 1).tried(WHOLE.replace(old, new, 1))
    assert outcome.case.stage == stage and words in outcome.fault.text
    step = present_step(outcome.shown())
    assert f"{step.carry.source}→{step.carry.target}".endswith(edge) if edge else not step


def test_a_loop_that_never_ends_is_stopped_at_its_line(tmp_path):
    (path := tmp_path / "e.py").write_text("def say(): print('x' * 99)\nwhile True: say()\n")
    first = Running(path, [], seconds=0.1).results(wait=True)[0]
    assert (first.error, first.line) == ("_TooSlow", 2)


def test_a_run_that_is_dropped_is_ended(tmp_path):
    mark = tmp_path / "pid"
    (path := tmp_path / "e.py").write_text(
        f"import os, time\nwith open({str(mark)!r}, 'w') as f: f.write(str(os.getpid()))\n"
        "time.sleep(60)"
    )
    running = Running(path, [], seconds=60)
    while not (mark.exists() and mark.read_text()):
        time.sleep(0.01)
    del running
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.read_text()), 0)


def test_a_file_is_never_overwritten(tmp_path):
    path = make_starter(str(tmp_path / "e.py"))
    assert path.read_text().count("raise NotImplementedError") == len(STAGES)
    path.write_text("mine")
    assert make_starter(str(path)).read_text() == "mine"
    for name in ("notes.txt", "no/such/e.py", "\0.py"):
        with pytest.raises(InputError):
            make_starter(f"{tmp_path}/{name}")


@synchronous
async def test_each_save_is_run_and_the_stage_is_kept(tmp_path):
    path = tmp_path / "e.py"
    async with opened("chain", tmp_path) as user:
        study = user.app.study
        study.runs_code = True
        lesson = find(study.lessons, "autograd-engine")
        study.open(lesson, 1)
        await user.press("enter ctrl+u", str(path), "enter")
        await user.until(lambda: "__add__ is still to write" in user.words)
        path.write_text(written_up_to(1).replace("(other, 1.0)", "(other, -1.0)"))
        await user.until(lambda: "Edge L→y has slope -1" in user.words)
        path.write_text(written_up_to(1))
        await user.until(lambda: 1 not in study.unsolved(lesson))
        await user.press("enter")
        await user.until(lambda: "__mul__ is still to write" in user.words)
        await user.press("h h h")
        assert "other.data" in str(user.dialog.page.children[0].content)
    assert path.read_text() == written_up_to(1)


@synchronous
async def test_a_workshop_runs_nothing_even_if_the_progress_names_a_file(tmp_path):
    (path := tmp_path / "e.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    earlier = Study(played("chain"), tmp_path)
    earlier.progress.change(lambda record: setattr(record, "engine", str(path)))
    async with opened("chain", tmp_path, host=Host()) as user:
        study = user.app.study
        study.open(find(study.lessons, "autograd-engine"), 1)
        await user.press("e escape enter")
        assert not user.dialog and "runs nobody's code" in user.words
        assert not study.tutor.poll() and study.tutor.task.path is None
    assert not (tmp_path / "ran").exists()
