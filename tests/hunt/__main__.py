"""Hold what the product says of seeded problems to independent answers. It needs SciPy.

python -m tests.hunt FIRST SEEDS [CHECK...]   a line that it flags is a suspicion, to be settled
"""

import sys
from collections import Counter

from tests.hunt.statements import CHECKS, checked

first, seeds = map(int, sys.argv[1:3])
said, flagged = Counter(), Counter()
for seed in range(first, first + seeds):
    for name in sys.argv[3:] or CHECKS:
        for kind, true, details in checked(name, seed):
            said[kind] += 1
            if not true:
                flagged[kind] += 1
                print(seed, name, kind, details, flush=True)
for kind in sorted(said):
    print(f"{kind:28} {said[kind]:6} said {flagged[kind]:4} flagged")
