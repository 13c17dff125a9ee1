"""What a seat tells the lecturer of its learner: where they are, and the hints that they take."""

import time

from backprop_tui.course.study import Study
from backprop_tui.course.tutor import Tutor
from backprop_tui.workshop.catalog import Catalog
from backprop_tui.workshop.messages import HintTaken, Report
from backprop_tui.workshop.seat.classroom import Classroom


class Reporter:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._page: object = None
        self._page_since = 0.0
        self._done: tuple[object, object, tuple[str, ...]] = None, None, ()
        """The record of progress and the course, and the lessons that are done by those."""
        self._hinted: dict[tuple[str, str], set[int]] = {}

    def hint_taken(self, tutor: Tutor, keys: str, shown_before: int) -> HintTaken | None:
        """By the action of these `keys`. In predict mode, each edge has one."""
        question = tutor.lesson.name, tutor.page.key
        if tutor.predictor and keys == "h":
            edges = self._hinted.setdefault(question, set())
            edges.add(tutor.predictor.edge)
            return HintTaken(*question, len(edges))
        fresh = shown_before < tutor.hints_shown <= len(tutor.hints)
        return HintTaken(*question, tutor.hints_shown) if fresh else None

    def report(
        self, course: Catalog, room: Classroom, working: bool, size: tuple[int, int]
    ) -> Report:
        study = self._study
        tutor, playground, record = study.tutor, study.playground, study.progress.record
        held = room.following or room.situation.paused
        if (page := (tutor and (tutor.lesson.name, tutor.index), held)) != self._page:
            self._page, self._page_since = page, time.monotonic()
        at_task = tutor if not (held or study.may_go_on()) else None
        if self._done[0] is not record or self._done[1] is not course:
            self._done = record, course, tuple(x.name for x in course.lessons if study.is_done(x))
        return Report(
            lesson=tutor.lesson.name if tutor else "",
            page=tutor.index + 1 if tutor else 0,
            question=tutor.page.key if tutor else "",
            scenario="practice" if study.practicing else playground.scenario.title[:100],
            step=playground.run.state.step,
            loss=float(playground.loss),
            diverged=bool(playground.run.failure),
            playing=playground.playing,
            working=working,
            seconds_without_progress=time.monotonic() - self._page_since if at_task else None,
            wrong_tries=at_task.wrong if at_task else 0,
            lessons_done=self._done[2],
            hand=room.hand,
            following=room.following,
            size=(size[0], size[1]),
        )
