"""The figures that the paper's text and tables give, for the jobs that repeat their experiment."""

import csv
from functools import cache
from importlib.resources import files
from typing import Any

from advua.report.page.conditions import place_of
from advua.report.page.folder import Run
from advua.report.stored import leaves

_KEY = ("dataset", "model", "unlearn", "victims", "epsilon", "budget", "selector", "attack")
# A job with any other value asks another question than the paper.
_AS_IN_THE_PAPER: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(("target", "victim_class", "max_accuracy_drop", "checkpoint"), (None,)),
    **{"norm": ("linf",), "shared": (False,), "confidence_threshold": (0.8,), "transfer": ("both",)},
    **{"unlearn.rate": (1e-4,), "surrogate_rate": (None, 1e-4)},
    **{"training.epsilon": ("8/255",), "victim_epsilon": (None, "8/255")},
    **{"selectors.advua.lambda2": (10,), "selectors.advua.neighbors": (100,), "selectors.advua.density_weight": (1,)},
}


@cache
def _figures() -> dict[tuple[str, ...], dict[str, Any]]:
    rows = csv.DictReader(files(__package__).joinpath("paper.csv").read_text(encoding="utf-8").splitlines())
    return {
        tuple(row[name] for name in _KEY): {"paper_source": row["source"]}
        | {name: float(row[name]) for name in ("paper", "paper_se", "paper_before") if row[name]}
        for row in rows
    }


def paper_figure(run: Run, selector: str, attack: str) -> dict[str, Any]:
    """The paper's models are larger than the quick recipe's; all else must agree."""
    config, choices = run.config, run.summary["choices"]
    transfers = choices["dataset"] == "imagenet"
    setting = (choices["training"], config["victim_kind"], list(config.get("surrogates", ())))
    usual = all(value in _AS_IN_THE_PAPER.get(name, (value,)) for name, value in leaves(config, "."))
    usual &= choices["defense"] == "none"
    if not usual or setting != (("pretrained", "correct", ["resnet50"]) if transfers else ("adversarial", "hard", [])):
        return {}
    model = choices["model"] if transfers or choices["model"] not in ("convnet", "resnet18") else ""
    filters = {config.get(name, "any") for name in ("victim_density", "victim_confidence")} - {"any"}
    sizes = (f"{place_of(run, axis):g}" for axis in ("epsilon", "budget"))
    key = (choices["dataset"], model, choices["unlearn"], " ".join(filters) or "any", *sizes, selector, attack)
    return _figures().get(key, {})
