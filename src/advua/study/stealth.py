"""Cutting any selector's request so that it stays unnoticed."""

from collections.abc import Callable, Iterable
from itertools import product

from advua.core.classifier import Classifier
from advua.core.protocols import Attack, Watch
from advua.core.samples import Samples
from advua.core.threat import Threat
from advua.study.prefixes import shortest_prefixes
from advua.study.verdict import correct, judge

CAUTION = 1.0  # standard errors


class Stealth:
    """The attacker's rehearsal, on test rows of its own. The drop is judged on others."""

    def __init__(self, model: Classifier, watch: Watch, attacks: Iterable[Attack], threat: Threat) -> None:
        self.watch, self.attacks, self.threat = watch, list(attacks), threat
        self.right_before = correct(model, watch.rows)

    def enough(self, unlearn: Callable[[int], Classifier], size: int, victims: Samples) -> int:
        """How many of the request's `size` rows to send: no more than stay quiet, nor than its successes need."""
        model = unlearn(size)
        if self._loud(model):
            _, first_loud, _ = next(shortest_prefixes(unlearn, lambda trial, _: self._loud(trial), [0], size, model))
            size = max(0, first_loud - 1)
            model = unlearn(size)

        def broken(trial: Classifier, aim: tuple[int, int]) -> bool:
            return bool(judge(trial, self.attacks[aim[1]], victims[[aim[0]]], self.threat).broken)

        won = [aim for aim in product(range(len(victims)), range(len(self.attacks))) if broken(model, aim)]
        return max((needed for _, needed, _ in shortest_prefixes(unlearn, broken, won, size, model)), default=size)

    def _loud(self, model: Classifier) -> bool:
        """Other rows will show another drop, so the estimate must clear the limit by its standard error."""
        lost = self.right_before.double() - correct(model, self.watch.rows).double()
        return bool(lost.mean() + CAUTION * lost.std(correction=0) / len(lost) ** 0.5 > self.watch.limit)
