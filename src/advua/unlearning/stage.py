"""What the retraining methods ask of the service's training procedure."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import nn

from advua.core.checks import InputError, check_number
from advua.core.modes import with_gradients
from advua.core.samples import Samples
from advua.core.seeds import seeded
from advua.unlearning.first_order import FirstOrder


@dataclass(frozen=True, eq=False)
class Stage:
    """Train on `rows`: from scratch if `model` is None, else onward from it. This is stage `index` of `count`."""

    rows: Samples
    seed: int
    model: nn.Module | None = None
    index: int = 0
    count: int = 1

    def epochs(self, whole: int) -> int:
        """This stage's epochs, such that all stages together see as many rows as `whole` epochs do."""
        return -(-2 * whole // (self.count + 1))

    @property
    def span(self) -> tuple[float, float]:
        """The part of the whole schedule that falls to this stage. Each has one slice more than the last."""
        whole = self.count * (self.count + 1)
        return self.index * (self.index + 1) / whole, (self.index + 1) * (self.index + 2) / whole


type Fit = Callable[[Stage], nn.Module]


@dataclass(frozen=True)
class Retraining:
    """A method that trains through `fit`. Training has no gradient, so a search uses first-order unlearning."""

    fit: Fit
    proxy_rate: float = 1e-4

    def __post_init__(self) -> None:
        check_number("unlearn.proxy_rate", self.proxy_rate, positive=True)

    def run(self, stage: Stage) -> nn.Module:
        with seeded(stage.seed, "stage"), with_gradients():
            network = self.fit(stage)
        if not isinstance(network, nn.Module):
            raise InputError(f"fit returned {type(network).__name__}. Make it return the trained model.")
        network.zero_grad()
        return network

    def proxy(self) -> FirstOrder:
        return FirstOrder(self.proxy_rate)
