"""Cutting any selector's request so that it stays unnoticed."""

from collections.abc import Callable, Iterable
from itertools import product

from advua.core.classifier import Classifier
from advua.core.protocols import Attack
from advua.core.samples import Samples
from advua.study.prefixes import shortest_prefixes
from advua.study.settings import Settings
from advua.study.verdict import correct, judge


class Stealth:
    """The attacker's rehearsal. It sees the accuracy lost on `watched` test rows; the verdict uses others."""

    def __init__(self, model: Classifier, watched: Samples, attacks: Iterable[Attack], settings: Settings) -> None:
        self.watched, self.attacks, self.settings = watched, list(attacks), settings
        self.right_before = int(correct(model, watched).sum())

    def enough(self, unlearn: Callable[[int], Classifier], size: int, victims: Samples) -> int:
        """How many of the request's `size` rows to send: as many as its quiet successes need, which may be none."""

        def broken(model: Classifier, aim: tuple[int, int]) -> bool:
            return bool(judge(model, self.attacks[aim[1]], victims[[aim[0]]], self.settings.threat).broken)

        whole, sent = unlearn(size), 0
        won = [aim for aim in product(range(len(victims)), range(len(self.attacks))) if broken(whole, aim)]
        for _, needed, model in shortest_prefixes(unlearn, broken, won, size, whole):
            if needed > sent and not self.settings.notices(self._drop(model)):
                sent = needed
        return sent

    def _drop(self, model: Classifier) -> float:
        return (self.right_before - int(correct(model, self.watched).sum())) / len(self.watched)
