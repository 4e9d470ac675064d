import json
import shutil
from collections import defaultdict

import pandas as pd
import pytest
from conftest import ROOT, assert_one_message, wandb_records

from advua import InputError
from advua.config import CONF, build
from advua.extraction.trials import Trials
from advua.report.page.write import write_report
from advua.theft_job import TheftJob

QUICK = ("trainer.max_epochs=3", "logger=csv")
METHODS = sorted(path.stem for path in (CONF / "extraction").glob("*.yaml") if path.stem != "none")


@pytest.fixture
def stolen(configure, tmp_path):
    def stolen(name, *overrides, folder="job"):
        config = configure(f"extraction={name}", *QUICK, *overrides)
        (tmp_path / folder).mkdir(exist_ok=True)
        choices = defaultdict(str, extraction=name, dataset=config.dataset.name)
        TheftJob(config, bars=False).run(tmp_path / folder, choices, list(overrides))
        return pd.read_csv(tmp_path / folder / "extraction.csv")

    return stolen


def test_the_command_writes_the_table_the_run_and_the_page(run, tmp_path):
    done = run("extraction=relu_exact", "queries=4000", "trainer.max_epochs=3", "hydra.run.dir=job")
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / "job/extraction.csv")
    assert list(table.columns[:4]) == ["method", "queries", "accuracy", "fidelity"]
    (row,) = table.itertuples()
    assert (row.method, row.fidelity, row.accuracy) == ("relu_exact", 1, row.target_accuracy)
    assert row.queries < 4000
    assert row.logit_error < 1e-6
    assert row.inversion_match > 0.7
    assert f"{row.queries:,}" in done.stdout
    records = list(wandb_records(tmp_path / "job"))
    summary = {item.key or item.nested_key[0]: item.value_json for r in records for item in r.summary.update}
    assert float(summary["fidelity"]) == 1
    picture = json.loads((tmp_path / "job/extraction.json").read_text())["pictures"][0]["mean"]
    assert picture in (tmp_path / "job/report.html").read_text()
    assert not any(
        picture.encode() in file.read_bytes() for file in (tmp_path / "job/wandb").rglob("*") if file.is_file()
    )
    assert picture not in write_report(tmp_path / "job", pictures=False).read_text()


def test_queries_without_an_extraction_are_refused(run):
    assert_one_message(run("queries=100"), "extraction=active")


@pytest.mark.parametrize("name", METHODS)
def test_each_method_runs_with_the_librarys_defaults(name, configure, stolen):
    method = build("extraction", configure(f"extraction={name}").extraction)
    learns = hasattr(method, "steps")
    for setting, value in vars(method).items():
        default = getattr(type(method), setting)
        assert value == (list(default) if isinstance(default, tuple) else default) or name == "relu_exact", setting
    table = stolen(name, *["extraction.steps=40"] * learns)
    assert table.method.tolist() == [name, *getattr(method, "baselines", ())]
    assert (table.queries <= table.allowed).all()
    assert table.fidelity[0] > (0.3 if learns else 0.995)


def test_fidelity_is_to_the_original_model_and_what_a_request_cost_stands_beside_it(stolen):
    overrides = ("unlearn.rate=20", "extraction.steps=100", "trainer.max_epochs=20", "gallery=false")
    table = stolen("unlearning_assisted", *overrides).set_index("method")
    assert table.forgotten.tolist() == [5, 0, 5]
    assert table.own_rows.tolist() == [11] * 3
    assert table.accuracy_drop.no_unlearning == 0 < table.accuracy_drop.unlearning_assisted
    assert table.uniform_fidelity.no_unlearning > table.uniform_fidelity.unlearning_assisted


def test_a_job_goes_on_after_its_finished_trials(stolen, monkeypatch):
    first = stolen("lowd_meek", "dataset=iris", "trials=2")
    assert first.trial.tolist() == [0, 1]
    monkeypatch.delattr(Trials, "_theft")
    monkeypatch.setattr(Trials, "check", lambda *_: None)
    pd.testing.assert_frame_equal(stolen("lowd_meek", "dataset=iris", "trials=2", folder="again"), first)


def test_the_page_keeps_conditions_apart_and_says_what_was_missed(stolen, tmp_path):
    for place, overrides in enumerate([("queries=10",), ("queries=300",), ("queries=300", "seed=1")]):
        last = stolen("lowd_meek", "dataset=iris", *overrides, folder=str(place))
    page = write_report(tmp_path).read_text()
    table = pd.read_csv(tmp_path / "report-files/stealing.csv")
    assert table.condition.tolist() == ["seed=0", "seed=0", "seed=1"]
    assert table.uniform_fidelity[2] == pytest.approx(last.uniform_fidelity[0])
    assert "lowd_meek, 10 queries: " in page
    assert (tmp_path / "report-files/stealing-1.svg").exists()


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["extraction=active", "queries=0"], "queries=0"),
        (["extraction=active", "oracle.answers=ranks"], "Choose from: logits"),
        (["extraction=active", "oracle.precision=half"], "Choose from: float32"),
        (["extraction=active", "trainer.devices=2"], "one device"),
        (["extraction=relu_exact", "model=mlp"], "one hidden layer"),
        (["extraction=relu_exact", "oracle.answers=labels"], "answers with labels"),
        (["extraction=unlearning_assisted", "budget=12"], "holds only 11"),
        (["extraction=unlearning_assisted", "unlearn=sisa"], "cannot retrain"),
    ],
)
def test_a_mistake_is_named_before_training(configure, overrides, words):
    with pytest.raises(InputError, match=words):
        TheftJob(configure(*overrides))


def test_an_extraction_stored_by_0_5_0_opens(tmp_path):
    job = shutil.copytree(ROOT / "tests/stored/0.5.0", tmp_path / "job")
    assert "lowd_meek makes a copy" in write_report(job).read_text()
    stored, shown = (pd.read_csv(job / name) for name in ("extraction.csv", "report-files/stealing.csv"))
    assert shown.accuracy[0] == pytest.approx(stored.accuracy[0])
