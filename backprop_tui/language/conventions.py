"""What courses call their data, labels and settings. It decides only where the text does not."""

import re
from collections.abc import Collection, Mapping

from backprop_tui.autodiff.graph import Shape

AS_STORED = "# Lists are arrays here, and plain numbers settle conditions, sizes and positions."
"""After this line, a text is read as the runs that were saved in scenario format 2 may need."""
_PARTS = r"(s|b|_?(train|tr|test|val|dev|batch|data|true|one_?hot|oh|prev|t))?\d*"
_DATA = re.compile(
    "((train(ing)?|test|val|batch|mini)_)?"
    f"([xy]|t|targets?|labels?|inputs?|features?|data(set)?|examples|batch|mask|noise){_PARTS}",
    re.IGNORECASE,
)
_SETTINGS = re.compile(
    r"reg(_\w+)?|lam(b?da?)?_?|λ|lr|learning_rate|step_size|eps(ilon)?|ε|keep_prob|momentum|"
    r"weight_decay|temperature|epochs|(num|n)_\w+|d_?out|upstream\w*|grad_out\w*|"
    r"(true|real)_\w+|\w+_true"
)
_COUNTS = re.compile("[NnMmB]|(num|n)_\\w+|batch(_size)?")
_WEIGHT = re.compile(r"[wW].*|theta.*|θ.*")
_BIAS = re.compile(r"bs?[\d_]*|bias.*")


def is_count(name: str, value: float, shapes: Collection[Shape]) -> bool:
    """Whether it is a number of examples: `m = 3`, where some array is that long."""
    return bool(_COUNTS.fullmatch(name)) and any(value in shape for shape in shapes)


def is_setting(name: str) -> bool:
    """Whether it is called like a setting or a count."""
    return bool(_SETTINGS.fullmatch(name) or name in ("N", "n", "m"))


def is_data(name: str) -> bool:
    """Whether it is called like examples or their labels."""
    return bool(_DATA.fullmatch(name))


def is_weight(name: str) -> bool:
    """Whether it is called like a weight or a bias."""
    return bool(_WEIGHT.fullmatch(name) or _BIAS.fullmatch(name))


def parameters_among(shapes: Mapping[str, Shape]) -> list[str]:
    """All but the data, labels and settings, if any remain.

    Single numbers called x and y are data only beside weights: in `x*y + z` they are unknowns.
    """
    sloped = "m" in shapes and not any(map(_WEIGHT.fullmatch, shapes)) and {"b", "c"} & {*shapes}
    arrays, counts = any(shapes.values()), ("N", "n") if sloped else ("N", "n", "m")  # m*x + b
    names = [
        name
        for name, shape in shapes.items()
        if not (_SETTINGS.fullmatch(name) or (arrays and not shape and name in counts))
    ]
    rest = [name for name in names if not _DATA.fullmatch(name)]
    weights = [name for name in rest if _WEIGHT.fullmatch(name)]
    if not (weights and all(map(is_weight, rest))):
        rest = [name for name in names if name in rest or not shapes[name]]
    return rest or names or list(shapes)
