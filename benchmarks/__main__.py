"""Run the benchmarks, or those that are named, and print Markdown. It needs Linux.

benchmarks/requirements.txt says how to install the peers.
"""

import argparse
import compileall
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NAMES = (
    "screen",
    "large",
    "engine",
    "programs",
    "commands",
    "networks",
    "models",
    "accuracy",
    "sequences",
    "workshop",
)
PACKAGES = (
    "backprop-tui",
    "numpy",
    "textual",
    "micrograd",
    "autograd",
    "torch",
    "jax",
    "scikit-learn",
)


def machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    versions = {package.name: package.version for package in distributions()}
    packages = ", ".join(f"{name} {versions[name]}" for name in PACKAGES if name in versions)
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory / 2**30:.0f} GB, {platform.system()}, load {os.getloadavg()[0]:.1f}. "
        f"Python {platform.python_version()}, {packages}."
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"there is no benchmark {min(unknown)}. Choose from: {', '.join(NAMES)}")
    # Installed libraries come compiled. A checkout does not, under PYTHONDONTWRITEBYTECODE.
    compileall.compile_dir(ROOT / "backprop_tui", quiet=1)
    print(f"# Benchmarks\n\n{machine()}")
    failed = []
    for name in names:
        print(f"\n## {name.capitalize()}\n", flush=True)
        # A process each: they set threads and affinity before their imports.
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT):
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
