"""The package as users install it, away from the checkout. Dependencies come from this environment."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_has_its_configs_and_runs_a_job(source, tmp_path, monkeypatch):
    project, site, pip = tmp_path / "project", tmp_path / "site", (sys.executable, "-m", "pip")
    for folder in ("src", "conf", "sweeps"):
        shutil.copytree(ROOT / folder, project / folder, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, project)
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, project)
        (requirement,) = tmp_path.glob("*.whl")
    else:
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
        for step in (("init",), ("add", "."), (*author, "commit", "-m", "test")):
            call("git", *step, cwd=project)
        requirement = f"git+{project.as_uri()}"
    call(*pip, "install", "--no-deps", "--no-build-isolation", "--target", site, requirement)
    shutil.rmtree(project)
    monkeypatch.setenv("PYTHONPATH", str(site))

    assert call(sys.executable, "-c", "import advua.config as c; print(c.CONF)").strip() == str(site / "advua/conf")
    assert "convnet,resnet18" in call(site / "bin" / "advua", "+sweeps=grid", "--cfg", "hydra", cwd=tmp_path)
    if source == "wheel":  # pip builds the same wheel from git
        assert "accuracy lost" in call(site / "bin" / "advua", "victims=1", cwd=tmp_path)
        assert list(tmp_path.glob("outputs/*/outcomes.csv"))
        assert list(tmp_path.glob("outputs/*/report.html"))
