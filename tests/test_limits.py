"""Each stated limit is refused by name, under a cap on memory and on processor time."""

import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")

SCENARIOS = {
    "long": f'loss = "x{" " * 100_000}+ 1"',
    "nodes": f'loss = "x{"+x" * 40_000}"',
    "deep": f'loss = "{"(" * 20_000}x{")" * 20_000}"',
    "steps": 'loss = "x^2"\n[run]\nstep = 1_000_000_000_000',
}
CASES = [
    ("long.toml", "100,000"),
    ("nodes.toml", "20,000"),
    ("deep.toml", "200"),
    ("steps.toml", "10,000,000"),
    ("huge.toml", "5 MB"),
    ("--loss=w*x --data=huge.csv", "150 MB"),
    ("xor --set=model.hidden=50000,50000,50000", "5,000,300,001 parameters are past the limit"),
    ("xor --set=model.hidden=2000,2000", "4,010,001 parameters are past the limit"),
    ("xor --set=data.size=1000000000", "data.size"),
    ("rnn --set=sequence.gap=100000000", "sequence.gap"),
    ("lstm --set=sequence.width=100000", "sequence.width"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, text in SCENARIOS.items():
        (folder / f"{name}.toml").write_text(text)
    for name in ("huge.toml", "huge.csv"):
        with (folder / name).open("wb") as file:
            file.truncate(3 * 2**30)  # sparse
    return folder


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


@pytest.mark.parametrize(("source", "named"), CASES)
def test_past_a_limit_comes_a_short_refusal_that_names_it(folder, source, named):
    command = [sys.executable, "-m", "backprop_tui", "run", *source.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=capped)
    assert done.returncode == 2
    assert named in done.stderr and len(done.stderr) < 500
