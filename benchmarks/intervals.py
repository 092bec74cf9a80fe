"""How often 95% intervals hold the truth, and their width as a ratio to mgcv's.

python benchmarks/intervals.py [METHOD ...]
"""

import sys

import numpy as np
import pandas as pd
from curves import CURVES, draw
from r_fits import r_fits, require_r

from jaxsmooth.smoothers.table import METHODS

# curve, design, noise
CASES = (
    ("line", "even", 0.5),
    ("sine", "random", 0.4),
    ("decay", "even", 0.2),
    ("damped wave", "random", 0.3),
    ("sharp rise", "even", 0.2),
    ("narrow peak", "even", 0.3),
    ("three bumps", "random", 0.4),
    ("kinks", "random", 0.2),
)
N, REPLICATIONS, PEER_REPLICATIONS = 200, 200, 20


def holds(limits, values):
    return (limits[0] <= values) & (values <= limits[1])


def on_curve(method, curve, design, noise):
    x, truth, y = draw(curve, design, N, noise, REPLICATIONS)
    fit, few = method(x, y), slice(PEER_REPLICATIONS)
    lower, upper = pointwise = fit.interval(x)
    peer_width = 2 * 1.96 * r_fits("mgcv REML", x[few], y[few], x[few])[1].mean()
    slope = (CURVES[curve](x + 1e-6) - CURVES[curve](x - 1e-6)) / 2e-6
    return {
        "pointwise": holds(pointwise, truth).mean(),
        "width": np.mean((upper - lower)[few]) / peer_width,
        "simultaneous": holds(fit.interval(x, kind="simultaneous"), truth).all(axis=1).mean(),
        "slope": holds(fit.interval(x, deriv=1), slope).mean(),
    }


def on_changing_noise(method):
    """A fall like LIDAR's, with noise that grows sevenfold along x."""
    x = np.linspace(0, 1, N)
    noise = (0.02 + 0.12 * x**2) * np.random.default_rng(0).standard_normal((2, REPLICATIONS, N))
    y, new_y = -0.7 / (1 + np.exp(-14 * (x - 0.6))) + noise
    held = holds(method(x, y).interval(x, kind="prediction"), new_y)
    return {"quiet half": held[:, x < 0.5].mean(), "noisy half": held[:, x >= 0.5].mean()}


if __name__ == "__main__":
    require_r()
    for name in sys.argv[1:] or METHODS:
        table = pd.DataFrame({case[0]: on_curve(METHODS[name], *case) for case in CASES}).T
        print(f"\n{name}\n{table.round(3)}")
        print("prediction:", pd.Series(on_changing_noise(METHODS[name])).round(3).to_dict())
