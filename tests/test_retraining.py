import copy

import pytest
import torch
import torch.nn.functional as F
from conftest import attempted
from torch import nn

import advua
from advua.core.classifier import Classifier
from advua.core.samples import Request
from advua.unlearning.stage import Stage


def fit(stage):
    """A user's training code. It draws on the global generator, and depends on every row and on its start."""
    model = stage.model or nn.Sequential(nn.Flatten(), nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, 10))
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(stage.epochs(4)):
        for rows in torch.randperm(len(stage.rows)).split(32):
            optimizer.zero_grad()
            F.cross_entropy(model(stage.rows[rows].x), stage.rows.y[rows]).backward()
            optimizer.step()
    return model


def same(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


@pytest.fixture
def stages():
    return []


@pytest.fixture
def shards(data, stages):
    return advua.SISA(lambda stage: stages.append(stage) or fit(stage)).train(data.train)


def test_five_shards_cover_the_rows_once_and_vote_softly(shards, data):
    assert [len(slices) for slices in shards.layout] == [3] * 5
    assert torch.cat([torch.cat(slices) for slices in shards.layout]).sort().values.tolist() == list(range(1347))
    votes = torch.stack([member(data.test.x).softmax(1) for member in shards.model.members])
    torch.testing.assert_close(shards.model(data.test.x).softmax(1), votes.mean(0))


def test_sisa_retrains_from_the_first_touched_slice_and_equals_training_without_the_rows(shards, stages, data):
    model, layout = Classifier.copy_of(shards.model, data.test[:2].x), shards.layout
    before, rows = copy.deepcopy(model), torch.cat([layout[1][2][:3], layout[3][1][:2], layout[3][2][:1]])
    stages.clear()

    unlearned = shards(model, Request(data.train, rows))

    assert [stage.index for stage in stages] == [2, 1, 2]
    for shard, slices in enumerate(layout):
        kept = [torch.tensor([row for row in part.tolist() if row not in rows]) for part in slices]
        scratch = shards.method.grow(data.train, 0, shard, kept, [])[-1]
        assert same(unlearned.network.members[shard], scratch)
        assert same(scratch, model.network.members[shard]) == (shard not in (1, 3))
    assert same(model, before)
    assert same(shards(model, Request(data.train, rows)), unlearned)


def test_a_forgotten_row_leaves_no_trace_whatever_it_held(data):
    rows, other = torch.tensor([5, 700]), copy.deepcopy(data.train)
    other.stored[rows] = 1 - other.stored[rows]
    trained = [(advua.SISA(fit).train(train), train) for train in (data.train, other)]
    unlearned = [shards(Classifier(shards.model), Request(train, rows)) for shards, train in trained]
    assert not same(trained[0][0].model, trained[1][0].model)
    assert same(*unlearned)


def test_a_whole_slice_may_be_forgotten_but_not_a_whole_shard(shards, data):
    model = Classifier(shards.model)
    assert len(shards(model, Request(data.train, shards.layout[0][0])).network.members) == 5
    with pytest.raises(advua.InputError, match=r"unlearn\.shards"):
        shards(model, Request(data.train, torch.cat(shards.layout[0])))


def test_the_features_and_so_the_search_cover_all_shards(shards, data):
    model = Classifier.copy_of(shards.model, data.test[:2].x)
    expected = torch.cat([member[:-1](data.test.x) for member in shards.model.members], 1)
    torch.testing.assert_close(model.embed(data.test), expected)
    splits = [(part.x, part.y) for part in (data.train, data.test)]
    outcomes = advua.audit(shards.model, *splits, unlearn=shards, selectors="advua", attacks="pgd", victims=1).outcomes
    rows = torch.tensor([int(row) for row in outcomes.forgotten[0].split()])
    assert all(torch.isin(rows, torch.cat(slices)).any() for slices in shards.layout)


def test_sisas_floor_retrains_every_shard_on_all_its_rows(shards, stages, data):
    sizes, model = [len(stage.rows) for stage in stages], Classifier(shards.model)
    floor = shards.floor(model, data.train)
    assert [len(stage.rows) for stage in stages] == sizes * 2
    assert not any(map(same, floor.network.members, model.network.members, strict=True))


def test_a_retraining_that_fails_is_reported(make_job, tmp_path):
    job = make_job("unlearn=retrain", "trainer.max_epochs=5", "victims=1", "selectors=[knn]", "logger=csv")
    job.stages.untrained[2].weight.data.zero_()
    job.stages.untrained[2].bias.data.fill_(-1)  # dead units, for the retrained models alone
    assert "In retraining" in attempted(job, tmp_path)["model"]["warning"]


def test_stages_share_out_the_schedule_and_the_work(data):
    stages = [Stage(data.train, 0, None, index, 3) for index in range(3)]
    assert [stage.span for stage in stages] == [(0, 1 / 6), (1 / 6, 1 / 2), (1 / 2, 1)]
    assert sum(stage.epochs(30) * (stage.index + 1) / 3 for stage in stages) == 30
    assert Stage(data.train, 0).epochs(30) == 30


def test_the_library_says_what_retraining_needs(shards, network, data):
    splits = [(part.x, part.y) for part in (data.train, data.test)]
    for unlearn, words in (("retrain", "training code"), (advua.SISA(fit), "sisa.train"), (shards, "shards.model")):
        with pytest.raises(advua.InputError, match=words):
            advua.audit(network, *splits, unlearn=unlearn, victims=1)


@pytest.mark.parametrize("training", ["adversarial", "spectral"])
def test_a_job_retrains_with_its_own_recipe(make_job, data, training):
    settings = (f"training={training}", "trainer.max_epochs=2", "model=convnet", "model.width=4")
    job, direct = make_job("unlearn=retrain", *settings), make_job(*settings)
    direct.fit.data = type(data)(data.train[20:], data.test, 10)
    job.fit.run(), direct.fit.run()
    model = job.study.checked_copy(job.fit.module.network)
    unlearn = job.study.unlearner.prepare(model, data.train, 0)

    assert same(unlearn(model, Request(data.train, torch.arange(20))).network, direct.fit.module.network)
    assert same(unlearn(model, Request(data.train, torch.arange(0))), model)
    assert not same(unlearn.floor(model, data.train), model)
    assert len(list(job.fit.folder.glob("*.safetensors"))) == 2  # no retrained model is stored


def test_a_jobs_shards_are_cached_and_unlearn_as_if_fresh(make_job, data):
    unlearned = []
    for restored in (False, True):
        job = make_job("unlearn=sisa", "unlearn.shards=2", "trainer.max_epochs=2")
        shards, done = job.stages.train_shards(job.study.unlearner)
        assert done.restored == restored
        unlearned.append(shards(Classifier(shards.model), Request(data.train, shards.layout[0][1][:4])))
    assert same(*unlearned)
    kept = [shards.layout[0][0], shards.layout[0][1][4:], shards.layout[0][2]]
    assert same(unlearned[0].network.members[0], shards.method.grow(data.train, 0, 0, kept, [])[-1])


def test_the_floor_is_the_verdict_on_the_methods_own_noise(data):
    network, splits = advua.Retrain(fit).run(Stage(data.train, 0)), [(p.x, p.y) for p in (data.train, data.test)]
    result = advua.audit(network, *splits, unlearn=advua.Retrain(fit), selectors="random", budget=0, epsilon=0.06)
    assert not result.outcomes.success.any()
    assert 0 < result.rates.floor_success[0] < 1
