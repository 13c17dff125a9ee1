import math
import re

import numpy as np
import pytest
from msgspec.structs import replace

from backprop_tui.errors import InputError
from backprop_tui.explain.sentences.reading import kept_by_each, read
from backprop_tui.explain.sentences.sharing import shared_weight
from backprop_tui.explain.steps import ACTS
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.sequence.comparison import COMPARED, comparison
from backprop_tui.playground.sequence.in_view import now, sentence
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.scenario.files import from_tables
from backprop_tui.scenario.sequences.build import sentences_of, sequence_problem
from backprop_tui.training.run import Run
from tests.playground.playing import played

MODELS = ["embeddings", *COMPARED]


def kinds(playground):
    return [note.kind for note in present_notes(playground)]


@pytest.mark.parametrize("gap", [1, 7])
@pytest.mark.parametrize("name", MODELS)
def test_the_walk_has_five_acts_that_fit_and_its_check_agrees(name, gap):
    steps = list(present_walk(played(name, f"set sequence.gap={gap}", "step 3")))
    assert tuple(dict.fromkeys(step.act for step in steps)) == ACTS
    checked = [step for step in steps if step.act == "check"][-1].sheet.rows
    assert len(checked) > 4
    assert {row[-1] for row in checked} == {"✓ agree"}
    for step in steps:
        assert len(step.headline) <= 72
        assert len(step.reason) <= 150 or step.act == "update"


@pytest.mark.parametrize("name", COMPARED)
def test_a_step_back_says_what_its_unnamed_ends_are(name):
    steps = [step for step in present_walk(played(name, "set sequence.gap=3")) if step.carry]
    ends = [(end, step) for step in steps for end in step.carry[:2] if re.fullmatch(r"t\d+", end)]
    assert any(f"{end} = summary @ verb" in step.text for end, step in ends)
    for end, step in ends:
        assert re.search(rf"(?<!∂){end} = ", step.text), step.text


@pytest.mark.parametrize("name", ["rnn", "lstm"])
def test_the_words_contributions_add_up_to_the_engines_gradient(name):
    playground = played(name, "set sequence.gap=12", "step 5")
    carries = [step.carry for step in present_walk(playground) if "→recurrent" in step.headline]
    assert [carry.source for carry in carries] == [f"word {k}" for k in range(12, 0, -1)]
    totals = np.cumsum([carry.upstream * carry.local for carry in carries])
    np.testing.assert_allclose([carry.total for carry in carries], totals)
    gradient = now(playground).gradient["recurrent"]
    row, column = map(int, shared_weight(now(playground)).name[10:-1].split(","))
    assert totals[-1] == pytest.approx(gradient[row, column], rel=1e-12)
    walk = present_walk(playground)
    wires = [at for act, at, _ in walk.beats if act == "backward"]
    swept = [carry.total for carry in map(walk.flow().carry, wires) if carry.target == "recurrent"]
    np.testing.assert_allclose([total[row, column] for total in swept], totals)
    assert abs(totals[-1]) == pytest.approx(np.abs(gradient).max())


def test_the_first_sentence_is_of_the_full_length_and_the_others_are_mixed():
    playground, lengths = played("attention"), []
    for _ in range(6):
        lengths.append(len(sentence(playground).words))
        perform(playground, "row next")
    assert lengths[0] == 300
    assert len(set(lengths)) > 3


def test_a_typed_sentence_is_guessed_and_an_unknown_word_loses_nothing():
    playground = played("rnn", "set sequence.gap=4", "step 100", "select 4", "sentence Snow here")
    assert "“snow here” → “is”" in playground.message
    assert playground.selection.place is None
    with pytest.raises(InputError, match="“zebras”"):
        perform(playground, "sentence zebras here")
    assert sentence(playground).spelled == ["snow", "here"]
    perform(playground, "sentence")
    assert measure(playground, "typed") == 0


@pytest.mark.parametrize("command", ["select 41", "select x", "row 129", "word zebra", "word"])
def test_what_is_not_there_is_refused(command):
    with pytest.raises(InputError):
        played("rnn", command)


def test_the_selection_enters_at_either_end_and_goes_round():
    assert measure(played("rnn", "select next"), "selected") == 1
    assert measure(played("rnn", "select previous"), "selected") == 40
    assert measure(played("rnn", "select 40", "select next"), "selected") == 1


def test_each_compared_model_is_the_run_that_it_would_be_alone():
    playground = played("rnn", "set sequence.gap=5")
    for commands in (["step 12", "lr 0.05", "step 13"], ["back 18", "optimizer sgd", "step 26"]):
        for command in commands:
            perform(playground, command)
        found = comparison(playground, wait=True)
    for model in COMPARED:
        spec, settings = playground.scenario.sequence, playground.scenario.optimizer
        alone = Run(sequence_problem(replace(spec, model=model), 0), settings)
        alone.seek(7)
        alone.change(replace(settings, name="sgd"))
        alone.seek(33)
        assert found.runs[model].state.weights.tolist() == alone.state.weights.tolist()
        assert found.standings[model][:2] == (33, alone.metrics["test_accuracy"])


def test_the_comparison_is_left_to_the_background():
    playground = played("rnn", "set sequence.gap=5", "step 20")
    assert comparison(playground).standings == {}
    while playground.background.busy:
        playground.background.work(1)
    assert [standing.step for standing in comparison(playground).standings.values()] == [20] * 3


@pytest.mark.parametrize(
    ("name", "commands", "kind"),
    [
        ("rnn", [], "vanishing"),
        ("rnn", ["set sequence.scale=5"], "exploding"),
        ("lstm", ["set sequence.forget_bias=-1"], "vanishing"),
        ("embeddings", ["set sequence.decoys=true"], "order-blind"),
        ("attention", ["set sequence.gap=20", "lr 0.0003", "step 300"], "guessing"),
        ("lstm", ["set optimizer.name=sgd optimizer.clip=0", "lr 1e12", "step 5"], "divergence"),
    ],
)
def test_each_fault_is_named(name, commands, kind):
    assert kind in kinds(played(name, *commands))[:1]


def own_model(lines, *commands, lr=0.03, **sequence):
    loss = "vectors = param(randn(24, 6))[words]; places = arange(words.shape[1]); "
    loss += f"{lines}; mean(softmax_cross_entropy(output, y))"
    tables = {"loss": loss, "sequence": sequence, "optimizer": {"name": "adam", "lr": lr}}
    return played(from_tables(tables), *commands)


@pytest.mark.parametrize(
    ("read", "blind"),
    [
        ("sum(vectors, axis=1)", True),
        ("sum(vectors*0.7**places[:, None], axis=1)", False),
        ("(vectors[:, 0] + vectors[:, -2])", False),
    ],
)
def test_order_blindness_is_in_the_model_and_not_in_its_weights(read, blind):
    playground = own_model(f"output = {read} @ param(zeros(6, 2))", decoys=True, spread=0)
    assert ("order-blind" in kinds(playground)) == blind


def test_a_model_that_knows_half_is_not_guessing():
    lines = "output = (vectors[:, 0]*(words[:, :1] < 2)) @ param(zeros(6, 2)) + param(zeros(2))"
    playground = own_model(lines, "step 300", gap=3)
    assert 0.65 < playground.run.metrics["test_accuracy"] < 0.9
    assert "guessing" not in kinds(playground)


def test_gates_are_no_shares_of_attention():
    lines = "shares = 0.02 + 0.9*(words < 4); mixed = sum(vectors*shares[:, :, None], axis=1); "
    playground = own_model(
        f"{lines}output = mixed @ param(zeros(6, 2)) + param(zeros(2))", "step 60"
    )
    assert playground.run.metrics["test_accuracy"] == 1
    assert "shortcut" not in kinds(playground)


@pytest.mark.parametrize("name", ["embeddings", "lstm", "attention"])
def test_a_healthy_run_stays_quiet(name):
    playground = played(name)
    for _ in range(15):
        assert set(kinds(playground)) <= {"converged"}
        perform(playground, "step 20")


def test_facts_follow_the_commands():
    playground = played("lstm", "set sequence.forget_bias=2", "sentence rain here", "word cats")
    facts = ("forget_bias", "model_lstm", "model_rnn", "length", "waits", "word_cats", "clip")
    assert [measure(playground, name) for name in facts] == [2, 1, 0, 2, 2, 1, 1]
    assert measure(playground, "chance - chance_is") == 0
    assert measure(playground, "onehot_cats_rain") == pytest.approx(math.sqrt(2))
    assert math.isnan(measure(playground, "share_first"))
    with pytest.raises(InputError, match="no fact distance_cats_zebra"):
        measure(playground, "distance_cats_zebra")


@pytest.mark.parametrize("name", MODELS)
def test_the_gradients_at_the_words_add_up_to_the_tables(name):
    numbers = now(played(name, "sentence the cats near the mill"))
    table = np.zeros_like(numbers.gradient["embedding"])
    np.add.at(table, list(numbers.sentence.words), numbers.slopes["vectors"])
    np.testing.assert_allclose(table, numbers.gradient["embedding"], atol=1e-14)


def test_attention_that_finds_only_one_kind_of_subject_is_named():
    playground = played("attention", "set sequence.gap=40 seed=7", "step 100")
    assert "only for a singular subject, and says “are”" in present_notes(playground)[0].text


def test_one_sentence_whose_subject_is_overlooked_is_no_shortcut():
    playground = played("attention", "set sequence.gap=40 seed=2", "step 100", "row 2")
    assert measure(playground, "share_first") < 0.01
    assert present_notes(playground) == []


@pytest.mark.parametrize("name", ["rnn", "lstm"])
def test_a_batch_keeps_the_gradient_that_each_sentence_keeps_alone(name):
    playground = played(name)
    given = playground.problem, playground.problem.start
    _, held_out = sentences_of(playground.scenario.sequence, 0)
    alone = [read(*given, held_out.one(k)).kept for k in (0, 70, 127)]
    np.testing.assert_allclose(kept_by_each(*given)[[0, 70, 127]], alone)


def test_a_visit_goes_to_a_words_step_in_either_direction():
    playground = played("lstm", "sentence cats near the old mill", "visit 2")
    assert present_step(playground).headline.startswith("memory 2 =")
    for command in ("backward", "visit last", "next 3"):
        perform(playground, command)
    assert (present_step(playground).carry.source, measure(playground, "words_left")) == (
        "word 2",
        1,
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_circuit_follows_the_same_sentence_and_the_walk_keeps_its_act(name):
    playground = played(name, "sentence cats near the old mill", "backward", "visit 1")
    perform(playground, "show circuit")
    assert present_step(playground).act == "backward"
    assert measure(playground, "value_loss") == pytest.approx(now(playground).loss)
    perform(playground, "mode forward")
    checked = [step for step in present_walk(playground) if step.act == "check"][-1].sheet.rows
    assert {row[-1] for row in checked} == {"✓ agree"}


def test_an_edited_program_keeps_its_weights_sentences_and_diagnoses():
    playground = played("rnn", "step 2", "sentence rain here")
    weights, text = playground.run.state.weights, playground.problem.model.text
    perform(playground, f"formula {text.replace('tanh(scores)', '0.9*tanh(scores)')}")
    np.testing.assert_array_equal(playground.run.state.weights, weights)
    assert sentence(playground).spelled == ["rain", "here"]
    assert kinds(playground)[0] == "vanishing"
    (cure,) = present_notes(playground)[0].candidates()
    assert cure.commands == ("set sequence.gap=5",)
    with pytest.raises(InputError, match="no dial 'width'"):
        perform(playground, "adjust width 4")
    perform(playground, "adjust gap 5")
    assert measure(playground, "gap + model_rnn") == 5


def test_a_dial_starts_afresh_after_a_weight_was_moved():
    playground = played("rnn", "move recurrent[0,0]=3", "adjust model lstm")
    np.testing.assert_array_equal(playground.problem.start, played("lstm").problem.start)
