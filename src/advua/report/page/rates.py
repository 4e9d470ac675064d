"""All rates of all jobs in one frame, which the page's parts draw on."""

from collections.abc import Sequence

import pandas as pd

from advua.report.page.conditions import Condition, place_of
from advua.report.page.folder import Record, Run
from advua.report.page.paper import paper_figure
from advua.report.table import selector_label, withstood_before

_TEXT = (
    "job",
    "condition",
    "selector",
    "attack",
    "paper_source",
    "dataset",
    "victim_kind",
    "norm",
    "bound",
    "aim",
    "which",
)
_ALWAYS = ["paper", "paper_se", "paper_before", "paper_source", "success_clean", "success_clean_se", "drop_ratio"]
_ALWAYS += ["rows", "noticed", "certified_before", "certified_after", "class_robust_before", "class_robust_after"]
AXES = {"budget": "Rows unlearned", "epsilon": "ε (× 255 under L∞)"}


def gather(conditions: Sequence[Condition], axis: str, part: str = "rates") -> pd.DataFrame:
    """One row for each job, selector and attack; with `part="curve"`, also for each of the curve's budgets."""
    varies = len({place_of(run, axis) for condition in conditions for run in condition.runs}) > 1
    rows = [
        {"job": run.name, "condition": condition.label, "dataset": run.summary["choices"]["dataset"]}
        | {"budget": run.config["budget"], "epsilon": place_of(run, "epsilon"), "norm": run.config.get("norm", "linf")}
        | {"victim_kind": run.config["victim_kind"], **rate, "selector": selector_label(rate["selector"])}
        | {"bound": _bound(run), "aim": _aim(run.config), "which": which(condition, run, axis if varies else None)}
        | ({"success_before": None} if withstood_before(run.summary) else {})
        | (paper_figure(run, rate["selector"], rate["attack"]) if part == "rates" else {})
        for condition in conditions
        for run in condition.runs
        for rate in run.summary.get(part, [])
    ]
    frame = pd.DataFrame(rows)
    frame = frame.reindex(columns=list(dict.fromkeys([*frame, *_ALWAYS])))
    frame = frame.astype({name: float for name in frame.select_dtypes(exclude="number") if name not in _TEXT})
    return frame.assign(x=frame.get(axis))


def which(condition: Condition, run: Run, axis: str | None) -> str:
    """All that sets this job apart."""
    return ", ".join(filter(None, [condition.label, axis and f"{axis}={run.config[axis]}"]))


def _bound(run: Run) -> str:
    return f"{place_of(run, 'epsilon'):.3g}" + (" in L2" if run.config.get("norm") == "l2" else "/255")


def _aim(config: Record) -> str:
    """What else the attacker had to do, or do without."""
    demands = {
        "target": f"as class {config.get('target')}",
        "max_accuracy_drop": "unnoticed",
        "shared": "with one request for all",
        "surrogates": f"from the surrogate {' and '.join(config.get('surrogates', ()))}",
    }
    return ", ".join(
        text for name, text in demands.items() if config.get(name) not in (None, {}) and config[name] is not False
    )
