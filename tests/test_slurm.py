"""A real SLURM of one node, on the loopback interface and in a folder of its own. Run by `make test-slurm`."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from conftest import assert_one_message, finish, kept, results, steps_kept, wait_until

pytestmark = pytest.mark.slurm

CONF = """
ClusterName=advua
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
KillWait=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=test Nodes=ALL Default=YES
"""
GATE = """
import os, time

def unlearn(model, request):
    while not os.path.exists("open"):
        time.sleep(0.1)
    return model
"""
SMALL = ("-m", "hydra/launcher=slurm", "hydra.sweep.dir=out", "attacks=[pgd]", "hydra.launcher.partition=test")


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    with ExitStack() as stack:
        patch, home = stack.enter_context(pytest.MonkeyPatch.context()), Path(tempfile.mkdtemp())
        stack.callback(shutil.rmtree, home)
        patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
        if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
            pytest.fail("Install SLURM first. On Debian: apt install slurmctld slurmd slurm-client munge")
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
            patch.delenv(name)
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        patch.setenv("OMP_NUM_THREADS", "1")
        host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
        (home / "slurm.conf").write_text(CONF.format(host=host, ports=ports, user=getpass.getuser(), home=home))
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n")
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)

        def serve(*command):
            daemon = stack.enter_context(subprocess.Popen(command))
            stack.callback(daemon.terminate)

        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
        serve("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        wait_until((home / "munge.socket").exists)
        serve("slurmctld", "-D")
        serve("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%T") == ["idle"])
        yield
        slurm("scancel", "--partition=test")
        wait_until(lambda: not slurm("squeue", "--noheader"))


def test_a_sweep_trains_once_and_lists_the_job_that_was_killed(run, tmp_path):
    (tmp_path / "fragile.py").write_text(
        "import os\ndef unlearn(model, request):\n    return os._exit(9) if len(request.rows) == 1 else model"
    )
    own = ("unlearn=custom", "unlearn.function=fragile.unlearn", "selectors=[knn]", "victims=2")
    done = run(*SMALL, *own, "budget=1,2,3", "hydra.launcher.array_parallelism=2")

    assert_one_message(done, "budget=1", "ended without a result")
    summaries = [results(tmp_path / "out" / job)[0] for job in "12"]
    assert [summary["config"]["budget"] for summary in summaries] == [2, 3]
    assert summaries[0]["config"]["group"] == summaries[1]["config"]["group"]
    assert sum(path.read_text().count("Using the cached model") for path in tmp_path.glob("out/?/advua.log")) == 2
    assert "accuracy lost" in done.stdout


def test_a_two_task_job_goes_on_after_the_time_limit_and_after_preemption(start, run, tmp_path):
    settings = ("model=convnet", "model.width=4", "trainer.max_epochs=16", "trainer.devices=2", "victims=6")
    settings += ("selectors=[influence]", "attacks=[pgd]", "pool=0.1")
    settings += ("unlearn=custom", "unlearn.function=gate.unlearn")
    (tmp_path / "gate.py").write_text(GATE)
    sweep = start(*SMALL, *settings)

    wait_until(lambda: kept("[!.]*.ckpt"), sweep)
    (job,) = slurm("squeue", "--noheader", "--format=%i")
    slurm("scancel", "--signal=USR2", job)  # what SLURM sends before the time limit
    wait_until(lambda: steps_kept("Search") == 6, sweep)
    slurm("scontrol", "requeue", job)
    wait_until(lambda: slurm("squeue", "--noheader", "--format=%T") == ["PENDING"], sweep)
    (tmp_path / "open").touch()
    done = finish(sweep)

    assert done.returncode == 0, done.stderr
    assert "Restarts=2" in slurm("scontrol", "show", "job", job)
    assert "Going on with training after step" in (tmp_path / "out/0/advua.log").read_text()
    summary, outcomes = results(tmp_path / "out/0")
    assert summary["hardware"]["ranks"] == 2
    assert summary["resumed"]["steps"] == 1 + 6
    assert len({path.name.rpartition("-")[2] for path in tmp_path.glob("out/0/wandb/offline-run-*")}) == 1
    assert not kept("*")
    assert not (tmp_path / "out/0/failure.json").exists()
    undisturbed = run(*settings, "hydra.run.dir=here", "cache_dir=other")
    assert undisturbed.returncode == 0, undisturbed.stderr
    pd.testing.assert_frame_equal(outcomes, results(tmp_path / "here")[1])


def test_what_slurm_refuses_is_one_message(run):
    done = run(*SMALL, "hydra.launcher.partition=missing")
    assert done.returncode == 1
    assert all(words in done.stderr for words in ("SLURM refused the jobs", "invalid partition"))
    assert "Traceback" not in done.stderr
