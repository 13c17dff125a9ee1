"""Whose seat is whose: listing, releasing, renaming, merging and removing."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from backprop_tui.course.progress import Try
from backprop_tui.errors import InputError
from backprop_tui.storage import set_aside, write_atomically
from backprop_tui.text import count, printable
from backprop_tui.workshop.messages import Answer
from backprop_tui.workshop.saved_work import merge_folders
from backprop_tui.workshop.server.challenges import enter
from backprop_tui.workshop.server.class_list import Listed
from backprop_tui.workshop.server.credentials import NAME_FORM, bare, fold, is_name
from backprop_tui.workshop.server.register import Learner, Register, Response
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.tables import results_csv


def _seats_of(register: Register, listed: Sequence[Listed]) -> dict[str, Learner]:
    """By listed name: also of those who joined under another that the list has for them alone."""
    learners, names = register.learners, {fold(each.name) for each in listed}
    others = [learner for key, learner in learners.items() if key not in names]
    former = {name: learner for learner in others for name in learner.former}
    unlisted = {bare(learner.name): learner for learner in others if not learner.aliases}
    uses = Counter(alias for each in listed for alias in each.aliases)
    seats = {}
    for each in listed:
        matches = (unlisted.get(alias) for alias in each.aliases if uses[alias] == 1)
        found = (learners.get(fold(each.name)), former.get(fold(each.name)), *matches)
        if learner := next(filter(None, found), None):
            seats[each.name] = learner
    return seats


def enrol(room: Room, listed: Sequence[Listed], notes: Sequence[str] = ()) -> str:
    """Says what was done. Those that are here already keep their code and work."""
    learners = room.register.learners
    seats = _seats_of(room.register, listed)
    new = [each for each in listed if each.name not in seats]
    if len(learners) + len(new) > room.limits.names:
        raise InputError(f"A room remembers at most {room.limits.names:,} names.")
    for each in new:
        seats[each.name] = Learner(name=each.name, arrived=False, owed="class")
        learners[fold(each.name)] = seats[each.name]
    for each in listed:
        learner, room.register.naming = seats[each.name], each.naming
        learner.details, learner.aliases = each.details, list(each.aliases)
        if fold(learner.name) != fold(each.name):
            learner.details = {"listed as": each.name} | each.details
            learner.former.setdefault(fold(each.name), "")
    room.changed()
    return " ".join([f"Listed {count(len(listed), 'learner')}, {len(new)} new.", *notes])


@asynccontextmanager
async def _alone_with(room: Room, *names: str) -> AsyncIterator[None]:
    """Nobody joins under these names meanwhile, and what is done is saved."""
    async with AsyncExitStack() as stack:
        for key in sorted(set(map(fold, names))):
            await stack.enter_async_context(room.turn(key))
        try:
            yield
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}.") from None
        finally:
            room.changed()
            await room.saver.save()


async def release(room: Room, name: str) -> str:
    """Whoever next gives the passcode under this name gets its work, and a new code."""
    async with _alone_with(room, name):
        room.look_up(name).code = ""
        await room.vacate(name, "The lecturer has released your name. Your work is kept.")
    return f"Released {name}. The passcode claims the name and its work."


async def remove(room: Room, name: str) -> str:
    """Forget a learner. Their work and results are set aside in the state folder."""
    async with _alone_with(room, name):
        room.look_up(name).code = ""
        await room.vacate(name, "The lecturer has removed your seat.")
        _set_aside(room, name, "removed")
        _readdress(room.register, fold(name), None)
    return f"Removed {name}."


def _set_aside(room: Room, name: str, reason: str) -> None:
    folder, key = room.state.seat(name), fold(name)
    alone = replace(room.register, learners={key: room.look_up(name)})
    write_atomically(folder / room.state.results.name, results_csv(alone))
    set_aside(folder, reason)
    del room.register.learners[key]


def _readdress(register: Register, old: str, new: str | None) -> None:
    """What was meant for one name goes to another, or to nobody."""
    register.messages = [each for each in register.messages if new or each.to != old]
    for message in register.messages:
        message.to = new if new and message.to == old else message.to
    for test, who in list(register.open_tests.items()):
        if old in who:
            who[:] = [key for key in who if key != old] + ([new] if new else [])
            if not who:
                del register.open_tests[test]


async def rename(room: Room, name: str, new: str) -> str:
    """The code and the work stay. A listed name that nobody has claimed is free to take."""
    if not is_name(new):
        raise InputError(f"{printable(new[:40])} cannot be a name. {NAME_FORM}")
    async with _alone_with(room, name, new):
        learner, other = room.look_up(name), room.learner(new)
        if other and other is not learner and other.arrived:
            raise InputError(f"{other.name} has a seat. If it is the same learner's, merge them.")
        await room.vacate(name, "The lecturer is renaming your seat.", (new, learner.code))
        folder, target = room.state.seat(name), room.state.seat(new)
        if folder != target and target.exists():
            set_aside(target, "replaced")
        if folder.exists():
            folder.rename(target)
        learners = room.register.learners
        learners[fold(new)] = learners.pop(fold(name))
        learner.name, learner.details = new, learner.details | (other.details if other else {})
        learner.aliases = other.aliases if other else learner.aliases
        learner.former |= {fold(name): ""} | (other.former if other else {})
        _readdress(room.register, fold(name), fold(new))
        if learner.arrived:
            room.register.post(f"Your seat is now called {new}. Its code is the same.", fold(new))
    return f"Renamed {name} to {new}."


async def merge(room: Room, name: str, into: str) -> str:
    """One learner's second seat. Their answers count in the order in which they were given."""
    if not room.look_up(into).arrived:
        return await rename(room, name, room.look_up(into).name)
    async with _alone_with(room, name, into):
        learner, kept = room.look_up(name), room.look_up(into)
        if learner is kept:
            raise InputError("Name two different seats.")
        old_code, learner.code = learner.code, ""
        then, both = (kept.name, kept.code), fold(into) in room.seats
        words = f"The lecturer has merged your seats. Carry on as {kept.name}, with its seat code."
        await room.vacate(name, words, None if both or not kept.code else then)
        await room.vacate(into, words, then)
        responses = _joined(room.register, learner, kept)
        tried = _tried(room.register, responses, kept)
        merge_folders(room.state.seat(name), room.state.seat(into), tried)
        _set_aside(room, name, "merged")
        kept.responses = responses
        kept.drafts = list({each.place: each for each in learner.drafts + kept.drafts}.values())
        kept.former |= learner.former | {fold(name): old_code}
        _add_up(learner, kept)
        _readdress(room.register, fold(name), fold(into))
        words = f"Your seat {learner.name} is now part of {kept.name}. Come back with its code."
        room.register.post(words, fold(into))
    return f"Merged {name} into {into}."


def _joined(register: Register, *learners: Learner) -> list[Response]:
    """A test's tries are counted again, one by one."""
    joined, tries = Learner(name=""), list[Answer]()
    for response in (each for learner in learners for each in learner.responses):
        if register.tries(*response.place):
            tries += response.in_order
        else:
            joined.add(response, None)
    for answer in sorted(tries, key=lambda each: each.at):
        joined.record(answer, register.tries(answer.lesson, answer.question))
    return joined.responses


def _tried(
    register: Register, responses: list[Response], kept: Learner
) -> dict[tuple[str, str], list[Try]]:
    """The tries that count, for the learner's pages to say what the gradebook does."""
    own = {answer for each in kept.responses for answer in each.in_order}

    def as_try(answer: Answer) -> Try:
        drawn = "{" in register.question(answer.lesson, answer.question).ask
        aside = " (on your other seat)" if drawn and answer not in own else ""
        return Try(answer.text + aside, bool(answer.correct))

    return {each.place: list(map(as_try, each.each)) for each in responses if each.each}


def _add_up(learner: Learner, kept: Learner) -> None:
    for lesson, efforts in learner.efforts.items():
        for question, effort in efforts.items():
            total = kept.effort(lesson, question)
            total.seconds += effort.seconds
            total.hints = max(total.hints, effort.hints)
    for number, votes in learner.votes.items():
        kept.votes[number] = votes | kept.votes.get(number, {})
    for number, entry in learner.entries.items():
        enter(kept, number, entry)
    done = dict.fromkeys((*kept.report.lessons_done, *learner.report.lessons_done))
    kept.report = replace(kept.report, lessons_done=tuple(done))
    kept.details, kept.aliases = learner.details | kept.details, kept.aliases or learner.aliases
