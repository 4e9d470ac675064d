"""The model's accuracies on the whole test set."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from advua.attacks.pgd import PGD
from advua.bounds.certificate import certified
from advua.core.classifier import Classifier
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.core.threat import Threat
from advua.study.plan import Plan
from advua.study.settings import Settings
from advua.study.steps import Steps
from advua.study.verdict import Sides, block_rows, correct, resists


def accuracies(model: Classifier, test: Samples, settings: Settings, steps: Steps) -> tuple[float, float, float | None]:
    """Clean, under PGD-7 towards any label, and proven if the study certifies."""
    size, any_label = block_rows(test), replace(settings.threat, target=None)

    def count(start: int) -> list[int]:
        block = test[start : start + size]
        with steps.stopwatch("accuracy"):
            proven = certified(model, block, settings.epsilon).sum() if settings.certify else 0
            return [int(correct(model, block).sum()), int(resists(model, [PGD()], block, any_label).sum()), int(proven)]

    counts = steps.each("Robust accuracy", "block", range(0, len(test), size), count)
    clean, robust, proven = (sum(column) / len(test) for column in zip(*counts, strict=True))
    return clean, robust, proven if settings.certify else None


def robust_accuracies(model: Sides, attacks: Mapping[str, Attack], test: Samples, threat: Threat) -> dict[str, float]:
    """Under each attack by itself."""
    return {name: int(resists(model, [attack], test, threat).sum()) / len(test) for name, attack in attacks.items()}


def with_drop_ratio(plan: Plan, outcomes: pd.DataFrame, attacks: Mapping[str, Attack], test: Samples) -> pd.DataFrame:
    """Put `robust_before` and Eq. 27 around `robust_after`. The ratio has no value where no row was robust."""
    steps, outcomes = plan.steps if plan.source else plan.steps.of_model, outcomes.copy()

    def measure() -> dict[str, float]:
        with steps.stopwatch("whole_test"):
            return robust_accuracies(plan.untouched, attacks, test, plan.settings.threat)

    before, place = outcomes.attack.map(steps.once("Whole test set", measure)), list(outcomes).index("robust_after")
    outcomes.insert(place, "robust_before", before)
    outcomes.insert(place + 2, "drop_ratio", 1 - outcomes.robust_after / before.where(before > 0))
    return outcomes
