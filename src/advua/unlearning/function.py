import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from torch import nn

from advua.core.checks import InputError, check_number
from advua.core.classifier import Classifier, is_finite
from advua.core.protocols import Unlearner
from advua.core.samples import Request, Samples
from advua.unlearning.first_order import FirstOrder

log = logging.getLogger(__name__)

type UnlearnFunction = Callable[[nn.Module, Request], nn.Module]


@dataclass(frozen=True)
class Function(Unlearner):
    """The user's own function. It gets a copy of their network, so it may change its argument."""

    function: UnlearnFunction
    proxy_rate: float = 1e-4  # a search runs on first-order unlearning at this rate

    def __post_init__(self) -> None:
        check_number("unlearn.proxy_rate", self.proxy_rate, positive=True)

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> Function:
        return self

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        network = self.function(model.users_copy(), request)
        if not isinstance(network, nn.Module):
            raise InputError(f"unlearn returned {type(network).__name__}. Make it return the unlearned model.")
        unlearned, movable = model.around(network), model.weights()
        for name, weight in unlearned.named_parameters():
            weight.requires_grad_(weight.requires_grad or name in movable)  # the next request may start from it
        return unlearned

    def floor(self, model: Classifier, train: Samples) -> Classifier | None:
        """Few functions are written with an empty request in mind."""
        try:
            floor = super().floor(model, train)
            if floor is not None and is_finite(floor):
                return floor
            cause = "NaN or infinite weights"
        except Exception as error:
            cause = repr(error)
        log.warning("No floor is reported: on an empty request, unlearn gave %s.", cause)
        return None

    def linearized(self) -> FirstOrder:
        return FirstOrder(self.proxy_rate)


def named_function(function: str | None, proxy_rate: float, **settings: object) -> Function:
    """For the command line: the function at a dotted path, which also gets `settings`."""
    try:
        unlearn = partial(resolve_name(str(function)), **settings)
        inspect.signature(unlearn).bind("model", "request")
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"unlearn.function={function} cannot be used ({error}). Name a function (model, request) -> model, "
            "such as my_package.forgetting.unlearn, and add any other argument with +unlearn.NAME=VALUE."
        ) from error
    return Function(unlearn, proxy_rate)
