from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchmetrics import MeanMetric

from advua.bounds.certificate import certified
from advua.bounds.network import Bounds
from advua.core.checks import InputError, check_number
from advua.core.classifier import Classifier
from advua.core.samples import Samples
from advua.training.natural import NaturalTraining

_WIDEST = 1e15  # the square of a gradient this large nears the end of float32


class IBPTraining(NaturalTraining):
    """Eq. 22: lambda3 * loss(clean logits) + (1 - lambda3) * loss(worst logits within interval bounds).

    After the share `warm_up` of training, and over the share `ramp`, the bound grows from 0 to epsilon
    and the clean loss's weight falls from 1 to `lambda3`.
    """

    remedy = "Interval bounds grow with depth: lower training.learning_rate, or use model=ibp_small."

    def __init__(
        self, network: nn.Module, epsilon: float | str, lambda3: float, warm_up: float, ramp: float, **schedule: Any
    ) -> None:
        super().__init__(network, epsilon, **schedule)
        for name, value in {"lambda3": lambda3, "warm_up": warm_up, "ramp": ramp}.items():
            check_number(f"training.{name}", value, positive=name == "ramp", most=1)
        if warm_up + ramp > 1:
            raise InputError("training.warm_up and training.ramp add up to over 1, so epsilon is never reached.")
        self.lambda3, self.warm_up, self.ramp = lambda3, warm_up, ramp
        self.held_out_certified = MeanMetric(sync_on_compute=False)

    def recipe(self) -> dict[str, Any]:
        own = {"epsilon": self.epsilon, "lambda3": self.lambda3, "warm_up": self.warm_up, "ramp": self.ramp}
        return super().recipe() | own

    def check(self, model: Classifier, samples: Samples) -> None:
        for layer in model.modules():
            if isinstance(layer, nn.BatchNorm2d) and layer.affine and not layer.weight.any():
                nn.init.constant_(layer.weight, 0.05)  # a branch that starts switched off will not stay so
        with torch.no_grad():
            widest = float(Bounds(model.train().network)(samples.x, samples.y, self.epsilon)[1].max())
        if not widest < _WIDEST:
            raise InputError(
                f"Interval bounds on this model reach {widest:.0e}, so training=ibp would overflow. "
                "Use a shallower one, such as model=ibp_small."
            )

    def on_train_start(self) -> None:
        self.bounds = Bounds(self.network)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        ramped = min(1.0, (self.progress(self.global_step) - self.warm_up) / self.ramp)
        return self.ramped_loss(x, y, ramped) if ramped > 0 else super().loss(x, y)

    def ramped_loss(self, x: Tensor, y: Tensor, ramped: float) -> Tensor:
        logits, worst = self.bounds(x, y, ramped * self.epsilon)
        return F.cross_entropy(logits, y).lerp(F.cross_entropy(worst, y), ramped * (1 - self.lambda3))

    def watch(self, model: Classifier, held_out: Samples) -> None:
        super().watch(model, held_out)
        self.held_out_certified.update(certified(model, held_out, self.epsilon).to(self.device))
        self.log("held_out/certified", self.held_out_certified)
