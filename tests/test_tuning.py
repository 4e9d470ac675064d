"""Each method beside its paper's rule, written out for a linear model in float64."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import advua
from advua.config import build
from advua.core.classifier import Classifier
from advua.core.desk import honoured
from advua.core.protocols import Service
from advua.core.samples import Request, Samples
from advua.core.threat import Threat
from advua.study.defended import as_method
from advua.study.verdict import resists

WHOLE = {"rows": None, "batch_size": 100, "learning_rate": 0.3, "momentum": 0, "epochs": 3}
NAMES = ["finetune", "neggrad_plus", "scrub", "salun", "ssd"]
GONE, KEPT = torch.arange(6), torch.arange(6, 40)


@pytest.fixture
def train():
    return Samples(torch.rand(40, 5), torch.arange(40) % 2)


@pytest.fixture
def linear(train):
    return Classifier.copy_of(nn.Linear(5, 2, bias=False), train[:2].x)


def weight(model):
    return model.network.weight.detach().double()


def unlearned(method, model, train):
    return weight(method.prepare(model, train, 0)(model, Request(train, GONE)))


def answers(w, rows, temperature=1):
    return (rows.x.double() @ w.T / temperature).softmax(1)


def slope(w, rows, wanted=None, temperature=1):
    """Of the mean cross-entropy to `wanted`, times the squared temperature."""
    wanted = F.one_hot(rows.y, 2) if wanted is None else wanted
    return temperature * (answers(w, rows, temperature) - wanted).T @ rows.x.double() / len(rows)


def test_finetune_descends_on_the_retained_rows(linear, train):
    w = weight(linear)
    for _ in range(3):
        w = w - 0.3 * slope(w, train[KEPT])
    assert torch.allclose(unlearned(advua.Finetune(**WHOLE), linear, train), w, atol=1e-6)


def test_neggrad_plus_also_climbs_on_the_forgotten_rows(linear, train):
    w = weight(linear)
    for _ in range(3):
        w = w - 0.3 * (0.7 * slope(w, train[KEPT]) - 0.3 * slope(w, train[GONE]))
    assert torch.allclose(unlearned(advua.NegGradPlus(beta=0.7, **WHOLE), linear, train), w, atol=1e-6)


def test_scrub_leaves_the_original_and_then_follows_it(linear, train):
    w = original = weight(linear)
    for epoch in range(3):
        if epoch < 2:
            w = w + 0.3 * slope(w, train[GONE], answers(original, train[GONE], 4), 4)
        w = w - 0.3 * (0.5 * slope(w, train[KEPT], answers(original, train[KEPT], 4), 4) + 0.9 * slope(w, train[KEPT]))
    method = advua.SCRUB(forget_epochs=2, alpha=0.5, gamma=0.9, **WHOLE)
    assert torch.allclose(unlearned(method, linear, train), w, atol=1e-6)


def test_salun_trains_the_salient_weights_on_wrong_labels(linear, train):
    w = weight(linear)
    steepness = slope(w, train[GONE]).abs()
    salient = steepness > steepness.flatten().sort().values[5:7].mean()
    relabelled = Samples(train.x, torch.cat([1 - train.y[GONE], train.y[KEPT]]))  # of two classes, one is wrong
    for _ in range(3):
        w = w - 0.3 * salient * slope(w, relabelled)
    assert salient.sum() == 4
    assert torch.allclose(unlearned(advua.SalUn(salient=0.4, **WHOLE), linear, train), w, atol=1e-6)


def test_ssd_dampens_what_matters_most_to_the_request(linear, train):
    w = weight(linear)
    squares = torch.stack([slope(w, train[[row]]) ** 2 for row in range(40)])
    to_all, to_request = squares.mean(0), squares[GONE].mean(0)
    selection = float((to_request / to_all).mean())
    expected = torch.where(to_request > selection * to_all, w * (0.5 * to_all / to_request).clamp(max=1), w)
    assert 0 < (expected != w).sum() < w.numel()
    assert torch.allclose(
        unlearned(advua.SSD(selection=selection, dampening=0.5, batch_size=1), linear, train), expected, atol=1e-6
    )


def test_ssd_forgets_a_whole_class_by_default(model, data):
    threes = data.test.y == 3
    request = Request(data.train, (data.train.y == 3).nonzero().flatten())
    right = advua.SSD().prepare(model, data.train, 0)(model, request)(data.test.x).argmax(1) == data.test.y
    assert right[threes].float().mean() < 0.2 < 0.5 < right[~threes].float().mean()


def test_the_adversarial_loss_keeps_more_robustness(model, data):
    def robust(adversarial):
        method = advua.Finetune(adversarial=adversarial, epsilon=0.1, learning_rate=0.003, epochs=3)
        return resists(method(model, Request(data.train, GONE)), [advua.PGD()], data.test, Threat(0.1)).sum()

    assert robust(True) > robust(False) + 20


@pytest.mark.parametrize("name", NAMES)
def test_the_yaml_has_the_librarys_defaults_and_the_model_is_left_alone(name, configure, model, data):

    assert build("unlearn", configure(f"unlearn={name}", "dataset=svhn").unlearn) == as_method(name)
    small = {"rows": 64} | ({} if name == "ssd" else {"epochs": 2, "adversarial": True})
    before = {key: value.clone() for key, value in model.state_dict().items()}
    unlearner = type(as_method(name))(**small).prepare(model, data.train, 0)

    after, floor = unlearner(model, Request(data.train, GONE)), unlearner.floor(model, data.train)

    assert all(value.equal(before[key]) for key, value in model.state_dict().items())
    assert all(weight.grad is None for weight in model.parameters())
    assert any(not value.equal(before[key]) for key, value in after.named_parameters())
    assert all(value.equal(before[key]) for key, value in after.named_buffers())
    assert all(value.isfinite().all() for value in floor.parameters())


@pytest.mark.parametrize("method", [advua.Finetune(**WHOLE), advua.NegGradPlus(**WHOLE), advua.SalUn(**WHOLE)])
def test_rows_forgotten_earlier_are_never_read_again(method, linear, train):
    spoiled = Samples(train.x.index_fill(0, GONE, torch.nan), train.y)
    assert weight(method(linear, Request(spoiled, KEPT[:3], earlier=GONE))).isfinite().all()


def test_retraining_in_parts_leaves_out_every_part(linear, train):
    def fit(stage):
        seen.append(len(stage.rows))
        return nn.Linear(5, 2, bias=False)

    seen = []
    honoured(Service(linear, train, advua.Retrain(fit).prepare(linear, train, 0)), GONE, parts=2)
    assert seen == [37, 34]


def test_unrolling_in_parts_keeps_the_earlier_parts(linear, train):
    service = Service(linear, train, advua.UnrollingSGD(0.01, batch_size=4).prepare(linear, train, 0))
    tuned = weight(service.unlearner.floor(linear, train))
    whole, halves = (weight(honoured(service, GONE[::2].repeat(2).sort().values, n)) - tuned for n in (1, 2))
    assert (whole - halves).norm() < 0.1 * whole.norm()


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (advua.Finetune, {"rows": 0}),
        (advua.SCRUB, {"epsilon": 8}),
        (advua.SalUn, {"salient": 0}),
        (advua.SSD, {"selection": -1}),
    ],
)
def test_a_bad_setting_is_named(kind, setting):
    with pytest.raises(advua.InputError, match=f"unlearn.{next(iter(setting))}="):
        kind(**setting)
