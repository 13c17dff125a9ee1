"""A lesson as it is written in a TOML file, and a course as a folder of them."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, TypeAlias, get_args

from msgspec import Meta, Struct

from backprop_tui.course.drawn_numbers import Range, range_fault
from backprop_tui.errors import InputError, suggest
from backprop_tui.playground.locks import LOCKS
from backprop_tui.scenario.files import anchored, name_optimizer, read
from backprop_tui.scenario.format import FORMAT as SCENARIO_FORMAT
from backprop_tui.scenario.format import Pane, Scenario
from backprop_tui.scenario.library import FOLDER, locate
from backprop_tui.scenario.typed_toml import convert, parse_toml, read_text

FORMAT = 1
BUILT_IN = FOLDER / "lessons"

Task: TypeAlias = Literal[
    "goal", "options", "answer", "model", "predict", "write", "engine", "review"
]
_TASKS: tuple[Task, ...] = get_args(Task)
Stage: TypeAlias = Literal[
    "add", "multiply", "edge", "order", "backward", "tanh", "power", "neuron", "step", "train"
]
STAGES: tuple[Stage, ...] = get_args(Stage)
"""Of the learner's own autograd engine."""
_TRIED: tuple[Task, ...] = ("options", "answer", "write")
"""The tasks in which an answer is handed in, and may be wrong."""
_Tries: TypeAlias = Annotated[int, Meta(ge=1, le=100)]
_NEEDS = {
    "slips": "answer", "near": "goal", "lines": "write", "starter": "write", "such_that": "draw",
}  # fmt: skip


class Option(Struct, frozen=True):
    text: str
    why: str
    correct: bool = False


class Slip(Struct, frozen=True):
    """A wrong number, and what leads to it."""

    answer: str | float
    why: str


class Near(Struct, frozen=True):
    """A near miss of a goal: all of `when` hold."""

    when: Annotated[tuple[str, ...], Meta(min_length=1)]
    why: str


class Page(Struct, frozen=True):
    """One idea. It always opens on a fresh run of its scenario, after the commands `setup`."""

    title: Annotated[str, Meta(min_length=1)]
    text: str = ""
    scenario: str | Scenario | None = None
    """A name, a path or a table. Without it, that of the page before."""
    draw: dict[str, Range] = {}
    such_that: tuple[str, ...] = ()
    """The numbers are drawn again until these hold."""
    setup: tuple[str, ...] = ()
    shows: tuple[str, ...] = ()
    """What the prose says of the panes, as comparisons that `check` proves."""
    then: tuple[str, ...] = ()
    """What the prose invites once the task is done. `check` does that before `shows_after`."""
    shows_after: tuple[str, ...] = ()
    focus: Pane | None = None
    lock: tuple[str, ...] | None = None
    hide: bool | None = None
    """Whether the gradient is hidden until the question is answered. A test hides it unasked."""
    notes: Literal["none", "brief", "full"] = "brief"
    """How much of a diagnosis shows. Its cure would often give the task away."""
    ask: str = ""
    goal: tuple[str, ...] = ()
    solution: tuple[str, ...] = ()
    near: tuple[Near, ...] = ()
    options: Annotated[tuple[Option, ...], Meta(max_length=5)] = ()
    answer: str | float | None = None
    tolerance: Annotated[float, Meta(ge=0, le=1e300)] | None = None
    slips: tuple[Slip, ...] = ()
    model: str = ""
    predict: bool | Literal["whole"] = False
    write: tuple[str, ...] = ()
    lines: str = ""
    """The solution of `write`."""
    starter: str = ""
    engine: Stage | None = None
    review: Annotated[int, Meta(ge=0, le=50)] = 0
    """How many questions a round has."""
    hints: tuple[str, ...] = ()
    explain: str = ""
    points: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    tries: _Tries | None = None

    @property
    def key(self) -> str:
        """What progress, answers and drawn numbers are kept under."""
        return self.title

    @property
    def tasks(self) -> list[Task]:
        given = {task: getattr(self, task) for task in _TASKS} | {"answer": self.answer is not None}
        return [task for task in _TASKS if given[task]]

    @property
    def task(self) -> Task | None:
        """What the page has the learner do, named by the key that sets it."""
        return next(iter(self.tasks), None)


class Retitled(Page, frozen=True):
    """A page that a workshop first knew by another title."""

    former: str = ""

    @property
    def key(self) -> str:
        return self.former


class _Written(Struct, frozen=True):
    title: Annotated[str, Meta(min_length=1)]
    page: Annotated[tuple[Page, ...], Meta(min_length=1)]
    part: str = ""
    test: bool = False
    tries: _Tries | None = None
    rules: bool | None = None


class Lesson(Struct, frozen=True, dict=True):
    path: Path
    title: str
    part: str
    pages: tuple[Page, ...]
    test: bool = False
    tries: int = 1
    """In a test, at each page that does not say."""
    rules: bool = True
    """Whether the sheet of rules can be opened."""

    @property
    def name(self) -> str:
        """The file's name. A number before it only sets the order."""
        return re.sub(r"^\d+-(?=.)", "", self.path.stem)

    @cached_property
    def key(self) -> str:
        """What progress is kept under. A lecturer's `loss` is not the built-in one."""
        folder = self.path.resolve().parent
        return self.name if folder == BUILT_IN else f"{folder.name}/{self.name}"

    def points_for(self, page: Page) -> float | None:
        """None where no answer is wrong."""
        return None if page.task in (None, "model") else 1 if page.points is None else page.points

    def tries_for(self, page: Page) -> int | None:
        """None where there is no limit."""
        return (page.tries or self.tries) if self.test and page.task in _TRIED else None

    def index_of(self, key: str) -> int | None:
        return next((k for k, page in enumerate(self.pages) if page.key == key), None)

    def source(self, index: int) -> str | Scenario:
        """A page's scenario as it is written, there or on an earlier page."""
        return next(page.scenario for page in self.pages[index::-1] if page.scenario)

    def scenario(self, index: int) -> Scenario:
        if isinstance(source := self.source(index), str):
            return read(locate(source, self.path.parent))
        return anchored(source, self.path.parent)


def _fault(page: Page) -> str | None:
    """The key at fault and what is wrong with it, beyond its type."""
    if len(page.tasks) > 1:
        return f"{page.tasks[1]}: a page has one task, and this one also has {page.task}."
    if page.review:
        extra = [
            key for key in page.__struct_fields__ if key not in ("title", "review", "scenario")
        ]
        given = next((key for key in extra if getattr(page, key) != getattr(Page("."), key)), None)
        return given and f"{given}: a review has the words of the pages that it draws from."
    if page.engine and (page.draw or page.setup):
        return "engine: it brings its own graphs, so the page takes no draw or setup."
    if page.task and not page.ask:
        return "ask: missing. Say what the learner is to do."
    if page.ask and not page.task:
        return f"ask: nothing checks it. Add one of: {', '.join(_TASKS)}."
    if bool(page.goal) != bool(page.solution):
        return "solution: a goal needs the commands that meet it, and only a goal has them."
    if page.options and (len(page.options) < 2 or sum(o.correct for o in page.options) != 1):
        return "options: give two or more, and mark exactly one with correct = true."
    if len({option.text for option in page.options}) < len(page.options):
        return "options: two of them have the same text."
    if page.tolerance is not None and page.task != "answer":
        return "tolerance: only a page with an answer has one."
    if page.write and not page.lines.strip():
        return "lines: missing. Give the backward pass that solves the task."
    for key, needed in _NEEDS.items():
        if getattr(page, key) and not (needed in page.tasks or getattr(page, needed)):
            return f"{key}: it has no effect on a page without {needed}."
    for name, span in page.draw.items():
        if fault := range_fault(span) if name.isidentifier() else "it is not a name.":
            return f"draw.{name:.40}: {fault}"
    if page.hints and page.task in (None, "predict"):
        return "hints: they would never show. Predict mode has its own, and prose needs none."
    if page.explain and page.task in (None, "model"):
        return "explain: it would never show. Move it to the page's text or model."
    if not page.text and not page.ask:
        return "text: missing."
    for lock in page.lock or ():
        if lock not in LOCKS:
            return f"lock: there is no lock {lock!r}. {suggest(lock, LOCKS)}"
    return None


def _marking_fault(page: Page, test: bool) -> str | None:
    if test and page.task not in (None, "goal", "model", *_TRIED):
        return f"{page.task}: it shows answers as it goes, so a test cannot have it."
    if page.points is not None and page.task in (None, "model"):
        return "points: nothing on this page is graded."
    if page.tries and not (test and page.task in _TRIED):
        return f"tries: only a test limits them, on a page with one of: {', '.join(_TRIED)}."
    return None


def _excuse_reasons(page: dict[str, object]) -> None:
    """A test shows no `why`, and so needs none."""
    for entries in (page.get("options"), page.get("slips")):
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict):
                entry.setdefault("why", "")


def _lesson(path: Path, tables: dict[str, object]) -> Lesson:
    pages = tables.get("page")
    for table in pages if isinstance(pages, list) else ():
        if isinstance(table, dict) and isinstance(table.get("scenario"), dict):
            name_optimizer(table["scenario"])
        if isinstance(table, dict) and tables.get("test") is True:
            _excuse_reasons(table)
    written = convert(tables, _Written, str(path))
    if not written.page[0].scenario:
        raise InputError(f'{path}: page[1].scenario: missing. Name one, such as "bowl".')
    if written.tries and not written.test:
        raise InputError(f"{path}: tries: only a test limits them. Add test = true.")
    if written.rules is not None and not written.test:
        raise InputError(f"{path}: rules: only a test closes them. Add test = true.")
    titles: set[str] = set()
    for place, page in enumerate(written.page, 1):
        again = "title: an earlier page has the same one." if page.title in titles else None
        if fault := again or _fault(page) or _marking_fault(page, written.test):
            raise InputError(f"{path}: page[{place}].{fault}")
        titles.add(page.title)
    tries, rules = written.tries or 1, bool(written.rules) or not written.test
    return Lesson(path, written.title, written.part, written.page, written.test, tries, rules)


def read_if_lesson(path: Path) -> Lesson | None:
    """A folder of lessons also holds their scenarios. A lesson is what has pages."""
    tables, version = parse_toml(read_text(path), str(path), max(FORMAT, SCENARIO_FORMAT))
    if not {"page", "pages"} & set(map(str.lower, tables)):
        return None
    if version and version > FORMAT:
        raise InputError(f"{path}: a lesson of format {version} needs a newer backprop-tui.")
    return _lesson(path, tables)


def toml_files(folder: Path) -> list[Path]:
    """In the order that people number them: 2 before 10."""
    found = [path for path in folder.iterdir() if path.suffix.lower() == ".toml"]
    visible = [path for path in found if not path.name.startswith(".")]
    return sorted(visible, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(9), path.name))


def read_course(path: Path = BUILT_IN) -> list[Lesson]:
    """The lessons of a folder, or the one lesson of a file."""
    try:
        files = toml_files(path) if path.is_dir() else [path]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    lessons: dict[str, Lesson] = {}
    for lesson in filter(None, map(read_if_lesson, files)):
        if lessons.setdefault(lesson.name, lesson) is not lesson:
            raise InputError(f"{lesson.path}: another lesson here is also called {lesson.name}.")
    if not lessons:
        raise InputError(f"{path}: there is no lesson here. A lesson has [[page]] tables.")
    return list(lessons.values())


def find(lessons: list[Lesson], word: str) -> Lesson:
    """By name, or by number from 1."""
    named = {lesson.name.lower(): lesson for lesson in lessons}
    numbered = {str(place): lesson for place, lesson in enumerate(lessons, 1)}
    if lesson := named.get(word.lower()) or numbered.get(word.lstrip("0")):
        return lesson
    raise InputError(f"there is no lesson {word[:60]!r}. {suggest(word, named)}")
