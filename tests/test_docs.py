"""The examples in the docs run, and the options that they name exist."""

import re
import shlex
from pathlib import Path

import click
import numpy as np
import pytest

from backprop_tui.cli.commands import cli
from backprop_tui.playground.commands import COMMANDS
from backprop_tui.playground.facts import FACTS
from tests.cli.calling import answer, call

ROOT = Path(__file__).parent.parent
PAGES = {
    str(path.relative_to(ROOT)): path.read_text("utf-8")
    for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
}
OPTIONS = {
    option
    for command in (cli, *cli.commands.values())
    for parameter in command.get_params(click.Context(command))
    for option in (*parameter.opts, *parameter.secondary_opts)
}
_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def prose(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)


def command_lines(text):
    """The words after `backprop-tui`, up to any pipe or redirection."""
    for block in blocks(text, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\w+=\S+ )*(?:\S*/)?backprop-tui(?: (.*))?$", line):
                words = shlex.split(found[1] or "", comments=True)
                end = next((k for k, word in enumerate(words) if word in ("|", ">", "&&")), None)
                yield words[:end]


def write_samples():
    """The files that the examples call the user's own."""
    random = np.random.default_rng(0)
    a, b = random.uniform(1, 9, (2, 40)).round(1)
    species = np.where(a > b, "iris", "rose")
    pixels = {f"pixel{k}": random.integers(0, 256, 40) for k in range(28 * 28)}
    for name, columns in {
        "trips.csv": {"miles": a, "km": 1.6 * a},
        "flowers.csv": {"size": a, "age": b, "species": species},
        "houses.csv": {"size": a, "age": b, "price": 30 * a - b},
        "new.csv": {"size": b, "age": a},
        "digits.csv": {"label": np.arange(40) % 4, **pixels},
    }.items():
        rows = [columns, *zip(*columns.values(), strict=True)]
        Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    names = ("".join(random.choice([*"aemnrst"], 5)) for _ in range(200))
    Path("names.txt").write_text("\n".join(names))
    Path("homework.py").write_text("L = (w*x + b - y)**2\ndw = 2*(w*x + b - y)*x\n")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(PAGES[page], "python")])
def test_python_examples(page):
    names = {}
    for block in blocks(PAGES[page], "python"):
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(block, id=page)
        for page, text in PAGES.items()
        for block in blocks(text, "toml")
        if re.search("^loss =", block, re.MULTILINE) and "[[page]]" not in block
    ],
)
def test_scenario_examples(text):
    Path("example.toml").write_text(text, "utf-8")
    assert answer("check example.toml")[0]["ok"]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(PAGES[page], "sh")])
def test_command_examples(page):
    """In order. A block of `output` holds lines, or their starts, of the command before it."""
    write_samples()
    pattern = r"(?:Save this as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```"
    for name, language, block in re.findall(pattern, PAGES[page], re.DOTALL | re.MULTILINE):
        if name:
            Path(name).write_text(block, "utf-8")
        for words in command_lines(f"```{language}\n{block}```"):
            if words[:1] == ["serve"] or words == ["check"]:  # these have tests of their own
                continue
            long = words[:1] == ["run"] and "--text" in words
            result = call([*words, "--steps", "2"] if long else words)
            opens = "needs a terminal" in result.stderr  # which is said once all else is in order
            wrong = words[0] == "verify" and "✗" in result.stdout
            assert result.exit_code == (2 if opens else int(wrong)), (words, result.output)
            assert result.output
        for line in block.splitlines() if language == "output" else ():
            assert f"\n{line}" in f"\n{result.stdout}"


def test_the_program_example_learns():
    (program,) = blocks(PAGES["docs/formulas.md"], "program")
    result = answer(["run", f"--loss={program}", "--set=data.kind=spiral", "--steps=600"])
    assert result["metrics"]["train_accuracy"] > 0.9


def test_the_json_example_is_the_real_output():
    page = PAGES["docs/command-line.md"]
    words = next(words for words in command_lines(page) if "--json" in words)
    assert call(words).stdout == blocks(page, "json")[0]


@pytest.mark.parametrize("page", PAGES)
def test_every_option_named_exists(page):
    """Options after another program's name are that program's."""
    ours = ("-", "backprop-tui", *(f"{name} " for name in cli.commands))
    spans = [span for span in re.findall("`([^`]+)`", prose(PAGES[page])) if span.startswith(ours)]
    spans += [" ".join(words) for words in command_lines(PAGES[page])]
    scripts = [path.read_text("utf-8") for path in (ROOT / "benchmarks").glob("*.py")]
    known = OPTIONS | set(
        _OPTION.findall(" ".join(scripts)) if "benchmarks/" in PAGES[page] else ()
    )
    assert set(_OPTION.findall(" ".join(spans))) <= known


@pytest.mark.parametrize("command", ["", *cli.commands])
def test_help_has_an_example(command):
    examples = call(f"{command} --help").stdout.partition("Examples:")[2]
    assert f"backprop-tui {'' if command == 'open' else command}" in examples
    assert set(_OPTION.findall(examples)) <= OPTIONS


def test_every_command_and_fact_of_a_claim_is_listed():
    listed = set(re.findall(r"`(\w+)", PAGES["docs/scenarios.md"]))
    assert {*COMMANDS, *FACTS} <= listed


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall("^#+ (.*)", prose(path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub("`[^`]+`", "code", prose((ROOT / page).read_text("utf-8")))
    return [link for link in re.findall(r"\]\(([^)]+)\)", text) if "://" not in link]


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_every_link_resolves(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.is_file(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert set(PAGES) <= {"README.md", *links("README.md")}


def test_every_option_is_named():
    named = set(_OPTION.findall(" ".join(PAGES.values())))
    assert {option for option in OPTIONS if option.startswith("--")} <= named
