import base64
import copy
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT, assert_one_message, results, rows_of
from hydra import compose, initialize_config_dir
from PIL import Image
from playwright.sync_api import sync_playwright

from advua.attempt import Attempt
from advua.config import CONF
from advua.data import digits
from advua.job import Job
from advua.report.page.command import closing_report
from advua.report.page.conditions import sort_runs
from advua.report.page.folder import Folder
from advua.report.page.paper import paper_figure
from advua.report.page.write import write_report
from advua.study.gallery import picture

HOSTILE = '=1+1 <img src=x onerror="document.title=1"> $\\frac{$ 100%_&'
CHOICES = {"dataset": "digits", "recipe": "quick", "model": "mlp", "training": "adversarial", "defense": "none"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Two real jobs, as a sweep leaves them."""
    folder = tmp_path_factory.mktemp("finished")
    small = ["trainer.max_epochs=10", "victims=8", "selectors=[influence,random]", "attacks=[fgsm,pgd]", "logger=csv"]
    for number, budget in enumerate((5, 30)):
        with initialize_config_dir(str(CONF), version_base="1.3"):
            config = compose(
                "config",
                [
                    *small,
                    f"budget={budget}",
                    "unlearn.rate=3e-3",
                    "epsilon=0.1",
                    "started=now",
                    f"cache_dir={folder / '.cache'}",
                ],
            )
        (folder / str(number)).mkdir()
        Attempt(Job(config), folder / str(number), CHOICES | {"unlearn": "first_order"}, [f"budget={budget}"]).run()
    return folder


@pytest.fixture
def sweep(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "sweep")


def another(sweep, name, change):
    """A copy of the second job, whose summary `change` edits."""
    path = shutil.copytree(sweep / "1", sweep / name) / "summary.json"
    summary = json.loads(path.read_text())
    change(summary)
    path.write_text(json.dumps(summary))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("ADVUA_NEEDS_BROWSER"), "chromium is not on the PATH"
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    def opened(report):
        """Away from its folder, to show that the page needs nothing else."""
        page, trouble = browser.new_page(viewport={"width": 400, "height": 800}), []
        alone = shutil.copy(report, tmp_path / "alone.html")
        page.on("request", lambda request: request.url == alone.as_uri() or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(alone.as_uri())
        assert not trouble
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    return opened


def pixels(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text)))).astype(int)


def test_the_page_opens_with_the_finding_and_shows_each_jobs_own_numbers(sweep, opened):
    page, outcomes = opened(write_report(sweep)), results(sweep / "1")[1]

    best = outcomes[outcomes.selector == "influence"].groupby("attack").success.mean().max()
    lost = outcomes[outcomes.selector == "influence"].accuracy_drop.mean()
    finding = page.inner_text("body > :first-child")
    assert all(
        part in finding
        for part in ("30 rows", "influence (ours)", f"break {100 * best:.0f}", f"{100 * lost:.1f} points")
    )
    assert page.locator("#success tbody tr").count() == 4
    assert page.locator("#gallery .strip").count() == 2
    figure = base64.b64decode(page.get_attribute(".plot img", "src").partition(",")[2]).decode()
    assert all(text in figure for text in ("Rows unlearned", "Accuracy lost", "floor: no rows", "PGD"))
    links = [sweep / link for link in page.eval_on_selector_all("a", "links => links.map(a => a.getAttribute('href'))")]
    assert sorted(links) == sorted((sweep / "report-files").iterdir())
    assert (sweep / "report-files/success-1.pdf").read_bytes().startswith(b"%PDF")
    table = pd.read_csv(sweep / "report-files/success.csv").query("budget == 30")
    expected = outcomes.groupby(["selector", "attack"], sort=False).success.agg(["mean", "sem"])
    np.testing.assert_allclose(table[["success", "success_se"]], expected)


def test_names_from_users_stay_text_in_the_page_the_figures_and_the_tables(sweep, opened):
    def rename(summary):
        summary["data"] = {"classes": [HOSTILE] * 10, "notes": [HOSTILE]}
        summary["config"]["checkpoint"], summary["overrides"] = HOSTILE + " 猫\udcff", [HOSTILE]
        for rate in summary["rates"]:
            rate["selector"] = rate["selector"].replace("random", HOSTILE)

    another(sweep, "<b>", rename)
    page = opened(write_report(sweep))

    assert (page.title(), page.locator("img[src=x], b").count()) == ("advua report", 0)
    assert all(HOSTILE in page.inner_text(part) for part in ("#success", "#gallery", "#jobs"))
    assert f"'{HOSTILE}" in pd.read_csv(sweep / "report-files/success.csv").selector.tolist()
    latex = (sweep / "report-files/success.tex").read_text()
    assert r"\textless{}img src=x" in latex
    assert r"\$\textbackslash{}frac\{\$ 100\%\_\&" in latex


def test_jobs_whose_settings_differ_are_never_joined(sweep):
    another(sweep, "2", lambda summary: summary["config"]["unlearn"].update(rate=0.5))
    another(sweep, "3", lambda summary: summary["config"].update(seed=1))
    another(sweep, "4", lambda summary: summary["config"].update(budget=70, started="later", group="other"))
    another(sweep, "5", lambda summary: summary["model"].update(key="other data"))
    another(sweep, "6", lambda summary: None)

    axis, conditions = sort_runs(Folder.read(sweep).runs)

    assert axis == "budget"
    assert [[run.name for run in one.runs] for one in conditions] == [["0", "1", "4"], ["2"], ["3"], ["5"], ["6"]]
    assert len({one.label for one in conditions}) == 5
    assert "unlearn.rate=0.5" in conditions[1].label
    write_report(sweep)
    assert len(pd.read_csv(sweep / "report-files/success.csv")) == 7 * 4


def test_a_half_finished_sweep_says_what_is_missing(sweep, opened):
    jobs = [[f"budget={budget}"] for budget in (5, 30, 40, 50, 60)]
    (sweep / "sweep.json").write_text(json.dumps({"format": 1, "config": {"started": "now"}, "jobs": jobs}))
    (sweep / "2").mkdir()
    failure = {"config": {"started": "now"}, "overrides": jobs[2], "error": "No hard victim"}
    (sweep / "2/failure.json").write_text(json.dumps(failure))
    another(sweep, "3", lambda summary: summary.update(format=2))
    (sweep / "1/pictures.json").write_text("{")

    missing = opened(write_report(sweep)).locator("#missing li").all_inner_texts()

    expected = [
        "3/summary.json It has format 2",
        "budget=40 It failed: No hard victim",
        "budget=50 It has not finished",
    ]
    expected += ["budget=60 It has not finished", "1/pictures.json It cannot be read"]
    assert len(missing) == len(expected)
    assert all(found.startswith(start) for found, start in zip(missing, expected, strict=True))

    for job in "01":
        shutil.rmtree(sweep / job)
    (sweep / "report-files/notes.csv").touch()
    assert "No job has finished yet" in write_report(sweep).read_text()
    assert [path.name for path in (sweep / "report-files").iterdir()] == ["notes.csv"]


def test_a_closing_report_holds_only_its_own_command_and_never_fails_it(sweep, caplog):
    another(sweep, "2", lambda summary: summary["config"].update(started="earlier", budget=99))
    closing_report(sweep, "now")
    assert set(pd.read_csv(sweep / "report-files/success.csv").budget) == {5, 30}
    assert "3 finished jobs of 2 commands" in write_report(sweep).read_text()

    shutil.rmtree(sweep / "report-files")
    (sweep / "report-files").touch()
    closing_report(sweep, "now")
    assert "The report was not written" in caplog.text


def test_the_page_does_not_hide_what_qualifies_a_rate(sweep):
    def qualify(summary):
        summary["config"].update(max_accuracy_drop=0.01, target=0, epsilon="24/255")
        for rate in summary["rates"]:
            rate.update(floor_success=None, noticed=0.25, rows=7, certified_before=0.5, certified_after=0.125)

    another(sweep, "2", qualify)
    page = write_report(sweep / "2").read_text()
    assert all(text in page for text in ("at ε = 24/255", "(as class 0, unnoticed)", "floor unknown", "50.0 → 12.5"))
    assert "<td>7</td><td>25</td>" in page


def test_the_gallery_shows_the_victim_an_example_within_the_bound_and_the_forgotten_rows(finished):
    data, outcomes = digits.load(), results(finished / "1")[1]
    won, _ = json.loads((finished / "1/pictures.json").read_text())["examples"]
    (outcome,) = outcomes.query(
        "selector == @won['selector'] and victim == @won['victim'] and attack == @won['attack']"
    ).itertuples()

    assert outcome.success == won["success"] == 1
    assert won["answer"] != won["label"] == outcome.label
    assert np.abs(pixels(won["picture"]) - 255 * data.test.x[outcome.victim, 0].numpy()).max() <= 0.5
    assert 0 < np.abs(pixels(won["adversarial"]) - pixels(won["picture"])).max() <= 0.1 * 255 + 1
    for shown, row in zip(won["forgotten"], rows_of(outcome)[:10], strict=True):
        assert np.abs(pixels(shown["picture"]) - 255 * data.train.x[row, 0].numpy()).max() <= 0.5


@pytest.mark.parametrize(("shape", "size"), [((3, 300, 150), (128, 64, 3)), ((2, 8, 8), (8, 8)), ((4,), (1, 4))])
def test_any_input_has_a_picture(shape, size):
    assert pixels(picture(torch.rand(shape))).shape == size


def test_the_command_needs_no_torch_and_can_leave_the_data_out(sweep):
    program = "import sys; from advua.cli import main; main(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program, "report", sweep, "--no-gallery"], check=True)
    page = (sweep / "report.html").read_text()
    assert "image/svg" in page
    assert "image/png" not in page


@pytest.mark.parametrize(("folder", "words"), [("absent", "not a folder"), (".", "holds no job")])
def test_a_folder_without_jobs_is_refused(run, folder, words):
    assert_one_message(run("report", folder), words)


def test_the_papers_figure_stands_only_beside_its_own_experiment(finished):
    run = Folder.read(finished).runs[0]
    run.summary["choices"] |= {"dataset": "svhn", "model": "convnet"}
    run.config.update(budget=100, epsilon="8/255", unlearn={"rate": 1e-4})
    assert paper_figure(run, "advua", "cw")["paper"] == 0.9
    assert not paper_figure(run, "influence", "cw")
    for change in (
        {"budget": 50},
        {"epsilon": "4/255"},
        {"unlearn": {"rate": 1e-3}},
        {"victim_density": "dense"},
        {"target": 0},
        {"selectors": {"advua": {"lambda2": 0}}},
    ):
        other = copy.deepcopy(run)
        other.config.update(change)
        assert not paper_figure(other, "advua", "cw")


def test_results_of_the_first_release_open(sweep):
    shutil.copytree(ROOT / "tests/stored/0.1.0", sweep / "old")
    assert 'id="missing"' not in write_report(sweep).read_text()
    old = pd.read_csv(sweep / "report-files/success.csv").query("job == 'old'")
    assert old.success.tolist() == [rate["success"] for rate in results(sweep / "old")[0]["rates"]]
    assert "On digits" in write_report(sweep / "old").read_text()


def test_a_defence_is_compared_with_its_twin_by_its_strongest_attacker(sweep, opened):
    def defended(name, success, seed=0):
        def change(summary):
            summary["choices"]["defense"] = name
            summary["config"] |= {"defense": {"steps": 1}, "seed": seed}
            for rate in summary["rates"]:
                rate["success"] = success * (rate["selector"] == "random")

        return change

    another(sweep, "2", defended(HOSTILE, 0.125))
    another(sweep, "3", defended("weaker", 0.25))
    another(sweep, "4", defended("on another model", 0, seed=1))
    bare = max(rate["success"] for rate in results(sweep / "1")[0]["rates"])

    page = opened(write_report(sweep))

    finding = page.inner_text("body > :first-child")
    assert all(part in finding for part in (f"breaks {100 * bare:.0f}% of 8", "breaks 12", HOSTILE))
    assert "has not met the selector adaptive" in page.inner_text("body > :nth-child(2)")
    table = pd.read_csv(sweep / "report-files/defenses.csv").set_index("job")
    assert list(table.undefended.dropna().items()) == [(2, bare), (3, bare)]
    assert table.attacker[2] == "random, FGSM"
    assert page.locator("#defenses tbody tr").count() == 5
