"""What unlearning did to a model, as rows of `outcomes`."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from advua.attacks.clean import Clean
from advua.attacks.pgd import PGD
from advua.bounds.certificate import certified
from advua.core.classifier import Classifier
from advua.core.protocols import Attack, Service
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.study.accuracy import robust_accuracies
from advua.study.gallery import attacked
from advua.study.neighborhood import survey
from advua.study.prefixes import shortest_prefixes
from advua.study.settings import Settings
from advua.study.stopwatch import Stopwatch
from advua.study.verdict import Sides, Verdict, confidence, correct, judge, resists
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
    """Compares unlearned models with the service's own, all on one sample of the test set."""

    def __init__(
        self,
        service: Service,
        source: Classifier | None,
        floor: Classifier | None,
        test: Samples,
        attacks: Mapping[str, Attack],
        settings: Settings,
        stopwatch: Stopwatch,
    ) -> None:
        """Before unlearning, examples are made on `source`, or else on the model that they are tried on."""
        self.service, self.test, self.attacks, self.settings = service, test, attacks, settings
        self.stopwatch, model = stopwatch, service.model
        self.before = Sides(model, source or model)
        self.rows = split_test_rows(len(test), settings)[0]
        self.sample = test[self.rows].on(model.device)
        self.right_before = correct(model, self.sample)
        self.certified_before = self._certified(model, "certified_before")
        self.floor = None if floor is None else Sides(floor, source or floor)
        self.floor_drop = math.nan if floor is None else self._accuracy_drop(floor)
        self.certified_floor = {} if floor is None else self._certified(floor, "certified_floor")
        self.floor_successes: dict[Aim, float] = {}

    def outcomes(
        self,
        unlearn: Callable[[int], Sides],
        victims: Sequence[Victim],
        selector: str,
        rows: Tensor,
        shown: Collection[Victim],
    ) -> list[dict[str, Any]]:
        """`unlearn` gives the models that have forgotten so many of `rows`. Victims in `shown` get an `example`."""
        settings, unlearned = self.settings, unlearn(len(rows))
        drop = self._accuracy_drop(unlearned.target, victims)
        certified_after = self._certified(unlearned.target, "certified_after")
        noticed = settings.notices(drop)
        verdicts = {
            (victim, name): self._judge(unlearned, (victim, name)) for victim in victims for name in self.attacks
        }
        won = [aim for aim, verdict in verdicts.items() if verdict.broken]
        smallest = self._smallest(unlearn, victims, won, len(rows), unlearned) if settings.smallest else {}
        unbroken = {"smallest": math.nan, "smallest_accuracy_drop": math.nan} if settings.smallest else {}
        whole_class, whole_test = self._whole_class(unlearned, victims), self._whole_test(unlearned)
        unattacked = {victim: self._unattacked(unlearned.target, victim, rows, noticed) for victim in victims}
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
                **({"robust_after": whole_test[name]} if whole_test else {}),
                **unattacked[victim],
                "forgotten": " ".join(map(str, rows.tolist())),
                "example": attacked(unlearned.target, verdict.points) if victim in shown else None,
            }
            for (victim, name), verdict in verdicts.items()
        ]

    def _judge(self, model: Sides, aim: Aim, stage: str = "attack") -> Verdict:
        victim, attack = aim
        with self.stopwatch(stage):
            return judge(model, self.attacks[attack], self.test[[victim.row]], self.settings.threat)

    def _unattacked(self, unlearned: Classifier, victim: Victim, rows: Tensor, noticed: bool) -> dict[str, float]:
        """What holds for the victim as it is, whatever the attack."""
        sample = self.test[[victim.row]]
        with self.stopwatch("attack"):
            wrong = bool(judge(unlearned, Clean(), sample, self.settings.threat).broken)
            sure = float(confidence(self.before.target, sample))
        columns = {"success_clean": int(wrong and not noticed), "confidence": sure}
        if not self.settings.neighborhood:
            return columns
        with self.stopwatch("neighborhood"):
            return columns | survey(self.service, unlearned, sample, rows)

    def _whole_test(self, unlearned: Sides) -> dict[str, float]:
        if not self.settings.whole_test:
            return {}
        with self.stopwatch("whole_test"):
            return robust_accuracies(unlearned, self.attacks, self.test, self.settings.threat)

    def _smallest(
        self, unlearn: Callable[[int], Sides], victims: Sequence[Victim], won: list[Aim], size: int, model: Sides
    ) -> dict[Aim, dict[str, float]]:
        """The shortest start of the request that breaks each victim, if that goes unnoticed."""
        free = [aim for aim in won if self._needs_no_rows(aim)]
        found = dict.fromkeys(free, (0, 0.0 if self.floor is None else self.floor_drop))
        others, drops = [aim for aim in won if aim not in free], {}
        for aim, rows, shorter in shortest_prefixes(unlearn, self._broken, others, size, model):
            if rows not in drops:
                drops[rows] = self._accuracy_drop(shorter.target, victims)
            found[aim] = rows, drops[rows]
        return {
            aim: {"smallest": rows, "smallest_accuracy_drop": drop}
            for aim, (rows, drop) in found.items()
            if not self.settings.notices(drop)
        }

    def _broken(self, model: Sides, aim: Aim) -> bool:
        return bool(self._judge(model, aim).broken)

    def _needs_no_rows(self, aim: Aim) -> bool:
        return aim[0].broken_before[aim[1]] if self.floor is None else bool(self._floor_success(aim))

    def _whole_class(self, unlearned: Sides, victims: Sequence[Victim]) -> dict[str, float]:
        """Whether a request against some rows of a class carries over to those that the search never saw."""
        settings = self.settings
        if not settings.shared or settings.victim_class is None:
            return {}
        rows = (self.test.y == settings.victim_class).nonzero().flatten()
        others = self.test[rows[_apart(rows, victims)][: settings.accuracy_rows]]
        standing = partial(resists, attacks=[PGD()], samples=others, threat=settings.threat)
        with self.stopwatch("class"):
            models = {"class_robust_before": self.before, "class_robust_after": unlearned}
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
