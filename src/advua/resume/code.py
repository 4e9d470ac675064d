"""The version of the code, down to the last edit."""

import hashlib
import json
import sys
import sysconfig
from collections.abc import Collection, Iterable
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("torch", "torchvision", "lightning", "timm", "numpy", "pyautoattack")
_INSTALLED = {"site-packages", "dist-packages"}


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def _contents(files: Iterable[Path]) -> list[str]:
    return sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)


OWN_CODE = digest(_contents(Path(__file__).parents[1].rglob("*.py")))  # read now: an edit must not rename what runs


def code_version(named: Collection[str]) -> str:
    """Ours, the libraries', and the user's: each loaded module that is not installed, or is in a `named` package."""
    standard, users = sysconfig.get_path("stdlib"), set()
    for name, module in sys.modules.copy().items():
        package, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or package in ("advua", "__main__", "__mp_main__"):
            continue
        if package in named or not (file.startswith(standard) or any(part in file for part in _INSTALLED)):
            users.add(Path(file))
    return digest(OWN_CODE, [*map(version, _LIBRARIES)], _contents(filter(Path.is_file, users)))
