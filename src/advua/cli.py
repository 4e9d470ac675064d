"""The `advua` command."""

import os
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from advua.config import CONF, read_settings
from advua.core.checks import InputError
from advua.report.table import closing_table
from advua.sweep import FAILURE, record_failure
lazy from advua.job import Job  # loads torch, so only after the quick checks

_GROUPS = ("dataset", "recipe", "model", "training", "unlearn", "defense")


@hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")
def run_job(config: DictConfig) -> None:
    launch = HydraConfig.get()
    folder, overrides = Path(launch.runtime.output_dir), list(launch.overrides.task)
    try:
        read_settings(config)
        summary = Job(config).run(folder, {group: launch.runtime.choices[group] for group in _GROUPS}, overrides)
    except InputError as error:
        if launch.mode != RunMode.MULTIRUN:
            sys.exit(f"Error: {error}")  # Hydra would put its own line before an exception
        record_failure(folder, config.started, overrides, error)  # the other jobs go on; the sweep reports it
    else:
        (folder / FAILURE).unlink(missing_ok=True)
        print(f"\n{closing_table([summary])}\nResults: {folder}", flush=True)


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then hands errors to us, and prints no traceback itself
    sys.path.append(os.getcwd())  # where model._target_ and unlearn.function may be
    try:
        run_job()
    except (HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {str(error).partition('Config search path:')[0].strip()}")
    except OSError as error:
        sys.exit(f"Error: {error}. Results go to hydra.run.dir, or hydra.sweep.dir with -m; make it a writable folder.")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished jobs and trained models are kept.")
