"""The one kind of error that is the user's to fix, and the wording that its messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message says where it is, what is wrong, and the likely fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to `word`, or else lists the known ones."""
    from difflib import get_close_matches

    choices = {choice.lower(): choice for choice in known}
    if nearest := get_close_matches(word[:100].lower(), choices, n=1):
        return f"Did you mean {choices[nearest[0]]}?"
    listed = list(choices.values())
    if not listed:
        return "There are none."
    return f"Choose from: {', '.join(listed[:30])}{', …' if len(listed) > 30 else '.'}"
