import logging
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import Stop, attempted, finish, kept, results, steps_kept, wait_until, wandb_run
from lightning import Callback

import advua
from advua.cluster.failures import explained
from advua.core.locks import held
from advua.resume.fingerprints import fingerprint

SMALL = ("trainer.max_epochs=2", "victims=3", "budget=5", "victim_kind=correct", "attacks=[pgd]", "logger=csv")


@pytest.fixture
def attempt(make_job, tmp_path):
    return lambda *overrides: attempted(make_job(*SMALL, *overrides), tmp_path)


def test_a_job_goes_on_after_each_kind_of_stop_to_the_undisturbed_outcomes(start, tmp_path, make_job):
    command = ("model=convnet", "model.width=4", "trainer.max_epochs=16", "victims=14", "pool=0.1")
    command += ("selectors=[influence,random]", "selectors.influence.finalists=1", "attacks=[pgd,cw]")

    def stop(number, condition, how):
        process = start(*command, f"hydra.run.dir={number}")
        wait_until(condition, process)
        process.send_signal(how)
        return finish(process)

    stop(0, lambda: kept("[!.]*.ckpt"), signal.SIGKILL)
    in_search = stop(1, lambda: steps_kept("Search") >= 3, signal.SIGKILL)
    searched = steps_kept("Search")
    in_verdict = stop(2, lambda: steps_kept("Unlearn and attack") >= 3, signal.SIGINT)
    judged = steps_kept("Unlearn and attack")
    assert 3 <= searched < steps_kept("Search") == 14  # none was searched twice
    done = finish(start(*command, "hydra.run.dir=3"))

    assert "Going on with training after step" in in_search.stderr
    assert in_verdict.stderr.endswith("Interrupted. Run the same command to go on from here.\n")
    assert done.returncode == 0, done.stderr
    summary, outcomes = results(tmp_path / "3")
    assert summary["resumed"]["steps"] == 1 + 14 + judged < 1 + 14 + 28
    assert summary["seconds"]["search_influence"] > 0
    undisturbed = make_job(*command, f"cache_dir={tmp_path}/other").result()
    pd.testing.assert_frame_equal(outcomes, undisturbed.outcomes)
    assert summary["robust_accuracy"] == undisturbed.robust_accuracy
    assert len({path.name.rpartition("-")[2] for path in tmp_path.glob("?/wandb/offline-run-*")}) == 1
    assert wandb_run(tmp_path / "2").run_group == wandb_run(tmp_path / "3").run_group < summary["config"]["started"]
    assert not kept("*")


@pytest.mark.usefixtures("every_step")
@pytest.mark.parametrize(
    ("overrides", "batch", "steps"),
    [
        (["model=convnet", "model.width=4", "training.shift=1", "training.ramp=0.7", "training.optimizer=adam"], 4, 26),
        (["training=ibp", "training.batch_size=128"], 0, 22),
        (["training=spectral", "training.learning_rate=0.01"], 10, 32),
        (["training=natural", "trainer.precision=bf16-mixed", "trainer.check_val_every_n_epoch=3"], 1, 23),
        (["training.batch_size=2000"], 0, 2),
        (["trainer.max_steps=40"], 0, 21),
        (["+trainer.accumulate_grad_batches=2", "+trainer.val_check_interval=4"], 5, 13),
        (["+trainer.accumulate_grad_batches=3"], 5, 9),
        (["+trainer.val_check_interval=4", "+trainer.limit_train_batches=9"], 4, 21),
    ],
    ids=str,
)
def test_resumed_training_reaches_the_very_same_weights(make_job, tmp_path, overrides, batch, steps):
    overrides = ["trainer.max_epochs=4", "trainer.check_val_every_n_epoch=1", *overrides]
    whole, resumed = make_job(*overrides, f"cache_dir={tmp_path}/other").fit, make_job(*overrides).fit
    with pytest.raises(InterruptedError):
        make_job(*overrides).fit.run([Stop(batch)])

    whole.run()
    resumed.run()

    assert resumed.checkpoints.recalled == steps
    torch.testing.assert_close(resumed.module.state_dict(), whole.module.state_dict(), rtol=0, atol=0)
    assert all(getattr(resumed.module, name) == getattr(whole.module, name) for name in whole.module.watched)
    assert not kept("*")


class Trap:
    def __reduce__(self):
        return os.mkdir, (os.environ["ADVUA_CACHE"] + "/trap",)


@pytest.mark.usefixtures("every_step")
@pytest.mark.parametrize("damage", [lambda p: p.write_bytes(p.read_bytes()[:999]), lambda p: torch.save(Trap(), p)])
def test_a_damaged_checkpoint_runs_no_code_and_training_starts_over(make_job, damage):
    with pytest.raises(InterruptedError):
        make_job("trainer.max_epochs=4").fit.run([Stop()])
    damage(*kept("*.ckpt"))
    fit = make_job("trainer.max_epochs=4").fit
    fit.run()
    assert (fit.checkpoints.recalled, fit.path.exists(), (fit.folder / "trap").exists()) == (0, True, False)


def test_training_leaves_sigterm_to_whoever_handled_it(make_job):
    class Look(Callback):
        def on_train_batch_end(self, *_):
            seen.add(signal.getsignal(signal.SIGTERM))

    seen = set()
    make_job("trainer.max_epochs=1").fit.run([Look()])
    assert seen == {signal.getsignal(signal.SIGTERM)}


def test_only_a_torn_step_is_taken_again(attempt, tmp_path):
    overrides = ("selectors=[influence]", "max_accuracy_drop=0.05", "smallest=true", "certify=true")
    first, whole = attempt(*overrides), (tmp_path / "outcomes.csv").read_bytes()
    (journal,) = (file for file in kept("*.jsonl") if "Victims" in file.read_text())
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[:-2])[:-9])

    again = attempt(*overrides)

    assert again["resumed"]["steps"] == len(lines) - 3
    assert (tmp_path / "outcomes.csv").read_bytes() == whole
    assert again["rates"] == first["rates"]
    assert "train/loss" in (tmp_path / "csv/metrics-1.csv").read_text()


def test_steps_are_recalled_only_for_the_same_config_data_and_code(attempt, tmp_path, monkeypatch, save_archive):
    def recalled(*overrides):
        for module in ("forgetting", "helper"):
            sys.modules.pop(module, None)
        own = ("unlearn=custom", "unlearn.function=forgetting.unlearn", "dataset=cifar10", "model=mlp")
        return bool(attempt(*own, "selectors=[random]", "victims=1", *overrides)["resumed"]["steps"])

    save_archive()
    (tmp_path / "forgetting.py").write_text("import helper\ndef unlearn(model, request): return model")
    (tmp_path / "helper.py").write_text("RATE = 1")
    monkeypatch.syspath_prepend(tmp_path)

    assert [recalled(), recalled("group=other"), recalled("attacks.pgd.steps=3")] == [False, True, False]
    (tmp_path / "helper.py").write_text("RATE = 20")
    assert not recalled()
    save_archive(test_y=np.arange(1, 41) % 10)
    assert not recalled()


def test_a_warning_from_retraining_survives_with_its_steps(attempt, monkeypatch):
    overrides = ("unlearn=retrain", "selectors=[random]", "victims=1")
    attempt(*overrides, "budget=4")  # the model itself is sound, and now cached
    with monkeypatch.context() as patch:
        patch.setattr("advua.training.adversarial.AdversarialTraining.warning", lambda self: "It collapsed.")
        attempt(*overrides)
    assert "It collapsed." in attempt(*overrides)["model"]["warning"]


@pytest.mark.parametrize("unfinished", ["results", "steps", "model"])
def test_a_full_disk_leaves_earlier_results_whole(attempt, tmp_path, unfinished):
    def files():
        return {path: path.read_bytes() for path in [*tmp_path.glob("*.*"), *tmp_path.rglob("*.safetensors")]}

    attempt("smallest=true")
    overrides = {"results": ["smallest=true"], "steps": [], "model": ["seed=1"]}[unfinished]
    before, limits = files(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(advua.InputError, match="The disk is full"), explained():
            attempt(*overrides)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert files() == before
    assert bool(attempt(*overrides)["resumed"]["steps"]) == (unfinished != "model")


def test_a_holder_that_dies_blocks_no_one(make_job, caplog):
    def hold():
        with held(fit.folder / "locks" / key):
            taken.set()
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGKILL)

    fit, context = make_job("trainer.max_epochs=1").fit, multiprocessing.get_context("fork")
    key, taken = fit.key(), context.Event()
    context.Process(target=hold).start()
    assert taken.wait(60)
    with caplog.at_level(logging.INFO):
        fit.run()
    assert "Waiting for the job that trains this model" in caplog.text
    assert fit.path.exists()


def test_other_weights_under_the_same_name_get_another_run(make_job, tmp_path, monkeypatch):
    def run_id(seed, folder):
        fit = make_job("trainer.max_epochs=5", f"seed={seed}").fit
        fit.run()
        shutil.copy(fit.path, tmp_path / "model.safetensors")
        (tmp_path / folder).mkdir()
        attempted(
            make_job(*SMALL[1:-1], "selectors=[knn]", f"checkpoint={tmp_path}/model.safetensors"), tmp_path / folder
        )
        return wandb_run(tmp_path / folder).run_id

    monkeypatch.setenv("ADVUA_FIRST_STARTED", "earlier")
    assert run_id(0, "first") == run_id(0, "again") != run_id(1, "other")


def test_bf16_weights_have_a_fingerprint_of_their_values():
    one, two = (torch.full((3,), value, dtype=torch.bfloat16) for value in (1, 2))
    assert fingerprint([one]) == fingerprint([one.clone()]) != fingerprint([two])
