from collections import Counter

from backprop_tui.course.lesson import find, read_course
from backprop_tui.course.progress import FORMAT, Record
from backprop_tui.course.review import new_round
from backprop_tui.course.study import Study
from tests.playground.playing import played

LESSONS = read_course()


def did(record, *names):
    for lesson in (find(LESSONS, name) for name in names):
        record.standing(lesson.key).solved = {page.title: "" for page in lesson.pages if page.task}


def studying(folder):
    study = Study(played("chain"), folder)
    study.lessons = LESSONS
    study.open(find(LESSONS, "review"), 1)
    return study


def answer(study):
    tutor = study.tutor
    if tutor.options:
        study.choose(next(k for k, option in enumerate(tutor.page.options) if option.correct))
    elif tutor.writing:
        study.write(tutor.page.lines)
    else:
        study.answer(tutor.truth)
    study.observe()


def test_only_what_was_done_is_asked_and_a_slip_comes_more_often():
    record, names = Record(FORMAT), ("loss", "slopes", "steps", "blame", "five-rules", "nudging")
    did(record, *names)
    record.standing("loss").slips["Many examples"] = 2
    rounds = [new_round(LESSONS, record, 8, str(seed)).questions for seed in range(200)]
    seen = Counter(question for questions in rounds for question in questions)
    assert {key for key, _ in seen} == {"", *names}
    assert seen["loss", "Many examples"] > 3 * seen["nudging", "Why not algebra"] > 0


def test_a_round_goes_on_after_a_quit_and_the_next_is_new(tmp_path):
    Study(played("chain"), tmp_path).progress.change(lambda record: did(record, "steps", "loss"))
    study, asked = studying(tmp_path), []
    for place in range(8):
        tutor = study.tutor
        asked.append((tutor.text, tutor.ask, tutor.options))
        assert tutor.heading.startswith(f"{place + 1} of 8") and not study.may_go_on()
        if place == 2:
            origin = tutor.origin
            tutor.solve()
            study.observe()
        else:
            answer(study)
        study = studying(tmp_path)
        assert study.tutor.solved and asked[-1] == (
            study.tutor.text,
            study.tutor.ask,
            study.tutor.options,
        )
        study.observe()
        assert bool(study.unsolved(study.tutor.lesson)) == (place < 7)
        assert study.go_on() == (place == 7)
    record = study.progress.record
    assert study.tutor.heading == "7 of 8 right at the first try" and study.is_done(
        study.tutor.lesson
    )
    assert (
        record.standing(origin[0]).slips[origin[1]] == 2 if origin[0] else "whole" in record.shaky
    )
    study.redo(study.tutor.lesson, 1)
    assert study.tutor.heading.startswith("1 of 8") and not study.tutor.solved
    again = []
    for _ in asked:
        again.append((study.tutor.text, study.tutor.ask, study.tutor.options))
        answer(study)
        study.go_on()
    # A page with fixed numbers may come in the same place again, but the random graphs are new.
    assert len([question for question in again if question not in asked]) >= 2


def test_a_page_that_is_gone_gives_way_to_a_graph(tmp_path):
    (tmp_path / "progress.json").write_text(
        '{"format": 1, "lessons": {"review": {"rounds": {"A round": {"questions": [["a", "b"]]}}}}}'
    )
    assert studying(tmp_path).tutor.heading == "1 of 1, a new graph"
