"""The usual mistakes in handing over a model, named before the slow work."""

import torch
from torch import Tensor, nn

from advua.attacks.ascent import input_gradient
from advua.bounds.certificate import certified
from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.losses import log_odds
from advua.core.samples import Samples
from advua.core.seeds import stream
from advua.study.verdict import correct

_SAMPLE = 500


def attackable(
    network: nn.Module,
    train: Samples,
    test: Samples,
    head: str | None = None,
    target: int | None = None,
    certified_at: float | None = None,
) -> Classifier:
    """A copy of `network`, if it has none of those mistakes."""
    model = Classifier.copy_of(network, test[:2].x, head)
    check_outputs(model, train, test, target)
    if certified_at is not None:  # first, as it names the layer at fault
        certified(model, test[:2], certified_at)
    check_steady(model, train)
    check_gradient(model, test[:2])
    return model


@torch.no_grad()
def check_outputs(model: Classifier, train: Samples, test: Samples, target: int | None) -> None:
    x = test[:4].x.to(model.device)
    logits, needed = model(x), max(2, int(train.y.max()) + 1, int(test.y.max()) + 1)
    if not isinstance(logits, Tensor) or logits.ndim != 2 or logits.shape[1] < needed:
        found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        raise InputError(
            f"The model returns {found}, but the labels need logits of shape (rows, {needed}). "
            "Return one logit per class, and number the labels from 0."
        )
    if target is not None and target >= logits.shape[1]:
        raise InputError(f"target={target} is not a class of the model. Choose from 0 to {logits.shape[1] - 1}.")
    if (logits >= 0).all() and ((logits.sum(1) - 1).abs() < 1e-4).all():
        raise InputError("The model returns probabilities, which mask an attack's gradient. Drop its last softmax.")


@torch.no_grad()
def check_steady(model: Classifier, samples: Samples) -> None:
    x = samples[:4].x.to(model.device)
    logits, again = model(x), model(x[[0] * len(x)])
    if (again[0] - logits[0]).abs().max() > 1e-3 * logits.abs().max() + 1e-6:
        raise InputError(
            "In eval mode, the model's answer for a row changes from one call to the next, so no verdict would hold. "
            "Look for dropout that ignores self.training, or BatchNorm without running statistics."
        )


def check_gradient(model: Classifier, samples: Samples) -> None:
    try:
        input_gradient(model, *next(model.batches(samples)), log_odds)
    except RuntimeError as error:
        raise InputError(
            f"The attacks need the model's gradient in its input, and there is none ({str(error).splitlines()[0]}). "
            "Freeze layers by requires_grad_(False), not by no_grad or detach; checkpoint with use_reentrant=False."
        ) from error


def chance_warning(model: Classifier, test: Samples) -> str:
    """Chance is what the model's own answers would score if they were shuffled.

    Near it is a tenth of the way from there to no mistakes, or with many classes, about twice as much.
    """
    sample = test[torch.randperm(len(test), generator=stream(0, "chance"))[:_SAMPLE]]
    accuracy, logits = float(correct(model, sample).float().mean()), model.outputs(sample)[1]
    answers, labels = (part.bincount(minlength=logits.shape[1]) / len(sample) for part in (logits.argmax(1), sample.y))
    chance = float(answers @ labels)
    if accuracy >= chance + min(0.1 * (1 - chance), chance + 0.02):
        return ""
    return (
        f"The model gets {accuracy:.0%} of the test rows right, and chance is {chance:.0%}. That usually means "
        "missing or wrong input normalisation, classes in another order than in training, or untrained weights."
    )
