"""The real command, with the real app: a class from joining to results."""

import base64
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from backprop_tui.cli.copying import copy_out
from backprop_tui.cli.hosting import host_workshop
from backprop_tui.errors import InputError
from backprop_tui.workshop.serve import APP
from backprop_tui.workshop.server import enrolment
from backprop_tui.workshop.server.hosting import open_workshop
from backprop_tui.workshop.server.state_folder import StateFolder
from tests.workshop.course import LESSON, write_course
from tests.workshop.guests import Program, alive, connect, openssh, sit, until
from tests.workshop.hosted import close, hosted

MARKUP = "[b]look[/] **up** [@click=app.quit]`x`"


def server(state, *options, **variables):
    variables["PYTHONPATH"] = str(Path(__file__).parents[2])
    command = [sys.executable, "-m", "backprop_tui", "serve", "--port", 0, "--state", state]
    return Program([*command, *options], variables)


async def invitation(host):
    port = int(await host.sees(r"ssh -p (\d+) NAME@127.0.0.1"))
    return port, await host.sees(r"Passcode +(\S+)\n"), await host.sees(r"SHA256:\S{43}")


def descendants(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    family = [pid]
    for parent in family:
        family += [int(a) for a, b in map(str.split, table.splitlines()) if int(b) == parent]
    return family[1:]


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")
async def test_a_class_loses_nothing_to_a_drop_a_killed_server_or_a_restart(tmp_path):
    state, options = tmp_path / "state", ["--headless", "--course", write_course(tmp_path / "c")]
    with server(state, *options) as host:
        port, passcode, fingerprint = await invitation(host)
        await host.is_told("--host 0.0.0.0")
        with pytest.raises(InputError, match="another workshop is using this folder"):
            StateFolder(state)
        with openssh(tmp_path, port, "ada", passcode.replace("-", "")) as ada:
            code = await ada.sees(r"Your seat code is (\w+): ")
            await ada.is_told("Coming back?  The password is your own seat code")
            assert "your seat code" in (tmp_path / "askpass.prompts").read_text()
            ada.resize(101, 28)
            await ada.sees(r"\A(?:.*\n){27}.{90,}quit")
            ada.press(b"e\x15(zebra - 2)^2\r\xff\xc3sss?")
            await ada.sees(f"You are ada, and your seat code is {code}")
            host.press(f"code ADA\ncode adda\nsend trips\nsay {MARKUP}\n")
            await host.is_told(f"ada: {code}")
            await host.is_told("Did you mean ada?")
            await ada.sees("Which way is downhill")
            ada.press("12\rss")
            await ada.sees(r"(?s)Get there.*step 2 ")
        await host.is_told("ada left")

        with openssh(tmp_path, port, "Ada", code) as ada:
            await ada.sees(rf"(?s)Lecturer: {re.escape(MARKUP)}.*Get there.*step 2 ")
            ada.press("\x1b")
            await until(lambda: "Lecturer" not in ada.text)
            host.press("send xor\n")
            await ada.sees("Press Z for the work")
            ada.press(":step 150\r")
            loss = await ada.sees(r"step 150 +loss (\S+)")
            (place,) = state.glob("seats/*/place.json")
            await until(lambda: '"step":150' in place.read_text())
            processes = descendants(host.process.pid)
            host.process.kill()
            await until(lambda: not any(map(alive, processes)))

    with server(state, *options) as host:
        new_port, *same = await invitation(host)
        assert same == [passcode, fingerprint]
        hosts = tmp_path / "known_hosts"
        hosts.write_text(hosts.read_text().replace(f"]:{port}", f"]:{new_port}"))
        with openssh(tmp_path, new_port, "ada", code, ["-oStrictHostKeyChecking=yes"]) as ada:
            await ada.sees(rf"step 150 +loss {loss}")
            ada.press("ZYour formula\r")
            await ada.sees(r"(?s)zebra.*step 3 ")
            ada.press("xScenario file\r")
            copied = await until(lambda: re.search(rb"\x1b]52;c;(\S+?)\a", ada.raw))
            assert "(zebra - 2)^2" in base64.b64decode(copied[1]).decode()

            bob = await sit(await connect(new_port, "bob", passcode), term_size=(100, 30))
            await bob.sees(r"\A(?:.*\n){29}.{90,}quit")
            bob.press(b"\xfe\xe2\x88mlstm\rss")
            await bob.sees("step 2 .* held-out")
            bob.channel.change_terminal_size(80, 24)
            await bob.sees(r"\A(?:.*\n){23}.{70,76}quit")
            ada.press("l99\r:step 50\r")
            await ada.sees("diverged")
            await until(lambda: host.press("who\n") or re.search("ada +diverged", host.text))

            processes = descendants(host.process.pid)
            host.process.send_signal(signal.SIGTERM)
            assert await host.status() == 0
            assert len(processes) == 3
            assert not any(map(alive, processes))
            await bob.is_told("The workshop has stopped")
            assert str(tmp_path).encode() not in ada.raw + bob.raw
    assert '"trips","Which way","\'=left",False,"right",True,2' in (
        state / "results.csv"
    ).read_text("utf-8")
    assert not any(path.read_text() for path in state.glob("seats/*/errors.log"))
    for name in ("host_key", "room.json", "codes.csv", "results.csv", "gradebook.csv"):
        assert (state / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")
async def test_a_draft_outlasts_a_killed_server_and_counts_for_one_who_is_away(tmp_path):
    (course := tmp_path / "course").mkdir()
    page = '[[page]]\ntitle = "Q"\nscenario = "bowl"\nask = "A number?"\nanswer = 0.3125\n'
    (course / "quiz.toml").write_text(f'title = "Quiz"\ntest = true\n{page}')
    with server(tmp_path / "state", "--headless", "--course", course) as host:
        port, passcode, _ = await invitation(host)
        with openssh(tmp_path, port, "ada", passcode) as ada:
            await ada.sees("Your seat code is")
            await close(ada, "Your seat code is")
            host.press("send quiz\n")
            await ada.sees("A number")
            await until(
                lambda: '"open_tests":{"quiz"' in (tmp_path / "state/room.json").read_text()
            )
            ada.press("5/16")
            await ada.sees("│ 5/16")
            processes = descendants(host.process.pid)
            host.process.kill()
            await until(lambda: not any(map(alive, processes)))
    async with hosted(tmp_path) as room:
        await room.order("end test")
        assert (await room.table("gradebook.csv"))[0]["total"] == "1"
        await (await room.join("ada")).sees("(?s)The test that you were in is over.*handed in")


async def test_the_room_goes_on_while_the_lecturer_plays_and_gets_the_experiment(tmp_path):
    state, course = tmp_path / "state", write_course(tmp_path / "c")
    with server(state, BACKPROP_TUI_PASSCODE="tangent") as host:
        port, passcode, _ = await invitation(host)
        assert passcode == "tangent"
        host.press(b"\xff")
        await until(lambda: host.press("v") or "In a terminal" in host.text)
        host.press("p")
        await host.sees("Press q to return to the room")
        ada = await sit(await connect(port, "ada", "tangent"))
        await ada.sees("step 0 ")
        host.press(f"O{course / 'fares.toml'}\r:step 120\rq")
        await host.sees("Send everyone to your experiment")
        shutil.rmtree(course)
        host.press("y")
        await ada.sees(r"(?s)Fares.*step 120 ")
        await host.sees(r"ada +• here +Fares +120")

        host.press("gscenario himmel\rmAll in one burst\r")
        await ada.sees(r"(?s)Lecturer: All in one burst.*Himmelblau")

        host.press("p")
        await host.sees("is set aside")
        processes = descendants(host.process.pid)
        host.hang_up()
        await host.status()
        await ada.is_told("The workshop has stopped")
        assert not any(map(alive, processes))
    assert b"tangent" not in (state / "room.json").read_bytes()


async def test_each_fork_of_the_running_app_has_its_own_colors_size_and_learner(tmp_path):
    terminals = {
        "ada": ("xterm-direct", {b"38;2;"}),
        "bob": ("xterm-256color", {b"38;5;"}),
        "cy": ("xterm-256color", {b"38;5;"}),
        "di": ("linux", set()),
        "ed": ("vt100", set()),
    }
    async with open_workshop(APP, tmp_path, passcode="tangent") as (room, invitation):
        guests = {}
        for name, (term, _) in terminals.items():
            connection = await connect(invitation.port, name, "tangent")
            guests[name] = guest = await sit(connection, term_type=term, term_size=(120, 30))
            await guest.sees(r"\A(?:.*\n){29}.{110,}quit")
            guest.press("?")
            await guest.sees(rf"\n.{{12}}│ You are {name}, and your seat code")
        for name, guest in guests.items():
            assert set(re.findall(rb"38;[25];", guest.raw)) == terminals[name][1]
            assert [n for n in guests if room.learner(n).code.encode() in guest.raw] == [name]

        # A released name has a new code, and the message with its old one must go.
        old = room.learner("ada").code
        await enrolment.release(room, "ada")
        ada = await sit(await connect(invitation.port, "ada", "tangent"))
        assert old != await ada.sees(r"Your seat code is (\w+): .*\(esc.closes\)")
    assert not any(path.read_text() for path in tmp_path.glob("seats/*/errors.log"))


def serve(home, **options):
    usual = {"host": "127.0.0.1", "port": 0, "seats": 9, "course": None, "headless": True}
    host_workshop(**usual | {"state": home} | options)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"port": 70000}, "0 to 65535"),
        ({"seats": 0}, "at least one seat"),
        ({"host": ""}, "--host is empty"),
        ({"course": Path("no such course")}, "no such folder"),
        ({"headless": False}, "--headless"),
        ({"state": Path(__file__) / "state"}, "another folder with --state"),
    ],
)
def test_bad_options(tmp_path, capsys, options, words):
    with pytest.raises(InputError, match=words):
        serve(tmp_path, **options)


def test_a_course_is_proved_before_the_room_opens(tmp_path, capsys):
    course = write_course(tmp_path / "c")
    (course / "1-trips.toml").write_text(LESSON.replace("step 200", "step 1"))
    with pytest.raises(InputError, match="mend what is listed"):
        serve(tmp_path / "state", course=course)
    assert "page[2].solution" in capsys.readouterr().err
    assert not (tmp_path / "state").exists()


def test_a_restart_proves_only_what_has_changed(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("backprop_tui.cli.hosting.serve", lambda *options: None)
    copy_out(course := write_course(tmp_path / "c"), ["slopes"], as_json=True)

    def proved():
        capsys.readouterr()
        serve(tmp_path / "state", course=course)
        return re.findall(r"([\w-]+)\.toml", capsys.readouterr().out)

    (course / "example-test.toml").unlink()
    assert proved() == ["1-trips", "fares"]
    assert proved() == []
    (course / "1-trips.toml").write_text(LESSON + "# edited")
    assert proved() == ["1-trips"]
    (course / "fares.csv").write_text("miles,fare\n1,2\n2,5\n")
    assert proved() == ["1-trips", "fares"]
    for name in ("fares.toml", "fares.csv"):
        (course / name).unlink()
    assert proved() == ["1-trips"]
    course = shutil.copytree(course, tmp_path / "copy")
    assert proved() == ["1-trips"]


def test_a_busy_port_a_blank_passcode_and_another_system(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="--port"):
        serve(tmp_path, port=busy.getsockname()[1])
    monkeypatch.setenv("BACKPROP_TUI_PASSCODE", " ")
    with pytest.raises(InputError, match="is blank"):
        serve(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Linux or macOS"):
        patch.setattr(sys, "platform", "win32")
        serve(tmp_path)
