"""The lecturer's commands. The view's keys and the headless server's input both give these."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.errors import InputError, suggest
from backprop_tui.text import count, printable
from backprop_tui.workshop.lecturer import activities
from backprop_tui.workshop.lecturer.activities import as_lines
from backprop_tui.workshop.messages import Destination, GoToLesson, GoToScenario, LowerHand
from backprop_tui.workshop.pictures import canvas_of
from backprop_tui.workshop.server import enrolment, teaching
from backprop_tui.workshop.server.class_list import read_class_list
from backprop_tui.workshop.server.credentials import fold
from backprop_tui.workshop.server.register import Response
from backprop_tui.workshop.server.remarking import mark_reworded
from backprop_tui.workshop.server.room import Room

_GLANCE_SECONDS = 1.5


class Command(NamedTuple):
    usage: str
    """Its arguments follow its name, in brackets if optional. TEXT is the rest of the line."""
    about: str
    do: Callable[..., str | Awaitable[str]]


def _who(room: Room) -> str:
    rows = [
        f"{each.name:24} {each.status:9} {each.report.place}{'  (not listed)' * each.unlisted}"
        for each in room.roster()
    ]
    return as_lines(rows, "Nobody yet.")


def _code(room: Room, name: str) -> str:
    learner = room.look_up(name)
    return f"{learner.name}: {learner.code or 'no code; the passcode claims this name'}"


def wrong_answers(room: Room, name: str) -> list[Response]:
    """The latest first, under the titles that their pages have now."""

    def titled(response: Response) -> Response:
        first = response.first
        title = room.register.question(first.lesson, first.question).title or first.question
        return replace(response, first=replace(first, question=title))

    wrong = (titled(each) for each in room.look_up(name).responses[::-1] if each.wrong)
    return sorted(wrong, key=lambda each: -each.last.at)


async def _watch(room: Room, name: str) -> str:
    """For long enough that the learner can read that they are watched."""
    teaching.watch(room, name)
    try:
        for _ in range(5):
            await asyncio.sleep(_GLANCE_SECONDS if room.watched in room.seats else 0)
            if room.picture:
                break
        screen = str(canvas_of(room.picture)) if room.picture else f"{name} is away."
    finally:
        teaching.watch(room, "")
    wrong = wrong_answers(room, name)
    rows = [f"{r.first.lesson} · {r.first.question}: {', '.join(r.wrong)}" for r in wrong]
    return f"{screen}\n{as_lines(rows, 'No wrong answers.')}"


def _destination(room: Room, place: str) -> Destination:
    """`NAME` or `NAME PAGE`, after `lesson` or `scenario` where the two share a name."""
    catalog, (kind, _, rest) = room.catalog, place.partition(" ")
    kind, place = (kind, rest) if kind in ("lesson", "scenario") and rest else ("", place)
    name, page = place, ""
    if not (catalog.lesson(place) or place in catalog.scenarios) and " " in place:
        name, page = place.rsplit(" ", 1)
    lesson = catalog.lesson(name) if kind != "scenario" else None
    scenario = name in catalog.scenarios and kind != "lesson" and not page
    if lesson and scenario:
        raise InputError(f"{name} is both. Type: send lesson {name}, or: send scenario {name}.")
    if scenario:
        return GoToScenario(name)
    if not lesson:
        names = [*(each.name for each in catalog.lessons), *catalog.scenarios]
        raise InputError(f"No lesson or scenario is {printable(place)}. {suggest(name, names)}")
    titles = {"": ""} | {str(k): each.key for k, each in enumerate(lesson.pages, 1)}
    if page not in titles:
        raise InputError(f"{name} has pages 1 to {len(lesson.pages)}.")
    return GoToLesson(name, titles[page])


def _send(room: Room, text: str) -> str:
    to = re.fullmatch(r"(.+) to (\S+)", text)
    place, name = to.groups() if to else (text, "")
    sent = teaching.send(room, _destination(room, place), name)
    place = re.sub(r"^(lesson|scenario) ", "", place)
    if name:
        return f"Sent {name} to {place}." if sent else f"{name} goes to {place} on joining."
    return f"Sent {count(sent, 'learner')} to {place}. Others go there when they join."


def _remark(room: Room, place: str) -> str:
    name, _, page = place.rpartition(" ")
    if not name:
        raise InputError("Write it as: remark NAME PAGE, such as: remark quiz 4")
    where = _destination(room, f"lesson {name} {page}")
    assert isinstance(where, GoToLesson)
    lesson = room.catalog.lesson(where.name)
    if not lesson or (index := lesson.index_of(where.page)) is None:
        raise InputError(f"Say which page: remark {where.name} 1")
    return mark_reworded(room.register, room.state, lesson, index)


def _say(room: Room, text: str) -> str:
    return f"Told {count(teaching.say(room, text), 'learner')}. Others see it when they join."


def _lower(room: Room, name: str) -> str:
    if seat := room.seats.get(fold(room.look_up(name).name)):
        seat.send(LowerHand())
    return f"Lowered the hand of {name}."


def _tell(room: Room, name: str, text: str) -> str:
    told = teaching.say(room, text, name)
    _lower(room, name)
    return f"Told {name}." if told else f"{name} sees it on joining."


def _messages(room: Room) -> str:
    rows = [f"{m.number:3} to {m.to or 'everyone'}: {m.text}" for m in room.register.messages]
    return as_lines(rows, "No message stands.")


def _withdraw(room: Room, which: str = "") -> str:
    standing = room.register.messages
    chosen = [m for m in standing if which in ("all", str(m.number))] if which else standing[-1:]
    if not chosen:
        raise InputError("No such message stands. Type messages to list them.")
    room.register.messages = [each for each in standing if each not in chosen]
    return f"Withdrew {count(len(chosen), 'message')}."


async def _load_class(room: Room, file: str) -> str:
    listed, notes = await asyncio.to_thread(read_class_list, Path(file).expanduser())
    return enrolment.enrol(room, listed, notes)


def _pause(room: Room, paused: bool) -> str:
    room.paused = paused
    return "The room is paused." if paused else "The room goes on."


def _door(room: Room, is_open: bool) -> str:
    """A closed door stops new names. Those who have a seat, or are listed, can always join."""
    room.register.door_open = is_open
    return f"The door is {'open' if is_open else 'closed'}."


COMMANDS: Mapping[str, Command] = MappingProxyType({each.usage.split()[0]: each for each in (
    Command("send TEXT", "NAME [PAGE] [to LEARNER]: to a lesson, test, page or scenario", _send),
    Command("say TEXT", "A message to everyone", _say),
    Command("tell NAME TEXT", "A message to one learner", _tell),
    Command("messages", "Those that stand, with their numbers", _messages),
    Command("withdraw [NUMBER]", "The latest message, that one, or all", _withdraw),
    Command("pause", "Stop everyone's keys and play", partial(_pause, paused=True)),
    Command("resume", "Let them go on", partial(_pause, paused=False)),
    Command("ask TEXT", "QUESTION | one | *two: a vote, with a * before any right answer",
            activities.ask),
    Command("votes", "How many have voted, and what is revealed", activities.votes),
    Command("reveal", "The spread; a second time, the right answer", activities.reveal),
    Command("again", "A new vote on the same question", activities.vote_again),
    Command("challenge SCENARIO STEPS [rate]", "The lowest loss in so many steps",
            activities.challenge),
    Command("board", "The leaderboard", activities.board),
    Command("end TEXT", "question, challenge, or test [NAME]", activities.end),
    Command("remark TEXT", "NAME PAGE: mark a reworded question by its present key", _remark),
    Command("who", "The roster", _who),
    Command("watch NAME", "Their screen and their wrong answers", _watch),
    Command("lower NAME", "Their hand", _lower),
    Command("code NAME", "Their seat code", _code),
    Command("class TEXT", "FILE: load a class list", _load_class),
    Command("rename NAME NEW", "A seat", enrolment.rename),
    Command("merge NAME INTO", "One learner's two seats", enrolment.merge),
    Command("release NAME", "For the passcode to claim again", enrolment.release),
    Command("remove NAME", "And set the work aside", enrolment.remove),
    Command("close", "The door, to new names", partial(_door, is_open=False)),
    Command("open", "The door", partial(_door, is_open=True)),
)})  # fmt: skip


def written(command: Command) -> tuple[str, str]:
    """How it is typed, and what it does."""
    form, colon, about = command.about.partition(": ")
    if colon and command.usage.endswith("TEXT"):
        return command.usage.replace("TEXT", form), about.capitalize()
    return command.usage, command.about


async def obey(room: Room, line: str) -> str:
    """Carry out one command, and say what happened. Raises InputError."""
    name, _, rest = line.strip().partition(" ")
    if not (command := COMMANDS.get(name)):
        raise InputError(f"{printable(name[:40])} is no command. {suggest(name, COMMANDS)}")
    slots = command.usage.split()[1:]
    arguments = rest.split(maxsplit=len(slots) - 1 if slots[-1:] == ["TEXT"] else -1)
    if not sum(slot[0] != "[" for slot in slots) <= len(arguments) <= len(slots):
        raise InputError(f"Write it as: {written(command)[0]}")
    said = command.do(room, *arguments)
    said = said if isinstance(said, str) else await said
    room.changed()
    return said
