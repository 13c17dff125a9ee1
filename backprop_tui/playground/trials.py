"""Cures are tried before they are offered: their very commands, on a copy of the playground."""

import math
from bisect import bisect_left
from collections.abc import Generator, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

from backprop_tui.errors import InputError
from backprop_tui.explain.diagnoses.diagnosis import STALLED, TOO_BOLD, Cure, Diagnosis
from backprop_tui.explain.diagnoses.pace import poor_fit
from backprop_tui.explain.note import Note
from backprop_tui.playground.command_table import carry_out
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.text import count, number
from backprop_tui.training.budget import bowl_work, seeks_minimum
from backprop_tui.training.history import watched
from backprop_tui.training.marks import too_sharp_ahead
from backprop_tui.training.rates import step_work
from backprop_tui.training.run import Run
from backprop_tui.waiting import Stopped, go_on

# Budgets are in units of `Problem.work`, of which about 20,000 take a millisecond.
_SLICE_WORK = 40_000
_TRIAL_WORK = 12_000_000
_SEARCH_WORK = 60_000_000
_HEAVY = 200_000
"""Beyond this for a pass over the rows, no frame waits for a diagnosis."""
_FEWEST_STEPS = 12
_LOOKS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 7 / 8, 1.0)
"""The shares of a trial after which it is asked whether it has ended."""
_LATER_STEPS = 2000
"""A fit's cure must not have fallen behind after so many, or as many as a trial can afford."""
_MOST_MISSES = 2
"""A ladder of rates is left after so many rungs that were no better than one before."""

_Work: TypeAlias = int


class _Offer(NamedTuple):
    """A cure that helped, and the figures that show it."""

    diagnosis: Diagnosis
    cure: Cure
    evidence: str
    score: float
    settled: bool


def _score(run: Run, diagnosis: Diagnosis) -> float:
    score = run.metrics[watched(run.metrics)] if diagnosis.held_out else run.loss
    return math.inf if run.failure or math.isnan(score) else score


def _step_work(run: Run) -> int:
    problem = run.problem
    if not run.settings.optimizer.second_order:
        return step_work(problem, run.settings)
    return bowl_work(problem) + 200 * problem.whole_work  # at a corner, newton searches


def _advance(run: Run, step: int) -> Iterator[_Work]:
    while (left := step - run.state.step) > 0 and not run.failure:
        before = run.state.step
        steps = min(left, max(1, _SLICE_WORK // _step_work(run)))
        ended = run.advance(steps)
        yield max(1, run.state.step - before) * _step_work(run)
        if ended:
            return


def _worst_since(run: Run, step: int) -> float:
    """The highest loss from `step` on. Of a noisy run only the present one is known."""
    if run.failure:
        return math.inf
    if run.problem.stochastic:
        return run.loss
    return max(run.history.losses[bisect_left(run.history.steps, min(step, run.state.step)) :])


def _falls_behind(
    run: Run, first: int, untreated: Run, present: int
) -> Generator[_Work, None, bool]:
    """A quick start may end in a jitter, or a false valley, that the slower run gets below."""
    steps = min(_LATER_STEPS, _TRIAL_WORK // max(_step_work(run), _step_work(untreated)))
    if not seeks_minimum(run.problem) or first + steps <= run.state.step:
        return False
    if run.status != "converged" or not run.settings.optimizer.searches:
        yield from _advance(run, first + steps)
    yield from _advance(untreated, present + steps)
    slack = 0.1 if run.problem.stochastic else 0.01
    for since in (steps // 2, steps - steps // 100):  # Adam's jitter comes in rare bursts
        cured, alone = _worst_since(run, first + since), _worst_since(untreated, present + since)
        if run.failure or cured > alone + slack * abs(alone) + 1e-6 * abs(untreated.first_loss):
            return True
    return False


def _trial(
    playground: Playground, diagnosis: Diagnosis, cure: Cure, untreated: Run
) -> Generator[_Work, None, _Offer | None]:
    """A cure helps if it ends lower than the run left alone, and with the trouble gone."""
    twin, present = playground.copy(), playground.run.state.step
    try:
        for line in cure.commands:
            carry_out(twin, line)
    except InputError:  # locked by a lesson, or past a limit
        return None
    run = twin.run
    first = run.state.step
    # A run that begins again may take as long as this one has had.
    wanted = max(diagnosis.steps, min(present - first, 10 * diagnosis.steps))
    if seeks_minimum(run.problem) and (batches := run.problem.batches):
        wanted = max(wanted, 3 * batches.rows // batches.size)  # one row may undo a cure
    if run.settings.schedule == "warmup":  # the full rate may undo it too
        wanted += max(0, run.settings.period - first)
    steps = min(wanted, max(_FEWEST_STEPS, _TRIAL_WORK // _step_work(run)))
    # The run that is left alone must take as many, and its model may be far heavier.
    steps = min(steps, _SEARCH_WORK // playground.problem.work)
    yield playground.problem.whole_work
    if cure.trains and steps < _FEWEST_STEPS:
        return None
    # A rate that is too bold has its quiet moments, so the worst of several counts.
    opening, scores = run.loss, []
    for share in _LOOKS if cure.trains else (0.0,):
        yield from _advance(run, first + math.ceil(share * steps))
        if run.status != "running" or not cure.trains:
            scores = [_score(run, diagnosis)]
            break
        if share > 0.5:
            scores.append(_score(run, diagnosis))
    cured, taken = max(scores), run.state.step - first
    steady = not diagnosis.held_out and not run.problem.stochastic and run.status != "converged"
    relapsed = steady and _worst_since(run, first + (taken + 1) // 2) > opening
    if relapsed or not cured < diagnosis.goal:
        return None
    if not cure.partial and too_sharp_ahead(run):
        return None
    if untreated.state.step > present + taken:
        untreated.seek(present + taken)
    yield from _advance(untreated, present + taken)
    otherwise = _score(untreated, diagnosis)
    # Two noisy runs differ a little by chance.
    if not cured + (0.02 if run.problem.stochastic else 1e-12) * abs(cured) < otherwise:
        return None
    troubles = {diagnosis.kind, *TOO_BOLD, *(STALLED[:2] if diagnosis.kind in STALLED else ())}
    if not cure.partial and any(note.kind in troubles for note in present_notes(twin)):
        return None
    if untreated.failure and not (cure.trains or present):
        evidence = f"There the loss is {number(cured)}, and its gradient is finite."
        return _Offer(diagnosis, cure, evidence, cured, settled=False)
    rows = "validation" if "validation" in run.problem.parts else "held-out"
    loss = f"{rows} loss" if diagnosis.held_out else "loss"
    other = f"against {number(otherwise)}" if otherwise < math.inf else "and it did not diverge"
    trial = f"In a trial of {count(taken, 'step')}, the" if taken else "The"
    evidence = f"{trial} {loss} came to {number(scores[-1])}, {other}."
    offer = _Offer(diagnosis, cure, evidence, cured, run.status == "converged")
    return None if (yield from _falls_behind(run, first, untreated, present)) else offer


class _Search:
    """The search for the first cure that helps, from the most urgent diagnosis on."""

    def __init__(self, playground: Playground, notes: list[Note]) -> None:
        self.diagnoses = [note for note in notes if isinstance(note, Diagnosis)]
        self.ailing = bool(self.diagnoses)
        if playground.detail == "full" and (suspicion := poor_fit(playground.run)):
            self.diagnoses.append(suspicion)
        self.offer: _Offer | None = None
        self.share = 0.0
        """How much of its budget it has spent."""
        self._playground, self._going = playground, self._slices(playground)

    def slices(self) -> Iterator[None]:
        """From where it stands; or from the start, once one of them has been cut short."""
        try:
            for _ in self._going:
                yield
        except Stopped:
            self.share, self._going = 0.0, self._slices(self._playground)
            raise

    def _slices(self, playground: Playground) -> Iterator[None]:
        if not self.diagnoses:
            return
        untreated = playground.copy().run
        for diagnosis in self.diagnoses:
            best, misses = None, 0
            for cure in diagnosis.candidates():
                if not cure:
                    yield
                    continue
                climbing = not best or (best.cure.rung and cure.rung and not best.settled)
                if not climbing or misses == _MOST_MISSES:
                    break
                if self.share >= 1 and cure.trains:
                    continue
                trial = _trial(playground, diagnosis, cure, untreated)
                try:
                    while True:
                        self.share += next(trial) / _SEARCH_WORK
                        yield
                except StopIteration as end:
                    offer: _Offer | None = end.value
                if offer and (not best or offer.score < best.score):
                    best, misses = offer, 0
                elif best:
                    misses += 1
            if best or self.share >= 1:
                self.offer = best
                return

    def applied_to(self, notes: list[Note]) -> list[Note]:
        offer = self.offer
        if offer and offer.diagnosis not in notes:  # the suspicion, which is now proved
            notes = [offer.diagnosis, *notes]
        return [
            Note(note.kind, f"{note.text} {offer.cure.advice}", offer.cure.commands)
            if offer and note == offer.diagnosis
            else Note(note.kind, note.text)
            for note in notes
        ]


def _search(playground: Playground) -> _Search:
    notes = present_notes(playground)
    key = playground.cache_key, playground.locked, notes
    return playground.cached("cures", key, lambda: _Search(playground, notes))


def _finished(playground: Playground) -> _Search:
    search = _search(playground)
    for _ in search.slices():
        go_on(min(search.share, 1))
    return search


def notes_with_cure(playground: Playground) -> list[Note]:
    """The diagnoses. The most urgent one that a cure helps with ends with that cure."""
    return _finished(playground).applied_to(present_notes(playground))


def notes_so_far(playground: Playground) -> list[Note]:
    """The same for a frame, which cannot wait. Cures are tried between keys, and not in play."""
    run, problem, background = playground.run, playground.problem, playground.background
    heavy = problem.whole_work > _HEAVY
    if playground.playing:
        if not heavy:
            return present_notes(playground)
        stretch = run.state.step // (5 * problem.whole_work // problem.work)
        key = run, stretch, tuple(run.legs), bool(run.failure)
        return playground.cached("notes in play", key, lambda: present_notes(playground))

    diagnose = partial(present_notes, playground)
    if heavy and background.result("diagnoses", playground.cache_key, diagnose) is None:
        return []
    search = _search(playground)
    if search.diagnoses:
        background.want("cures", search, search.slices)
    return search.applied_to(present_notes(playground))


def cure(playground: Playground, text: str) -> None:
    """Apply the cure that is on offer."""
    if text:
        raise InputError("cure takes nothing after it.")
    if playground.detail != "full":
        raise InputError("the cures are off on this page.")
    search = _finished(playground)
    if not (offer := search.offer):
        tried = "none of the cures that were tried helps here."
        raise InputError(tried if search.ailing else "there is nothing to cure here.")
    before = playground.run
    for line in offer.cure.commands:
        carry_out(playground, line)
    done = f"Done: {offer.cure.advice[0].lower()}{offer.cure.advice[1:]} {offer.evidence}"
    playground.message = done if playground.run is before else f"{done} U undoes it."
