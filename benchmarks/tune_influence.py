"""Compare the settings of `influence`, on the models and victims of `benchmarks.tune`."""

import sys

from advua import Influence
from benchmarks.tune import show, tuning_result

SELECTORS = {
    "default": Influence(),
    "rounds=1": Influence(rounds=1),
    "rounds=1 shortlist=1": Influence(rounds=1, shortlist=1),
    "rounds=1 rivals=1": Influence(rounds=1, rivals=1),
}

if __name__ == "__main__":
    show(tuning_result(SELECTORS, "victims=120", "accuracy_rows=250", "smallest=true", *sys.argv[1:]))
