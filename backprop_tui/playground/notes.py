"""The diagnoses of the present state, the most urgent first."""

from backprop_tui.explain.diagnoses import diagnose
from backprop_tui.explain.note import Note
from backprop_tui.playground.state import Playground


def notes(playground: Playground) -> list[Note]:
    state = playground.selection
    view = (state.axes, state.window) if state.window else None

    def found() -> list[Note]:
        general = diagnose(playground.run, view)
        if playground.scenario.sequence:
            from backprop_tui.playground.sequence.diagnoses import sequence_notes

            return sequence_notes(playground, general)
        if playground.scenario.text:
            from backprop_tui.playground.text.notes import text_notes

            return text_notes(playground, general)
        if playground.scenario.has_target:
            from backprop_tui.playground.network.notes import with_network_notes

            return with_network_notes(playground, general)
        return general

    return playground.cached("notes", (playground.cache_key, view), found)
