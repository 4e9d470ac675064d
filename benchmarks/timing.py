import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch


def race(entrants: Mapping[str, Callable[[], Any]], laps: int = 3) -> tuple[dict[str, float], dict[str, Any]]:
    """Each entrant's median seconds and its last answer. They take turns, so a busy machine slows them alike."""
    seconds: dict[str, list[float]] = {name: [] for name in entrants}
    answers = {}
    for _ in range(laps):
        for name, run in entrants.items():
            start = time.perf_counter()
            answers[name] = run()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, answers


def show(label: str, figure: str) -> None:
    print(f"  {label:<68}{figure}", flush=True)
