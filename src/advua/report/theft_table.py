"""The closing table of extraction jobs."""

from collections.abc import Sequence

from advua.report.table import Summary, align, swept_settings

_PERCENT = {
    "accuracy": "accuracy",
    "fidelity": "fidelity",
    "uniform_fidelity": "uniform fidelity",
    "transfer_success": "transfer",
    "accuracy_drop": "target's accuracy lost",
}


def theft_table(records: Sequence[Summary]) -> str:
    """One row for each job and method."""
    swept, jobs = swept_settings(records, but="queries")
    shown = [name for name in _PERCENT if any(name in record["rates"][0] for record in records)]
    rows = [[*swept, "method", "queries", *(_PERCENT[name] for name in shown), "logit error"]]
    for record, job in zip(records, jobs, strict=True):
        for rate in record["rates"]:
            error = "-" if rate["logit_error"] is None else f"{rate['logit_error']:.2g}"
            rows.append([*job, rate["method"], f"{rate['queries']:,.0f}", *(_cell(rate, n) for n in shown), error])
    title = "The copy's accuracy, its fidelity to the target, and how often its adversarial examples transfer (%)"
    notes = dict.fromkeys(note for record in records for note in theft_notes(record))
    return "\n".join([title, "", *align(rows, left=len(swept) + 1), "", *notes])


def theft_notes(record: Summary) -> list[str]:
    choices, first, model = record["choices"], record["rates"][0], record["model"]
    target = (
        f"{choices['dataset']}, {choices['training']} {target_name(record)}, answering {first['answers']}: "
        f"{first['target_accuracy']:.1%} accurate"
    )
    if (direct := first["direct_success"]) is not None:
        epsilon, noise = record["config"]["epsilon"], first["noise_success"]
        target += f"; at epsilon {epsilon}, PGD on the target itself breaks {direct:.1%} and noise {noise:.1%}"
    return [target + f". {model['warning']}" * bool(model["warning"])] + [
        f"  {rate['method']}, {rate['allowed']:,} queries"
        + f", in {rate['trials_missed']} of {rate['trials']} trials" * (rate["trials"] > 1)
        + f": {rate['missed']}"
        for rate in record["rates"]
        if rate["missed"]
    ]


def target_name(record: Summary) -> str:
    name, model = record["choices"]["model"], record["config"]["model"]
    if model["_target_"].endswith(".mlp.mlp"):  # whichever choice it began as
        name = f"mlp {model['hidden']}" if model["hidden"] else "linear model"
    return f"{name} of {record['model']['weights']:,} weights"


def _cell(rate: Summary, name: str) -> str:
    if rate.get(name) is None:
        return "-"
    error = rate[f"{name}_se"]
    return f"{100 * rate[name]:z.2f}" + ("" if error is None else f" ± {100 * error:.2f}")
