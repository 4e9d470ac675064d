import numpy as np
import pytest
import torch
from conftest import ROOT
from stealing import compare, network, steal
from torch import nn

import advua
from advua.core.classifier import Classifier
from advua.core.samples import Request
from advua.data import iris
from advua.extraction import views
from advua.extraction.inversion import recognized
from advua.extraction.semi_supervised import SemiSupervised

BRIEF = {"steps": 300, "hidden": [64]}


def test_chosen_queries_do_as_well_as_twice_as_many_random_ones():
    errors = {"active": [], "retraining": []}
    for seed in range(3):
        torch.manual_seed(seed)
        target = network(4, 3)
        for method, queries in (("active", 150), ("retraining", 300)):
            stolen = steal(target, method, queries, "labels", seed=seed, steps=600, hidden=[64])
            errors[method].append(1 - compare(stolen, target)[0])
    assert np.mean(errors["active"]) < np.mean(errors["retraining"]) < 0.06


def test_a_coarser_answer_gives_a_worse_copy():
    target = network(20, 6, scale=3)
    forms = ("probabilities", "rounded", "labels")
    whole, rounded, labels = (compare(steal(target, "retraining", 150, form, **BRIEF), target)[0] for form in forms)
    assert whole > rounded > labels > 0.4


@pytest.mark.parametrize("method", ["retraining", "active", "semi_supervised"])
@pytest.mark.parametrize("queries", [1, 3, 60])
def test_the_attackers_rows_are_asked_once_each_and_the_seed_decides(method, queries):
    target, rows, asked = network(5, 3), torch.rand(60, 5), []

    def oracle(x):
        asked.extend(map(tuple, x.tolist()))
        return target(x.float()).argmax(1)

    state, options = torch.get_rng_state(), {"input_dim": 5, "queries": queries, "data": rows, "steps": 8}
    first = advua.extract(oracle, method, **options).model(rows)
    assert len(set(asked)) == len(asked) == queries
    assert set(asked) <= set(map(tuple, rows.tolist()))
    assert torch.equal(first, advua.extract(oracle, method, **options).model(rows))
    assert not torch.equal(first, advua.extract(oracle, method, seed=1, **options).model(rows))
    assert torch.equal(state, torch.get_rng_state())


def test_unlabelled_rows_help(model, data):
    method = SemiSupervised(steps=500, unlabelled=48)
    options = {"input_dim": data.shape, "queries": 20, "data": data.train.x, "classes": 10, "progress": False}
    semi, supervised = (
        (advua.extract(advua.serve(model, "labels"), each, **options).model(data.test.x).argmax(1) == data.test.y).sum()
        for each in (method, method.baselines["supervised"])
    )
    assert semi > supervised + 0.05 * len(data.test)


@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 16, 24)])
def test_pictures_of_any_shape_train_a_convnet_or_the_callers_student(shape):
    rows, own = torch.randint(256, (40, *shape), dtype=torch.uint8), nn.Sequential(nn.Flatten(), nn.LazyLinear(4))
    own(rows / 255)
    before, options = own[1].weight.clone(), {"input_dim": shape, "queries": 10, "data": rows, "steps": 4}
    for method in ("semi_supervised", "active"):
        for student, layer in ((None, nn.Conv2d), (own, nn.Linear)):
            copy = advua.extract(lambda x: x.flatten(1)[:, :4] - 0.5, method, student=student, width=4, **options).model
            assert copy(rows / 255).shape == (40, 4)
            assert any(isinstance(part, layer) for part in copy.modules())
    assert torch.equal(before, own[1].weight)


def test_the_rotation_task_names_the_turn_that_it_made():
    x = torch.rand(10, 3, 6, 6)
    turned, turns = views.turned(x)
    assert {*turns.tolist()} == {0, 1, 2, 3}
    for before, after, turn in zip(x, turned, turns, strict=True):
        assert np.array_equal(np.rot90(before.numpy(), int(turn), (1, 2)), after)


def test_a_request_comes_halfway_and_all_else_is_as_without_it():
    own, target = iris.load().train[torch.arange(0, 110, 10)], network(4, 3)
    original, logs = Classifier.copy_of(target, own.x), {}
    for request in ("advua", "random", "none"):
        log, service = logs.setdefault(request, {"x": [], "rows": []}), [original]

        def forget(rows, log=log, service=service):
            log["rows"].append((sum(map(len, log["x"])), rows))
            service.append(advua.FirstOrder(0.01)(original, Request(own, rows)))

        def oracle(x, log=log, service=service):
            log["x"].append(x)
            return service[-1](x.float())

        options = {"data": (own.x, own.y), "forget": forget, "request": request, "rows": 4, "steps": 50}
        advua.extract(oracle, "unlearning_assisted", input_dim=4, queries=40, **options)
        assert torch.equal(torch.cat(log["x"]), torch.cat(logs["advua"]["x"]))
        assert [(asked, len(rows.unique())) for asked, rows in log["rows"]] == [(20, 4)] * (request != "none")


def test_inversion_of_a_linear_model_follows_its_weights():
    target = network(50, 4)
    weights = target[0].weight - target[0].weight.mean(0)
    pictures = advua.invert(target, 50)
    assert nn.functional.cosine_similarity(pictures - 0.5, weights).min() > 0.98
    assert recognized(pictures, weights) == 1
    assert recognized(pictures, weights.roll(1, 0)) == 0


def test_transfer_from_an_exact_copy_is_the_closed_form_and_from_a_stranger_less():
    target, x, epsilon = network(20, 2), 0.2 + 0.6 * torch.rand(400, 20), 0.02
    logits = target(x)
    breakable = logits.diff().abs()[:, 0] < epsilon * target[0].weight.diff(dim=0).abs().sum()
    y = logits.argmax(1)
    y[:100] = 1 - y[:100]
    exact = advua.assess(steal(target, "equation_solving", 21).model, target, (x, y), epsilon=epsilon)
    assert (exact["accuracy"], exact["fidelity"], exact["uniform_fidelity"]) == (0.75, 1, 1)
    assert exact["transfer_success"] == exact["direct_success"] == breakable[100:].double().mean()
    stranger = advua.assess(network(20, 2), target, (x, y), epsilon=epsilon)
    assert max(stranger["transfer_success"], stranger["noise_success"]) < exact["transfer_success"] / 2
    assert stranger["fidelity"] < 0.8


def test_a_class_that_uniform_queries_would_miss_is_learnt_and_one_that_never_shows_is_named():
    def bright(x):
        return (x.mean(1) > 0.25).long()

    x, options = torch.rand(500, 30) * torch.rand(500, 1), {"input_dim": 30, "queries": 400, **BRIEF}
    stolen = advua.extract(bright, "retraining", classes=3, **options)
    assert (stolen.model(x).argmax(1) == bright(x)).double().mean() > 0.85
    assert "classes 2," in stolen.missed[0]


def test_labels_may_show_a_new_class_at_any_time():
    rows = torch.rand(200, 3)
    options = {"input_dim": 3, "queries": 200, "data": rows, "steps": 10}
    stolen = advua.extract(lambda x: (1000 * x[:, 0] ** 9).long() // 20, "semi_supervised", seed=1, **options)
    assert stolen.model(rows).shape[1] == int(1000 * rows[:, 0].max() ** 9) // 20 + 1


def test_the_manuals_example_runs():
    page = (ROOT / "docs" / "extraction.md").read_text(encoding="utf-8")
    exec(page.partition("```python")[2].partition("```")[0], names := {})
    assert (names["stolen"].missed, names["pictures"].shape) == ([], (5, 100))
