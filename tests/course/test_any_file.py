"""Whatever is in a lesson or a progress file, the result is a page or a clear error."""

import json
import random

from backprop_tui.course.progress import Progress
from backprop_tui.course.study import Study
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import load
from tests.course.test_lessons import EXAMPLE, check
from tests.course.test_progress import FORMAT_1

KEYS = [
    "title", "text", "scenario", "setup", "focus", "lock", "hide", "notes", "ask", "goal",
    "solution", "options", "answer", "tolerance", "model", "predict", "hints", "explain",
]  # fmt: skip
VALUES = [
    '""', '" "', "[]", "{}", '[""]', "[[]]", "[{}]", "true", "0", "-1", "nan", "inf", "1e308",
    "9" * 400, "1979-05-27", '"{"', '"{1/0}"', '"{1e308*10:%}"', '"{0/0:99}"', '"\\u0000"', '"."',
    '"trace"', '"loss"', '"xor"', '["step"]', '["="]', '["loss > "]', '["cost_forward_0 > 1"]',
    '["racing_x = 1"]', '["remember loss = 0/0"]', '["show"]', '{ loss = "1" }', '{ loss = "" }',
]  # fmt: skip


def test_any_lesson_is_checked_or_refused_by_name(tmp_path):
    chance, statuses = random.Random(4), set()
    for _ in range(250):
        lines = EXAMPLE.split("\n")
        place, value = chance.randrange(len(lines)), chance.choice(VALUES)
        key, equals, _ = lines[place].partition(" = ")
        cut = chance.randrange(len(lines[place]) + 1)
        lines[place] = chance.choice([
            *[f"{key} = {value}"] * 3 * bool(equals),
            f"{lines[place]}\n{chance.choice(KEYS)} = {value}",
            lines[place][:cut] + lines[place][cut + 1 :],
            "",
        ])  # fmt: skip
        result = check(tmp_path, "\n".join(lines))
        assert isinstance(result.exception, SystemExit | None), lines[place]
        assert not result.exit_code or "mine.toml" in result.stderr, lines[place]
        statuses.add(result.exit_code)
    assert {0, 2} <= statuses


def spoiled(chance, value):
    if isinstance(value, dict) and value and chance.random() < 0.9:
        key = chance.choice(list(value))
        return value | {key: spoiled(chance, value[key])}
    return chance.choice([None, -9, 0, 10**30, 1.5, "", "\ud800", [], {}, {"add": -9}, True])


def test_any_progress_file_is_used_or_kept_and_reported(tmp_path):
    chance, own = random.Random(4), Playground(load("chain"))
    whole = json.dumps(FORMAT_1)
    texts = [json.dumps(spoiled(chance, FORMAT_1)) for _ in range(60)]
    texts += [whole[:cut] for cut in range(0, len(whole), 20)]
    for place, text in enumerate([*texts, '{"a":' + "[" * 100_000]):
        folder = tmp_path / str(place)
        folder.mkdir()
        (folder / "progress.json").write_text(text)
        study = Study(own, folder)
        study.practice()
        assert study.predictor
        if study.trouble():
            assert text in [path.read_text() for path in folder.iterdir()]
        else:
            assert Progress(folder).record == study.progress.record
