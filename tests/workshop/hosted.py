"""A room with the real app, the lecturer's commands, and learners on the real OpenSSH client."""

import asyncio
import csv
import io
import re
import shutil
from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from backprop_tui.workshop.catalog import catalog
from backprop_tui.workshop.lecturer.commands import obey
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.serve import APP
from backprop_tui.workshop.server.hosting import open_workshop
from tests.workshop.guests import PASSCODE, openssh, until

needs_ssh = pytest.mark.skipif(not shutil.which("ssh"), reason="needs the OpenSSH client")


class Hosted:
    def __init__(self, home, room, port, stack):
        self.home, self.room, self.port, self.stack = home, room, port, stack

    async def order(self, line):
        return await obey(self.room, line)

    async def join(self, name):
        """With their seat code if they have one. A newcomer closes the message that shows it."""
        code = getattr(self.room.learner(name), "code", "")
        guest = self.stack.enter_context(openssh(self.home, self.port, name, code or PASSCODE))
        await guest.sees(r"step \d")
        if not code and "Your seat code is" in guest.text:
            await close(guest, "Your seat code is")
        return guest

    async def join_all(self, *names):
        return await asyncio.gather(*map(self.join, names))

    async def leave(self, guest, name):
        guest.hang_up()
        await until(lambda: name.casefold() not in self.room.seats)

    def status(self, name):
        return next(row.status for row in self.room.roster() if row.name == name)

    async def table(self, name):
        await self.room.saver.save()
        text = (self.room.state.path / name).read_text("utf-8-sig")
        return list(csv.DictReader(io.StringIO(text)))


async def gone(viewer, pattern):
    await until(lambda: not re.search(pattern, viewer.text), lambda: viewer.text)


async def close(viewer, pattern):
    viewer.press("\x1b")
    await gone(viewer, pattern)


@asynccontextmanager
async def hosted(home, built_in=False):
    """Serves `home`/course. No seat may log an error."""
    catalog.cache_clear()  # as in a server that has just started
    limits = Limits(guess_interval=0.01, guess_penalty=0, niceness=1)
    serving = open_workshop(
        APP,
        home / "state",
        course=None if built_in else home / "course",
        passcode=PASSCODE,
        limits=limits,
    )
    async with AsyncExitStack() as stack, serving as (room, invitation):
        yield Hosted(home, room, invitation.port, stack)
    assert not "".join(path.read_text() for path in home.glob("state/seats/*/errors.log"))
