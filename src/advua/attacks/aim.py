"""Pointing any attack at a threat: its norm, and the label it must reach."""

import inspect

import torch
from torch import Tensor, nn

from advua.attacks.ball import project
from advua.core.checks import InputError
from advua.core.losses import margin
from advua.core.protocols import Attack
from advua.core.threat import Threat


class TargetOrNot(nn.Module):
    """Two classes: 1 where `model` answers `target`, else 0. To break class 0 is to reach the target."""

    def __init__(self, model: nn.Module, target: int) -> None:
        super().__init__()
        self.model, self.target = model, target
        self.row_bytes, self.is_surrogate = getattr(model, "row_bytes", 1), getattr(model, "is_surrogate", False)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.model(x)
        short = margin(logits, torch.full((len(x),), self.target, device=x.device))
        return torch.stack([short, torch.zeros_like(short)], 1)


def aimed(model: nn.Module, y: Tensor, threat: Threat) -> tuple[nn.Module, Tensor]:
    """A model and labels on which any mistake is a win for the attacker."""
    return (model, y) if threat.target is None else (TargetOrNot(model, threat.target), torch.zeros_like(y))


def propose(attack: Attack, model: nn.Module, x: Tensor, y: Tensor, threat: Threat) -> Tensor:
    """What `attack` makes of `x`, held to the threat's bound."""
    model, y = aimed(model, y, threat)
    proposal = attack(model, x.clone(), y, threat.epsilon, **_options(threat))
    return project(proposal.detach(), x, threat.epsilon, threat.norm)


def check_norm(name: str, attack: Attack, threat: Threat) -> None:
    if options := _options(threat):
        try:
            inspect.signature(attack.forward if isinstance(attack, nn.Module) else attack).bind_partial(**options)
        except TypeError:
            raise InputError(f"norm={threat.norm} needs the attack {name} to take the keyword norm. Add it.") from None


def _options(threat: Threat) -> dict[str, str]:
    """An attack that knows only L-infinity needs no such argument."""
    return {} if threat.norm == "linf" else {"norm": threat.norm}
