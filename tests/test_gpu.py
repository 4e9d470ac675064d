"""What only a GPU can show. Skipped without one."""

import copy
import os
from collections import defaultdict

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from conftest import Stop, results
from torch import nn

import advua
from advua.core.classifier import Classifier
from advua.core.samples import Request, Samples
from advua.core.threat import Threat
from advua.data.batches import Batches
from advua.selection.neighbors import nearest
from advua.study.verdict import judge
from advua.theft_job import TheftJob
from advua.training.replay import Replayed
from advua.unlearning.update import loss_gradient

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

GPU = "trainer.accelerator=gpu"


def audit(network, data, **settings):
    splits = [(part.x, part.y) for part in (data.train, data.test)]
    return advua.audit(network, *splits, **{"victims": 4, "budget": 10, "progress": False} | settings)


@pytest.mark.parametrize("unlearn", [advua.FirstOrder(1e-2), advua.SecondOrder(), advua.UnrollingSGD(1e-2)], ids=str)
def test_an_audit_agrees_with_the_cpu_and_leaves_the_model(network, data, unlearn):
    expected = audit(network, data, unlearn=unlearn, certify=True)
    before = copy.deepcopy(network.cuda().state_dict())

    found = audit(network, data, unlearn=unlearn, certify=True)

    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert found.outcomes.victim.equals(expected.outcomes.victim)
    pairs = zip(found.outcomes.forgotten.str.split(), expected.outcomes.forgotten.str.split(), strict=True)
    assert sum(len({*ours} & {*theirs}) for ours, theirs in pairs) >= 0.95 * 10 * len(found.outcomes)
    assert (found.outcomes.success == expected.outcomes.success).mean() >= 0.95
    assert found.robust_accuracy == pytest.approx(expected.robust_accuracy, abs=0.01)
    assert found.certified_accuracy == pytest.approx(expected.certified_accuracy, abs=0.01)


@pytest.mark.parametrize(
    "aim",
    [
        {"norm": "l2", "epsilon": 0.3, "smallest": True},
        {"target": 3},
        {"shared": True, "victim_class": 2},
        {"max_accuracy_drop": 0.02},
        {"victim_density": "sparse", "victim_confidence": "high", "neighborhood": True, "whole_test": True},
        {"surrogates": [nn.Sequential(nn.Flatten(), nn.Linear(64, 10))] * 2},
        {"attacks": [advua.AutoAttack(parts=["apgd-ce"])]},
    ],
    ids=" ".join,
)
def test_each_aim_agrees_with_the_cpu(network, data, aim):
    settings = {"unlearn": advua.FirstOrder(1e-3), "selectors": ["influence", "advua"], "attacks": ["pgd"]} | aim
    expected, found = (audit(network.to(device), data, **settings).outcomes for device in ("cpu", "cuda"))
    assert found.victim.equals(expected.victim)
    assert (found.success == expected.success).mean() >= 0.85
    assert found.accuracy_drop.mean() == pytest.approx(expected.accuracy_drop.mean(), abs=0.01)


def test_all_of_autoattack_runs(network, data):
    model = Classifier.copy_of(network.cuda(), data.test[:2].x)
    assert not judge(model, advua.AutoAttack(), data.test[:1], Threat(1e-4)).broken


def test_rate_zero_breaks_no_victim(network, data):
    outcomes = audit(network.cuda(), data, unlearn=advua.FirstOrder(0), epsilon=0.08, victims=20).outcomes
    assert not outcomes.success.any()
    assert not outcomes.accuracy_drop.any()


def test_an_update_has_float32s_precision_though_the_caller_allows_tf32(data, monkeypatch):
    for kernel in (torch.backends.cuda.matmul, torch.backends.cudnn.conv):
        monkeypatch.setattr(kernel, "fp32_precision", "tf32")
    smooth = [nn.Conv2d(1, 64, 3), nn.Tanh(), nn.Conv2d(64, 64, 3), nn.Tanh(), nn.Flatten(), nn.Linear(1024, 10)]
    network, batch = nn.Sequential(*smooth).cuda(), data.train[:256]
    double = copy.deepcopy(network).double()
    loss = F.cross_entropy(double(batch.x.cuda().double()), batch.y.cuda(), reduction="sum")

    with torch.autocast("cuda", torch.bfloat16):
        found = loss_gradient(Classifier(network), Request(batch, torch.arange(256)))

    for ours, exact in zip(found.values(), torch.autograd.grad(loss, list(double.parameters())), strict=True):
        assert (ours - exact).norm() < 3e-5 * exact.norm()


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=convnet", "training.shift=1"],
        ["model=resnet18"],
        ["model=vit", "model.pretrained=false", "model.size=32"],
        ["model=ibp_small", "training=ibp", "trainer.max_epochs=10"],
        ["model=vgg_small", "training=spectral", "training.learning_rate=0.01"],
        ["unlearn=sisa", "unlearn.shards=2"],
        ["unlearn=retrain"],
    ],
    ids=" ".join,
)
def test_a_seed_repeats_a_whole_job_in_mixed_precision(make_job, tmp_path, overrides):
    small = ["trainer.max_epochs=3", "trainer.precision=auto", "victim_kind=correct", "victims=1", "budget=5"]
    jobs = [make_job(GPU, *small, *overrides, "attacks=[pgd]", f"cache_dir={tmp_path}/{run}") for run in "ab"]

    first, second = (job.result() for job in jobs)

    torch.testing.assert_close(*(job.fit.module.network.state_dict() for job in jobs), rtol=0, atol=0)
    pd.testing.assert_frame_equal(first.outcomes, second.outcomes)
    assert first.clean_accuracy > 0.15


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_replaying_the_attack_trains_the_same_bits(make_job, monkeypatch, tmp_path, precision):
    def weights(name):
        overrides = ["model=convnet", "trainer.max_epochs=2", f"trainer.precision={precision}"]
        job = make_job(GPU, *overrides, f"cache_dir={tmp_path}/{name}")
        job.train()
        return job.fit.module.network.state_dict()

    replayed = weights("replayed")
    monkeypatch.setattr(Replayed, "__call__", lambda self, *inputs: self.function(*inputs))
    torch.testing.assert_close(replayed, weights("called"), rtol=0, atol=0)


@pytest.mark.parametrize("count", [1, 100, 2048, 2049, 9000])
def test_neighbours_on_the_gpu_are_those_of_brute_force(count):
    points, query = torch.randn(5000, 40), torch.randn(1, 40)
    points[7], points[8], points[9] = query, query, torch.nan
    exact = (points.double() - query).square().sum(1)

    found = nearest(points.cuda(), query, count)

    assert len(found.unique()) == min(count, 4999)
    torch.testing.assert_close(exact[found], exact.sort().values[: len(found)], rtol=0, atol=1e-4)


def test_data_and_features_stay_on_the_gpu_with_the_cpus_values(network, data):
    def selector(task):
        seen.extend([task.service.train.resident.stored, task.service.features])
        assert task.service.train[task.pool].x.is_cpu  # as users' selectors expect
        return task.pool

    seen, pixels = [], Samples(torch.arange(256, dtype=torch.uint8)[:, None], torch.zeros(256))
    audit(network.cuda(), data, selectors=[selector], victims=1)
    assert [part.is_cuda for part in seen] == [True, True]
    ((x, _),) = Batches(pixels.on(torch.device("cuda", 0)), 256)
    assert x.is_cuda
    assert x.cpu().equal(pixels.x)


def test_resumed_training_reaches_the_very_same_weights(make_job, tmp_path, every_step):
    overrides = [GPU, "model=convnet", "training.shift=1", "trainer.max_epochs=4", "trainer.precision=auto"]
    whole, resumed = make_job(*overrides, f"cache_dir={tmp_path}/other").fit, make_job(*overrides).fit
    with pytest.raises(InterruptedError):
        make_job(*overrides).fit.run([Stop()])
    whole.run()
    resumed.run()
    assert resumed.checkpoints.recalled == 2 * 11 + 4
    torch.testing.assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "launch",
    [["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], ["trainer.devices=auto", "+trainer.strategy=ddp"]],
    ids=" ".join,
)
def test_a_sweep_on_the_gpus_agrees_with_one_process(run, tmp_path, make_job, launch):
    """The second uses DDP where there are several GPUs."""
    settings = [GPU, "model=convnet", "trainer.max_epochs=3", "victims=4", "logger=csv"]
    done = run("-m", "hydra.sweep.dir=out", *launch, *settings, "budget=5,10")
    assert done.returncode == 0, done.stderr
    summary, outcomes = results(tmp_path / "out/1")
    assert summary["hardware"]["device"] != "cpu"
    model = f"checkpoint={os.environ['ADVUA_CACHE']}/{summary['model']['key']}.safetensors"
    pd.testing.assert_frame_equal(outcomes, make_job(*settings, "budget=10", model).result().outcomes)


@pytest.mark.parametrize("reads_back", [False, True])
def test_a_function_is_replayed_unless_it_reads_a_result_back(reads_back):
    calls, scale = [], torch.ones((), device="cuda")

    def function(x):
        calls.append(1)
        return x * (float(scale) if reads_back else scale)

    replayed, x = Replayed(function), torch.arange(4.0, device="cuda")
    first, recording = replayed(x), len(calls)
    scale.fill_(3)

    assert replayed(x + 1).tolist() == [3, 6, 9, 12]
    assert first.tolist() == [0, 1, 2, 3]
    assert len(calls) == recording + reads_back


@pytest.mark.parametrize(
    "overrides",
    [
        ["extraction=active", "extraction.steps=300"],
        ["extraction=semi_supervised", "extraction.steps=300"],
        ["extraction=unlearning_assisted", "extraction.steps=300"],
        ["extraction=equation_solving", "model.hidden=[8]"],
        ["extraction=relu_exact"],
    ],
    ids=" ".join,
)
def test_a_model_on_the_gpu_is_stolen(configure, tmp_path, overrides):
    record = TheftJob(configure(GPU, "logger=csv", *overrides)).run(tmp_path, defaultdict(str), [])
    assert record["hardware"]["device"] != "cpu"
    assert record["rates"][0]["fidelity"] > 0.8
