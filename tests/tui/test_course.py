import json

from click.testing import CliRunner
from textual.events import Paste
from textual.widgets import Static

from backprop_tui.cli.commands import cli
from backprop_tui.course.lesson import find
from backprop_tui.storage import data_folder
from tests.tui.driving import opened, synchronous


async def do_the_page(user):
    """By keys alone, as a learner who reads the first hint and then gets it right."""
    tutor = user.app.study.tutor
    page, index = tutor.page, tutor.index
    if page.task:
        await user.press("escape" if page.answer or page.model else "enter")
        assert user.app.study.tutor.index == index and not tutor.solved
    if page.options:
        right = next(k for k, option in enumerate(page.options, 1) if option.correct)
        await user.press(str(right % len(page.options) + 1))
        assert tutor.reply.startswith("✗") and not tutor.solved
        await user.press(str(right))
    elif page.task == "answer":
        await user.press("h enter", f"{tutor.truth:.6g}", "enter")
    elif page.model:
        await user.press("enter", "In my words.", "enter")
        assert "In my words." in user.screen and "To compare" in user.screen
    elif page.goal and page.solution[0].startswith("step"):
        await user.press(" ".join("s" * int(page.solution[0][5:] or 1)))
    elif page.goal:
        for line in page.solution:
            await user.press(":", line if " " in line else f"{line} 1", "up enter")
    assert tutor.solved, page.title
    await user.press("enter")


@synchronous
async def test_a_lesson_is_done_by_keys_across_a_quit():
    async with opened("chain", data_folder()) as user:
        await user.press("c enter")
        lesson = user.app.study.tutor.lesson
        for _ in range(4):
            await do_the_page(user)
        await user.press("q")
    async with opened("chain", data_folder()) as user:
        await user.press("c enter")
        assert f"5/{len(lesson.pages)}" in user.screen
        for _ in lesson.pages[4:]:
            await do_the_page(user)
        assert user.dialog.heading.startswith("The course: 1 of")
        await user.press("enter")
        assert user.app.study.tutor.lesson.name == "loss"
    listed = json.loads(CliRunner().invoke(cli, ["learn", "--list", "--json"]).stdout)
    assert [row["name"] for row in listed if row["done"]] == [lesson.name]


@synchronous
async def test_skipping_leaves_a_lesson_undone_and_the_playground_waits(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("s s c enter")
        study = user.app.study
        lesson = study.tutor.lesson
        await user.press(" ".join(["pagedown"] * len(lesson.pages)))
        assert not study.is_done(lesson)
        await user.press("", "Playground", "enter")
        assert study.tutor is None and user.run.state.step == 2


@synchronous
async def test_predict_mode_and_practice_by_keys(tmp_path):
    async with opened("chain", tmp_path) as user:
        await user.press("G enter", "1", "enter")
        assert "you forgot the local slope" in user.words
        await user.press("b")
        assert "locked" in user.words and user.app.playground.veiled
        await user.press("enter", "1*0.5", "enter")
        assert "✓ Right." in user.words
        await user.press("G c", "Practice", "enter")
        while predictor := user.app.study.predictor:
            place = predictor.open and predictor.question.choices.index(predictor.truth) + 1
            await user.press(str(place) if predictor.open else "enter")
        await user.press("enter")
        assert "level 2" in user.screen
        await user.press("k")
        assert "branches add" in str(user.dialog.page.children[0].content)


@synchronous
async def test_a_number_can_be_typed_without_enter_first(tmp_path):
    async with opened("chain", tmp_path) as user:
        study = user.app.study
        study.open(study.lessons[1], 1)
        await user.press("?")
        assert "Begin your answer" not in str(user.dialog.page.children[0].content)
        await user.press("escape", "2.0", "enter")
        assert "Not 2. The size is right, but the sign is wrong." in user.words
        await user.press("", "-2", "enter")
        assert study.tutor.solved and study.tutor.given == "-2"
        study.open(study.lessons[11], 3)  # this page has its own use for the key 5
        await user.press("s 5")
        assert not user.dialog and "new velocity step" in user.words


@synchronous
async def test_predict_mode_on_a_lessons_page_leaves_that_page_alone(tmp_path):
    async with opened("chain", tmp_path) as user:
        study = user.app.study
        study.open(study.lessons[1], 2)  # its goal is to walk to the loss
        before = study.playground.position, study.playground.locked
        await user.press("G n F")
        assert "locked" in user.words and study.playground.predicting and not study.tutor.solved
        await user.press("G")
        assert (study.playground.position, study.playground.locked) == before


async def turn_to(user, name, title):
    study = user.app.study
    lesson = find(study.lessons, name)
    study.open(lesson, [page.title for page in lesson.pages].index(title))
    user.app.paint()
    await user.send()
    return study.tutor


@synchronous
async def test_an_answer_may_begin_with_a_function_and_is_saved_however_quick_the_keys(tmp_path):
    async with opened("bowl", tmp_path) as user:
        tutor = await turn_to(user, "transformer", "Guess the next character")
        await user.press("", "log(10)", "enter enter")
        assert user.app.study.tutor.index == 1 and 0 not in user.app.study.unsolved(tutor.lesson)
        tutor = await turn_to(user, "nudging", "The price of backpropagation")
        await user.press("1 enter")
        assert tutor.index not in user.app.study.unsolved(tutor.lesson)


@synchronous
async def test_a_tick_waits_for_its_view_and_ends_the_refusal(tmp_path):
    async with opened("bowl", tmp_path) as user:
        tutor = await turn_to(user, "overfitting", "Side by side")
        await user.press("C enter")
        assert not tutor.solved and "Wait for the pane" in user.words
        assert "not done yet" in user.words
        await user.until(lambda: "All four help" in user.words)
        assert "10× the data" in user.words and "not done yet" not in user.words


@synchronous
async def test_the_editor_opens_on_the_wrong_line_and_clears_only_that(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await turn_to(user, "network-code", "Find the slip")
        await user.press("enter")
        await user.press("ctrl+u", "dZ = (dout @ W2.T)*(R > 0)", "enter")
        assert "No line above gives R" in user.advice and "*/" not in user.advice
        await user.press("ctrl+u", "dZ = (dout @ W2.T)*(z > 0)", "enter")
        assert "No line above gives z. Did you mean Z?" in user.advice
        before = user.dialog.page.text
        await user.press("up up ctrl+u", "dZ", "down down")
        assert user.dialog.page.text == before and "These lines are given" in user.advice
        await user.press("ctrl+u", "dZ = (dout @ W2.T)*(Z > 0)", "enter")
        await user.press("ctrl+u", "db1 = sum(dZ, axis=0)", "enter")
        assert user.app.study.tutor.solved


@synchronous
async def test_a_finished_lesson_opens_again_with_the_lines_that_were_written(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await turn_to(user, "network-code", "Find the slip")
        study, lines = user.app.study, user.app.study.tutor.page.lines.strip() + "  # mine"
        lesson, index = study.tutor.lesson, study.tutor.index
        study.write(lines)
        study.observe()
        study.progress.change_in(lesson.key, lambda kept: setattr(kept, "done", True))
        study.progress.change_in(lesson.key, lambda kept: setattr(kept, "page", ""))
        study.open(lesson)
        study.open(lesson, index)
        assert study.tutor.draft == lines
        study.redo(lesson, index)
        assert "mine" not in study.tutor.draft


@synchronous
async def test_own_words_outlast_escape_and_a_quit(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await turn_to(user, "blame", "Say it yourself")
        await user.press("", "Blame flows", "escape")
        await user.press("", "back,", "ctrl+c")
        assert not user.dialog and not user.app.study.tutor.solved
    async with opened("bowl", tmp_path) as user:
        await user.press("c enter enter", " edge by edge.", "enter")
        assert "You: Blame flows back, edge by edge." in user.words
        assert not user.app.study.standing(user.app.study.tutor.lesson).drafts
        await user.press(":", "Rewrite your", "enter")
        await user.press("", " And adds.", "escape backspace N")
        assert user.app.study.tutor.draft == "Blame flows back, edge by edge. And adds."


@synchronous
async def test_a_typed_number_is_not_taken_for_the_key_of_an_option(tmp_path):
    async with opened("bowl", tmp_path) as user:
        predictor = (await turn_to(user, "blame", "The whole chain")).predictor
        assert (predictor.question.choices[0], predictor.truth) == (1, 10)
        await user.press("", "-10", "enter")
        assert predictor.open and "the sign is wrong" in user.words
        await user.press("", "5*2", "enter")
        assert "✓ Right." in user.words


@synchronous
async def test_the_map_finds_a_lesson_by_a_term_that_it_teaches(tmp_path):
    async with opened("bowl", tmp_path) as user:
        for typed, name in (
            ("chain rule", "blame"),
            ("transpose", "matrices"),
            ("24", "network-code"),
        ):
            await user.press("c", typed, "enter")
            assert user.app.study.tutor.lesson.name == name


@synchronous
async def test_a_misnamed_gradient_is_never_answered_with_its_value(tmp_path):
    advice = {
        "dw = dguess*x": "No line above gives dguess. Write the gradient of guess first.",
        "d_guess = 2*error\ndw = dguess*x": "No line above gives dguess. You called it d_guess.",
        "dguess = 2*error\ndw = dgues*x": "No line above gives dgues. Did you mean dguess?",
        **dict.fromkeys(
            ["dL/dw = 1", "∂L/∂w = 1", "∂w = 1"], "In code, the gradient of w is called dw."
        ),
    }
    async with opened("bowl", tmp_path) as user:
        writing = (await turn_to(user, "neuron-code", "A line for each edge")).writing
        assert {lines: writing.judge(lines).checked.refusal.message for lines in advice} == advice


@synchronous
async def test_no_answer_loses_its_first_character(tmp_path):
    async with opened("bowl", tmp_path) as user:
        predictor = (await turn_to(user, "blame", "The whole chain")).predictor
        for minus in "−–":
            await user.press("", f"{minus}10", "enter")
            assert predictor.open and "the sign is wrong" in user.words
        await user.send(Paste("10\n"))
        await user.press("enter")
        assert "✓ Right." in user.words

        study = user.app.study
        lesson = find(study.lessons, "blame")
        study.open(lesson, [page.task for page in lesson.pages].index("answer"))
        truth = abs(study.tutor.truth)
        await user.press("", f"−{truth:.6g}")
        assert user.dialog.line.value == f"−{truth:.6g}"
        await user.press("escape")
        await user.send(Paste(f" {study.tutor.truth:.6g}\r\n"))
        await user.press("enter")
        assert study.tutor.solved


@synchronous
async def test_help_in_a_lesson_begins_with_its_keys(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await turn_to(user, "blame", "The whole chain")
        await user.press("?")
        said = str(user.dialog.page.query_one(Static).content)
        assert said.index("Predict mode") < said.index("Lessons") < said.index("What the panes")
