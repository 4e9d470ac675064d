"""One theorem's check, as plain data."""

from typing import Any

import numpy as np

from advua.theory import clean_error, local_density, robust_error

_CHECKS = {1: local_density.check, 2: robust_error.check, 3: clean_error.check}


def simulate(theorem: int, seed: int) -> dict[str, Any]:
    found = _CHECKS[theorem](np.random.default_rng(seed))
    rows = found.table.astype(object).where(found.table.notna(), None).to_dict("records")
    return {"theorem": theorem, **{name: text for name, text in vars(found).items() if name != "table"}, "rows": rows}
