"""The section on robust accuracy over the whole test set (Fig. 1)."""

import pandas as pd

from advua.report.page.drawing import MOST_FIGURES, MOST_LINES, legend, line, panels, styles
from advua.report.page.parts import Plot, Section, Table, cells, telling
from advua.report.page.rates import AXES

_TEXT = (
    "The drop ratio (Eq. 27) is the share of the robust accuracy that a request takes away. Its error is over the "
    "requests of one job. Where no row was robust to begin with it has no value, and where few were it is noisy."
)


def whole_test_section(rates: pd.DataFrame, axis: str) -> Section:
    rates = rates.assign(line=(rates.condition + ": " + rates.selector).str.removeprefix(": "))
    swept = rates[rates.groupby("line").x.transform("nunique") > 1]  # for single points the table is enough
    plots, parts = [], swept.groupby(swept.groupby("line", sort=False).ngroup() // MOST_LINES)
    for number, (_, part) in zip(range(1, MOST_FIGURES + 1), parts, strict=False):
        attacks, looks = list(part.attack.unique()), styles(part.line)
        figure, axes = panels([*map(str.upper, attacks), "Accuracy lost"])
        for (attack, name), own in part.groupby(["attack", "line"], sort=False):
            line(axes[attacks.index(attack)], own, "x", "drop_ratio", str(name), **looks[name])
        for name, own in part.drop_duplicates(["job", "line"]).groupby("line", sort=False):
            line(axes[-1], own, "x", "accuracy_drop", str(name), **looks[name])
        for panel in axes:
            panel.set_xlabel(AXES[axis])
        axes[0].set_ylabel("Drop ratio (%)")
        axes[-1].set_ylabel("Points")
        legend(figure)
        plots.append(Plot.of(f"drop-ratio-{number}", "", figure))
    names = {"Condition": rates.condition, "Selector": rates.selector, "Attack": rates.attack.str.upper()}
    shown = telling(
        pd.DataFrame(
            names
            | {"Rows": rates.budget, "ε": rates.bound, "Requests": rates.requests.astype(int)}
            | {"Robust before": cells(rates, "robust_before", 2), "Robust after": cells(rates, "robust_after", 2)}
            | {"Drop ratio": cells(rates, "drop_ratio", 1), "Accuracy lost": cells(rates, "accuracy_drop", 1)}
        )
    )
    numbers = rates.filter(regex="^(job|condition|selector|attack|budget|epsilon|requests|robust_|drop_|accuracy_drop)")
    table = Table("drop-ratio", "In %, and accuracy lost in points.", numbers, shown, len(names.keys() & {*shown}))
    return Section("Robust accuracy of the whole test set", _TEXT, plots, [table])
