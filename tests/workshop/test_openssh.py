"""The refusals, as the real OpenSSH client shows them."""

import shutil

import pytest

from tests.workshop.guests import PASSCODE, openssh, workshop

pytestmark = pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")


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
