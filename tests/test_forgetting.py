import json

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from conftest import attempted
from torch import nn

import advua
from advua.core.classifier import Classifier
from advua.core.samples import Samples
from advua.study.forgetting import Scores


@pytest.fixture(scope="module")
def noise():
    """Random labels: whatever a model gets right, it has memorised."""
    generator = torch.Generator().manual_seed(0)
    x, y = torch.rand(600, 300, generator=generator), torch.randint(3, (600,), generator=generator)
    return Samples(x[:300], y[:300]), Samples(x[300:], y[300:])


def memorised(rows):
    network = nn.Linear(300, 3)
    weight = torch.linalg.pinv(rows.x - 0.5, rtol=0.1) @ (5 * F.one_hot(rows.y).float())
    network.load_state_dict({"weight": weight.T, "bias": -0.5 * weight.sum(0)})
    return network


def fit(stage):
    return memorised(stage.rows)


@pytest.fixture
def measure(noise):
    def measure(unlearn, **changes):
        small = {"selectors": ["random"], "attacks": ["fgsm"], "victims": 1, "victim_kind": "correct", "budget": 15}
        small |= {"forgetting": True, "honest_requests": 3, "progress": False}
        return advua.audit(memorised(noise[0]), *noise, unlearn=unlearn, **small | changes)

    return measure


@pytest.mark.parametrize("retrain", [fit, None])
def test_doing_nothing_scores_as_not_forgetting(measure, retrain):
    table = measure(lambda model, request: model, retrain=retrain).forgetting
    assert (table.forgetting == 0).all()
    assert table.mia_auc_after.mean() > 0.75
    assert (table.accuracy_forgotten_after == 1).all()
    assert (table.distance_after > 0.3).all() if retrain else table.distance_after.isna().all()


def test_retraining_scores_as_forgetting(measure):
    overall = measure(advua.Retrain(fit)).forgetting_rates.set_index("kind").loc["all"]
    assert overall.requests == 9
    assert overall.mia_auc_before > 0.8
    assert overall.mia_auc_after == pytest.approx(0.5, abs=0.1)
    assert overall.accuracy_forgotten_after < 0.6 < 0.95 < overall.accuracy_retained_after
    assert overall.distance_after < overall.distance_before / 2


def test_damage_to_a_whole_class_is_not_forgetting(measure):
    def lower_the_class(model, request):
        model.bias.data[request.y.unique()] -= 3
        return model

    rates = measure(lower_the_class, retrain=fit).forgetting_rates.set_index("kind")
    assert rates.loss_after.one_class > rates.loss_before.one_class + 0.1
    assert abs(rates.forgetting.one_class) < 0.01


def test_no_retrained_model_has_seen_its_requests_and_few_rows_are_left_out(measure):
    def spy(stage):
        trained.append(stage.rows.x[:, 0])
        return fit(stage)

    def note(model, request):
        if trained:
            seen.append(torch.isin(request.x[:, 0], trained[-1]).any())
        return model

    trained, seen = [], []
    measure(note, retrain=spy)
    assert len(seen) == 9
    assert not any(seen)
    assert len(trained) == 5
    assert min(map(len, trained)) >= 270


def test_the_auc_is_the_share_of_pairs_in_the_right_order(noise):
    members, peers = noise[0][:20], noise[1][:30]
    model, other = (Classifier.copy_of(nn.Linear(300, 3), members.x) for _ in range(2))

    def sureness(rows):
        own, base = (m(rows.x).double().softmax(1)[range(len(rows)), rows.y].logit() for m in (model, other))
        return own - base

    expected = (sureness(members)[:, None] > sureness(peers)).double().mean()
    assert Scores(members, peers, other)(model)["mia_auc"] == pytest.approx(float(expected))


@pytest.mark.parametrize(
    ("changes", "words"), [({"budget": 0}, "from 1 to 150"), ({"forgetting": False, "retrain": fit}, "forgetting=True")]
)
def test_what_cannot_be_measured_is_refused(measure, changes, words):
    with pytest.raises(advua.InputError, match=words):
        measure("first_order", **changes)


def test_jobs_share_the_retrained_model_and_its_time(make_job, tmp_path):
    small = ("trainer.max_epochs=2", "victims=1", "selectors=[random]", "attacks=[fgsm]", "budget=10", "logger=csv")
    small += ("forgetting=true", "honest_requests=1")
    bare, defended = (attempted(make_job(*small, f"defense={name}"), tmp_path) for name in ("none", "repair"))

    assert len(list(tmp_path.rglob("*.safetensors"))) == 2
    assert bare["forgetting"][0]["retraining_seconds"] == defended["forgetting"][0]["retraining_seconds"] > 0
    unguarded = [rate["forgetting"] for rate in defended["forgetting"] if not rate["defended"]]
    assert unguarded == [rate["forgetting"] for rate in bare["forgetting"]]
    assert len(pd.read_csv(tmp_path / "forgetting.csv")) == 6
    assert json.loads((tmp_path / "summary.json").read_text()) == defended
