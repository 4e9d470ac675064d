"""What the page says of extraction jobs."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from advua.report.page.conditions import settings_of, telling_settings
from advua.report.page.drawing import MOST_FIGURES, MOST_LINES, legend, line, panels, styles
from advua.report.page.folder import Record, Run
from advua.report.page.gallery import class_name
from advua.report.page.parts import Plot, Section, Table, cells, telling, with_error
from advua.report.theft_table import target_name

_NAMING = ["dataset", "target", "answers", "method", "condition"]
_SHOWN = ["dataset", "target", "answers", "extraction"]  # a condition names only what these leave open
_FIGURES = {"accuracy": "accuracy", "fidelity": "fidelity", "uniform_fidelity": "uniform fidelity"}
_USES = {
    "transfer_success": "transfer",
    "direct_success": "direct",
    "noise_success": "noise",
    "inversion_match": "inversion",
}
_NEAR = 0.05  # a network counts as one of the lecture's if its size is within this share


def gather_thefts(runs: Sequence[Run]) -> pd.DataFrame:
    """One row for each job and method. Jobs that differ only in their queries share a condition."""
    named, settings, seen = [], [], Counter[object]()
    for run in runs:
        choices, first = run.summary["choices"], run.summary["rates"][0]
        named.append({"dataset": choices["dataset"], "target": target_name(run.summary), "answers": first["answers"]})
        own = {key: value for key, value in settings_of(run).items() if not key.startswith("queries")} | named[-1]
        seen[job := (*own.items(), first["allowed"])] += 1
        settings.append(own | {"repeat": str(seen[job])})
    keys = telling_settings([dict(own) for own in dict.fromkeys(tuple(own.items()) for own in settings)], _SHOWN)
    rows = []
    for run, names, own in zip(runs, named, settings, strict=True):
        alike = [other for other in settings if all(other[key] == own[key] for key in _SHOWN)]
        differing = [key for key in keys if len({other.get(key) for other in alike}) > 1]
        condition = ", ".join(f"{key}={own.get(key, '-')}" for key in differing)
        for place, rate in enumerate(run.summary["rates"]):
            facts = {"condition": condition, "weights": run.summary["model"]["weights"], "baseline": place > 0}
            rows.append(rate | names | facts)
    return pd.DataFrame(rows)


def stealing_sections(rates: pd.DataFrame) -> list[Section]:
    numbers = rates.assign(published=[_published(rate) for rate in rates.itertuples()]).drop(columns="baseline")
    varying = [name for name in _NAMING if name == "method" or numbers[name].nunique() > 1]
    common = _title(numbers.iloc[0], [name for name in _NAMING if name not in varying])
    names = numbers[varying].assign(queries=[f"{count:,.0f}" for count in numbers.queries])
    copies = names.assign(**{title: cells(numbers, name, 2) for name, title in _FIGURES.items()})
    copies["logit error"] = ["" if pd.isna(error) else f"{error:.2g}" for error in numbers.logit_error]
    copies["target's accuracy"] = cells(numbers[["target_accuracy"]], "target_accuracy", 2)
    copies["lost by unlearning"] = cells(numbers, "accuracy_drop", 2) if "accuracy_drop" in numbers else ""
    copies["published"] = numbers.published
    uses = names.assign(**{title: cells(numbers[[name]], name, 1) for name, title in _USES.items()})
    caption = (
        "In percent, ± the standard error over trials. Fidelity is agreement with the original model on the test rows. "
        "Published figures are Table 2's and the lecture's, on their own models."
    )
    text = (
        "Of the test rows that the target gets right, the share that it gets wrong under PGD-20 made on the copy "
        "(transfer), made on the target (direct), and under noise of the same size. Inversion is the share of the "
        "classes whose picture is most like their own mean row."
    )
    labels = len(varying)
    return [
        Section(
            "Model stealing", common, _curves(rates), [Table("stealing", caption, numbers, telling(copies), labels)]
        ),
        Section(
            "What the copy is good for",
            text,
            tables=[Table("uses", "In percent.", numbers[[*_NAMING, "queries", *_USES]], telling(uses), labels)],
        ),
    ]


def theft_finding(rates: pd.DataFrame) -> tuple[str, str]:
    """Of the best copies, the one from the fewest queries."""
    own = rates[~rates.baseline]
    top: Any = own.sort_values(["fidelity", "queries"], ascending=[False, True], kind="stable").iloc[0]
    sentence = (
        f"On {top.dataset}, {top.method} makes a copy that agrees with the model on "
        f"{with_error(top.fidelity, top.fidelity_se, 1)}% of the test rows, from {top.queries:,.0f} queries answered "
        f"with {top.answers}; it is {with_error(top.accuracy, digits=1)}% accurate, and the model "
        f"{with_error(top.target_accuracy, digits=1)}%."
    )
    best = f"This is the highest fidelity among {len(own)} jobs. " * (len(own) > 1)
    return sentence, best + "See Jobs, below, for what was not recovered." * bool(top.missed)


def inversions(runs: Sequence[Run], rates: pd.DataFrame) -> list[Record]:
    """Of each condition, the job with the most queries."""
    own = rates[~rates.baseline].assign(job=range(len(runs))).sort_values("allowed", kind="stable")
    chosen: Any = own.drop_duplicates(_NAMING, keep="last").sort_index().itertuples()
    return [
        {
            "title": f"{_title(rate, _NAMING)}, {rate.queries:,.0f} queries",
            "pictures": [p | {"label": class_name(runs[rate.job].summary["classes"], p["label"])} for p in pictures],
        }
        for rate in chosen
        if (pictures := runs[rate.job].summary["pictures"])
    ][:MOST_FIGURES]


def _curves(rates: pd.DataFrame) -> list[Plot]:
    plots: list[Plot] = []
    for (dataset, target), own in rates.groupby(["dataset", "target"], sort=False):
        lines = [rows for _, rows in own.groupby(_NAMING, sort=False) if len(rows) > 1][:MOST_LINES]
        if not lines or len(plots) == MOST_FIGURES:
            continue
        figure, axes = panels([f"{title} (%)" for title in _FIGURES.values()])
        varying = [name for name in _NAMING if name == "method" or pd.concat(lines)[name].nunique() > 1]
        for rows, style in zip(lines, styles(range(len(lines))).values(), strict=True):
            for panel, name in zip(axes, _FIGURES, strict=True):
                line(panel, rows.sort_values("allowed"), "allowed", name, _title(rows.iloc[0], varying), **style)
        budgets = sorted({*pd.concat(lines).allowed})
        for panel in axes:
            panel.set(xlabel="queries allowed", xscale="log" if budgets[-1] > 5 * budgets[0] else "linear")
            panel.set_xticks(ticks := budgets[:: -(-len(budgets) // 5)], [f"{tick:,}" for tick in ticks])
            panel.minorticks_off()
        legend(figure)
        plots.append(Plot.of(f"stealing-{len(plots) + 1}", f"{dataset}, {target}.", figure))
    return plots


def _title(rate: Any, names: Sequence[str]) -> str:
    return ", ".join(filter(None, (getattr(rate, name) for name in names)))


def _published(rate: Any) -> str:
    figures = _figures()
    same = (figures.dataset == rate.dataset) & (figures.allowed == rate.allowed)
    sized = (figures.weights / rate.weights - 1).abs() < _NEAR
    return "".join(figures.published[(figures.method == rate.method) & (same | sized)])


@cache
def _figures() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_suffix(".csv"))
