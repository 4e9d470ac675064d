import json
import os
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import finish, kept, results, steps_kept, wait_until, wandb_records, wandb_run
from omegaconf import OmegaConf

import advua
from advua.cluster.launchers import check_allocation, divide_node
from advua.cluster.node import Node
from advua.report import dashboard
from advua.report.table import closing_table

SMALL = ("trainer.max_epochs=5", "victims=3", "attacks=[pgd]", "pool=0.1")

FRAGILE = """
import os, signal

def unlearn(model, request, fault):
    if len(request.rows) and os.path.exists("broken"):
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "bug":
            raise KeyError("a bug")
    return model
"""


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def plotted_keys():
    """From the specification that W&B would be sent."""
    spec = dashboard.workspace("entity", "advua", "group", dashboard.SELECTORS, "pgd")._to_model().spec
    for section in spec.model_dump(by_alias=True)["section"]["panelBankConfig"]["sections"]:
        for config in (panel["config"] for panel in section["panels"]):
            yield from filter(None, [config["xAxis"], config.get("yAxis"), *(config.get("metrics") or [])])


def test_a_sweep_trains_once_and_its_runs_hold_all_that_the_dashboard_plots(run, tmp_path):
    done = run("+sweeps=grid", *SMALL, "dataset=digits", "model=mlp", "budget=0,10", "epsilon=4/255,8/255")

    assert done.returncode == 0, done.stderr
    (sweep,) = (tmp_path / "multirun").iterdir()
    summaries = [results(sweep / str(job))[0] for job in range(4)]
    assert [summary["model"]["from_cache"] for summary in summaries] == [False, True, True, True]
    table = closing_table(summaries)
    assert table in done.stdout
    assert table.splitlines()[2].split() == ["budget", "epsilon", "selector", "pgd", "accuracy", "lost"]
    assert table.splitlines()[4].split() == ["0", "4/255", "influence", "(ours)", "0", "±", "0", "0.0", "±", "0.0"]
    assert not kept("*")
    assert len({wandb_run(sweep / str(job)).run_id for job in range(4)}) == 4
    plotted = set(plotted_keys())
    assert {"config:budget.value", "config:epsilon.value", "summary:accuracy_drop/advua", "held_out/pgd"} < plotted
    for job, summary in enumerate(summaries):
        records = list(wandb_records(sweep / str(job)))
        config = values(item for record in records for item in record.config.update)
        history = values(item for record in records for item in record.history.item)
        final = values(item for record in records for item in record.summary.update)
        numbers = {f"config:{key}.value": value for key, value in config.items()} | history
        numbers |= {f"summary:{key}": value for key, value in final.items()}
        wanted = {key for key in plotted if ":" in key or job == 0}  # the job that trains has the curves
        assert wanted <= {key for key, value in numbers.items() if isinstance(value, int | float)}
        assert wandb_run(sweep / str(job)).run_group == config["group"] == sweep.name
        assert not any(isinstance(value, dict) for key, value in config.items() if key != "_wandb")
        assert (config["dataset"], config["unlearn/rate"], config["epsilon"]) == ("digits", 0.02, [4, 8][job % 2] / 255)
        assert final["success/advua/pgd"] == pytest.approx(summary["rates"][0]["success"])
        (media,) = (sweep / str(job)).glob("wandb/offline-run-*/files/media")
        assert {path.name.partition("_")[0] for path in media.rglob("*.*")} == {"outcomes", "rates"}
        assert len(json.loads(next(media.rglob("outcomes*")).read_text())["data"]) == 15


def test_the_dashboard_needs_a_login_and_says_so(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["advua-dashboard"])
    with pytest.raises(SystemExit, match="wandb login"):
        dashboard.main()


def test_failed_jobs_stop_no_other_and_only_they_run_again(run, tmp_path):
    (tmp_path / "fragile.py").write_text(FRAGILE)
    (tmp_path / "broken").touch()
    command = ("-m", *SMALL, "selectors=[knn]", "unlearn=custom", "unlearn.function=fragile.unlearn")
    command += ("+unlearn.fault=crash,bug,none",)

    failed = run(*command, "hydra.sweep.dir=first")
    (tmp_path / "broken").unlink()
    mended = run(*command, "hydra.sweep.dir=second")

    crash, bug = failed.stderr.splitlines()[-2:]
    assert failed.returncode == 1
    assert all(word in crash for word in ("Error in job", "fault=crash", "SIGKILL", "memory"))
    assert all(word in bug for word in ("Error in job", "fault=bug", "KeyError: 'a bug'"))
    assert "fragile.py" in (tmp_path / "first/1/advua.log").read_text()
    assert mended.returncode == 0, mended.stderr
    recalled = [results(tmp_path / "second" / str(job))[0]["resumed"]["steps"] for job in range(3)]
    assert recalled == [1 + 3, 1 + 3, 1 + 3 + 3]  # victims, searches and verdicts
    assert (tmp_path / "first/2/outcomes.csv").read_bytes() == (tmp_path / "second/2/outcomes.csv").read_bytes()
    before, after = wandb_run(tmp_path / "first/2"), wandb_run(tmp_path / "second/2")
    assert (before.run_id, before.run_group) == (after.run_id, after.run_group)
    assert not kept("*")


def test_four_parallel_jobs_train_their_model_once(run, tmp_path):
    command = ("-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=4", "hydra.sweep.dir=out", "logger=csv")
    command += ("trainer.max_epochs=40", "victims=2", "selectors=[knn]", "epsilon=2/255,4/255,8/255,0.9")
    done = run(*command, OMP_NUM_THREADS="64")

    assert "Waiting for the job that trains" in done.stderr
    assert done.stderr.count("Using the cached model") == 3
    assert sum("train/loss" in path.read_text() for path in tmp_path.glob("out/*/csv/metrics.csv")) == 1
    assert all(word in done.stderr.splitlines()[-1] for word in ("epsilon=0.9", "No hard victim"))
    assert "success/knn/pgd" in pd.read_csv(tmp_path / "out/1/csv/metrics.csv")
    assert results(tmp_path / "out/0")[0]["hardware"]["threads"] <= max(1, os.process_cpu_count() // 4)


def test_killing_a_parallel_sweep_ends_its_workers(start, tmp_path):
    sweep = start(
        "-m",
        "hydra/launcher=joblib",
        "hydra.launcher.n_jobs=2",
        "victims=99",
        "budget=40,50",
        *SMALL[::2],
        "logger=csv",
    )
    wait_until(lambda: steps_kept("Search"), sweep)
    sweep.send_signal(signal.SIGKILL)
    finish(sweep)
    assert steps_kept("Search") < 50


def trainers(*devices, accelerator="auto"):
    return [OmegaConf.create({"devices": count, "accelerator": accelerator}) for count in devices]


@pytest.mark.parametrize(
    ("n_jobs", "devices", "gpus", "expected"),
    [
        (-1, [1] * 9, "4,5,6,7", ["4", "5", "6", "7"]),
        (-1, [2] * 9, "4,5,6,7,8", ["45", "67"]),
        (-1, ["auto"] * 2, "4,5,6,7", ["45", "67"]),
        (4, [1] * 9, "4,5", ["4", "5", "4", "5"]),
    ],
)
def test_each_worker_gets_gpus_of_its_own(tmp_path, monkeypatch, n_jobs, devices, gpus, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    node = divide_node(n_jobs, trainers(*devices), gpus.count(",") + 1)
    seats = [node.seat(tmp_path) for _ in range(node.workers)]
    assert [seat.__enter__()["CUDA_VISIBLE_DEVICES"].replace(",", "") for seat in seats] == expected
    seats[1].__exit__(None, None, None)
    with node.seat(tmp_path) as freed:
        assert freed["CUDA_VISIBLE_DEVICES"].replace(",", "") == expected[1]


def test_workers_fill_the_cores_that_slurm_gave(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert divide_node(-1, trainers(1, 1, 1, accelerator="cpu"), gpus=8) == Node(workers=1, gpus=0)


@pytest.mark.parametrize(("devices", "words"), [([2, 2], "more than the 3 GPUs"), ([[0], [1]], "CUDA_VISIBLE_DEVICES")])
def test_workers_that_would_collide_on_a_gpu_are_refused(devices, words):
    with pytest.raises(advua.InputError, match=words):
        divide_node(2, trainers(*devices), gpus=3)


def test_the_slurm_allocation_follows_the_trainer(configure):
    overrides = ("hydra/launcher=slurm", "trainer.accelerator=gpu", "trainer.devices=4", "+trainer.num_nodes=2")
    config = configure(*overrides, return_hydra_config=True)
    launcher = config.hydra.launcher
    assert (launcher.nodes, launcher.tasks_per_node, launcher.gpus_per_node) == (2, 4, 4)
    check_allocation(launcher, config.trainer)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["hydra.launcher.tasks_per_node=2"], "trainer.devices=1 does not match"),
        (["hydra.launcher.nodes=2"], "trainer.num_nodes=2"),
        (["trainer.devices=2", "hydra.launcher.gpus_per_task=1"], "gpus_per_node"),
        (["trainer.devices=2", "hydra.launcher.gpus_per_node=1"], "gpus_per_node=2"),
        (["trainer.devices=auto", "hydra.launcher.gpus_per_node=4"], "trainer.devices=4"),
        (["trainer.accelerator=cpu", "hydra.launcher.gpus_per_node=1"], "idle"),
    ],
)
def test_an_allocation_that_does_not_fit_the_trainer_is_refused(configure, overrides, words):
    config = configure("hydra/launcher=slurm", *overrides, return_hydra_config=True)
    with pytest.raises(advua.InputError, match=words):
        check_allocation(config.hydra.launcher, config.trainer)


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["hydra/launcher=slurm"], {}, "Add -m"),
        (["-m", "hydra/launcher=slurm"], {"PATH": str(Path(sys.executable).parent)}, "no sbatch"),
        (["-m"], {"TORCHELASTIC_RUN_ID": "x", "RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2"}, "whole sweep"),
        (["+sweeps=gird"], {}, "grid"),
    ],
)
def test_a_launch_that_would_go_wrong_in_silence_is_refused(run, arguments, environment, words):
    done = run(*arguments, **environment)
    assert done.returncode == 1
    assert words in done.stderr
