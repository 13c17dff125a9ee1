"""The built-in scenarios, and finding a scenario by name or path."""

from pathlib import Path

from backprop_tui.errors import InputError, suggest
from backprop_tui.scenario.files import PROGRAM_ENDINGS, is_program, read
from backprop_tui.scenario.format import FORMAT, Scenario
from backprop_tui.scenario.typed_toml import parse_toml, read_text

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the folder inside the package. In a checkout it lies beside it.
FOLDER = (_PACKAGE if (_PACKAGE / "scenarios").is_dir() else _PACKAGE.parent) / "scenarios"


def built_in() -> dict[str, Path]:
    """Each built-in scenario's file, by name. A number before the name only sets the order."""
    return {path.stem.partition("-")[2]: path for path in sorted(FOLDER.glob("*.toml"))}


def is_table(source: str) -> bool:
    return Path(source).suffix.lower() in (".csv", ".tsv")


def locate(source: str, folder: Path = Path()) -> Path:
    """The file of a built-in scenario, or of a path that is relative to `folder`."""
    known = built_in()
    if source.lower() in known:
        return known[source.lower()]
    suffix = Path(source).suffix.lower()
    if is_table(source):
        raise InputError(f"{source} is a table. Try: --data {source} --target COLUMN")
    if suffix in (".toml", *PROGRAM_ENDINGS) or source.startswith(("/", "./", "../")):
        return folder / source
    advice = suggest(source, known)
    if any(sign in source for sign in "+*^()/ "):
        advice = "For a formula, write --loss before it. A file's name ends in .toml, .py or .txt."
    raise InputError(f"there is no scenario {source!r:.60}. {advice}")


def load(source: str) -> Scenario:
    return read(locate(source))


def chooses_optimizer(source: str) -> bool:
    """Whether a scenario's file says how to descend. Once read, `sgd` looks like no choice."""
    if is_program(path := locate(source)):
        return False
    return bool(parse_toml(read_text(path), source, FORMAT)[0].get("optimizer"))


def own_file(source: str) -> Path | None:
    """The user's file that `source` names. A built-in scenario's is not theirs."""
    return None if FOLDER in (path := locate(source)).parents else path
