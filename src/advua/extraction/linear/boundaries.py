"""Points on the boundaries between a target's classes, found by bisection on its labels."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from advua.extraction.answers import Answers
from advua.extraction.linear.equations import Equations, check_size, constant
from advua.extraction.task import Theft, listed

_LINES_PER_WEIGHT = 1.5  # with just one, the equations would magnify their errors
_MOST_HALVINGS = 20  # float32 resolves little more
_LINEAR = 0.97
_PROBES, _ANCHORS = 32, 64


class Boundaries:
    """A line from a point of one class to a point of another crosses a boundary, and so gives one equation."""

    def __init__(self, theft: Theft, method: str, hear: Callable[[Answers], None] = lambda _: None) -> None:
        """`hear` is told every answer."""
        self.theft, self.oracle, self.method, self.hear = theft, theft.oracle, method, hear
        self.equations = Equations(self.oracle.width)
        self.anchors: dict[int, Tensor] = {}  # a few points of each class that has been seen
        check_size(method, self.oracle.classes, self.oracle.width)

    def search(self) -> None:
        oracle = self.oracle
        share = oracle.used + min(oracle.left // 25, 20 * (oracle.width + 1))
        while oracle.left and (len(self.anchors) < 2 or oracle.used < share):
            self._probe()
        while len(self.anchors) > 1 and oracle.left > 1:
            check_size(self.method, len(self.anchors), oracle.width)
            # A line serves both of its classes and has two equations; of two classes, one's weights are free.
            each = 4 * _LINES_PER_WEIGHT * (oracle.width + 1) * (1 - 1 / len(self.anchors))
            lacking = {label: max(0, int(each) - self.equations.count(label)) for label in self.anchors}
            if not (lines := -(-sum(lacking.values()) // 4)):
                if self._rare_class_shows(keep=int(each * _MOST_HALVINGS / 4)):
                    continue
                break
            halvings = max(0, min(_MOST_HALVINGS, int(oracle.left / lines / 1.1) - 1))
            count = min(-(-lines // 4), oracle.batch, oracle.left // (halvings + 1))
            shares = torch.tensor([*lacking.values()], dtype=torch.float64)
            self._bisect(torch.tensor([*lacking])[shares.multinomial(count, replacement=True)], halvings)

    def model(self) -> nn.Module:
        """Says in `theft.missed` what it lacks."""
        oracle, seen, missed = self.oracle, self.equations.classes, self.theft.missed
        if not seen:
            label = next(iter(self.anchors), 0)
            missed.append(f"No boundary was found in {oracle.used} queries, so the copy always answers {label}.")
            return constant(label, oracle.classes, oracle.width)
        if unplaced := {*self.anchors} - {*seen}:
            missed.append(f"No boundary was found for the classes {listed(unplaced)}, so the copy never gives them.")
        copy, weights = self.equations.solve(oracle.classes), (len(seen) - 1) * (oracle.width + 1)
        if oracle.budget < 12 * _LINES_PER_WEIGHT * weights:
            missed.append(
                f"The boundaries are rough: {oracle.budget:,} queries are too few for {weights:,} weights, which need "
                f"about {round(20 * _LINES_PER_WEIGHT * weights):,}."
            )
            return copy
        agreed = torch.cat([copy(x).argmax(1) == label for label, x in self.anchors.items()]).double().mean()
        if agreed < _LINEAR:
            missed.append(
                f"The target seems not to be linear: the copy matches only {agreed:.0%} of its first answers."
            )
        return copy

    def _probes(self, count: int) -> Tensor:
        return self.theft.probes(count, torch.float64).flatten(1)

    def _probe(self) -> None:
        self._ask(self._probes(min(_PROBES, self.oracle.left, 1 + self.oracle.budget // 8)))

    def _rare_class_shows(self, keep: int) -> bool:
        """Look for a class that is still lacking, with all but `keep` of the queries."""
        seen = len(self.anchors)
        while self.oracle.left > keep and len(self.anchors) == seen < self.oracle.classes:
            self._probe()
        return len(self.anchors) > seen

    def _ask(self, x: Tensor) -> Tensor:
        self.hear(answers := self.oracle(x))
        for label in answers.labels.unique().tolist():
            if len(kept := self.anchors.get(label, x[:0])) < _ANCHORS:
                self.anchors[label] = torch.cat([kept, x[answers.labels == label]])[:_ANCHORS]
        return answers.labels

    def _anchors_of(self, labels: Tensor) -> Tensor:
        return torch.stack([self.anchors[k][int(torch.randint(len(self.anchors[k]), ()))] for k in labels.tolist()])

    def _bisect(self, own: Tensor, halvings: int) -> None:
        """Each line joins a fresh point and an anchor, so that the crossings span the boundary."""
        inner, outer = self._anchors_of(own), self._probes(len(own))
        other = self._ask(outer)
        if (same := other == own).any():
            known = torch.tensor([*self.anchors])
            other[same] = known[(known != own[same, None]).double().multinomial(1)[:, 0]]
            inner[same], outer[same] = outer[same], self._anchors_of(other[same])
        for _ in range(halvings):
            labels = self._ask(middle := (inner + outer) / 2)
            inside = labels == own
            inner[inside], outer[~inside], other[~inside] = middle[inside], middle[~inside], labels[~inside]
        # Asking for a lead of either sign at the two ends fixes the boundary, its side, and a scale.
        lead = (outer - inner).norm(dim=1) / 2
        for x, sign in ((inner, 1), (outer, -1)):
            self.equations.add(x, own, other, sign * lead, torch.full_like(lead, 2.0**halvings))
