import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from backprop_tui.cli.commands import cli
from backprop_tui.course.lesson import find, read_course
from backprop_tui.course.proof import page_faults, takes
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.playground.walking import present_pass
from backprop_tui.views.course import overflows

LESSONS = read_course()
MANUAL = Path(__file__).parents[2].joinpath("docs/lessons.md").read_text("utf-8")
EXAMPLE = re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_the_course_is_whole():
    numbers = [int(lesson.path.name[:2]) for lesson in LESSONS]
    assert numbers == [*range(1, max(38, len(LESSONS)) + 1)]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_each_goal_starts_unmet_its_solution_meets_it_and_all_fits_80x23(lesson):
    tasks = {page.task for page in lesson.pages}
    doing, asking = tasks & {"goal", "predict", "write", "engine"}, tasks & {"options", "answer"}
    assert (doing and asking) or "review" in tasks
    for index in range(len(lesson.pages)):
        tutor = next(takes(lesson, index))
        assert not overflows(tutor), tutor.page.title
        if tutor.playground.problem.scalar and not (tutor.page.engine or tutor.reviewing):
            unnamed = [x for x in present_pass(tutor.playground).labels if re.fullmatch(r"t\d+", x)]
            assert not unnamed, tutor.page.title
        if tutor.page.task in ("goal", "answer"):
            assert tutor.hints and tutor.page.explain, tutor.page.title
        for _ in tutor.hints:
            tutor.hint()
            assert not overflows(tutor), tutor.page.title
        for place in range(len(tutor.options)):
            tutor.choose(place)
            assert not overflows(tutor), tutor.page.title
        assert not list(page_faults(tutor))
        assert not overflows(tutor), tutor.page.title


def check(tmp_path, text):
    path = tmp_path / "mine.toml"
    path.write_text(text, "utf-8")
    return CliRunner().invoke(cli, ["check", str(path)])


def test_the_manuals_example_passes_and_is_listed(tmp_path):
    assert check(tmp_path, EXAMPLE).exit_code == 0
    (tmp_path / "data.toml").write_text('loss = "x^2"')
    listed = CliRunner().invoke(cli, ["learn", str(tmp_path), "--list", "--json"])
    assert json.loads(listed.stdout) == [{"name": "mine", "title": "Too fast", "done": False}]


@pytest.mark.parametrize(
    ("old", "new", "status", "message"),
    [
        ('["rise > 0"]', '["loss > 0"]', 1, "page[1].goal: it is met before"),
        ('"lr 2.5"', '"lr 1"', 1, "page[1].solution: after it, rise > 0 is not so"),
        ("hints =", "hint =", 2, "page[1].hint: unknown key. Did you mean hints?"),
        ("{loss}", "{los}", 2, "page[1].text: there is no fact los here. Did you mean loss?"),
        ('"lr 0.5"', '"stepp"', 2, "page[1].setup: there is no command 'stepp'"),
        ('"lr 0.5"', '"show swep"', 2, "Did you mean sweep?"),
        ('"lr 2.5"', '"formula w1"', 2, "page[1].solution: the model is locked"),
        ('"bowl"', '"bowel"', 2, "page[1].scenario: there is no scenario 'bowel'"),
        (", correct = true", "", 2, "page[2].options: give two or more, and mark exactly one"),
        ('title = "Why"', 'title = "The limit"', 2, "page[2].title: an earlier page"),
        ("format = 1", "format = 2", 2, "needs a newer"),
        ("{loss}", "{loss", 2, "page[1].text: '{loss here."),
        ("{loss}", "{loss:.2f}", 2, "page[1].text: '{loss:.2f}' cannot be filled in"),
        ("{loss}", "{upstream}", 1, "page[1].text: a number in it has no value"),
        ("{lr}", "{upstream}", 1, "page[1].explain: a number in it has no value"),
        ("`s`", "`s", 1, "page[1].ask: a ` is never closed"),
        ("rise > 0", "rise > 0 and step < 9", 2, "list each comparison on its own"),
        ("rise > 0", "rise != 0", 2, "is not one comparison"),
        ('text = "w2"', 'text = "w1"', 2, "page[2].options: two of them have the same text"),
        ('title = "Why"', 'title = "Why"\ntolerance = 1', 2, "page[2].tolerance: only a page"),
        ("[[page]]", "[[Page]]", 2, "Page: unknown key. Did you mean page?"),
        ("Watch the red", "Watch " * 150, 0, "page[1]: at 80x23, part of this page"),
        ("is gentle", "gentle " * 100, 0, "page[2]: at 80x23, part of this page"),
    ],
)
def test_check_names_the_file_and_the_key(tmp_path, old, new, status, message):
    result = check(tmp_path, EXAMPLE.replace(old, new))
    assert result.exit_code == status
    assert "mine.toml" in result.stderr and message in result.stderr


def test_check_names_the_faults_of_every_page_but_an_inherited_one_once(tmp_path):
    both = check(tmp_path, EXAMPLE.replace("{loss}", "{los}").replace("first?", "{x}?")).stderr
    assert "page[1].text" in both and "page[2].ask" in both
    assert check(tmp_path, EXAMPLE.replace('"bowl"', '"bowel"')).stderr.count("bowel") == 1


def opened(name, title):
    lesson = find(LESSONS, name)
    return Tutor(lesson, [page.title for page in lesson.pages].index(title))


@pytest.mark.parametrize(
    ("notes", "said", "cured"),
    [("none", False, False), ("brief", True, False), ("full", True, True)],
)
def test_a_page_says_how_much_of_a_diagnosis_shows(tmp_path, notes, said, cured):
    path = tmp_path / "mine.toml"
    path.write_text(EXAMPLE.replace('["lr 0.5"]', f'["lr 1.8", "step 6"]\nnotes = "{notes}"'))
    playground = Tutor(read_course(path)[0], 0).playground
    text = " ".join(note.text for note in notes_with_cure(playground))
    assert ("crosses the valley" in text, "Lower the rate" in text) == (said, cured)


def test_a_race_against_the_wrong_rival_does_not_meet_the_goal():
    for rival in ("adam", "0.1", "momentum"):
        tutor = opened("momentum", "Rolling through")
        perform(tutor.playground, f"race {rival}")
        perform(tutor.playground, "step 60")
        assert tutor.is_met() == (rival == "momentum")


def test_the_rescued_network_stays_learned_and_the_plain_one_never_learns():
    """At too high a rate the run is chaotic, and a processor's rounding decides the goal."""
    plain, rescued = (opened("residual", "Rescue a deep network") for _ in range(2))
    rescued.solve()
    for _ in range(20):
        perform(rescued.playground, "step 25")
        perform(plain.playground, "step 100")
        assert measure(rescued.playground, "test_accuracy") >= 0.95
        assert measure(plain.playground, "test_accuracy") < 0.8


def test_costs_are_facts():
    playground = opened("modes", "Count the work").playground
    nodes, edges = 4 * 1000 - 2, 5 * 999
    assert measure(playground, "cost_forward_1000") == 1000 * nodes
    assert measure(playground, "cost_reverse_1000") == nodes + edges
    assert measure(playground, "cost_numeric") == 2 * 2 * measure(playground, "nodes")
