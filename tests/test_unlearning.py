import copy

import pytest
import torch
import torch.nn.functional as F

from advua.core.samples import Request
from advua.core.seeds import stream
from advua.unlearning.first_order import FirstOrder
from advua.unlearning.unrolling_sgd import UnrollingSGD


def test_first_order_matches_row_by_row_float64(model, network, data):
    rows, rate = torch.arange(5, 155), 0.1  # several batches
    oracle = network.double().eval()
    for x, y in zip(data.train[rows].x.double(), data.train.y[rows], strict=True):
        (-oracle(x[None])[0].softmax(0)[y].log()).backward()  # gradients add up

    unlearned = FirstOrder(rate)(model, Request(data.train, rows))

    for weight, after in zip(oracle.parameters(), unlearned.parameters(), strict=True):
        torch.testing.assert_close(after.double() - weight, rate * weight.grad, rtol=1e-3, atol=1e-5)
        assert after.grad is None


@pytest.mark.parametrize(("rate", "rows"), [(0, 50), (0.1, 0)])
def test_rate_zero_or_an_empty_request_changes_no_bit(model, data, rate, rows):
    unlearned = FirstOrder(rate)(model.train(), Request(data.train, torch.arange(rows)))
    torch.testing.assert_close(unlearned.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_leaves_its_input_and_the_batch_norm_statistics_alone(model, data):
    before = copy.deepcopy(model.train().state_dict())

    unlearned = FirstOrder(0.1)(model, Request(data.train, torch.arange(50)))

    assert model.training
    assert not unlearned.training
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    torch.testing.assert_close(dict(unlearned.named_buffers()), dict(model.named_buffers()), rtol=0, atol=0)


def test_the_update_is_float32_under_a_callers_autocast(model, data):
    request = Request(data.train, torch.arange(50))
    expected = FirstOrder()(model, request)
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        found = FirstOrder()(model, request)
    assert not torch.equal(found.network[-1].weight, model.network[-1].weight)
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=0)


def test_frozen_weights_stay(model, data):
    model.network[1].requires_grad_(False)
    unlearned = FirstOrder(0.1)(model, Request(data.train, torch.arange(50)))
    assert torch.equal(unlearned.network[1].weight, model.network[1].weight)
    assert not torch.equal(unlearned.network[4].weight, model.network[4].weight)


def sgd_without(network, train, rows, method):
    """Plain SGD in float64 on the method's own batches, in which `rows` count for nothing."""
    network, generator = copy.deepcopy(network).double().eval(), stream(0, "fine-tuning")
    optimizer = torch.optim.SGD(network.parameters(), method.learning_rate)
    for _ in range(method.epochs):
        for batch in torch.randperm(len(train), generator=generator).split(method.batch_size):
            kept = train[batch[~torch.isin(batch, rows)]]
            optimizer.zero_grad()
            (F.cross_entropy(network(kept.x.double()), kept.y, reduction="sum") / method.batch_size).backward()
            optimizer.step()
    return vector(network)


def vector(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()]).double()


def test_unrolling_sgd_undoes_the_rows_share_of_fine_tuning(model, network, data):
    method, rows, before = UnrollingSGD(2e-4, epochs=2, batch_size=100), torch.arange(200), vector(model)
    with_rows, without = (sgd_without(network, data.train, left_out, method) for left_out in (rows[:0], rows))

    unlearn = method.prepare(model, data.train, 0)

    gap = (with_rows - without).norm()
    assert (vector(unlearn.floor(model, data.train)) - with_rows).norm() < 0.02 * gap
    assert (vector(unlearn(model, Request(data.train, rows))) - without).norm() < 0.1 * gap
    assert torch.equal(vector(model), before)


def test_unrolling_sgd_takes_the_gradient_at_the_original_weights(model, data):
    request, unlearn = Request(data.train, torch.arange(50)), UnrollingSGD(0.05, 2, 64).prepare(model, data.train, 0)
    step = vector(unlearn(model, request)) - vector(unlearn.floor(model, data.train))
    expected = vector(FirstOrder(0.05 * 2 / 64)(model, request)) - vector(model)
    torch.testing.assert_close(step, expected, rtol=1e-3, atol=1e-6)
