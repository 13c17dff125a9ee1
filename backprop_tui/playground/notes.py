"""The diagnoses of the present state, the most urgent first."""

import re

from backprop_tui.explain.diagnoses import diagnose
from backprop_tui.explain.note import Note
from backprop_tui.playground.state import Playground


def present_notes(playground: Playground) -> list[Note]:
    """As much of them as a lesson allows, and without cures: `trials` finds those."""
    found = [] if playground.detail == "none" else _in_full(playground)
    if playground.detail == "full":
        return found
    # A brief one is its first sentence, which says what is so, and has no cure.
    return [Note(note.kind, re.split(r"(?<=\.) (?=[A-Z])", note.text)[0]) for note in found]


def _in_full(playground: Playground) -> list[Note]:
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
