from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import FOLDER, load

FORMULA_FILES = sorted(FOLDER.glob("[01][0-9]-*.toml"))


def played(source, *lines):
    """A playground on a scenario, its name, or (formula, point), after these commands."""
    if isinstance(source, tuple):
        source = Scenario(loss=source[0], parameters=source[1])
    playground = Playground(load(source) if isinstance(source, str) else source)
    for line in lines:
        perform(playground, line)
    return playground
