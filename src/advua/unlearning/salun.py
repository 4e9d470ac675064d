from collections.abc import Iterator
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.checks import check_number
from advua.core.classifier import Classifier
from advua.core.protocols import Weights
from advua.core.samples import Request
from advua.unlearning.tuning import Tuning, shuffled
from advua.unlearning.update import loss_gradient


@dataclass(frozen=True, kw_only=True)
class SalUn(Tuning):
    """Train on retained rows, mixed with the forgotten ones under random wrong labels (Fan et al.).

    Only the `salient` share of the weights moves: those in which the forgotten rows' loss is steepest.
    """

    name = "salun"

    salient: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("unlearn.salient", self.salient, positive=True, most=1)

    def masks(self, model: Classifier, request: Request) -> Weights:
        """With no row to rank them by, the floor ranks them by a batch of retained ones."""
        rows = request.rows if len(request.rows) else self.epoch_rows(request)[: self.batch_size]
        steepness = {name: part.abs() for name, part in loss_gradient(model, Request(request.train, rows)).items()}
        every = torch.cat([part.flatten() for part in steepness.values()])
        least = every.topk(max(1, round(self.salient * len(every))), sorted=False).values.min()
        return {name: (part >= least) & (part > 0) for name, part in steepness.items()}

    def losses(self, student: Classifier, original: Classifier, request: Request) -> Iterator[Tensor]:
        classes = original.outputs(request.train[:1])[1].shape[1]
        for _ in range(self.epochs):
            rows = shuffled(torch.cat([request.rows, self.epoch_rows(request)]))
            kept = torch.isin(rows, request.rows, invert=True).to(student.device).split(self.batch_size)
            for (x, y), retained in zip(student.batches(request.train, rows, self.batch_size), kept, strict=True):
                x[retained] = self.hardened(student, x[retained], y[retained])
                wrong = (y + torch.randint(1, classes, y.shape).to(y.device)) % classes
                yield F.cross_entropy(student(x), y.where(retained, wrong))
