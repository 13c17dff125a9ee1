#!/usr/bin/env python3
"""Set the project up in `.venv`, if need be, and run it.

python3 start.py [ARGS]        backprop-tui ARGS
python3 start.py test [ARGS]   pytest ARGS, on every core

Old Pythons must be able to read this file, so that it can tell them that they are too old.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
WINDOWS = os.name == "nt"


def program(name):
    return str(VENV / "Scripts" / f"{name}.exe" if WINDOWS else VENV / "bin" / name)


def succeeds(*command):
    """Set-up writes to standard error, which leaves standard output to the results."""
    return not subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr)


def make_environment():
    if VENV.exists():
        sys.exit(f"{VENV} holds no working Python. Delete it, and run this again.")
    made = False
    try:
        made = succeeds(sys.executable, "-m", "venv", str(VENV))
    finally:
        if not made:  # half an environment would pass for a whole one next time
            shutil.rmtree(VENV, ignore_errors=True)
    if not made:
        sys.exit(
            f"Could not make {VENV}: the reason is above. If Python's venv module is missing, "
            "as on Debian and Ubuntu, add it with: sudo apt install python3-venv"
        )


def install(testing):
    """Install the project, unless it is installed from this folder and this pyproject.toml."""
    wanted = os.fsencode(ROOT) + b"\n" + (ROOT / "pyproject.toml").read_bytes()
    stamps = [VENV / "installed", VENV / "installed-test"][: 1 + testing]
    if stamps[-1].exists() and stamps[-1].read_bytes() == wanted:
        return
    print(f"Installing into {VENV}. This happens once, and takes about a minute.", file=sys.stderr)
    pip = [program("python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if not succeeds(*pip, "--editable", ".[test]" if testing else "."):
        sys.exit(
            "The install failed: the reason is above. It needs the network. "
            f"Run this again to retry, or delete {VENV} first to start afresh."
        )
    # pip leaves an editable project uncompiled, and PYTHONDONTWRITEBYTECODE would keep it so.
    succeeds(program("python"), "-m", "compileall", "-q", "backprop_tui")
    for stamp in stamps:
        stamp.write_bytes(wanted)


def become(command):
    if not WINDOWS:
        os.execv(command[0], command)
    # On Windows, exec would give the console back to the shell while the program still uses it.
    child = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(child.wait())


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(
            f"backprop-tui needs Python 3.11 or later, and this is {sys.version.split()[0]}. "
            "Run it with a newer one, such as: python3.12 start.py"
        )
    testing = arguments[:1] == ["test"]
    if not Path(program("python")).exists():
        make_environment()
    install(testing)
    if testing:
        os.chdir(ROOT)
        become([program("python"), "-m", "pytest", "-n", "auto", *arguments[1:]])
    else:
        become([program("backprop-tui"), *arguments])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(f"Could not start: {error}. To set up afresh, delete {VENV}.")
