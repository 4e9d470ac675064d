import copy
import json

import pytest
import timm
import torch
from conftest import attempted

import advua
from advua.config import CONF
from advua.report.table import closing_table

SELECTORS = ["advua", "influence", "knn_class", "knn", "random"]
GROUPS = {
    group: sorted({path.stem for path in (CONF / group).iterdir()} - {"custom"})
    for group in ("training", "unlearn", "model")
}
VIT = ("model.pretrained=false", "model.size=32")


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.mark.parametrize("unlearn", GROUPS["unlearn"])
@pytest.mark.parametrize("training", GROUPS["training"])
def test_each_pair_runs_on_digits_with_all_selectors(make_job, shared_cache, tmp_path, training, unlearn):
    overrides = (f"training={training}", f"unlearn={unlearn}", "victims=1", "budget=3", "pool=0.1", "logger=csv")
    overrides += ("unlearn.shards=2", "unlearn.slices=2") * (unlearn == "sisa")

    summary = attempted(make_job(*overrides, f"cache_dir={shared_cache}"), tmp_path)

    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary["clean_accuracy"] >= 0.8
    assert [rate["selector"] for rate in summary["rates"]][::3] == SELECTORS
    assert all(rate["floor_success"] in (0, 1) for rate in summary["rates"])
    table = closing_table([summary])
    assert "floor (no rows)" in table
    assert ("certified" in table) == (training == "ibp")


@pytest.mark.parametrize("name", GROUPS["model"])
def test_each_model_trains_and_is_audited(make_job, name):
    own = {"vit": VIT, "timm": ["model.name=mobilenetv3_small_050", "model.size=16"]}.get(name, [])
    short = ["trainer.max_steps=2", "training.batch_size=8", "training.learning_rate=1e-4", "training=natural"]
    job = make_job(f"model={name}", *own, *short, "trainer.check_val_every_n_epoch=99")
    start, data = copy.deepcopy(next(job.fit.module.parameters())), job.fit.data
    job.fit.folder = None
    job.fit.run()
    network, splits = job.fit.module.network, [(part[:30].x, part.y[:30]) for part in (data.train, data.test)]
    selectors = [advua.AdvUA(neighbors=5), advua.Influence(rivals=1, rounds=1), *SELECTORS[2:]]
    small = {"budget": 2, "pool": 0.1, "victims": 1, "victim_kind": "correct", "accuracy_rows": 4}

    result = advua.audit(network, *splits, selectors=selectors, attacks="fgsm", **small)

    assert not torch.equal(next(network.parameters()), start)
    assert result.outcomes.selector.tolist() == SELECTORS
    assert all(len(rows.split()) == 2 for rows in result.outcomes.forgotten)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("ibp_small", 470_918), ("resnet18", 11_173_962), ("resnet50", 23_520_842), ("densenet121", 6_956_426)],
)
def test_cifar_models_have_their_known_sizes(make_job, save_archive, name, parameters):
    save_archive()
    network = make_job("dataset=cifar10", f"model={name}", "budget=1").fit.module.network
    assert sum(weight.numel() for weight in network.parameters()) == parameters


def test_the_vit_is_pretrained_and_takes_the_datas_own_pixels(make_job, save_archive):
    save_archive()
    job = make_job("dataset=cifar10", "model=vit", "model.size=224", "budget=1")
    network, x = job.fit.module.network.eval(), job.study.test[:2].x
    reference = timm.create_model(job.config.model.name, pretrained=True).eval()
    large = torch.nn.functional.interpolate(x, 224, mode="bilinear")
    expected = reference.forward_head(reference.forward_features((large - 0.5) / 0.5), pre_logits=True)
    torch.testing.assert_close(
        job.study.checked_copy(network).embed(job.study.test[:2]), expected, rtol=1e-3, atol=1e-3
    )
    assert x.shape[2:] == (32, 32)
    assert len(job.study.train) == 60 / 5


@pytest.mark.parametrize("recipe", ["quick", "paper"])
def test_iris_is_learned_and_audited(make_job, recipe):
    result = make_job("dataset=iris", f"recipe={recipe}", "victims=2", "trials=1").result()
    assert result.clean_accuracy >= 0.8
    assert len(result.outcomes) == 2 * 5 * 3


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["training=ibp", "model=vit", *VIT], "Interval bounds.*Upsample"),
        (["training=ibp", "model=densenet121", "certify=false"], "Interval bounds"),
        (["training=ibp", "model=resnet50"], "overflow"),
        (["unlearn=second_order", "model=timm", "model.name=lcnet_035"], "second derivative"),
        (["model=vit", "trainer.max_epochs=0"], "not pretrained on these classes"),
        (["training=ibp", "training.ramp=1"], "training.ramp"),
        (["dataset=iris", "model=convnet"], "takes images.*model=mlp"),
        (["dataset=iris", "model=resnet18"], "takes images.*model=mlp"),
        (["dataset=iris", "training.flip=true"], "for images"),
        (["dataset=iris", "unlearn=sisa", "unlearn.shards=50"], "unlearn.shards"),
        (["model=timm"], "model.name"),
        (["model=timm", "model.name=resnet18.nonsense", "model.pretrained=true"], "no weights"),
        (["trainer.max_epochs=0"], "not pretrained"),
        (["dataset=imagenet", "unlearn=retrain"], "no training to repeat"),
        (["dataset=imagenet"], "imagenet/train/<wnid>"),
        (["unlearn=second_order", "unlearn.damping=-1"], "unlearn.damping"),
    ],
)
def test_what_cannot_work_is_refused_before_training(make_job, overrides, reason):
    with pytest.raises(advua.InputError, match=reason):
        make_job(*overrides)
