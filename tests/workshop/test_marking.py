"""A test, a class list and the gradebook, with real OpenSSH clients."""

import json
import re
import shutil

import pytest

from backprop_tui.errors import InputError
from tests.course.test_released_progress import RELEASED
from tests.workshop.course import LESSON, TEST, write_course
from tests.workshop.guests import PASSCODE, openssh, until
from tests.workshop.hosted import close, hosted, needs_ssh

pytestmark = needs_ssh

CLASS = "Name;Student ID;Email\nAda Lovelace;007;ada@u.edu\n=Bob;008;bob@u.edu\nCy;009;cy@u.edu\n"


async def slope_of(guest):
    return 1.7 * 3 * int((await guest.sees(r"slope at x = ([\d,]+)\?")).replace(",", "")) ** 2


async def test_a_test_from_the_class_list_to_the_gradebook(tmp_path):
    (write_course(tmp_path / "course") / "2-quiz.toml").write_text(TEST)
    hinted = LESSON.replace("options =", 'hints = ["Where is 3?", "At the right."]\noptions =')
    (tmp_path / "course/1-trips.toml").write_text(hinted)
    (tmp_path / "class list.csv").write_text(CLASS)
    async with hosted(tmp_path) as room:
        assert "Listed 3 learners" in await room.order(f"class {tmp_path / 'class list.csv'}")
        ada, bob, twin = await room.join_all("ada", "bobby", "bob2")
        await bob.sees("bobby is not on the class list")
        await close(twin, "not on the class list")
        assert b"Your name on it is your email address" in bob.raw
        assert [row.name for row in room.room.roster() if row.unlisted] == ["bob2", "bobby"]
        await room.order("close")
        with openssh(tmp_path, room.port, "eve", PASSCODE) as eve:
            await eve.is_told("The door is closed")
        ada.press("c")
        await ada.sees("0 of 1 lessons")
        assert b"Monday" not in ada.raw

        await room.order("send quiz")
        slopes = [await slope_of(guest) for guest in (ada, bob, twin)]
        assert len(set(slopes)) > 1
        with pytest.raises(InputError, match="End it first"):
            await room.order("send trips")
        ada.press("h")
        await ada.sees("a test has no hints")
        ada.press(":Map of the course\rPlayground\r")
        await ada.sees(r"(?s)What is the slope.*This is a test")
        ada.press("-3\r")
        await ada.sees("-3 is not right. 1 try left")
        ada.press(f"A{slopes[0]}\r")
        await ada.sees("is right")
        ada.press("\r1")
        await ada.sees("No try is left")
        ada.press("2A2\r\rdx = x\r\r")
        await ada.sees("not right. 1 try left")
        ada.press("\r\x15dx = 2*x - 6\r\r")
        await ada.sees("That is right")
        ada.press("\r:lr 0.5\rs")
        await ada.sees("✓ Done")
        ada.press("\r=1+1\r")
        await ada.sees("You: =1")

        # Neither coming back nor a second seat gives a third try.
        bob.press("1\r")
        await bob.sees("1 try left")
        await room.order("rename bobby bob")
        await bob.sees("(?s)now called bob.*1 is not right. 1 try left")
        await close(bob, "now called")
        assert await slope_of(bob) == slopes[1]
        bob.press("2\r")
        await bob.sees("No try is left")
        twin.press(f"{slopes[2]}\r")
        await twin.sees("is right")
        twin.press("\r2")
        await twin.sees("That is right")
        await room.order("merge bob2 bob")
        await twin.is_told("merged your seats. Carry on as bob")
        await bob.sees("(?s)now part of bob.*2 is not right. No try is left")
        await close(bob, "now part of")
        bob.press("\r1")
        await bob.sees("this question is closed")

        await room.order("end test")
        await bob.sees("Monday's quiz is over")
        await close(bob, "is over")
        await room.order("send trips")
        await ada.sees("Which way is downhill")
        ada.press("hAh2")
        await until(lambda: len(room.room.learner("ada").responses) == 6)
        assert b"SECRET" not in ada.raw + bob.raw + twin.raw

        columns = ("name", "Student ID", "quiz (of 7)", "trips (of 2)", "total", "out_of")
        book = await room.table("gradebook.csv")
        assert [[row[c] for c in (*columns, "not_answered")] for row in book] == [
            ["ada", "007", "6", "1", "7", "9", "2"],
            ["bob", "008", "1", "0", "1", "9", "6"],
            ["cy", "009", "", "", "", "", ""],
        ]
        assert [row["hints"] for row in book] == ["1", "0", ""]
        assert book[1]["Name (class list)"] == "'=Bob"
        assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", book[0]["last_answer_at"])
        results = room.room.state.results.read_text("utf-8")
        assert '"quiz","A slope",-3,False,' in results
        assert '"quiz","A reason","\'=1+1",' in results


async def test_the_end_of_a_test_hands_in_what_is_typed(tmp_path):
    (tmp_path / "course").mkdir()
    (tmp_path / "course/quiz.toml").write_text(re.sub(r', why = "[^"]*"', "", TEST))

    async def totals():
        return [row["total"] for row in await room.table("gradebook.csv")]

    async with hosted(tmp_path) as room:
        ada, bob, cy = await room.join_all("ada", "bob", "cy")
        assert "is the course" not in ada.text
        await room.order("send quiz")
        slopes = [await slope_of(guest) for guest in (ada, bob, cy)]
        ada.press("NN\x1b[200~dx = 2*x - 6\x1b[201~")
        bob.press("NNdx = 2*(x - 3)")
        cy.press("NN\rdx = x")
        await cy.sees("dx = x")
        await close(cy, "hand in")
        cy.press("NNtoo far")
        await cy.sees("│ too far")
        await close(cy, "In your own words")
        cy.press("\x1b[6~")
        await cy.sees("not finished. Still open: pages 1, 2, 3, 4, 5")
        cy.press(f"{slopes[2]:.1f}")
        await cy.sees(f"{slopes[2]:.1f}")
        await bob.sees(r"dx = 2\*\(x - 3\)")
        await room.leave(bob, "bob")
        await ada.sees(r"dx = 2\*x - 6")
        assert await totals() == ["0", "0", "0"]
        await room.order("end test")
        for guest in (ada, cy):
            await guest.sees("(?s)handed in, with any that.*still typing")
        await until(lambda: not any(seat.report.lesson for seat in room.room.seats.values()))
        assert await totals() == ["2", "2", "3"]
        written = [x for x in await room.table("results.csv") if x["question"] == "A gradient"]
        assert [x["last_answer"] for x in written] == ["dx = 2*x - 6", "dx = 2*(x - 3)", "dx = x"]
        assert (await room.table("results.csv"))[-1]["last_answer"] == "too far"
        ada.press("c")
        await ada.sees("this course has no lessons")

    # Opened again, from a copy of the course, it has cost no try and lost no line.
    (tmp_path / "course").rename(tmp_path / "fixed")
    (tmp_path / "course").symlink_to("fixed")
    async with hosted(tmp_path) as room:
        assert await totals() == ["2", "2", "3"]
        await room.order("send quiz 3")
        cy = await room.join("cy")
        await cy.sees(f"(?s)│ {slopes[2]:.1f}.*You follow once")
        assert "is over" not in cy.text
        await close(cy, "Your answer")
        await cy.sees("Write it")
        cy.press("\r")
        await cy.sees("dx = x")
        cy.press("\r\r")
        await cy.sees("1 try left")
        cy.press("\r\x15dx = 2*x - 6\r\r")
        await cy.sees("That is right")
        await until(lambda: room.room.roster()[2].score == ("1/5", "2/7"))


async def test_an_answer_loses_no_character_to_a_key_or_a_lost_connection(tmp_path):
    typed = [("−6", -6), ("–6", -6), ("log(1)", 0), ("sqrt(9)", 3), ("exp(0)", 1), ("pi/pi", 1)]
    typed += [("\x1b[200~-25\x1b[201~", -25), ("+4", 4)]
    typed += [("acos(1)", 0), ("abs(-2)", 2), ("cos(0)", 1), ("tanh(0)", 0), ("max(1, 5)", 5)]
    (tmp_path / "course").mkdir()
    (tmp_path / "course/quiz.toml").write_text(
        'title = "Quiz"\ntest = true\n'
        + "".join(
            f'[[page]]\ntitle = "Q{k}"\nscenario = "bowl"\nask = "Number {k}?"\nanswer = {answer}\n'
            for k, answer in enumerate([*(answer for _, answer in typed), 1234])
        )
    )
    async with hosted(tmp_path) as room:
        ada = await room.join("ada")
        await room.order("send quiz")
        for k, (text, answer) in enumerate(typed):
            await ada.sees(f"Number {k}")
            ada.press(f"{text}\r")
            await ada.sees(f"✓ {answer} is right")
            ada.press("\r")
        ada.press("123")
        await ada.sees("│ 123")
        await room.leave(ada, "ada")
        ada = await room.join("ada")
        await ada.sees("│ 123")
        ada.press("4")
        await ada.sees("│ 1234")
    async with hosted(tmp_path) as room:
        ada = await room.join("ada")
        await room.order("say Five minutes")
        await ada.sees("(?s)Five minutes.*│ 1234")
        await room.order("end test")
        await ada.sees("(?s)Quiz is over.*1.more")
        assert (await room.table("gradebook.csv"))[0]["total"] == "14"
        await room.order("send quiz")
        await ada.sees("│ 1234")
        await close(ada, "│ 1234")
        await room.order("end test")
        await until(lambda: not room.room.learner("ada").drafts)
        assert (await room.table("gradebook.csv"))[0]["total"] == "13"


async def test_new_titles_and_names_keep_numbers_and_tries(tmp_path):
    quiz = write_course(tmp_path / "course") / "2-quiz.toml"
    quiz.write_text(TEST[: TEST.index('[[page]]\ntitle = "A gradient"')])
    (tmp_path / "class.csv").write_text("username,surname,first name\nwx1,王,小明\n")
    async with hosted(tmp_path) as room:
        await room.order(f"class {tmp_path / 'class.csv'}")
        await room.order("send quiz")
        with openssh(tmp_path, room.port, "王小明", PASSCODE) as wang:
            await wang.sees("which is wx1 in this class")
            slope = await slope_of(wang)
            wang.press("1\r")
            await wang.sees("1 try left")
            quiz.write_text(quiz.read_text().replace("A slope", "The slope"))
            await wang.sees("(?s)The slope.*1 is not right. 1 try left")
            assert await slope_of(wang) == slope
        await room.order("rename wx1 wang")
    quiz.write_text(quiz.read_text().replace("The slope", "One slope"))
    async with hosted(tmp_path) as room:
        with openssh(tmp_path, room.port, "wx1", PASSCODE) as other:
            await other.is_told("The seat wx1 is now called wang")
        with openssh(tmp_path, room.port, "wx1", room.room.learner("wang").code) as wang:
            await wang.sees("(?s)One slope.*1 is not right. 1 try left")
            wang.press(f"{slope}\r")
            await wang.sees("is right")
            await room.order("ask What is the slope? | *-6")
            await wang.sees("The lecturer asks")
            wang.press("-6\r")
            await until(lambda: room.room.learner("wang").votes == {1: {0: "-6"}})
        assert [(x["name"], x["total"]) for x in await room.table("gradebook.csv")] == [
            ("wang", "3")
        ]
        first = (await room.table("results.csv"))[0]
        assert (first["question"], first["tries"]) == ("One slope", "2")


async def test_stored_rooms_open_to_their_codes_with_their_work(tmp_path):
    write_course(tmp_path / "course")
    shutil.copytree(RELEASED / "workshop-2", tmp_path / "state")
    async with hosted(tmp_path) as room:
        assert [row["code"] for row in await room.table("codes.csv")] == ["zmcrsr", "gxv2uv"]
        ada, ram = await room.join_all("ada", "राम")
        await ada.sees(r"(?s)Lecturer: Back at ten.*Say it.*You: -3")
        await ram.sees(r"step 20 +loss 0.5736")
        assert [row["total"] for row in await room.table("gradebook.csv")] == ["1", "0"]


async def test_the_first_releases_room_opens_to_its_codes(tmp_path):
    shutil.copytree(RELEASED / "workshop", tmp_path / "state")
    stored = json.loads((tmp_path / "state/room.json").read_bytes())["learners"]
    async with hosted(tmp_path, built_in=True) as room:
        for name, learner in stored.items():
            assert room.room.learner(name).code == learner["code"]
            assert len(room.room.learner(name).responses) == len(learner["responses"])
            await (await room.join(name)).sees(rf"step {learner['report']['step']} ")
