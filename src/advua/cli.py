"""The `advua` command."""

import os
import sys

import hydra
from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException
lazy from submitit.core.utils import FailedJobError, UncompletedJobError

from advua.config import CONF
from advua.launch import run_job
from advua.report.page.command import report
from advua.sweep import SweepCallback


def main() -> None:
    if sys.argv[1:2] == ["report"]:
        return report(sys.argv[2:])
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then hands errors to us, and prints no traceback itself
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # else DDP advises against a setting that resuming needs
    sys.path.append(os.getcwd())  # where model._target_ and unlearn.function may be
    try:
        hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")(run_job)()
    except (HydraException, OmegaConfBaseException) as error:
        sys.exit(f"Error: {str(error).partition('Config search path:')[0].strip()}")
    except ValueError as error:
        if "Config group override" not in str(error):
            raise
        sys.exit(f"Error: {error}. For none of a group, write an empty list, as in 'surrogates=[]'.")
    except OSError as error:
        sys.exit(f"Error: {error}. hydra.run.dir, or hydra.sweep.dir with -m, must be a writable folder with room.")
    except KeyboardInterrupt:
        queued = SweepCallback.running and SweepCallback.running.queue and SweepCallback.running.queue.submitted
        slurm = " SLURM's jobs go on; stop them with scancel." if queued else ""
        sys.exit(f"Interrupted.{slurm} Run the same command to go on from here.")
    except SystemExit:  # first, so that an ordinary exit does not load submitit
        raise
    except (FailedJobError, UncompletedJobError) as error:
        assert SweepCallback.running
        SweepCallback.running.on_lost_job(error)
