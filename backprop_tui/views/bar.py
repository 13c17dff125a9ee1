"""A bar of text, to half a cell."""


def bar(amount: float, most: float, width: int) -> str:
    """`most` fills `width` cells. An amount that is not from 0 to a finite `most` has no bar."""
    halves = round(2 * width * (amount / most)) if 0 < amount <= most < float("inf") else 0
    return "━" * (halves // 2) + "╸" * (halves % 2)
