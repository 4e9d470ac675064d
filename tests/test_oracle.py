import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from torch import nn

import advua
from advua.extraction.oracle import Oracle, OverBudget


def test_the_budget_is_enforced_before_any_answer_is_given():
    seen = []
    oracle = Oracle(lambda x: seen.append(len(x)) or x, (3,), 10)
    oracle(torch.randn(7, 3))
    with pytest.raises(OverBudget):
        oracle(torch.randn(4, 3))
    oracle(torch.randn(3, 3))
    assert sum(seen) == oracle.used == 10


@given(
    form=st.sampled_from(["logits", "probabilities", "rounded", "top_k"]),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    scale=st.sampled_from([0.1, 3, 300]),
    classes=st.integers(2, 12),
    decimals=st.integers(1, 4),
)
def test_the_true_probabilities_lie_within_the_bounds(form, dtype, scale, classes, decimals):
    logits = scale * torch.randn(200, classes, dtype=dtype, generator=torch.Generator().manual_seed(classes))
    answers = Oracle(lambda x: advua.serve(nn.Identity(), form, decimals=decimals)(x.to(dtype)), (classes,), 200)(
        logits
    )
    (low, high), true = answers.bounds, logits.double().log_softmax(1)
    slack = 4 * torch.finfo(dtype).eps * (1 + true.abs())  # of the softmax itself
    assert ((low - slack <= true) & (true <= high + slack)).all()
    assert answers.rounding == (0.5 * 10.0**-decimals if form == "rounded" else 0) or scale == 300
    if form == "probabilities" and scale == 0.1:
        assert (high - low).max() < 20 * torch.finfo(dtype).eps


def test_each_form_of_answer_tells_no_more_than_it_should():
    logits = torch.tensor([[0.5, 0.3, 0.15, 0.05]]).log() + 7
    served = {form: advua.serve(nn.Identity(), form, decimals=1, top_k=2)(logits) for form in ("top_k", "labels")}
    torch.testing.assert_close(served["top_k"], torch.tensor([[0.5, 0.3, 0, 0]]))
    assert served["labels"].tolist() == [0]


def linear_oracles(weight, bias):
    sk = LogisticRegression().fit(np.eye(2, len(weight)), [0, 1])
    sk.coef_, sk.intercept_ = weight[None].double().numpy(), np.array([bias], float)
    layer = nn.Linear(len(weight), 1).requires_grad_(False)
    layer.weight[:], layer.bias[:] = weight, bias
    return {
        "float32 function": lambda x: (x @ weight + bias).sigmoid(),
        "float64 function": lambda x: (x @ weight.double() + bias).sigmoid()[:, None],
        "view": lambda x: layer(x.view(len(x), -1)).sigmoid(),
        "module in train mode": nn.Sequential(nn.Dropout(), layer, nn.Sigmoid()),
        "log-probabilities": lambda x: torch.cat([0 * layer(x), layer(x)], 1).log_softmax(1),
        "list": lambda x: (x @ weight + bias).sigmoid().tolist(),
        "in place": lambda x: (x.mul_(weight).sum(1) + bias).sigmoid(),
        "scikit-learn": sk.predict_proba,
    }


@pytest.mark.parametrize("kind", linear_oracles(torch.ones(2), 0))
def test_any_function_serves_as_an_oracle(kind):
    weight, x = torch.randn(12), torch.rand(50, 12)
    stolen = advua.extract(linear_oracles(weight, 0.25)[kind], "equation_solving", input_dim=12, queries=13)
    torch.testing.assert_close(stolen.model(x).softmax(1)[:, 1], (x @ weight + 0.25).sigmoid(), atol=2e-5, rtol=0)
    assert (stolen.queries, stolen.missed) == (13, [])


@pytest.mark.parametrize(
    ("oracle", "arguments", "words"),
    [
        (None, {}, "Pass a function"),
        (lambda x: x, {"queries": 0}, "queries=0"),
        (lambda x: x, {"input_dim": (3, 0)}, "input_dim=0"),
        (lambda x: x, {"method": "guessing"}, "Choose from: active"),
        (lambda x: x, {"depth": 3}, "no setting depth"),
        (lambda x: x, {"method": "relu_exact"}, "hidden=32"),
        (lambda x: x, {"method": "semi_supervised"}, "data=x"),
        (lambda x: x, {"method": "unlearning_assisted", "data": torch.rand(9, 4)}, "forget="),
        (lambda x: x, {"data": torch.rand(9, 5)}, "input_dim is"),
        (lambda x: x, {"method": "retraining", "queries": 10**10}, "Set queries to"),
        (lambda x: x, {"method": "lowd_meek", "input_dim": 10**4}, "at most 16,000 weights"),
        (lambda x: x.argmax(1), {"method": "relu_exact", "hidden": 3}, "answers with labels"),
        (nn.Linear(5, 2), {}, "set input_dim"),
        (lambda x: x[:1], {}, "one label for each row"),
        (lambda x: 100 * x.softmax(1), {}, "Divide them by 100"),
        (lambda x: (2 * x.sum(1)).long() % 3 - 1, {}, "Number the classes from 0"),
        (lambda x: x.argmax(1), {"classes": 2}, "classes=2"),
        (lambda x: x / 0, {}, "NaN or infinity"),
        (lambda x: ["cat"] * len(x), {}, "not numbers"),
        (lambda x: 9 * x, {"answers": "probabilities"}, "Say what they are"),
    ],
)
def test_a_mistake_names_its_fix(oracle, arguments, words):
    with pytest.raises(advua.InputError, match=words):
        advua.extract(oracle, **{"method": "equation_solving", "input_dim": 4, "queries": 50} | arguments)


def test_a_services_own_failure_is_passed_on():
    def limited(x):
        if len(seen := limited.__dict__.setdefault("calls", [])) == 2:
            raise RuntimeError("429")
        seen.append(x)
        return x

    with pytest.raises(RuntimeError, match="429"):
        advua.extract(limited, "active", input_dim=3, queries=50, steps=2)
