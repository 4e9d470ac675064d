"""How much a change of the weights moves the logits, as one Kronecker product for each layer (Martens and Grosse)."""

from contextlib import ExitStack
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from advua.core.classifier import Classifier
from advua.core.protocols import Weights
from advua.core.samples import Samples

WIDEST = 8192  # a layer's inputs or outputs; its factor has the square of that


@dataclass(frozen=True, eq=False)
class Factors:
    """One layer's eigenvectors, over its outputs and over its inputs, and the sensitivity of each pair."""

    outputs: Tensor
    inputs: Tensor
    sensitivity: Tensor

    def filtered(self, change: Tensor, damping: float) -> Tensor:
        """damping * (F + damping)^-1 change: what the logits feel is taken out, and the rest stays."""
        parts = self.outputs.T @ change.flatten(1) @ self.inputs
        return (self.outputs @ (parts * damping / (self.sensitivity + damping)) @ self.inputs.T).view(change.shape)


def dense_layers(model: Classifier) -> dict[str, nn.Module]:
    """The linear layers and ungrouped convolutions, by the name of their weight."""
    weights = model.weights()
    return {
        name: layer
        for prefix, layer in model.named_modules()
        if isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv2d) and layer.groups == 1)
        if (name := f"{prefix}.weight") in weights and max(weights[name].flatten(1).shape) <= WIDEST
    }


def factors(model: Classifier, samples: Samples) -> dict[str, Factors]:
    """F is the mean of J^T J over `samples`, where J takes the weights to the centred logits.

    A layer that never runs is left out.
    """
    names = {layer: name for name, layer in dense_layers(model).items()}
    inward: Weights = {}
    outward: Weights = {}
    places: dict[str, int] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        name, seen = names[layer], _patches(layer, inputs[0].detach())
        inward[name], places[name] = inward.get(name, 0) + seen.T @ seen, places.get(name, 0) + len(seen)

        def felt(gradient: Tensor) -> None:
            gradient = gradient.movedim(1, -1) if isinstance(layer, nn.Conv2d) else gradient
            flat = gradient.reshape(-1, gradient.shape[-1])
            outward[name] = outward.get(name, 0) + flat.T @ flat

        output.register_hook(felt)
        return output.clone()  # the next layer may work in place

    with ExitStack() as hooks:
        for layer in names:
            hooks.enter_context(layer.register_forward_hook(record))
        for x, _ in model.batches(samples):
            logits, weights = model(x), [model.get_parameter(name) for name in names.values()]
            way = torch.randn(logits.shape).to(logits.device)
            torch.autograd.grad((logits * (way - way.mean(1, keepdim=True))).sum(), weights, allow_unused=True)
    return {name: _decomposed(outward[name] / len(samples), inward[name] / places[name]) for name in outward}


def _decomposed(outward: Tensor, inward: Tensor) -> Factors:
    (out_values, outputs), (in_values, inputs) = (torch.linalg.eigh(part.double()) for part in (outward, inward))
    return Factors(outputs.float(), inputs.float(), out_values.clamp(min=0).outer(in_values.clamp(min=0)).float())


def _patches(layer: nn.Module, x: Tensor) -> Tensor:
    """One row for each place at which the layer's weight is applied."""
    if isinstance(layer, nn.Conv2d):
        mode = "constant" if layer.padding_mode == "zeros" else layer.padding_mode
        padded = F.pad(x, layer._reversed_padding_repeated_twice, mode)
        x = F.unfold(padded, layer.kernel_size, layer.dilation, 0, layer.stride).mT
    return x.reshape(-1, x.shape[-1])
