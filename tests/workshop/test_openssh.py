"""The workshop as a learner meets it: through the real OpenSSH client."""

import shutil

import asyncssh
import pytest

from tests.workshop.guests import PASSCODE, alive, openssh, until, workshop

pytestmark = pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")


async def test_join_resize_drop_return_and_restart(tmp_path):
    key = tmp_path / "ada.key"
    asyncssh.generate_private_key("ssh-ed25519").write_private_key(key)
    key.chmod(0o600)
    async with workshop(tmp_path / "state") as (room, port):
        with openssh(tmp_path, port, "ada") as ada:
            code = await ada.sees(r"code=(\w+) ")
            pid = await ada.sees(r"pid=(\d+) first=True")
            await ada.is_told("Coming back?  The password is your own seat code")
            await ada.is_told(f"Your seat code is {code}")
            assert "your seat code" in (tmp_path / "askpass.prompts").read_text()
            await ada.sees("size=80x24")
            ada.resize(101, 28)
            await ada.sees("size=101x28")
            ada.press(b"s\xff\xc3s")
            await ada.sees("step=2;")
        await until(lambda: not alive(pid) and room.roster()[0].status == "away")

        with openssh(tmp_path, port, "Ada", code, ["-oPreferredAuthentications=password"]) as ada:
            await ada.sees(r"name=ada .* first=False;\nstep=2;")
            ada.press("sq")
            assert await ada.status() == 0
            await ada.is_told(f"the seat code {code}")

    async with workshop(tmp_path / "state") as (room, new_port):
        hosts = tmp_path / "known_hosts"
        hosts.write_text(hosts.read_text().replace(f"]:{port}", f"]:{new_port}"))
        by_key = ["-oStrictHostKeyChecking=yes", "-oBatchMode=yes"]
        with openssh(tmp_path, new_port, "ada", "", by_key) as ada:
            await ada.sees("step=3;")


async def test_each_refusal_says_why(tmp_path):
    async with workshop(tmp_path / "state", seats=1) as (room, port):

        async def refused(words, name="bob", password=PASSCODE, options=(), command=()):
            with openssh(tmp_path, port, name, password, options, command) as guest:
                await guest.is_told(words)
                assert await guest.status() != 0
                assert b"code=" not in guest.raw

        await refused("That is not right", password="guess")
        await refused("A name has 1 to 24 letters", name="../bob")
        await refused("needs a terminal", options=["-T"])
        await refused("runs no commands", command=["touch", tmp_path / "ran"])
        await refused("runs no commands", options=["-tt"], command=["touch", tmp_path / "ran"])
        await refused("subsystem request failed", options=["-s"], command=["sftp"])
        await refused("open failed", options=["-W", f"127.0.0.1:{port}"])
        forward = ["-oExitOnForwardFailure=yes", "-N", "-R", "0:127.0.0.1:" + str(port)]
        await refused("remote port forwarding failed", options=forward)
        assert not (tmp_path / "ran").exists()
        assert room.roster() == []

        with openssh(tmp_path, port, "ada") as ada:
            await ada.sees("name=ada")
            await refused("That name is taken", name="ADA")
            await refused("The room is full (1 seat)")
            room.set_door(False)
            await refused("The door is closed")
