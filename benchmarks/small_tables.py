"""What `run` reaches on small tables, on fresh rows: `python -m benchmarks.small_tables`.

Each figure is a mean over made-up tables. Rules 3 halve the held-out rows, and stop early.
"""

import sys

import numpy as np

from backprop_tui.api.descent import descent_of
from backprop_tui.scenario.files import from_tables
from benchmarks.stopping import TARGETS, drawn

SIZES, SEEDS, FRESH = (12, 20, 40, 100), 8, 5000


def reached(rows, target, classes, seed, rules):
    """The accuracy in percent, or the RMSE in percent of that of the table's mean."""
    random = np.random.default_rng([seed, rows])
    (x, y), (fresh, truth) = (drawn(random, n, *target, classes) for n in (rows, FRESH))
    columns = dict(zip("abcdeft", [*x.T.tolist(), y.tolist()], strict=True))
    data = {"columns": columns, "target": "t", "rules": rules}
    answers = descent_of(from_tables({"seed": seed, "data": data}), {}).run().model.predict(fresh)
    if classes:
        return 100 * np.mean(answers.astype(float) == truth)
    return 100 * np.sqrt(np.mean((answers - truth) ** 2) / np.mean((y.mean() - truth) ** 2))


if __name__ == "__main__":
    rules = int(sys.argv[1]) if sys.argv[1:] else 4
    print("Rows", *SIZES, sep="\t")
    for classes in (False, True):
        for name, target in TARGETS.items():
            found = [[reached(n, target, classes, k, rules) for k in range(SEEDS)] for n in SIZES]
            kind = "accuracy, %" if classes else "RMSE, % of the mean's"
            print(f"{kind}: {name}", *(f"{np.mean(x):.0f}" for x in found), sep="\t", flush=True)
