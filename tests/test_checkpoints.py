"""The user's model, weights and unlearner on the command line."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
import torch.nn.functional as F
from lightning import LightningModule, Trainer
from omegaconf import OmegaConf
from safetensors.torch import save_file
from torch import nn

import advua
from advua.models.checkpoint import load_weights, read_checkpoint
from advua.network import make_network

CODE = """
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, width=6):
        super().__init__()
        self.conv, self.norm, self.fc = nn.Conv2d(1, width, 3), nn.BatchNorm2d(width), nn.Linear(36 * width, 10)

    def forward(self, x):
        return self.fc(self.norm(self.conv(x)).relu().view(len(x), -1))


class Wrapping(Net):
    def forward(self, x):
        return {"logits": super().forward(x)}


def forget(model, request, rate):
    nn.functional.cross_entropy(model(request.x), request.y, reduction="sum").backward()
    torch.optim.SGD(model.parameters(), lr=rate, maximize=True).step()
    return model
"""
NORMALIZE = ["normalize.mean=0.3", "normalize.std=0.1"]
SMALL = ["victims=4", "budget=10", "attacks=[pgd]", "selectors=[influence,knn_class]"]


@pytest.fixture
def theirs(tmp_path, monkeypatch, data):
    """A model trained elsewhere, on normalised inputs. Its code is in the working folder."""
    (tmp_path / "their_code.py").write_text(CODE)
    monkeypatch.syspath_prepend(tmp_path)
    network = __import__("their_code").Net()
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    for rows in torch.randperm(len(data.train)).split(64):
        optimizer.zero_grad()
        F.cross_entropy(network((data.train.x[rows] - 0.3) / 0.1), data.train.y[rows]).backward()
        optimizer.step()
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    return network


@pytest.fixture
def own(theirs, tmp_path):
    return ["model=custom", "model._target_=their_code.Net", f"checkpoint='{tmp_path / 'weights.pth'}'", *NORMALIZE]


class Lit(LightningModule):
    def __init__(self, network, settings, arguments, folder):
        super().__init__()
        self.save_hyperparameters(ignore="network", logger=False)
        self.model, self.loss = network, nn.CrossEntropyLoss(torch.ones(10))


def save_with_lightning(network, path):
    trainer = Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(Lit(network, OmegaConf.create({"a": [1]}), argparse.Namespace(b=2), Path("c")))
    trainer.save_checkpoint(path)


SAVERS = {
    "plain.pt": lambda net, path: torch.save(net.state_dict(), path),
    "weights.SafeTensors": lambda net, path: save_file(net.state_dict(), path),
    "epoch=3-step=10.ckpt": save_with_lightning,
    "parallel.pt": lambda net, path: torch.save({"net": nn.DataParallel(net).state_dict(), "epoch": 3}, path),
    "compiled.pt": lambda net, path: torch.save(torch.compile(net).state_dict(), path),
    "list.pt": lambda net, path: torch.save([net.state_dict(), np.mean([0.9]), np.ones(2), partial(max, 1)], path),
    "with a loss.pt": lambda net, path: torch.save(net.state_dict() | {"criterion.weight": torch.ones(10)}, path),
    "resumable.tar": lambda net, path: torch.save({"model": net.state_dict(), "rng": torch.get_rng_state()}, path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_each_kind_of_checkpoint_gives_the_weights(theirs, tmp_path, name):
    SAVERS[name](theirs, tmp_path / name)
    fresh = type(theirs)()
    load_weights(fresh, read_checkpoint(tmp_path / name), None)
    torch.testing.assert_close(fresh.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_pickled_code_is_never_run(theirs, tmp_path):
    class Trap:
        def __init__(self, *call):
            self.call = call

        def __reduce__(self):
            return self.call

    sprung = tmp_path / "sprung"
    torch.save({"state_dict": theirs.state_dict(), "extra": Trap(open, (str(sprung), "w"))}, tmp_path / "beside.pt")
    torch.save(Trap(Path.touch, (sprung,)), tmp_path / "method.pt")
    torch.save(Trap(open, (str(sprung), "w")), tmp_path / "old.pt", _use_new_zipfile_serialization=False)
    torch.save(theirs, tmp_path / "whole.pt")

    assert len(read_checkpoint(tmp_path / "beside.pt")) == len(theirs.state_dict())
    for name in ("method.pt", "old.pt", "whole.pt"):
        with pytest.raises(advua.InputError, match=r"pickled code.*torch.save"):
            read_checkpoint(tmp_path / name)
    assert not sprung.exists()


def test_mismatched_keys_are_listed(theirs):
    tensors = theirs.state_dict() | {"fc.bias": torch.zeros(3), "gate.weight": torch.zeros(1)}
    del tensors["conv.weight"]
    listed = r"(?s)1 missing from the file: conv.weight.*1 not in the model: gate.weight.*fc.bias \(\[3\] in the file"
    with pytest.raises(advua.InputError, match=listed):
        load_weights(theirs, tensors, None)


def test_two_copies_of_the_model_need_a_choice(theirs, tmp_path):
    average = type(theirs)()
    torch.save({"model": theirs.state_dict(), "ema": average.state_dict()}, tmp_path / "both.pt")
    tensors = read_checkpoint(tmp_path / "both.pt")
    with pytest.raises(advua.InputError, match="checkpoint_key to one of: model, ema"):
        load_weights(theirs, tensors, None)
    load_weights(theirs, tensors, "ema")
    assert torch.equal(theirs.fc.weight, average.fc.weight)


def test_one_command_audits_their_model_and_unlearner_as_the_library_does(run, theirs, own, data, tmp_path):
    class Normalized(nn.Sequential):
        def forward(self, x):
            return super().forward((x - 0.3) / 0.1)

    unlearn = ["unlearn=custom", "unlearn.function=their_code.forget", "+unlearn.rate=3e-3", "unlearn.proxy_rate=1e-4"]
    done = run(*own, *unlearn, *SMALL, "smallest=true", "max_accuracy_drop=0.2", "head=fc", "hydra.run.dir=out")
    expected = advua.audit(
        Normalized(theirs),
        data.train,
        data.test,
        unlearn=lambda model, request: __import__("their_code").forget(model, request, 3e-3),
        **{"victims": 4, "budget": 10, "attacks": "pgd", "selectors": ["influence", "knn_class"], "pool": 0.5},
        **{"smallest": True, "max_accuracy_drop": 0.2, "progress": False},
    )

    assert done.returncode == 0, done.stderr
    assert expected.outcomes.success.any()
    for name, table in {"outcomes": expected.outcomes, "curve": expected.curve}.items():
        found = pd.read_csv(tmp_path / "out" / f"{name}.csv", dtype={"forgotten": str}).fillna({"forgotten": ""})
        pd.testing.assert_frame_equal(found, table, check_dtype=False)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert {point["budget"] for point in summary["curve"]} == {1, 2, 5, 10}
    assert all(words in done.stdout for words in ("noticed (%)", "by at most so many rows", "checkpoint custom"))
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_timm_checkpoint_gets_timms_normalisation_or_the_users(configure, data, tmp_path):
    theirs = timm.create_model("test_resnet", num_classes=10, in_chans=1).eval()
    save_file(theirs.state_dict(), tmp_path / "timm.safetensors")
    named, x = ["model=timm", "model.name=test_resnet", f"checkpoint={tmp_path}/timm.safetensors"], data.test[:4].x
    for extra, mean, std in [([], 0.5, 0.5), (NORMALIZE, 0.3, 0.1)]:
        ours = make_network(configure(*named, *extra), data).eval()
        torch.testing.assert_close(ours(x), theirs((x - mean) / std))


def test_a_cached_model_serves_as_a_checkpoint(make_job):
    trained = make_job("trainer.max_epochs=3", *SMALL)
    expected = trained.result().outcomes
    pd.testing.assert_frame_equal(make_job(f"checkpoint={trained.fit.path}", *SMALL).result().outcomes, expected)


def test_without_a_checkpoint_their_model_is_trained_and_cached_by_its_code(make_job, theirs):
    overrides = ["model=custom", "model._target_=their_code.Wrapping", "+model.width=4", "trainer.max_epochs=2", *SMALL]
    job = make_job(*overrides)
    assert job.result().clean_accuracy > 0.6
    assert make_job(*overrides).fit.key() == job.fit.key()
    with Path(__import__("their_code").__file__).open("a") as source:
        source.write("# changed\n")
    assert make_job(*overrides).fit.key() != job.fit.key()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["normalize.mean=0", "normalize.std=255"], "chance is .*normalize.mean"),
        (["normalize.std=null"], "Give both"),
        (["normalize.mean=[0.1,0.2]"], "list of 1"),
        (["normalize.mean=77"], "by 255"),
        (["+model.width=5"], "of another shape"),
        (["+model.depth=5"], "depth"),
        (["model._target_=null"], "needs model._target_"),
        (["model._target_=no_such.Net"], "no_such"),
        (["checkpoint=nowhere.pt"], "not a file"),
        ([f"checkpoint={__file__}"], "no checkpoint"),
        (["unlearn=retrain"], "cannot be retrained"),
        (["unlearn=custom"], "unlearn.function"),
        (["unlearn=custom", "unlearn.function=their_code.forgot"], "forgot"),
        (["unlearn=custom", "unlearn.function=their_code.forget"], "rate"),
    ],
    ids=str,
)
def test_a_mistake_is_named_before_any_work(make_job, own, overrides, message):
    with pytest.raises(advua.InputError, match=message):
        make_job(*own, *overrides)
