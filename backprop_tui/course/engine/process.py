"""One run of a learner's file, in a process of its own. It holds up no key."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

SECONDS = 5.0
_GRACE = 2.0


class Result(Struct, frozen=True):
    """What the learner's engine made of one case. Its lists go by node."""

    data: list[float] = []
    grads: list[float] = []
    edges: list[list[tuple[int, float]]] = []
    order: list[int] = []
    passes: int = 0
    loss: float = 0
    error: str = ""
    text: str = ""
    line: int = 0
    inside: str = ""
    """The function in which the error arose."""


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        if sys.platform == "win32":
            process.kill()
        else:
            with suppress(OSError):  # its session is its own, and holds all that it started
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Running:
    def __init__(
        self, path: Path, cases: Sequence[Mapping[str, Any]], seconds: float = SECONDS
    ) -> None:
        """Raises OSError. The process ends with this object at the latest."""
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        asked, self._results = (Path(self._folder.name, name) for name in ("cases", "results"))
        asked.write_text(json.dumps(cases), "utf-8")
        script, quiet = Path(__file__).with_name("child.py"), subprocess.DEVNULL
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-B", script, path, asked, self._results, str(seconds)],
            stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )  # fmt: skip
        self._deadline = time.monotonic() + seconds + _GRACE
        self._ending = weakref.finalize(self, _end, self._process)

    def stop(self) -> None:
        self._ending()
        self._folder.cleanup()

    def results(self, wait: bool = False) -> list[Result] | None:
        """None while it runs. After the last case that it finished comes why it stopped."""
        if wait:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(max(0, self._deadline - time.monotonic()))
        late = self._process.poll() is None
        if late and not wait and time.monotonic() < self._deadline:
            return None
        self._ending()
        found = []
        with suppress(OSError, ValueError, msgspec.ValidationError):
            for line in self._results.read_text("utf-8").splitlines():
                found.append(msgspec.convert(json.loads(line), Result))
        self.stop()
        return [*found, Result(error="_TooSlow" if late else "_Ended")]
