"""What a run's result is worth, in words."""

from collections.abc import Iterator

import numpy as np

from backprop_tui.data.guessing import against_guessing, typical_error
from backprop_tui.scenario.coefficients import has_coefficients
from backprop_tui.text import brief, count
from backprop_tui.training.fit import find_fit
from backprop_tui.training.run import Run


def score_in_words(run: Run) -> Iterator[str]:
    """How it does beside a plain guess: on all held-out rows, or a formula on those it fits."""
    if run.failure:
        return
    if run.problem.dataset:
        metrics = run.metrics | run.problem.final_metrics(run.state.weights)
        yield from filter(None, [against_guessing(run.problem.dataset, metrics)])
    elif run.problem.rows > 1:
        yield from _of_a_formula(run)


def _of_a_formula(run: Run) -> Iterator[str]:
    """Only where the loss is the squared difference with a column, halved or summed as may be."""
    problem, rows = run.problem, run.problem.rows
    if not (fit := find_fit(problem)) or fit.target not in problem.columns:
        return
    with np.errstate(all="ignore"):
        predicted, actual = fit.compare(run.state.weights, problem.columns)
        squares, plain = np.square(predicted - actual), float(actual.std())
        error, rounding = float(np.sqrt(squares.mean())), 1e-6 * plain
        usual = squares.mean() * np.array([1, 0.5, rows, rows / 2])
        squared = np.isclose(usual, problem.loss(run.state.weights), 1e-5, np.square(rounding))
    if not (0 < plain < np.inf and squared.any()):
        return
    told = f"On the {count(rows, 'row')} that it was fitted to "
    told += f"{typical_error(fit.target, error, 'the mean', plain)}."
    told += "" if error < plain - rounding else " It is no better than that guess."
    worst = int(squares.argmax())
    # Among a few rows, mere noise often gives one of them half.
    if error > rounding and (share := squares[worst] / squares.sum()) > 0.5 + 1.5 / rows:
        row = f"Row {worst + 1:,}" if problem.lines is None else f"Line {problem.lines[worst]:,}"
        told += (
            f" {row} alone holds {share:.0%} of the loss: it has {brief(actual[worst], 6)}, "
            f"where the fit gives {brief(predicted[worst], 6)}."
        )
    yield told


def doubts_of_coefficients(run: Run) -> Iterator[str]:
    """Why those of a linear model are not the one best fit to its training rows."""
    dataset = run.problem.dataset
    if not (dataset and dataset.encoding and has_coefficients(run.problem.model, dataset.encoding)):
        return
    if decay := run.settings.weight_decay:
        cure = "" if dataset.classes else " For the plain fit, set optimizer.weight_decay=0."
        yield f"Weight decay {brief(decay)} shrinks the coefficients.{cure}"
    if run.status != "converged":
        yield "The run has not converged, so the coefficients are not those of the best fit."
    x = dataset.train.x - dataset.train.x.mean(0)
    needed = x.shape[1] - len(dataset.encoding.categories)  # each one's inputs add up to 1
    lengths = np.linalg.norm(x, axis=0)
    # A difference of under 1e-8 between inputs is squared in the loss, and lost in its rounding.
    if len(x) <= needed or np.linalg.matrix_rank(x / np.where(lengths, lengths, 1), 1e-8) < needed:
        why = "they are too few" if len(x) <= needed else "an input follows from the others"
        yield f"The training rows do not determine the coefficients: {why}, so others fit as well."
