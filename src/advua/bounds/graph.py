"""A network as a graph that shows all it does."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import fx, nn

from advua.core.checks import InputError

IN_PLACE = {
    operator.iadd: operator.add,
    operator.isub: operator.sub,
    operator.imul: operator.mul,
    operator.itruediv: operator.truediv,
}


def refusal(cause: str) -> InputError:
    return InputError(
        f"Interval bounds cannot pass through {cause}. training=ibp and certify=true need a model of normalisation, "
        "convolution, linear, ReLU, pooling, flatten, dropout, batch norm and residual sums, such as model=ibp_small."
    )


def trace(network: nn.Module) -> fx.Graph:
    for name, module in network.named_modules():
        if module._forward_hooks or module._forward_pre_hooks:
            raise refusal(f"the hook on {name or 'the model'} ({type(module).__name__})")
    with _tracing(network):
        return _Tracer().trace(network)


@contextmanager
def _tracing(module: nn.Module) -> Iterator[None]:
    try:
        yield
    except (fx.proxy.TraceError, RuntimeError, TypeError, AssertionError) as error:
        raise refusal(f"{type(module).__name__}, which cannot be traced") from error


def _recording(operation: Any) -> Any:
    return lambda self, other: self.tracer.create_proxy("call_function", operation, (self, other), {})


class _Proxy(fx.Proxy):
    """torch's own would record `x += y` as a sum that leaves x alone."""

    __iadd__, __isub__, __imul__, __itruediv__ = map(_recording, IN_PLACE)


class _Tracer(fx.Tracer):
    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _Proxy(node, self)

    def call_module(self, module: nn.Module, *call: Any) -> Any:
        with _tracing(module):
            return super().call_module(module, *call)

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return type(module).__module__.startswith("torchvision.transforms") or super().is_leaf_module(module, name)
