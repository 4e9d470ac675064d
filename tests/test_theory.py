import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from advua.theory import gaussian, local_density, robust_error
from advua.theory.simulate import simulate


def rows(theorem):
    return pd.DataFrame(simulate(theorem, seed=0)["rows"])


def test_theorem_1_holds_only_as_eq_5_and_the_simulation_agrees_with_the_exact_share():
    table = rows(1)
    assert ((table.simulated - table.exact).abs() < 5 * table.simulated_se + 5e-4).all()
    sound = table[table.q_above_offset].groupby("case").holds.all()
    assert sound.to_dict() == {"Eq. 4": False, "Eq. 5": True, "Eq. 8": False}
    assert not table[~table.q_above_offset & (table.case == "Eq. 5")].holds.any()


@given(st.integers(1, 500), st.floats(0.1, 5), st.floats(0, 20), st.floats(0.01, 100))
def test_eq_5_is_a_bound_whenever_q_exceeds_the_offset(d, sigma, offset, slack):
    assert local_density.share_within(offset + slack, d, sigma, offset) >= 1 - sigma**2 * d / slack**2


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_the_exact_error_is_that_of_attacking_drawn_rows(epsilon):
    random, sigma = np.random.default_rng(0), 3.0
    theta = gaussian.draw_theta(random, 40)
    w = gaussian.learn(random, theta, sigma, np.full(5, 0.2))
    y = random.choice([-1, 1], 100_000)[:, None]
    attacked = y * theta + sigma * random.standard_normal((len(y), 40)) - epsilon * y * np.sign(w)
    assert gaussian.error(w, theta, sigma, epsilon) == pytest.approx((y[:, 0] * (attacked @ w) < 0).mean(), abs=0.005)


def test_theorem_2s_simulation_meets_its_closed_form_and_is_labelled_as_outside_the_conditions():
    table = rows(2)
    simulated = table.dropna(subset="simulated")
    assert simulated.simulated.to_numpy(float) == pytest.approx(simulated.exact.to_numpy(), abs=0.02)
    assert simulated.case.str.contains("outside").all()
    assert table[table.simulated.isna()].within_conditions.all()
    assert all(part.exact.is_monotonic_decreasing for _, part in table.groupby("case"))


def test_no_smaller_dimension_meets_theorem_2s_conditions():
    d = robust_error.smallest_dimension()
    assert d == pytest.approx((32 * 32 * 4 * 8 * math.log(d)) ** 2)
    for factor, met in ((0.99, False), (1.01, True)):
        assert robust_error.meets_conditions(factor * d, robust_error.largest_sigma(factor * d), 0.5) == met


def test_theorem_3_fails_only_for_weights_below_zero():
    table = rows(3)
    assert table.groupby("case", sort=False).holds.all().tolist() == [True, True, False]
    large = table[table.exact > 0.01]
    assert ((large.simulated - large.exact).abs() < 5 * large.simulated_se).all()
