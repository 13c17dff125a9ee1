"""Opening a workshop and closing it again, with nothing left behind."""

import asyncio
import errno
import ipaddress
import os
import resource
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.workshop.catalog import catalog
from backprop_tui.workshop.checked_files import stamps
from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.server.address import own_address
from backprop_tui.workshop.server.credentials import host_key
from backprop_tui.workshop.server.gateway import Gateway
from backprop_tui.workshop.server.launcher import Launcher
from backprop_tui.workshop.server.reloading import keep_reloading
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.state_folder import StateFolder

LOOPBACK_HINT = "Only this machine can join. To open it to the room: --host 0.0.0.0"


@dataclass(frozen=True)
class Invitation:
    """What goes on the projector."""

    host: str
    port: int
    passcode: str
    fingerprint: str
    loopback: bool

    @property
    def join_line(self) -> str:
        return f"ssh {f'-p {self.port} ' if self.port != 22 else ''}NAME@{self.host}"


@asynccontextmanager
async def open_workshop(
    app: str,
    state: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    course: Path | None = None,
    passcode: str | None = None,
    limits: Limits | None = None,
) -> AsyncIterator[tuple[Room, Invitation]]:
    """A room that is open while the block runs. Port 0 is any free one. Raises InputError."""
    limits, course = limits or Limits(), course and course.resolve()
    _allow_descriptors(limits)
    async with AsyncExitStack() as stack:
        try:
            folder = StateFolder(state)
            stack.callback(folder.close)
            key = host_key(folder.host_key)
            launcher = Launcher(app, course, folder.log, limits.grace)
            served = stamps(course, folder.path) if course else {}
            room = Room(folder, launcher, limits, catalog(course))
            stack.push_async_callback(launcher.stop)
            await launcher.start()
        except OSError as error:
            raise InputError(
                f"{error.filename or state}: {error.strerror}. Choose another folder with --state."
            ) from None
        gateway = Gateway(room, passcode or room.register.passcode)
        try:
            listener = await gateway.listen(host, port, key)
        except (OSError, UnicodeError) as error:
            raise InputError(_why_not_listening(host, port, error)) from None
        await room.saver.save()
        saver = asyncio.create_task(room.saver.keep_saved())
        reloader = asyncio.create_task(keep_reloading(room, course, served)) if course else None
        try:
            bound = ipaddress.ip_address(listener.sockets[0].getsockname()[0])
            shown = own_address() if bound.is_unspecified else host
            fingerprint = key.get_fingerprint()
            port = listener.get_port()
            yield room, Invitation(shown, port, gateway.passcode, fingerprint, bound.is_loopback)
        finally:
            listener.close()
            if reloader:
                reloader.cancel()
                await asyncio.wait([reloader])
            await room.stop()
            await gateway.hang_up()
            await saver


def _why_not_listening(host: str, port: int, error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.EADDRINUSE, errno.EACCES):
        return f"Port {port}: {os.strerror(code)}. Choose another with --port."
    return f"Cannot listen on {host}: {error}. Give --host an address of this machine, or 0.0.0.0."


def _allow_descriptors(limits: Limits) -> None:
    """A seat takes four, a login one, and macOS starts a process with 256."""
    wanted = 8 * limits.seats + 3 * limits.spare_logins + 100
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        except (ValueError, OSError):
            raise InputError(
                f"{limits.seats:,} seats need {wanted:,} open files, more than this system allows."
                " Lower --seats, or raise `ulimit -n`."
            ) from None
