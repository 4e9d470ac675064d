"""A network seen as features H followed by a head G."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from tqdm.auto import tqdm

from advua.core.checks import InputError
from advua.core.copies import clone, plain_copy
from advua.core.devices import home
from advua.core.ensemble import members
from advua.core.modes import with_gradients
from advua.core.samples import Samples


def batch_size(model: nn.Module, device: torch.device) -> int:
    """Rows per pass: few enough for a CPU's cache, or enough to fill a GPU; fewer where activations are large."""
    rows, memory = (64, 2**29) if device.type == "cpu" else (512, 2**32)
    return max(1, min(rows, memory // getattr(model, "row_bytes", 1)))


class Classifier(nn.Module):
    """Maps inputs in [0, 1] to logits. Its features are the input of each member's layer in `heads`."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.heads: list[str] = []
        self.layout = torch.contiguous_format
        self.row_bytes = 1  # of activations
        self.is_surrogate = False

    @classmethod
    @with_gradients()
    def copy_of(cls, network: nn.Module, example: Tensor, head: str | None = None) -> Classifier:
        """Wrap a float32, eval-mode copy of `network`. The head defaults to the last `nn.Linear` to run."""
        network = plain_copy(network)
        network.zero_grad()
        model = cls(network).eval()
        if not model.weights():
            network.requires_grad_()
        example = example.to(model.device)
        if example.ndim == 4:
            model._lay_out(torch.contiguous_format)
        model._inspect(example, head)
        if example.ndim == 4 and not any(map(_crashes_channels_last, network.modules())):
            model._prefer_channels_last(example)
        return model

    def around(self, network: nn.Module) -> Classifier:
        """Wrap another network of the same architecture."""
        other = Classifier(network.float().to(self.device)).eval()
        other.heads, other.row_bytes = self.heads, self.row_bytes
        other._lay_out(self.layout)
        return other

    @with_gradients()
    def users_copy(self) -> nn.Module:
        """The network in the usual layout: `view` and `parameters_to_vector` fail on channels-last weights."""
        return clone(self.network).to(memory_format=torch.contiguous_format)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def weights(self) -> dict[str, Tensor]:
        """The parameters that unlearning may move."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def forward(self, x: Tensor) -> Tensor:
        return logits_in(self.network(x.clone(memory_format=self.layout)), len(x))  # a network may work in place

    def features_and_logits(self, x: Tensor) -> tuple[Tensor, Tensor]:
        parts, logits = self.head_inputs_and_logits(x)
        return side_by_side(parts), logits

    def head_inputs_and_logits(self, x: Tensor) -> tuple[list[Tensor], Tensor]:
        """The very tensors that the heads took, so that the logits can be differentiated in them."""
        seen: dict[nn.Module, Tensor] = {}
        with ExitStack() as hooks:
            for member, name in zip(members(self.network), self.heads, strict=True):
                head = member.get_submodule(name)
                hooks.enter_context(head.register_forward_pre_hook(lambda head, inputs: seen.update({head: inputs[0]})))
            logits = self(x)
        return list(seen.values()), logits

    def batches(self, samples: Samples, rows: Tensor | None = None, size: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield (x, y) on the model's device, for `rows` or for all of `samples`."""
        device = self.device
        size = size or batch_size(self, device)
        rows = torch.arange(len(samples)) if rows is None else rows
        for x, y in samples.batches(lambda rows: rows.split(size) if len(rows) else (), rows):
            yield x.to(device), y.to(device)

    def embed(self, samples: Samples, rows: Tensor | None = None) -> Tensor:
        """The features of the rows, (N, D)."""
        return self.outputs(samples, rows)[0]

    @torch.no_grad()
    def outputs(self, samples: Samples, rows: Tensor | None = None, progress: bool = False) -> tuple[Tensor, Tensor]:
        """The features of the rows, on the model's device if they fit there, and their logits, on the CPU."""
        count, start = len(samples if rows is None else rows), 0
        wholes = [torch.empty(0), torch.empty(0)]
        batches, total = self.batches(samples, rows), -(-count // batch_size(self, self.device))
        for x, _ in tqdm(batches, "Embed", total, unit="batch", disable=not progress, delay=1, mininterval=1):
            parts = self.features_and_logits(x)
            if start == 0:  # filled in place: joining the parts would double the peak memory
                wholes = [torch.empty(count, p.shape[1], device=home(count * p[0].nbytes, p.device)) for p in parts]
            for whole, part in zip(wholes, parts, strict=True):
                whole[start : start + len(x)] = part
            start += len(x)
        return wholes[0], wholes[1].cpu()

    def _prefer_channels_last(self, example: Tensor) -> None:
        """Convolutions run faster in this layout, but a network that calls `view` cannot take it."""
        try:
            self._lay_out(torch.channels_last)
            if isinstance(logits := self(example), Tensor) and logits.requires_grad:  # a study names any other case
                logits.sum().backward()
        except RuntimeError:
            self._lay_out(torch.contiguous_format)
        self.zero_grad()

    def _lay_out(self, layout: torch.memory_format) -> None:
        self.layout = layout
        self.network.to(memory_format=layout)

    def _inspect(self, example: Tensor, head: str | None) -> None:
        """Run once, to find the head and the size of the activations."""
        voters = [{module: name for name, module in voter.named_modules()} for voter in members(self.network)]
        ran: list[nn.Module] = []
        sizes: list[int] = []
        first_sizes: dict[nn.Module, tuple[int, ...]] = {}

        def record(module: nn.Module, inputs: tuple[object, ...]) -> None:
            ran.append(module)
            first_sizes[module] = inputs[0].shape[:1] if inputs and isinstance(inputs[0], Tensor) else ()
            if not any(True for _ in module.children()):
                sizes.extend(part.nbytes for part in inputs if isinstance(part, Tensor))

        with ExitStack() as hooks:
            for module in {module for names in voters for module in names}:
                hooks.enter_context(module.register_forward_pre_hook(record))
            try:
                self(example)
            except (RuntimeError, ValueError, AssertionError) as error:
                raise InputError(
                    f"The model cannot run on inputs of shape {tuple(example.shape)} ({error}). "
                    "Give it the data it was made for: images are (rows, channels, height, width), set for folders by "
                    "dataset.channels and dataset.size. It runs in float32, so its code must not cast to half."
                ) from error
        by_row = [layer for layer in ran if first_sizes[layer] == (len(example),)]  # not sequence-first
        self.heads = [_head([layer for layer in by_row if layer in names], names, head) for names in voters]
        self.row_bytes = max(1, sum(sizes) // len(example))


def is_finite(network: nn.Module) -> bool:
    return all(part.isfinite().all() for part in network.state_dict().values())


def logits_in(output: Any, rows: int) -> Tensor:
    """A network may wrap its logits, or squeeze those of a single row."""
    logits: Tensor = output.get("logits", output) if isinstance(output, Mapping) else getattr(output, "logits", output)
    return logits[None] if isinstance(logits, Tensor) and logits.ndim == 1 and rows == 1 else logits


def _crashes_channels_last(layer: nn.Module) -> bool:
    """On several CPU threads, torch 2.16 segfaults in the weight gradient of a narrow, strided 1x1 convolution."""
    strided = isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1) and layer.stride != (1, 1)
    return strided and bool(getattr(layer, "in_channels", 0) % 16)


def _head(ran: list[nn.Module], names: Mapping[nn.Module, str], head: str | None) -> str:
    if found := _heads(ran, names, head):
        return names[found[-1]]
    missing = "layer with weights" if head is None else f"layer named {head!r}"
    raise InputError(
        f"The model runs no {missing} on a batch with its rows first. "
        f"Set head to the layer whose input is the features, such as head={names[ran[-1]]!r}."
    )


def _heads(ran: list[nn.Module], names: Mapping[nn.Module, str], head: str | None) -> list[nn.Module]:
    """The layers that ran and are of the first kind that has any."""
    if head is not None:  # a job puts layers of its own around the user's network
        return [m for m in ran if names[m] == head] or [m for m in ran if names[m].endswith(f".{head}")]
    return (
        [m for m in ran if isinstance(m, nn.Linear)]
        or [m for m in ran if isinstance(m, nn.Conv2d) and m.kernel_size == (1, 1)]  # the same map
        or [m for m in ran if next(m.parameters(recurse=False), None) is not None]
    )


def side_by_side(parts: Iterable[Tensor]) -> Tensor:
    """Shapes: (N, ...) each -> (N, D)."""
    return torch.cat([torch.atleast_2d(part).flatten(1) for part in parts], 1)
