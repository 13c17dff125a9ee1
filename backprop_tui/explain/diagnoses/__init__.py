"""Why a run is going badly, or where it has ended: a name, the numbers that show it, and cures.

Each diagnosis reads the last few steps and the present point, so none slows as a run grows.
A batch or a sample of the rows may raise a suspicion, but only all the rows confirm it.
"""

import math

from backprop_tui.explain.diagnoses import endless, motion, nodes, pace, terrain, typed
from backprop_tui.explain.diagnoses.ground import View, held_back
from backprop_tui.explain.note import Note
from backprop_tui.explain.slips import slips
from backprop_tui.training.budget import is_small_fit, seeks_minimum
from backprop_tui.training.run import Run

KINDS = (
    "unassigned", "divergence", "not-finite", "broadcast", "squashed-twice", "uphill", "overshoot",
    "zigzag", "dead-relu", "saturation", "saddle", "maximum", "plateau", "local-minimum",
    "no-minimum", "crawling", "at-rest", "converged", "unused", "undefined", "corner", "no-path",
)  # fmt: skip
"""Every kind of note, the most urgent first."""
OF_LAYERS = (
    "symmetry", "bad-scale", "vanishing", "exploding", "dead-units", "linear", "narrow",
    "overfitting",
)  # fmt: skip
"""Those that a model with a target can get as well."""
OF_SENTENCES = ("vanishing", "exploding", "order-blind", "guessing", "shortcut")
"""Those that a program on sentences can get as well."""
OF_TEXT = ("peeking", "overfitting")
"""Those that a model of text can get as well."""


def diagnose(run: Run, view: View | None = None) -> list[Note]:
    """The notes on `run` as it stands. `view` is the landscape's (axes, window)."""
    problem, own = run.problem, run.settings.optimizer.typed
    unassigned = list(typed.unassigned(run)) if own else []
    if own and (fault := typed.broken(run)):
        return [*unassigned, fault]
    found = nodes.inspect(run, problem)
    if run.failure:
        trouble = motion.divergence(run, run.failure, explained=bool(found))
    else:
        trouble = _course(run, view) if len(problem.start) else None
    flat = any(note.kind == "saturation" for note in found)
    if trouble and not (flat and trouble.kind in ("saddle", "maximum")):  # its flat end says more
        found.append(trouble)
    found += [*unassigned, *slips(problem.model.usual.rolled)]
    return sorted(found, key=lambda note: KINDS.index(note.kind))


def _course(run: Run, view: View | None) -> Note | None:
    small = is_small_fit(run.problem)
    if run.status == "converged":
        note = terrain.resting_place(run, view)
        return (small and note.kind == "converged" and endless.no_minimum(run)) or note
    own = run.settings.optimizer.typed
    if own and (found := typed.course(run)):
        return found
    if (not own or typed.goes_too_far(run)) and (unstable := motion.instability(run)):
        return unstable
    if not seeks_minimum(run.problem):
        return pace.slowness(run, math.inf)
    if not run.state.step or held_back(run):
        return None
    swing = pace.swing(run)
    by_ground = small and (terrain.stall(run, view, swing) or endless.no_minimum(run))
    return by_ground or pace.slowness(run, swing)
