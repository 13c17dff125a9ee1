"""A lesson's page, and predict mode's question."""

import re

from backprop_tui.course.predict import Predictor
from backprop_tui.course.study import Study
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.walking import present_step
from backprop_tui.views.canvas import Canvas, Span, shorten
from backprop_tui.views.palette import BOLD, Ink
from backprop_tui.views.prose import MORE, Line, wrap

ROOM_AT_80 = 9
"""The lines that a page has at 80x23, below its title."""
_WIDEST = 110
_MARKUP = re.compile(r"\*\*(.+?)\*\*|`(.+?)`")
_OPERATOR = re.compile(r" ([×+−=/@]) ")
_VERDICTS = {"✓": Ink.GOOD, "✗": Ink.BAD, "◐": Ink.PARAMETER}


def marked_up(text: str, ink: int = Ink.TEXT) -> list[Span]:
    """**Bold** and `keys`. Lines run on, but for one after a blank, or with an indent or a dash."""
    text = re.sub(r"\n(?![\n -])", " ", re.sub(r"\n\s*\n", "\0", text.strip())).replace("\0", "\n")
    text = _OPERATOR.sub("\u00a0\\1\u00a0", text)  # a formula is not split between lines
    inks = (ink, Ink.STRONG, Ink.ACTIVE + BOLD)
    return [(part, inks[k % 3]) for k, part in enumerate(_MARKUP.split(text)) if part]


def _verdict(reply: str) -> list[Span]:
    if reply[:1] in _VERDICTS:
        return [(reply[:2], _VERDICTS[reply[0]] + BOLD), *marked_up(reply[2:])]
    return marked_up(reply)


def _task(tutor: Tutor) -> list[Span]:
    if not tutor.ask:
        return []
    spans: list[Span] = [("▸ ", Ink.PARAMETER + BOLD), *marked_up(tutor.ask, Ink.PARAMETER)]
    # Bare, the key of an option that is a number would read as part of it.
    bracket = ")" * any(re.match(r"[-−+.]?\d", option) for option in tutor.options)
    for k, option in enumerate(tutor.options):
        sign = "✓" if tutor.page.options[k].correct else "✗"
        mark = (f"{sign} ", _VERDICTS[sign] + BOLD) if k in tutor.picked else "  "
        spans += ["\n", mark, (f"{k + 1}{bracket} ", Ink.ACTIVE + BOLD), *marked_up(option)]
    return spans


def _response(tutor: Tutor) -> list[Span]:
    """What stands below the task: a reply, the two answers to compare, or a hint."""
    if tutor.page.model and tutor.solved:
        own: list[Span] = [("You: ", Ink.DIM), tutor.given, "\n"] if tutor.given else []
        own += [] if tutor.lesson.test else [("To compare: ", Ink.DIM)]
        return [*own, *marked_up(tutor.model)]
    if tutor.done_before and not (tutor.reply or tutor.solved or tutor.hints_shown):
        key = "N" if tutor.predictor else "enter"
        return _verdict(f"✓ You have done this. `{key}` goes on, or do it again.")
    if tutor.reply or tutor.solved or not tutor.hints_shown:
        return _verdict(tutor.reply)
    if not tutor.hints:
        return marked_up("Press `h` again for the solution.", Ink.DIM)
    label = f"Hint {tutor.hints_shown} of {len(tutor.hints)}: "
    return [(label, Ink.GOOD), *marked_up(tutor.hints[tutor.hints_shown - 1])]


def page_parts(tutor: Tutor) -> list[list[Span]]:
    """The prose, the task and the response; any may be empty."""
    return [marked_up(tutor.text), _task(tutor), _response(tutor)]


def _wrapped(tutor: Tutor, width: int) -> list[list[Line]]:
    return [wrap(part, min(width - 2, _WIDEST)) if part else [] for part in page_parts(tutor)]


def overflows(tutor: Tutor) -> bool:
    """Whether the page is cut short at 80x23: as it stands, or with any hint or reason."""
    replies = [f"Hint 1 of 1: {hint}" for hint in tutor.hints]
    replies += [f"✗ {why}" for why in tutor.whys]
    replies += [f"✗ Not -0.000. {why}" for why in tutor.slip_whys]
    replies += [f"◐ Not yet. {near.why}" for near in tutor.page.near]
    prose, task, response = map(len, _wrapped(tutor, 80))
    others = (len(wrap(marked_up(reply), 78)) for reply in replies)
    return max(prose, response, *others) + task > ROOM_AT_80


def draw_page(study: Study, tutor: Tutor, width: int, height: int, editor: int = 0) -> Canvas:
    """The strip at the top of a screen `height` rows high.

    A response may displace prose, and so may an editor that wants so many rows.
    """
    prose, task, response = _wrapped(tutor, width)
    spare = height - 24  # what is left when all three panes show
    room = min(spare, 14) if spare >= ROOM_AT_80 else max(2, min(ROOM_AT_80 + height - 23, 12))
    usual = len(prose + task) + (3 if task else 1)  # with room for a reply, so that nothing jumps
    if editor:
        usual, room = 0, max(len(task + response), min(room, height - editor - 1))
    if (response or editor) and len(prose + task + response) > room:
        prose = []
    gap: list[Line] = [[]] if prose and len(prose + task + response) < room else []
    gap = [] if editor else gap
    lines = [*prose, *gap, *task, *response]
    if len(lines) > room:
        lines[room - 1 :] = [MORE]
    canvas, lesson = Canvas(width, min(room, max(usual, len(lines))) + 1), tutor.lesson
    canvas.paste(Canvas(width, 1, Ink.PANEL), 0, 0)
    pending = study.unsolved(lesson)
    dots: list[Span] = [
        ("◉", Ink.ACTIVE) if k == tutor.index else ("○", Ink.DIM) if k > tutor.index or k in pending
        else ("●", Ink.GOOD)
        for k in range(len(lesson.pages))
    ]  # fmt: skip
    counter = f" {tutor.index + 1}/{len(lesson.pages)} "
    dots = dots if len(dots) <= width // 6 else []
    end = width - len(dots) - len(counter)
    canvas.write(end, 0, [*dots, (counter, Ink.DIM)])
    page = shorten(tutor.heading, end - 2)
    place = study.lessons.index(lesson) + 1
    name = shorten(f"{place}. {lesson.title}", max(3, end - len(page) - 5))
    canvas.write(1, 0, [(f"{name} · ", Ink.DIM), (page, Ink.STRONG)])
    for y, line in enumerate(lines, 1):
        canvas.write(1, y, line)
    return canvas


def question_words(predictor: Predictor) -> list[Span]:
    """In place of the narration: two lines, so that they fit under a lesson too."""
    if not predictor.open:
        step = present_step(predictor.playground)
        if not step:
            return _verdict(predictor.reply)
        return [*_verdict(predictor.reply), (f"  {step.headline}", Ink.STRONG), "\n", step.reason]
    question = predictor.question
    known, asked = question.known, question.asked
    spans: list[Span] = [(f"{predictor.edge + 1}/{predictor.edges} ", Ink.DIM), known, "\n"]
    spans.append((asked, Ink.PARAMETER + BOLD))
    for place, value in enumerate(question.choices, 1):
        spans += [
            "  ",
            (f"{place})\u00a0", Ink.ACTIVE + BOLD),
            question.label(value).replace(" ", "\u00a0"),
        ]
    return [*spans, "\n", *_verdict(predictor.reply)]
