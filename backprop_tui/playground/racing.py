"""The entries of a race, from text and back: `momentum adam:0.1,beta1=0.5 0.5 rule='…'`."""

import re
import shlex

from msgspec.structs import replace

from backprop_tui.errors import InputError, suggest
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.overrides import assignments, changed, read_number
from backprop_tui.scenario.unused import unused
from backprop_tui.text import brief
from backprop_tui.training.labels import assignment, settings_in_use
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from backprop_tui.training.rules import statements_of

_KEYS = tuple(key for key in Settings.__struct_fields__ if key not in ("name", "patience"))
_ASSIGNED = re.compile(r"(?:^|[\s;])(\w+)\s*[-+*/]?=")


def words_of(text: str) -> list[str]:
    """An entry a word. A comma before a space parts two entries too.

    A rule needs no `rule='…'` if it comes last: it runs from its first statement to the end.
    """
    rule: list[str] = []
    if re.search(r"(?:^|[\s;])w\s*-?=", text) and not re.search("['\"]|rule=", text):
        first = next(x for x in _ASSIGNED.finditer(text) if x[1].lower() not in _KEYS)
        text, rule = text[: first.start(1)], [f"rule={text[first.start(1) :]}"]
    try:
        return [word for part in shlex.split(text) if (word := part.removesuffix(","))] + rule
    except ValueError:
        raise InputError("a quotation mark is left open.") from None


def changes_of(word: str) -> dict[str, object]:
    """The keys of `[optimizer]` that an entry sets."""
    settings, *rule = re.split(r"(?:^|,)rule=", word, maxsplit=1)  # a rule has commas of its own
    changes: dict[str, object] = {"rule": rule[0]} if rule else {}
    for k, part in enumerate(settings.lower().split(",") if settings else ()):
        key, equals, value = part.partition("=")
        if equals and key not in _KEYS:
            advice = "Write a rule as rule='w = …'." if key == "w" else suggest(key, _KEYS)
            raise InputError(f"{key:.40} is no setting that a race can vary. {advice}")
        if equals and key in ("schedule", "period"):
            changes[key] = assignments([f"optimizer.{part}"])[f"optimizer.{key}"]
        elif equals:
            changes[key] = read_number(value)
        elif k or not part:
            raise InputError(
                f"{word!r:.60} is no entry. Write NAME:RATE,KEY=VALUE, with spaces between entries."
            )
        else:
            name, _, rate = part.partition(":") if part[0].isalpha() else ("", "", part)
            changes |= {"name": name} if name else {}
            changes |= {"lr": read_number(rate)} if rate else {}
    return changes


def entry(base: Settings, word: str) -> Settings:
    """`base`, with what `word` changes. A setting that `base` lacks brings its own optimizer."""
    changes = changes_of(word)
    if not changes.keys() & {"name", "rule"} and (lacked := changes.keys() - base.constants):
        wanted = {key for row in OPTIMIZERS.values() for key in lacked & row.defaults.keys()}
        rows = (row for row in OPTIMIZERS.values() if wanted and wanted <= row.defaults.keys())
        changes["name"] = next((row.name for row in rows), base.name)
    keys = {f"optimizer.{key}": value for key, value in changes.items()}
    scenario = changed(Scenario(optimizer=replace(base, lr=base.rate)), keys)
    for key, why in unused(scenario, keys).items():
        raise InputError(f"{key.partition('.')[2]} would have no effect in {word:.40}: {why}.")
    return scenario.optimizer


def spelt(base: Settings, racer: Settings) -> str:
    """The word that makes `racer` from `base`."""
    parts = [racer.name + (f":{brief(racer.rate, 12)}" if racer.optimizer.has_rate else "")]
    usual = settings_in_use(replace(base, name=racer.name, rule=racer.rule))
    parts += [assignment(k, x) for k, x in settings_in_use(racer).items() if usual.get(k) != x]
    if racer.optimizer.typed and racer.rule != base.rule:
        parts.append(f"rule={shlex.quote('; '.join(statements_of(racer.optimizer.rule)))}")
    return ",".join(parts)
