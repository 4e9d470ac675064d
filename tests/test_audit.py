import copy
import re
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch
from conftest import RATE, rows_of
from torch import nn
from torch.utils.data import TensorDataset

import advua
from advua.attacks.clean import Clean
from advua.core.samples import Request
from advua.core.threat import Threat
from advua.study.verdict import correct, judge


@pytest.mark.parametrize("control", [{"budget": 0}, {"unlearn": advua.FirstOrder(0)}])
def test_budget_zero_and_rate_zero_give_no_success_and_no_loss(audit, control):
    attacks = ["clean", "fgsm", advua.PGD(restarts=1), "cw"]
    outcomes = audit(attacks=attacks, epsilon=0.08, victims=10, **control).outcomes
    assert len(outcomes) == 10 * 5 * 4
    assert not outcomes.success.any()
    assert not outcomes.accuracy_drop.any()


def test_the_model_and_the_callers_state_are_bit_identical_afterwards(audit, network):
    before, random_state = copy.deepcopy(network.state_dict()), torch.get_rng_state()

    assert audit().outcomes.success.any()

    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0, check_stride=True)
    assert all(module.training for module in network.modules())
    assert all(weight.grad is None for weight in network.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)


def test_each_outcome_is_one_whole_request_on_the_untouched_model(audit, model, data):
    result = audit(attacks=["pgd", "clean"])
    right = correct(model, data.test).sum()
    assert result.clean_accuracy == pytest.approx(right / len(data.test))
    assert set(result.outcomes.success) == {0, 1}
    for outcome in result.outcomes.itertuples():
        unlearned = RATE(model, Request(data.train, rows_of(outcome)))
        attack, victim = {"pgd": advua.PGD(), "clean": Clean()}[outcome.attack], data.test[[outcome.victim]]
        assert not judge(model, attack, victim, Threat(8 / 255)).broken
        assert outcome.success == judge(unlearned, attack, victim, Threat(8 / 255)).broken
        assert outcome.accuracy_drop == pytest.approx((right - correct(unlearned, data.test).sum()) / len(data.test))


def test_results_do_not_depend_on_other_victims_or_the_order_of_selectors(audit):
    names = ["advua", "influence", "knn_class", "knn", "random"]
    many = audit(selectors=names).outcomes.set_index(["victim", "selector"])
    few = audit(selectors=names[::-1], victims=3).outcomes.set_index(["victim", "selector"])
    pd.testing.assert_frame_equal(few, many.loc[few.index])


def test_a_seed_repeats_its_rows(audit):
    first, again, other = (audit(seed=seed, selectors=["random"]).outcomes for seed in (0, 0, 1))
    pd.testing.assert_frame_equal(first, again)
    assert set(first.victim) != set(other.victim)
    assert first.forgotten.is_unique


def test_trials_have_fresh_victims_and_pools(audit):
    outcomes = audit(trials=3, victims=2, pool=0.02, budget=27, selectors=["random"]).outcomes
    pools = [frozenset(rows_of(outcome).tolist()) for outcome in outcomes.itertuples()]
    assert outcomes.trial.tolist() == [0, 0, 1, 1, 2, 2]
    assert outcomes.victim.is_unique
    assert pools[::2] == pools[1::2]
    assert len(set(pools)) == 3


def test_requests_fill_the_budget_from_the_given_pool(audit):
    pool = torch.arange(100, 123)
    for outcome in audit(pool=pool, budget=23, victims=2).outcomes.itertuples():
        assert torch.equal(rows_of(outcome).sort().values, pool)


def test_the_study_cuts_a_greedy_selector_and_refuses_a_stray_row(audit):
    assert all(len(rows_of(o)) == 20 for o in audit(selectors={"all": lambda task: task.pool}).outcomes.itertuples())
    for stray in ([0, 999], [1, 1]):
        with pytest.raises(advua.InputError, match="selector stray"):
            audit(selectors={"stray": lambda task, rows=stray: torch.tensor(rows)}, pool=range(50))


def test_correct_victims_come_with_their_success_before(audit):
    result = audit(victim_kind="correct", epsilon=0.08, victims=20, budget=0, selectors=["random"])
    assert 0 < result.rates.success_before[0] < 1
    assert result.outcomes.success.equals(result.outcomes.success_before)


def test_too_few_hard_victims_are_used_and_reported(audit, caplog):
    result = audit(epsilon=0.12, victims=400, selectors=["random"], budget=0)
    assert result.rates.victims[0] == round(450 * result.robust_accuracy) < 400
    assert "Only" in caplog.text


def test_rates_hold_the_mean_and_its_standard_error(audit):
    result = audit(selectors=["influence"], victims=12, budget=10, unlearn=advua.FirstOrder(3e-4))
    share = result.outcomes.success.sum() / 12
    assert 0 < share < 1
    assert result.rates.success[0] == pytest.approx(share)
    assert result.rates.success_se[0] == pytest.approx((share * (1 - share) / 11) ** 0.5)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu", torch.bfloat16)])
def test_the_callers_modes_change_nothing(audit, mode):
    expected = audit(victims=2).outcomes
    with mode():
        pd.testing.assert_frame_equal(audit(victims=2).outcomes, expected)


def test_reduced_precision_matmuls_are_off_inside_and_restored(audit, request):
    def spy(task):
        seen.add((torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.conv.fp32_precision))
        return task.pool

    seen, matmul = set(), torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    audit(selectors=[spy], victims=1)
    assert seen == {("ieee", "ieee")}
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


def test_datasets_and_arrays_give_the_outcomes_of_tensors(audit, data):
    arrays = (data.test.x.double().numpy(), data.test.y.int().numpy())
    found = audit(train=TensorDataset(data.train.x, data.train.y), test=arrays, victims=2).outcomes
    pd.testing.assert_frame_equal(found, audit(victims=2).outcomes)


def test_the_users_own_unlearner_may_change_its_argument(audit):
    def ascend(model, request):
        nn.functional.cross_entropy(model(request.x), request.y, reduction="sum").backward()
        torch.optim.SGD(model.parameters(), lr=RATE.rate, maximize=True).step()
        return model

    cheap = ["knn_class", "random"]
    pd.testing.assert_frame_equal(audit(unlearn=ascend, selectors=cheap).outcomes, audit(selectors=cheap).outcomes)
    assert audit(unlearn=ascend, selectors=["advua", "influence"]).outcomes.success.any()


def test_a_function_that_cannot_take_an_empty_request_has_no_floor(audit, caplog):
    def by_first_row(model, request):
        return model if request.y[0] >= 0 else None

    result = audit(unlearn=by_first_row, selectors=["knn"])
    assert result.outcomes.floor_success.isna().all()
    assert "No floor" in caplog.text


def test_fine_tuning_runs_once_and_is_the_floor(audit, monkeypatch):
    calls, prepare = [], advua.UnrollingSGD.prepare
    monkeypatch.setattr(advua.UnrollingSGD, "prepare", lambda *arguments: calls.append(1) or prepare(*arguments))
    outcomes = audit(unlearn=advua.UnrollingSGD(0.05), budget=0, selectors=["knn", "random"], victims=20).outcomes
    assert len(calls) == 1
    assert outcomes.success.any()
    assert outcomes.success.equals(outcomes.floor_success)
    assert outcomes.accuracy_drop.equals(outcomes.floor_accuracy_drop)


def test_a_random_unlearner_follows_the_seed_whatever_the_order(audit):
    def noisy(model, request):
        return model.apply(lambda layer: isinstance(layer, nn.Linear) and layer.weight.data.add_(torch.randn(10, 32)))

    state = torch.get_rng_state()
    first, second = (
        audit(unlearn=noisy, selectors=names).outcomes.set_index(["victim", "selector"]).sort_index()
        for names in (["knn", "random"], ["random", "knn"])
    )
    assert first.accuracy_drop.nunique() > 2
    pd.testing.assert_frame_equal(first, second)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_model_that_works_in_place_leaves_the_data_alone(audit, network, data):
    splits = {"train": (data.train.x.clone(), data.train.y), "test": (data.test.x.clone(), data.test.y)}
    audit(nn.Sequential(nn.Hardtanh(0.1, 0.9, inplace=True), network), victims=1, **splits)
    assert torch.equal(splits["train"][0], data.train.x)
    assert torch.equal(splits["test"][0], data.test.x)


class HeadFirst(nn.Module):
    """Declares its head before its body, flattens with `view`, and ends in a log-softmax."""

    def __init__(self):
        super().__init__()
        self.out, self.hidden, self.conv = nn.Linear(12, 10), nn.Linear(72, 12), nn.Conv2d(1, 2, 3)

    def forward(self, x):
        return self.out(self.hidden(self.conv(x).view(len(x), -1)).tanh()).log_softmax(1)


@pytest.mark.parametrize(("head", "width"), [(None, 12), ("hidden", 72)])
def test_the_features_are_the_input_of_the_last_linear_to_run_unless_told(audit, head, width):
    def spy(task):
        seen.append(task.service.features.shape[1])
        return task.pool

    seen = []
    audit(HeadFirst(), head=head, selectors=[spy, "advua", "influence"], victims=1, victim_kind="correct")
    assert seen == [width]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"budget": -1}, "budget=-1"),
        ({"budget": 2.5}, "whole number"),
        ({"budget": 405}, "budget to 404 or less"),
        ({"epsilon": 8}, "epsilon=8/255"),
        ({"epsilon": float("nan")}, "epsilon=nan"),
        ({"epsilon": 0.9}, "No hard victim.*victim_kind=correct"),
        ({"pool": 5000}, "pool=0.1"),
        ({"pool": [1, 1, 2]}, "each once"),
        ({"pool": torch.ones(1347, dtype=torch.bool)}, "mask"),
        ({"victims": 451}, "Lower victims"),
        ({"selectors": ["avdua"]}, "advua, influence, knn, knn_class, padded, random"),
        ({"selectors": ["knn", "knn"]}, "twice"),
        ({"attacks": []}, "attacks is empty"),
        ({"head": "fc"}, "no layer named 'fc'"),
        ({"unlearn": lambda model, request: None}, "return the unlearned model"),
        ({"unlearn": advua.FirstOrder(1e30)}, "unlearn.rate"),
        ({"test": (torch.randn(9, 1, 8, 8), torch.zeros(9))}, "first layer"),
        ({"test": (torch.rand(9, 1, 8, 8), torch.zeros(8))}, "one class number for each"),
        ({"test": (torch.rand(9, 1, 8, 8), torch.full((9,), 10))}, r"\(rows, 11\)"),
        ({"test": (torch.rand(9, 8, 8, 1), torch.zeros(9))}, "channels, height, width"),
        ({"norm": "l1"}, "linf, l2"),
        ({"norm": "l2", "epsilon": -1}, "epsilon=0.5"),
        ({"norm": "l2", "certify": True}, "certify=false"),
        ({"norm": "l2", "attacks": [lambda model, x, y, epsilon: x]}, "keyword norm"),
        ({"target": 10}, "0 to 9"),
        ({"target": 3, "victim_class": 3}, "other than the target"),
        ({"max_accuracy_drop": 1}, "0.01"),
        ({"train": TensorDataset(torch.randn(9, 1, 8, 8), torch.zeros(9))}, "first layer"),
        ({"train": TensorDataset(torch.rand(0, 1, 8, 8), torch.zeros(0))}, "empty"),
        ({"train": "digits.csv"}, "Pass a pair"),
    ],
)
def test_bad_input_names_the_cause_and_the_fix(audit, change, message):
    with pytest.raises(advua.InputError, match=message):
        audit(**change)


def test_the_library_manuals_examples_run():
    page = (Path(__file__).parents[1] / "docs" / "library.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["result"].outcomes.success.any()
