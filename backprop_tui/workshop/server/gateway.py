"""The SSH gateway: who gets in. asyncssh refuses all that is not granted here.

No SSH key is accepted: lab machines are cloned with their keys, so a key tells nobody apart.
"""

import asyncio
import logging
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakSet, WeakValueDictionary

import asyncssh

from backprop_tui.workshop import LOGGER
from backprop_tui.workshop.server.credentials import NAME_RULE, fold, is_code, is_name, is_passcode
from backprop_tui.workshop.server.room import Admission, Room
from backprop_tui.workshop.server.session import Session

log = logging.getLogger(LOGGER)

_BANNER = """\
backprop-tui workshop
  You are joining as {name}. If that is not your own name,
  press Ctrl+C, and put yours before the host: ssh NAME@HOST.
  First time?   The password is the room's passcode. It claims this name.
  Coming back?  The password is your own seat code, shown when you joined.
"""
_TAKEN = """\
That name is taken. If it is yours, give your seat code, which the lecturer
can look up. If not, press Ctrl+C and join with another: ssh NAME@HOST.
"""
_MOVED = """\
The seat {old} is now called {new}. If it is yours, give the seat code of {new},
which the lecturer can look up. If not, press Ctrl+C and join with another name.
"""
_LISTED = "  This class has a list. Your name on it is {naming}.\n"
_PROMPT = "Room passcode to join as {name}, or your seat code: "
_MOST_WRONG_GUESSES = 6


def _allow_every_script() -> None:
    """asyncssh hangs up on a name that SASLprep forbids, such as علي2, and has no option for it.

    `is_name` judges every name afterwards. If asyncssh moves this function, such names are merely
    refused again.
    """
    vars(asyncssh.connection)["saslprep"] = partial(unicodedata.normalize, "NFKC")


class Throttle:
    """Slows guessing, and never locks an address out, because a whole class may share one.

    Guesses from an address are judged in turn, and a wrong one holds up the next. So neither
    many connections nor hanging up early is any faster, and a right guess merely waits in line.
    """

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def judge(self, address: str, verdict: Callable[[], bool]) -> bool:
        turn = self._turns.setdefault(address, asyncio.Lock())
        await turn.acquire()
        if right := verdict():
            turn.release()
        else:
            asyncio.get_running_loop().call_later(self._interval, turn.release)
        return right


class Gateway:
    def __init__(self, room: Room, passcode: str) -> None:
        self.room, self.passcode = room, passcode
        self.throttle = Throttle(room.limits.guess_interval)
        self.connections: WeakSet[asyncssh.SSHServerConnection] = WeakSet()

    async def listen(self, host: str, port: int, key: asyncssh.SSHKey) -> asyncssh.SSHAcceptor:
        _allow_every_script()
        limits = self.room.limits
        logins = limits.seats + limits.spare_logins
        return await asyncssh.listen(
            host,
            port,
            backlog=max(128, logins),
            server_factory=partial(_Login, self),
            server_host_keys=[key],
            server_version="backprop-tui",
            config=None,
            gss_host=None,
            x509_trusted_certs=None,
            # The default drops learners who join together. No one address can take every place.
            max_startups=3 * logins,
            per_source_max_startups=logins,
            login_timeout=limits.login_time,
            # The login limits guesses. A client's other attempts must not use them up.
            max_auth_tries=40,
            max_sessions=1,
            keepalive_interval=limits.keepalive,
            keepalive_count_max=3,
            accept_env=["COLORTERM", "NO_COLOR"],
            agent_forwarding=False,
            x11_forwarding=False,
            line_editor=False,
            encoding=None,
            window=32_768,
        )

    async def hang_up(self) -> None:
        """Close every connection, after a moment for clients to take their last words."""
        connections = list(self.connections)
        if closing := [asyncio.create_task(each.wait_closed()) for each in connections]:
            await asyncio.wait(closing, timeout=0.5)
            for connection in connections:
                connection.abort()
            await asyncio.wait(closing)


class _Login(asyncssh.SSHServer):
    """Sees one connection in."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._room = gateway, gateway.room
        self._name = ""
        self._wrong_guesses = 0
        self._admission: Admission | None = None
        self._deadline: asyncio.TimerHandle | None = None

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._connection = conn
        self._address = str(conn.get_extra_info("peername", ("",))[0])
        self._gateway.connections.add(conn)

    def connection_lost(self, exc: Exception | None) -> None:
        self._gateway.connections.discard(self._connection)
        if self._deadline:
            self._deadline.cancel()

    def begin_auth(self, username: str) -> bool:
        # A client may change its name halfway, and then nothing that it has shown counts.
        self._name = username if is_name(username) else ""
        self._admission = None
        banner = _BANNER.format(name=username) if self._name else f"{NAME_RULE}\n"
        if naming := self._room.register.naming:
            banner += _LISTED.format(naming=naming)
        self._connection.send_auth_banner(banner)
        return True

    def password_auth_supported(self) -> bool:
        return bool(self._name) and self._wrong_guesses < _MOST_WRONG_GUESSES

    def kbdint_auth_supported(self) -> bool:
        return self.password_auth_supported()

    def get_kbdint_challenge(
        self, username: str, lang: str, submethods: str
    ) -> tuple[str, str, str, list[tuple[str, bool]]]:
        return "", "", "en", [(_PROMPT.format(name=self._name), False)]

    async def validate_kbdint_response(self, username: str, responses: Any) -> bool:
        return len(responses) == 1 and await self.validate_password(username, responses[0])

    async def validate_password(self, username: str, password: str) -> bool:
        verdict = partial(self._judge, username, password)
        if await self._gateway.throttle.judge(self._address, verdict):
            return True
        self._wrong_guesses += 1
        log.info("A wrong password for %s, from %s.", username, self._address)
        await asyncio.sleep(self._room.limits.guess_penalty * self._wrong_guesses)
        if not self._connection.is_closed():
            self._connection.send_auth_banner(self._why_not(username, password))
        return False

    def _why_not(self, name: str, password: str) -> str:
        """Only those who know the passcode, or the name's old code, learn which names are here."""
        learner = self._room.register.called(name)
        old_code = learner.former.get(fold(name), "") if learner else ""
        if not (is_passcode(password, self._gateway.passcode) or is_code(password, old_code)):
            return "That is not right.\n"
        moved = learner and fold(learner.name) != fold(name)
        return _MOVED.format(old=name, new=learner.name) if learner and moved else _TAKEN

    def _judge(self, name: str, password: str) -> bool:
        learner = self._room.register.called(name)
        code = learner.code if learner else ""
        if is_code(password, code) if code else is_passcode(password, self._gateway.passcode):
            other = learner.name if learner and fold(learner.name) != fold(name) else ""
            self._admission = Admission(other, code, name) if other else Admission(name, code)
            return True
        return False

    def auth_completed(self) -> None:
        self._on_seat(False)

    def session_requested(self) -> Session | bool:
        # One a connection, or a released name's next owner would share it with its last.
        admission, self._admission = self._admission, None
        if admission is None:
            return False
        return Session(self._room, admission, self._on_seat, self._connection.abort)

    def _on_seat(self, seated: bool) -> None:
        if self._deadline:
            self._deadline.cancel()
        if not seated and not self._connection.is_closed():
            loop = asyncio.get_running_loop()
            self._deadline = loop.call_later(self._room.limits.linger, self._connection.abort)
