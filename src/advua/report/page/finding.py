"""The sentence that a page opens with."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from advua.report.page.folder import Record
from advua.report.page.parts import with_error


def finding(rates: pd.DataFrame, theorems: Sequence[Record]) -> tuple[str, str]:
    """The sentence, and a line that qualifies it."""
    if not len(rates):
        return (_of_theorems(theorems), "") if theorems else ("No job has finished yet.", "")
    if rates.drop_ratio.notna().any() and (rates.selector == "random").all():  # no row was aimed at a victim
        return _of_drop_ratio(rates.dropna(subset="drop_ratio"))
    unasked = rates[["floor_success", "success_before"]].max(axis=1)
    gains = rates.success - unasked.fillna(0)
    if gains.max() <= 0:
        unnoticed = " went unnoticed and" * bool(rates.noticed.notna().any())
        return (
            f"No request of up to {rates.budget.max()} rows{unnoticed} let an attack break more victims than before.",
            "That is no proof of safety: a larger budget, more victims or another selector may succeed.",
        )
    top: Any = (
        rates.assign(unasked=unasked, gain=gains)
        .sort_values(["gain", "accuracy_drop"], ascending=[False, True], kind="stable")
        .iloc[0]
    )
    without = "" if pd.isna(top.unasked) else f"; with no rows forgotten it breaks {with_error(top.unasked)}%"
    sentence = (
        f"On {top.dataset}, unlearning up to {top.budget} rows chosen by {top.selector} lets {top.attack.upper()} "
        f"at ε = {top.bound} break {with_error(top.success, top.success_se)}% of {top.victims} {top.victim_kind} "
        f"victims{f' ({top.aim})' if top.aim else ''}, and {_cost(top)}{without}."
    )
    return sentence, _qualified(top, len(rates), "gain")


def _of_drop_ratio(rates: pd.DataFrame) -> tuple[str, str]:
    """By the robust accuracy lost, as the ratio of a model with almost none is noise."""
    top: Any = rates.iloc[(rates.robust_before - rates.robust_after).argmax()]
    sentence = (
        f"On {top.dataset}, unlearning {top.budget} random rows takes the accuracy under {top.attack.upper()} from "
        f"{top.robust_before:.1%} to {top.robust_after:.1%} at ε = {top.bound}, a drop ratio of "
        f"{with_error(top.drop_ratio, top.drop_ratio_se, 1)}%, and {_cost(top)}."
    )
    return sentence, _qualified(top, len(rates), "loss")


def _of_theorems(theorems: Sequence[Record]) -> str:
    return " ".join(dict.fromkeys(record["verdict"] for record in theorems))


def _cost(rate: Any) -> str:
    return f"costs {with_error(rate.accuracy_drop, digits=1)} points of clean accuracy"


def _qualified(top: Any, count: int, what: str) -> str:
    where = f"With {top.condition}. " if top.condition else ""
    return where + f"This is the largest {what} among {count} measured, so chance may flatter it." * (count > 1)
