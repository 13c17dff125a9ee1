"""What the room adds to a learner's screen."""

from collections.abc import Sequence

from backprop_tui.text import count, number
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.narration import draw_keys
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.prose import wrap
from backprop_tui.workshop.messages import ChallengeCard, PollCard
from backprop_tui.workshop.tallies import draw_tallies

_KEY = Ink.ACTIVE + BOLD
_WIDEST = 110


def stacked(parts: Sequence[Canvas], width: int) -> Canvas:
    canvas, y = Canvas(width, sum(part.height for part in parts)), 0
    for part in parts:
        canvas.paste(part, 0, y)
        y += part.height
    return canvas


def _lines(spans: Sequence[Span], width: int, paper: int = Ink.PAPER) -> Canvas:
    lines = wrap(spans, min(width - 2, _WIDEST))
    canvas = Canvas(width, len(lines), paper)
    for y, line in enumerate(lines):
        canvas.write(1, y, line)
    return canvas


def banner(text: str, aside: str, width: int) -> Canvas:
    """In reverse, which needs no color."""
    after = f"({aside})".replace(" ", "\u00a0")
    return _lines([(text, Ink.PAPER + BOLD), (f"  {after}", Ink.PAPER)], width, Ink.ACTIVE)


def put_badges(canvas: Canvas, badges: Sequence[str]) -> None:
    """At the top right, where no dialog lies."""
    x = canvas.width
    for badge in badges:
        x -= len(badge) + 2
        canvas.put(x, 0, f" {badge} ", Ink.PAPER + BOLD, Ink.ACTIVE)
        x -= 1


def _heading(left: Sequence[Span], right: Sequence[Span], width: int) -> Canvas:
    canvas = Canvas(width, 1, Ink.PANEL)
    end = canvas.write(1, 0, left)
    canvas.write(max(end + 2, width - 1 - width_of(right)), 0, right)
    return canvas


def poll_card(poll: PollCard, own: str, width: int) -> Canvas:
    title = "The lecturer asks" if poll.voting else "How the room answered"
    again = f" · vote {poll.round + 1}" if poll.round else ""
    keys = f"1-{len(poll.options)}" if poll.options else "enter"
    how: list[Span] = [(keys, _KEY), (" changes it  " if own else " answers  ", Ink.DIM)]
    how = [*(how if poll.voting else ()), ("esc", _KEY), (" hides this", Ink.DIM)]
    parts = [
        _heading([(title, Ink.STRONG), (again, Ink.DIM)], how, width),
        _lines([("▸ ", Ink.PARAMETER + BOLD), (poll.question, Ink.PARAMETER)], width),
    ]
    if not poll.voting:
        bars = draw_tallies(poll.tallies, min(width - 2, _WIDEST), own)
        parts.append(Canvas(width, bars.height))
        parts[-1].paste(bars, 1, 0)
    elif poll.options:
        parts.append(rows := Canvas(width, len(poll.options)))
        for y, option in enumerate(poll.options):
            mark, ink = ("●", Ink.STRONG) if option == own else (" ", Ink.TEXT)
            rows.write(1, y, [(f"{mark} {y + 1}) ", _KEY), (shorten(option, width - 7), ink)])
    elif own:
        parts.append(_lines([("● ", _KEY), ("You: ", Ink.DIM), (own, Ink.STRONG)], width))
    return stacked(parts, width)


def challenge_card(card: ChallengeCard, width: int) -> Canvas:
    """One row, so that all three panes still fit in 24."""
    aim = f"lowest loss in {count(card.steps, 'step')}"
    standing: list[Span] = [("enter", _KEY), (" scores your settings", Ink.DIM)]
    if card.own is not None and card.best is not None:
        standing = [("you ", Ink.DIM), (number(card.own), Ink.STRONG)]
        standing.append((f"  #{card.rank} of {card.entrants}", Ink.GOOD))
        standing += [("  best ", Ink.DIM), number(card.best)] if card.rank > 1 else []
    return _heading([("Challenge: ", Ink.PARAMETER + BOLD), (aim, Ink.PARAMETER)], standing, width)


def followed(
    picture: Canvas | None, live: bool, keys: Sequence[tuple[str, str]], width: int, height: int
) -> Canvas:
    """The lecturer's screen, with the learner's own keys in place of its last row."""
    canvas = Canvas(width, height)
    if picture:
        shown = Canvas(picture.width, picture.height - 1)
        shown.paste(picture, 0, 0)
        spare = width - picture.width, height - picture.height
        canvas.paste(shown, max(0, spare[0] // 2), max(0, spare[1] // 2))
    label = " Following the lecturer " if live else " The lecturer stopped here "
    canvas.paste(draw_keys(keys, width - len(label), kept=0), len(label), height - 1)
    canvas.put(0, height - 1, label, Ink.PAPER + BOLD, Ink.ACTIVE)
    return canvas
