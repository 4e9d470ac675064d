"""One logged run for each job."""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import wandb
from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger

from advua.core.checks import InputError, parse_epsilon
from advua.report.stored import leaves
from advua.study.result import Result

log = logging.getLogger(__name__)

_LONGEST_NAME = 120


def is_wandb(target: str) -> bool:
    return target == f"{__name__}.{wandb_logger.__name__}"


def wandb_logger(save_dir: Path, run_id: str, overrides: Sequence[str], **options: Any) -> WandbLogger:
    """Open or resume a W&B run: offline, and with no prompt, unless the user is logged in."""
    options.setdefault("id", os.environ.get("WANDB_RUN_ID", run_id))
    options.setdefault("name", os.environ.get("WANDB_NAME", " ".join(overrides)[:_LONGEST_NAME] or "defaults"))
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
    try:
        asked = options.pop("mode", None)
        # Setting up also makes W&B silent, before Lightning passes it an outdated argument.
        mode = wandb.setup(wandb.Settings(mode=asked) if asked else None).settings.mode
        if mode == "online" and not wandb.login(prompt=False, verify=False):
            mode = "offline"
        logger = WandbLogger(save_dir=save_dir, mode=mode, **options)
        run = logger.experiment
    except wandb.Error as error:
        raise InputError(
            f"W&B did not start ({error}). Set logger.mode=offline or logger=csv. If you deleted the run that this "
            "job would resume, remove the .started file from the progress folder of cache_dir."
        ) from error
    if mode == "online":
        log.info("W&B run: %s", run.url)
    return logger


def flat_config(job: Mapping[str, Any], epsilon: float) -> dict[str, Any]:
    """`unlearn` is the group's choice and `unlearn/rate` its setting; W&B reads a dot in a key as nesting."""
    config = job["config"]
    lists = {group: " ".join(config.get(group) or ()) for group in ("selectors", "attacks", "surrogates")}
    bounds = {"epsilon": epsilon, "training/epsilon": parse_epsilon(config["training"]["epsilon"])}  # to plot against
    return dict(leaves(config, "/")) | job["choices"] | lists | bounds


@contextmanager
def tracked(logger: Logger, job: Mapping[str, Any], epsilon: float) -> Iterator[None]:
    """Record the job's settings, and close its run; an open one would swallow the next job of a sweep."""
    if isinstance(logger, CSVLogger):
        _keep_earlier_metrics(logger)
    try:
        logger.log_hyperparams(flat_config(job, epsilon))
        yield
    except BaseException:
        with suppress(Exception):  # what stopped the job may have stopped W&B, whose error would hide it
            _close(logger, exit_code=1)
        raise
    _close(logger, exit_code=0)


def _keep_earlier_metrics(logger: CSVLogger) -> None:
    """A requeued job has the same folder, where Lightning would delete the curves so far."""
    if (path := Path(logger.log_dir) / "metrics.csv").exists():
        path.rename(next(free for n in count(1) if not (free := path.with_stem(f"metrics-{n}")).exists()))
    with warnings.catch_warnings(action="ignore"):  # that it will
        _ = logger.experiment


def _close(logger: Logger, exit_code: int) -> None:
    logger.finalize("failed" if exit_code else "success")
    if isinstance(logger, WandbLogger):
        logger.experiment.finish(exit_code)


def log_result(logger: Logger, result: Result) -> None:
    metrics = {"clean_accuracy": result.clean_accuracy, "robust_accuracy": result.robust_accuracy}
    for rate in result.rates.to_dict("records"):
        selector, attack = rate["selector"], rate["attack"]
        metrics[f"success/{selector}/{attack}"] = rate["success"]
        metrics[f"success_se/{selector}/{attack}"] = rate["success_se"]
        metrics[f"accuracy_drop/{selector}"] = rate["accuracy_drop"]
        metrics[f"success_clean/{selector}"] = rate["success_clean"]
        for name in {"robust_before", "robust_after", "drop_ratio"} & rate.keys():
            metrics[f"{name}/{selector}/{attack}"] = rate[name]
        metrics[f"floor_success/{attack}"] = rate["floor_success"]
        metrics["floor_accuracy_drop"] = rate["floor_accuracy_drop"]
        for name in {"noticed", "rows", "class_robust_before", "class_robust_after"} & rate.keys():
            metrics[f"{name}/{selector}"] = rate[name]
        if result.certified_accuracy is not None:
            metrics["certified_accuracy"] = result.certified_accuracy
            metrics["certified_before"] = rate["certified_before"]
            metrics[f"certified_after/{selector}"] = rate["certified_after"]
    metrics |= {f"success_any/{rate['attack']}": rate["success"] for rate in result.worst_case.to_dict("records")}
    if result.forgetting is not None:
        overall = result.forgetting_rates.iloc[0].drop(["kind", "defended"])
        metrics |= {f"forgetting/{name}": float(value) for name, value in overall.items()}
    if result.screening is not None:
        for rate in result.screening.query("chosen").to_dict("records"):
            metrics[f"{'false_alarms' if rate['honest'] else 'flagged'}/{rate['sender']}"] = rate["flagged"]
    logger.log_metrics(metrics)
    if isinstance(logger, WandbLogger):
        logger.experiment.summary.update(metrics)
        logger.log_table("rates", dataframe=result.rates)
        logger.log_table("outcomes", dataframe=result.outcomes)
        if "smallest" in result.outcomes:
            logger.log_table("curve", dataframe=result.curve)
        for name, table in {"forgetting": result.forgetting, "screening": result.screening}.items():
            if table is not None:
                logger.log_table(name, dataframe=table)
