"""Models as people have them, in the library."""

import copy
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import prune

import advua
from advua.core.classifier import Classifier
from advua.selection.gains import loss_slopes

QUICK = {"victims": 2, "selectors": ["advua", "influence"], "unlearn": advua.FirstOrder(1e-3), "budget": 8, "pool": 0.1}


class BackwardOnly(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(torch.autograd.function.once_differentiable(lambda context, gradient: gradient))


class Then(nn.Module):
    def __init__(self, network, function):
        super().__init__()
        self.network, self.function = network, function

    def forward(self, x):
        self.last = self.network(x)  # kept, as for a plot
        return self.function(self.last)


def compiled_layer(network):
    network[4] = torch.compile(network[4])
    return network


def compiled_forward(network):
    network.forward = torch.compile(network.forward)
    return network


def pruned(network):
    prune.identity(network[4], "weight")
    return network


FORMS = {
    "double": lambda network: network.double(),
    "compiled": torch.compile,
    "compiled in place": lambda network: network.compile() or network,
    "compiled layer": compiled_layer,
    "compiled forward": compiled_forward,
    "data parallel": nn.DataParallel,
    "frozen": lambda network: network.requires_grad_(False),
    "pruned": pruned,
    "no forward mode": lambda network: network.insert(4, Then(nn.Identity(), BackwardOnly.apply)),
    "squeezing": lambda network: Then(network.insert(-1, Then(nn.Identity(), torch.squeeze)), torch.squeeze),
    "branching on its data": lambda network: Then(network, lambda z: z if z.sum().item() < 1e9 else -z),
    "with a logits field": lambda network: Then(network, lambda z: SimpleNamespace(logits=z)),
    "with a logits key": lambda network: Then(network, lambda z: {"logits": z}),
}


def state_of(network):
    modes = [module.training for module in network.modules()]
    flags = [(weight.requires_grad, weight.grad is None) for weight in network.parameters()]
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}, modes, flags


@pytest.fixture(scope="module")
def plain():
    return {}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_plain_models_outcomes_and_is_left_as_it_was(audit, network, plain, form):
    if not plain:
        plain["outcomes"] = audit(**QUICK).outcomes
    model = FORMS[form](network)
    weights, *rest = state_of(model)

    pd.testing.assert_frame_equal(audit(model, **QUICK).outcomes, plain["outcomes"])

    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert list(state_of(model)[1:]) == rest


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_half_precision_is_audited_in_float32(audit, network, data, half):
    expected = audit(copy.deepcopy(network).to(half).float(), **QUICK).outcomes
    found = audit(network.to(half), train=(data.train.x.to(half), data.train.y), **QUICK).outcomes
    pd.testing.assert_frame_equal(found, expected)
    assert network[1].weight.dtype == half


def test_frozen_layers_stay_frozen_in_search_and_unlearning(audit, network):
    def spy(task):
        moved.append(list(task.service.model.weights()))
        return advua.Influence()(task)

    moved = []
    network[:-1].requires_grad_(False)
    assert audit(selectors=[spy, "advua"], victims=2, unlearn=advua.FirstOrder(0.1)).outcomes.success.any()
    assert moved[0] == [f"network.{len(network) - 1}.{name}" for name in ("weight", "bias")]


def test_without_forward_mode_slopes_follow_the_gradient_that_unlearning_uses(data):
    class Rounded(BackwardOnly):
        forward = staticmethod(lambda context, x: x.round())

    network = nn.Sequential(nn.Flatten(), Then(nn.Linear(64, 8), lambda z: Rounded.apply(9 * z)), nn.Linear(8, 10))
    model, batch = Classifier.copy_of(network, data.test[:2].x), data.train[:5]
    direction = {name: torch.randn_like(weight) for name, weight in model.weights().items()}
    expected = []
    for loss in F.cross_entropy(network(batch.x), batch.y, reduction="none"):
        parts = torch.autograd.grad(loss, list(network.parameters()), retain_graph=True)
        expected.append(sum((part * way).sum() for part, way in zip(parts, direction.values(), strict=True)))

    torch.testing.assert_close(loss_slopes(direction, model, batch, torch.arange(5)), torch.stack(expected))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.out = nn.LSTM(8, 6, batch_first=True), nn.Parameter(torch.randn(6, 10))
        self.unused = nn.Linear(2, 2)

    def forward(self, x):
        return self.memory(x[:, 0])[0][:, -1] @ self.out


@pytest.mark.parametrize("kind", ["attention", "recurrent"])
def test_other_architectures_are_searched_and_chance_is_named(audit, caplog, kind):
    attention = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = (
        Recurrent()
        if kind == "recurrent"
        else nn.Sequential(nn.Flatten(1, 2), attention, nn.Flatten(), nn.Linear(64, 10))
    )
    assert len(audit(model, **QUICK, victim_kind="correct").outcomes) == 4
    assert "normalisation" in caplog.text


def test_an_unlearner_may_view_the_weights_as_one_vector(audit):
    def shrink(model, request):
        nn.utils.vector_to_parameters(0.5 * nn.utils.parameters_to_vector(model.parameters()), model.parameters())
        return model

    assert audit(unlearn=shrink, selectors=["random"], victims=2).outcomes.accuracy_drop.min() > 0.1


def test_a_narrow_strided_shortcut_keeps_the_layout_in_which_torch_does_not_crash():
    def layout(width):
        network = nn.Sequential(nn.Conv2d(width, 16, 1, stride=2), nn.Flatten(), nn.Linear(64, 10))
        return Classifier.copy_of(network, torch.rand(2, width, 4, 4)).layout

    assert (layout(8), layout(16)) == (torch.contiguous_format, torch.channels_last)


def test_a_trained_model_draws_no_warning(audit, caplog):
    audit(victims=1, selectors=["random"])
    assert not caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda network: network.append(nn.Softmax(1)), "last softmax"),
        (lambda network: Then(network, F.dropout), "changes from one call"),
        (lambda network: network.insert(0, nn.BatchNorm2d(1, track_running_stats=False)), "running statistics"),
        (lambda network: Then(network, lambda z: (z, z)), "returns a tuple"),
        (lambda network: network.insert(4, Then(nn.Identity(), torch.detach)), "no_grad or detach"),
        (lambda network: network.state_dict(), "Pass an nn.Module"),
        (lambda network: nn.Flatten(), "no parameters"),
    ],
)
def test_a_model_that_would_give_a_wrong_answer_is_refused(audit, network, change, message):
    with pytest.raises(advua.InputError, match=message):
        audit(change(network))
