"""Logging in and its refusals, as the real OpenSSH client shows them."""

import json
import shutil
import subprocess

import pytest

from backprop_tui.workshop.lecturer.commands import obey
from tests.workshop.guests import PASSCODE, openssh, until, workshop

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
            await obey(room, "close")
            await refused("The door is closed")


def make_key(path, passphrase=""):
    """Returns its fingerprint."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return subprocess.check_output(["ssh-keygen", "-lf", f"{path}.pub"], text=True).split()[1]


async def test_two_machines_with_one_login_and_one_key_do_not_share_a_seat(tmp_path):
    make_key(tmp_path / "physics.key")
    async with workshop(tmp_path / "state") as (_, port):
        with openssh(tmp_path, port, "physics") as first:
            code = await first.sees(r"code=(\w+) ")
            await first.is_told("You are joining as physics. If that is not your own name")
            assert "to join as physics" in (tmp_path / "askpass.prompts").read_text()

            async def second_is_refused():
                with openssh(tmp_path, port, "physics") as second:
                    await until(lambda: b"code=" in second.raw or b"is taken" in second.raw)
                    assert code.encode() not in second.raw
                    assert await second.status() != 0

            await second_is_refused()
            first.press("ss")
            await first.sees("step=2;")
            first.press("q")
            assert await first.status() == 0
        await second_is_refused()
        with openssh(tmp_path, port, "physics", code) as back:
            await back.sees("step=2;")


async def test_a_machines_login_claims_no_seat(tmp_path):
    async with workshop(tmp_path / "state") as (room, port):
        for name in ("root", "Student"):
            with openssh(tmp_path, port, name) as guest:
                await guest.is_told(f"{name} is a machine's login")
                await guest.is_told("Join again with a name of your own")
                assert await guest.status() != 0
        assert room.roster() == []
        with openssh(tmp_path, port, "student7") as guest:
            await guest.sees("name=student7")


async def test_a_stored_seat_called_root_opens_to_its_code_and_not_to_its_key(tmp_path):
    root = {"name": "root", "code": "abc234", "key": make_key(tmp_path / "root.key")}
    (tmp_path / "state").mkdir()
    (tmp_path / "state/room.json").write_text(json.dumps({"format": 1, "learners": {"root": root}}))
    async with workshop(tmp_path / "state") as (_, port):
        with openssh(tmp_path, port, "root") as other:
            await other.is_told("That name is taken")
        with openssh(tmp_path, port, "root", "abc234") as owner:
            await owner.sees("name=root code=abc234")


async def test_no_key_has_to_be_unlocked(tmp_path):
    make_key(tmp_path / "ada.key", "a long secret")
    async with workshop(tmp_path / "state") as (_, port):
        with openssh(tmp_path, port, "ada") as ada:
            await ada.sees("name=ada")
    (prompt,) = (tmp_path / "askpass.prompts").read_text().splitlines()
    assert "Room passcode" in prompt


async def test_names_in_every_script_get_seats_of_their_own(tmp_path):
    names = ["राम", "रीमा", "علي2", "Aliعلي"]
    async with workshop(tmp_path / "state") as (room, port):
        for name in names:
            with openssh(tmp_path, port, name) as guest:
                await guest.is_told(f"Welcome, {name}.")
        with openssh(tmp_path, port, "a\u202eb") as guest:
            await guest.is_told("A name has 1 to 24 letters")
        assert sorted(row.name for row in room.roster()) == sorted(names)
