import pandas as pd
import pytest
import torch
from conftest import results
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import advua
from advua.cluster.ranks import Ranks
from advua.core.samples import Samples
from advua.data.batches import Batches
from advua.job import Job

SMALL = ("trainer.max_epochs=3", "victims=5", "budget=10", "victim_kind=correct", "attacks=[pgd]", "logger=csv")
ONE_THREAD = {"OMP_NUM_THREADS": "1"}

NETS = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.unused, self.head = torch.nn.Linear(2, 2), torch.nn.Linear(64, 10)

    def forward(self, x):
        return self.head(x.flatten(1))

def unlearn(model, request):
    if len(request.rows) and torch.distributed.get_rank() == 1:
        raise ValueError("only here")
    return model
"""


@pytest.fixture
def one_thread():
    """Each rank has its share of the cores, and the number of threads shows in the last bit."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("one_thread")
def test_two_ranks_give_the_outcomes_of_one_process_on_their_model(run, tmp_path, make_job):
    settings = (*SMALL, "model=convnet", "model.width=4", "trainer.max_epochs=1", "victims=2", "pool=0.03")
    settings += ("selectors=[influence,knn_class]", "selectors.influence.rivals=1", "training.steps=1")
    unlearners = ["first_order", "retrain", "sisa"]
    sweep = ("-m", "hydra.sweep.dir=out", f"unlearn={','.join(unlearners)}")
    done = run(*sweep, *settings, "trainer.devices=2", "+trainer.strategy=ddp", **ONE_THREAD)

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Results: ") == len(unlearners) + 1  # no rank replays the sweep
    assert "Warning" not in done.stderr
    for number, unlearn in enumerate(unlearners):
        summary, outcomes = results(tmp_path / "out" / str(number))
        job = make_job(*settings, f"unlearn={unlearn}")
        if key := summary["model"]["key"]:
            assert key != job.fit.key()
            job.fit.key = lambda key=key: key
        alone = job.result()
        assert job.fit.restored
        assert summary["hardware"]["ranks"] == 2
        assert summary["robust_accuracy"] == alone.robust_accuracy
        pd.testing.assert_frame_equal(outcomes, alone.outcomes)


def test_one_rank_can_draw_a_map_while_the_other_waits(run, tmp_path):
    settings = ("trainer.max_epochs=1", "victims=1", "selectors=[random]", "attacks=[fgsm]", "surrogates=[mlp]")
    done = run(*settings, "neighborhood=true", "trainer.devices=2", "logger=csv", "hydra.run.dir=out", **ONE_THREAD)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/report-files/map-1.pdf").exists()


def test_two_ranks_take_the_steps_of_one_and_report_one_ranks_failure(run, tmp_path, make_job, monkeypatch):
    (tmp_path / "nets.py").write_text(NETS)
    monkeypatch.syspath_prepend(tmp_path)
    settings = (*SMALL, "model=custom", "model._target_=nets.Net", "training=natural", "training.shift=0")
    settings += ("training.batch_size=100", "training.epoch_rows=1000", "selectors=[random]")

    done = run(*settings, "trainer.devices=2", "unlearn=custom", "unlearn.function=nets.unlearn")

    assert done.returncode == 1
    assert done.stderr.endswith("Error: ValueError: only here\n")
    job = make_job(*settings)
    (shared,) = map(load_file, job.fit.folder.glob("*.safetensors"))
    job.train()
    torch.testing.assert_close(shared, job.fit.module.network.state_dict())


@given(st.integers(1, 200), st.integers(1, 9))
def test_every_item_and_every_row_goes_to_exactly_one_rank(count, ranks):
    shares = [Ranks(rank, ranks).share(range(count)) for rank in range(ranks)]
    assert [item for share in shares for item in share] == list(range(count))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    rows = Samples(torch.zeros(count, 1), torch.arange(count))
    epochs = [Batches(rows, 16, torch.Generator().manual_seed(0), None, rank, ranks) for rank in range(ranks)]
    assert sorted(row for epoch in epochs for _, y in epoch for row in y.tolist()) == list(range(count))


@pytest.mark.parametrize(
    ("overrides", "count", "words"),
    [
        ([], 2, "needs 1 processes, but the job was started with 2"),
        (["+trainer.num_nodes=2"], 1, "needs 2 processes"),
        (["trainer.devices=2", "+trainer.sync_batchnorm=true"], 2, "sync_batchnorm"),
        (["+trainer.strategy=fsdp"], 1, "trainer.strategy=fsdp"),
        (["trainer.devices=2", "training.batch_size=3"], 2, "raise training.batch_size"),
    ],
)
def test_ranks_that_do_not_fit_the_trainer_are_refused(configure, overrides, count, words):
    with pytest.raises(advua.InputError, match=words):
        Job(configure(*overrides), Ranks(count=count))


def test_all_devices_are_as_many_as_the_launchers_tasks(configure):
    assert Job(configure("trainer.devices=auto", "trainer.accelerator=cpu"), Ranks(1, 2, 1)).fit.options["devices"] == [
        0,
        1,
    ]
