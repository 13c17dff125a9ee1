"""A share as a bar of text, to half a cell, or as a percentage."""


def bar(amount: float, most: float, width: int) -> str:
    """`most` fills `width` cells. An amount that is not from 0 to a finite `most` has no bar."""
    halves = round(2 * width * (amount / most)) if 0 < amount <= most < float("inf") else 0
    return "━" * (halves // 2) + "╸" * (halves % 2)


def percent(share: float) -> str:
    """In at most four cells. Only nothing is 0%, and only everything is 100%."""
    if share != share:
        return "nan"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
