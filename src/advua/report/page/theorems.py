"""The section on one theorem."""

import pandas as pd

from advua.report.page.drawing import GREY, legend, line, panels, wrapped
from advua.report.page.folder import Record
from advua.report.page.parts import Plot, Section, Table


def theorem_section(record: Record, name: str) -> Section:
    table, x = pd.DataFrame(record["rows"]), record["x"]
    drawn = (
        table[table.drawn]
        .astype({"simulated": float, "simulated_se": float, "bound": float})
        .sort_values(x, kind="stable")
    )
    cases = list(table.case.unique())
    figure, axes = panels([wrapped(case) for case in cases], sharey=True)
    for panel, case in zip(axes, cases, strict=True):
        own = drawn[drawn.case == case]
        panel.plot(own[x], own.exact, color=GREY, label="closed form")
        if own.simulated.notna().any():
            line(
                panel, own, x, "simulated", "simulated", 1, color="#0072b2", marker="o", markersize=4, linestyle="none"
            )
        if own.bound.notna().any():
            panel.plot(own[x], own.bound, "--", color="#d55e00", label="the theorem's bound")
        panel.set(xlabel=x, xscale="log")
    axes[0].set(ylabel=record["y"], yscale="log" if drawn.exact.max() < 0.5 else "linear")
    for scale in (part for panel in axes for part in (panel.xaxis, panel.yaxis)):
        scale.set_major_formatter("{x:g}")  # a logarithmic axis would write its numbers as maths
        scale.set_minor_formatter("")
    legend(figure)
    numbers = table.drop(columns="drawn").dropna(axis=1, how="all")
    shown = numbers[table.drawn].map(
        lambda cell: "" if pd.isna(cell) else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    )
    tables = [Table(name, "The figure's values; the CSV file holds every setting.", numbers, shown, 1)]
    return Section(f"Theorem {record['theorem']}", record["finding"], [Plot.of(name, record["note"], figure)], tables)
