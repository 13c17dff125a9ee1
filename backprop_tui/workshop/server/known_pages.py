"""Which page of an edited lesson is which of those before, so that a new title loses nothing."""

from collections.abc import Callable, Sequence
from itertools import count
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import asdict, replace

from backprop_tui.course.lesson import Lesson, Retitled
from backprop_tui.storage import digest
from backprop_tui.workshop.versions import key_digest


class KnownPage(Struct, frozen=True, array_like=True):
    key: str
    """Its first title, under which everything is kept."""
    title: str
    task: str
    """A digest. A test's page was once stored with those of its setting and key after it."""
    words: str
    """A digest."""
    place: int
    """-1 once it has left the lesson."""
    answer_key: str = ""
    """A digest. Empty if it was stored before answers kept their page's version."""

    @property
    def gist(self) -> str:
        return self.task[:8]


_SAME: tuple[Callable[[KnownPage], object], ...] = (
    attrgetter("title", "gist", "words"),
    attrgetter("gist", "words"),  # before the title, since questions are numbered anew
    attrgetter("title"),
    attrgetter("place", "gist"),
    attrgetter("place", "words"),
)


def _described(lesson: Lesson, index: int) -> KnownPage:
    page = lesson.pages[index]
    task: list[object] = [page.task, [(option.text, option.correct) for option in page.options]]
    if page.task in ("answer", "goal", "write", "predict"):
        task += [lesson.source(index), page.setup, page.draw, page.goal, page.answer, page.write]
    digests = (digest(text.encode())[:8] for text in (repr(task), page.ask or page.text))
    return KnownPage("", page.title, next(digests), next(digests), index, key_digest(page))


def recognized(lesson: Lesson, known: Sequence[KnownPage]) -> tuple[Lesson, list[KnownPage]]:
    """The lesson with each page under the key that it had, and all that is known of it now."""
    pages, left = [_described(lesson, k) for k in range(len(lesson.pages))], list(known)
    for same in _SAME:
        for k, page in enumerate(pages):
            if not page.key and (old := next((x for x in left if same(x) == same(page)), None)):
                pages[k] = replace(page, key=old.key)
                left.remove(old)
    taken = {each.key for each in known}
    for k, page in enumerate(pages):
        if not page.key:
            keys = (f"{page.title} ({n})" if n > 1 else page.title for n in count(1))
            pages[k] = replace(page, key=next(key for key in keys if key not in taken))
            taken.add(pages[k].key)
    if any(each.key != each.title for each in pages):
        keyed = (
            Retitled(**asdict(page), former=each.key) if each.key != page.title else page
            for page, each in zip(lesson.pages, pages, strict=True)
        )
        lesson = replace(lesson, pages=tuple(keyed))
    return lesson, [*pages, *(replace(each, place=-1) for each in left)]
