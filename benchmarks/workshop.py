"""A full workshop on loopback: joining, keys, memory and follow me. Linux only; a few minutes.

    python -m benchmarks.workshop [--seats 100] [--seconds 10] [--parts join keys play train follow]

The server is a process of its own. The learners are asyncssh clients in this one, on the same
cores. A key is timed from when it is sent until the frame that shows its effect has arrived.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import sys
import tempfile
import termios
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncssh

from backprop_tui.workshop import serve

PASSCODE = "benchmark"
FRESH = "benchmarks.fresh_seat"
SIZE = (120, 40)
PATIENCE = 60
FOCUS_RULE = "━━━━".encode()
PARTS = ("join", "keys", "play", "train", "follow")
PLAYED = {"play": ("rosenbrock", "spiral", "lstm"), "train": ("convolution", "transformer")}
SERVER = """
import sys
from pathlib import Path
from backprop_tui.workshop import serve
serve.APP = sys.argv[1]
serve.serve("127.0.0.1", 0, int(sys.argv[2]), Path(sys.argv[3]), None, not sys.stdin.isatty())
"""


class Learner(asyncssh.SSHClientSession[bytes]):
    channel: asyncssh.SSHClientChannel[bytes]

    def __init__(self) -> None:
        self.frames = 0
        self.painted_at = 0.0
        self._wanted, self._recent = b"", b""
        self._seen: asyncio.Future[float] | None = None

    def data_received(self, data: bytes, datatype: int | None) -> None:
        self.frames += data.endswith(b"\x1b[0m")
        self.painted_at = time.perf_counter()
        if self._seen and not self._seen.done():
            self._recent += data
            if self._wanted in self._recent and self._recent.endswith(self._ending):
                self._seen.set_result(time.perf_counter())

    def expect(self, wanted: bytes, ending: bytes = b"") -> asyncio.Future[float]:
        self._wanted, self._ending, self._recent = wanted, ending, b""
        self._seen = asyncio.get_running_loop().create_future()
        return self._seen

    async def press(self, key: bytes, effect: bytes) -> float:
        """Milliseconds until the end of a frame that holds `effect`."""
        painted, sent = self.expect(effect, b"\x1b[0m"), time.perf_counter()
        self.channel.write(key)
        return 1000 * (await asyncio.wait_for(painted, PATIENCE) - sent)


class Server:
    def __init__(self, process: asyncio.subprocess.Process, port: int) -> None:
        self.process, self.port = process, port
        self.learners: list[Learner] = []

    async def _join(self, name: str) -> Learner:
        connection = await asyncssh.connect(
            "127.0.0.1", self.port, username=name, password=PASSCODE, client_keys=None,
            known_hosts=None, config=None, agent_path=None, gss_host=None,
        )  # fmt: skip
        learner = Learner()
        painted = learner.expect(b"paused")
        learner.channel, _ = await connection.create_session(
            lambda: learner, term_type="xterm-256color", term_size=SIZE, encoding=None
        )
        await asyncio.wait_for(painted, PATIENCE)
        return learner

    async def join(self, more: int) -> float:
        """Seconds until the last of `more` learners, who all join at once, has a screen."""
        names, began = range(len(self.learners), len(self.learners) + more), time.perf_counter()
        self.learners += await asyncio.gather(*(self._join(f"learner{n}") for n in names))
        return time.perf_counter() - began

    async def send(self, scenario: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"send scenario {scenario}\n".encode())
        await self.rest()

    def family(self) -> list[int]:
        """The server, the fork server and every seat."""
        family = [self.process.pid]
        for pid in family:
            family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        return family

    def processor_seconds(self) -> float:
        fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in self.family())
        return sum(sum(map(int, each.split()[11:13])) for each in fields) / os.sysconf("SC_CLK_TCK")

    def megabytes_a_seat(self) -> float:
        """PSS, with the server's and the fork server's shared out among the seats."""
        rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in self.family())
        total = sum(int(re.findall(r"^Pss: +(\d+)", text, re.M)[0]) for text in rollups)
        return total * 1024 / 1e6 / len(self.learners)

    async def rest(self) -> None:
        """Wait until the seats have finished their background work."""
        for _ in range(60):
            before = self.processor_seconds()
            await asyncio.sleep(0.5)
            if self.processor_seconds() - before < 0.15:
                return


@asynccontextmanager
async def hosted(app: str, seats: int) -> AsyncIterator[Server]:
    with tempfile.TemporaryDirectory() as state:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", SERVER, app, str(seats), state),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=os.environ | {"BACKPROP_TUI_PASSCODE": PASSCODE},
        )
        try:
            assert process.stdout
            yield Server(process, int(re.findall(rb"-p (\d+)", await process.stdout.readline())[0]))
        finally:
            process.terminate()
            await process.wait()


class Lecturer:
    """The keyboard and screen of the lecturer's own view."""

    def __init__(self, terminal: int) -> None:
        self._terminal, self._shown = terminal, b""
        asyncio.get_running_loop().add_reader(terminal, self._read)

    def _read(self) -> None:
        with suppress(OSError):
            self._shown = self._shown[-20_000:] + os.read(self._terminal, 1 << 16)

    def press(self, keys: bytes) -> None:
        os.write(self._terminal, keys)

    async def sees(self, pattern: bytes) -> bytes:
        async with asyncio.timeout(PATIENCE):
            while not (found := re.findall(pattern, self._shown)):
                await asyncio.sleep(0.02)
        return found[0]


@asynccontextmanager
async def lectured(seats: int) -> AsyncIterator[tuple[Server, Lecturer]]:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, SIZE[::-1])
    with tempfile.TemporaryDirectory() as state:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", SERVER, serve.APP, str(seats), state),
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"BACKPROP_TUI_PASSCODE": PASSCODE, "TERM": "xterm-256color"},
        )
        try:
            lecturer = Lecturer(ours)
            yield Server(process, int(await lecturer.sees(rb"-p (\d+) "))), lecturer
        finally:
            process.terminate()
            await process.wait()
            asyncio.get_running_loop().remove_reader(ours)
            os.close(ours)
            os.close(theirs)


async def typing(
    learners: list[Learner],
    keys: list[tuple[bytes, bytes]],
    presses: int,
    gap: float = 1,
    in_step: bool = False,
) -> list[float]:
    """Each presses a key every `gap` seconds, at a moment of their own. Returns sorted times."""
    chance, began = random.Random(0), time.perf_counter()

    async def one(learner: Learner, phase: float, first: int) -> list[float]:
        times = []
        for k in range(presses):
            await asyncio.sleep(began + (k + phase) * gap - time.perf_counter())
            times.append(await learner.press(*keys[(first + k) % len(keys)]))
        return times

    each = (
        one(learner, chance.random(), 0 if in_step else n) for n, learner in enumerate(learners)
    )
    return sorted(ms for times in await asyncio.gather(*each) for ms in times)


def busy_seconds() -> float:
    """Of the whole machine. Seats have a low priority, so any other work spoils the timings."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def p95(times: list[float]) -> float:
    return times[int(0.95 * (len(times) - 1))]


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


async def load(
    server: Server, keys: list[tuple[bytes, bytes]], seconds: int, in_step: bool = False
) -> tuple[list[float], str]:
    before, all_before, began = server.processor_seconds(), busy_seconds(), time.perf_counter()
    times = await typing(server.learners, keys, seconds, in_step=in_step)
    taken = time.perf_counter() - began
    ours = (server.processor_seconds() - before) / taken
    rest = (busy_seconds() - all_before) / taken - ours
    middle = statistics.median(times)
    return times, f"median {middle:.0f} ms; cores: {ours:.1f} server, {rest:.1f} other"


def memory(server: Server, when: str) -> None:
    each = server.megabytes_a_seat()
    whole = each * len(server.learners) / 1000
    row(f"Memory a seat (PSS), {when}", f"{each:.1f} MB ({whole:.1f} GB in all)", "8 GB for 200")


async def joining(seats: int) -> None:
    rush = min(40, seats - 1)
    async with hosted(FRESH, seats) as server:
        fresh, fresh_work = await server.join(rush), server.processor_seconds()
    async with hosted(serve.APP, seats) as server:
        before = server.processor_seconds()
        forked, work = await server.join(rush), server.processor_seconds() - before
    row(f"{rush} join at once, a fresh process each", f"{fresh:.1f} s ({fresh_work:.1f} s CPU)", "")
    result = f"{forked:.1f} s ({work:.1f} s CPU), {fresh / forked:.1f}× sooner"
    row(f"{rush} join at once, forked", result, "3× sooner")


async def playing(server: Server, scenario: str, seconds: int) -> None:
    await server.send(scenario)
    for learner in server.learners:
        learner.channel.write(b"s ")
        await asyncio.sleep(0.01)
    await asyncio.sleep(3)
    # Only a change of focus redraws the heavy rule, so no frame of play is mistaken for it.
    times, more = await load(server, [(b"\t", FOCUS_RULE)], seconds)
    result = f"{p95(times):.0f} ms (slowest {times[-1]:.0f} ms, {more})"
    row(f"Everyone plays `{scenario}`, a key a second each, p95", result, "250 ms")
    memory(server, f"after `{scenario}`")


async def working(seats: int, seconds: int, part: str, then: tuple[str, ...]) -> None:
    # A step downhill, then two of the walk. Each rewrites the narration.
    keys = [(b"s", b""), (b"n", b""), (b"n", b"")]
    async with hosted(serve.APP, seats) as server:
        await server.join(1)
        await server.send("two-units")
        lone = statistics.median(await typing(server.learners, keys, 12, gap=0.5))
        await server.join(seats - 1)
        await server.rest()
        if part == "keys":
            row("A lone seat's key, median", f"{lone:.1f} ms", "")
            times, more = await load(server, keys, seconds)
            result = f"{p95(times):.0f} ms, {p95(times) / lone:.1f}× the lone median ({more})"
            row(f"{seats} seats, a key a second each, p95", result, "10×")
            memory(server, "formulas")
        for scenario in then:
            await playing(server, scenario, seconds)


async def following(seats: int, seconds: int) -> None:
    async with lectured(seats) as (server, lecturer):
        await server.join(seats)
        await server.rest()
        joined = [learner.expect(b"Following the lecturer") for learner in server.learners]
        lecturer.press(b"f")
        await asyncio.wait_for(asyncio.gather(*joined), PATIENCE)
        await lecturer.sees(b"Live to")
        lecturer.press(b"mrosenbrock\r")
        await server.rest()
        await asyncio.sleep(2)
        lags = []
        for _ in range(4):
            sent = time.perf_counter()
            lecturer.press(b"s")
            await asyncio.sleep(1.5)
            lags.append(1000 * (max(learner.painted_at for learner in server.learners) - sent))
        row("The lecturer's key reaches the last follower", f"{statistics.median(lags):.0f} ms", "")
        lecturer.press(b" ")
        frames = sum(learner.frames for learner in server.learners)
        # The footer names the key's next use, which no picture of the lecturer's can do.
        times, more = await load(server, [(b"!", b"lower"), (b"!", b"hand")], seconds, in_step=True)
        rate = (sum(learner.frames for learner in server.learners) - frames) / seats / seconds - 1
        result = f"{p95(times):.0f} ms ({rate:.1f} pictures a second, {more})"
        row(f"{seats} follow the lecturer's play, a key a second each, p95", result, "250 ms")


async def measure(seats: int, seconds: int, parts: list[str]) -> None:
    row("Measure", "Result", "Target")
    row("---", "---", "---")
    if "join" in parts:
        await joining(seats)
    if "keys" in parts or "play" in parts:
        first = "keys" if "keys" in parts else "play"
        await working(seats, seconds, first, PLAYED["play"] if "play" in parts else ())
    if "train" in parts:
        await working(seats, seconds, "train", PLAYED["train"])
    if "follow" in parts:
        await following(seats, seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seats", type=int, default=100, choices=range(2, 201), metavar="2..200")
    parser.add_argument("--seconds", type=int, default=10, help="how long each load lasts")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    asyncio.run(measure(**vars(parser.parse_args())))
