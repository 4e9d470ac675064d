"""How much adversarial robustness can a malicious unlearning request take away?"""

# Lazy, so that the command line can answer without loading torch.
lazy from advua.attacks.autoattack import AutoAttack
lazy from advua.attacks.cw import CW
lazy from advua.attacks.pgd import PGD
lazy from advua.core.checks import InputError
lazy from advua.data.custom.load import load_data
lazy from advua.defenses.anchor import Anchor
lazy from advua.defenses.repair import Repair
lazy from advua.defenses.screen import Screen
lazy from advua.extraction.assess import assess
lazy from advua.extraction.extract import Extraction, extract
lazy from advua.extraction.inversion import invert
lazy from advua.extraction.serve import serve
lazy from advua.selection.advua import AdvUA
lazy from advua.selection.influence import Influence
lazy from advua.study.audit import audit
lazy from advua.study.defended import defend
lazy from advua.study.result import Result
lazy from advua.unlearning.finetune import Finetune
lazy from advua.unlearning.first_order import FirstOrder
lazy from advua.unlearning.function import Function
lazy from advua.unlearning.neggrad_plus import NegGradPlus
lazy from advua.unlearning.retrain import Retrain
lazy from advua.unlearning.salun import SalUn
lazy from advua.unlearning.scrub import SCRUB
lazy from advua.unlearning.second_order import SecondOrder
lazy from advua.unlearning.sisa import SISA
lazy from advua.unlearning.ssd import SSD
lazy from advua.unlearning.unrolling_sgd import UnrollingSGD

__all__ = [
    "CW",
    "PGD",
    "SCRUB",
    "SISA",
    "SSD",
    "AdvUA",
    "Anchor",
    "AutoAttack",
    "Extraction",
    "Finetune",
    "FirstOrder",
    "Function",
    "Influence",
    "InputError",
    "NegGradPlus",
    "Repair",
    "Result",
    "Retrain",
    "SalUn",
    "Screen",
    "SecondOrder",
    "UnrollingSGD",
    "assess",
    "audit",
    "defend",
    "extract",
    "invert",
    "load_data",
    "serve",
]
