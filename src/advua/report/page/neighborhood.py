"""The section on each victim's surroundings: density (Fig. 4), alignment (Fig. 13) and the objective (Fig. 14)."""

from collections.abc import Iterator, Sequence
from itertools import islice

import pandas as pd
from matplotlib.figure import Figure

from advua.report.page.conditions import Condition, place_of
from advua.report.page.drawing import MOST_FIGURES, legend, line, panels, styles
from advua.report.page.parts import Plot, Section, Table, cells, telling
from advua.report.page.rates import AXES
from advua.report.table import selector_label

_JOB = ["job", "condition", "x", "selector"]
_FATES = {1: "broken", 0: "held"}
_PANELS = 4
_TEXT = (
    "Sparsity is Eq. 1 over a victim's nearest training rows: the higher, the sparser its region. The cosine is "
    "Eq. 2: the lower, the farther the victim lies beyond its neighbours in the attack's direction. The objective is "
    "Eq. 3 at AdvUA's default settings. Errors are over the victims of one job."
)


def neighborhood_section(conditions: Sequence[Condition], axis: str) -> Section:
    outcomes = pd.concat(
        run.outcomes.assign(job=run.name, condition=condition.label, x=place_of(run, axis))
        for condition in conditions
        for run in condition.runs
        if run.outcomes is not None
    ).reset_index(drop=True)
    outcomes["selector"] = outcomes.selector.map(selector_label)
    for name in ("sparsity100", "cosine", "objective"):
        outcomes[f"{name}_change"] = outcomes[f"{name}_after"] - outcomes[f"{name}_before"]
    attack = outcomes.groupby("job").attack.transform(lambda own: "pgd" if (own == "pgd").any() else own.iloc[0])
    lead = outcomes[outcomes.attack == attack]
    by_fate = _means(lead.assign(victims_that=lead.success.map(_FATES)), [*_JOB, "attack", "victims_that"])
    drawn = {
        "density": _density(by_fate, axis),
        "cosine": _cosine(outcomes, axis),
        "objective": _objective(_means(lead, _JOB), axis),
    }
    plots = [
        Plot.of(f"{name}-{number}", *found)
        for name, figures in drawn.items()
        for number, found in enumerate(islice(figures, MOST_FIGURES), 1)
    ]
    return Section("Density and direction", _TEXT, plots, [_table(by_fate, axis)])


def _means(outcomes: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = outcomes.groupby(by, sort=False)
    measures = groups[list(outcomes.filter(regex="^(sparsity|cosine|objective|success$)"))]
    return measures.mean().join(measures.sem(), rsuffix="_se").assign(victims=groups.size()).reset_index()


def _first_selector(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for condition, own in frame.groupby("condition", sort=False):
        selector = own.selector.iloc[0]
        yield f"Rows chosen by {selector}. {condition}".strip(), own[own.selector == selector]


def _density(by_fate: pd.DataFrame, axis: str) -> Iterator[tuple[str, Figure]]:
    scales = sorted(int(name[8:-7]) for name in by_fate.filter(regex=r"^sparsity\d+_before$").columns)
    looks = styles(["held", "broken"])
    for caption, own in _first_selector(by_fate):
        jobs = list(own.groupby("x"))[-_PANELS:]
        figure, axes = panels([f"{axis} {x:g}" for x, _ in jobs], sharey=True)
        for panel, (_, fates) in zip(axes, jobs, strict=True):
            for _, fate in fates.iterrows():
                for when, dashes in (("before", ":"), ("after", "-")):
                    values = {f"y{se}": [fate[f"sparsity{k}_{when}{se}"] for k in scales] for se in ("", "_se")}
                    style = looks[fate.victims_that] | {"linestyle": dashes}
                    line(
                        panel,
                        pd.DataFrame({"k": scales, **values}),
                        "k",
                        "y",
                        f"{fate.victims_that}, {when}",
                        1,
                        **style,
                    )
            panel.set_xlabel("Neighbours")
        axes[0].set_ylabel("Sparsity (Eq. 1)")
        legend(figure)
        yield (
            f"Victims that {own.attack.iloc[0].upper()} broke and that held, before and after unlearning. {caption}",
            figure,
        )


def _cosine(outcomes: pd.DataFrame, axis: str) -> Iterator[tuple[str, Figure]]:
    for caption, own in _first_selector(outcomes):
        attacks, looks = list(own.attack.unique()), styles(own.x)
        third = 3 * (own.groupby(["job", "attack"]).cosine_after.rank(method="first", pct=True) - 1e-9) // 1
        thirds = _means(own.assign(third=third), ["attack", "x", "third"]).sort_values("third")
        figure, axes = panels([attack.upper() for attack in attacks], sharey=True)
        for (attack, x), part in thirds.groupby(["attack", "x"]):
            line(axes[attacks.index(attack)], part, "cosine_after", "success", f"{axis} {x:g}", **looks[x])
        for panel in axes:
            panel.set(xlabel="Cosine after unlearning", ylim=(-3, 103))
        axes[0].set_ylabel("Victims broken (%)")
        legend(figure)
        yield f"Each job's victims in three parts, by their cosine. {caption}", figure


def _objective(means: pd.DataFrame, axis: str) -> Iterator[tuple[str, Figure]]:
    looks, titles = styles(means.selector), {"objective": "Eq. 3", "sparsity100": "Sparsity", "cosine": "Cosine"}
    for condition, own in means.groupby("condition", sort=False):
        if own.x.nunique() > 1:
            figure, axes = panels(list(titles.values()))
            for panel, name in zip(axes, titles, strict=True):
                for selector, part in own.groupby("selector", sort=False):
                    line(panel, part, "x", f"{name}_change", str(selector), 1, **looks[selector])
                panel.set_xlabel(AXES[axis])
            axes[0].set_ylabel("Change by unlearning")
            legend(figure)
            yield f"What the request adds to the objective and to its terms. {condition}".strip(), figure


def _table(by_fate: pd.DataFrame, axis: str) -> Table:
    names = {"Condition": by_fate.condition, "Selector": by_fate.selector}
    names["Outcome"] = by_fate.attack.str.upper() + ": " + by_fate.victims_that
    measures = {
        f"{title} {when}": cells(by_fate, f"{name}_{when}", digits, scale=1)
        for title, name, digits in (("Sparsity", "sparsity100", 2), ("Cosine", "cosine", 3))
        for when in ("before", "change")
    }
    sizes = {axis.capitalize(): by_fate.x.map("{:g}".format), "Victims": by_fate.victims}
    shown = telling(pd.DataFrame(names | sizes | measures))
    numbers = by_fate.rename(columns={"x": axis}).drop(columns=["success", "success_se"])
    return Table("neighborhood", "Over the 100 nearest rows.", numbers, shown, len(names.keys() & {*shown}))
