"""The records that jobs and sweeps leave. Free of torch."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from advua.core.files import replacing

FORMAT = 1
SUMMARY, PICTURES, THEORY, EXTRACTION, FAILURE, SWEEP = (
    f"{name}.json" for name in ("summary", "pictures", "theory", "extraction", "failure", "sweep")
)


def store(path: Path, record: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **record}), encoding="utf-8")


def record_failure(folder: Path, started: str, overrides: list[str], error: Exception) -> None:
    """The first rank to fail knows the cause; the others only lose their connection to it."""
    if not (folder / FAILURE).exists():
        store(folder / FAILURE, {"config": {"started": started}, "overrides": overrides, "error": str(error)})


def leaves(config: Mapping[str, Any], joint: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting of a nested config, under its whole name."""
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from leaves(value, joint, f"{prefix}{key}{joint}")
        else:
            yield f"{prefix}{key}", value
