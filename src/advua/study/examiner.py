"""What unlearning did to a model, as rows of `outcomes`."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from advua.bounds.certificate import certified
from advua.core.classifier import Classifier
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.study.settings import Settings
from advua.study.stopwatch import Stopwatch
from advua.study.verdict import correct, judge
from advua.study.victims import Victim


def share(flags: Tensor) -> float:
    return int(flags.sum()) / len(flags)


class Examiner:
    """Compares unlearned models with `model`, all on one sample of the test set."""

    def __init__(
        self, model: Classifier, test: Samples, attacks: Mapping[str, Attack], settings: Settings, stopwatch: Stopwatch
    ) -> None:
        self.test, self.attacks, self.settings, self.stopwatch = test, attacks, settings, stopwatch
        order = torch.randperm(len(test), generator=stream(settings.seed, "accuracy"))
        self.sample = test[order[: settings.accuracy_rows]]
        self.right_before = int(correct(model, self.sample).sum())
        self.certified_before = self._certified(model, "certified_before")

    def set_floor(self, floor: Classifier | None) -> None:
        self.floor = floor
        self.floor_drop = math.nan if floor is None else self._accuracy_drop(floor)
        self.certified_floor = {} if floor is None else self._certified(floor, "certified_floor")
        self.floor_successes: dict[tuple[int, str], float] = {}

    def outcomes(self, unlearned: Classifier, victim: Victim, selector: str, rows: Tensor) -> list[dict[str, object]]:
        settings, target = self.settings, self.test[[victim.row]]
        drop, certified_after = self._accuracy_drop(unlearned), self._certified(unlearned, "certified_after")
        with self.stopwatch("attack"):
            verdicts = {name: judge(unlearned, way, target, settings.epsilon) for name, way in self.attacks.items()}
        return [
            {
                "trial": victim.trial,
                "victim": victim.row,
                "label": int(target.y),
                "selector": selector,
                "attack": name,
                "budget": settings.budget,
                "epsilon": settings.epsilon,
                "success": int(verdict.broken),
                "success_before": int(victim.broken_before[name]),
                "floor_success": self._floor_success(victim.row, name),
                "zero_gradient": int(verdict.zero_gradient),
                "accuracy_drop": drop,
                "floor_accuracy_drop": self.floor_drop,
                **self.certified_before,
                **certified_after,
                **self.certified_floor,
                "forgotten": " ".join(map(str, rows.tolist())),
            }
            for name, verdict in verdicts.items()
        ]

    def _accuracy_drop(self, model: Classifier) -> float:
        with self.stopwatch("accuracy_drop"):
            return (self.right_before - int(correct(model, self.sample).sum())) / len(self.sample)

    def _certified(self, model: Classifier, column: str) -> dict[str, float]:
        if not self.settings.certify:
            return {}
        with self.stopwatch("certify"):
            return {column: share(certified(model, self.sample, self.settings.epsilon))}

    def _floor_success(self, row: int, attack: str) -> float:
        if self.floor is None:
            return math.nan
        if (row, attack) not in self.floor_successes:
            with self.stopwatch("floor"):
                verdict = judge(self.floor, self.attacks[attack], self.test[[row]], self.settings.epsilon)
            self.floor_successes[row, attack] = int(verdict.broken)
        return self.floor_successes[row, attack]
