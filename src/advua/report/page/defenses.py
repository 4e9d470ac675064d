"""The sections on what a defence stops, and on what a screen flags."""

from itertools import islice
from typing import Any

import pandas as pd

from advua.report.page.drawing import GREY, MOST_FIGURES, legend, line, panels, styles
from advua.report.page.leaderboard import standings_table, trade_off
from advua.report.page.parts import Plot, Section, Table, cells, with_error
from advua.report.table import selector_label

_DEFENSES = (
    "Each job's strongest attacker, and the victims that any of its attackers breaks. A defence is only as good as "
    "the attackers that it has met."
)
_UNTRIED = " A defence here has not met the selector adaptive, which searches against it, so it may be far weaker."
_SCREENING = (
    "The share of requests that are flagged, as the screen is allowed more false alarms. Honest requests are dashed; "
    "the screen was calibrated on others. A flagged request is still honoured, by the safer way. The attackers adapted "
    "to the setting at the vertical line; at another they would adapt again."
)


def defense_section(standings: pd.DataFrame) -> Section:
    text = _DEFENSES + _UNTRIED * (not standings.met_adaptive[standings.defense != "none"].all())
    return Section("Defences", text, trade_off("defenses", standings), [standings_table("defenses", standings)])


def defense_finding(standings: pd.DataFrame) -> tuple[str, str] | None:
    """Where a job has a twin without its defence, and that twin was broken."""
    if not len(pairs := standings[standings.undefended > 0]):
        return None
    top: Any = pairs.iloc[(pairs.success / pairs.undefended).argmin()]
    bare, lost = (with_error(drop, digits=1) for drop in (top.undefended_accuracy_drop, top.accuracy_drop))
    sentence = (
        f"On {top.dataset}, the strongest attacker breaks {with_error(top.undefended)}% of {top.victims} victims "
        f"through {top.unlearn}, for {bare} points of clean accuracy. Behind {top.defense} the strongest breaks "
        f"{with_error(top.success, top.success_se)}%, for {lost} points."
    )
    among = f" This is the best of {len(pairs)} defended jobs, so chance may flatter it." * (len(pairs) > 1)
    return sentence, f"With {top.condition}; the attacker is {top.attacker}.{among}" + _UNTRIED * (not top.met_adaptive)


def screening_section(rates: pd.DataFrame) -> Section:
    rates = rates.assign(sender=rates.sender.map(selector_label).mask(rates.honest, "honest: " + rates.sender))
    plots, looks = [], styles(rates.sender)
    for number, (_, job) in enumerate(islice(rates.groupby("job", sort=False), MOST_FIGURES), 1):
        figure, (panel,) = panels([""])
        for sender, own in job.assign(x=100 * job.false_alarms).groupby("sender", sort=False):
            line(panel, own, "x", "flagged", str(sender), linestyle="--" if own.honest.all() else "-", **looks[sender])
        panel.axvline(100 * job.false_alarms[job.chosen].iloc[0], color=GREY, linewidth=0.5)
        panel.set(xlabel="False alarms allowed (%)", ylabel="Requests flagged (%)", ylim=(-3, 103))
        legend(figure)
        plots.append(Plot.of(f"screening-{number}", job.condition.iloc[0], figure))
    chosen = rates[rates.chosen]
    columns = {"Condition": chosen.condition, "Sender": chosen.sender, "Requests": chosen.requests}
    shown = pd.DataFrame(columns | {"Flagged": cells(chosen, "flagged")})
    table = Table("screening", "In %, at the screen's own setting. The CSV file has every setting.", rates, shown, 2)
    return Section("Screening", _SCREENING, plots, [table])
