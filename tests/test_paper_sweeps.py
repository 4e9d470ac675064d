import json
import subprocess
import sys

import pytest
from conftest import ROOT
from hydra import compose, initialize_config_dir

from advua.config import CONF, read_settings
from advua.sweep import _jobs

NAMES = sorted(path.stem for path in (ROOT / "sweeps").glob("*.yaml"))
TINY = ("dataset=digits", "trainer.max_epochs=5", "victims=2", "trials=1", "logger=csv")
SMALL = ("model=mlp", "budget=5")
VIT = ("model.name=test_vit", "model.pretrained=false", "model.size=16", "victim_kind=correct", "budget=5")
# One process for all, as importing torch takes longer than a tiny sweep.
IN_TURN = """
import json, sys
from advua.cli import main

for sys.argv[1:] in json.loads(sys.argv[1]):
    main()
"""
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
    "defenses": ((*SMALL, "defense=none,screen", "honest_requests=1"), 2, "screening-1.pdf"),
    "leaderboard": ((*SMALL, "victims=1", "unlearn=salun,retrain", "honest_requests=1"), 2, "leaderboard-1.pdf"),
    "theory": ((), 3, "theorem-3.pdf"),
    "stealing": (("dataset=iris", "queries=20,40", "extraction.steps=30"), 2, "stealing-1.pdf"),
    "answers": (("oracle.answers=top_k,rounded", "queries=30", "extraction.steps=30"), 2, "stealing.csv"),
    "active": (("queries=30", "extraction.source=data", "extraction.steps=30"), 2, "stealing.tex"),
    "extraction": (("+sweeps/extraction=softmax,relu_100k_float32",), 2, "uses.csv"),
}


def test_each_sweep_runs_and_ends_in_its_report(tmp_path):
    assert RUNS.keys() == {*NAMES} - {"grid"}  # test_sweeps.py runs that one
    commands = []
    for name, (overrides, _, _) in RUNS.items():
        own = {override.partition("=")[0] for override in overrides}
        tiny = [override for override in TINY if override.partition("=")[0] not in own]
        commands.append([f"+sweeps={name}", *tiny, *overrides, f"hydra.sweep.dir={name}"])

    done = subprocess.run(
        [sys.executable, "-c", IN_TURN, json.dumps(commands)], cwd=tmp_path, capture_output=True, text=True, timeout=600
    )

    assert done.returncode == 0, done.stdout[-500:] + done.stderr[-2000:]
    assert "Warning" not in done.stderr
    for name, (_, jobs, file) in RUNS.items():
        folder = tmp_path / name
        assert len(json.loads((folder / "sweep.json").read_text())["jobs"]) == jobs, name
        assert len(list(folder.glob("*/report.html"))) == jobs, name
        page = (folder / "report.html").read_text()
        assert f"{jobs} finished job" in page, name
        assert 'id="missing"' not in page, name
        assert (folder / "report-files" / file).exists()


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
        assert (read_settings(job).trials == 10) == (recipe == "paper" or name == "stealing")
        assert job.model.get("name") not in [surrogate.name for surrogate in job.surrogates.values()]


def test_the_papers_transfer_is_that_of_table_3():
    jobs = [job for job in jobs_of("transfer", "paper") if len(job.surrogates) == 1 and job.transfer == "both"]
    assert {job.model.name for job in jobs} == {"vgg19", "densenet121", "resnet152"}
    assert {(job.surrogates.resnet50.size, job.surrogates.resnet50.pretrained) for job in jobs} == {(224, True)}
    assert {job.budget for job in jobs} == {10, 20, 30}
