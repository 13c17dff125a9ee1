"""What the room remembers across restarts."""

import re
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from backprop_tui.course.lesson import Lesson
from backprop_tui.workshop.messages import LONGEST_ANSWER, Answer, Destination, GoToLesson, Report
from backprop_tui.workshop.server.credentials import bare, fold, new_passcode
from backprop_tui.workshop.server.known_pages import KnownPage

FORMAT = 3
_MOST_WRONG = 10
_MOST_MESSAGES = 20


class Question(Struct, frozen=True, omit_defaults=True):
    ask: str = ""
    points: float | None = None
    """None where no answer is wrong."""
    tries: int | None = None
    """How many count. Only a test has a limit."""
    title: str = ""
    """Where it is no longer the key."""
    removed: bool = False
    """Its page has gone, so it counts only for those who had answered it."""


class Outline(Struct, frozen=True):
    """What marking needs of a lesson. It stays when the lesson leaves the course."""

    questions: dict[str, Question]
    test: bool = False
    file: str = ""


def outline_of(lesson: Lesson) -> Outline:
    questions = {
        page.key: Question(
            page.ask,
            lesson.points_for(page),
            lesson.tries_for(page),
            "" if page.title == page.key else page.title,
        )
        for page in lesson.pages
        if page.task
        not in (None, "engine", "review")  # no seat runs code, and a review is practice
    }
    return Outline(questions, lesson.test, str(lesson.path))


class Response(Struct, frozen=True):
    """One learner's tries at one question."""

    first: Answer
    last: Answer
    tries: int = 1
    wrong: tuple[str, ...] = ()
    """The latest few that were."""
    each: tuple[Answer, ...] = ()
    """In a test, every try that counts."""

    @property
    def place(self) -> tuple[str, str]:
        return self.first.place

    def earns(self, most: int | None) -> bool:
        """In a test, a right answer within the tries does; in a lesson, a right first one."""
        return any(each.correct for each in (self.in_order[:most] if most else [self.first]))

    def followed_by(self, later: "Response", most: int | None) -> "Response":
        """The solution earns no mark by being copied, and costs none by being read afterwards."""
        copied = self.last.gave_up and later.last.correct is not None
        reviewed = later.last.gave_up and self.last.correct is not False
        graded = most is not None and later.last.correct is not None
        if copied or reviewed or (graded and (self.last.correct or self.tries >= (most or 0))):
            return self
        wrong = (*self.wrong, *later.wrong)[-_MOST_WRONG:]
        tries, each = self.tries + later.tries, (*self.each, *later.each)
        return Response(self.first, replace(later.last, asked=""), tries, wrong, each)

    @property
    def in_order(self) -> tuple[Answer, ...]:
        """A test's tries. Where they were not all kept, those between were wrong."""
        if len(self.each) == self.tries:
            return self.each
        between = (replace(self.first, text=text) for text in self.wrong[1 : self.tries - 1])
        return (self.first, *between, replace(self.last, asked=self.first.asked))[: self.tries]


class Effort(Struct, omit_defaults=True):
    """What went into one question."""

    seconds: float = 0
    hints: int = 0


class Entry(Struct, frozen=True):
    """A learner's best in a challenge."""

    loss: float
    settings: str
    tries: int = 1


class Learner(Struct, kw_only=True):
    name: str
    code: str = ""
    """Empty while the passcode claims the name: it was released, or only listed so far."""
    report: Report = field(default_factory=Report)
    responses: list[Response] = []
    drafts: list[Answer] = []
    """What they had typed in tests, and not handed in."""
    efforts: dict[str, dict[str, Effort]] = {}
    """By lesson and question."""
    details: dict[str, str] = {}
    """Their row of the class list."""
    aliases: list[str] = []
    """What else the class list calls them, as `bare` writes it. Empty if they are not on it."""
    former: dict[str, str] = {}
    """The folded names that now lead to this seat, with any code that went with them."""
    arrived: bool = True
    owed: Destination | Literal["class"] | None = None
    """Where they were sent while they were away."""
    closed: list[int] = []
    """The messages that they have read."""
    votes: dict[int, dict[int, str]] = {}
    """By poll and round."""
    entries: dict[int, Entry] = {}
    """By challenge."""

    def record(self, answer: Answer, most: int | None = None) -> None:
        """Only the first `most` tries count."""
        names = ("lesson", "question", "text", "asked")
        answer = replace(answer, **{name: getattr(answer, name)[:LONGEST_ANSWER] for name in names})
        wrong = (answer.text,) if answer.correct is False else ()
        self.add(
            Response(answer, replace(answer, asked=""), 1, wrong, (answer,) * bool(most)), most
        )

    def add(self, response: Response, most: int | None) -> None:
        if known := self.response(*response.place):
            earlier, later = sorted((known, response), key=lambda each: each.first.at)
            self.responses[self.responses.index(known)] = earlier.followed_by(later, most)
        else:
            self.responses.append(response)

    def response(self, lesson: str, question: str) -> Response | None:
        return next((each for each in self.responses if each.place == (lesson, question)), None)

    def effort(self, lesson: str, question: str) -> Effort:
        return self.efforts.setdefault(lesson, {}).setdefault(question, Effort())


class Message(Struct):
    number: int
    text: str
    to: str = ""
    """A folded name, or nothing for everyone."""


class Poll(Struct):
    question: str
    options: tuple[str, ...] = ()
    """With none, the answer is typed."""
    right: str | None = None
    round: int = 0
    shown: Literal["nothing", "spread", "answer"] = "nothing"
    ended: bool = False


class Challenge(Struct):
    scenario: str
    steps: int
    rate_only: bool = False
    ended: bool = False


class Register(Struct, kw_only=True):
    format: int = FORMAT
    passcode: str = field(default_factory=new_passcode)
    """The generated one. A passcode of the lecturer's own is never stored."""
    door_open: bool = True
    learners: dict[str, Learner] = {}
    """By folded name."""
    destination: Destination | None = None
    """Where the class was last sent."""
    messages: list[Message] = []
    messages_sent: int = 0
    polls: list[Poll] = []
    challenges: list[Challenge] = []
    lessons: dict[str, Outline] = {}
    """Those that were set or answered."""
    open_tests: dict[str, list[str]] = {}
    """For each, the folded names of those who may take it. An empty one means everyone."""

    pages: dict[str, list[KnownPage]] = {}
    """Of each lesson that has been served."""
    naming: str = ""
    """What the class list has learners join under, such as `your username`."""

    @property
    def open_poll(self) -> Poll | None:
        return next((poll for poll in self.polls[-1:] if not poll.ended), None)

    @property
    def open_challenge(self) -> Challenge | None:
        return next((each for each in self.challenges[-1:] if not each.ended), None)

    def tests_of(self, key: str) -> tuple[str, ...]:
        """Those that are open to the learner of this folded name."""
        return tuple(name for name, who in self.open_tests.items() if not who or key in who)

    def question(self, lesson: str, key: str) -> Question:
        return self.lessons.get(lesson, Outline({})).questions.get(key, Question())

    def tries(self, lesson: str, question: str) -> int | None:
        return self.question(lesson, question).tries

    def handed_in(self, learner: Learner) -> Learner:
        """With each draft as a last try, where one is left, in the tests that are over for them.

        The drafts are kept apart, so that a test that is opened again has cost nobody a try.
        """
        for draft in learner.drafts:
            over = draft.lesson not in self.tests_of(fold(learner.name))
            if over and draft.question in self.lessons.get(draft.lesson, Outline({})).questions:
                known = learner.response(*draft.place)
                last = replace(draft, at=max(draft.at, known.last.at if known else 0))
                learner = replace(learner, responses=list(learner.responses))
                learner.record(last, self.tries(*draft.place))
        return learner

    def called(self, name: str) -> Learner | None:
        """By their name, one that they had, or one that the class list has for them alone."""
        key, learners = fold(name), self.learners.values()
        if learner := self.learners.get(key):
            return learner
        alias = bare(name)
        found = [x for x in learners if key in x.former] or [
            x for x in learners if alias in x.aliases
        ]
        return found[0] if len(found) == 1 else None

    def is_unlisted(self, learner: Learner) -> bool:
        return bool(self.naming) and learner.arrived and not (learner.aliases or learner.details)

    def post(self, text: str, to: str) -> None:
        self.messages_sent += 1
        self.messages.append(Message(self.messages_sent, text, to))
        for old in [message for message in self.messages if message.to == to][:-_MOST_MESSAGES]:
            self.messages.remove(old)

    def end_test(self, name: str) -> None:
        del self.open_tests[name]
        if isinstance(self.destination, GoToLesson) and self.destination.name == name:
            self.destination = None
        for learner in self.learners.values():
            if isinstance(learner.owed, GoToLesson) and learner.owed.name == name:
                learner.owed = None


def upgraded(register: Register) -> Register:
    """Format 1 put `p.3` before a title, so a page that had moved was two questions."""
    for learner in register.learners.values() if register.format == 1 else ():
        joined: dict[tuple[str, str], Response] = {}
        for each in learner.responses:
            title = re.sub(r"^p\.\d+ ", "", each.first.question)
            first, last = (replace(answer, question=title) for answer in (each.first, each.last))
            earlier = joined.get((first.lesson, title), Response(first, last, 0))
            joined[first.lesson, title] = Response(earlier.first, last, earlier.tries + each.tries)
        learner.responses = list(joined.values())
    for learner in register.learners.values() if register.format < 3 else ():
        for index, each in enumerate(learner.responses):
            wrong = dict.fromkeys(a.text for a in (each.first, each.last) if a.correct is False)
            learner.responses[index] = replace(each, wrong=tuple(wrong))
    return replace(register, format=FORMAT)
