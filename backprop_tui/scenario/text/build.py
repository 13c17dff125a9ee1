"""A program on the windows of a `[text]`, as the problem that a run trains."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from backprop_tui.autodiff.graph import Value
from backprop_tui.data.spec import Alphabet
from backprop_tui.data.text.corpus import Corpus, corpus_of
from backprop_tui.data.text.generated import RULES
from backprop_tui.errors import InputError
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.parse import mentioned
from backprop_tui.scenario.networks.build import most_parameters
from backprop_tui.scenario.rows import on_columns
from backprop_tui.scenario.text.programs import text_program
from backprop_tui.scenario.text.spec import Text
from backprop_tui.text import count, printable
from backprop_tui.training.model import Model
from backprop_tui.training.problem import count_rows
from backprop_tui.training.text import TextProblem

_CHARACTERS_A_STEP = 512
_KNOWN = (
    "X has windows of the text, as the numbers of their characters, and y the character after "
    "each. letters is how many there are to choose from, as in E = param(randn(letters, 8))."
)


@lru_cache(maxsize=1)
def _read(path: Path, stamp: object) -> tuple[str, list[str]]:
    from backprop_tui.data.text.reading import read_file

    return read_file(path)


@lru_cache(maxsize=2)
def _corpus(spec: Text, stamp: object, seed: int) -> Corpus:
    if spec.kind:
        name, text = str(spec.kind), "\n".join(RULES[spec.kind].lines())
    else:
        path = Path(spec.file or "")
        name, text = printable(path.name), _read(path, stamp)[0]
    return corpus_of(name, text, spec.form, spec.context, spec.held_out, seed)


def corpus_for(spec: Text, stamp: object, seed: int) -> Corpus:
    """It is the same for every model, so models compare. `stamp` changes when the file does."""
    if bool(spec.file) == bool(spec.kind):
        raise InputError('text: give one of file and kind, such as kind = "sums".')
    data = Text(spec.file, spec.kind, spec.form, spec.held_out, spec.context)
    return _corpus(data, stamp, seed)


def _model(
    text: str,
    alphabet: Alphabet,
    rows: int,
    seed: int,
    parameters: Mapping[str, Value],
    fixed: Mapping[str, Value],
) -> Model:
    named = set(mentioned(text))
    columns = dict.fromkeys(["X", "y", *{"real"} & named], (alphabet.context,))
    if "X" not in named:
        raise InputError(f"the program reads no text. {_KNOWN}")
    if "letters" in named - parameters.keys():
        fixed = {**fixed, "letters": float(len(alphabet.letters))}
    unknown = named - {*columns, *parameters, *fixed, *CONSTANTS}
    with on_columns(columns, {*parameters, *fixed}, unknown, _KNOWN, "the text"):
        return Model(text, parameters, fixed, columns, rows, seed)


def _check_size(spec: Text, alphabet: Alphabet) -> None:
    """Before the program is read, so that the refusal can name the dials."""
    letters, width = len(alphabet.letters), spec.width
    size = {
        "transformer": width * (2 * letters + alphabet.context + spec.blocks * (12 * width + 4)),
        "lstm": width * (2 * letters + 8 * width + 4),
        "pairs": letters**2,
    }[spec.model]
    if size > (most := most_parameters()):
        advice = "Use another model" if spec.model == "pairs" else "Lower its width or its blocks"
        raise InputError(f"text: {size:,} parameters are past the limit of {most:,}. {advice}.")


def text_problem(
    spec: Text,
    corpus: Corpus,
    loss: str | None = None,
    parameters: Mapping[str, Value] | None = None,
    fixed: Mapping[str, Value] | None = None,
) -> TextProblem:
    """Without a `loss`, the program is that of `spec.model`."""
    alphabet = corpus.alphabet
    if loss is None:
        _check_size(spec, alphabet)
    text = text_program(spec, alphabet) if loss is None else loss
    weighed = not alphabet.listed or "real" in mentioned(text) or spec.rules < 3
    if weighed != corpus.weighed:
        corpus = replace(corpus, weighed=weighed)
    batch = spec.batch or max(1, round(_CHARACTERS_A_STEP / alphabet.context))
    rows = min(batch, count_rows(corpus.columns[0]))
    model = _model(text, alphabet, rows, corpus.seed, parameters or {}, fixed or {})
    problem = TextProblem(model, corpus)
    if loss:
        problem.check()
    return problem


def described(spec: Text, stamp: object, problem: TextProblem) -> list[str]:
    """What was made of the user's own file."""
    corpus, path = problem.corpus, Path(spec.file or "")
    name, alphabet = printable(path.name), corpus.alphabet
    letters = f"{len(alphabet.letters):,} different characters"
    if alphabet.listed:
        train, test = (part.count("\n") - 1 for part in (corpus.train, corpus.held_out))
        what = f"a list of {train + test:,} items, in {letters}. Held out: {count(test, 'item')}"
    else:
        what = f"running text, in {letters}. Held out: its last {spec.held_out:.0%}"
    notices = [*_read(path, stamp)[1], f"{name} is read as {what}."]
    if corpus.repeated >= 0.1:
        notices.append(
            f"About {corpus.repeated:.0%} of the held-out text repeats the training text word for "
            "word, so the held-out loss is too low. Remove what is repeated."
        )
    return notices
