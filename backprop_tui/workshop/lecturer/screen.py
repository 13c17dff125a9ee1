"""The lecturer's screen, drawn on a canvas: the invitation, the roster and the answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from backprop_tui.text import number
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.narration import draw_keys
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.workshop.server.hosting import LOOPBACK_HINT, Invitation
from backprop_tui.workshop.server.results import Spread
from backprop_tui.workshop.server.room import STUCK_SECONDS, RosterRow, Status

_MARKS: dict[Status, tuple[str, Ink]] = {
    "diverged": ("✗", Ink.BAD),
    "stuck": ("!", Ink.BAD),
    "playing": ("▸", Ink.GOOD),
    "here": ("•", Ink.TEXT),
    "away": ("·", Ink.DIM),
    "released": ("·", Ink.DIM),
}
_URGENCY: dict[Status, int] = {"stuck": 0, "diverged": 0, "away": 2, "released": 2}
_ANSWERS_SHOWN = 6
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
    spreads: Sequence[Spread]
    seats: int
    door_open: bool
    keys: Sequence[Sequence[tuple[str, str]]]
    """Rows of keys, with what each does."""
    answers: bool = False
    projector: bool = False
    """Nobody's name is shown."""
    learner: int = 0
    question: int = 0
    notice: Span = ""


def by_urgency(roster: Sequence[RosterRow]) -> list[RosterRow]:
    """A hundred names do not fit, so those who need help come first."""
    return sorted(roster, key=lambda row: _URGENCY.get(row.status, 1))


def draw(board: Overview, width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    _title(canvas, board)
    bottom = height - len(board.keys)
    for y, row in enumerate(board.keys, bottom):
        canvas.paste(draw_keys(row, width, kept=0), 0, y)
    if board.projector and not board.answers:
        canvas.paste(_poster(board.invitation, width, bottom - 1), 0, 1)
        return canvas
    top = _invitation(canvas, board.invitation) + 1
    _tabs(canvas, top, board)
    body = Canvas(width - 2, bottom - top - 2)
    if board.answers:
        _answers(body, board.spreads, board.question)
    else:
        _roster(body, board.roster, board.learner)
    canvas.paste(body, 1, top + 1)
    if not board.projector:
        text, ink = (board.notice, Ink.DIM) if isinstance(board.notice, str) else board.notice
        canvas.put(1, bottom - 1, shorten(text, width - 2), ink)
    return canvas


def _title(canvas: Canvas, board: Overview) -> None:
    canvas.put(0, 0, " " * canvas.width, paper=Ink.PANEL)
    canvas.write(1, 0, [("backprop-tui", Ink.STRONG), (" workshop", Ink.DIM)])
    present = sum(row.status not in ("away", "released") for row in board.roster)
    spans: list[Span] = [
        (f"{present}", Ink.BAD if present >= board.seats else Ink.STRONG),
        (f" of {board.seats} seats   door ", Ink.DIM),
        ("open  ", Ink.GOOD) if board.door_open else ("closed", Ink.BAD | BOLD),
    ]
    canvas.write(canvas.width - 1 - width_of(spans), 0, spans)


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


def _poster(invitation: Invitation, width: int, height: int) -> Canvas:
    code = invitation.passcode
    large = [code]
    if set(code) <= set(_LARGE):
        glyphs = zip(*(_LARGE[character].split() for character in code), strict=True)
        rows = [" ".join(row).replace("#", "██").replace(".", "  ") for row in glyphs]
        large = rows if len(rows[0]) <= width else large
    lines: list[Span] = [
        ("In a terminal, with a name of your own for NAME:", Ink.DIM),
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
    for label, shown in (("Roster", not board.answers), ("Answers", board.answers)):
        if shown or not board.projector:
            text = f"[{label}]" if shown else f" {label} "
            x = canvas.put(x + 1, y, text, Ink.ACTIVE | BOLD if shown else Ink.DIM)
    counts = Counter(row.status for row in board.roster)
    spans: list[Span] = []
    statuses: tuple[Status, ...] = ("stuck", "diverged", "playing", "away")
    for status in statuses:
        ink = _MARKS[status][1] if counts[status] else Ink.DIM
        spans.append((f"{counts[status]:3} {status} ", ink))
    canvas.write(max(x + 1, canvas.width - 1 - width_of(spans)), y, spans)


def _window(selected: int, total: int, rows: int) -> range:
    """The rows around `selected`."""
    first = max(0, min(selected - rows // 2, total - rows))
    return range(first, min(total, first + rows))


def _roster(canvas: Canvas, roster: Sequence[RosterRow], selected: int) -> None:
    if not roster:
        canvas.put(1, 1, "Nobody has joined yet. Press v to fill the screen with the invitation.")
        return
    spare = max(8, canvas.width - 44)
    names = min(24, spare * 2 // 5)
    places = min(40, spare - names)
    status_x, place_x = names + 3, names + 22
    numbers_x = place_x + places
    for x, heading in ((2, "name"), (status_x + 2, "state"), (place_x, "where")):
        canvas.put(x, 0, heading, Ink.DIM)
    canvas.put(numbers_x, 0, f"{'step':>7}{'loss':>10}{'done':>5}", Ink.DIM)
    rows = canvas.height - 1
    shown = _window(selected, len(roster), rows - (len(roster) > rows))
    for y, index in enumerate(shown, 1):
        row = roster[index]
        report, (mark, color) = row.report, _MARKS[row.status]
        ink = Ink.DIM if color == Ink.DIM else Ink.TEXT
        if index == selected:
            canvas.put(0, y, "›".ljust(canvas.width), Ink.ACTIVE, Ink.PANEL)
        name_ink = Ink.STRONG if index == selected else ink
        canvas.put(2, y, shorten(row.name, names), name_ink)
        canvas.put(status_x, y, shorten(f"{mark} {_state(row)}", 18), color)
        page = f" p.{report.page}" if report.lesson and report.page else ""
        place = shorten(report.place.removesuffix(page), places - len(page))
        canvas.write(place_x, y, [(place, ink), (page, Ink.DIM)])
        step = f"{report.step:,}" if report.step < 100_000 else number(report.step, 2)
        loss = "" if report.loss is None else number(report.loss)
        canvas.put(numbers_x, y, f"{step:>7}{loss:>10}{len(report.lessons_done):>5}", ink)
    if len(shown) < len(roster):
        where = f"{shown.start + 1} to {shown.stop} of {len(roster)}"
        canvas.put(2, canvas.height - 1, where, Ink.DIM)


def _state(row: RosterRow) -> str:
    if row.status != "stuck":
        return row.status
    if row.seconds_without_progress >= STUCK_SECONDS:
        return f"stuck, {row.seconds_without_progress // 60:.0f} min"
    return f"stuck, {row.report.wrong_tries} tries"


def _answers(canvas: Canvas, spreads: Sequence[Spread], first: int) -> None:
    if not spreads:
        canvas.put(1, 1, "No question has been answered yet.")
        return
    where = f"first answers, from question {first + 1} of {len(spreads)}"
    canvas.put(0, 0, where, Ink.DIM)
    texts = min(50, canvas.width // 2)
    bars = max(1, canvas.width - texts - 15)
    y = 1
    for spread in spreads[first:]:
        answers = list(spread.first_answers)
        if len(answers) > _ANSWERS_SHOWN:
            rest = answers[_ANSWERS_SHOWN - 1 :]
            others = (f"({len(rest)} other answers)", None, sum(n for _, _, n in rest))
            answers[_ANSWERS_SHOWN - 1 :] = [others]
        if y > 1 and y + len(answers) >= canvas.height:
            return
        tally = f"{spread.answered} answered"
        if spread.right_in_the_end is not None:
            tally = f"{spread.right_in_the_end} of {spread.answered} right by now"
        canvas.put(canvas.width - cell_len(tally), y, tally, Ink.DIM)
        title = shorten(f"{spread.lesson} · {spread.question}", canvas.width - len(tally) - 2)
        canvas.put(0, y, title, Ink.STRONG)
        for text, correct, amount in answers:
            y += 1
            mark, ink = {True: ("✓", Ink.GOOD), False: ("✗", Ink.BAD), None: ("·", Ink.DIM)}[
                correct
            ]
            share = amount / spread.answered
            canvas.write(1, y, [(f"{mark} ", ink), shorten(text, texts)])
            canvas.put(texts + 4, y, f"{amount:4} {share:4.0%}")
            canvas.put(texts + 15, y, "■" * max(1, round(bars * share)), ink)
        y += 2
