import copy
from collections.abc import Callable
from dataclasses import dataclass, field

from torch import nn

from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.samples import Request
from advua.unlearning.first_order import FirstOrder

UnlearnFunction = Callable[[nn.Module, Request], nn.Module]


@dataclass(frozen=True)
class FunctionUnlearner:
    """The user's own function. It gets a copy of their network, so it may change its argument."""

    function: UnlearnFunction
    proxy: FirstOrder = field(default_factory=FirstOrder)

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        network = self.function(copy.deepcopy(model.network), request)
        if not isinstance(network, nn.Module):
            raise InputError(f"unlearn returned {type(network).__name__}. Make it return the unlearned model.")
        return Classifier(network, model.head, model.layout).eval()

    def linearized(self) -> FirstOrder:
        return self.proxy
