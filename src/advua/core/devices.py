"""What may stay on a GPU."""

import torch

_SHARE = 0.2  # of its memory, for any one thing; the rest is for activations


def home(size: int, device: torch.device) -> torch.device:
    """Where to keep `size` bytes that `device` will read. Free memory would make results depend on other jobs."""
    fits = device.type == "cuda" and size <= _SHARE * torch.cuda.get_device_properties(device).total_memory
    return device if fits else torch.device("cpu")
