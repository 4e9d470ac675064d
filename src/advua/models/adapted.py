from torch import Tensor, nn

from advua.core.classifier import logits_in


class Adapted(nn.Sequential):
    """The user's network, last, behind the layers that prepare its input."""

    def forward(self, x: Tensor) -> Tensor:
        # Our images may be channels-last in memory, which a network that calls `view` cannot take.
        return logits_in(super().forward(x.contiguous()), x.shape[0])
