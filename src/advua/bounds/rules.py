"""Interval arithmetic for each kind of layer."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Box:
    """Activations within `radius` of `center`. The clean input's own, `point`, give BatchNorm its statistics."""

    point: Tensor
    center: Tensor
    radius: Tensor

    @classmethod
    def between(cls, point: Tensor, lower: Tensor, upper: Tensor) -> Box:
        center = lower.lerp(upper, 0.5)
        return cls(point, center, upper - center)


type Rule = Callable[..., Any]  # (layer, *its arguments) -> its output, with boxes for tensors; else NotImplemented


def _averaging(layer: Any, box: Box, *args: Any, **kwargs: Any) -> Box:
    """A linear map with no negative coefficient."""
    return Box(*(layer(part, *args, **kwargs) for part in (box.point, box.center, box.radius)))


def _monotone(layer: Any, box: Box, *args: Any, **kwargs: Any) -> Box:
    parts = (box.point, box.center - box.radius, box.center + box.radius)
    return Box.between(*(layer(part, *args, **kwargs) for part in parts))


def _linear(layer: nn.Linear, box: Box) -> Box:
    return Box(layer(box.point), layer(box.center), F.linear(box.radius, layer.weight.abs()))


def _convolution(layer: nn.Conv2d, box: Box) -> Box:
    return Box(layer(box.point), layer(box.center), layer._conv_forward(box.radius, layer.weight.abs(), None))


def _weighted(layer: Any, box: Box, weight: Tensor, bias: Tensor | None = None, *args: Any, **kwargs: Any) -> Box:
    """The functional form of either."""
    point, center = (layer(part, weight, bias, *args, **kwargs) for part in (box.point, box.center))
    return Box(point, center, layer(box.radius, weight.abs(), None, *args, **kwargs))


def _normalize(layer: Any, box: Box) -> Box:
    std = torch.as_tensor(layer.std).to(box.radius).view(-1, 1, 1)
    return Box(layer(box.point), layer(box.center), box.radius / std.abs())


def _batch_norm(layer: nn.BatchNorm2d, box: Box) -> Box:
    if layer.running_mean is None or layer.running_var is None:
        return NotImplemented  # a row's output would depend on the other rows
    variance, mean = layer.running_var, layer.running_mean
    others = [dim for dim in range(box.point.ndim) if dim != 1]
    if layer.training:
        variance, mean = torch.var_mean(box.point.to(mean.dtype), others, correction=0)
    scale = (variance + layer.eps).rsqrt() * (1 if layer.weight is None else layer.weight)
    shift = (0 if layer.bias is None else layer.bias) - mean * scale
    scale, shift = (part.view(-1, *[1] * (len(others) - 1)) for part in (scale, shift))
    return Box(layer(box.point), box.center * scale + shift, box.radius * scale.abs())


def _dropout(layer: Any, box: Box, *args: Any, **kwargs: Any) -> Box:
    if not getattr(layer, "training", kwargs.get("training", True)):
        return box
    return _averaging(torch.mul, box, layer(torch.ones_like(box.point), *args, **kwargs))


def _sum(layer: Any, *terms: Any) -> Box:
    """A residual sum, or a shift by a constant."""
    point, center = (layer(*(getattr(t, part) if isinstance(t, Box) else t for t in terms)) for part in _PLACES)
    first, *second = (term.radius for term in terms if isinstance(term, Box))
    return Box(point, center, sum(second, first).expand_as(center))


def _scaling(layer: Any, box: Any, factor: Any) -> Box:
    if isinstance(factor, Box):
        return NotImplemented if isinstance(box, Box) or layer is operator.truediv else _scaling(layer, factor, box)
    return Box(layer(box.point, factor), layer(box.center, factor), layer(box.radius, abs(factor)))


def _shape(layer: Any, box: Box, *args: Any) -> Any:
    found = layer(box.point, *args)
    return NotImplemented if isinstance(found, Tensor) else found


_PLACES = ("point", "center")
_KINDS: dict[Rule, tuple[Any, ...]] = {
    _averaging: (
        *(nn.Identity, nn.Flatten, torch.flatten, Tensor.flatten, Tensor.view, Tensor.reshape, Tensor.contiguous),
        *(nn.AvgPool2d, nn.AdaptiveAvgPool2d, F.avg_pool2d, F.adaptive_avg_pool2d, torch.mean, Tensor.mean),
        *(nn.AvgPool1d, nn.AdaptiveAvgPool1d),
    ),
    _monotone: (
        nn.ReLU,
        F.relu,
        torch.relu,
        Tensor.relu,
        nn.MaxPool1d,
        nn.MaxPool2d,
        nn.AdaptiveMaxPool2d,
        F.max_pool2d,
    ),
    _linear: (nn.Linear,),
    _weighted: (F.linear, F.conv1d, F.conv2d),
    _convolution: (nn.Conv1d, nn.Conv2d),
    _batch_norm: (nn.BatchNorm1d, nn.BatchNorm2d),
    _dropout: (nn.Dropout, nn.Dropout2d, F.dropout),
    _sum: (operator.add, operator.sub, torch.add),
    _scaling: (operator.mul, operator.truediv),
    _shape: (getattr, Tensor.size),
}
_RULES: dict[Any, Rule] = {kind: rule for rule, kinds in _KINDS.items() for kind in kinds}


def rule_for(kind: Any) -> Rule:
    """`kind` is a layer's exact class, or a function."""
    if kind.__name__ == "Normalize" and kind.__module__.startswith("torchvision."):  # by name: the import is slow
        return _normalize
    return _RULES.get(kind, lambda *args, **kwargs: NotImplemented)
