"""How much adversarial robustness can a malicious unlearning request take away?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from advua.attacks.cw import CW as CW
    from advua.attacks.pgd import PGD as PGD
    from advua.core.checks import InputError as InputError
    from advua.selection.advua import AdvUA as AdvUA
    from advua.study.audit import audit as audit
    from advua.study.result import Result as Result
    from advua.unlearning.first_order import FirstOrder as FirstOrder
    from advua.unlearning.retrain import Retrain as Retrain
    from advua.unlearning.second_order import SecondOrder as SecondOrder
    from advua.unlearning.sisa import SISA as SISA
    from advua.unlearning.unrolling_sgd import UnrollingSGD as UnrollingSGD

# Imported on first use, so that the command line can answer without loading torch.
_HOMES = {
    "AdvUA": "selection.advua",
    "CW": "attacks.cw",
    "FirstOrder": "unlearning.first_order",
    "InputError": "core.checks",
    "PGD": "attacks.pgd",
    "Result": "study.result",
    "Retrain": "unlearning.retrain",
    "SISA": "unlearning.sisa",
    "SecondOrder": "unlearning.second_order",
    "UnrollingSGD": "unlearning.unrolling_sgd",
    "audit": "study.audit",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
