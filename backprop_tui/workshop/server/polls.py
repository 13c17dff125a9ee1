"""A question asked on the spot: how it is written, judged and counted."""

from collections import Counter

from backprop_tui.course.precision import as_kept, passes_in_lesson
from backprop_tui.errors import InputError
from backprop_tui.scenario.overrides import read_number
from backprop_tui.text import printable
from backprop_tui.workshop.messages import LONGEST_VOTE, Tally
from backprop_tui.workshop.server.register import Poll, Register
from backprop_tui.workshop.tallies import abridged

_MOST_OPTIONS = 6
_LONGEST_QUESTION, _LONGEST_OPTION = 200, 60


def read_poll(line: str) -> Poll:
    """Only a bar between spaces parts the options, so that |x| can be asked about."""
    question, *parts = (part.strip() for part in f"{printable(line)} ".split(" | "))
    options = tuple(part.removeprefix("*").strip() for part in parts)
    starred = [text for text, part in zip(options, parts, strict=True) if part.startswith("*")]
    if not 0 < len(question) <= _LONGEST_QUESTION:
        raise InputError(f"A question has 1 to {_LONGEST_QUESTION} characters.")
    if len(options) > _MOST_OPTIONS or not all(0 < len(o) <= _LONGEST_OPTION for o in options):
        raise InputError(
            f"Give at most {_MOST_OPTIONS} options, each of 1 to {_LONGEST_OPTION} characters."
        )
    if len(set(options)) < len(options):
        raise InputError("Two of the options are the same.")
    if len(starred) > 1:
        raise InputError("Mark only one option with *.")
    if len(options) == 1 and not starred:
        raise InputError("Give a second option, or put * before the answer that is to be typed.")
    return Poll(question, options if len(options) > 1 else (), next(iter(starred), None))


def _number(text: str) -> float | None:
    try:
        return read_number(text)
    except InputError:
        return None


def tidied(poll: Poll, text: str) -> str:
    """The form in which a vote is kept, so that 1/2 and .5 are one answer. Empty if it is none."""
    if poll.options:
        return text if text in poll.options else ""
    text = " ".join(printable(text[:LONGEST_VOTE]).split())
    return text.casefold() if (value := _number(text)) is None else as_kept(value)


def is_right(poll: Poll, vote: str) -> bool | None:
    """A typed number may be off by as much as in a lesson."""
    if poll.right is None or poll.options:
        return None if poll.right is None else vote == poll.right
    right, given = _number(poll.right), _number(vote)
    if right is None or given is None:
        return vote == tidied(poll, poll.right)
    return passes_in_lesson(right, given)


def _votes(register: Register) -> list[dict[int, str]]:
    """Each learner's in the latest poll, by round."""
    return [learner.votes.get(len(register.polls), {}) for learner in register.learners.values()]


def voters(register: Register) -> int:
    return sum(register.polls[-1].round in each for each in _votes(register))


def tallies(register: Register) -> tuple[Tally, ...]:
    """Of the latest poll, as much as has been revealed."""
    poll, votes = register.polls[-1], _votes(register)
    if poll.shown == "nothing":
        return ()
    rounds = [Counter(each[k] for each in votes if k in each) for k in range(poll.round + 1)]
    judged = poll.shown == "answer"
    texts = list(poll.options) or [text for text, _ in sum(rounds, Counter[str]()).most_common()]
    if judged and poll.right and not poll.options:
        right = tidied(poll, poll.right)
        texts = [right, *(text for text in texts if text != right)]
    found = [
        Tally(text, tuple(each[text] for each in rounds), is_right(poll, text) if judged else None)
        for text in texts
    ]
    return tuple(abridged(found))
