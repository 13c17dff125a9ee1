import json
import subprocess
import sys
import time

from backprop_tui.course import progress as module
from backprop_tui.course.progress import Progress
from tests.course.test_released_progress import holds

FORMAT_1 = {
    "format": 1,
    "current": "loss",
    "lessons": {"loss": {"page": "Why square", "done": True, "solved": {"Say it": "my words"}}},
    "shaky": {"tanh": 2},
    "practiced": 7,
    "level": 3,
}


def solve(name):
    return lambda record: record.standing("loss").solved.update({name: ""})


def saved(folder):
    return set(Progress(folder).record.standing("loss").solved)


def test_format_1_opens_whole(tmp_path):
    (tmp_path / "progress.json").write_text(json.dumps(FORMAT_1))
    Progress(tmp_path).change(lambda record: None)
    assert holds(json.loads((tmp_path / "progress.json").read_text()), FORMAT_1)


def test_two_open_copies_keep_each_others_work(tmp_path):
    one, other = Progress(tmp_path), Progress(tmp_path)
    one.change(solve("a"))
    other.change(solve("b"))
    one.change(solve("c"))
    assert saved(tmp_path) == {"a", "b", "c"}


def test_a_damaged_file_is_kept_and_reported(tmp_path):
    (tmp_path / "progress.json").write_bytes(b'{"format": 1, "less\xff')
    progress = Progress(tmp_path)
    progress.change(solve("a"))
    (kept,) = tmp_path.glob("*damaged*")
    assert kept.read_bytes() == b'{"format": 1, "less\xff' and kept.name in progress.trouble
    assert saved(tmp_path) == {"a"}


def test_a_newer_file_is_left_alone(tmp_path):
    (tmp_path / "progress.json").write_text('{"format": 2}')
    progress = Progress(tmp_path)
    progress.change(solve("a"))
    assert "newer" in progress.trouble and "a" in progress.record.standing("loss").solved
    assert (tmp_path / "progress.json").read_text() == '{"format": 2}'


def test_a_read_only_home_loses_nothing_and_catches_up_later(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    progress = Progress(tmp_path)
    progress.change(solve("a"))
    with monkeypatch.context() as patch:
        patch.setattr(module, "write_atomically", refuse)
        progress.change(solve("b"))
    assert "Permission denied" in progress.trouble and saved(tmp_path) == {"a"}
    assert set(progress.record.standing("loss").solved) == {"a", "b"}
    progress.change(solve("c"))
    assert saved(tmp_path) == {"a", "b", "c"}


WRITER = """
import pathlib, sys
from backprop_tui.course.progress import Progress
progress = Progress(pathlib.Path(sys.argv[1]))
for k in range(100_000):
    name = f"{sys.argv[2]} {k}"
    progress.change(lambda record, name=name: record.standing("loss").solved.update({name: ""}))
    print("" if progress._unsaved else name, flush=True)
"""


def test_writers_that_are_killed_in_mid_save_lose_nothing_that_was_saved(tmp_path):
    command = [sys.executable, "-c", WRITER, str(tmp_path)]
    writers = [subprocess.Popen([*command, n], stdout=subprocess.PIPE, text=True) for n in "abc"]
    confirmed = set()
    for k, writer in enumerate(writers):
        confirmed.add(writer.stdout.readline().strip())
        time.sleep(0.03 * (k + 1))
        writer.kill()
        confirmed |= set(writer.communicate()[0].split("\n")[:-1])
    assert len(confirmed) > 3 and confirmed - {""} <= saved(tmp_path)
    assert not list(tmp_path.glob("*damaged*"))
