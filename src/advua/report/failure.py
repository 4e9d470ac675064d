"""`failure.json`, which a job of a sweep leaves in place of results."""

import json
from pathlib import Path

from advua.core.files import replacing

FAILURE = "failure.json"


def record_failure(folder: Path, started: str, overrides: list[str], error: Exception) -> None:
    """The first rank to fail knows the cause; the others only lose their connection to it."""
    if not (folder / FAILURE).exists():
        with replacing(folder / FAILURE) as draft:
            draft.write_text(json.dumps({"config": {"started": started}, "overrides": overrides, "error": str(error)}))
