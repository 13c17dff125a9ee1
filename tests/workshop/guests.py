"""Clients for the tests, each with a screen: asyncssh's, and any program on a pty."""

import asyncio
import os
import re
import subprocess
import sys
import termios
from contextlib import asynccontextmanager, suppress

import asyncssh
import pyte

from backprop_tui.workshop.limits import Limits
from backprop_tui.workshop.server.hosting import open_workshop

APP = "tests.workshop.standin"
PASSCODE = "open sesame"
PATIENCE = 40


async def until(condition, explain=lambda: ""):
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while not (result := condition()):
        assert asyncio.get_running_loop().time() < deadline, explain()
        await asyncio.sleep(0.01)
    return result


def alive(pid):
    """A zombie has ended: only its new parent's attention is missing."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@asynccontextmanager
async def workshop(state, **limits):
    quick = Limits(**{"guess_interval": 0.01, "guess_penalty": 0, "niceness": 1} | limits)
    async with open_workshop(APP, state, passcode=PASSCODE, limits=quick) as (room, invitation):
        yield room, invitation.port


class Viewer:
    def __init__(self):
        self.raw = b""
        self._screen = pyte.Screen(120, 30)
        self._stream = pyte.ByteStream(self._screen)

    def feed(self, data):
        self.raw += data
        self._stream.feed(data)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self._screen.display)

    async def sees(self, pattern):
        found = await until(lambda: re.search(pattern, self.text), lambda: self.text)
        return found[found.lastindex or 0]

    async def is_told(self, words):
        await until(lambda: words.encode() in self.raw, lambda: self.raw[-3000:])


class Guest(Viewer, asyncssh.SSHClientSession):
    def data_received(self, data, datatype):
        self.feed(data)

    def press(self, keys):
        self.channel.write(keys if isinstance(keys, bytes) else keys.encode())

    async def status(self):
        await asyncio.wait_for(self.channel.wait_closed(), PATIENCE)
        return self.channel.get_exit_status()


async def connect(port, name, password=PASSCODE, keys=None, **options):
    return await asyncssh.connect(
        "127.0.0.1", port, username=name, password=password, client_keys=keys,
        known_hosts=None, config=None, agent_path=None, gss_host=None, **options,
    )  # fmt: skip


async def sit(connection, **options):
    options = {"term_type": "xterm", "term_size": (80, 24), "encoding": None} | options
    channel, guest = await connection.create_session(Guest, **options)
    guest.channel, guest.connection = channel, connection
    return guest


async def join(port, name, password=PASSCODE, keys=None, **options):
    guest = await sit(await connect(port, name, password, keys), **options)
    guest.code = await guest.sees(r"code=(\w+) ")
    guest.pid = int(await guest.sees(r"pid=(\d+) "))
    return guest


class Program(Viewer):
    """A process on a pty that it controls. Leaving the `with` ends it."""

    def __init__(self, command, env):
        super().__init__()
        self._master, self._slave = os.openpty()
        self.resize(80, 24)
        launch = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"
        self.process = subprocess.Popen(
            [sys.executable, "-ISc", launch, *map(str, command)],
            stdin=self._slave,
            env={"PATH": os.environ["PATH"], "TERM": "xterm-256color"} | env,
        )
        asyncio.get_running_loop().add_reader(self._master, self._read)

    def _read(self):
        with suppress(OSError):
            self.feed(os.read(self._master, 1 << 16))

    def press(self, keys):
        os.write(self._master, keys if isinstance(keys, bytes) else keys.encode())

    def resize(self, columns, rows):
        termios.tcsetwinsize(self._master, (rows, columns))

    async def status(self):
        await until(lambda: self.process.poll() is not None, lambda: self.raw[-3000:])
        return self.process.returncode

    def hang_up(self):
        if self._master is not None:
            asyncio.get_running_loop().remove_reader(self._master)
            os.close(self._master)
            self._master = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.hang_up()
        os.close(self._slave)
        self.process.wait()


def openssh(folder, port, name, password=PASSCODE, options=(), command=()):
    askpass = folder / "askpass"
    if not askpass.exists():
        askpass.write_text('#!/bin/sh\necho "$1" >> "$0.prompts"\necho "$ANSWER"\n')
        askpass.chmod(0o700)
    settings = [
        f"UserKnownHostsFile={folder / 'known_hosts'}", "GlobalKnownHostsFile=/dev/null",
        "StrictHostKeyChecking=accept-new", "IdentityAgent=none", "IdentitiesOnly=yes",
        f"IdentityFile={folder / f'{name}.key'}", "NumberOfPasswordPrompts=1",
    ]  # fmt: skip
    arguments = [*options, *(f"-o{setting}" for setting in settings), "-p", port, "-l", name]
    return Program(
        ["ssh", "-F", "/dev/null", *arguments, "127.0.0.1", *command],
        {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force", "ANSWER": password},
    )
