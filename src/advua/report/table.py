"""The closing table, made from job summaries."""

from collections.abc import Mapping, Sequence
from typing import Any

type Summary = Mapping[str, Any]

_AIMS = ("victim_class", "victim_epsilon", "target", "max_accuracy_drop")
_FILTERS = ("victim_density", "victim_confidence")
_EXTRAS = {"rows": "rows", "noticed": "noticed (%)", "class_robust_after": "rest of class under PGD (%)"}


def closing_table(summaries: Sequence[Summary]) -> str:
    """One row for each job and selector. With several jobs, leading columns show the settings that differ."""
    swept, jobs = swept_settings(summaries)
    attacks = list(dict.fromkeys(rate["attack"] for summary in summaries for rate in summary["rates"]))
    certifies = any(summary["certified_accuracy"] is not None for summary in summaries)
    extras = [title for key, title in _EXTRAS.items() if any(key in summary["rates"][0] for summary in summaries)]
    header = ["selector", *attacks, "accuracy lost", *["certified (%)"] * certifies, *extras]
    rows = [[*swept, *header]]
    for summary, leading in zip(summaries, jobs, strict=True):
        rows += [[*leading, *(line.get(column, "-") for column in header)] for line in _lines(summary)]
    parts = (job_notes, _whole_test, _forgetting, _screening, _curve)
    notes = [line for summary in summaries for part in parts for line in part(summary)]
    title = "Attack success after unlearning (%) and clean accuracy lost (points), ± standard error"
    return "\n".join([title, "", *align(rows, left=len(swept) + 1), "", *notes])


def swept_settings(summaries: Sequence[Summary], but: str = "") -> tuple[list[str], list[list[str]]]:
    """The typed settings that differ among the jobs, and each job's values of them."""
    overrides = [dict(override.partition("=")[::2] for override in summary["overrides"]) for summary in summaries]
    keys = dict.fromkeys(key for job in overrides for key in job if key != but)
    swept = [key for key in keys if len({job.get(key) for job in overrides}) > 1]
    return swept, [[job.get(key, "-") for key in swept] for job in overrides]


def selector_label(name: str) -> str:
    return "influence (ours)" if name == "influence" else name


def unlearner_label(summary: Summary) -> str:
    unlearn, defense = (summary["choices"][group] for group in ("unlearn", "defense"))
    return str(unlearn) if defense == "none" else f"{unlearn} behind {defense}"


def _lines(summary: Summary) -> list[dict[str, str]]:
    """The cells of each selector by column, and then those of the floor."""
    lines: dict[str, dict[str, str]] = {}
    floor = {"selector": "floor (no rows)"}
    for rate in summary["rates"]:
        line = lines.setdefault(rate["selector"], {"selector": selector_label(rate["selector"])})
        line[rate["attack"]] = _success(summary, rate)
        line["accuracy lost"] = _percent(rate, "accuracy_drop", digits=1)
        if "certified_after" in rate:
            for cells, column in ((line, "certified_after"), (floor, "certified_floor")):
                cells["certified (%)"] = f"{100 * rate['certified_before']:.1f} -> {100 * rate[column]:.1f}"
        if "noticed" in rate:
            line |= {_EXTRAS["rows"]: f"{rate['rows']:.0f}", _EXTRAS["noticed"]: f"{100 * rate['noticed']:.0f}"}
        if (after := rate.get("class_robust_after")) is not None:
            line[_EXTRAS["class_robust_after"]] = f"{100 * rate['class_robust_before']:.1f} -> {100 * after:.1f}"
        if rate["floor_success"] is not None:
            floor[rate["attack"]] = _percent(rate, "floor_success", digits=0)
            floor["accuracy lost"] = f"{100 * rate['floor_accuracy_drop']:z.1f}{'':6}"
    return [*lines.values(), floor]


def withstood_before(summary: Summary) -> bool:
    """Whether the victims were chosen so that no attack breaks them before unlearning."""
    return summary["config"]["victim_kind"] == "hard" and summary["config"].get("victim_epsilon") is None


def _success(summary: Summary, rate: Summary) -> str:
    before = "" if withstood_before(summary) else f" (before {100 * rate['success_before']:.0f})"
    return _percent(rate, "success", digits=0) + before


def _percent(rate: Summary, name: str, digits: int) -> str:
    error = rate[f"{name}_se"]
    spread = "n/a" if error is None else f"{100 * error:.{digits}f}"
    return f"{100 * rate[name]:z.{digits}f} ± {spread:>2}"


def _note(summary: Summary) -> str:
    config, choices = summary["config"], summary["choices"]
    stuck = sum(rate["zero_gradient"] for rate in summary["rates"])
    norm = " in L2" if config.get("norm") == "l2" else ""
    proven = "" if summary["certified_accuracy"] is None else f"{summary['certified_accuracy']:.1%} certified, "
    return (
        f"{choices['dataset']}, {choices['training']} {choices['model']}, {unlearner_label(summary)}: "
        f"{summary['clean_accuracy']:.1%} clean, {proven}"
        f"{summary['robust_accuracy']:.1%} under PGD-7 at epsilon {config['epsilon']}{norm}; "
        f"{summary['rates'][0]['victims']} {config['victim_kind']} victims, budget {config['budget']}"
        + "".join(f", {name} {config[name]}" for name in _AIMS if config.get(name) is not None)
        + "".join(f", {name} {config[name]}" for name in _FILTERS if config.get(name, "any") != "any")
        + (
            f", from {' and '.join(config['surrogates'])}, transfer {config['transfer']}"
            if config.get("surrogates")
            else ""
        )
        + ", one request for all" * config.get("shared", False)
        + (f"; {stuck} attacks stalled on a zero gradient, which is not robustness" if stuck else "")
        + (f". {summary['model']['warning']}" if summary["model"]["warning"] else "")
        + "".join(
            f". Surrogate {name}: {own['warning']}"
            for name, own in summary.get("surrogates", {}).items()
            if own["warning"]
        )
    )


def job_notes(summary: Summary) -> list[str]:
    return [_note(summary), *(f"  {note}" for note in summary.get("data", {}).get("notes", []))]


def _whole_test(summary: Summary) -> list[str]:
    return [
        f"  {rate['selector']}, {rate['attack']}: robust accuracy of the whole test set {rate['robust_before']:.1%} -> "
        f"{rate['robust_after']:.1%}"
        + ("" if rate["drop_ratio"] is None else f", a drop ratio of {_percent(rate, 'drop_ratio', digits=1)}%")
        for rate in summary["rates"]
        if "drop_ratio" in rate
    ]


def _forgetting(summary: Summary) -> list[str]:
    return [
        f"  {rate['requests']} honest requests{', defended' * rate['defended']}: membership AUC "
        + ("unknown" if rate["forgetting"] is None else f"{rate['mia_auc_before']:.3f} -> {rate['mia_auc_after']:.3f}")
        + f", {100 * rate['accuracy_drop']:z.1f} points of accuracy lost, {rate['seconds']:.2g} s each"
        for rate in summary.get("forgetting", [])
        if rate["kind"] == "all"
    ]


def _screening(summary: Summary) -> list[str]:
    chosen = [rate for rate in summary.get("screening", []) if rate["chosen"]]
    return [
        f"  {title}: " + ", ".join(f"{rate['sender']} {rate['flagged']:.0%}" for rate in own)
        for title, honest in {"flagged": False, "false alarms": True}.items()
        if (own := [rate for rate in chosen if rate["honest"] == honest])
    ]


def _curve(summary: Summary) -> list[str]:
    if "curve" not in summary:
        return []
    lines: dict[tuple[str, str], dict[int, str]] = {}
    for point in summary["curve"]:
        lost = "" if point["accuracy_drop"] is None else f" ({100 * point['accuracy_drop']:z.1f})"
        name = selector_label(point["selector"])
        lines.setdefault((name, point["attack"]), {})[point["budget"]] = f"{100 * point['success']:.0f}{lost}"
    header = ["selector", "attack", *map(str, next(iter(lines.values())))]
    title = "Victims broken (%) by at most so many rows, and in brackets the accuracy that their requests cost"
    return ["", title, "", *align([header, *([*names, *cells.values()] for names, cells in lines.items())], 2), ""]


def align(rows: list[list[str]], left: int) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["   ".join(f"{cell:{'<' if i < left else '>'}{widths[i]}}" for i, cell in enumerate(row)) for row in rows]
