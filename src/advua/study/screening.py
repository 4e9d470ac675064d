"""How many malicious requests a screen flags, and how many honest ones."""

from typing import Any

import pandas as pd

from advua.core.desk import Desk, in_parts
from advua.core.protocols import Screening
from advua.core.seeds import stream
from advua.defenses.honest import SCREENED, honest_rows
from advua.study.plan import Plan

_HONEST = 300  # of each kind; the screen was calibrated on others
_LEVELS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)


def screening(plan: Plan) -> pd.DataFrame | None:
    """One row for each sender and each setting of `false_alarms`; `chosen` marks the screen's own."""

    def measure() -> list[dict[str, Any]]:
        service, settings = plan.service(), plan.settings
        if not isinstance(guard := service.guard, Screening):
            return []
        desk, generator = Desk.of(service), stream(settings.seed, "false alarms")
        proposals = [proposal for proposal in plan.proposals if len(proposal.rows)]
        sent = [(p.selector, False, rows) for p in proposals for rows in in_parts(p.rows, p.parts(len(p.rows)))]
        sent += [(kind, True, honest_rows(service, kind, settings.budget, generator)) for kind in SCREENED * _HONEST]
        with plan.steps.stopwatch("screening"):
            scored = pd.DataFrame([(*who, desk.innocence(rows)) for *who, rows in sent], columns=["who", "honest", "p"])
        return [
            {"sender": sender, "honest": bool(honest), "requests": len(own), "false_alarms": level}
            | {"chosen": level == guard.false_alarms, "flagged": float((own.p <= level).mean())}
            for (sender, honest), own in scored.groupby(["who", "honest"], sort=False)
            for level in sorted({*_LEVELS, guard.false_alarms})
        ]

    return pd.DataFrame(rows) if (rows := plan.steps.once("Screening", measure)) else None
