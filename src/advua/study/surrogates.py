"""The attacker's own models, for when it cannot see the service's."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.classifier import Classifier
from advua.core.ensemble import Ensemble, members
from advua.core.gradients import weight_gradient
from advua.core.samples import Request
from advua.unlearning.first_order import FirstOrder
from advua.unlearning.update import moved


@dataclass(frozen=True)
class EachAlone(FirstOrder):
    """Each surrogate steps on its own loss. On the loss of their vote, they would share one step among them."""

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        losses = (
            F.cross_entropy(voter(x.clone(memory_format=model.layout)), y, reduction="sum")
            for x, y in model.batches(request.train, request.rows)
            for voter in members(model.network)
        )
        return moved(model, weight_gradient(losses, model), self.rate)


def together(surrogates: Sequence[Classifier], example: Tensor, device: torch.device) -> Classifier:
    """One model, in which several surrogates vote."""
    voters = [surrogate.to(device) for surrogate in surrogates]
    model = Classifier.copy_of(voters[0] if len(voters) == 1 else Ensemble(voters), example)
    model.is_surrogate = True
    return model


def stand_in(unlearner: object, rate: float | None) -> EachAlone:
    """By default the attacker knows the size of the service's step, or of the one that stands in for it."""
    known = getattr(unlearner, "rate", getattr(unlearner, "proxy_rate", FirstOrder.rate))
    return EachAlone(known if rate is None else rate)
