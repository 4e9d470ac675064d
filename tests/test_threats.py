"""L2, a chosen label and AutoAttack, against closed forms on a linear model."""

import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from advua import CW, PGD, AutoAttack
from advua.attacks.ball import project, steepest
from advua.attacks.fgsm import FGSM
from advua.core.classifier import Classifier
from advua.core.samples import Samples
from advua.core.threat import Threat
from advua.study.verdict import judge


def linear_problem(classes, norm):
    """Rows far from the edges of [0, 1], and each one's distance to the boundary with every class."""
    layer, x = nn.Linear(12, classes), 0.4 + 0.2 * torch.rand(60, 12)
    layer.bias.data = -layer.weight.data.sum(1) / 2
    logits = layer(x).detach().double()
    y = logits.argmax(1)
    lengths = (layer.weight.detach().double() - layer.weight.detach()[y, None]).norm(1 if norm == "linf" else 2, 2)
    distances = ((logits.amax(1, keepdim=True) - logits) / lengths).nan_to_num(torch.inf)
    return Classifier.copy_of(layer, x[:2]), Samples(x, y), distances


@pytest.mark.parametrize(
    ("attack", "classes", "norm"),
    [
        (FGSM(), 2, "l2"),
        (PGD(restarts=1), 2, "l2"),
        (CW(), 2, "l2"),
        (AutoAttack(), 2, "linf"),
        (AutoAttack(), 3, "l2"),
        (AutoAttack(), 5, "linf"),
    ],
    ids=str,
)
def test_an_attack_breaks_the_rows_within_epsilon_of_a_boundary(attack, classes, norm):
    model, samples, distances = linear_problem(classes, norm)
    epsilon = float(distances.amin(1).quantile(0.5))
    assert torch.equal(judge(model, attack, samples, Threat(epsilon, norm)).broken, distances.amin(1) < epsilon)


@pytest.mark.parametrize("attack", [PGD(), AutoAttack(parts=["apgd-ce", "apgd-t"])], ids=str)
def test_a_chosen_label_is_reached_only_within_epsilon_of_its_boundary(attack):
    model, samples, distances = linear_problem(4, "l2")
    samples, distances = samples[samples.y != 1], distances[samples.y != 1]
    epsilon = float(distances[:, 1].quantile(0.5))

    broken = judge(model, attack, samples, Threat(epsilon, "l2", target=1)).broken

    assert not broken[distances[:, 1] > epsilon].any()
    assert broken[distances[:, 1] < epsilon].float().mean() > 0.6  # a third class may lie between
    assert (distances.amin(1) < epsilon)[~broken].any()


@given(seed=st.integers(0, 99), epsilon=st.floats(0, 5), scale=st.sampled_from([0, 1e-30, 1e-3, 1, 1e20]))
def test_l2_steps_and_projections_keep_their_lengths(seed, epsilon, scale):
    torch.manual_seed(seed)
    x, offset = torch.rand(3, 2, 4, 4), scale * torch.randn(3, 2, 4, 4)

    point = project(x + offset, x, epsilon, "l2")

    assert ((point - x).flatten(1).norm(dim=1) <= epsilon + 1e-5).all()
    assert torch.equal(point, point.clamp(0, 1))
    assert steepest(offset, "l2").flatten(1).norm(dim=1).tolist() == pytest.approx([float(scale > 0)] * 3, abs=1e-5)


@pytest.mark.parametrize(("norm", "epsilon"), [("linf", 0.3), ("l2", 1.5)])
@pytest.mark.parametrize("part", ["apgd-ce", "apgd-t", "fab-t", "square"])
def test_each_part_of_autoattack_breaks_images_and_leaves_no_trace(model, data, part, norm, epsilon):
    attack, batch = AutoAttack(parts=[part]), data.test[:3]
    state, tracer = torch.get_rng_state(), sys.gettrace()

    with torch.inference_mode():
        assert judge(model, attack, batch, Threat(epsilon, norm)).broken.all()

    assert all(weight.grad is None and weight.requires_grad for weight in model.parameters())
    assert torch.equal(torch.get_rng_state(), state)
    assert sys.gettrace() is tracer
