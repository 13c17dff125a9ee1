"""Open the editor on the program of any model."""

from collections.abc import Mapping

import numpy as np

from backprop_tui.language.worked import forward_only
from backprop_tui.playground.editing import Draft, checked_draft, drafted, named
from backprop_tui.playground.locks import check_unlocked
from backprop_tui.playground.state import Playground
from backprop_tui.text import count
from backprop_tui.training.packing import listing
from backprop_tui.tui.action import App
from backprop_tui.tui.editor import Editor, Review
from backprop_tui.tui.page import typeable

_LEAST_PANE = 8


def _summary(playground: Playground, draft: Draft) -> str:
    values = draft.values
    trained = {name: x for name, x in values.items() if name not in draft.fixed}
    if draft.model.scalar:
        shown = {name: x for name, x in trained.items() if name not in draft.guessed}
        words = ", ".join(filter(None, [listing(shown), named(draft.guessed)]))
        words = f"✓ Trained: {words or 'nothing'}."
    else:
        size = sum(np.size(x) for x in trained.values())
        words = f"✓ Trained: {count(size, 'number')}."
        if fresh := [name for name in trained if name not in draft.kept]:
            kept = [name for name in trained if name in draft.kept]
            words += f" Kept: {named(kept, 4)}." * bool(kept) + f" Starting afresh: {named(fresh)}."
        else:
            words += " All keep their values."
        if draft.guessed:
            words += f" Taken as one number, for want of a value: {named(draft.guessed)}."
    if draft.fixed:
        words += f" Fixed: {listing({name: values[name] for name in draft.fixed}, 6)}."
    if draft.columns:
        words += f" From the data: {named(draft.columns)}."
    if file := playground.program_file:
        return f"{words}\nThis does not change {file.name}, which takes over when it is next saved."
    if playground.scenario.loss is None:
        return (
            f"{words}\nA change makes it a program of your own, which goes on from these weights."
        )
    return f"{words}\nAfterwards, i sets values, and T chooses which are trained."


def edit_program(app: App) -> None:
    playground = app.playground
    check_unlocked(playground, "formula")
    problem = playground.problem
    present = problem.model.text

    def mark(statuses: Mapping[str, str] | None) -> None:
        """On the circuit, while that shows the same forward pass."""
        if statuses != playground.selection.drafted:
            playground.selection.drafted = statuses
            playground.focus = "graph" if statuses else playground.focus  # so that it is in view
            app.repaint()

    def check(text: str) -> Review:
        draft = drafted(playground, text)
        found = checked_draft(playground, draft)
        same = found and forward_only(text).split() == forward_only(present).split()
        mark(found.statuses if found and same else None if text == present else {})
        return Review(_summary(playground, draft), draft.model.usual.lines, found)

    def accept(text: str) -> None:
        mark(None)
        if text.strip() != typeable(present).strip():
            app.send(f"formula {text}")
        app.drafts.pop(present, None)

    def keep(text: str) -> None:
        mark(None)
        app.drafts[present] = text

    # A lesson's page stays in view, with the pane that it speaks of.
    page = app.trim().strip
    spare = page.height + _LEAST_PANE if page else 0
    title, draft = "Formula" if problem.scalar else "Program", app.drafts.get(present, present)
    app.open(
        Editor(title, present.rstrip(), app.palette, check, accept, keep, spare, draft.rstrip())
    )
