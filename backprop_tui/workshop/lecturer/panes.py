"""What the lecturer's tabs hold: the roster, the answers, a vote, a leaderboard, one learner."""

from collections.abc import Sequence

from backprop_tui.text import count, number
from backprop_tui.views.canvas import Canvas, Span, shorten, width_of
from backprop_tui.views.course import marked_up
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.prose import wrap
from backprop_tui.workshop.messages import Tally
from backprop_tui.workshop.server.challenges import Placing, title_of
from backprop_tui.workshop.server.register import Challenge, Poll, Response
from backprop_tui.workshop.server.results import Spread
from backprop_tui.workshop.server.roster import STUCK_SECONDS, RosterRow, Status
from backprop_tui.workshop.tallies import MOST_TALLIES, abridged, draw_tallies

MARKS: dict[Status, tuple[str, Ink]] = {
    "hand up": ("▲", Ink.PARAMETER),
    "diverged": ("✗", Ink.BAD),
    "stuck": ("!", Ink.BAD),
    "playing": ("▸", Ink.GOOD),
    "following": ("•", Ink.TEXT),
    "here": ("•", Ink.TEXT),
    "away": ("·", Ink.DIM),
    "released": ("·", Ink.DIM),
    "expected": ("○", Ink.DIM),
}
_WIDEST = 110
_RUNS, _SCORES = "{:>7}{:>10}{:>5}", "{:>11}{:>11}"


def by_urgency(roster: Sequence[RosterRow]) -> list[RosterRow]:
    """A hundred names do not fit, so those who need help come first: hands as they were raised."""

    def urgency(row: RosterRow) -> tuple[int, float]:
        if row.status == "hand up":
            return 0, -row.seconds
        return 1 if row.status in ("stuck", "diverged") else 2 if row.present else 3, 0

    return sorted(roster, key=urgency)


def _window(selected: int, total: int, rows: int) -> range:
    """The rows around `selected`."""
    first = max(0, min(selected - rows // 2, total - rows))
    return range(first, min(total, first + rows))


def draw_roster(roster: Sequence[RosterRow], selected: int, width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    if not roster:
        canvas.put(1, 1, "Nobody has joined yet. Press v to fill the screen with the invitation.")
        return canvas
    spare = max(8, canvas.width - 44)
    names = min(24, spare * 2 // 5)
    if full := [cell_len(f"{row.name} {row.full_name}") for row in roster if row.full_name]:
        names = max(names, min(max(full), 40, spare - 12))
    places = min(40, spare - names)
    status_x, place_x = names + 3, names + 22
    numbers_x = place_x + places
    for x, heading in ((2, "name"), (status_x + 2, "state"), (place_x, "where")):
        canvas.put(x, 0, heading, Ink.DIM)
    testing = any(row.score for row in roster)
    headings = (
        _SCORES.format("answered", "points") if testing else _RUNS.format("step", "loss", "done")
    )
    canvas.put(numbers_x, 0, headings, Ink.DIM)
    rows = canvas.height - 1
    shown = _window(selected, len(roster), rows - (len(roster) > rows))
    for y, index in enumerate(shown, 1):
        row = roster[index]
        report, (mark, color) = row.report, MARKS[row.status]
        ink = Ink.DIM if color == Ink.DIM else Ink.TEXT
        if index == selected:
            canvas.put(0, y, "›".ljust(canvas.width), Ink.ACTIVE, Ink.PANEL)
        name_ink = Ink.STRONG if index == selected else ink
        x = canvas.put(2, y, shorten(row.name, names), name_ink)
        if names - x > 1:
            canvas.put(x + 1, y, shorten(row.full_name, names + 1 - x), Ink.DIM)
        canvas.put(status_x, y, shorten(f"{mark} {_state(row)}", 18), color)
        if row.status == "expected":
            continue
        page = f" p.{report.page}" if report.lesson and report.page else ""
        place = shorten(report.place.removesuffix(page), places - len(page))
        canvas.write(place_x, y, [(place, ink), (page, Ink.DIM)])
        step = f"{report.step:,}" if report.step < 100_000 else number(report.step, 2)
        loss = "" if report.loss is None else number(report.loss)
        run = _RUNS.format(step, loss, len(report.lessons_done))
        canvas.put(numbers_x, y, _SCORES.format(*row.score or ("", "")) if testing else run, ink)
    if len(shown) < len(roster):
        where = f"{shown.start + 1} to {shown.stop} of {len(roster)}"
        canvas.put(2, canvas.height - 1, where, Ink.DIM)
    return canvas


def _state(row: RosterRow) -> str:
    if row.status == "hand up" and row.seconds >= 60:
        return f"hand up, {row.seconds // 60:.0f} min"
    if row.unlisted and row.status in ("here", "away"):
        return f"{row.status}, not listed"
    if row.status != "stuck":
        return row.status
    if row.seconds >= STUCK_SECONDS:
        return f"stuck, {row.seconds // 60:.0f} min"
    return f"stuck, {row.report.wrong_tries} tries"


def _paragraph(canvas: Canvas, y: int, spans: Sequence[Span], most: int = 4) -> int:
    """Returns the row after it."""
    for line in wrap(spans, min(canvas.width, _WIDEST), most):
        canvas.write(0, y, line)
        y += 1
    return y


def _heading(canvas: Canvas, y: int, title: str, aside: str) -> None:
    canvas.put(0, y, shorten(title, canvas.width - cell_len(aside) - 2), Ink.STRONG)
    canvas.put(canvas.width - cell_len(aside), y, aside, Ink.DIM)


def _spread(spread: Spread, width: int) -> Canvas:
    tallies = [Tally(text, (n,), correct) for text, correct, n in spread.first_answers]
    if len(tallies) > MOST_TALLIES:
        tallies = abridged(sorted(tallies, key=lambda tally: not tally.correct))
    if spread.varies and spread.right_in_the_end is not None:  # their numbers cannot be compared
        right = sum(n for _, correct, n in spread.first_answers if correct)
        tallies = [
            Tally("right", (right,), True),
            Tally("wrong", (spread.answered - right,), False),
        ]
    tallies += [Tally("(no answer yet)", (spread.unanswered,))] * bool(spread.unanswered)
    canvas, tally = Canvas(width, 5 + len(tallies)), f"{spread.answered} answered"
    if spread.right_in_the_end is not None:
        tally = f"{spread.right_in_the_end} of {spread.answered + spread.unanswered} right by now"
    _heading(canvas, 0, f"{spread.lesson} · {spread.question}", tally)
    own = [(" (Each has other numbers.)", Ink.DIM)] if spread.varies else []
    y = (
        _paragraph(canvas, 1, [*marked_up(spread.asked, Ink.PARAMETER), *own])
        if spread.asked
        else 1
    )
    canvas.paste(draw_tallies(tallies, width), 0, y)
    (cut := Canvas(width, y + len(tallies))).paste(canvas, 0, 0)
    return cut


def draw_answers(
    spreads: Sequence[Spread], first: int, width: int, height: int, withheld: bool = False
) -> Canvas:
    canvas = Canvas(width, height)
    if not spreads:
        later = "A test's answers are projected once it has ended."
        canvas.put(1, 1, later if withheld else "No question has been answered yet.")
        return canvas
    canvas.put(
        0, 0, f"First answers, newest question first: {first + 1} of {len(spreads)}", Ink.DIM
    )
    y = 2
    for spread in spreads[first:]:
        part = _spread(spread, min(width, _WIDEST + 8))
        if y > 2 and y + part.height > height:
            break
        canvas.paste(part, 0, y)
        y += part.height + 1
    return canvas


def draw_poll(
    poll: Poll, tallies: Sequence[Tally], voted: int, present: int, width: int, height: int
) -> Canvas:
    """It may be on the projector, so it shows no more than the learners see."""
    canvas, wide = Canvas(width, height), min(width, _WIDEST)
    y = _paragraph(canvas, 1, [(poll.question, Ink.PARAMETER + BOLD)]) + 1
    gap = int(y + 2 * max(len(tallies), len(poll.options)) + 2 <= height)
    if poll.shown == "nothing":
        for k, option in enumerate(poll.options, 1):
            canvas.write(0, y, [(f"{k}) ", Ink.ACTIVE + BOLD), shorten(option, width - 3)])
            y += 1 + gap
    else:
        canvas.paste(bars := draw_tallies(tallies, wide, gap=gap), 0, y)
        y += bars.height + gap
    y += not gap and bool(poll.options or tallies)
    words = f" of {max(voted, present)} voted"
    words += f" in round {poll.round + 1}" if poll.round else ""
    x = canvas.write(0, y, [(str(voted), Ink.STRONG), (f"{words}  ", Ink.DIM)])
    if poll.shown == "nothing" and present <= wide - x:
        canvas.write(x, y, [("●" * voted, Ink.GOOD), ("○" * (present - voted), Ink.FAINT)])
    return canvas


def draw_leaderboard(
    challenge: Challenge, board: Sequence[Placing], first: int, named: bool, width: int, height: int
) -> Canvas:
    """Without names, it also keeps the settings back until the challenge is over."""
    canvas = Canvas(min(width, _WIDEST), height)
    state = "over" if challenge.ended else "the rate alone" if challenge.rate_only else "open"
    _heading(canvas, 1, title_of(challenge), f"{len(board)} entered · {state}")
    if not board:
        canvas.put(0, 3, "Nobody has a score yet.", Ink.DIM)
        return canvas
    names = max(6, *(cell_len(placing.name) for placing in board)) + 2 if named else 0
    settings = named or challenge.ended
    canvas.put(6, 3, "name" if named else "", Ink.DIM)
    canvas.put(
        6 + names, 3, f"{'loss':>10}{'tries':>7}   {'settings' if settings else ''}", Ink.DIM
    )
    for y, (rank, name, entry) in enumerate(board[first : first + height], 4):
        ink = Ink.GOOD + BOLD if rank == 1 else Ink.TEXT
        canvas.write(0, y, [(f"{rank:4}  ", ink), (name if named else "", ink)])
        x = canvas.write(
            6 + names, y, [(f"{number(entry.loss, 4):>10}", ink), f"{entry.tries:7}   "]
        )
        canvas.put(x, y, shorten(entry.settings, canvas.width - x) if settings else "", Ink.DIM)
    return canvas


def draw_wrong(responses: Sequence[Response], width: int, height: int) -> Canvas:
    canvas = Canvas(width, height)
    if not responses:
        canvas.put(0, 0, "No wrong answers.", Ink.DIM)
    for y, response in enumerate(responses[:height]):
        where = shorten(f"{response.first.lesson} · {response.first.question}", width // 2)
        then: Span = ("  ✓ since", Ink.GOOD) if response.last.correct else ""
        x = canvas.write(0, y, [(f"{where}  ", Ink.DIM), ("✗ ", Ink.BAD + BOLD)])
        said = shorten(", ".join(response.wrong), width - x - width_of([then]))
        canvas.write(x, y, [said, then])
    return canvas


def draw_watched(
    row: RosterRow,
    picture: Canvas | None,
    wrong: Sequence[Response],
    corner: tuple[int, int],
    width: int,
    height: int,
) -> Canvas:
    """One learner's screen from `corner` on, less its keys, with their wrong answers below."""
    canvas, (mark, ink) = Canvas(width, height), MARKS[row.status]
    canvas.paste(Canvas(width, 1, Ink.PANEL), 0, 0)
    x = canvas.write(1, 0, [(f"{row.name}  ", Ink.STRONG), (f"{mark} {_state(row)}", ink)])
    slips = count(sum(len(response.wrong) for response in wrong), "wrong answer")
    end = canvas.write(width - len(slips) - 1, 0, [(slips, Ink.DIM)]) - len(slips)
    canvas.put(x + 2, 0, shorten(row.report.place, end - x - 3), Ink.DIM)
    y = 2
    if picture:
        rows = max(0, min(picture.height - 1, height - 2))
        left, top = corner
        (shown := Canvas(width, rows)).paste(picture, -left, -top)
        # Its status line is the last to be cut.
        (status := Canvas(width, 1)).paste(picture, -left, 2 - picture.height)
        shown.paste(status, 0, rows - 1)
        canvas.paste(shown, max(0, (width - picture.width) // 2), 1)
        y = 1 + rows + (height - rows > 4)
    canvas.paste(draw_wrong(wrong, width - 2, height - y), 1, y)
    return canvas
