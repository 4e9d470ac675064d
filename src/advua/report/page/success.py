"""The page's main section: success over budget, beside the accuracy lost, the floor and the paper."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from advua.report.page.drawing import GREY, MOST_FIGURES, MOST_LINES, legend, line, panels, styles, wrapped
from advua.report.page.parts import Plot, Section, Table, cells, changes, telling
from advua.report.page.rates import AXES

_LOST, _ROWS_IN_A_FIGURE = "Accuracy lost", 30
_CONTROLS = {"floor_success": "floor: no rows", "success_before": "before unlearning"}
_PAPER: dict[str, Any] = {"marker": "*", "markersize": 11, "markerfacecolor": "none", "linestyle": "none"}
_TEXT = (
    "The share of victims that an attack breaks after unlearning, and the clean accuracy that the request costs. "
    "Bars and ± are one standard error over the victims of one job. All requests share one sample of test rows, "
    "whose own error is not in the bars; raise accuracy_rows to judge losses under a point. The floor is what the "
    "unlearner does when asked to forget nothing. A star is the paper's figure, on its own, larger models."
)


def success_section(rates: pd.DataFrame, curves: pd.DataFrame, axis: str) -> Section:
    swept = rates.groupby("condition").x.nunique().max() > 1
    drawn = _over_axis(rates, AXES[axis]) if swept else _side_by_side(rates)
    plots = [Plot.of(f"success-{n}", *found) for n, found in enumerate(islice(drawn, MOST_FIGURES), 1)]
    plots += [Plot.of(f"fewest-rows-{n}", *found) for n, found in enumerate(islice(_fewest(curves), MOST_FIGURES), 1)]
    hint = "" if swept or len(curves) else " For success over budget, sweep budget or set smallest=true."
    return Section("Success", _TEXT + hint, plots, [_table(rates)])


def _over_axis(rates: pd.DataFrame, label: str) -> Iterator[tuple[str, Figure]]:
    """The conditions share one figure where there is one selector; otherwise each has its own."""
    if rates.selector.nunique() == 1 and 1 < rates.condition.nunique() <= MOST_LINES:
        yield f"Rows chosen by {rates.selector.iloc[0]}.", _lines(rates, "condition", label, styles(rates.condition))
    else:
        for condition, own in rates.groupby("condition", sort=False):
            yield str(condition), _lines(own, "selector", label, styles(rates.selector))


def _fewest(curves: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    for _, own in curves.groupby("job", sort=False) if len(curves) else ():
        caption = "Victims broken by at most so many rows, and the accuracy that their requests cost."
        figure = _lines(own.assign(x=own.budget), "selector", "Rows, at most", styles(curves.selector), per_attack=True)
        yield f"{caption} {own.which.iloc[0]}".strip(), figure


def _lines(rates: pd.DataFrame, by: str, x_label: str, looks: dict[str, Any], per_attack: bool = False) -> Figure:
    attacks = list(rates.attack.unique())
    figure, axes = panels([*map(str.upper, attacks), f"{_LOST}, {attacks[0].upper()}" if per_attack else _LOST])
    for panel, attack in zip(axes, attacks, strict=False):
        for name, own in rates[rates.attack == attack].groupby(by, sort=False):
            line(panel, own, "x", "success", str(name), **looks[str(name)])
            for (column, label), dashes in zip(_CONTROLS.items(), ("--", ":"), strict=True):
                if column in own and own[column].notna().any():
                    color = GREY if by == "selector" or not own[column].any() else looks[str(name)]["color"]
                    panel.plot(own.x, 100 * own[column], dashes, color=color, linewidth=1, label=label)
            if own.paper.notna().any():
                panel.plot(own.x, 100 * own.paper, color=looks[str(name)]["color"], label="the paper", **_PAPER)
        panel.set(ylim=(-3, 103), xlabel=x_label)
    for name, own in rates.groupby(by, sort=False):
        line(axes[-1], own[own.attack == own.attack.iloc[0]], "x", "accuracy_drop", str(name), **looks[str(name)])
    axes[0].set_ylabel("Victims broken (%)")
    axes[-1].set(xlabel=x_label, ylabel="Points")
    axes[-1].axhline(0, color=GREY, linewidth=0.5)
    legend(figure)
    return figure


def _side_by_side(rates: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    """With one budget there is no line to draw, so each job and selector has a row."""
    rates = rates.assign(row=rates.groupby(["job", "selector"], sort=False).ngroup())
    looks = styles(rates.selector)
    for _, part in rates.groupby(rates.row // _ROWS_IN_A_FIGURE):
        attacks, rows = list(part.attack.unique()), part.drop_duplicates("row")
        names = [wrapped(": ".join(filter(None, pair))) for pair in zip(rows.which, rows.selector, strict=True)]
        height = 1.1 + len(rows) * (0.14 + 0.13 * max(name.count("\n") + 1 for name in names))
        figure, axes = panels([*map(str.upper, attacks), _LOST], height, sharey=True)
        for panel, attack in zip(axes, attacks, strict=False):
            own = part[part.attack == attack]
            _dots(panel, own, "success", looks)
            for (column, label), mark in zip(_CONTROLS.items(), "|x", strict=True):
                if own[column].notna().any():
                    panel.plot(100 * own[column], own.row, mark, color=GREY, markersize=8, label=label)
            if own.paper.notna().any():
                panel.plot(100 * own.paper, own.row, color="black", label="the paper", **_PAPER)
            panel.set(xlim=(-4, 104), xlabel="Victims broken (%)")
        _dots(axes[-1], rows, "accuracy_drop", looks)
        axes[-1].set(xlabel="Points", ylim=(rows.row.max() + 0.5, rows.row.min() - 0.5))
        axes[-1].axvline(0, color=GREY, linewidth=0.5)
        axes[0].set_yticks(rows.row, names)
        legend(figure)
        yield f"At most {part.budget.max()} rows in each request.", figure


def _dots(panel: Any, rates: pd.DataFrame, column: str, looks: dict[str, Any]) -> None:
    for name, own in rates.groupby("selector", sort=False):
        errors = 100 * own[f"{column}_se"].fillna(0)
        panel.errorbar(100 * own[column], own.row, xerr=errors, linestyle="none", capsize=2, **looks[str(name)])


def _table(rates: pd.DataFrame) -> Table:
    """One row for each job and selector."""
    keys, rows = ["job", "selector"], rates.drop_duplicates(["job", "selector"])
    by_attack = rates.assign(cell=_compared(rates)).pivot(index=keys, columns="attack", values="cell")
    by_attack = by_attack.loc[pd.MultiIndex.from_frame(rows[keys])].fillna("")
    columns = {"Condition": rows.condition, "Selector": rows.selector, "Rows": rows.budget, "ε": rows.bound}
    columns |= {"Victims": rows.victims, _LOST: cells(rows, "accuracy_drop", 1)}  # early, so that it is always in view
    columns |= {name.upper(): by_attack[name].to_numpy() for name in rates.attack.unique()}
    columns |= {"δ = 0": cells(rows, "success_clean")}
    columns |= {"Rows sent": cells(rows, "rows", scale=1), "Noticed": cells(rows, "noticed")}
    for title, name in {"Certified": "certified", "Rest of class": "class_robust"}.items():
        columns[title] = changes(rows, name)
    caption = (
        "In %, and accuracy lost in points. δ = 0 is with no attack. "
        "A floor that equals the success before unlearning, 0 for hard victims, is left out."
    )
    shown, numbers = telling(pd.DataFrame(columns)), rates.drop(columns=["x", "bound", "aim", "which"])
    return Table("success", caption, numbers.dropna(axis=1, how="all"), shown, 1 + ("Condition" in shown))


def _compared(rates: pd.DataFrame) -> pd.Series:
    """Each success rate, with all that it should be compared with."""
    floor = cells(rates, "floor_success").where(rates.floor_success.notna(), "unknown")
    at_least = rates.paper_source.astype(str).str.contains("lower bound", na=False).map({True: "over ", False: ""})
    others = {
        "before": cells(rates, "success_before"),
        "floor": floor.where(rates.floor_success != rates.success_before.fillna(0), ""),
        "paper": at_least + cells(rates, "paper"),
    }
    cell = cells(rates, "success")
    for label, other in others.items():
        cell += (f"; {label} " + other).where(other != "", "")
    return cell
