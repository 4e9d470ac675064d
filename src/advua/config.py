"""Reading Hydra's config. Free of torch, so a mistake is reported at once."""

import os
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import platformdirs
from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from advua.cluster.launchers import device_count, wanted_gpus
from advua.core.checks import InputError, check_choice, check_count, check_number, parse_epsilon
from advua.core.threat import usual_epsilon
from advua.study.settings import Settings

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries conf/ inside the package; a checkout keeps it at the top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def _user_folder(variable: str, name: str) -> str:
    return os.environ.get(variable) or str(platformdirs.user_cache_path("advua") / name)


def _preset(recipe: str, dataset: str, training: str) -> str:
    """A training method may have its own model and schedule on a data set."""
    special = f"{recipe}/{dataset}_{training}"
    return special if (CONF / "preset" / f"{special}.yaml").exists() else f"{recipe}/{dataset}"


def _by_recipe(quick: object, paper: object, *, _root_: DictConfig) -> object:
    """For the sizes of a sweep."""
    return paper if _root_.recipe.name == "paper" else quick


OmegaConf.register_new_resolver("by_recipe", _by_recipe, replace=True)
OmegaConf.register_new_resolver("user_folder", _user_folder, replace=True)
OmegaConf.register_new_resolver("preset", _preset, replace=True)
OmegaConf.register_new_resolver("usual_epsilon", usual_epsilon, replace=True)
OmegaConf.register_new_resolver("device_count", device_count, replace=True)
OmegaConf.register_new_resolver("wanted_gpus", wanted_gpus, replace=True)


def plain(config: DictConfig) -> dict[str, Any]:
    """The config as ordinary containers, with every interpolation resolved."""
    return {str(key): value for key, value in OmegaConf.to_container(config, resolve=True).items()}  # type: ignore[union-attr]


def targets(config: DictConfig) -> Iterator[str]:
    """The full name of each class and function that the config names."""
    for key, value in config.items_ex(resolve=False):
        if isinstance(value, DictConfig):
            yield from targets(value)
        elif key in ("_target_", "function") and isinstance(value, str):
            yield value


def read_settings(config: DictConfig, class_names: list[str] | None = None) -> Settings:
    """On the user's own data a class is given by its label, which only `class_names` can turn into a number."""
    usual_epsilon(config.norm)  # names a wrong norm before the default epsilon trips on it
    values = {field.name: config[field.name] for field in fields(Settings)}
    if "_target_" not in config.defense and config.defense.name != "none":
        raise InputError(f"defense.name={config.defense.name} chooses nothing. Write defense={config.defense.name}.")
    check_choice("logger.mode", config.logger.get("mode") or "online", ["online", "offline", "disabled"])
    parse_epsilon(config.training.epsilon, "training.epsilon")
    values["epsilon"] = parse_epsilon(config.epsilon, norm=config.norm)
    if config.victim_epsilon is not None:
        values["victim_epsilon"] = parse_epsilon(config.victim_epsilon, "victim_epsilon", config.norm)
    check_choice("theorem", config.theorem, [None, 1, 2, 3])
    _check_extraction(config)
    for name in ("target", "victim_class"):
        if config.dataset.name == "custom" and values[name] is not None:
            label, values[name] = str(values[name]), None
            if class_names:
                check_choice(name, label, class_names)
                values[name] = class_names.index(label)
    return Settings(**values)


def steals(config: DictConfig) -> bool:
    return config.extraction is not None


def _check_extraction(config: DictConfig) -> None:
    if not steals(config):
        if config.queries is not None:
            raise InputError("queries is the budget of an extraction. Choose one, as in extraction=active.")
    elif "_target_" in config.defense or config.forgetting:
        raise InputError("An extraction has no use for defense or forgetting. Drop them, or set extraction=none.")
    elif config.queries is not None:
        check_count("queries", config.queries, 1)
    else:
        check_number("queries_per_weight", config.queries_per_weight, positive=True)


def build(setting: str, node: DictConfig, **arguments: Any) -> Any:
    """Call the node's `_target_`. Hydra's wrapping would hide our own errors, so it only prepares the call."""
    try:
        return instantiate(node, _partial_=True, _convert_="all")(**arguments)
    except (InstantiationException, TypeError) as error:
        raise InputError(f"{setting} cannot be built: {error}. Check the {setting}.* settings.") from error
