"""The server's end of the fork server: start it, ask it for seats, and stop it."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from backprop_tui.errors import InputError
from backprop_tui.text import printable
from backprop_tui.workshop.seat import forkserver
from backprop_tui.workshop.seat.forkserver import PID

_INHERITED = ("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")
_SETTINGS = {
    # One core a seat; and pools of threads do not survive a fork.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
    # Otherwise each thread reserves 64 MB of a seat's limit.
    "MALLOC_ARENA_MAX": "1",
    # Otherwise Textual asks modern terminals for their size, and ignores the pty's clamped one.
    "TEXTUAL_SMOOTH_SCROLL": "0",
    "PYTHONUTF8": "1",
}


class Launcher:
    def __init__(self, app: str, course: Path | None, log: Path, grace: float) -> None:
        self._arguments = [app, str(grace), str(course or "")]
        self._log = log
        self._turn = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None

    async def start(self) -> socket.socket:
        """Returns once the app is warm."""
        await self.stop()
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        self._control = ours
        variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        variables["PYTHONPATH"] = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)
        command = [sys.executable, "-P", "-m", forkserver.__name__, str(theirs.fileno())]
        with theirs, self._log.open("wb") as log:
            self._process = subprocess.Popen(
                command + self._arguments,
                env=variables | _SETTINGS,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # Out of reach of the lecturer's Ctrl+C, which must end in an orderly stop.
                start_new_session=True,
            )
        if not await asyncio.get_running_loop().sock_recv(ours, PID.size):
            await self.stop()
            said = self._log.read_text(errors="replace").strip()
            if "Traceback" in said:
                said = f"{said.splitlines()[-1]} (the rest is in {self._log})"
            raise InputError(f"The workshop's app did not start: {printable(said)}")
        return ours

    async def launch(self, terminal: int, link: int) -> int:
        """Fork a seat, and return its process id. Raises OSError."""
        async with self._turn:
            try:
                return await self._ask(self._control or await self.start(), terminal, link)
            except ConnectionError:
                # The fork server was killed. Its seats carry on, and a new one takes over.
                return await self._ask(await self.start(), terminal, link)

    async def _ask(self, control: socket.socket, terminal: int, link: int) -> int:
        socket.send_fds(control, [PID.pack(0)], [terminal, link])
        reply = await asyncio.get_running_loop().sock_recv(control, PID.size)
        if not reply:
            raise ConnectionResetError("The fork server has ended.")
        if not (pid := int(PID.unpack(reply)[0])):
            raise OSError("The host has no room for another process.")
        return pid

    def kill(self, pid: int) -> None:
        if self._control:
            with suppress(OSError):
                self._control.send(PID.pack(pid))

    async def stop(self) -> None:
        """Returns once the fork server and all its seats are gone."""
        if self._control:
            self._control.close()
            self._control = None
        if self._process:
            await asyncio.to_thread(self._process.wait)
            self._process = None
