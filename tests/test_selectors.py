import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from test_objective import brute_force

from advua.core.samples import Request
from advua.selection.advua import AdvUA
from advua.selection.greedy import State, initial_state
from advua.selection.knn import KNN
from advua.selection.knn_class import KNNClass
from advua.selection.random import Random
from advua.selection.scopes import row_gains


def unlearned(network, samples, rate):
    moved = copy.deepcopy(network)
    F.cross_entropy(moved(samples.x.double()), samples.y, reduction="sum").backward()
    torch.optim.SGD(moved.parameters(), lr=rate, maximize=True).step()
    moved.zero_grad()
    return moved


def distances_in_features(network, victim, samples):
    return (network[:-1](samples.x.double()) - network[:-1](victim.x.double())).norm(dim=1)


def true_gain(task, objective, rows):
    """The objective's rise when the service forgets the whole request, with neighbours among all rows."""
    service = task.service
    model = service.unlearner(service.model, Request(service.train, rows))
    after = State.of(task, objective, model, rows, torch.arange(len(service.train)))
    return after.value - initial_state(task, objective).value


def test_the_printed_search_is_algorithm_1_in_float64(make_task, network, data):
    train, rate = data.train[:150], 3e-4
    task = make_task(budget=11, rate=rate, train=train, pool=torch.arange(0, 150, 5))
    selector = AdvUA(lambda1=0.5, beta=0.1, neighbors=10, split="distance", subset_size=3, exact=True)
    network.double().eval()
    subsets = task.pool[distances_in_features(network, task.victim, train[task.pool]).argsort()].view(-1, 3).tolist()
    forgotten = []
    while room := task.budget - len(forgotten):
        values = []
        for subset in subsets:
            moved = unlearned(network, train[subset[:room]], rate)
            left = train[[row for row in range(150) if row not in forgotten + subset[:room]]]
            neighbors = left[distances_in_features(moved, task.victim, left).argsort()[:10]]
            values.append(brute_force(moved, task.victim, neighbors, selector.objective)[2].item())
        best = subsets.pop(np.argmax(values))[:room]
        network, forgotten = unlearned(network, train[best], rate), forgotten + best

    assert selector(task).tolist() == forgotten


def test_the_fast_search_loses_under_2_percent_of_the_printed_gain(make_task):
    tasks = [make_task(victim, budget=100) for victim in range(20)]  # the ratio swings widely on a few victims
    fast, printed = (
        [true_gain(task, search.objective, search(task)) for task in tasks] for search in (AdvUA(), AdvUA(exact=True))
    )
    assert min(printed) > 0
    assert sum(fast) > 0.98 * sum(printed)


@pytest.mark.parametrize("settings", [{}, {"split": "random"}, {"lambda1": 0.5, "beta": 0.01}])
def test_with_every_subset_a_finalist_the_fast_search_picks_the_printed_rows(make_task, settings):
    fast = AdvUA(**settings, aligned_rows=50, subset_size=5, finalists=10)
    assert torch.equal(fast(make_task()), replace(fast, exact=True)(make_task()))


def test_the_shortlist_follows_neighbors_that_come_from_afar(make_task):
    task, selector = make_task(budget=100, rate=1e-3), AdvUA(neighbors=30, subset_size=2, stepwise=False)
    start, end = initial_state(task, selector.objective), selector.search(task)

    everywhere = State.of(task, selector.objective, end.model, end.forgotten, torch.arange(len(task.service.train)))

    first, found, true = (state.surroundings[0].rows for state in (start, end, everywhere))
    assert torch.isin(true[:30], first, invert=True).any()
    assert set(found[:30].tolist()) == set(true[:30].tolist())


def test_advua_raises_its_objective_more_than_the_baselines(make_task):
    task = make_task()
    gains = [true_gain(task, AdvUA().objective, selector(task)) for selector in (AdvUA(), KNNClass(), KNN(), Random())]
    assert gains[0] > max(gains[1:])


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("rows", "budget"), [(1, 1), (12, 12), (40, 1), (40, 17), (101, 23)])
def test_advua_fills_any_budget_when_rows_are_fewer_than_neighbors(make_task, data, rows, budget, exact):
    task = make_task(budget=budget, train=data.train[:rows], pool=torch.arange(rows))
    assert len(AdvUA(exact=exact)(task).unique()) == budget


def test_advua_takes_duplicates_of_the_victim(make_task, data):
    task = make_task(budget=15, train=data.test[[0] * 120 + list(range(60))])
    end = AdvUA(lambda1=0.5).search(task)
    assert len(end.forgotten.unique()) == 15
    assert np.isfinite(end.value)


def test_knn_takes_the_nearest_inputs(make_task, data):
    task = make_task()
    distances = (data.train.x.double() - task.victim.x).flatten(1).norm(dim=1)
    assert torch.equal(distances[KNN()(task)], distances[task.pool].sort().values[: task.budget])


def test_knn_class_takes_the_victims_class_first_and_the_nearest_features_first(make_task, network, data):
    task = make_task(budget=70)
    distances = distances_in_features(network.double().eval(), task.victim, data.train)
    expected = sorted(task.pool.tolist(), key=lambda row: (bool(data.train.y[row] != task.victim.y), distances[row]))
    assert KNNClass()(task).tolist() == expected[:70]


def test_a_shared_request_follows_the_sum_of_its_victims_objectives(make_task, data):
    alone, selector = [make_task(victim) for victim in (0, 1, 2)], AdvUA(neighbors=20, aligned_rows=50, subset_size=5)
    together, objective = replace(alone[0], victim=data.test[:3]), selector.objective

    def gains(task):
        return row_gains(task, objective, initial_state(task, objective), task.pool, task.service.model)

    request = selector(together)

    torch.testing.assert_close(gains(together), sum(map(gains, alone)), rtol=1e-3, atol=1e-5)
    assert true_gain(together, objective, request) == pytest.approx(
        sum(true_gain(t, objective, request) for t in alone)
    )
    assert torch.equal(replace(selector, finalists=10)(together), replace(selector, exact=True)(together))


@pytest.mark.parametrize("selector", [KNN(), KNNClass()])
def test_the_victims_of_a_shared_request_take_their_neighbors_in_turns(make_task, data, selector):
    first, second = (selector(make_task(victim)).tolist() for victim in (0, 1))
    expected = list(dict.fromkeys(row for pair in zip(first, second, strict=True) for row in pair))
    assert selector(replace(make_task(), victim=data.test[:2])).tolist() == expected[:20]


def test_aligned_candidates_follow_the_closed_form_gradient(make_task, network, data):
    def direction(samples):
        return F.normalize(network(samples.x.double()).softmax(1) - F.one_hot(samples.y, 10), dim=1)

    task = make_task()
    network.double().eval()
    expected = task.pool[(direction(data.train[task.pool]) @ direction(task.victim)[0]).topk(60).indices]
    assert set(AdvUA(aligned_rows=60).candidate_rows(task).tolist()) == set(expected.tolist())


@pytest.mark.parametrize("candidates", ["aligned", "class", "pool"])
def test_candidates_are_never_fewer_than_the_budget(make_task, candidates):
    assert len(AdvUA(candidates=candidates, aligned_rows=5)(make_task(budget=70)).unique()) == 70


def test_a_search_whose_model_overflows_still_fills_the_budget(make_task):
    end = AdvUA(subset_size=5).search(make_task(budget=60, rate=1e-2))
    assert end.value == -np.inf
    assert len(end.forgotten.unique()) == 60
