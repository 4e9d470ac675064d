"""Context managers that set torch's modes and put them back."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
import torch.utils.deterministic
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Turn dropout off and freeze BatchNorm statistics; afterwards each layer has its own mode again."""
    training = [module for module in model.modules() if module.training]
    if training:
        model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True


@contextmanager
def with_gradients() -> Iterator[None]:
    """Allow autograd, also under a caller's `no_grad` or `inference_mode`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run what `torch.compile` wrapped as it was written: each copy, batch size and derivative would compile anew."""
    with ExitStack() as undo:
        if "torch._dynamo" in sys.modules:  # slow to import, and nothing is compiled without it
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """Have a GPU give the same bits each time. Some of its default kernels add in whatever order threads finish."""
    mode = torch.get_deterministic_debug_mode()
    off = [(torch.backends.cudnn, "benchmark", False), (torch.utils.deterministic, "fill_uninitialized_memory", False)]
    with ExitStack() as undo:
        if torch.cuda.is_available():
            undo.callback(torch.set_deterministic_debug_mode, mode)
            torch.set_deterministic_debug_mode(mode or "warn")  # of a layer that has no such kernel
            undo.enter_context(_switched(off))
            undo.enter_context(unfused_attention())
        yield


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Compute in true, repeatable float32: a 1e-4 update is below the resolution of bf16 and TF32."""
    backends: Any = torch.backends  # its switches are set up at run time
    kernels = [backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv]
    with (
        _switched([(kernel, "fp32_precision", "ieee") for kernel in kernels]),
        repeatable(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield


@contextmanager
def _switched(wanted: Sequence[tuple[Any, str, object]]) -> Iterator[None]:
    before = [(owner, flag, getattr(owner, flag)) for owner, flag, _ in wanted]
    try:
        for setting in wanted:
            setattr(*setting)
        yield
    finally:
        for setting in before:
            setattr(*setting)


@contextmanager
def unfused_attention() -> Iterator[None]:
    """torch's fused attention kernels have no forward-mode or second derivative."""
    fast = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast)
