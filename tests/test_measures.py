"""Victim filters, and what a study can measure beside success."""

import copy

import numpy as np
import pytest
import torch
from conftest import RATE, attempted, rows_of
from safetensors.torch import save_file

import advua
from advua.core.samples import Request
from advua.core.threat import Threat
from advua.study import neighborhood
from advua.study.verdict import judge

CHEAP = {"selectors": ["random"], "budget": 2}
CROPPING = """
import torch

class Net(torch.nn.Linear):
    def __init__(self, keep):
        super().__init__(64, 10)
        self.keep = keep

    def forward(self, x):
        return super().forward(x.flatten(1) * (torch.arange(64) < self.keep))
"""


def surroundings(model, data, victim, forgotten=()):
    """Distances and cosines of every remaining row, nearest first, in float64."""
    network = copy.deepcopy(model.network).double()
    body, head = network[:-1], network[-1]
    kept = np.setdiff1d(np.arange(len(data.train)), forgotten)
    place = body(data.test[[victim]].x.double()).detach().requires_grad_()
    (gradient,) = torch.autograd.grad(torch.nn.functional.cross_entropy(head(place), data.test.y[[victim]]), place)
    offsets = (body(data.train.x[kept].double()) - place).detach().numpy()
    distances = np.linalg.norm(offsets, axis=1)
    order = distances.argsort()
    return distances[order], (offsets @ gradient[0].numpy() / distances / float(gradient.norm()))[order]


def eq1(distances, lambda1=0.5, beta=0.01):
    return -lambda1 / np.log(distances / (distances.max() + beta)).mean() + (1 - lambda1) * (distances**2).mean()


def test_sparse_and_dense_victims_are_the_outer_thirds_of_the_eligible_rows(audit, model, data):
    eligible = audit(victims=15, **CHEAP).outcomes.victim
    ranked = sorted(eligible, key=lambda victim: eq1(surroundings(model, data, victim)[0][:100]))
    for kind, expected in (("dense", ranked[:5]), ("sparse", ranked[-5:])):
        assert set(audit(victims=5, victim_density=kind, **CHEAP).outcomes.victim) == set(expected)


def test_low_and_high_confidence_part_the_victims_at_the_threshold(audit, network, data):
    own = network.eval()(data.test.x).softmax(1)[torch.arange(len(data.test)), data.test.y].detach().numpy()
    for kind, side in (("low", np.less), ("high", np.greater_equal)):
        outcomes = audit(victim_confidence=kind, confidence_threshold=0.95, **CHEAP).outcomes
        assert len(outcomes) == 6
        assert side(own[outcomes.victim], 0.95).all()
        assert outcomes.confidence.to_numpy() == pytest.approx(own[outcomes.victim], abs=1e-5)
    with pytest.raises(advua.InputError, match="Move the threshold"):
        audit(victim_confidence="low", confidence_threshold=0.01, **CHEAP)


def test_victim_epsilon_keeps_the_victims_and_reports_what_the_larger_bound_breaks_anyway(audit, model, data):
    usual, wider = audit(victims=12, **CHEAP), audit(victims=12, epsilon=0.12, victim_epsilon="8/255", **CHEAP)
    assert wider.outcomes.victim.equals(usual.outcomes.victim)
    expected = [int(judge(model, advua.PGD(), data.test[[row]], Threat(0.12)).broken) for row in usual.outcomes.victim]
    assert wider.outcomes.success_before.tolist() == expected
    assert any(expected)


def test_success_with_no_perturbation_is_that_of_the_clean_attack(audit):
    outcomes = audit(
        selectors=["influence"], attacks=["pgd", "clean"], victims=12, unlearn=advua.FirstOrder(1e-3)
    ).outcomes
    pgd, clean = (outcomes[outcomes.attack == name] for name in ("pgd", "clean"))
    assert pgd.success_clean.tolist() == clean.success.tolist()
    assert 0 < pgd.success_clean.sum() < pgd.success.sum()


def test_the_drop_ratio_is_that_of_the_whole_test_set_under_each_attack(audit, model, data):
    attacks = {"fgsm": advua.attacks.fgsm.FGSM(), "pgd": advua.PGD()}
    result = audit(selectors=["random"], attacks=attacks, whole_test=True, shared=True, trials=3, epsilon=0.06)

    def robust(model, attack):
        x, y = data.test.x, data.test.y
        return float(((model(attack(model, x, y, 0.06)).argmax(1) == y) & (model(x).argmax(1) == y)).double().mean())

    for rate in result.rates.itertuples():
        requests = result.outcomes[result.outcomes.attack == rate.attack].drop_duplicates("trial").itertuples()
        after = [robust(RATE(model, Request(data.train, rows_of(one))), attacks[rate.attack]) for one in requests]
        ratios = 1 - np.array(after) / robust(model, attacks[rate.attack])
        assert (rate.requests, rate.drop_ratio) == (3, pytest.approx(ratios.mean()))
        assert rate.drop_ratio_se == pytest.approx(ratios.std(ddof=1) / 3**0.5)
        assert ratios.std() > 0


def test_the_drop_ratio_has_no_value_where_nothing_was_robust(audit):
    outcomes = audit(whole_test=True, epsilon=0.9, victim_kind="correct", victims=1, **CHEAP).outcomes
    assert outcomes.robust_before.item() == 0
    assert outcomes.drop_ratio.isna().all()


@pytest.mark.parametrize("shortlist", [101, 500])
def test_a_victims_surroundings_match_a_search_of_every_row(audit, model, data, monkeypatch, shortlist):
    monkeypatch.setattr(neighborhood, "_SHORTLIST", shortlist)
    for outcome in audit(selectors=["knn_class"], neighborhood=True, victims=3).outcomes.itertuples():
        rows = rows_of(outcome)
        for when, own, gone in (("before", model, []), ("after", RATE(model, Request(data.train, rows)), rows.numpy())):
            distances, cosines = surroundings(own, data, outcome.victim, gone)
            expected = {f"sparsity{count}": eq1(distances[:count]) for count in (10, 50, 100)}
            expected["cosine"] = cosines[:100].mean()
            expected["objective"] = eq1(distances[:100], lambda1=1, beta=100) - 10 * expected["cosine"]
            found = {name: getattr(outcome, f"{name}_{when}") for name in expected}
            assert found == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_each_term_alone_serves_that_term(audit):
    terms = {"density": advua.AdvUA(lambda1=0.5, beta=0.01, lambda2=0)}
    terms["direction"] = advua.AdvUA(lambda1=0.5, beta=0.01, density_weight=0)
    means = audit(selectors=terms, neighborhood=True, unlearn=advua.FirstOrder(1e-3)).outcomes.groupby("selector")
    assert means.sparsity100_after.mean().idxmax() == "density"
    assert means.cosine_after.mean().idxmin() == "direction"


def test_jobs_of_one_command_share_their_models_accuracy_only_where_it_is_the_same(make_job, tmp_path):
    small = ("trainer.max_epochs=3", "victims=1", "selectors=[random]", "attacks=[fgsm]", "logger=csv", "started=now")
    first, second, wider = (
        attempted(make_job(*small, "whole_test=true", own), tmp_path) for own in ("budget=1", "budget=2", "epsilon=0.1")
    )
    assert ["accuracy" in summary["seconds"] for summary in (first, second, wider)] == [True, False, True]
    assert second["robust_accuracy"] == first["robust_accuracy"] > wider["robust_accuracy"]
    assert (
        second["rates"][0]["robust_before"] == first["rates"][0]["robust_before"] > wider["rates"][0]["robust_before"]
    )


def test_models_with_the_same_weights_and_other_settings_share_nothing(make_job, tmp_path, monkeypatch, data):
    (tmp_path / "cropping.py").write_text(CROPPING)
    monkeypatch.syspath_prepend(tmp_path)
    means = torch.stack([data.train.x[data.train.y == label].flatten(1).mean(0) for label in range(10)])
    save_file({"weight": means, "bias": -means.square().sum(1) / 2}, path := tmp_path / "means.safetensors")
    own = ("model=custom", "model._target_=cropping.Net", f"checkpoint={path}", "started=now", "logger=csv")
    own += ("victims=1", "selectors=[random]", "attacks=[fgsm]")
    whole, part = (attempted(make_job(*own, f"+model.keep={keep}"), tmp_path) for keep in (64, 50))
    assert whole["clean_accuracy"] > part["clean_accuracy"]


@pytest.mark.parametrize("asked", [{"surrogate_rate": 0.1}, {"victim_epsilon": 0.1, "victim_kind": "correct"}])
def test_a_setting_that_would_do_nothing_is_refused(audit, asked):
    with pytest.raises(advua.InputError, match=next(iter(asked))):
        audit(**asked)


@pytest.mark.parametrize("setting", ["victim_density", "victim_confidence", "transfer", "confidence_threshold"])
def test_a_wrong_value_names_its_setting(audit, setting):
    with pytest.raises(advua.InputError, match=f"{setting}=80"):
        audit(**{setting: 80})
