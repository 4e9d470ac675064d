import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.func import functional_call

import advua
from advua.core.classifier import Classifier
from advua.core.protocols import Service
from advua.core.samples import Request, Samples
from advua.data import iris
from advua.selection.gains import first_order_gains

ROWS = torch.arange(0, 112, 9)


@pytest.fixture
def train():
    return iris.load().train


@pytest.fixture
def small(train):
    """Far from any optimum, so its Hessian is indefinite."""
    return Classifier.copy_of(nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 3)), train[:2].x)


def vector(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()]).double()


def explicit(model, train, curvature):
    """The curvature of the summed loss and each row's gradient, in float64."""

    def logits(w):
        shapes = {name: weight.shape for name, weight in model.named_parameters()}
        parts = w.split([shape.numel() for shape in shapes.values()])
        return functional_call(model, {n: p.view(shapes[n]) for n, p in zip(shapes, parts, strict=True)}, x)

    def losses(w):
        return F.cross_entropy(logits(w), train.y, reduction="none")

    w, x = vector(model), train.x.double()
    gradients = torch.func.jacrev(losses)(w)
    if curvature == "hessian":
        return torch.func.jacrev(torch.func.grad(lambda w: losses(w).sum()))(w), gradients
    jacobian, p = torch.func.jacrev(logits)(w), logits(w).softmax(1)
    return torch.einsum("nci,ncd,ndj->ij", jacobian, p.diag_embed() - p[:, :, None] * p[:, None], jacobian), gradients


@pytest.mark.parametrize("curvature", ["hessian", "gauss_newton"])
def test_the_update_and_the_searchs_scores_match_an_explicit_matrix(small, train, curvature):
    matrix, gradients = explicit(small, train, curvature)
    unlearn = advua.SecondOrder(curvature=curvature, tolerance=1e-4).prepare(small, train, 0)
    steps = torch.linalg.solve(matrix + len(train) * unlearn.damping * torch.eye(len(matrix)), gradients.T).T

    found = vector(unlearn(small, Request(train, ROWS))) - vector(small)
    aim = {name: torch.randn_like(weight) for name, weight in small.weights().items()}
    scores = first_order_gains(aim, small, Service(small, train, unlearn), ROWS)

    torch.testing.assert_close(found, steps[ROWS].sum(0), rtol=1e-2, atol=2e-5)
    expected = steps[ROWS] @ torch.cat([part.flatten() for part in aim.values()]).double()
    torch.testing.assert_close(scores.double(), expected, rtol=1e-2, atol=2e-5)


def test_the_default_damping_clears_the_lowest_eigenvalue_and_too_little_is_refused(small, train):
    dip = -torch.linalg.eigvalsh(explicit(small, train, "hessian")[0] / len(train))[0].item()
    assert dip > 0.1
    assert advua.SecondOrder().prepare(small, train, 0).damping == pytest.approx(0.1 + 2 * dip, abs=0.04)
    with pytest.raises(advua.InputError, match=r"unlearn\.damping"):
        advua.SecondOrder(damping=dip / 2).prepare(small, train, 0)


def test_a_solve_that_does_not_converge_is_an_error(small, train):
    unlearn = advua.SecondOrder(max_steps=1, tolerance=1e-4).prepare(small, train, 0)
    with pytest.raises(advua.InputError, match=r"residual.*unlearn\.max_steps"):
        unlearn(small, Request(train, ROWS))


def test_it_lands_beside_a_retrained_logistic_regression(data):
    def fitted(rows):
        solver = LogisticRegression(alpha=len(train) * decay, fit_intercept=False, solver="newton-cg", tol=1e-10)
        return torch.tensor(solver.fit(train[rows].x.double().numpy(), train.y[rows].numpy()).coef_)

    train, decay = Samples(data.train.x.flatten(1), data.train.y), 0.01
    everything, linear = torch.arange(len(train)), nn.Linear(64, 10, bias=False)
    before, after = fitted(everything), fitted(everything[10:])
    linear.weight.data = before.float()
    model = Classifier.copy_of(linear, train[:2].x)

    unlearn = advua.SecondOrder(damping=decay, rows=len(train), tolerance=1e-3).prepare(model, train, 0)
    unlearned = unlearn(model, Request(train, everything[:10])).network.weight.detach()

    assert np.linalg.norm(unlearned - after) < 0.1 * np.linalg.norm(before - after)


def test_an_empty_request_changes_no_bit_and_the_input_stays(model, data):
    before = vector(model)
    unlearn = advua.SecondOrder(rows=64).prepare(model, data.train, 0)
    assert torch.equal(vector(unlearn.floor(model, data.train)), before)
    assert not torch.equal(vector(unlearn(model, Request(data.train, ROWS))), before)
    assert torch.equal(vector(model), before)
