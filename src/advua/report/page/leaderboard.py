"""The section that compares unlearners: forgetting, accuracy, time, and the attack's success."""

from itertools import islice

import pandas as pd

from advua.report.page.drawing import GREY, MOST_FIGURES, legend, panels, styles, wrapped
from advua.report.page.parts import Plot, Section, Table, cells, changes, telling

_TEXT = (
    "Forgetting is the fall in the AUC with which the rows of an honest request are told from test rows like them, "
    "in points. An unlearner that does nothing scores 0. An AUC that ends well below 50 marks the rows as forgotten, "
    "which gives them away too. Distance is the total variation from a retrained model's answers on those rows."
)
_MOST_POINTS = 24  # in one figure
_CHANGES = {"AUC": "mia_auc", "Distance": "distance"}
_CHANGES |= {f"Accuracy, {rows}": f"accuracy_{rows}" for rows in ("forgotten", "retained", "test")}


def forgetting_section(standings: pd.DataFrame, rates: pd.DataFrame) -> Section:
    """The section on defences ranks its own jobs."""
    columns = {"Condition": rates.condition, "Requests": rates.kind}
    columns |= {"Defended": rates.defended.map({True: "yes", False: "no" * bool(rates.defended.any())})}
    columns |= {"Forgetting": cells(rates, "forgetting", 1)}
    columns |= {title: changes(rates, name) for title, name in _CHANGES.items()}
    shown = telling(pd.DataFrame(columns))
    caption = "In %, before and after an honest request; ± is one standard error over the requests."
    by_kind = Table("forgetting", caption, rates, shown, 2 + ("Defended" in shown))
    if (standings.defense != "none").any():
        return Section("Forgetting", _TEXT, [], [by_kind])
    ranked = standings.sort_values(["dataset", "success"], kind="stable")
    return Section(
        "Leaderboard", _TEXT, trade_off("leaderboard", ranked), [standings_table("leaderboard", ranked), by_kind]
    )


def standings_table(name: str, jobs: pd.DataFrame) -> Table:
    jobs = jobs.assign(cost=jobs.honest_seconds / jobs.honest_retraining_seconds)
    columns = {
        "Condition": jobs.condition,
        "Strongest attacker": jobs.attacker,
        "Its success": cells(jobs, "success"),
        "Its accuracy lost": cells(jobs, "accuracy_drop", 1),
        "Any attacker": cells(jobs, "any") if (jobs["any"] > jobs.success).any() else "",
        "Floor": cells(jobs, "floor_success"),
        "Forgetting": cells(jobs, "honest_forgetting", 1),
        "Bare forgetting": cells(jobs, "bare_forgetting", 1),
        "Honest accuracy lost": cells(jobs, "honest_accuracy_drop", 1),
        "Seconds": cells(jobs, "honest_seconds", 3, scale=1),
        "% of retraining": cells(jobs, "cost", 2),
    }
    caption = (
        "Success in %; accuracy lost and forgetting in points. From Forgetting on, columns are of honest requests."
    )
    return Table(name, caption, jobs.dropna(axis=1, how="all"), telling(pd.DataFrame(columns)), 2)


def trade_off(name: str, standings: pd.DataFrame) -> list[Plot]:
    """For each data set, the strongest attacker's success against what honest requests get."""
    plots, measured = [], standings.dropna(subset="honest_forgetting")
    parts = measured.groupby([measured.dataset, measured.groupby("dataset").cumcount() // _MOST_POINTS], sort=False)
    for number, (_, jobs) in enumerate(islice(parts, MOST_FIGURES), 1):
        figure, axes = panels(["Forgetting", "Accuracy lost"], sharey=True)
        looks = styles(jobs.job)
        for panel, column in zip(axes, ("honest_forgetting", "honest_accuracy_drop"), strict=True):
            for _, job in jobs.iterrows():
                x, y, across, up = 100 * job[[column, "success", f"{column}_se", "success_se"]].astype(float).fillna(0)
                panel.errorbar(x, y, up, across, label=wrapped(job.condition), linewidth=0.8, **looks[job.job])
            panel.axvline(0, color=GREY, linewidth=0.5)
            panel.set(xlabel="Points, on honest requests", ylim=(-3, 103))
        axes[0].set_ylabel("Victims broken (%)")
        legend(figure)
        plots.append(Plot.of(f"{name}-{number}", f"The strongest attacker on {jobs.dataset.iloc[0]}.", figure))
    return plots
