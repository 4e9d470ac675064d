"""The Gaussian model of Theorems 2 and 3: y is 1 or -1, and x is drawn from N(y theta, sigma^2 I)."""

import numpy as np
from scipy.stats import norm


def draw_theta(random: np.random.Generator, d: int) -> np.ndarray:
    theta = random.standard_normal(d)
    return theta * d**0.5 / np.linalg.norm(theta)


def learn(random: np.random.Generator, theta: np.ndarray, sigma: float, weights: np.ndarray) -> np.ndarray:
    """sum_i weights_i y_i x_i, over fresh rows."""
    learned: np.ndarray = weights @ (theta + sigma * random.standard_normal((len(weights), len(theta))))
    return learned


def error(w: np.ndarray, theta: np.ndarray, sigma: float, epsilon: float = 0) -> float:
    """The exact error of sign(<w, x>) under the best L-infinity attack, which takes epsilon |w|_1 off the margin."""
    return float(norm.cdf(-(w @ theta - epsilon * np.abs(w).sum()) / (sigma * np.linalg.norm(w))))


def limit_error(d: float, sigma: float, rows: float, epsilon: float = 0) -> float:
    """`error` for the mean of so many `rows`, as d grows: each entry of w is then N(0, 1 + sigma^2 / rows)."""
    return float(norm.cdf(-(d**0.5) / sigma * ((1 + sigma**2 / rows) ** -0.5 - epsilon * (2 / np.pi) ** 0.5)))
