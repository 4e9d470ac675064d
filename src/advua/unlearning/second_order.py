import logging
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.linalg import LinearOperator, cg

from advua.core.checks import InputError, check_choice, check_count, check_number
from advua.core.classifier import Classifier
from advua.core.protocols import LinearUnlearner, Weights
from advua.core.samples import Request, Samples
from advua.core.seeds import stream
from advua.unlearning.curvature import curvature, flatten, lowest_eigenvalue, unflatten
from advua.unlearning.update import loss_gradient, moved

log = logging.getLogger(__name__)

_LEAST_DAMPING = 0.1


@dataclass(frozen=True)
class SecondOrder:
    """Eq. 25 with nothing put back (Warnecke et al.). H is the curvature of the mean loss on `rows` of the N rows.

    W' = W + (H + damping * I)^-1 sum_i grad_W loss(x_i, y_i) / N
    """

    name = "second_order"

    damping: float | None = None
    curvature: str = "hessian"
    rows: int = 512
    tolerance: float = 0.01
    max_steps: int = 200

    def __post_init__(self) -> None:
        if self.damping is not None:
            check_number("unlearn.damping", self.damping, positive=True)
        check_choice("unlearn.curvature", self.curvature, ["hessian", "gauss_newton"])
        check_count("unlearn.rows", self.rows, 1)
        check_number("unlearn.tolerance", self.tolerance, positive=True, most=0.5)
        check_count("unlearn.max_steps", self.max_steps, 1)

    def check(self, model: Classifier, samples: Samples) -> None:
        matrix = curvature(model, samples, self.curvature)
        try:
            matrix @ np.zeros(matrix.shape[1])
        except RuntimeError as error:
            raise InputError(
                f"unlearn=second_order needs a second derivative that torch lacks for this model ({error}). "
                "Choose another model or unlearner."
            ) from error

    def prepare(self, model: Classifier, train: Samples, seed: int, progress: bool = False) -> NewtonStep:
        generator = stream(seed, "curvature")
        sample = train[torch.randperm(len(train), generator=generator)[: self.rows]]
        matrix = curvature(model, sample, self.curvature)
        log.info("Measuring the curvature on %d rows", len(sample))
        dip = max(0.0, -lowest_eigenvalue(matrix, generator)) if self.curvature == "hessian" else 0.0
        safe = _LEAST_DAMPING + 2 * dip
        damping = safe if self.damping is None else self.damping
        if damping <= dip:
            raise InputError(
                f"The Hessian has the eigenvalue {-dip:.3g}, which unlearn.damping={damping:g} leaves negative. "
                f"Set unlearn.damping={safe:.2g}, or unlearn.curvature=gauss_newton."
            )
        log.info("Second-order unlearning with damping %.3g", damping)
        return NewtonStep(self, matrix, damping, len(train))


@dataclass(frozen=True, eq=False)
class NewtonStep(LinearUnlearner):
    """The matrix is symmetric, so one solve serves both the update and the search."""

    method: SecondOrder
    matrix: LinearOperator
    damping: float
    train_rows: int

    def __call__(self, model: Classifier, request: Request) -> Classifier:
        return moved(model, self.pull_back(loss_gradient(model, request)), 1.0)

    def pull_back(self, gradient: Weights) -> Weights:
        target, method = flatten(gradient), self.method
        size = np.linalg.norm(target)
        if not 0 < size < np.inf:  # nothing to solve; the study refuses a model that is not finite
            return gradient
        damped = LinearOperator(self.matrix.shape, lambda v: self.matrix @ v + self.damping * v, dtype=np.float64)
        # The solver's own residual drifts from the true one, so it aims a little lower.
        solution, _ = cg(damped, target / size, rtol=0.9 * method.tolerance, maxiter=method.max_steps)
        residual = np.linalg.norm(damped @ solution - target / size)
        if not residual <= method.tolerance:
            raise InputError(
                f"The second-order solve left a residual of {residual:.2g}, above unlearn.tolerance="
                f"{method.tolerance:g}. Raise unlearn.damping from {self.damping:.3g}, or unlearn.max_steps."
            )
        return unflatten(solution * (size / self.train_rows), gradient)
