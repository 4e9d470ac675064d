"""Bounds on a whole network's logits."""

from typing import Any

import torch
from torch import Tensor, fx, nn

from advua.bounds.graph import IN_PLACE, refusal, trace
from advua.bounds.rules import Box, rule_for


class Bounds(fx.Interpreter):
    """Runs the network's graph on boxes. It shares the network's weights, and is traced in its present mode."""

    def __init__(self, network: nn.Module) -> None:
        if fx.Tracer().is_leaf_module(network, ""):
            network = nn.Sequential(network)  # the root is always traced into
        graph = trace(network)
        super().__init__(network, graph=graph)
        self.extra_traceback = False
        self.last = graph.output_node().args[0]

    def __call__(self, x: Tensor, y: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
        """The clean logits, and upper bounds on z_c - z_y over all valid inputs within `epsilon`; each (N, C)."""
        self.labels = y
        box = self.run(Box.between(x.clone(), (x - epsilon).clamp_(min=0), (x + epsilon).clamp_(max=1)))
        if isinstance(box, Box):  # no linear layer came last
            own = y[:, None]
            upper = box.center + box.radius - (box.center - box.radius).gather(1, own)
            return box.point, upper.scatter(1, own, 0)
        return box[0], box[1]

    def run_node(self, node: fx.Node) -> Any:
        if node.op == "output" or not any(isinstance(self.env[source], Box) for source in node.all_input_nodes):
            return super().run_node(node)
        layer = self._layer(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        if node is self.last and type(layer) is nn.Linear:
            return layer(args[0].point), _folded(layer, args[0], self.labels)
        kind = type(layer) if isinstance(layer, nn.Module) else layer
        name = f"the layer {node.target if node.op == 'call_module' else node.name} ({kind.__name__})"
        writes = layer in IN_PLACE or getattr(layer, "inplace", False) or kwargs.get("inplace")
        if writes and self._has_alias(node.all_input_nodes[0]):
            raise refusal(f"{name}, an in-place write to a tensor that another name also reads")
        try:
            box = rule_for(IN_PLACE.get(kind, kind))(IN_PLACE.get(layer, layer), *args, **kwargs)
        except TypeError:  # an argument that the rule does not know
            box = NotImplemented
        if box is NotImplemented:
            raise refusal(name)
        if writes:
            self.env[node.all_input_nodes[0]] = box
        return box

    def _has_alias(self, source: fx.Node) -> bool:
        """The interpreter drops each value after its last use, so those that it still holds will be read again."""
        memory = {n: box.point.untyped_storage().data_ptr() for n, box in self.env.items() if isinstance(box, Box)}
        return any(other is not source and other.users and memory[other] == memory.get(source) for other in memory)

    def _layer(self, node: fx.Node) -> Any:
        if not isinstance(node.target, str):
            return node.target
        return self.fetch_attr(node.target) if node.op == "call_module" else getattr(Tensor, node.target)


def _folded(layer: nn.Linear, box: Box, y: Tensor) -> Tensor:
    """Bound z_c - z_y as one linear function of the features, which is tighter than bounding each logit."""
    logits = layer(box.center)
    spread = (layer.weight - layer.weight[y, None]).abs()
    return logits - logits.gather(1, y[:, None]) + torch.bmm(spread, box.radius[:, :, None])[:, :, 0]
