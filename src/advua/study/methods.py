"""Finding a method by its name: the class in the file of that name. There is no list to keep up."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

from advua.core.checks import InputError, check_choice
from advua.core.protocols import Defense, UnlearningMethod
from advua.unlearning.stage import Retraining


def built_in(package: ModuleType) -> dict[str, Any]:
    found = {}
    for file in pkgutil.iter_modules(package.__path__):
        for member in vars(importlib.import_module(f"{package.__name__}.{file.name}")).values():
            if isinstance(member, type) and getattr(member, "name", None) == file.name:
                found[file.name] = member
    return found


def resolve(setting: str, package: ModuleType, method: Any, /, **options: Any) -> Any:
    """A name gives the method with its default settings, but for `options`; a function or a method is used as it is."""
    if (callable(method) or isinstance(method, UnlearningMethod | Defense)) and not isinstance(method, type):
        if options:
            raise InputError(f"{setting} is already built, so it cannot take {', '.join(options)}. Give its name.")
        return method
    classes = built_in(package)
    if method not in classes.values():
        check_choice(setting, method, classes)
        method = classes[method]
    if issubclass(method, Retraining):
        raise InputError(f"{setting}={method.name} needs your training code. Use advua.{method.__name__}(fit).")
    known = inspect.signature(method).parameters
    if unknown := sorted(options.keys() - known):
        raise InputError(f"{method.name} has no setting {unknown[0]}. It has: {', '.join(known) or 'none'}.")
    return method(**options)


def resolve_all(setting: str, package: ModuleType, methods: Any) -> dict[str, Any]:
    """Take one method, several, or a mapping from the labels that the outcomes should use."""
    if isinstance(methods, Mapping):
        return {label: resolve(setting, package, method) for label, method in methods.items()}
    labelled = {}
    for entry in methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]:
        method = resolve(setting, package, entry)
        label = getattr(method, "name", None) or getattr(method, "__name__", type(method).__name__)
        if label in labelled:
            raise InputError(f"{setting} holds {label} twice. Drop one, or pass a dict with a label for each.")
        labelled[label] = method
    return labelled
