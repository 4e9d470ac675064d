import copy

import foolbox
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from advua.attacks.ascent import ascend, input_gradient
from advua.attacks.clean import Clean
from advua.attacks.cw import CW
from advua.attacks.fgsm import FGSM
from advua.attacks.pgd import PGD
from advua.core.classifier import Classifier
from advua.core.losses import log_odds
from advua.core.threat import Threat
from advua.study.verdict import NonFiniteModel, correct, judge, resists

EPSILON = 0.08
ATTACKS = [FGSM(), PGD(), CW(), PGD(restarts=2)]


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (FGSM(), [foolbox.attacks.FGSM()]),
        (PGD(), [foolbox.attacks.LinfPGD(rel_stepsize=0.25, steps=n, random_start=False) for n in range(1, 8)]),
    ],
)
def test_agrees_with_foolbox(network, data, ours, theirs):
    network.eval().double()  # so that no sign hangs on rounding
    x, y = data.test.x.double(), data.test.y
    peer = foolbox.PyTorchModel(network, (0, 1), device="cpu")
    # foolbox reports only its last point, and we count a row that any step breaks.
    _, points, wrong = zip(*(attack(peer, x, y, epsilons=EPSILON) for attack in theirs), strict=True)
    expected, fooled = points[-1], torch.stack(wrong).any(0)

    found = ours(network, x, y, EPSILON)

    broken = network(found).argmax(1) != y
    assert 0.2 < fooled.float().mean() < 0.8
    assert torch.equal(broken, fooled | (network(x).argmax(1) != y))
    torch.testing.assert_close(found[~broken], expected[~broken])  # we stop early on the others


def test_cw_reaches_the_closed_form_optimum_of_a_linear_model():
    model = nn.Linear(5, 2)
    x = torch.full((1, 5), 0.5)
    with torch.no_grad():
        model.bias.copy_(torch.tensor([10.0, 0.0]))
    best = x + 0.1 * (model.weight[1] - model.weight[0]).sign()
    torch.testing.assert_close(CW()(model, x, torch.tensor([0]), 0.1), best)


@given(attack=st.sampled_from([*ATTACKS, Clean()]), epsilon=st.floats(0, 0.9), seed=st.integers(0, 99))
def test_examples_stay_within_epsilon_and_the_valid_range(attack, epsilon, seed):
    torch.manual_seed(seed)
    model = nn.Sequential(Apply(lambda x: (x - 0.5) / 0.1), nn.Linear(6, 8), nn.ReLU(), nn.Linear(8, 3))
    x = torch.rand(9, 6).mul(1.4).sub(0.2).clamp(0, 1)

    found = attack(model, x, model(x).argmax(1), epsilon)

    assert (found - x).abs().max() <= epsilon + 1e-6
    assert 0 <= found.min() <= found.max() <= 1


@pytest.mark.parametrize("attack", ATTACKS)
def test_runs_in_eval_mode_restores_each_mode_and_leaves_no_gradient(network, data, attack):
    network[2].eval()
    before, modes = copy.deepcopy(network.state_dict()), [module.training for module in network.modules()]
    batch = data.test[:40]

    found = attack(network, batch.x, batch.y, EPSILON)

    assert [module.training for module in network.modules()] == modes
    assert all(weight.grad is None for weight in network.parameters())
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert torch.equal(found, attack(network.eval(), batch.x, batch.y, EPSILON))


def test_works_under_inference_mode(model, data):
    expected = resists(model, [PGD()], data.test, Threat(EPSILON))
    with torch.inference_mode():
        assert torch.equal(resists(model, [PGD()], data.test, Threat(EPSILON)), expected)


def test_scaling_the_logits_changes_no_verdict_of_the_margin_attack(model, data):
    confident = Classifier(nn.Sequential(model, Apply(lambda logits: 1000 * logits)))
    expected = resists(model, [CW()], data.test, Threat(EPSILON))
    assert 0 < expected.sum() < correct(model, data.test).sum()
    assert torch.equal(resists(confident, [CW()], data.test, Threat(EPSILON)), expected)


def test_pgd_still_works_where_cross_entropy_underflows(model, data):
    confident = Classifier(nn.Sequential(model, Apply(lambda logits: 1000 * logits)))
    gradient, _ = input_gradient(confident, data.test.x, data.test.y, lambda *a: F.cross_entropy(*a, reduction="none"))
    assert (gradient.flatten(1) == 0).all(1).float().mean() > 0.8

    robust, plain = (resists(m, [PGD()], data.test, Threat(EPSILON)).float().mean() for m in (confident, model))

    assert abs(robust - plain) < 0.05


def test_a_zero_gradient_is_not_robustness(model, data):
    masked = Classifier(nn.Sequential(Apply(lambda x: (16 * x).round() / 16), model))
    verdict = judge(masked, PGD(), data.test, Threat(EPSILON))
    assert torch.equal(verdict.zero_gradient, correct(model, data.test))
    assert not resists(masked, [PGD()], data.test, Threat(EPSILON)).any()


def test_restarts_keep_every_success_and_add_some(model, data):
    once, again = (judge(model, PGD(steps=1, step_size=0.1, restarts=n), data.test, Threat(0.1)).broken for n in (0, 5))
    assert (again >= once).all()
    assert again.sum() > once.sum()


def test_stopping_early_only_changes_broken_rows(model, data):
    x, y = data.test.x, data.test.y
    full = ascend(model, x, y, EPSILON, loss=log_odds, steps=7, step_size=0.25, stop_when_wrong=False)
    early = PGD()(model, x, y, EPSILON)
    held = model(early).argmax(1) == y
    assert (early[held] == full[held]).float().mean() > 0.999
    assert not torch.equal(early[~held], full[~held])


def test_the_verdict_bounds_an_attack_that_cheats(model, data):
    def swap(model, x, y, epsilon):
        return x.roll(1, 0)

    assert torch.equal(judge(model, swap, data.test, Threat(0)).broken, ~correct(model, data.test))


def test_a_non_finite_model_is_an_error(model, data):
    nn.init.constant_(model.network[-1].bias, torch.nan)
    with pytest.raises(NonFiniteModel):
        judge(model, PGD(), data.test[:4], Threat(EPSILON))
