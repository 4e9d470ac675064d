"""Reading what an unlearner did to the weights."""

from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.protocols import Weights


def state_after(before: Classifier, unlearned: Classifier) -> Weights:
    """The weights and buffers of `unlearned`, which must have the layers of `before`."""
    old, new = before.state_dict(), unlearned.state_dict()
    if old.keys() != new.keys() or any(part.shape != new[name].shape for name, part in old.items()):
        raise InputError("A defence compares weights, but unlearn changed the model's layers. Return the same network.")
    return new
