import json

import pytest
from conftest import ROOT
from hydra import compose, initialize_config_dir

from advua.config import CONF, read_settings
from advua.sweep import _jobs

NAMES = sorted(path.stem for path in (ROOT / "sweeps").glob("*.yaml"))
TINY = ("dataset=digits", "trainer.max_epochs=5", "victims=2", "trials=1", "logger=csv", "hydra.sweep.dir=out")
SMALL = ("model=mlp", "budget=5")
VIT = ("model.name=test_vit", "model.pretrained=false", "model.size=16", "victim_kind=correct", "budget=5")
# What makes each sweep tiny, its number of jobs, and a file that only its report has or must have.
RUNS = {
    "random_removal": (("budget=5,20", "training=adversarial"), 2, "drop-ratio-1.pdf"),
    "density": (("budget=5", "victim_density=sparse,dense"), 2, "map-2.pdf"),
    "adversarial_training": (("budget=5",), 1, "success-1.pdf"),
    "certified": (SMALL, 2, "success-1.pdf"),
    "epsilon": (("epsilon=8/255,24/255",), 2, "success-1.pdf"),
    "unlearners": ((*SMALL, "victims=1", "trainer.max_epochs=3"), 4, "success-1.pdf"),
    "objective": (("budget=5,10",), 2, "objective-1.pdf"),
    "confidence": (SMALL, 2, "success-1.pdf"),
    "vit": (VIT, 1, "success-1.pdf"),
    "transfer": (
        (*SMALL, "surrogates=[mlp]", "+sweeps/transfer=two_to_resnet50,request_to_resnet50"),
        2,
        "success.tex",
    ),
    "theory": ((), 3, "theorem-3.pdf"),
}


@pytest.mark.parametrize("name", sorted({*NAMES} - {"grid"}))  # test_sweeps.py runs that one
def test_the_sweep_runs_and_ends_in_its_report(run, tmp_path, name):
    overrides, jobs, file = RUNS[name]
    own = {override.partition("=")[0] for override in overrides}

    done = run(f"+sweeps={name}", *(tiny for tiny in TINY if tiny.partition("=")[0] not in own), *overrides)

    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert len(json.loads((tmp_path / "out/sweep.json").read_text())["jobs"]) == jobs
    assert len(list(tmp_path.glob("out/*/report.html"))) == jobs
    page = (tmp_path / "out/report.html").read_text()
    assert f"{jobs} finished job" in page
    assert 'id="missing"' not in page
    assert (tmp_path / "out/report-files" / file).exists()


def jobs_of(name, recipe):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        sweep = compose("config", [f"+sweeps={name}", f"recipe={recipe}"], return_hydra_config=True)
        assert sweep.hydra.mode.name == "MULTIRUN"
        every, seen = _jobs(sweep), set()
        fresh = [job for job in every if not seen >= set(job) and not seen.update(job)]  # each value once
        return [compose("config", job) for job in fresh]


@pytest.mark.parametrize("recipe", ["quick", "paper"])
@pytest.mark.parametrize("name", NAMES)
def test_the_sweep_takes_either_recipe(name, recipe):
    for job in jobs_of(name, recipe):
        assert (read_settings(job).trials == 10) == (recipe == "paper")
        assert job.model.get("name") not in [surrogate.name for surrogate in job.surrogates.values()]


def test_the_papers_transfer_is_that_of_table_3():
    jobs = [job for job in jobs_of("transfer", "paper") if len(job.surrogates) == 1 and job.transfer == "both"]
    assert {job.model.name for job in jobs} == {"vgg19", "densenet121", "resnet152"}
    assert {(job.surrogates.resnet50.size, job.surrogates.resnet50.pretrained) for job in jobs} == {(224, True)}
    assert {job.budget for job in jobs} == {10, 20, 30}
