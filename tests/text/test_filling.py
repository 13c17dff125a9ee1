"""A program that does not read `real` still learns each character of a list once."""

import numpy as np
import pytest

from backprop_tui.playground.experiment import Experiment
from backprop_tui.scenario.files import from_tables, from_toml, to_toml
from tests.text.making import file_of, words

PAIRS = "E = param(zeros(letters, letters)); output = E[X]; mean(softmax_cross_entropy(output, y))"


@pytest.mark.parametrize("rules", [2, 3])
def test_items_end_as_often_as_in_the_list_and_earlier_runs_keep_their_windows(tmp_path, rules):
    text = {"file": str(file_of(tmp_path, "\n".join(words(300)))), "rules": rules}
    experiment = Experiment(from_tables({"loss": PAIRS, "text": text}))
    problem = experiment.run.problem
    ends = np.mean(problem.columns["y"] == problem.alphabet.letters.index("\n"))
    listed = problem.corpus.train[1:]
    assert (ends == pytest.approx(listed.count("\n") / len(listed))) == (rules == 3)

    experiment.seek(5)
    saved = to_toml(experiment.snapshot())
    again = Experiment(from_toml(saved.replace("rules = 2\n", "")))  # as it was once written
    again.seek(3), experiment.seek(3)
    assert np.array_equal(again.run.state.weights, experiment.run.state.weights)
    assert again.notices == experiment.notices
