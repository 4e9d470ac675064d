"""A model behind an interface that tells more or less."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from advua.core.checks import check_choice, check_count
from advua.core.classifier import batch_size, logits_in
from advua.core.copies import check_module
from advua.core.modes import evaluating, exact_arithmetic

# Each form, from the most telling to the least, and the kind of answer that it is.
FORMS = {
    "logits": "logits",
    "probabilities": "probabilities",
    "top_k": "probabilities",
    "rounded": "probabilities",
    "labels": "labels",
}


def serve(
    model: nn.Module, answers: str = "probabilities", *, decimals: int = 2, top_k: int = 3
) -> Callable[[Tensor], Tensor]:
    """An oracle for `model`, which maps inputs to logits.

    Args:
        answers: "logits", "probabilities", "rounded" (to `decimals`), "top_k" (all others are 0) or "labels".

    >>> serve(nn.Identity(), "rounded", decimals=1)(torch.tensor([[0.0, 1.0]]))
    tensor([[0.3000, 0.7000]])
    """
    check_module(model)
    check_choice("oracle.answers", answers, FORMS)
    check_count("oracle.decimals", decimals, 0)
    check_count("oracle.top_k", top_k, 1)

    def oracle(x: Tensor) -> Tensor:
        logits = logits_of(model, x)
        if answers in ("logits", "labels"):
            return logits if answers == "logits" else logits.argmax(1)
        probabilities = logits.softmax(1)
        if answers == "top_k":
            kept = probabilities.topk(min(top_k, logits.shape[1]))
            return torch.zeros_like(probabilities).scatter(1, kept.indices, kept.values)
        return probabilities.round(decimals=decimals) if answers == "rounded" else probabilities

    return oracle


@torch.no_grad()
def logits_of(model: nn.Module, x: Tensor) -> Tensor:
    """On the CPU, with one for each class: a single logit is that of class 1, against 0."""
    weight = next(model.parameters(), x)
    size = len(x) if x[:1].numel() < 1024 and not hasattr(model, "row_bytes") else batch_size(model, weight.device)
    with evaluating(model), exact_arithmetic():
        parts = [logits_in(model(part.to(weight, copy=True)), len(part)).cpu() for part in x.split(max(1, size))]
    return per_class(torch.cat(parts))


def per_class(logits: Tensor) -> Tensor:
    logits = logits[:, None] if logits.ndim == 1 else logits
    return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits
