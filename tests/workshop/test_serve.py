"""The whole server, as a process."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from backprop_tui.errors import InputError
from backprop_tui.workshop.register import StateFolder
from backprop_tui.workshop.serve import serve
from tests.workshop.guests import APP, Program, alive, join, until

SCRIPT = f"""
import asyncio, sys
from pathlib import Path
from backprop_tui.workshop.messages import GoToLesson
from backprop_tui.workshop.serve import Choice, serve

async def playground():
    program = await asyncio.create_subprocess_exec("sh", "-c", "echo my own playground; read line")
    try:
        await program.wait()
    except asyncio.CancelledError:
        program.kill()
        raise
    return "loss = 'x^2'"

serve(
    port=0, state=Path(sys.argv[1]), headless=sys.argv[2] == "headless", app={APP!r},
    choices=[Choice(GoToLesson("slopes"), "Slopes")], own_playground=playground,
)
"""


def server(state, mode, **variables):
    variables["PYTHONPATH"] = str(Path(__file__).parents[2])
    return Program([sys.executable, "-c", SCRIPT, state, mode], variables)


async def invitation(host):
    port = int(await host.sees(r"ssh -p (\d+) NAME@127.0.0.1"))
    return port, await host.sees(r"Passcode +(\S+)\n"), await host.sees(r"SHA256:\S{43}")


def parent_of(pid):
    return int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(pid)]))


async def test_however_the_server_ends_every_seat_is_saved_and_gone(tmp_path):
    with server(tmp_path, "headless") as host:
        port, passcode, fingerprint = await invitation(host)
        await host.is_told("--host 0.0.0.0")
        ada = await join(port, "ada", passcode.replace("-", ""))
        processes = [ada.pid, parent_of(ada.pid)]
        host.press("code ADA\ncode adda\nsend slopes\n")
        await host.is_told(f"ada: {ada.code}")
        await host.is_told("Did you mean ada?")
        await ada.sees("GoToLesson")
        assert ada.code in (tmp_path / "codes.csv").read_text()
        with pytest.raises(InputError, match="another workshop is using this folder"):
            StateFolder(tmp_path)
        ada.press("s")
        await ada.sees("step=1;")
        host.process.kill()
        await until(lambda: not any(map(alive, processes)))

    with server(tmp_path, "headless") as host:
        port, *same = await invitation(host)
        assert same == [passcode, fingerprint]
        ada = await join(port, "ada", ada.code)
        processes = [ada.pid, parent_of(ada.pid)]
        ada.press("s")
        await ada.sees("step=2;")
        host.process.send_signal(signal.SIGTERM)
        assert await host.status() == 0
        assert not any(map(alive, processes))
        await ada.is_told("The workshop has stopped")
        assert b"Traceback" not in host.raw
    assert [path.read_text() for path in tmp_path.glob("seats/*/step")] == ["2"]
    assert '"ada","bowl",2,0.5' in (tmp_path / "results.csv").read_text()
    for name in ("host_key", "room.json", "codes.csv", "results.csv"):
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


async def test_the_room_goes_on_while_the_lecturer_plays_and_ends_with_the_terminal(tmp_path):
    with server(tmp_path, "view", BACKPROP_TUI_PASSCODE="tangent") as host:
        port, passcode, _ = await invitation(host)
        assert passcode == "tangent"
        host.press(b"\xff")
        await until(lambda: host.raw.count(b"Passcode") > 1 and (tmp_path / "view.log").exists())
        await until(lambda: b"Passcode" in host.raw.rpartition(b"\x1b[?1049l")[2])
        assert b"Traceback" not in host.raw
        host.press("p")
        await host.is_told("my own playground")
        ada = await join(port, "ada", "tangent")
        host.press("\n")
        await host.sees("Send everyone to your experiment")
        host.press("y")
        await ada.sees(r"GoToExperiment\(toml=\"loss = 'x\^2'")
        await host.sees(r"ada +• here +bowl")
        host.hang_up()
        await host.status()
        await ada.is_told("The workshop has stopped")
        assert not alive(ada.pid)
    assert b"tangent" not in (tmp_path / "room.json").read_bytes()


async def test_a_stop_takes_the_terminal_back_from_the_playground(tmp_path):
    with server(tmp_path, "view") as host:
        await invitation(host)
        host.press("p")
        await host.is_told("my own playground")
        host.process.send_signal(signal.SIGTERM)
        assert await host.status() == 0
        await host.is_told("The workshop has stopped")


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
        serve(**{"port": 0, "state": tmp_path, "headless": True, "app": APP} | options)


def test_a_busy_port_a_blank_passcode_and_another_system(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(InputError, match="--port"):
        serve(port=busy.getsockname()[1], state=tmp_path, headless=True, app=APP)
    monkeypatch.setenv("BACKPROP_TUI_PASSCODE", " ")
    with pytest.raises(InputError, match="is blank"):
        serve(port=0, state=tmp_path, headless=True, app=APP)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Linux or macOS"):
        patch.setattr(sys, "platform", "win32")
        serve(port=0, state=tmp_path, headless=True, app=APP)
