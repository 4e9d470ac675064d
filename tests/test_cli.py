import json
import socket

import pandas as pd
import pytest
from conftest import assert_one_message
from hydra.utils import instantiate

import advua
import advua.attacks
import advua.selection
import advua.unlearning
from advua.config import CONF
from advua.core.files import replacing
from advua.report.table import closing_table
from advua.study.methods import built_in


def test_the_default_job_separates_the_selectors_and_matches_the_library(run, tmp_path, make_job, data):
    done = run()

    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert all(bar in done.stderr for bar in ("Train: 100%", "Search: 100%", "Unlearn and attack: 100%"))
    (folder,) = (tmp_path / "outputs").iterdir()
    summary, outcomes = json.loads((folder / "summary.json").read_text()), pd.read_csv(folder / "outcomes.csv")
    assert closing_table([summary]) in done.stdout
    assert summary["format"] == 1
    assert summary["clean_accuracy"] > summary["robust_accuracy"] > 0.8
    assert {"data", "train", "victims", "search_advua", "unlearn", "attack"} <= summary["seconds"].keys()
    success = outcomes.groupby(["selector", "attack"]).success.mean()
    assert success.to_dict() == pytest.approx({(r["selector"], r["attack"]): r["success"] for r in summary["rates"]})
    assert success["influence", "pgd"] > max(success["knn", "pgd"], success["random", "pgd"]) + 0.3
    assert success["advua", "pgd"] > success["random", "pgd"] + 0.1

    job = make_job()
    job.fit.run()
    assert job.fit.restored
    settings, splits = job.study.settings, [(part.x, part.y) for part in (data.train, data.test)]
    result = advua.audit(job.fit.module.network, *splits, unlearn=job.study.unlearner, pool=settings.pool, victims=5)
    pd.testing.assert_frame_equal(result.outcomes, outcomes[: len(result.outcomes)])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["budget=-5"], ["budget=-5", "0 or more"]),
        (["budget=5000"], ["budget=5000", "raise pool"]),
        (["epsilon=8"], ["epsilon=8 ", "epsilon=8/255"]),
        (["training.epsilon=4"], ["training.epsilon=4/255"]),
        (["dataset=cifar"], ["dataset/cifar'", "cifar10"]),
        (["logger.mode=ofline"], ["logger.mode=ofline", "offline"]),
        (["hydra.run.dir=/dev/null/out"], ["hydra.run.dir"]),
        (["surrogates=null"], ["surrogates=[]"]),
        (["budgt=3"], ["budgt"]),
        (["-m", "budget=10,-1"], ["budget=-1"]),
        (["-m", "budget=10,5000"], ["budget=5000", "raise pool"]),
    ],
)
def test_bad_settings_stop_before_training(run, arguments, words):
    done = run(*arguments)
    assert_one_message(done, *words)
    assert "Train" not in done.stderr


@pytest.mark.parametrize(
    "override",
    [
        *("unlearn.rate=-1", "attacks.pgd.steps=0", "selectors.advua.lambda1=2", "selectors.advua.exact=maybe"),
        *("training.decay=cosine", "training.shift=8", "model.hidden=64", "trainer.max_epochs=-1", "selectors=[]"),
        *("victim_kind=soft", "seed=null", "pool=0", "cache_dir=/dev/null/models"),
    ],
)
def test_other_bad_settings_are_named(make_job, override):
    with pytest.raises(advua.InputError, match=override.partition("=")[0]):
        make_job(override)


def test_a_truncated_data_file_stops_a_sweep_before_its_first_job_trains(run, save_archive):
    path = save_archive("svhn")
    path.write_bytes(path.read_bytes()[:5000])
    done = run("-m", "dataset=digits,svhn")
    assert_one_message(done, str(path), "truncated", "data_dir")
    assert "Train" not in done.stderr


def test_a_missing_data_file_with_no_network(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = run("dataset=cifar10", http_proxy=proxy, https_proxy=proxy, no_proxy="")
    assert_one_message(done, "cifar10.npz is missing", "network", "data_dir")


def test_help_and_quick_checks_need_no_torch(run):
    for argument in ("--help", "budget=-1"):
        assert " torch" not in run(argument, PYTHONPROFILEIMPORTTIME="1").stderr


@pytest.mark.parametrize(("group", "package"), [("attacks", advua.attacks), ("selectors", advua.selection)])
def test_each_method_has_one_yaml_with_the_librarys_defaults(configure, group, package):
    classes = built_in(package)
    assert {path.stem for path in (CONF / group).iterdir()} - {"advua_density", "advua_direction"} == classes.keys()
    assert dict(instantiate(configure(f"{group}=[{','.join(classes)}]")[group], _convert_="all")) == {
        name: method() for name, method in classes.items()
    }


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path):
    def write_half():
        with replacing(path) as draft:
            draft.write_text("ha")
            raise OSError("disk full")

    path = tmp_path / "results" / "outcomes.csv"
    path.parent.mkdir()
    path.write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        write_half()
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("outcomes.csv", "whole")]
