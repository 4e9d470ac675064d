import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
lazy import pyautoattack

from advua.core.checks import InputError, check_choice
from advua.core.classifier import batch_size
from advua.core.modes import evaluating, with_gradients
from advua.core.seeds import derive_seed, seeded

_STANDARD = ("apgd-ce", "apgd-t", "fab-t", "square")
_TARGETS = 9
_LEAST_SIDE = 8  # pixels; Square Attack's patches do not fit smaller images

# Its advice is on choices that are made below.
logging.getLogger("auto-attack").setLevel(logging.ERROR)


@dataclass(frozen=True)
class AutoAttack:
    """The standard AutoAttack (Croce and Hein), from pyautoattack: each of `parts` on the rows still standing."""

    name = "autoattack"

    parts: Sequence[str] = field(default_factory=lambda: list(_STANDARD))
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.parts, list | tuple) or not self.parts:
            raise InputError(f"attacks.autoattack.parts={self.parts} is not valid. List some, such as [apgd-ce,fab-t].")
        for part in self.parts:
            check_choice("attacks.autoattack.parts", part, _STANDARD)

    def __call__(self, model: nn.Module, x: Tensor, y: Tensor, epsilon: float, norm: str = "linf") -> Tensor:
        if epsilon == 0:
            return x
        # The library takes four dimensions, in the plain layout.
        images = (x if x.ndim == 4 else x.reshape(len(x), -1, 1, 1)).clone(memory_format=torch.contiguous_format)

        def logits(points: Tensor) -> Tensor:
            found: Tensor = model(_PlainGradient.apply(points).reshape(-1, *x.shape[1:]))
            return found

        with _contained(model), seeded(self.seed, self.name):
            classes, seed = logits(images[:1]).shape[1], derive_seed(self.seed, self.name)
            ensemble = pyautoattack.AutoAttack(logits, device=x.device, eps=epsilon, norm=norm.title(), seed=seed)
            ensemble.attacks_to_run = self._fitting(classes, min(images.shape[2:]))
            ensemble.fab.n_target_classes = ensemble.apgd_targeted.n_target_classes = min(_TARGETS, classes - 1)
            points: Tensor = ensemble.run_standard_evaluation(images, y, batch_size=batch_size(model, x.device))[0]
        return points.reshape(x.shape)

    def _fitting(self, classes: int, side: int) -> list[str]:
        unfit = {"apgd-t": classes < 4, "square": side < _LEAST_SIDE}
        if parts := [part for part in self.parts if not unfit.get(part)]:
            return parts
        raise InputError("apgd-t needs four classes, and square images. Add apgd-ce to attacks.autoattack.parts.")


class _PlainGradient(torch.autograd.Function):
    """A copy whose gradient is contiguous: the library calls `view` on it, and our convolutions are channels-last."""

    @staticmethod
    def forward(context: object, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(context: object, *gradients: Tensor) -> Tensor:
        return gradients[0].contiguous()


@contextmanager
def _contained(model: nn.Module) -> Iterator[None]:
    """The library calls `backward`, which would reach the weights, and it switches off any debugger."""
    with ExitStack() as undo, evaluating(model), with_gradients():
        undo.callback(sys.settrace, sys.gettrace())
        for weight in model.parameters():
            undo.callback(weight.requires_grad_, weight.requires_grad)
            weight.requires_grad_(False)
        yield
