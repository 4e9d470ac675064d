from dataclasses import dataclass

import torch
from torch import Tensor, nn

from advua.core.checks import check_count
from advua.core.classifier import Classifier, batch_size
from advua.extraction.answers import Answers
from advua.extraction.retraining import Retraining
from advua.extraction.serve import logits_of
from advua.extraction.task import Theft

_CANDIDATES = 5  # for each query
_TIED, _MOVES = 4, 8


@dataclass(frozen=True, kw_only=True)
class Active(Retraining):
    """Spend each round's queries where the copy so far is least sure."""

    name = "active"

    rounds: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("extraction.rounds", self.rounds, 1)

    def __call__(self, theft: Theft) -> nn.Module:
        self.check(theft)
        oracle, student, classes = theft.oracle, None, 0
        answers = oracle(self.draw(theft, -(-oracle.left // 6)))
        for remaining in range(min(self.rounds, oracle.left), 0, -1):
            student = self.learn(theft, answers, student if classes == oracle.classes else None, 2 / self.rounds)
            classes = oracle.classes  # labels may yet show more
            answers = Answers.joined([answers, oracle(self._chosen(theft, student, answers, oracle.left // remaining))])
        return self.learn(theft, answers).network

    def _chosen(self, theft: Theft, student: Classifier, answers: Answers, count: int) -> Tensor:
        """Rows of the data are asked as they are, and once; a made-up query is first moved to a boundary."""
        x = self.draw(theft, _CANDIDATES * count)
        if self.uses_data(theft):
            asked = {row.numpy().tobytes() for row in answers.x}
            return least_sure(student, x, count, torch.tensor([row.numpy().tobytes() in asked for row in x]))
        tied = min(_TIED, max(2, theft.oracle.classes // 2))
        parts = least_sure(student, x, count).split(8 * batch_size(student, student.device))
        return torch.cat([_towards_tie(student, part.to(student.device), tied).cpu() for part in parts])


def least_sure(student: nn.Module, x: Tensor, count: int, last: Tensor | None = None) -> Tensor:
    """The rows whose two likeliest classes are nearest to a tie; those marked `last` only to fill up."""
    margins = -logits_of(student, x).topk(2).values.diff()[:, 0]
    return x[(margins if last is None else margins.masked_fill(last, torch.inf)).argsort(stable=True)[:count]]


def _towards_tie(student: nn.Module, x: Tensor, tied: int) -> Tensor:
    """Newton's steps to where the likeliest classes are level: a label among four tells two bits, not one."""
    for _ in range(_MOVES):
        spread = student(x.requires_grad_()).topk(tied).values.var(1)
        (slope,) = torch.autograd.grad(spread.sum(), x)
        x = x.detach()
        slope = slope.masked_fill(((x <= 0) & (slope > 0)) | ((x >= 1) & (slope < 0)), 0).flatten(1)
        length = 1.5 * spread.detach() / slope.square().sum(1).clamp_min(1e-12)
        x = (x - (length[:, None] * slope).view_as(x)).clamp(0, 1)
    return x
