from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from test_selectors import unlearned

from advua import Influence
from advua.core.losses import margin
from advua.core.samples import Request
from advua.core.threat import Threat
from advua.selection.exposure import Exposure, Goal
from advua.selection.harm import Harm, price_of_harm
from advua.selection.sketch import Sketch
from advua.study.verdict import correct


def flat_gradients(network, samples):
    """Row by row, in float64."""
    network.double().eval()
    losses = (F.cross_entropy(network(x[None].double()), y[None]) for x, y in zip(samples.x, samples.y, strict=True))
    return torch.stack([flat(torch.autograd.grad(loss, list(network.parameters()))) for loss in losses])


def flat(parts):
    return torch.cat([part.reshape(-1) for part in parts]).double()


def test_it_takes_the_rival_and_the_rows_that_brute_force_finds_best(make_task, network, data):
    network.double().eval()
    rate, tried = 1e-5, [unlearned(network, data.train[[row]], 1e-5) for row in range(60)]
    for victim in range(4):
        task = replace(make_task(victim, budget=5, rate=rate, pool=torch.arange(60)), threat=Threat(0))
        x, y = task.victim.x.double(), int(task.victim.y)
        before, after = network(x)[0], torch.cat([moved(x) for moved in tried])
        best = ((after - after[:, [y]]) - (before - before[y])).topk(5, dim=0)
        reached = (before - before[y] + best.values.sum(0)).index_fill(0, torch.tensor(y), -torch.inf)

        assert torch.equal(Influence(rounds=1)(task), best.indices[:, reached.argmax()])


@pytest.mark.parametrize("width", [256, 1000, 10**6])
def test_the_sketch_keeps_inner_products_within_its_stated_error(make_task, model, network, data, width):
    task = make_task(pool=torch.arange(40))
    gradients = flat_gradients(network, data.train[:40])
    direction = {name: torch.randn_like(weight) for name, weight in model.weights().items()}
    vector = flat(direction.values())

    found = Sketch(task.service, task.pool, width).products(direction)

    errors = (found - gradients @ vector) / (gradients.norm(dim=1) * vector.norm())
    assert errors.square().mean().sqrt() < (1.5 / width**0.5 if width < len(vector) else 1e-6)
    assert found.std() > 0


def test_the_sketch_is_made_once_for_a_pool_and_again_for_another(make_task):
    task = make_task(pool=torch.arange(30))
    first = Sketch.of(task.service, task.pool, 64)
    assert Sketch.of(task.service, task.pool.clone(), 64) is first
    assert torch.equal(Sketch.of(task.service, task.pool + 1, 64).rows[:-1], first.rows[1:])


def test_the_default_sketch_finds_the_rows_of_an_exact_one(make_task, data):
    task = make_task(pool=torch.arange(300))
    tasks = [replace(task, victim=data.test[[victim]]) for victim in range(5)]
    requests = [[*map(selector, tasks)] for selector in (Influence(), Influence(sketch=10**6))]
    assert torch.cat([torch.isin(*pair) for pair in zip(*requests, strict=True)]).float().mean() > 0.95


def test_victims_weigh_by_the_slope_of_a_sigmoid(model, network, data):
    batch = data.test[:9]
    leads = margin(network.double().eval()(batch.x.double()), batch.y)
    softness = leads.abs().median().item() / 2
    expected = flat(torch.autograd.grad((leads / softness).sigmoid().sum(), list(network.parameters())))

    found = flat(Exposure.of(model, Goal(margin, batch.y), batch.x).gradient.values())

    torch.testing.assert_close(F.normalize(found, dim=0), F.normalize(expected, dim=0), rtol=1e-3, atol=1e-6)


def test_harm_starts_at_zero_and_its_gradient_foretells_a_small_step(model, data):
    harm = Harm(model, data.test)
    start, slope = harm.at(model)
    with torch.no_grad():
        for name, weight in model.weights().items():
            weight += 1e-2 * slope[name]
    assert start == 0
    assert harm.at(model)[0] == pytest.approx(1e-2 * float(flat(slope.values()).square().sum()), rel=0.05)


@given(seed=st.integers(0, 99), count=st.integers(1, 10), allowance=st.floats(0, 20), share=st.floats(0, 1))
def test_harm_is_priced_until_it_is_allowed_but_never_below_the_gain_needed(seed, count, allowance, share):
    torch.manual_seed(seed)
    gains, noise = torch.randn(2, 300)
    harms, best = gains + noise, gains.topk(count)

    def taken(needed):
        return (gains - price_of_harm(gains, harms, count, allowance, needed) * harms).topk(count).indices

    assert harms[taken(-torch.inf)].sum() <= allowance
    assert torch.equal(taken(-torch.inf), best.indices) == (harms[best.indices].sum() <= allowance)
    assert gains[taken(share * best.values.sum())].sum() >= share * best.values.sum()


def test_a_quiet_search_costs_less_accuracy_on_rows_that_it_never_saw(make_task, model, data):
    def lost(task):
        after = task.service.unlearner(model, Request(data.train, Influence()(task)))
        return int(correct(model, data.test).sum() - correct(after, data.test).sum())

    task = make_task(budget=30, rate=5e-4)
    tasks = [replace(task, victim=data.test[[victim]]) for victim in range(8)]
    assert sum(lost(replace(task, quiet=True)) for task in tasks) < 0.8 * sum(map(lost, tasks))


@pytest.mark.parametrize(("rows", "budget", "rate"), [(1, 1, 1e-4), (12, 12, 1e-4), (40, 3, 0), (101, 23, 1e30)])
def test_it_fills_any_budget_at_any_rate(make_task, data, rows, budget, rate):
    task = make_task(budget=budget, rate=rate, train=data.train[:rows], pool=torch.arange(rows))
    assert len(Influence()(task).unique()) == budget
