"""Whose seat is whose: listing, releasing, renaming, merging and removing."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.storage import set_aside, write_atomically
from backprop_tui.text import count, printable
from backprop_tui.workshop.saved_work import merge_folders
from backprop_tui.workshop.server.challenges import enter
from backprop_tui.workshop.server.class_list import Listed
from backprop_tui.workshop.server.credentials import NAME_FORM, fold, is_name
from backprop_tui.workshop.server.register import Learner, Register
from backprop_tui.workshop.server.room import Room
from backprop_tui.workshop.server.tables import results_csv


def enrol(room: Room, listed: Sequence[Listed], notes: Sequence[str] = ()) -> str:
    """Says what was done. Those that are here already keep their code and work."""
    learners = room.register.learners
    new = [each for each in listed if fold(each.name) not in learners]
    if len(learners) + len(new) > room.limits.names:
        raise InputError(f"A room remembers at most {room.limits.names:,} names.")
    for each in new:
        learners[fold(each.name)] = Learner(name=each.name, arrived=False, owed="class")
    for each in listed:
        learners[fold(each.name)].details = each.details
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


async def release(room: Room, name: str) -> None:
    """Whoever next gives the passcode under this name gets its work, and a new code."""
    async with _alone_with(room, name):
        room.look_up(name).code = ""
        await room.vacate(name, "The lecturer has released your name. Your work is kept.")


async def remove(room: Room, name: str) -> None:
    """Forget a learner. Their work and results are set aside in the state folder."""
    async with _alone_with(room, name):
        room.look_up(name).code = ""
        await room.vacate(name, "The lecturer has removed your seat.")
        _set_aside(room, name, "removed")
        _readdress(room.register, fold(name), None)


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


async def rename(room: Room, name: str, new: str) -> None:
    """The code and the work stay. A listed name that nobody has claimed is free to take."""
    if not is_name(new):
        raise InputError(f"{printable(new[:40])} cannot be a name. {NAME_FORM}")
    async with _alone_with(room, name, new):
        learner, other = room.look_up(name), room.learner(new)
        if other and other is not learner and other.arrived:
            raise InputError(f"{other.name} has a seat. If it is the same learner's, merge them.")
        await room.vacate(name, f"The lecturer has renamed your seat. Your name is now {new}.")
        folder, target = room.state.seat(name), room.state.seat(new)
        if folder != target and target.exists():
            set_aside(target, "replaced")
        if folder.exists():
            folder.rename(target)
        learners = room.register.learners
        learners[fold(new)] = learners.pop(fold(name))
        learner.name, learner.details = new, learner.details | (other.details if other else {})
        _readdress(room.register, fold(name), fold(new))


async def merge(room: Room, name: str, into: str) -> None:
    """One learner's second seat. Their answers count in the order in which they were given."""
    if not room.look_up(into).arrived:
        await rename(room, name, room.look_up(into).name)
        return
    async with _alone_with(room, name, into):
        learner, kept = room.look_up(name), room.look_up(into)
        if learner is kept:
            raise InputError("Name two different seats.")
        learner.code = ""
        for each in (name, into):
            await room.vacate(each, f"The lecturer has merged your seats. Join as {kept.name}.")
        merge_folders(room.state.seat(name), room.state.seat(into))
        _set_aside(room, name, "merged")
        _add_up(room.register, learner, kept)
        _readdress(room.register, fold(name), fold(into))


def _add_up(register: Register, learner: Learner, kept: Learner) -> None:
    for response in learner.responses:
        kept.add(response, register.tries(response.first.lesson, response.first.question))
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
    kept.details = learner.details | kept.details
