"""The loss gradients of a pool, folded to a few thousand numbers each. They serve every victim."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm.auto import tqdm

from advua.core.protocols import Service, Weights
from advua.core.seeds import stream
from advua.selection.row_gradients import row_gradients


class Sketch:
    """A count sketch: each weight gets a random sign and one of `width` bins.

    That keeps inner products on average, with an error of about |a| |b| / sqrt(width). For a model of at
    most `width` weights they are exact.
    """

    def __init__(self, service: Service, pool: Tensor, width: int) -> None:
        model, generator = service.model, stream(0, "sketch")
        sizes = [weight.numel() for weight in model.weights().values()]
        self.bins = min(width, sum(sizes))
        signs = torch.randint(2, (sum(sizes),), generator=generator, dtype=torch.float32) * 2 - 1
        self.signs = signs.to(model.device).split(sizes)
        self.rows = torch.empty(len(pool), self.bins, device=model.device)
        bar = tqdm(desc="Sketch", total=len(pool), unit="row", disable=not service.progress, delay=1, mininterval=1)
        with bar:
            done = 0
            for gradients in row_gradients(model, service.train, pool):
                folded = self._fold(list(gradients.values()))
                self.rows[done : done + len(folded)] = folded
                done += len(folded)
                bar.update(len(folded))

    @classmethod
    def of(cls, service: Service, pool: Tensor, width: int) -> Sketch:
        return service.kept((cls, width), pool, lambda: cls(service, pool, width))

    def products(self, direction: Weights) -> Tensor:
        """About <grad_W loss(z), `direction`> for each row z of the pool."""
        return (self.rows @ self._fold([part[None] for part in direction.values()])[0]).cpu()

    def _fold(self, parts: Sequence[Tensor]) -> Tensor:
        """Shapes: (N, ...) for each weight -> (N, bins). The bins run on from one weight to the next."""
        total, start = parts[0].new_zeros(len(parts[0]), self.bins), 0
        for part, signs in zip(parts, self.signs, strict=True):
            signed = part.reshape(len(part), -1) * signs
            whole = len(signs) - len(signs) % self.bins
            folded = signed[:, :whole].unflatten(1, (whole // self.bins, self.bins)).sum(1)
            total += (folded + F.pad(signed[:, whole:], (0, whole + self.bins - len(signs)))).roll(start, 1)
            start = (start + len(signs)) % self.bins
        return total
