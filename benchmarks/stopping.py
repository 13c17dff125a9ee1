"""How much rows flatter the step that they chose: `python -m benchmarks.stopping`.

The default network is trained on a made-up table, and at each measure it answers fresh rows. Many
held-out sets are drawn from those. Each stops the run by the usual rule, and its score there is
compared with that of all the fresh rows.
"""

import numpy as np

from backprop_tui.data.encoding import encode_numbers
from backprop_tui.scenario.build import build
from backprop_tui.scenario.files import from_tables
from backprop_tui.training.run import Run

SIZES, SEEDS, FRESH, SETS, STEPS = (40, 100, 400, 1000, 2000), 6, 10_000, 300, 1200
TARGETS = {"pure noise": (0, 1), "noisy": (1, 1), "nearly clean": (1, 0.2)}


def drawn(random, rows, signal, noise, classes):
    x = random.normal(size=(rows, 6))
    y = x[:, 0] + 0.7 * x[:, 1] * x[:, 2] + 0.7 * np.sin(2 * x[:, 3])
    y = signal * y + noise * random.normal(size=rows)
    return x, (y > 0).astype(float) if classes else y


def stops(curves, patience):
    """For each curve of losses, the measure at which early stopping ends."""
    measures = np.arange(curves.shape[1])
    lowest = curves == np.minimum.accumulate(curves, 1)
    best = np.maximum.accumulate(np.where(lowest, measures, 0), 1)
    over = (measures - best >= patience) | (measures == measures[-1])
    return best[np.arange(len(best)), over.argmax(1)]


def flattery(rows, target, classes, seed):
    """In points of accuracy, or in percent of the RMSE."""
    random = np.random.default_rng([seed, rows])
    (x, y), (fresh, truth) = (drawn(random, n, *target, classes) for n in (rows, FRESH))
    columns = dict(zip("abcdeft", [*x.T.tolist(), y.tolist()], strict=True))
    scenario, problem, _ = build(
        from_tables({"seed": seed, "data": {"columns": columns, "target": "t"}})
    )
    run, losses, scores = Run(problem, scenario.optimizer), [], []
    given = {"X": encode_numbers(problem.encoding, fresh), "y": truth[:, None]}
    middle, spread = problem.encoding.units
    for _ in range(STEPS // problem.measure_every):
        output = problem.answers(problem.trained(run.state.weights), given, "output")[0][:, 0]
        error = (middle + spread * output - truth) ** 2
        losses.append(np.logaddexp(0, output) - output * truth if classes else error)
        scores.append((output > 0) == truth if classes else -error)
        run.advance(problem.measure_every)
    losses, scores = np.array(losses), np.array(scores)
    sets = [random.choice(FRESH, rows // 4, replace=False) for _ in range(SETS)]
    curves = np.array([losses[:, each].mean(1) for each in sets])
    at = stops(curves, problem.patience / problem.measure_every)
    gaps = np.array([scores[:, each].mean(1) for each in sets]) - scores.mean(1)
    # At one fixed step the gap is luck alone, so taking it off leaves less noise.
    gap = np.mean(gaps[np.arange(SETS), at] - gaps[:, int(np.median(at))])
    return 100 * gap if classes else 50 * gap / losses.mean(1)[at].mean()


if __name__ == "__main__":
    print("Rows", *SIZES, sep="\t")
    for classes in (True, False):
        for name, target in TARGETS.items():
            means = [
                np.mean([flattery(n, target, classes, k) for k in range(SEEDS)]) for n in SIZES
            ]
            kind = "accuracy, points" if classes else "RMSE, %"
            print(f"{kind}: {name}", *(f"{mean:.1f}" for mean in means), sep="\t", flush=True)
