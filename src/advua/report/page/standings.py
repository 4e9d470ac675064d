"""One row for each job: its strongest attacker, beside what it does for honest requests."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from advua.report.page.conditions import Condition, settings_of
from advua.report.page.folder import Record, Run
from advua.report.page.rates import full_names
from advua.report.table import selector_label, unlearner_label

_ATTACK = ("victims", "success", "success_se", "accuracy_drop", "accuracy_drop_se", "floor_success")
_HONEST = ("forgetting", "forgetting_se", "accuracy_drop", "accuracy_drop_se", "seconds", "retraining_seconds")


def named_runs(conditions: Sequence[Condition], axis: str) -> list[tuple[str, Run]]:
    return [(name or unlearner_label(run.summary), run) for run, name in full_names(conditions, axis).items()]


def standings(runs: Sequence[tuple[str, Run]]) -> pd.DataFrame:
    """`undefended` is the success in the job that differs only in having no defence."""
    rows = [{"job": run.name, "condition": name} | _standing(run) for name, run in runs]
    bare = {_apart_from_defense(run): row for (_, run), row in zip(runs, rows, strict=True) if _bare(run)}
    for (_, run), row in zip(runs, rows, strict=True):
        twin = {} if _bare(run) else bare.get(_apart_from_defense(run), {})
        row |= {"undefended": twin.get("success"), "undefended_accuracy_drop": twin.get("accuracy_drop")}
    return numeric(pd.DataFrame(rows))


def listed(runs: Sequence[tuple[str, Run]], part: str) -> pd.DataFrame:
    """The rows of that part of each summary."""
    rows = [{"job": run.name, "condition": name} | row for name, run in runs for row in run.summary.get(part, [])]
    return numeric(pd.DataFrame(rows))


def numeric(frame: pd.DataFrame) -> pd.DataFrame:
    """JSON's null leaves a column of objects."""
    return frame.astype(dict.fromkeys(frame.columns[frame.isna().all()], float))


def _standing(run: Run) -> dict[str, Any]:
    summary, choices = run.summary, run.summary["choices"]
    best = max(summary["rates"], key=lambda rate: rate["success"])
    anyone = {rate["attack"]: rate for rate in summary.get("worst_case", [])}.get(best["attack"], {})
    overall = [rate for rate in summary.get("forgetting", []) if rate["kind"] == "all"]
    served: Record = max(overall, key=lambda rate: rate["defended"], default={})
    unguarded: Record = next((rate for rate in overall if rate is not served), {})
    return (
        {name: choices[name] for name in ("dataset", "unlearn", "defense")}
        | {"attacker": f"{selector_label(best['selector'])}, {best['attack'].upper()}"}
        | {"met_adaptive": any(rate["selector"] == "adaptive" for rate in summary["rates"])}
        | {name: best[name] for name in _ATTACK}
        | {"any": anyone.get("success"), "any_se": anyone.get("success_se")}
        | {f"honest_{name}": served.get(name) for name in _HONEST}
        | {"bare_forgetting": unguarded.get("forgetting"), "bare_forgetting_se": unguarded.get("forgetting_se")}
    )


def _bare(run: Run) -> bool:
    return bool(run.summary["choices"]["defense"] == "none")


def _apart_from_defense(run: Run) -> frozenset[tuple[str, str]]:
    return frozenset(item for item in settings_of(run).items() if item[0].partition(".")[0] != "defense")
