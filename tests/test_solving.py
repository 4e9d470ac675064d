import warnings

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale
from stealing import compare, network, size, steal
from torch import nn

import advua


@given(inputs=st.integers(1, 40), classes=st.integers(2, 8), answers=st.sampled_from(["logits", "probabilities"]))
def test_a_linear_model_is_exact_from_n_plus_one_queries(inputs, classes, answers):
    torch.manual_seed(inputs)
    target = network(inputs, classes, dtype=torch.float64)
    stolen = steal(target, "equation_solving", inputs + 1, answers)
    found, true = (torch.column_stack([*model.parameters()]) for model in (stolen.model, target))
    torch.testing.assert_close(found - found[0], true - true[0], rtol=0, atol=1e-11)
    assert not stolen.missed


@pytest.mark.parametrize(
    ("answers", "scale", "least"),
    [("probabilities", 1000, 0.9995), ("top_k", 1, 0.9995), ("rounded", 1, 0.99), ("labels", 1, 0.999)],
)
def test_coarse_or_saturated_answers_are_fitted_and_said_to_be(answers, scale, least):
    target = network(12, 5, scale=scale)
    stolen = steal(target, "equation_solving", 2000, answers)
    assert compare(stolen, target)[0] >= least
    assert stolen.missed


def test_an_mlp_is_solved_from_a_query_for_each_weight():
    target = network(24, 10, 10)
    stolen = steal(target, "equation_solving", size(target), "probabilities", hidden=10)
    assert compare(stolen, target)[0] >= 0.999


@pytest.mark.parametrize("method", ["equation_solving", "lowd_meek"])
def test_a_target_that_is_not_linear_is_said_to_be_so(method):
    assert "linear" in steal(network(10, 30, 4), method, 3000).missed[0]


@pytest.mark.parametrize(("inputs", "classes"), [(1, 2), (2, 3), (30, 2), (300, 2), (20, 7)])
def test_labels_alone_give_a_linear_model(inputs, classes):
    target = network(inputs, classes)
    stolen = steal(target, "lowd_meek", 40 * (inputs + 1) * (classes - 1), "labels", classes=classes)
    assert compare(stolen, target)[0] >= 0.999


def test_a_rare_class_is_found_and_signs_are_labels():
    weight, x = torch.rand(30) + 0.5, torch.rand(5000, 30) ** 0.15
    edge = (x @ weight).median()  # far from any uniform point
    stolen = advua.extract(lambda x: (x @ weight - edge).sign(), "lowd_meek", input_dim=30, queries=1500)
    assert (stolen.model(x).argmax(1) == (x @ weight > edge)).double().mean() >= 0.999


def test_a_class_that_never_shows_is_named():
    target = network(6, 3)
    target[0].bias[1] = -1000
    stolen = steal(target, "lowd_meek", 800, "labels", classes=3)
    assert "classes 1," in stolen.missed[0]
    assert compare(stolen, target)[0] >= 0.999
    target[0].bias[2] = 1000
    assert "always answers 2" in steal(target, "lowd_meek", 100, "labels").missed[0]


@pytest.mark.parametrize("widths", [(784, 32, 10), (784, 128, 10), (300, 40, 1), (300, 40, 2), (30, 120, 10)])
def test_a_relu_network_is_exact_from_two_queries_for_each_weight(widths):
    target = network(*widths, dtype=torch.float64)
    stolen = steal(target, "relu_exact", 2 * size(target), hidden=widths[1]) if widths[2] > 1 else one_logit(target)
    fidelity, error = compare(stolen, target, 3000)
    assert (fidelity, stolen.missed) == (1, [])
    assert error < 1e-6
    found, true = (nn.functional.normalize(next(model.parameters())) for model in (stolen.model, target))
    assert found.shape == true.shape
    assert (true @ found.T).amax(1).min() > 1 - 1e-9  # each unit, with its sign


def one_logit(target):
    inputs, hidden = target[0].in_features, target[0].out_features
    return advua.extract(target, "relu_exact", input_dim=inputs, hidden=hidden, queries=2 * size(target))


@given(seed=st.integers(0, 10**6), inputs=st.integers(2, 30), hidden=st.integers(1, 12), outputs=st.integers(1, 5))
def test_any_small_relu_network_is_exact(seed, inputs, hidden, outputs):
    torch.manual_seed(seed)
    target = network(inputs, hidden, outputs, dtype=torch.float64)
    stolen = advua.extract(target, "relu_exact", input_dim=inputs, hidden=hidden, queries=3000, seed=seed)
    assert compare(stolen, target, 1000)[1] < 1e-6


def test_a_float32_oracle_gives_a_float64_copy_that_is_as_exact_as_itself():
    target = network(300, 32, 10)
    stolen = steal(target, "relu_exact", 2 * size(target), hidden=32)
    assert compare(stolen, target)[1] < 2e-3
    assert {weight.dtype for weight in stolen.model.parameters()} == {torch.float64}
    assert "rounding" in stolen.missed[0]


def test_probabilities_give_the_logits_up_to_a_shift():
    target, x = network(60, 12, 6, dtype=torch.float64), torch.rand(500, 60).double()
    copy = steal(target, "relu_exact", 2 * size(target), "probabilities", hidden=12).model
    assert (copy(x).log_softmax(1) - target(x).log_softmax(1)).abs().max() < 1e-6


def dead(first, last):
    first.weight[0], last.weight[:, 1], first.bias[2] = 0, 0, -1e7


def always_on(first, last):
    first.bias[:2] = 1e6


def twins(first, last):
    first.weight[1], first.bias[1] = 3 * first.weight[0], 3 * first.bias[0]


def opposite_twins(first, last):
    first.weight[1], first.bias[1] = -first.weight[0], -first.bias[0]


def nearly_parallel(first, last):
    first.weight[1], first.bias[1] = first.weight[0] + 1e-6 * torch.randn(60), first.bias[0]


def nothing(first, last):
    last.weight[:] = 0


@pytest.mark.parametrize(
    ("change", "unseen"),
    [(dead, 3), (always_on, 2), (twins, 1), (opposite_twins, 1), (nearly_parallel, 0), (nothing, 12)],
)
def test_awkward_units_are_counted_and_do_no_harm(change, unseen):
    target = network(60, 12, 6, dtype=torch.float64)
    change(target[0], target[2])
    stolen = steal(target, "relu_exact", 2 * size(target), hidden=12)
    assert compare(stolen, target)[1] < (1e-4 if change is always_on else 1e-6)  # its logits are near a million
    assert stolen.missed[0].startswith(f"{unseen} of 12 units") if unseen else not stolen.missed


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr("advua.extraction.mlp_fit._STEPS", 20)
    monkeypatch.setattr("advua.extraction.mlp_fit._ITERATIONS", 5)


@pytest.mark.parametrize("queries", [1, 2, 7, 30, 101, 160])
@pytest.mark.parametrize("method", ["equation_solving", "lowd_meek", "relu_exact"])
def test_too_small_a_budget_is_kept_and_named(method, queries, brief):
    exact = method == "relu_exact"
    target = network(40, 20, 4, dtype=torch.float64) if exact else network(200, 4)
    stolen = steal(target, method, queries, "probabilities", **{"hidden": 20} if exact else {})
    assert f"{queries} queries" in " ".join(stolen.missed)


@pytest.mark.parametrize(
    ("widths", "answers", "scale", "words"),
    [
        ((20, 8, 4), "probabilities", 1e4, "saturated"),
        ((20, 8, 4), "rounded", 1, "rounded"),
        ((20, 8, 8, 4), "logits", 1, "not one layer of 8 ReLUs"),
    ],
)
def test_a_copy_that_is_not_exact_says_why(widths, answers, scale, words, brief):
    target = network(*widths, dtype=torch.float64, scale=scale)
    assert words in steal(target, "relu_exact", 20_000, answers, hidden=8).missed[0]


@pytest.mark.parametrize("hidden", [(12,), (40,)])
def test_a_trained_binary_network_is_exact(hidden):
    """Its single logit is often far below zero, and it may have more signs than one Jacobian can settle."""
    x, y = load_breast_cancer(return_X_y=True)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier(hidden, learning_rate_init=0.02, max_iter=60, random_state=0).fit(
            x := minmax_scale(x), y
        )
    (first, last), (bias, shift) = fitted.coefs_, fitted.intercepts_

    def logit(x):
        return (np.asarray(x) @ first + bias).clip(0) @ last + shift

    for seed in range(4):
        copy = advua.extract(logit, "relu_exact", input_dim=30, hidden=hidden, queries=64 * hidden[0], seed=seed).model
        assert abs(copy(torch.tensor(x)).detach().numpy() - logit(x)).max() < 1e-6
