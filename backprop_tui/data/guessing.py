"""What can be told of a target without the model: by a plain guess, and by its nearest rows."""

from collections.abc import Mapping

import numpy as np

from backprop_tui.data.dataset import Dataset, Rows
from backprop_tui.text import brief, count, printable

_MOST_COMPARED = 200
_FEW_TO_SCORE = 30


def against_guessing(dataset: Dataset, metrics: Mapping[str, float]) -> str:
    """The held-out score in words, beside that of always giving training's usual answer."""
    train, test = dataset.train, dataset.test
    rows = count(len(test), "held-out row")
    if "test_accuracy" in metrics:
        usual = int(np.bincount(train.labels).argmax())
        right = round(metrics["test_accuracy"] * len(test))
        guessed = int(np.count_nonzero(test.labels == usual))
        name, better = printable(dataset.classes[usual]), right > guessed
        told = f"it gets {right:,} right; always answering '{name:.60}' gets {guessed:,}"
    elif np.isfinite(error := metrics.get("test_rmse", np.nan)):
        plain = dataset.units[1] * float(np.sqrt(np.mean((test.y - train.y.mean(0)) ** 2)))
        better = error < plain
        told = typical_error(dataset.target, error, "the training mean", plain)
    else:
        return ""
    verdict = "" if better else " There, it is no better than that guess."
    rough = " So few rows give only a rough score." if len(test) < _FEW_TO_SCORE else ""
    return f"On {rows} {told}.{verdict}{rough}"


def typical_error(target: str, error: float, guess: str, plain: float) -> str:
    return (
        f"its typical error (RMSE) in {printable(target):.60} is {brief(error, 4)}; "
        f"always answering {guess} gives {brief(plain, 4)}"
    )


def noise_share(rows: Rows) -> float:
    """About how much of the target's variance the inputs do not explain, from 0 to 1.

    It is the posterior mean under a Gaussian process, in which near rows have near targets.
    """
    x, y = (part[:_MOST_COMPARED] for part in (rows.x, rows.y))
    squares, y = np.square(x).sum(1), y - y.mean(0)
    distances = squares + squares[:, None] - 2 * x @ x.T
    if not (y.any() and np.ptp(x, axis=0).any() and distances.mean() > 0):
        return 1.0
    shares, evidence = np.geomspace(0.003, 1, 24), []
    for sharpness in (0.25, 1, 4, 16):
        kernel = np.exp(-sharpness * distances / distances.mean())
        kernel += kernel.mean() - kernel.mean(0) - kernel.mean(1)[:, None]
        sizes, directions = np.linalg.eigh(kernel / kernel.diagonal().mean() - 1 / len(x))
        # The first direction is that of the mean, which has been taken out.
        variances = np.outer(1 - shares, sizes[1:].clip(0)) + shares[:, None]
        seen = np.square(directions[:, 1:].T @ y).mean(1) / y.var()
        evidence.append(-(np.log(variances) + seen / variances).sum(1) / 2)
    chances = np.exp(evidence - np.max(evidence)).sum(0) * shares  # the grid is denser near 0
    return float(np.average(shares, weights=chances))
