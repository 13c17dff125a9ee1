"""The room as one seat has it: what the server last said, and what the learner did about it."""

from backprop_tui.errors import InputError
from backprop_tui.views.canvas import Canvas
from backprop_tui.workshop.messages import (
    LONGEST_VOTE,
    Notice,
    NoticeClosed,
    PollCard,
    Situation,
    Vote,
)
from backprop_tui.workshop.seat.banners import banner, poll_card
from backprop_tui.workshop.seat.link import Link


class Classroom:
    """A key takes effect here at once, without waiting to hear it back from the server."""

    def __init__(self, link: Link, situation: Situation) -> None:
        self._link, self.situation = link, situation
        self.hand = self.following = False
        self.picture: Canvas | None = None
        """The lecturer's screen."""
        self.joined = 0
        """The latest broadcast that this seat was drawn into. It can leave, and is left alone."""
        self._closed: set[int] = set()
        self._covered: set[int] = set()
        """The notices that are older than a message of the seat's own."""
        self._vote: Vote | None = None
        self._hidden: object = None

    @property
    def notices(self) -> list[Notice]:
        return [notice for notice in self.situation.notices if notice.number not in self._closed]

    def cover_notices(self) -> None:
        self._covered = {notice.number for notice in self.notices}

    def _on_top(self, messages: list[str]) -> Notice | None:
        """None, where the last of the seat's own `messages` is."""
        shown = (n for n in reversed(self.notices) if not (messages and n.number in self._covered))
        return next(shown, None)

    def close_message(self, messages: list[str]) -> None:
        if notice := self._on_top(messages):
            self._closed.add(notice.number)
            self._link.send(NoticeClosed(notice.number))
        else:
            messages.pop()

    def toggle_hand(self) -> None:
        self.hand = not self.hand

    def follow(self, following: bool) -> None:
        self.following, self.picture = following, None

    @property
    def poll(self) -> PollCard | None:
        """Unless it is hidden. It shows again whenever the lecturer takes it a stage further."""
        return None if self._stage() == self._hidden else self.situation.poll

    def _stage(self) -> object:
        poll = self.situation.poll
        return poll and (poll.number, poll.round, poll.voting, poll.tallies)

    def hide_poll(self, hidden: bool) -> None:
        self._hidden = self._stage() if hidden else None

    def vote(self, asked: PollCard, text: str) -> None:
        poll = self.situation.poll
        if not (poll and poll.voting and (poll.number, poll.round) == (asked.number, asked.round)):
            raise InputError("the voting is over.")
        if not 0 < len(text) <= LONGEST_VOTE:
            raise InputError(f"an answer has 1 to {LONGEST_VOTE} characters.")
        self._vote = Vote(poll.number, poll.round, text)
        self._link.send(self._vote)

    def own_vote(self, poll: PollCard) -> str:
        vote = self._vote
        fresh = vote and poll.voting and (vote.poll, vote.round) == (poll.number, poll.round)
        return vote.text if vote and fresh else poll.own

    def badges(self) -> list[str]:
        shown = {"The lecturer is watching": self.situation.watched, "Your hand is up": self.hand}
        return [badge for badge, on in shown.items() if on]

    def strips(self, messages: list[str], width: int) -> list[Canvas]:
        """What lies above the panes. `messages` are the seat's own."""
        strips, paused = [], self.situation.paused
        if paused:
            strips.append(banner("The lecturer has paused the room.", "your work is kept", width))
        if waiting := len(messages) + len(self.notices):
            top, more = self._on_top(messages), f", {waiting - 1} more" * (waiting > 1)
            text = f"Lecturer{', to you' * top.private}: {top.text}" if top else messages[-1]
            strips.append(banner(text, f"esc closes{more}", width))
        if poll := self.poll:
            strips.append(poll_card(poll, self.own_vote(poll), width))
        return strips
