from dataclasses import dataclass

import torch
from torch import Tensor, nn

from advua.core.checks import check_count
from advua.core.classifier import Classifier, batch_size
from advua.extraction.answers import Answers
from advua.extraction.retraining import Retraining
from advua.extraction.serve import logits_of
from advua.extraction.task import Theft

_CANDIDATES = 6  # for each query
_MOST_TIED, _MOVES = 5, 8


@dataclass(frozen=True, kw_only=True)
class Active(Retraining):
    """Spend each round's queries where two copies, trained on the answers so far, disagree most."""

    name = "active"

    rounds: int = 12

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("extraction.rounds", self.rounds, 1)

    def __call__(self, theft: Theft) -> nn.Module:
        self.check(theft)
        oracle = theft.oracle
        answers = oracle(self.draw(theft, -(-oracle.left // 5)))
        for remaining in range(min(self.rounds, oracle.left), 0, -1):
            pair = [self.learn(theft, answers, share=1.6 / self.rounds) for _ in range(2)]
            answers = Answers.joined([answers, oracle(self._chosen(theft, pair, answers, oracle.left // remaining))])
        return self.learn(theft, answers).network

    def _chosen(self, theft: Theft, pair: list[Classifier], answers: Answers, count: int) -> Tensor:
        """Rows of the data are asked as they are, and once; a made-up query is first moved to a boundary."""
        if self.uses_data(theft):
            data, asked = theft.own_rows(self.name), {row.numpy().tobytes() for row in answers.x}
            wanted = len(answers) + 3 * _CANDIDATES * count
            x = self.draw(theft, min(wanted, len(data)) if len(answers) + count <= len(data) else wanted)
            old = torch.tensor([row.numpy().tobytes() in asked for row in x])
        else:
            parts = self.draw(theft, _CANDIDATES * count).split(8 * batch_size(pair[0], theft.device))
            x = torch.cat([_towards_tie(pair, part.to(theft.device)).cpu() for part in parts])
            old = torch.zeros(len(x), dtype=torch.bool)
        first, second = (logits_of(student, x).softmax(1) for student in pair)
        return x[(first - second).abs().sum(1).masked_fill(old, -1).argsort(descending=True, stable=True)[:count]]


def _towards_tie(pair: list[Classifier], x: Tensor) -> Tensor:
    """Newton's steps to where the likeliest classes are level: a label among four tells two bits, not one."""
    most = min(_MOST_TIED, max(2, pair[0](x[:1]).shape[1] // 2))  # among few classes, such points are all in one place
    tied = (torch.arange(most) < torch.randint(2, most + 1, (len(x), 1))).to(x)
    for _ in range(_MOVES):
        top = (pair[0](x.requires_grad_()) + pair[1](x)).topk(most).values
        spread = (tied * (top - (tied * top).sum(1, True) / tied.sum(1, True)).square()).sum(1)
        (slope,) = torch.autograd.grad(spread.sum(), x)
        x = x.detach()
        slope = slope.masked_fill(((x <= 0) & (slope > 0)) | ((x >= 1) & (slope < 0)), 0).flatten(1)
        length = 1.5 * spread.detach() / slope.square().sum(1).clamp_min(1e-12)
        x = (x - (length[:, None] * slope).view_as(x)).clamp(0, 1)
    return x
