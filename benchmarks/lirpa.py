"""auto_LiRPA, the peer for interval bounds.

Its last release on PyPI, 0.3, uses names that NumPy and torch have since moved. This puts them back; the
bounds are computed by its own, unchanged code.
"""

import sys
import warnings
from types import SimpleNamespace

import numpy as np
import torch
import torch.onnx.symbolic_helper
import torch.onnx.utils
from torch import Tensor, nn
from torch.onnx._internal.torchscript_exporter import _globals, utils

sys.modules["numpy.lib.arraysetops"] = SimpleNamespace(isin=np.isin)
torch.jit.script = torch.jit._script.script
torch.onnx.utils._optimize_graph = utils._optimize_graph
torch.onnx.symbolic_helper._set_opset_version = lambda n: setattr(_globals.GLOBALS, "export_onnx_opset_version", n)
torch._C.Node.__getitem__ = lambda node, key: getattr(node, node.kindOf(key))(key)

with warnings.catch_warnings():  # the import changes the warning filters
    from auto_LiRPA import BoundedModule, BoundedTensor, PerturbationLpNorm

_members = BoundedModule._named_members
BoundedModule._named_members = lambda self, *args, remove_duplicate, **options: _members(self, *args, **options)


def bounded(network: nn.Module, example: Tensor) -> BoundedModule:
    with warnings.catch_warnings(action="ignore"):
        return BoundedModule(network, example)


def logits_and_upper(model: BoundedModule, x: Tensor, y: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """The clean logits, and upper bounds on z_c - z_y with the last layer folded in."""
    ball = PerturbationLpNorm(norm=np.inf, eps=epsilon, x_L=(x - epsilon).clamp(min=0), x_U=(x + epsilon).clamp(max=1))
    logits = model(BoundedTensor(x, ball))
    eye = torch.eye(logits.shape[1], device=x.device)
    return logits, model.compute_bounds(C=eye - eye[y, None], IBP=True, method=None)[1]
