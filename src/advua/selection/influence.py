from dataclasses import dataclass

from torch import Tensor

from advua.attacks.cw import CW
from advua.core.gradients import weight_gradient
from advua.core.losses import margin
from advua.core.protocols import SearchTask
from advua.selection.gains import check_forward_mode, first_order_gains


@dataclass(frozen=True)
class Influence:
    """Ours, not the paper's: the rows that most raise the victim's adversarial margin, to first order."""

    name = "influence"
    check = staticmethod(check_forward_mode)

    def __call__(self, task: SearchTask) -> Tensor:
        model = task.service.model
        x, y = next(model.batches(task.victim))
        worst_margin = margin(model(CW()(model, x, y, task.epsilon)), y).sum()
        gains = first_order_gains(weight_gradient([worst_margin], model), model, task.service, task.pool)
        return task.pool[gains.argsort(descending=True, stable=True)[: task.budget]]
