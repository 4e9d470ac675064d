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
    names = full_names(conditions, axis)
    rows = [
        {"job": run.name, "condition": condition.label, "dataset": run.summary["choices"]["dataset"]}
        | {"budget": run.config["budget"], "epsilon": place_of(run, "epsilon"), "norm": run.config.get("norm", "linf")}
        | {"victim_kind": run.config["victim_kind"], **rate, "selector": selector_label(rate["selector"])}
        | {"bound": _bound(run), "aim": _aim(run.config), "which": names[run]}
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


def full_names(conditions: Sequence[Condition], axis: str) -> dict[Run, str]:
    """All that sets each job apart."""
    varies = len({place_of(run, axis) for condition in conditions for run in condition.runs}) > 1
    return {
        run: ", ".join(filter(None, [condition.label, f"{axis}={run.config[axis]}" * varies]))
        for condition in conditions
        for run in condition.runs
    }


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
