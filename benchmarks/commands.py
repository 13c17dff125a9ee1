"""The wall time of each command, beside that of importing NumPy."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.report import beside, table

FLOOR = ("-c", "import numpy")
COMMANDS = (
    "--version", "--help", "list", "learn --list", "grad two-units", "explain two-units",
    "run rosenbrock", "run rosenbrock --json", "run xor", "cost", "export two-units --to torch",
    "check scenarios/03-two-units.toml",
)  # fmt: skip
ROUNDS = 5


def milliseconds(arguments, folder):
    # The commands keep OpenBLAS to one thread, which shortens NumPy's import. So does the floor.
    env = os.environ | {"XDG_DATA_HOME": folder, "OPENBLAS_NUM_THREADS": "1"}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=env, capture_output=True, check=True)
    return 1000 * (time.perf_counter() - start)


def main():
    runs = [FLOOR, *(("-m", "backprop_tui", *command.split()) for command in COMMANDS)]
    with tempfile.TemporaryDirectory() as folder:
        rounds = [[milliseconds(run, folder) for run in runs] for _ in range(ROUNDS)]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    names = ['python -c "import numpy"', *(f"backprop-tui {command}" for command in COMMANDS)]
    table(
        f"The median of {ROUNDS} runs, taken in turns.",
        ["Command", "ms"],
        [[f"`{name}`", beside(ms, times[0])] for name, ms in zip(names, times, strict=True)],
    )


if __name__ == "__main__":
    main()
