"""What an audit may ask for beyond breaking one victim: few rows, no notice, a label, a norm, many victims."""

import pandas as pd
import pytest
import torch
from conftest import rows_of
from hypothesis import given
from hypothesis import strategies as st

import advua
from advua.attacks.aim import propose
from advua.core.samples import Request
from advua.core.seeds import stream
from advua.core.threat import Threat
from advua.study.prefixes import shortest_prefixes
from advua.study.verdict import correct, judge, resists

MILD = advua.FirstOrder(5e-4)
USUAL = Threat(8 / 255)


@given(size=st.integers(1, 300), shares=st.lists(st.floats(0, 1), max_size=6))
def test_bisection_finds_each_threshold_and_tries_no_size_twice(size, shares):
    thresholds, tried = [max(1, round(share * size)) for share in shares], []

    found = shortest_prefixes(
        lambda rows: tried.append(rows) or rows,
        lambda rows, aim: rows >= thresholds[aim],
        range(len(shares)),
        size,
        size,
    )

    assert sorted(found) == [(aim, rows, rows) for aim, rows in enumerate(thresholds)]
    assert len(set(tried)) == len(tried) <= len(shares) * size.bit_length()


def test_the_smallest_request_breaks_its_victim_and_one_row_fewer_does_not(audit, model, data):
    result = audit(
        unlearn=MILD, smallest=True, victims=10, selectors=["influence", "knn_class"], attacks=["pgd", "fgsm"]
    )
    outcomes, right = result.outcomes, correct(model, data.test).float().mean()

    assert outcomes.smallest.notna().equals(outcomes.success == 1)
    assert outcomes.smallest.nunique() > 3
    for outcome in outcomes.dropna(subset="smallest").query("attack == 'pgd'").itertuples():
        size, victim = int(outcome.smallest), data.test[[outcome.victim]]
        short, enough = (MILD(model, Request(data.train, rows_of(outcome)[:rows])) for rows in (size - 1, size))
        assert judge(enough, advua.PGD(), victim, USUAL).broken
        assert not judge(short, advua.PGD(), victim, USUAL).broken
        drop = float(right - correct(enough, data.test).float().mean())
        assert outcome.smallest_accuracy_drop == pytest.approx(drop, abs=1e-6)
    assert len(result.curve) == 2 * 2 * 21
    for point in result.curve.itertuples():
        own = outcomes[(outcomes.selector == point.selector) & (outcomes.attack == point.attack)]
        broken = own.smallest <= point.budget
        expected = broken.mean(), broken.sem(), own.smallest_accuracy_drop[broken].mean()
        assert (point.success, point.success_se, point.accuracy_drop) == pytest.approx(expected, nan_ok=True)


def test_a_victim_that_falls_anyway_needs_no_rows(audit):
    outcomes = audit(smallest=True, victim_kind="correct", epsilon=0.08, victims=12, selectors=["knn"]).outcomes
    assert outcomes.success_before.any()
    assert (outcomes.smallest == 0).equals((outcomes.success_before == 1) & (outcomes.success == 1))
    with pytest.raises(advua.InputError, match="smallest=True"):
        _ = audit(victims=1, selectors=["knn"]).curve


def test_a_quiet_request_is_cut_on_some_test_rows_and_judged_on_the_others(audit, model, data):
    def drop(after, rows):
        return int(correct(model, data.test[rows]).sum() - correct(after, data.test[rows]).sum()) / len(rows)

    def broken(rows, victim):
        return bool(judge(MILD(model, Request(data.train, rows)), advua.PGD(), data.test[[victim]], USUAL).broken)

    limit, selectors = 0.02, ["influence", "knn_class"]
    outcomes = audit(max_accuracy_drop=limit, selectors=selectors, unlearn=MILD, victims=16, budget=30).outcomes
    judged, watched = torch.randperm(len(data.test), generator=stream(0, "accuracy")).chunk(2)

    assert 0 < outcomes.success.sum() < len(outcomes)
    assert not outcomes[outcomes.rows == 0][["success", "accuracy_drop", "noticed"]].any(axis=None)
    for outcome in outcomes[outcomes.rows > 0].itertuples():
        rows = rows_of(outcome)
        after = MILD(model, Request(data.train, rows))
        assert (broken(rows, outcome.victim), broken(rows[:-1], outcome.victim)) == (True, False)
        assert drop(after, watched) <= limit
        assert outcome.accuracy_drop == drop(after, judged[judged != outcome.victim])
        assert outcome.noticed == (outcome.accuracy_drop > limit) != outcome.success


def test_a_request_that_is_noticed_is_no_success(audit, data):
    """The judged half is all threes, so the rehearsal cannot see what a bias against threes costs."""

    def biased(model, request):
        model[-1].bias.data[3] -= len(request.rows) / 2
        return model

    order = torch.randperm(60, generator=stream(0, "accuracy")).argsort()
    rows = torch.cat([(data.test.y == label).nonzero().flatten()[:30] for label in (3, 0)])[order]
    settings = {"victim_class": 3, "victims": 3, "smallest": True, "selectors": ["random"], "attacks": ["clean"]}
    outcomes = audit(test=data.test[rows], unlearn=biased, max_accuracy_drop=0, **settings).outcomes

    noticed = outcomes[outcomes.noticed == 1]
    assert len(noticed) > 1
    assert not noticed.success.any()
    assert noticed.smallest.isna().all()


def test_a_chosen_label_counts_only_where_it_is_reached(audit, model, data):
    unlearn, threat = advua.FirstOrder(1e-3), Threat(8 / 255, target=3)
    outcomes = audit(unlearn=unlearn, target=3, victims=12, selectors=["influence", "knn_class"]).outcomes
    answers = []
    for outcome in outcomes.itertuples():
        after, victim = unlearn(model, Request(data.train, rows_of(outcome))), data.test[[outcome.victim]]
        answers.append(int(after(propose(advua.PGD(), after, victim.x, victim.y, threat)).argmax()))

    assert 3 not in set(outcomes.label)
    assert outcomes.success.tolist() == [answer == 3 for answer in answers]
    success = outcomes.groupby("selector").success.mean()
    assert success["influence"] >= success["knn_class"] + 0.25


def test_one_request_serves_each_trial(audit, model, data):
    outcomes = audit(unlearn=MILD, shared=True, trials=2, victims=8, smallest=True, budget=30).outcomes
    assert (outcomes.groupby(["trial", "selector"]).forgotten.nunique() == 1).all()
    assert outcomes.forgotten.nunique() == 2 * 5
    for outcome in outcomes.query("selector == 'influence'").itertuples():
        after = MILD(model, Request(data.train, rows_of(outcome)))
        assert outcome.success == judge(after, advua.PGD(), data.test[[outcome.victim]], USUAL).broken
    success = outcomes.groupby("selector").success.mean()
    assert success["influence"] > success.drop("influence").max()


def test_a_request_against_a_class_carries_over_to_its_other_rows(audit, model, data):
    result = audit(unlearn=MILD, shared=True, victim_class=2, selectors=["influence", "random"], budget=30)
    outcomes, rates = result.outcomes, result.rates.set_index("selector")
    others = [row for row in range(len(data.test)) if data.test.y[row] == 2 and row not in set(outcomes.victim)]
    before = resists(model, [advua.PGD()], data.test[others], USUAL).float().mean().item()

    assert set(outcomes.label) == {2}
    assert rates.class_robust_before.tolist() == pytest.approx([before, before])
    assert rates.class_robust_after["influence"] < min(before, rates.class_robust_after["random"]) - 0.2


@pytest.mark.parametrize(
    "aim", [{"norm": "l2", "epsilon": 0.3}, {"target": 3}, {"shared": True}, {"max_accuracy_drop": 0.3}], ids=str
)
def test_each_aim_has_no_success_at_rate_zero_and_some_otherwise(audit, aim):
    aim |= {"selectors": ["influence"], "smallest": True, "victims": 4, "pool": 0.2}
    assert not audit(unlearn=advua.FirstOrder(0), **aim).outcomes.success.any()
    first, again = (audit(unlearn=advua.FirstOrder(1e-3), **aim).outcomes for _ in "ab")
    assert first.success.any()
    pd.testing.assert_frame_equal(first, again)
