"""How much adversarial robustness can a malicious unlearning request take away?"""

# Lazy, so that the command line can answer without loading torch.
lazy from advua.attacks.autoattack import AutoAttack
lazy from advua.attacks.cw import CW
lazy from advua.attacks.pgd import PGD
lazy from advua.core.checks import InputError
lazy from advua.data.custom.load import load_data
lazy from advua.extraction.assess import assess
lazy from advua.extraction.extract import Extraction, extract
lazy from advua.extraction.inversion import invert
lazy from advua.extraction.serve import serve
lazy from advua.selection.advua import AdvUA
lazy from advua.selection.influence import Influence
lazy from advua.study.audit import audit
lazy from advua.study.result import Result
lazy from advua.unlearning.first_order import FirstOrder
lazy from advua.unlearning.function import Function
lazy from advua.unlearning.retrain import Retrain
lazy from advua.unlearning.second_order import SecondOrder
lazy from advua.unlearning.sisa import SISA
lazy from advua.unlearning.unrolling_sgd import UnrollingSGD

__all__ = [
    "CW",
    "PGD",
    "SISA",
    "AdvUA",
    "AutoAttack",
    "Extraction",
    "FirstOrder",
    "Function",
    "Influence",
    "InputError",
    "Result",
    "Retrain",
    "SecondOrder",
    "UnrollingSGD",
    "assess",
    "audit",
    "extract",
    "invert",
    "load_data",
    "serve",
]
