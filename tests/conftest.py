import json
import os
import signal
import struct
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from hydra import compose, initialize_config_dir
from hypothesis import settings
from lightning import Callback
from wandb.proto.wandb_internal_pb2 import Record

import advua
from advua.attempt import Attempt
from advua.config import CONF
from advua.core.classifier import Classifier
from advua.core.protocols import SearchTask, Service
from advua.core.threat import Threat
from advua.data import digits
from advua.job import Job
from advua.models.convnet import convnet
from advua.training import checkpoints
from advua.unlearning.first_order import FirstOrder

ROOT = Path(__file__).parents[1]
RATE = FirstOrder(1e-2)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test sees the user's data, models or W&B account."""
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    for name in ("ADVUA_DATA", "ADVUA_CACHE", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR", "NETRC"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_X_DISABLE_STATS", "true")
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data():
    return digits.load()


@pytest.fixture(scope="session")
def trained_weights(data):
    """In float64, so that other processors and thread counts train the same network."""
    torch.manual_seed(0)
    network = convnet(data.shape, data.classes, width=8, dropout=0.1).double()
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(6):
        for rows in torch.randperm(len(data.train)).split(64):
            optimizer.zero_grad()
            F.cross_entropy(network(data.train[rows].x.double()), data.train.y[rows]).backward()
            optimizer.step()
    return network.float().state_dict()


@pytest.fixture
def network(data, trained_weights):
    """A trained network with BatchNorm and dropout, left in train mode as users leave theirs."""
    network = convnet(data.shape, data.classes, width=8, dropout=0.1)
    network.load_state_dict(trained_weights)
    return network


@pytest.fixture
def model(network, data):
    return Classifier.copy_of(network, data.test[:2].x)


@pytest.fixture
def audit(network, data):
    def audit(model=network, **changes):
        arguments = {"train": (data.train.x, data.train.y), "test": (data.test.x, data.test.y), "unlearn": RATE}
        arguments |= {"budget": 20, "pool": 0.3, "victims": 6, "attacks": ["pgd"], "progress": False}
        return advua.audit(model, **arguments | changes)

    return audit


def rows_of(outcome):
    return torch.tensor([int(row) for row in outcome.forgotten.split()], dtype=torch.long)


@pytest.fixture
def make_task(model, data):
    def make(victim=0, budget=20, rate=1e-4, pool=None, train=None):
        service = Service(model, train or data.train, FirstOrder(rate))
        pool = torch.arange(0, len(service.train), 3) if pool is None else pool
        return SearchTask(service, data.test[[victim]], pool, budget, Threat(8 / 255), torch.Generator().manual_seed(0))

    return make


@pytest.fixture
def configure():
    def configure(*overrides, **options):
        with initialize_config_dir(str(CONF), version_base="1.3"):
            return compose("config", list(overrides), **options)

    return configure


@pytest.fixture
def make_job(configure):
    return lambda *overrides: Job(configure(*overrides))


def attempted(job, folder):
    """The summary of one go at the job. Unlike a command, it leaves its progress in place."""
    return Attempt(job, folder, defaultdict(str), []).run()


@pytest.fixture
def start(tmp_path):
    """Start the users' command in an empty folder, as a process group that ends with the test."""
    started = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would pass on ignoring it

    def start(*arguments, **environment):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command, environment = [sys.executable, ROOT / "run.py", *arguments], os.environ | environment
        started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, process_group=0, **streams))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def finish(process):
    """Also waits for any process that it left behind, as those hold its output open."""
    stdout, stderr = process.communicate(timeout=300)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


@pytest.fixture
def run(start):
    return lambda *arguments, **environment: finish(start(*arguments, **environment))


def wait_until(condition, process=None):
    deadline = time.monotonic() + 200
    while not condition():
        assert not process or process.poll() is None, finish(process).stderr
        assert time.monotonic() < deadline
        time.sleep(0.02)


def kept(pattern):
    """The files of unfinished work in the tests' cache."""
    return sorted(Path(os.environ["ADVUA_CACHE"]).glob(f"progress/**/{pattern}"))


def steps_kept(title):
    return sum(file.read_text().count(f'"title": "{title}"') for file in kept("*.jsonl"))


def results(folder):
    return json.loads((folder / "summary.json").read_text()), pd.read_csv(folder / "outcomes.csv")


def wandb_records(folder):
    """Read an offline run: a 7-byte header, then LevelDB log records in 32 KiB blocks."""
    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    content, place, parts = path.read_bytes(), 7, b""
    while place + 7 <= len(content):
        if (left := -place % 32768) < 7:
            place += left
        _, length, kind = struct.unpack_from("<IHB", content, place)
        parts += content[place + 7 : place + 7 + length]
        place += 7 + length
        if kind in (1, 4):  # a whole record, or its last part
            yield Record.FromString(parts)
            parts = b""


def wandb_run(folder):
    return next(record.run for record in wandb_records(folder) if record.HasField("run"))


def assert_one_message(done, *words):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    assert done.stderr.count("Error") == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.fixture
def save_archive():
    """Write a small noise archive into $ADVUA_DATA, with any arrays replaced."""

    def save(name="cifar10", **changes):
        random = np.random.default_rng(0)
        arrays = {}
        for split, rows in (("train", 60), ("test", 40)):
            arrays[f"{split}_x"] = random.integers(256, size=(rows, 32, 32, 3), dtype=np.uint8)
            arrays[f"{split}_y"] = np.arange(rows) % 10
        path = Path(os.environ["ADVUA_DATA"]) / f"{name}.npz"
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **{key: value for key, value in (arrays | changes).items() if value is not None})
        return path

    return save


class Stop(Callback):
    """Ends a fit before this batch of its third epoch."""

    def __init__(self, batch=4):
        self.batch = batch

    def on_train_batch_start(self, trainer, module, batch, index):
        if (trainer.current_epoch, index) == (2, self.batch):
            raise InterruptedError


@pytest.fixture
def every_step(monkeypatch):
    """Save a checkpoint whenever one can be."""
    for name in ("_LEAST_SECONDS", "_USUAL_SECONDS", "_WORK_PER_SAVE"):
        monkeypatch.setattr(checkpoints, name, 0)
