"""Keys that a scenario accepts, but that would have no effect on it as it stands."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from backprop_tui.data.spec import Data
from backprop_tui.errors import InputError
from backprop_tui.language.randomness import RANDOM
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.networks.spec import Model
from backprop_tui.scenario.sequences.spec import Sequence
from backprop_tui.scenario.text.spec import Text
from backprop_tui.training.optimizers import OPTIMIZERS, Settings


def dotted(tables: Mapping[str, Any]) -> list[str]:
    """The keys of a scenario's tables, such as `seed` and `optimizer.lr`."""
    return [
        name
        for key, value in tables.items()
        for name in ([f"{key}.{inner}" for inner in value] if isinstance(value, dict) else [key])
    ]


def why_no_rate(settings: Settings) -> str:
    if settings.optimizer.typed:
        return "your rule has no rate, as it never reads lr"
    return f"{settings.name} has no rate, and finds the length of each step itself"


def _optimizer(scenario: Scenario) -> Iterator[tuple[str, str]]:
    settings, typed = scenario.optimizer, scenario.optimizer.optimizer.typed
    for row in OPTIMIZERS.values():
        for key in row.defaults.keys() - settings.constants.keys():
            why = f"{settings.name} makes no use of it, as {row.name} does"
            yield (
                f"optimizer.{key}",
                f"your rule takes no {key} from the settings" if typed else why,
            )
    if not typed:
        yield "optimizer.rule", f"the optimizer is {settings.name}, which has a rule of its own"
    if not settings.optimizer.has_rate:
        keys = "optimizer.lr optimizer.schedule optimizer.period"
        yield keys + " optimizer.clip" * settings.optimizer.searches, why_no_rate(settings)
    if settings.schedule == "constant":
        yield "optimizer.period", "the rate is constant without an optimizer.schedule"
    if not (scenario.has_target or scenario.sequence or scenario.text) or (
        scenario.data and scenario.data.held_out == 0
    ):
        yield "optimizer.patience", "early stopping watches held-out rows, and there are none"


def _model(scenario: Scenario) -> Iterator[tuple[str, str]]:
    data, model = scenario.data or Data(), scenario.model or Model()
    if not scenario.is_network:
        drawn = re.search(rf"\b(?:{'|'.join(RANDOM)}|dropout)", scenario.loss or "", re.IGNORECASE)
        if not (data.batch or drawn or scenario.has_target):
            yield "seed", "without mini-batches, nothing in a formula's run is random"
        return
    for table in ("parameters", "inputs"):
        for name in getattr(scenario, table):
            if not re.fullmatch(r"(W|b|K|c|gain|shift)\d+", name):
                yield f"{table}.{name}", "a network's parameters are W1, b1, W2 and so on"
    if not data.kind:
        yield "data.size data.noise", "it is for a generated set, and not for a table"
    convolves = data.pictured if model.filters is None else bool(model.filters)
    if not convolves:
        yield "model.window model.pooling model.anywhere", "it is for filters, and there are none"
    if model.hidden == () and convolves:
        keys = "model.repeat model.normalization model.dropout"
        yield keys, "it is for dense hidden layers, and there are none"
    elif model.hidden == ():
        keys = "model.repeat model.activation model.normalization model.dropout model.pretrained"
        yield keys, "it is for hidden layers, and there are none"


def _sentences(scenario: Scenario, sequence: Sequence) -> Iterator[tuple[str, str]]:
    yield "data", "a sequence model makes its own sentences, as [sequence] describes them"
    if scenario.loss is not None:
        keys = "embedding width scale forget_bias positions".replace(" ", " sequence.")
        yield f"sequence.{keys}", "it shapes the built-in program, and this one is your own"
    if not sequence.recurrent:
        yield "sequence.width sequence.scale", "it is for rnn and lstm"
    if sequence.model != "lstm":
        yield "sequence.forget_bias", "it is for lstm"
    if sequence.model != "attention":
        yield "sequence.positions", "it is for attention"


def _text(scenario: Scenario, text: Text) -> Iterator[tuple[str, str]]:
    yield "data", "a model of text takes its rows from [text]"
    if scenario.loss is not None:
        keys = "text.model text.blocks text.width text.heads"
        yield keys, "it shapes the built-in program, and this one is your own"
    if text.model != "transformer":
        yield "text.blocks text.heads", "it is for a transformer"
    if text.model == "pairs":
        yield "text.width", "it is for a transformer or an lstm"


def is_under(key: str, tables: str) -> bool:
    """Whether a dotted key is one of `tables`, which spaces part, or lies in one."""
    return any(f"{key}.".startswith(f"{table}.") for table in tables.split())


def unused(scenario: Scenario, keys: Iterable[str]) -> dict[str, str]:
    """Those of the dotted `keys` that have no effect, each with the reason."""
    own = _sentences(scenario, scenario.sequence) if scenario.sequence else _model(scenario)
    own = _text(scenario, scenario.text) if scenario.text else own
    rules = [*_optimizer(scenario), *own]
    starts = tuple(f"{table}." for tables, _ in rules for table in tables.split())
    idle = (key for key in keys if f"{key}.".startswith(starts))
    return {key: next(why for tables, why in rules if is_under(key, tables)) for key in idle}


def notices_of(reasons: Mapping[str, str], has: str = "no effect") -> list[str]:
    return [f"{key:.100} has {has}: {_ended(why)}" for key, why in reasons.items()]


def in_vain(what: str, why: str) -> InputError:
    """The refusal of a key or an option."""
    advice = "" if why.endswith("?") else " Leave it out."
    return InputError(f"{what} would have no effect: {_ended(why)}{advice}")


def _ended(why: str) -> str:
    return why if why.endswith("?") else f"{why}."


def refuse_unused(scenario: Scenario, keys: Iterable[str], where: str = "") -> None:
    for key, why in unused(scenario, keys).items():
        raise in_vain(f"{where}{key:.100}", why)
