"""Choosing the training precision from the hardware."""

import torch


def best_precision(accelerator: str) -> str:
    """bf16 where it is native. Elsewhere it is emulated, and many times slower than float32."""
    if accelerator == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = accelerator == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bf16-mixed" if native else "32-true"


def pick_accelerator(accelerator: str) -> str:
    """`auto` is CUDA or the CPU. Apple's MPS is never picked: it has not been checked against them."""
    if accelerator == "gpu" or (accelerator == "auto" and torch.cuda.is_available()):
        return "cuda"
    return "cpu" if accelerator == "auto" else accelerator
