from dataclasses import dataclass

import torch
from torch import Tensor

from advua.core.checks import check_count, check_number
from advua.core.classifier import Classifier
from advua.core.copies import clone
from advua.core.modes import with_gradients
from advua.core.protocols import Unlearner, Weights
from advua.core.samples import Request, Samples
from advua.core.seeds import stream
from advua.unlearning.first_order import FirstOrder
from advua.unlearning.update import loss_gradient


@dataclass(frozen=True, kw_only=True)
class SSD:
    """Selective synaptic dampening (Foster et al.).

    A weight that matters `selection` times more to the request than to all rows is multiplied by
    min(1, dampening * its importance to all rows / its importance to the request).
    """

    name = "ssd"

    selection: float = 10.0
    dampening: float = 1.0
    rows: int | None = 4096  # on which the importance to all rows is measured; None is all
    batch_size: int = 64  # with 1, importance is the diagonal of the Fisher information
    proxy_rate: float = 1e-4

    def __post_init__(self) -> None:
        check_number("unlearn.selection", self.selection)
        check_number("unlearn.dampening", self.dampening)
        if self.rows is not None:
            check_count("unlearn.rows", self.rows, 1)
        check_count("unlearn.batch_size", self.batch_size, 1)
        check_number("unlearn.proxy_rate", self.proxy_rate, positive=True)

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> Dampening:
        sample = torch.randperm(len(train), generator=stream(seed, "importance"))[: self.rows]
        return Dampening(self, self.importance(model, train, sample))

    def importance(self, model: Classifier, train: Samples, rows: Tensor) -> Weights:
        """The mean square of each batch's mean loss gradient."""
        total = {name: torch.zeros_like(weight) for name, weight in model.weights().items()}
        batches = rows.tensor_split(-(-len(rows) // self.batch_size)) if len(rows) else ()
        for batch in batches:
            for name, part in loss_gradient(model, Request(train, batch)).items():
                total[name] += (part / len(batch)).square() / len(batches)
        return total


@dataclass(frozen=True, eq=False)
class Dampening(Unlearner):
    method: SSD
    to_all: Weights

    @with_gradients()
    def __call__(self, model: Classifier, request: Request) -> Classifier:
        other, share = clone(model).eval(), len(request.rows) / len(request.train) / self.method.batch_size
        for name, to_request in self.method.importance(model, request.train, request.rows).items():
            to_all = self.to_all[name].maximum(share * to_request)  # as all rows hold the request; a sample may not
            factor = (self.method.dampening * to_all / to_request).clamp(max=1)
            other.get_parameter(name).detach().mul_(factor.where(to_request > self.method.selection * to_all, 1))
        return other

    def linearized(self) -> FirstOrder:
        return FirstOrder(self.method.proxy_rate)
