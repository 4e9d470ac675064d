"""The curvature of a model's mean loss, as a SciPy operator that never forms the matrix."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh
from torch import Tensor

from advua.core.checks import InputError
from advua.core.classifier import Classifier
from advua.core.gradients import weight_gradient
from advua.core.modes import evaluating, exact_arithmetic, unfused_attention, with_gradients
from advua.core.protocols import Weights
from advua.core.samples import Samples


def flatten(weights: Weights) -> np.ndarray:
    return torch.cat([part.detach().reshape(-1) for part in weights.values()]).cpu().double().numpy()


def unflatten(vector: np.ndarray, like: Weights) -> Weights:
    parts = torch.from_numpy(vector).reshape(-1).split([weight.numel() for weight in like.values()])
    return {name: torch.empty_like(w).copy_(p.view(w.shape)) for (name, w), p in zip(like.items(), parts, strict=True)}


def curvature(model: Classifier, samples: Samples, kind: str) -> LinearOperator:
    """The Hessian of the mean cross-entropy on `samples`, or its positive part, the Gauss-Newton matrix."""
    weights = model.weights()
    term = _hessian_term if kind == "hessian" else _gauss_newton_term

    def times(vector: np.ndarray) -> np.ndarray:
        with with_gradients(), exact_arithmetic(), evaluating(model), unfused_attention():
            direction = unflatten(vector, weights)
            terms = (term(model, x, y, direction) for x, y in model.batches(samples))
            return flatten(weight_gradient(terms, model)) / len(samples)

    size = sum(weight.numel() for weight in weights.values())
    return LinearOperator((size, size), times, dtype=np.float64)


def lowest_eigenvalue(operator: LinearOperator, generator: torch.Generator) -> float:
    """To about 2%, or 0.02 where that is more."""
    # ARPACK's tolerance is relative, so the eigenvalue sought is moved away from zero.
    flipped = LinearOperator(operator.shape, lambda vector: vector - operator @ vector, dtype=np.float64)
    start = torch.randn(operator.shape[0], generator=generator).double().numpy()
    try:
        values, _ = eigsh(flipped, 1, which="LA", v0=start, ncv=min(12, len(start)), tol=0.02, maxiter=100)
    except ArpackError as error:
        raise InputError(
            "The Hessian's lowest eigenvalue was not found, so no damping is known to be safe. "
            "Set unlearn.curvature=gauss_newton."
        ) from error
    return 1 - float(values[0])


def _hessian_term(model: Classifier, x: Tensor, y: Tensor, direction: Weights) -> Tensor:
    return _along(F.cross_entropy(model(x), y, reduction="sum"), model, direction)


def _gauss_newton_term(model: Classifier, x: Tensor, y: Tensor, direction: Weights) -> Tensor:
    logits = model(x)
    probe = torch.zeros_like(logits, requires_grad=True)
    (change,) = torch.autograd.grad(_along((logits * probe).sum(), model, direction), probe, retain_graph=True)
    p = logits.detach().softmax(1)
    return (logits * p * (change - (p * change).sum(1, keepdim=True))).sum()


def _along(value: Tensor, model: Classifier, direction: Weights) -> Tensor:
    """The derivative of `value` along `direction`, itself differentiable."""
    parts = torch.autograd.grad(value, list(model.weights().values()), create_graph=True, materialize_grads=True)
    return torch.stack([(part * way).sum() for part, way in zip(parts, direction.values(), strict=True)]).sum()
