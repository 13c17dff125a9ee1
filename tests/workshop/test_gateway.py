import asyncio

import asyncssh
import pytest

from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.server.gateway import Throttle
from tests.workshop.guests import PATIENCE, connect, join, sit, until, workshop


async def denied(*arguments, **options):
    with pytest.raises(asyncssh.PermissionDenied):
        await connect(*arguments, **options)


async def test_a_seat_opens_only_to_its_code(tmp_path):
    key = asyncssh.generate_private_key("ssh-ed25519")
    async with workshop(tmp_path) as (room, port):
        await denied(port, "ada", None, [key])
        ada = await join(port, "ada", keys=[key])
        bob = await join(port, "bob")
        await denied(port, "ada")
        await denied(port, "ada", bob.code)
        await denied(port, "ada", "")
        await denied(port, "ada", None, [key])
        await denied(port, "eve", ada.code)

        ada.press("ss")
        await ada.sees("step=2;")
        await obey(room, "close")
        again = await join(port, "ada", ada.code)
        await again.sees("step=2;")
        await ada.is_told("opened from another connection")
        assert await ada.status() == 0
        await join(port, "bob", f" {bob.code.upper()} ")


async def test_two_who_want_one_name_and_a_class_that_joins_at_once(tmp_path):
    async with workshop(tmp_path, seats=12) as (room, port):
        first, second = await connect(port, "ada"), await connect(port, "Ada")
        await (await sit(first)).sees("name=ada")
        await (await sit(second)).is_told("just taken that name")

        connections = await asyncio.gather(*(connect(port, f"n{n}") for n in range(14)))
        guests = await asyncio.gather(*map(sit, connections))
        await until(lambda: all(b"code=" in g.raw or b"room is full" in g.raw for g in guests))
        assert sum(b"code=" in guest.raw for guest in guests) == 11
        assert len(room.roster()) == 12


async def test_nothing_is_forwarded_and_idle_connections_are_dropped(tmp_path):
    async with workshop(tmp_path / "s", seats=1, spare_logins=1, linger=2) as (_, port):
        connection = await connect(port, "ada")
        for attempt in (
            connection.open_connection("127.0.0.1", port),
            connection.open_unix_connection(str(tmp_path / "a")),
            connection.forward_remote_port("127.0.0.1", 0, "127.0.0.1", port),
            connection.forward_remote_path(str(tmp_path / "b"), str(tmp_path / "a")),
            connection.start_sftp_client(),
        ):
            with pytest.raises((asyncssh.ChannelOpenError, asyncssh.ChannelListenError)):
                await attempt

        greetings, writers = [], []
        for _ in range(3):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            greetings.append((await reader.readline()).startswith(b"SSH-2.0"))
            writers.append(writer)
        assert greetings == [True, True, False]
        for writer in writers:
            writer.close()
        await asyncio.wait_for(connection.wait_closed(), PATIENCE)


async def test_a_wrong_guess_holds_up_its_own_address_and_no_other():
    throttle = Throttle(3600)
    assert await throttle.judge("class", lambda: True)
    assert not await throttle.judge("class", lambda: False)
    waiting = asyncio.create_task(throttle.judge("class", lambda: True))
    assert await throttle.judge("elsewhere", lambda: True)
    await asyncio.sleep(0.01)
    assert not waiting.done()


async def test_no_number_of_wrong_guesses_locks_an_address_out():
    throttle = Throttle(0.001)
    guesses = [throttle.judge("class", lambda n=n: n == 50) for n in range(51)]
    assert await asyncio.gather(*guesses) == [False] * 50 + [True]
