"""The command line's own data and models."""

import copy

from hydra import compose, initialize_config_dir

from advua.config import CONF
from advua.core.classifier import Classifier
from advua.job import Job


def make_job(*overrides: str) -> Job:
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return Job(compose("config", list(overrides)))


def fitted_job(*overrides: str) -> Job:
    """Train the job's model, or take it from the cache."""
    job = make_job(*overrides)
    job.train()
    return job


def device_of(job: Job) -> str:
    return job.fit.options["accelerator"]


def model_of(job: Job) -> Classifier:
    """The job's network as a study gets it."""
    return job.study.checked_copy(copy.deepcopy(job.fit.module.network).to(device_of(job)))
