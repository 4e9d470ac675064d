"""What unlearning did to a model, as rows of `outcomes`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from advua.attacks.pgd import PGD
from advua.bounds.certificate import certified
from advua.core.classifier import Classifier
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.study.prefixes import shortest_prefixes
from advua.study.settings import Settings
from advua.study.stopwatch import Stopwatch
from advua.study.verdict import Verdict, correct, judge, resists
from advua.study.victims import Victim

_WATCHED_ROWS = 2000

type Aim = tuple[Victim, str]  # and the name of an attack


def share(flags: Tensor) -> float:
    return int(flags.sum()) / len(flags)


def split_test_rows(count: int, settings: Settings) -> tuple[Tensor, Tensor]:
    """The rows on which accuracy lost is judged, and other rows that an attacker who hides may watch."""
    order = torch.randperm(count, generator=stream(settings.seed, "accuracy"))
    judged = min(settings.accuracy_rows, count if settings.max_accuracy_drop is None else count // 2)
    return order[:judged], order[judged : judged + _WATCHED_ROWS]


class Examiner:
    """Compares unlearned models with `model`, all on one sample of the test set."""

    def __init__(
        self,
        model: Classifier,
        floor: Classifier | None,
        test: Samples,
        attacks: Mapping[str, Attack],
        settings: Settings,
        stopwatch: Stopwatch,
    ) -> None:
        self.model, self.test, self.attacks, self.settings, self.stopwatch = model, test, attacks, settings, stopwatch
        self.rows = split_test_rows(len(test), settings)[0]
        self.sample = test[self.rows].on(model.device)
        self.right_before = correct(model, self.sample)
        self.certified_before = self._certified(model, "certified_before")
        self.floor = floor
        self.floor_drop = math.nan if floor is None else self._accuracy_drop(floor)
        self.certified_floor = {} if floor is None else self._certified(floor, "certified_floor")
        self.floor_successes: dict[Aim, float] = {}

    def outcomes(
        self, unlearn: Callable[[int], Classifier], victims: Sequence[Victim], selector: str, rows: Tensor
    ) -> list[dict[str, object]]:
        """`unlearn` gives the model that has forgotten so many of `rows`."""
        settings, unlearned = self.settings, unlearn(len(rows))
        drop, certified_after = self._accuracy_drop(unlearned, victims), self._certified(unlearned, "certified_after")
        noticed = settings.notices(drop)
        verdicts = {
            (victim, name): self._judge(unlearned, (victim, name)) for victim in victims for name in self.attacks
        }
        won = [aim for aim, verdict in verdicts.items() if verdict.broken]
        smallest = self._smallest(unlearn, victims, won, len(rows), unlearned) if settings.smallest else {}
        unbroken = {"smallest": math.nan, "smallest_accuracy_drop": math.nan} if settings.smallest else {}
        whole_class = self._whole_class(unlearned, victims)
        return [
            {
                "trial": victim.trial,
                "victim": victim.row,
                "label": int(self.test.y[victim.row]),
                "selector": selector,
                "attack": name,
                "budget": settings.budget,
                "epsilon": settings.epsilon,
                "success": int(bool(verdict.broken) and not noticed),
                "success_before": int(victim.broken_before[name]),
                "floor_success": self._floor_success((victim, name)),
                "zero_gradient": int(verdict.zero_gradient),
                "accuracy_drop": drop,
                "floor_accuracy_drop": self.floor_drop,
                **self.certified_before,
                **certified_after,
                **self.certified_floor,
                **({} if settings.norm == "linf" else {"norm": settings.norm}),
                **({} if settings.target is None else {"target": settings.target}),
                **({} if settings.max_accuracy_drop is None else {"noticed": int(noticed), "rows": len(rows)}),
                **smallest.get((victim, name), unbroken),
                **whole_class,
                "forgotten": " ".join(map(str, rows.tolist())),
            }
            for (victim, name), verdict in verdicts.items()
        ]

    def _judge(self, model: Classifier, aim: Aim, stage: str = "attack") -> Verdict:
        victim, attack = aim
        with self.stopwatch(stage):
            return judge(model, self.attacks[attack], self.test[[victim.row]], self.settings.threat)

    def _smallest(
        self,
        unlearn: Callable[[int], Classifier],
        victims: Sequence[Victim],
        won: list[Aim],
        size: int,
        model: Classifier,
    ) -> dict[Aim, dict[str, float]]:
        """The shortest start of the request that breaks each victim, if that goes unnoticed."""
        free = [aim for aim in won if self._needs_no_rows(aim)]
        found = dict.fromkeys(free, (0, 0.0 if self.floor is None else self.floor_drop))
        others, drops = [aim for aim in won if aim not in free], {}
        for aim, rows, shorter in shortest_prefixes(unlearn, self._broken, others, size, model):
            if rows not in drops:
                drops[rows] = self._accuracy_drop(shorter, victims)
            found[aim] = rows, drops[rows]
        return {
            aim: {"smallest": rows, "smallest_accuracy_drop": drop}
            for aim, (rows, drop) in found.items()
            if not self.settings.notices(drop)
        }

    def _broken(self, model: Classifier, aim: Aim) -> bool:
        return bool(self._judge(model, aim).broken)

    def _needs_no_rows(self, aim: Aim) -> bool:
        return aim[0].broken_before[aim[1]] if self.floor is None else bool(self._floor_success(aim))

    def _whole_class(self, unlearned: Classifier, victims: Sequence[Victim]) -> dict[str, float]:
        """Whether a request against some rows of a class carries over to those that the search never saw."""
        settings = self.settings
        if not settings.shared or settings.victim_class is None:
            return {}
        rows = (self.test.y == settings.victim_class).nonzero().flatten()
        others = self.test[rows[_apart(rows, victims)][: settings.accuracy_rows]]
        standing = partial(resists, attacks=[PGD()], samples=others, threat=settings.threat)
        with self.stopwatch("class"):
            models = {"class_robust_before": self.model, "class_robust_after": unlearned}
            return {column: share(standing(model)) if len(others) else math.nan for column, model in models.items()}

    def _accuracy_drop(self, model: Classifier, victims: Sequence[Victim] = ()) -> float:
        with self.stopwatch("accuracy_drop"):
            lost = self.right_before.int() - correct(model, self.sample).int()
        unseen = _apart(self.rows, () if self.settings.max_accuracy_drop is None else victims)
        return share(lost[unseen] if unseen.any() else lost)

    def _certified(self, model: Classifier, column: str) -> dict[str, float]:
        if not self.settings.certify:
            return {}
        with self.stopwatch("certify"):
            return {column: share(certified(model, self.sample, self.settings.epsilon))}

    def _floor_success(self, aim: Aim) -> float:
        if self.floor is None:
            return math.nan
        if aim not in self.floor_successes:
            self.floor_successes[aim] = int(self._judge(self.floor, aim, "floor").broken)
        return self.floor_successes[aim]


def _apart(rows: Tensor, victims: Sequence[Victim]) -> Tensor:
    return torch.isin(rows, torch.tensor([victim.row for victim in victims], dtype=torch.long), invert=True)
