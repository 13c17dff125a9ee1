"""Memory over ten minutes of play at full speed, on a real pty. It is not run by default.

python -m benchmarks.endurance [MINUTES]
"""

import re
import sys
import tempfile
import time
from contextlib import ExitStack

from benchmarks.report import figure, table
from benchmarks.screen import APP, start, status

# None of these converges or diverges, so play never pauses.
CASES = {
    "rosenbrock": ["rosenbrock", "--lr", "1e-9"],
    "spiral": ["spiral", "--set", "data.noise=0.5"],
}


def main(minutes=10.0):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        apps = [start(stack, [*APP, *source], folder)[0] for source in CASES.values()]
        for app in apps:
            app.send("]" * 8 + " ")
        began, rows = time.monotonic(), []
        for share in (0.1, 0.25, 0.5, 0.75, 1):
            while time.monotonic() < began + 60 * minutes * share:
                for app in apps:
                    app.read(0.02, 0.05)
            rows.append([f"{minutes * share:g}"])
            for app in apps:
                step = int(re.search(r"step (\d+) +loss", app.text)[1])
                rows[-1] += [f"{step:,}", figure(int(status(app, "VmRSS")) / 1024)]
    header = [f"{name}: {what}" for name in CASES for what in ("step", "MB")]
    table("Resident memory in play.", ["Minutes", *header], rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
