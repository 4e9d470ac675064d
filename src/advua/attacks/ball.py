"""The inputs that an attack may reach: a ball around each row, in the norm `linf` or `l2`, cut to [0, 1]."""

import torch
from torch import Tensor


def project(point: Tensor, x: Tensor, epsilon: float, norm: str = "linf") -> Tensor:
    """Bring `point` within `epsilon` of `x`, and into the valid range."""
    if norm == "linf":
        return point.clamp(x - epsilon, x + epsilon).clamp_(0, 1)
    offset = point - x
    return (x + offset * (epsilon / _lengths(offset)).clamp_(max=1)).clamp_(0, 1)


def steepest(gradient: Tensor, norm: str) -> Tensor:
    """The step of length 1 that climbs fastest. It may overwrite `gradient`."""
    return gradient.sign_() if norm == "linf" else gradient / _lengths(gradient)


def random_start(x: Tensor, epsilon: float, generator: torch.Generator | None = None, norm: str = "linf") -> Tensor:
    noise = torch.empty_like(x, device=None if generator is None else generator.device)
    return project(x + noise.uniform_(-epsilon, epsilon, generator=generator).to(x.device), x, epsilon, norm)


def _lengths(rows: Tensor) -> Tensor:
    """Never zero. In float64, as the squares of a faint gradient underflow."""
    lengths = torch.linalg.vector_norm(rows, dim=tuple(range(1, rows.ndim)), keepdim=True, dtype=torch.float64)
    return lengths.to(rows.dtype).clamp_(min=torch.finfo(rows.dtype).tiny)
