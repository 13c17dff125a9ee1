"""The lecturer's screen, drawn on a canvas: the invitation, the tabs, and the keys."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.narration import draw_keys
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.prose import wrap
from backprop_tui.workshop.lecturer.panes import MARKS
from backprop_tui.workshop.server.hosting import LOOPBACK_HINT, Invitation
from backprop_tui.workshop.server.roster import RosterRow, Status

# Five rows of three pixels for each character.
_LARGE = {
    "0": "### #.# #.# #.# ###", "1": ".#. ##. .#. .#. ###", "2": "### ..# ### #.. ###",
    "3": "### ..# ### ..# ###", "4": "#.# #.# ### ..# ..#", "5": "### #.. ### ..# ###",
    "6": "### #.. ### #.# ###", "7": "### ..# ..# ..# ..#", "8": "### #.# ### #.# ###",
    "9": "### #.# ### ..# ###", "-": ". . # . .",
}  # fmt: skip


@dataclass(frozen=True)
class Overview:
    """All that the screen shows. No seat code is ever here."""

    invitation: Invitation
    roster: Sequence[RosterRow]
    seats: int
    door_open: bool
    keys: Sequence[Sequence[tuple[str, str]]]
    """Rows of keys, with what each does."""
    tabs: Sequence[str]
    tab: str
    body: Callable[[int, int], Canvas]
    """The tab's contents, at a width and a height."""
    flags: Sequence[str] = ()
    """What holds for the whole room, such as a pause."""
    projector: bool = False
    """Nobody's name is shown."""
    notice: Span = ""
    naming: str = ""
    """What the class list has learners join under."""


def draw(board: Overview, width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    _title(canvas, board)
    bottom = height - len(board.keys)
    for y, row in enumerate(board.keys, bottom):
        canvas.paste(draw_keys(row, width, kept=2 if y == height - 1 else 0), 0, y)
    if board.tab == "Invitation":
        canvas.paste(_poster(board.invitation, board.naming, width, bottom - 1), 0, 1)
        return canvas
    top = _invitation(canvas, board.invitation) + 1 if board.tab == "Roster" else 1
    _tabs(canvas, top, board)
    notice = draw_notice("" if board.projector else board.notice, width, (bottom - top) // 3)
    canvas.paste(board.body(width - 2, bottom - top - 1 - notice.height), 1, top + 1)
    canvas.paste(notice, 0, bottom - notice.height)
    canvas.mend()
    return canvas


def draw_notice(notice: Span, width: int, most: int, paper: int = Ink.PAPER) -> Canvas:
    """In one row or more. One that needs more than `most` says where to read it whole."""
    span = (notice, Ink.DIM) if isinstance(notice, str) else notice
    more = [("… ", Ink.DIM), ("l", Ink.ACTIVE + BOLD), (" shows all", Ink.DIM)]
    lines = wrap([span], width - 2, max(1, most), more)
    canvas = Canvas(width, max(1, len(lines)), paper)
    for y, line in enumerate(lines):
        canvas.write(1, y, line)
    return canvas


def _title(canvas: Canvas, board: Overview) -> None:
    canvas.put(0, 0, " " * canvas.width, paper=Ink.PANEL)
    x = canvas.write(1, 0, [("backprop-tui", Ink.STRONG), (" workshop", Ink.DIM)])
    present = sum(row.present for row in board.roster)
    spans: list[Span] = [
        (f" {present}", Ink.BAD if present >= board.seats else Ink.STRONG),
        (f" of {board.seats} seats   door ", Ink.DIM),
        ("open  ", Ink.GOOD) if board.door_open else ("closed", Ink.BAD | BOLD),
    ]
    end = canvas.width - 1 - width_of(spans)
    for flag in board.flags:
        if text := shorten(flag, end - x - 3):
            x = canvas.put(x + 1, 0, f" {text} ", Ink.PAPER + BOLD, Ink.ACTIVE)
    canvas.write(end, 0, spans)


def _invitation(canvas: Canvas, invitation: Invitation) -> int:
    """Returns the row after it."""
    rows: list[tuple[str, Span]] = [
        ("Join", (invitation.join_line, Ink.STRONG)),
        ("Passcode", (invitation.passcode, Ink.ACTIVE | BOLD)),
        ("Host key", (invitation.fingerprint, Ink.TEXT)),
    ]
    if invitation.loopback:
        rows.append(("", (LOOPBACK_HINT, Ink.DIM)))
    for y, (label, span) in enumerate(rows, 1):
        canvas.write(1, y, [(f"{label:10}", Ink.DIM), span])
    return len(rows) + 1


def _poster(invitation: Invitation, naming: str, width: int, height: int) -> Canvas:
    code = invitation.passcode
    large = [code]
    if set(code) <= set(_LARGE):
        glyphs = zip(*(_LARGE[character].split() for character in code), strict=True)
        rows = [" ".join(row).replace("#", "██").replace(".", "  ") for row in glyphs]
        large = rows if len(rows[0]) <= width else large
    lines: list[Span] = [
        (f"In a terminal, where NAME is {naming or 'a name of your own'}:", Ink.DIM),
        "",
        (invitation.join_line, Ink.STRONG),
        "",
        "",
        ("The password, the first time:", Ink.DIM),
        "",
        *((row, Ink.ACTIVE | BOLD) for row in large),
        "",
        "",
        ("Answer yes if ssh shows this fingerprint:", Ink.DIM),
        invitation.fingerprint,
    ]
    if invitation.loopback:
        lines += ["", (LOOPBACK_HINT, Ink.BAD)]
    canvas = Canvas(width, height)
    for y, line in enumerate(lines, max(0, (height - len(lines)) // 2)):
        canvas.write(max(0, (width - width_of([line])) // 2), y, [line])
    return canvas


def _tabs(canvas: Canvas, y: int, board: Overview) -> None:
    canvas.put(0, y, "─" * canvas.width, Ink.FAINT)
    x = 0
    for label in board.tabs:
        text = f"[{label}]" if label == board.tab else f" {label} "
        x = canvas.put(x + 1, y, text, Ink.ACTIVE | BOLD if label == board.tab else Ink.DIM)
    counts = Counter(row.status for row in board.roster)
    spans: list[Span] = []
    statuses: tuple[Status, ...] = ("hand up", "stuck", "diverged", "playing", "away", "expected")
    for status in statuses:
        span = f" {counts[status]} {status} ", MARKS[status][1]
        if counts[status] and x + 2 + width_of([*spans, span]) < canvas.width:
            spans.append(span)
    if unlisted := sum(row.unlisted for row in board.roster):
        span = f" {unlisted} not listed ", Ink.BAD
        spans += [span] * (x + 2 + width_of([*spans, span]) < canvas.width)
    canvas.write(canvas.width - 1 - width_of(spans), y, spans)
