import asyncio
from contextlib import closing
from functools import partialmethod

from textual.widgets import Static

from backprop_tui.workshop.catalog import catalog
from backprop_tui.workshop.lecturer.app import LecturerApp
from backprop_tui.workshop.lecturer.panes import draw_roster
from backprop_tui.workshop.lecturer.supervisor import run_view
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.messages import Answer, GoToLesson, GoToScenario, Notice, Report
from backprop_tui.workshop.server.hosting import Invitation
from backprop_tui.workshop.server.register import Learner
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.seat_process import SeatProcess
from backprop_tui.workshop.server.state_folder import StateFolder
from tests.workshop.guests import until

INVITATION = Invitation("10.0.0.7", 2222, "482-719-305", "SHA256:" + "f" * 43, False)
MARKUP = "[@click=app.quit]x[/nothing]"


class Listener(SeatProcess):
    """A sitting with no process."""

    def __init__(self):
        super().__init__(-1, "256", lambda: self.over.set())
        self.heard = []

    def send(self, command):
        self.heard.append(command)
        return True


def seated(state, **reports):
    room = Room(state, None, Limits(), catalog(None))
    for name, report in reports.items():
        room.register.learners[name] = Learner(name=name, code=f"{name}-code", report=report)
        room.seats[name] = Listener()
        room.seats[name].report = report
    return room


async def test_every_key(tmp_path):
    with closing(StateFolder(tmp_path)) as state:
        room = seated(
            state,
            ada=Report(scenario="bowl", step=12, loss=0.25, seconds_without_progress=0),
            bob=Report(lesson="slopes", page=2, seconds_without_progress=250),
            cy=Report(lesson="slopes", wrong_tries=3),
            di=Report(scenario="bowl", diverged=True, loss=float("inf")),
        )
        room.learner("ada").record(Answer("slopes", "sign", MARKUP, False))
        app = LecturerApp(room, INVITATION, stop := asyncio.Event())
        async with app.run_test(size=(80, 23)) as pilot:

            async def press(*keys, dialogs=0):
                await pilot.press(*keys)
                await until(lambda: len(app.screen_stack) == 1 + dialogs)
                await pilot.pause()
                app.paint()
                return " ".join(str(app.board.canvas).split())

            screen = await press()
            assert "ssh -p 2222 NAME@10.0.0.7 Passcode 482-719-305" in screen
            assert (
                "› bob ! stuck, 4 min slopes p.2 0 0 cy ! stuck, 3 tries slopes 0 0"
                " di ✗ diverged bowl 0 inf 0 ada • here bowl 12 0.250 0"
            ) in screen
            assert "-code" not in screen
            assert f"✗ {MARKUP} 100% 1" in await press("tab")

            screen = await press("tab", "v", "c", "x")
            assert INVITATION.fingerprint in screen
            assert "bob" not in screen
            room.register.open_tests["slopes"] = []
            screen = await press("tab")
            assert "projected once it has ended" in screen
            assert MARKUP not in screen
            room.register.end_test("slopes")
            await press("tab", "v", "down", "c", dialogs=1)
            assert "cy-code" in str(app.screen.page.query_one(Static).content)
            await press("enter")

            await press("g", dialogs=1)
            assert "Sent 4 learners to bowl" in await press(*"rio", "space", *"bowl", "enter")
            await press("m", dialogs=1)
            await press("q", "d", "enter")
            assert GoToScenario("bowl") in room.seats["ada"].heard
            assert room.seats["ada"].heard[-1].notices == (Notice(1, "qd"),)
            await press("t")
            assert not app.board.palette.dark
            assert "door closed" in await press("d")

            await press("r", dialogs=1)
            await press("n")
            assert room.learner("cy").code
            await press("r", dialogs=1)
            await press("y")
            await until(lambda: not room.learner("cy").code)
            await press("slash", dialogs=1)
            assert "› di" in await press("D", "i", "enter")
            await press("x", dialogs=1)
            await press("y")
            await until(lambda: not room.learner("di"))

            await press("ctrl+q", dialogs=1)
            await pilot.press("y")
            await until(stop.is_set)


async def test_the_dialogs_for_one_learner_and_for_the_class_list(tmp_path):
    (listing := tmp_path / "class.csv").write_text("username,name\nal1,Ada Lovelace\nbb2,Bo Kim\n")
    with closing(StateFolder(tmp_path / "state")) as state:
        room = seated(state, adalovelace=Report(), bob=Report(), bobby=Report())
        room.learner("bobby").record(Answer("slopes", "sign", "1", True))
        for name in ("bob", "bobby"):
            del room.seats[name]
        app = LecturerApp(room, INVITATION, asyncio.Event())
        async with app.run_test(size=(80, 23)) as pilot:

            async def through(key, text, *keys):
                await pilot.press(key)
                await until(lambda: len(app.screen_stack) == 2)
                app.screen.line.value = text
                await pilot.pause()
                await pilot.press("enter", *keys)
                await app.workers.wait_for_complete()
                await until(lambda: len(app.screen_stack) == 1)
                app.paint()
                return " ".join(str(app.board.canvas).split())

            screen = await through("L", str(listing))
            assert "Listed 2 learners, 1 new" in screen
            assert "adalovelace Ada Lovel… • here 0" in screen
            assert "bob · away, not listed" in screen
            assert room.learner("adalovelace").details["listed as"] == "al1"

            await through("G", "slopes 2")
            page = GoToLesson("slopes", room.catalog.lesson("slopes").pages[1].title)
            assert page in room.seats["adalovelace"].heard
            assert (room.learner("bob").owed, room.register.destination) == (None, None)

            await through("slash", "bobby")
            assert "Merged bobby into bob" in await through("u", "bob", "y")
            assert len(room.learner("bob").responses) == 1
            await through("slash", "bob")
            screen = await through("n", "bb2")
            assert "not listed" not in screen
            assert sorted(room.register.learners) == ["adalovelace", "bb2"]
            assert room.register.called("bobby").code == "bob-code"


async def test_a_view_that_keeps_crashing_shows_no_code_and_leaves_the_room_open(
    tmp_path, monkeypatch, capfd
):
    def crash(app):
        secret = app.room.learner("ada").code
        raise RuntimeError(secret)

    monkeypatch.setattr(LecturerApp, "paint", crash)
    monkeypatch.setattr(
        LecturerApp, "run_async", partialmethod(LecturerApp.run_async, headless=True)
    )
    with closing(StateFolder(tmp_path)) as state:
        room, stop = seated(state, ada=Report()), asyncio.Event()
        assert not await run_view(room, INVITATION, None, stop)
    assert not stop.is_set()
    assert "ada-code" in (tmp_path / "view.log").read_text()
    assert "ada-code" not in "".join(capfd.readouterr())


def test_the_selected_learner_is_always_on_screen(tmp_path):
    with closing(StateFolder(tmp_path)) as state:
        roster = seated(state, **{f"n{n:03}": Report() for n in range(100)}).roster()
    for size in ((80, 23), (60, 12), (200, 60)):
        for index, row in enumerate(roster):
            assert f"› {row.name}" in str(draw_roster(roster, index, *size))


async def test_a_long_notice_can_be_read_whole(tmp_path):
    with closing(StateFolder(tmp_path)) as state:
        app = LecturerApp(seated(state, ada=Report()), INVITATION, asyncio.Event())
        async with app.run_test(size=(80, 24)) as pilot:
            for words, end in ((40, "last"), (400, "l shows all")):
                app.say("word " * words + "last", error=True)
                app.paint()
                assert f"{end} tab answers" in " ".join(str(app.board.canvas).split())
            await pilot.press("l")
            await until(lambda: len(app.screen_stack) == 2)
            assert any("last" in str(each.content) for each in app.screen.query(Static))
