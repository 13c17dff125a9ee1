"""Teaching a room of real OpenSSH clients. Rooms are slow to open, so each has several scenes."""

import re

import pytest

from backprop_tui.errors import InputError
from tests.workshop.course import LESSON, write_course
from tests.workshop.guests import openssh, until
from tests.workshop.hosted import close, gone, hosted, needs_ssh
from tests.workshop.test_serve import invitation, server

pytestmark = needs_ssh


async def messages_wait_and_can_be_withdrawn(room, ada, bob):
    await room.order("say Slides are online")
    await room.order("tell ada See me afterwards")
    await ada.sees(r"Lecturer, to you: See me afterwards +\(esc.closes,.1.more")
    await bob.sees("Lecturer: Slides are online")
    await close(ada, "See me")
    await room.order("withdraw 1")
    for guest in (ada, bob):
        await gone(guest, "Slides")
    assert b"See me" not in bob.raw


async def a_pause_holds_keys_and_play(room, ada, bob):
    await room.order("send scenario rosenbrock")
    await bob.sees("Rosenbrock")
    bob.press("s ")
    ada.press("l")
    await ada.sees("Learning rate")
    await until(lambda: room.status("bob") == "playing")
    await room.order("pause")
    for guest in (ada, bob):
        await guest.sees("has paused the room")
    step = await bob.sees(r"step (\d+) +loss.*paused")
    ada.press("77")
    bob.press("sss !")
    await bob.sees(rf"(?s)Your hand is up.*step {step} +loss.*paused")
    await until(lambda: room.status("bob") == "hand up")
    await room.order("lower bob")
    await room.order("resume")
    await gone(bob, "paused the room|hand is up")
    await gone(ada, "paused the room")
    ada.press("0.25\r")
    await ada.sees("lr 0.25 ")


async def a_vote_is_hidden_then_revealed_then_taken_again(room, ada, bob):
    await room.order("ask Is |x| smooth? | yes, all over | *not at zero")
    for guest, key in ((ada, "1"), (bob, "2")):
        await guest.sees(r"Is \|x\| smooth\?\n +1\) yes, all over\n +2\) not at zero")
        guest.press(key)
    await until(lambda: all(each.votes for each in room.room.register.learners.values()))
    assert await room.order("votes") == "Is |x| smooth?  2 voted."
    assert "%" not in ada.text
    await room.order("reveal")
    await ada.sees(r"\n +● yes, all over +50% +1 .*\n +not at zero +50%")
    await room.order("again")
    await ada.sees("The lecturer asks · vote 2")
    ada.press("2")
    await until(lambda: len(room.room.learner("ada").votes[1]) == 2)
    await room.order("reveal")
    await room.order("reveal")
    await bob.sees(r"✗ +yes, all over +50% → +0%.*\n ✓ +not at zero +50% → 100%")

    await room.order("ask A third, as a number? | *1/3")
    for guest, typed in ((ada, "0.333"), (bob, "-3")):
        await guest.sees("enter answers")
        guest.press(f"\r{typed}\r")
    await until(lambda: all(2 in each.votes for each in room.room.register.learners.values()))
    await room.order("end question")
    await gone(ada, "A third")
    asked = [row for row in await room.table("results.csv") if row["lesson"] == "(asked in class)"]
    assert [(r["first_correct"], r["last_answer"], r["last_correct"]) for r in asked] == [
        ("False", "not at zero", "True"), ("True", "0.333", "True"),
        ("True", "not at zero", "True"), ("False", "-3", "False"),
    ]  # fmt: skip


async def escape_stops_a_long_command(room, ada, bob):
    await room.order("send scenario spiral to ada")
    await ada.sees("Two spirals")
    ada.press(":step 1000000\r")
    await ada.sees("esc stops")
    ada.press("\x1b")
    await ada.sees(r"Stopped after [\d,]+ of 1,000,000")
    assert "one command gets" not in ada.text


async def the_engine_scores_a_challenge_from_its_own_start(room, ada, bob):
    await room.order("challenge well 4")
    for guest in (ada, bob):
        await guest.sees("Challenge: lowest loss in 4 steps")
    ada.press(":lr 0.25\r\r")
    bob.press(":move x=3\r:lr 0.1\r\r")
    await ada.sees("#1 of 2")
    await bob.sees("#2 of 2")
    # Each step multiplies x − 3 by 1 − 2·lr, and the loss starts at 9.
    losses = [room.room.learner(name).entries[1].loss for name in ("ada", "bob")]
    assert losses == pytest.approx([9 * 0.5**8, 9 * 0.8**8])
    bob.press(":set 'optimizer.rule=w = 3'\r\r")
    await bob.sees("could simply name the minimum")
    ada.press(":lr 0.1\r\r")
    await ada.sees("not your best")
    await until(lambda: room.room.learner("ada").entries[1].tries == 2)
    assert re.search(r"1 ada +0.03516 +sgd 0.25\n +2 bob +1.510", await room.order("board"))
    await room.order("end challenge")
    await gone(ada, "Challenge")


async def an_edit_is_served_once_it_passes_its_check(room, ada, bob):
    lesson = room.home / "course/1-trips.toml"
    await room.order("send trips 2 to ada")
    await ada.sees("Reach the bottom")
    ada.press("ss")
    await ada.sees("step 2 ")
    edited = LESSON.replace("Reach the bottom", "Go right down")
    lesson.write_text(edited.replace("step 200", "step 1"))
    await until(lambda: "page[2].solution" in room.room.course_fault)
    assert b"Go right" not in ada.raw
    lesson.write_text(edited)
    await ada.sees(r"(?s)Go right down.*step 2 ")
    assert "Get there" not in bob.text
    await room.order("send trips 2")
    await (await room.join("cy")).sees("Go right down")


async def test_a_lecture_and_what_a_restart_remembers_of_it(tmp_path):
    well = 'format = 1\ntitle = "A well"\nloss = "(x - 3)^2"\nparameters = { x = 0 }\n'
    (write_course(tmp_path / "course") / "well.toml").write_text(well)
    async with hosted(tmp_path) as room:
        ada, bob = await room.join_all("ada", "bob")
        for scene in (
            messages_wait_and_can_be_withdrawn,
            a_pause_holds_keys_and_play,
            a_vote_is_hidden_then_revealed_then_taken_again,
            escape_stops_a_long_command,
            the_engine_scores_a_challenge_from_its_own_start,
            an_edit_is_served_once_it_passes_its_check,
        ):
            await scene(room, ada, bob)
        await room.leave(bob, "bob")
        await room.order("send trips 1")
        await ada.sees("Which way is downhill")
        ada.press("2\r")
        await ada.sees("Go right down")
        await room.order("say Back on Monday")
        await ada.sees("Back on Monday")
        await close(ada, "Back on Monday")
        with pytest.raises(InputError, match="trips has pages 1 to 3"):
            await room.order("send trips 4")

    async with hosted(tmp_path) as room:
        ada, bob, di = await room.join_all("ada", "bob", "di")
        for guest in (bob, di):
            await guest.sees(r"(?s)Lecturer: Back on Monday.*Which way is downhill")
        await ada.sees("Go right down")
        assert b"Lecturer" not in ada.raw


async def test_the_lecturer_watches_one_learner_and_then_leads_the_room(tmp_path):
    course = write_course(tmp_path / "course")
    with server(tmp_path / "state", "--course", course) as host:
        host.resize(110, 30)
        port, passcode, _ = await invitation(host)
        with openssh(tmp_path, port, "राम", passcode) as ram:
            code = await ram.sees(r"Your seat code is (\w+): ")
            await host.is_told("रा")
            host.press("gtrips\r")
            await ram.sees("Which way is downhill")
            ram.press("1!")
            await host.sees("▲ hand up")
            host.press("\r")
            await ram.sees("Your hand is up +The lecturer is watching")
            await host.sees(r"(?s)seat code is ••••••.*✗ No\..*trips · Which way +✗ =left")
            ram.press("l0.123")
            await host.sees(r"(?s)Learning rate.*0\.123")
            await close(ram, "Learning rate")
            host.press("MTry s.\r")
            await ram.sees("Lecturer, to you: Try s.")
            await gone(ram, "hand is up")
            await close(host, "all wrong answers")
            await gone(ram, "is watching")
            assert code.encode() not in host.raw

        with (
            openssh(tmp_path, port, "ada", passcode) as ada,
            openssh(tmp_path, port, "bob", passcode) as bob,
        ):
            for guest in (ada, bob):
                await guest.sees("Your seat code is")
                await close(guest, "Your seat code is")
            host.press("f")
            await host.sees("Live to 2")
            host.press(f"O{course / 'fares.toml'}\r:step 7\r")
            loss = await host.sees(r"step 7 +loss (\S+)")
            for guest in (ada, bob):
                await guest.sees(rf"(?s)Fares.*step 7 +loss {loss} .*\n Following the lecturer")
            ada.press("s\r")
            await ada.sees(rf"(?s)is now yours.*step 7 +loss {loss} ")
            ada.press("ss")
            host.press("s")
            await bob.sees("step 8 ")
            await ada.sees(r"(?s)step 9 .*@ follow")
            host.press("sssq")
            await bob.sees(r"(?s)step 11 .*The lecturer stopped here")
            bob.press("\r")
            await bob.sees("is now yours")
            bob.press("s")
            await bob.sees("step 12 ")
            assert str(course).encode() not in ada.raw + bob.raw
            await host.sees("Send everyone to your experiment")
            host.press("n\t")
            await host.sees(r"trips · Which way.*\n Which way is downhill\?\n ✗ =left")
