"""The tasks in a workshop's seat."""

from backprop_tui.course.lesson import BUILT_IN
from tests.course.test_pages import COURSE
from tests.tui.driving import User, synchronous
from tests.workshop.test_guest_app import seated


def with_course(home):
    (home / "course").mkdir(parents=True)
    (home / "course/1-mine.toml").write_text(COURSE, "utf-8")
    engine = next(BUILT_IN.glob("*autograd-engine.toml"))
    (home / "course/2-engine.toml").write_bytes(engine.read_bytes())
    return home


@synchronous
async def test_a_seat_has_its_own_numbers_writes_lines_and_runs_no_code(tmp_path):
    asked = []
    for name in ("ada", "bo"):
        async with seated(with_course(tmp_path / name)) as app:
            user, study = User(app, None), app.study
            await app.do_now(lambda study=study: study.open(study.lessons[0], 2))
            asked.append(study.tutor.ask)
            await user.press("enter", "2*Z", "enter")
            await user.press("", "X.T @ dZ", "enter")
            await user.press("", "sum(dZ, axis=0)", "enter")
            assert study.tutor.solved and not user.dialog
    assert asked[0] != asked[1]
    async with seated(tmp_path / "ada") as app:
        user, study = User(app, None), app.study
        assert study.tutor.solved and study.tutor.ask == asked[0] and "X.T" in study.tutor.draft
        await app.do_now(lambda: study.open(study.lessons[1], 1))
        await user.press("enter")
        assert "runs nobody's code" in user.words and not (user.dialog or study.runs_code)
