"""CUDA graphs. A GPU runs a small model's kernels faster than Python can launch them."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

type Function = Callable[..., Tensor]


class Replayed:
    """Calls a function of tensors; on a GPU, by replaying the kernels that it ran for those shapes.

    The function must change nothing. Whatever else it reads, such as weights, may change only in place.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.recordings: dict[tuple[torch.Size, ...], Function] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return self.function(*inputs)
        shapes = tuple(part.shape for part in inputs)
        with torch.cuda.device(inputs[0].device):
            if shapes not in self.recordings:
                self.recordings[shapes] = self._record([part.clone() for part in inputs])
            return self.recordings[shapes](*inputs)

    def _record(self, slots: list[Tensor]) -> Function:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        # A cached cast of a weight would go on being read after the weight has changed.
        with torch.autocast("cuda", enabled=torch.is_autocast_enabled("cuda"), cache_enabled=False):
            torch.clear_autocast_cache()
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                self.function(*slots)  # libraries set themselves up on a first call, which cannot be recorded
                waits = _waits_for_gpu(self.function, slots)
            torch.cuda.synchronize()
            if waits:
                return self.function
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):  # NCCL has its own threads
                output = self.function(*slots)

        def replay(*inputs: Tensor) -> Tensor:
            for slot, part in zip(slots, inputs, strict=True):
                slot.copy_(part)
            graph.replay()
            return output.clone()

        return replay


def _waits_for_gpu(function: Function, inputs: list[Tensor]) -> bool:
    """Code that reads a result back, or sends a constant over, cannot be recorded."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            function(*inputs)
        finally:
            torch.cuda.set_sync_debug_mode(before)
    return any("called a synchronizing CUDA operation" in str(warning.message) for warning in caught)
