"""Dates and times of day as numbers: years with a fraction, so that July 2020 is about 2020.5."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache

import numpy as np

from backprop_tui.data.spec import DAYS_A_YEAR, FIRST_YEAR
from backprop_tui.data.tables.cells import Floats

# What `datetime.strptime` takes, once every run of punctuation has become one space.
_PATTERNS = (
    "%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y",
    "%d %b %Y", "%d%b%Y", "%b %d %Y", "%Y %b %d", "%b %Y", "%Y %b", "%d %b %y", "%b %d %y",
    "%b %y", "%YM%m", "%y %m %d", "",
)  # fmt: skip
_CLOCK = re.compile(
    r"(?:^|,? |(?<=\d)T)(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([AP]M)?"
    r" ?(?:Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_QUARTER = re.compile(r"(\d{4}) ?Q([1-4])|Q([1-4]) ?(\d{4})", re.IGNORECASE)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* ", re.IGNORECASE)
_MONTH = re.compile(
    r"(?<=jan|feb)r?uary|(?<=mar)ch|(?<=apr)il|(?<=jun)e|(?<=jul)y|(?<=aug)ust"
    r"|(?<=sep)t(?:ember)?|(?<=oct)ober|(?<=nov|dec)ember|(?<=\d)(?:st|nd|rd|th)\b",
    re.IGNORECASE,
)
"""What follows the first three letters of a month, or the number of a day."""
_VERSION = re.compile(r"\d\d?\.\d\d?\.\d\d")
_LONGEST = 60


def date_patterns(texts: Iterable[str]) -> list[str]:
    """The ways to read all these texts as dates: none, one, or several if it is unclear."""
    patterns, seen = list(_PATTERNS), dict[str, None]()
    for text in texts:
        if len(text) > _LONGEST or text.isalpha():
            return []
        if text and (day := _CLOCK.sub("", text)) not in seen:
            seen[day] = None
            if not (patterns := [each for each in patterns if _day(day, each) is not None]):
                return []
    if not seen or any(len(day) < 8 for day in seen if _VERSION.fullmatch(day)):
        return []
    if not all("-" in day for day in seen):  # 21-03-15 may be in 2021, but 21/03/15 is not
        patterns = [each for each in patterns if each != "%y %m %d"]
    if len(patterns) < 2 or all("." in day for day in seen):  # nobody writes 12.31.2020
        return patterns[:1]
    if len({tuple(_day(day, each) for day in seen) for each in patterns}) == 1:
        return patterns[:1]
    # Monthly figures are dated on the first. The other reading has only twelve days a year.
    for pattern in patterns if len(seen) > 12 else ():
        place = pattern.split().index("%d")
        if all(_plain(day).split()[place] in ("1", "01") for day in seen):
            return [pattern]
    return patterns


def years(texts: Sequence[str], pattern: str) -> Floats:
    """NaN where a text is not such a date. A time with a zone is taken in UTC."""
    known = {text: _days(text, pattern) for text in set(texts)}
    return np.array([FIRST_YEAR + known[text] / DAYS_A_YEAR for text in texts])


def _days(text: str, pattern: str) -> float:
    clock = _CLOCK.search(text)
    day = _day(text[: clock.start()] if clock else text, pattern) if text else None
    if day is None:
        return np.nan
    if not clock:
        return day
    hour, minute, second, half, sign, zone_hour, zone_minute = clock.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half.upper() == "PM")
    zone = (60 * int(zone_hour) + int(zone_minute)) * (-1 if sign == "-" else 1)
    return day + (60 * hours + int(minute) - zone + float(second) / 60) / 1440


def _plain(text: str) -> str:
    text = _MONTH.sub("", _WEEKDAY.sub("", re.sub(r"[-/., ]+", " ", text).strip()))
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}"
    return text


@lru_cache(maxsize=4096)
def _day(text: str, pattern: str) -> int | None:
    """Days since 1970 began."""
    if not pattern:
        return None if text else 0
    if pattern == "%Y%m%d" and len(text) != 8:
        return None
    try:
        date = datetime.strptime(_plain(text), pattern)
    except ValueError:
        return None
    # Further off, it is likelier a code such as 4711-03.
    return (date - datetime(FIRST_YEAR, 1, 1)).days if 1600 <= date.year < 2200 else None
