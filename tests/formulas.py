"""Random formulas for property tests."""

import random

_NAMES = ("x", "y", "w1", "w2", "b")
_SMOOTH = (
    "sin({0})", "cos({0})", "tanh({0})", "atan({0})", "sigmoid({0})", "softplus({0})", "gelu({0})",
    "-{0}", "{0}^2", "{0} + {1}", "{0} + {1}", "{0} - {1}", "{0}*{1}", "{0}*{1}",
)  # fmt: skip
_BRANCHING = (
    "relu({0})", "leaky_relu({0})", "abs({0})", "max({0}, {1})", "min({0}, {1})",
    "{0} if {1} < 0.25 else {2}", "{0} if {1} >= {2} else {1}",
)  # fmt: skip
_GUARDED = (
    "sqrt(1 + {0}^2)", "log(2 + sin({0}))", "exp(tanh({0}))", "{0}/(1.5 + cos({1}))",
    "(1 + sigmoid({0}))^tanh({1})", "sqrt({0}) if {0} > 0.1 else {1}",
)  # fmt: skip
_WILD = (
    "sqrt({0})", "log({0})", "log2({0})", "log10({0})", "exp({0})", "sinh({0})", "cosh({0})",
    "tan({0})", "{0}/{1}", "{0}^{1}", "{0}^-1", "{0}^1.5", "{0}^3", "{0}^0", "{0}*1e999",
    "squared_error({0}, {1})", "cross_entropy({0}, {1})",
    "{0} if 0 < {1} <= 1 or not {2} > 0 else {2}",
)  # fmt: skip


def random_formula(rng: random.Random, size: int, wild=False) -> tuple[str, dict[str, float]]:
    """A formula of about `size` operations, and a value for each of its inputs.

    It has named and shared values, reassignments, constants and branches, and all of it reaches
    the loss. Only a `wild` one leaves the domain of a function, overflows or sits on corners.
    """
    templates = _SMOOTH + _BRANCHING + _GUARDED + (_WILD if wild else ())
    names = _NAMES[: rng.randint(1, len(_NAMES))]
    point, lines, named, unused = {}, [], [], []

    def operand():
        if unused and rng.random() < 0.6:
            return unused.pop(rng.randrange(len(unused)))
        if named and rng.random() < 0.4:
            return rng.choice(named)
        if point and rng.random() < 0.2:
            return rng.choice(["2", "0.5", "3", "(-1.5)"])
        name = rng.choice(names)
        edgy = wild and rng.random() < 0.5
        point.setdefault(name, rng.choice([0.0, 1.0, -1.0, 800.0]) if edgy else rng.uniform(-2, 2))
        return name

    for i in range(max(1, size)):
        template = rng.choice(templates)
        text = template.format(*[operand() for k in range(3) if f"{{{k}}}" in template])
        if len(text) < 60 and rng.random() < 0.5:
            unused.append(f"({text})")
            continue
        name = f"h{i}"
        lines.append(f"{name} = {text}")
        if rng.random() < 0.1:
            lines.append(f"{name} {rng.choice('+-*')}= {operand()}")
        named.append(name)
        unused.append(name)
    return rng.choice(["; ", "\n"]).join([*lines, " + ".join(unused)]), point
