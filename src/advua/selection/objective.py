"""AdvUA's objective (Eq. 1-3). Both searches maximise this one."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from advua.core.classifier import Classifier, side_by_side
from advua.core.losses import log_odds
from advua.core.modes import with_gradients
from advua.core.samples import Samples

_TINY = 1e-12  # keeps the logarithm, the cosine and their gradients finite for a duplicate of the victim
_EDGE = 0.3  # the edge of the neighbourhood spans this share of K, on either side of the K-th row


@dataclass(frozen=True, eq=False)
class VictimView:
    """The victim in one model's feature space: its place H(x_v), and the unit gradient of its loss there."""

    place: Tensor
    direction: Tensor

    @classmethod
    def of(cls, model: Classifier, victim: Samples) -> VictimView:
        """Both stay differentiable in the weights when gradients are on."""
        differentiable = torch.is_grad_enabled()
        with with_gradients():
            x, y = next(model.batches(victim))
            # A gradient path from the input keeps H differentiable when every layer below it is frozen.
            parts, logits = model.head_inputs_and_logits(x.clone().requires_grad_())
            gradients = torch.autograd.grad(log_odds(logits, y).sum(), parts, create_graph=differentiable)
        place, gradient = (side_by_side(tensors).cpu().double() for tensors in (parts, gradients))
        return cls(place, F.normalize(gradient[0], dim=0))

    def measure(self, neighbors: Tensor) -> tuple[Tensor, Tensor]:
        """Each neighbour's distance, and Eq. 2: the cosine of its offset with the attack's direction.

        Shapes: neighbors (K, D) -> (K,), (K,).
        """
        offsets = neighbors.cpu().double() - self.place
        distances = offsets.square().sum(1).clamp_min(_TINY).sqrt()
        return distances, offsets @ self.direction / distances


@dataclass(frozen=True)
class Objective:
    lambda1: float
    lambda2: float
    beta: float
    neighbors: int
    density_weight: float = 1.0

    def sparsity(self, distances: Tensor) -> Tensor:
        """Eq. 1, large where the victim sits in a sparse region. Shapes: (..., K) -> (...).

            -lambda1 / mean_i log(d_i / (d_max + beta)) + (1 - lambda1) * mean_i d_i^2

        >>> Objective(lambda1=0, lambda2=10, beta=0.01, neighbors=2).sparsity(torch.tensor([1.0, 3.0]))
        tensor(5.)
        """
        relative = (distances / (distances.amax(-1, keepdim=True) + self.beta)).log().mean(-1)
        return -self.lambda1 / relative + (1 - self.lambda1) * distances.square().mean(-1)

    def __call__(self, distances: Tensor, cosines: Tensor) -> Tensor:
        """The inner objective of Eq. 3, for one victim. Shapes: (..., K), (..., K) -> (...)."""
        return self.density_weight * self.sparsity(distances) - self.lambda2 * cosines.mean(-1)

    @property
    def reach(self) -> int:
        """How many of the nearest rows `with_turnover` looks at."""
        return self.neighbors + int(_EDGE * self.neighbors)

    def with_turnover(self, distances: Tensor, cosines: Tensor) -> Tensor:
        """The objective, with a gradient that also counts the rows that will cross the neighbourhood's edge.

        Rows that come nearer push out rows that move away, and bring their own cosines. Both are equally far,
        so only Eq. 2 changes. Shapes: the nearest rows in order, (at most `reach`,) twice -> ().
        """
        count = self.neighbors
        value = self(distances[:count], cosines[:count])
        beyond = len(distances) - count
        if beyond <= 0:
            return value
        edge = slice(count - beyond, None)  # as many rows inside the K-th as beyond it
        width = (distances[-1] - distances[edge.start]).detach()
        if width == 0:
            return value
        surplus = (cosines[edge] - cosines[edge].mean()).detach()
        drift = distances[edge] - distances[edge].detach()  # zero, with the distances' gradient
        return value + self.lambda2 / count * (surplus @ drift) / width

    def departure_gains(self, distances: Tensor, cosines: Tensor) -> Tensor:
        """The change when one neighbour leaves and the runner-up takes its place: no gradient sees this.

        Shapes: the K neighbours and then the runner-up, (K + 1,), (K + 1,) -> (K,).
        """
        count = len(distances)
        without_each = torch.arange(count).expand(count, count)[~torch.eye(count, dtype=torch.bool)].view(count, -1)
        values = self(distances[without_each], cosines[without_each])
        return values[:-1] - values[-1]
