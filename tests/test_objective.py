"""Eq. 1-3 and the forward-mode scores, against float64 loops that share no code with them."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from advua.core.gradients import weight_gradient
from advua.core.protocols import Service
from advua.selection.gains import first_order_gains
from advua.selection.neighbors import nearest
from advua.selection.objective import Objective, VictimView
from advua.unlearning.first_order import FirstOrder


def brute_force(network, victim, neighbors, objective):
    """Return Eq. 1, each neighbour's Eq. 2, and Eq. 3's inner objective."""
    body, head = network[:-1], network[-1]
    place = body(victim.x.double())[0]
    gradient = head.weight.T @ (head(place).softmax(0) - F.one_hot(victim.y[0], 10))
    offsets = [body(x[None].double())[0] - place for x in neighbors.x]
    farthest = max(offset.norm() for offset in offsets)
    relative = sum(torch.log(offset.norm() / (farthest + objective.beta)) for offset in offsets) / len(offsets)
    absolute = sum(offset @ offset for offset in offsets) / len(offsets)
    sparsity = -objective.lambda1 / relative + (1 - objective.lambda1) * absolute
    cosines = torch.stack([offset @ gradient / (offset.norm() * gradient.norm()) for offset in offsets])
    return sparsity, cosines, sparsity - objective.lambda2 / len(offsets) * cosines.sum()


@pytest.mark.parametrize(("lambda1", "beta"), [(0, 1e-3), (0.3, 1e-3), (1, 0.5)])
def test_equations_1_2_and_3(model, network, data, lambda1, beta):
    objective, victim, neighbors = Objective(lambda1, 10, beta, 12), data.test[[3]], data.train[:12]
    sparsity, cosines, value = brute_force(network.double().eval(), victim, neighbors, objective)

    distances, found = VictimView.of(model, victim).measure(model.embed(neighbors))

    torch.testing.assert_close(objective.sparsity(distances), sparsity, rtol=1e-5, atol=0)
    torch.testing.assert_close(found, cosines, rtol=0, atol=1e-5)
    torch.testing.assert_close(objective(distances, found), value, rtol=1e-5, atol=1e-4)


def test_forward_mode_gains_match_real_unlearning_in_float64(model, network, data):
    objective, victim, neighbors = Objective(0.9, 10, 0.1, 8), data.test[[3]], data.train[:8]
    rows, rate, step = torch.arange(100, 170), 1e-2, 1e-7
    network.double().eval()
    start = brute_force(network, victim, neighbors, objective)[2]
    expected = []
    for row in rows.tolist():
        moved = copy.deepcopy(network)
        F.cross_entropy(moved(data.train[[row]].x.double()), data.train.y[[row]]).backward()
        with torch.no_grad():
            for weight in moved.parameters():
                weight += step * weight.grad
            expected.append((brute_force(moved, victim, neighbors, objective)[2] - start) * rate / step)

    value = objective(*VictimView.of(model, victim).measure(model.features_and_logits(neighbors.x)[0]))
    found = first_order_gains(
        weight_gradient([value], model), model, Service(model, data.train, FirstOrder(rate)), rows
    )

    assert found.abs().max() > 0.01
    torch.testing.assert_close(found.double(), torch.stack(expected), rtol=2e-3, atol=1e-5)
    assert all(weight.grad is None for weight in model.parameters())


def test_the_turnover_gradient_matches_choosing_the_neighbors_afresh():
    points = torch.randn(400_000, 3, dtype=torch.float64)
    objective, direction = Objective(1, 10, 100, 20_000), torch.tensor([1.0, 0, 0]).double()

    def measured(shift, count):
        distances, cosines = VictimView((0.5 + shift) * direction, direction).measure(points)
        order = distances.argsort()[:count]
        return distances[order], cosines[order]

    ahead, behind = (objective(*measured(shift, objective.neighbors)) for shift in (0.1, -0.1))
    expected, shift = (ahead - behind) / 0.2, torch.zeros((), dtype=torch.float64, requires_grad=True)
    fixed, found = (
        objective(*measured(shift, objective.neighbors)),
        objective.with_turnover(*measured(shift, objective.reach)),
    )

    assert found == fixed
    fixed_error, error = (abs(torch.autograd.grad(value, shift)[0] - expected) for value in (fixed, found))
    assert error < 0.03 * fixed_error


@given(count=st.integers(1, 12), lambda1=st.floats(0, 1), seed=st.integers(0, 99))
def test_departure_gains_match_leaving_each_neighbor_out(count, lambda1, seed):
    torch.manual_seed(seed)
    objective = Objective(lambda1, 10, 0.01, count)
    distances, cosines = torch.rand(count + 1).double().sort().values + 0.1, torch.rand(count + 1).double() - 0.5
    start = objective(distances[:-1], cosines[:-1])
    expected = [
        objective(distances[kept], cosines[kept]) - start for kept in ~torch.eye(count, count + 1, dtype=torch.bool)
    ]
    torch.testing.assert_close(objective.departure_gains(distances, cosines), torch.stack(expected))


@pytest.mark.parametrize("rows", [[0, 0, 1, 2], [0, 0, 0], [1]])
def test_duplicates_of_the_victim_give_finite_values_and_gradients(model, data, rows):
    view = VictimView.of(model, data.train[[0]])
    features = torch.cat([model.features_and_logits(data.train[[row]].x)[0] for row in rows])
    value = Objective(0.5, 10, 1e-3, len(rows))(*view.measure(features))
    assert math.isfinite(value.item())
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(value, list(model.parameters())))


@given(rows=st.integers(0, 60), count=st.integers(0, 3000), seed=st.integers(0, 99))
def test_nearest_with_duplicates_strided_input_and_too_few_rows(rows, count, seed):
    torch.manual_seed(seed)
    points = (torch.randint(3, (4, rows)).double() + 1000).T  # far from the origin, and full of ties
    query = torch.full((1, 4), 1001.0).double()
    distances = (points - query).norm(dim=1)

    found = nearest(points, query, count)

    assert len(found.unique()) == len(found) == min(rows, count)
    assert torch.equal(distances[found], distances.sort().values[:count])
