import itertools

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torchvision.transforms import Normalize

import advua
from advua.bounds.certificate import certified
from advua.bounds.network import Bounds
from advua.core.classifier import Classifier
from advua.core.ensemble import Ensemble
from advua.core.samples import Request, Samples
from advua.core.threat import Threat
from advua.models.ibp_small import ibp_small
from advua.models.mlp import mlp
from advua.models.normalize import NormalizeChannels
from advua.models.standard import standard
from advua.study.verdict import resists
from advua.training.ibp import IBPTraining


class EveryLayer(nn.Module):
    """Takes 1x2x4 images, few enough pixels to try every corner of a box."""

    def __init__(self):
        super().__init__()
        self.normalize = NormalizeChannels([0.4], [-0.3], 1)
        self.rescale = Normalize([0.1], [2.0])
        self.stem, self.branch = nn.Conv2d(1, 3, 3, padding=1), nn.Conv2d(3, 3, 3, padding=1, padding_mode="reflect")
        self.norm, self.relu, self.drop = nn.BatchNorm2d(3), nn.ReLU(inplace=True), nn.Dropout(0.3)
        self.pool, self.head = nn.MaxPool2d((2, 1)), nn.Linear(6, 4)
        for values in (self.norm.weight, self.norm.bias, self.norm.running_mean):
            nn.init.normal_(values)
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        x = self.stem(self.normalize(self.rescale(x)))
        self.relu(x)
        same = x
        same -= F.conv2d(x, self.branch.weight, padding=1)
        x = F.avg_pool2d(self.pool(F.relu(self.norm(self.branch(x)) + x)), (1, 2))
        return self.head(self.drop(x.view(x.size(0), -1)))


def box_points(x, epsilon):
    """Every corner of one row's box, and random points inside it."""
    corners = torch.tensor(list(itertools.product([-1, 1], repeat=x.numel())))
    offsets = torch.cat([corners, 2 * torch.rand(500, x.numel()) - 1]).to(x.dtype)
    return (x + epsilon * offsets.view(-1, *x.shape[1:])).clamp(0, 1)


def worst_margins(network, x, y, epsilon):
    logits = network(box_points(x, epsilon))
    return (logits - logits[:, y]).amax(0, keepdim=True)


@given(seed=st.integers(0, 10**6), epsilon=st.floats(0, 0.5))
def test_bounds_hold_at_every_corner_and_are_exact_at_radius_zero(seed, epsilon):
    torch.manual_seed(seed)
    network, x, y = EveryLayer().double().eval(), torch.rand(1, 1, 2, 4).double(), torch.randint(4, (1,))
    logits, upper = Bounds(network)(x, y, epsilon)
    assert (upper >= worst_margins(network, x, y, epsilon) - 1e-9).all()
    torch.testing.assert_close(logits, network(x))
    torch.testing.assert_close(Bounds(network)(x, y, 0)[1], logits - logits[:, y])


def test_the_folded_last_layer_is_tight_and_an_unfolded_one_is_sound():
    linear, x, y = nn.Linear(8, 4).double(), torch.rand(1, 8).double(), torch.tensor([2])
    worst = worst_margins(linear, x, y, 0.3)
    torch.testing.assert_close(Bounds(linear)(x, y, 0.3)[1], worst)
    loose = Bounds(nn.Sequential(linear, nn.Identity()))(x, y, 0.3)[1]
    assert (loose >= worst).all()
    assert (loose > worst + 1e-3).any()


def pooled():
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 4, 3), nn.AvgPool2d(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16, 10))


@pytest.mark.parametrize(
    "make", [pooled, lambda: ibp_small((3, 14, 14), 10), lambda: standard((3, 14, 14), 10, "resnet18", False, None)]
)
def test_bounds_match_auto_lirpa(make):
    lirpa = pytest.importorskip("benchmarks.lirpa", reason="make test installs auto_LiRPA")
    network, x, y = make(), torch.rand(4, 3, 14, 14), torch.arange(4)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.normal_(layer.weight, std=0.3)
    network(x)
    ours = Bounds(network.eval())(x, y, 0.03)
    torch.testing.assert_close(
        ours, lirpa.logits_and_upper(lirpa.bounded(network, x), x, y, 0.03), rtol=1e-4, atol=1e-4
    )


def test_in_training_the_bounds_follow_the_clean_batchs_statistics_and_mask():
    network, x, y = EveryLayer().double(), torch.rand(16, 1, 2, 4).double(), torch.arange(16) % 4
    torch.manual_seed(1)
    logits, upper = Bounds(network)(x, y, 0)
    assert network.norm.num_batches_tracked == 1
    torch.manual_seed(1)
    torch.testing.assert_close(logits, network(x))
    torch.testing.assert_close(upper, logits - logits.gather(1, y[:, None]))


@pytest.mark.parametrize("voters", [1, 3])
def test_no_certified_row_has_a_wrong_corner(voters):
    network = Ensemble(nn.Sequential(nn.Linear(6, 3)) for _ in range(voters))
    for weight in network.parameters():
        nn.init.normal_(weight, std=2)
    x = torch.rand(300, 6)
    y = network(x).argmax(1)
    proven = certified(Classifier(network), Samples(x, y), 0.08)
    safe = torch.stack([worst_margins(network, x[[i]], y[[i]], 0.08).max() <= 0 for i in range(300)])
    assert not (proven & ~safe).any()
    assert 30 < proven.sum() <= safe.sum() < 300
    assert voters > 1 or torch.equal(proven, safe)


class Gated(nn.Module):
    def forward(self, x):
        return x * x


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Aliased(nn.Module):
    def forward(self, x):
        F.relu(F.dropout(x, training=False).view(-1, 64), inplace=True)
        return x


def add_hook(layer):
    layer.register_forward_pre_hook(lambda module, inputs: inputs[0] * 3)


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        *((nn.GELU(), r"layer 1 \(GELU\)"), (nn.LayerNorm(64), "LayerNorm"), (Gated(), "mul")),
        *(
            (nn.BatchNorm1d(64, track_running_stats=False), "BatchNorm1d"),
            (Branching(), "Branching, which cannot be traced"),
        ),
        (nn.Linear(64, 64).apply(add_hook), "hook on 1"),
        (Aliased(), "in-place write"),
    ],
)
def test_any_other_layer_is_refused_by_name(data, layer, name):
    splits = [(part.x, part.y) for part in (data.train, data.test)]
    with pytest.raises(advua.InputError, match=name):
        advua.audit(nn.Sequential(nn.Flatten(), layer, nn.Linear(64, 10)), *splits, certify=True)


def test_the_loss_is_eq_22_and_is_ramped(make_job, data):
    recipe = make_job("training=ibp", "training.warm_up=0.2", "training.ramp=0.4").fit.module.recipe()
    network, batch = mlp(data.shape, 10, [8]).double(), data.train[:8]
    module, x = IBPTraining(network, **recipe), batch.x.double()
    module.on_train_start()
    module.total_steps = 1
    first, last = network[2], network[4]
    for progress, share in ((0.1, 0), (0.3, 0.25), (0.6, 1), (0.9, 1)):
        low, high = ((x.flatten(1) + sign * share * 8 / 255).clamp(0, 1) * 4 - 2 for sign in (-1, 1))
        up, down = first.weight.clamp(min=0).T, first.weight.clamp(max=0).T
        low, high = ((a @ up + b @ down + first.bias).relu() for a, b in ((low, high), (high, low)))
        rows = last.weight - last.weight[batch.y, None]
        worst = torch.maximum(rows * low[:, None], rows * high[:, None]).sum(2) + last.bias - last.bias[batch.y, None]
        lambda3 = 1 - 0.5 * share
        expected = lambda3 * F.cross_entropy(network(x), batch.y) + (1 - lambda3) * F.cross_entropy(worst, batch.y)
        module.span = (progress, progress)
        torch.testing.assert_close(module.loss(x, batch.y), expected)


def test_certified_accuracy_is_reported_before_and_after_and_no_attack_beats_it(make_job, data):
    job = make_job("training=ibp", "victims=2", "selectors=[influence]", "attacks=[pgd]")
    result = job.result()
    model = job.study.checked_copy(job.fit.module.network)
    proven = certified(model, data.test, 8 / 255)
    assert result.certified_accuracy == pytest.approx(proven.float().mean().item())
    assert 0.7 < result.certified_accuracy <= result.robust_accuracy
    assert resists(model, [advua.CW(restarts=2)], data.test[proven], Threat(8 / 255)).all()
    for outcome in result.outcomes.itertuples():
        rows = torch.tensor([int(row) for row in outcome.forgotten.split()])
        after = certified(job.study.unlearner(model, Request(data.train, rows)), data.test, 8 / 255)
        assert outcome.certified_before == result.certified_accuracy
        assert outcome.certified_after == pytest.approx(after.float().mean().item())
    assert result.rates.certified_after[0] < result.certified_accuracy
