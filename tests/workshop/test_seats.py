"""A seat's process: what it gets, what bounds it, and what it hears from the room."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import asyncssh
import pytest

from backprop_tui.errors import InputError
from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.messages import GoToExperiment, GoToLesson
from backprop_tui.workshop.saved_work import Work
from backprop_tui.workshop.server import enrolment, teaching
from backprop_tui.workshop.server.hosting import open_workshop
from tests.workshop.guests import APP, alive, connect, join, until, workshop

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


async def test_size_colors_and_input_are_made_safe(tmp_path):
    async with workshop(tmp_path, columns=110, rows=28, input_rate=2000) as (_, port):
        ada = await join(port, "ada", term_size=(2000, 1000), env={"COLORTERM": "truecolor"})
        bob = await join(port, "bob", term_size=(0, 0), term_type="alacritty")
        await ada.sees("size=110x28;\ndepth=true; colors=truecolor;")
        await bob.sees("size=80x24;\ndepth=256; colors=256;")
        ada.channel.change_terminal_size(90, 5000)
        await ada.sees("size=90x28;")
        ada.press(b"\x1b[48;1000;2000;0;0t\xff\xfe\xe2\x88s")
        await ada.sees("step=1; size=90x28;")
        bob.press(b"\xc3")
        bob.press(b"\xa9")
        await bob.sees(r"last='\\xe9'; keys=1;")
        # More than the rate allows at once: it is held back, and none of it is lost.
        bob.press("\x1b[I" * 900)
        bob.press("sss")
        await bob.sees("step=3;")


@linux
async def test_a_seat_inherits_nothing_of_the_server_or_of_another(tmp_path, monkeypatch):
    monkeypatch.setenv("BACKPROP_TUI_PASSCODE", "hidden")
    monkeypatch.setenv("TEXTUAL_LOG", str(tmp_path / "hidden"))
    async with workshop(tmp_path) as (room, port):
        await join(port, "ada")
        bob = await join(port, "bob", term_type="hidden", env={"TEXTUAL_PRESS": "hidden"})
        bob.press("i")
        await bob.sees("inspected")
        folder = room.state.seat("bob")
    facts = json.loads((folder / "facts.json").read_text())
    assert not any("hidden" in value for value in facts["environment"].values())
    assert facts["controls_terminal"]
    assert facts["niceness"] == min(19, os.nice(0) + 1)
    paths = {path for path in facts["descriptors"] if path.startswith("/")}
    assert [path for path in paths if "/pts/" not in path] == [str(folder / "errors.log")]
    assert len(paths) == 2
    # The link, and the pair with which asyncio wakes itself.
    assert sum(path.startswith("socket:") for path in facts["descriptors"]) == 3
    assert folder.stat().st_mode & 0o777 == 0o700


async def test_a_crash_or_a_runaway_ends_one_seat_and_shows_no_traceback(tmp_path):
    async with workshop(tmp_path, runaway=1.4) as (room, port):
        honest = await join(port, "honest")
        honest.press("w")

        async def misbehave(key):
            guest = await join(port, key)
            guest.press(key)
            assert await guest.status() == 1
            await guest.is_told("stopped unexpectedly")
            assert not any(word in guest.raw for word in (b"Traceback", b"secret", b"standin"))
            await until(lambda: not alive(guest.pid))

        await asyncio.gather(*map(misbehave, "chm" if sys.platform == "linux" else "ch"))
        assert "a secret of the host" in (room.state.seat("c") / "errors.log").read_text()
        await honest.sees("worked")


async def test_a_stalled_client_is_dropped_and_its_work_saved(tmp_path):
    async with workshop(tmp_path, stall=0.3, output_buffer=10_000) as (room, port):
        ada = await join(port, "ada", window=20_000)
        ada.channel.pause_reading()
        ada.press("sf")
        await until(lambda: room.roster()[0].status == "away")
        assert (room.state.seat("ada") / "step").read_text() == "1"


async def test_a_dead_client_is_dropped(tmp_path):
    async with workshop(tmp_path, keepalive=0.3) as (room, port):
        ada = await join(port, "ada")
        ada.connection._transport.pause_reading()
        await until(lambda: room.roster()[0].status == "away")
        ada.connection.abort()


async def test_a_seat_that_will_not_quit_is_killed_and_the_fork_server_is_replaced(tmp_path):
    async with workshop(tmp_path, grace=1) as (_, port):
        ada = await join(port, "ada")
        os.kill(ada.pid, signal.SIGSTOP)
        again = await join(port, "ada", ada.code)
        await until(lambda: not alive(ada.pid))

        parent = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(again.pid)]))
        os.kill(parent, signal.SIGKILL)
        await join(port, "bob")
        again.press("s")
        await again.sees("step=1;")
    await until(lambda: not alive(again.pid))


async def test_the_lecturer_reaches_every_seat_and_frames_are_shared(tmp_path):
    async with workshop(tmp_path, frames=24) as (room, port):
        ada, bob = await asyncio.gather(join(port, "ada"), join(port, "bob"))
        await ada.sees("frames=24;")
        ada.press(" ")
        bob.press(" ")
        await ada.sees("frames=12;")
        await bob.sees("frames=12;")
        bob.press(" ssa")
        await ada.sees("frames=24;")
        await until(lambda: room.roster()[1].report.step == 2)
        assert [row.status for row in room.roster()] == ["playing", "here"]
        await until(lambda: b'"\'=1+1"' in room.state.results.read_bytes())

        assert teaching.say(room, "look\x1b[2J up") == 2
        await bob.sees(r"Notice\(number=1, text='look\ufffd\[2J up'")
        await obey(room, "withdraw all")
        assert teaching.send(room, GoToExperiment(Work("", "#" * 300_000))) == 2
        await ada.sees("GoToExperiment")
        assert teaching.send(room, GoToLesson("slopes")) == 2
        await ada.sees(r"GoToLesson\(name='slopes'")
        await (await join(port, "late")).sees("GoToLesson")

        await enrolment.release(room, "BOB")
        await bob.is_told("released your name")
        with pytest.raises(asyncssh.PermissionDenied):
            await connect(port, "bob", bob.code)
        heir = await join(port, "bob")
        await heir.sees("step=2;")
        assert room.look_up("bob").code == heir.code != bob.code

        await enrolment.remove(room, "bob")
        await heir.is_told("removed your seat")
        with pytest.raises(InputError, match="Nobody here is called bob"):
            room.look_up("bob")
        (kept,) = tmp_path.glob("seats/*.removed-1")
        assert (kept / "step").read_text() == "2"
        assert b"=1+1" in (kept / "results.csv").read_bytes()
        await (await join(port, "bob")).sees("step=0;")
    await ada.is_told("The workshop has stopped")
    assert not alive(ada.pid)


async def test_a_broken_course_is_reported_before_the_door_opens(tmp_path):
    (tmp_path / "broken").touch()
    with pytest.raises(InputError, match="did not start: lesson 3 has no title"):
        async with open_workshop(APP, tmp_path / "state", course=tmp_path):
            pass
