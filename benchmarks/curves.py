"""True curves and designs for the accuracy and coverage benchmarks."""

import numpy as np


def _bump(x, centre, width):
    return np.exp(-(((x - centre) / width) ** 2) / 2)


CURVES = {
    "line": lambda x: x,
    "parabola": lambda x: (x - 0.4) ** 2,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "five periods": lambda x: np.sin(10 * np.pi * x + 1),
    "decay": lambda x: np.exp(-7 * x),
    "damped wave": lambda x: np.exp(-4 * x) * np.cos(7 * np.pi * x),
    "square root": np.sqrt,
    "sharp rise": lambda x: np.tanh(30 * (x - 0.55)),
    "narrow peak": lambda x: x + 3 * _bump(x, 0.6, 0.02),
    "three bumps": lambda x: _bump(x, 0.2, 0.04) + 0.7 * _bump(x, 0.5, 0.1) - _bump(x, 0.8, 0.03),
    "kinks": lambda x: np.abs(x - 0.3) - 1.5 * np.maximum(x - 0.7, 0),
    "steps": lambda x: (x > 0.35) - 0.6 * (x > 0.7) + 0.5 * x,
    "twelve periods": lambda x: np.sin(24 * np.pi * x) + x,
}

DESIGNS = {
    "even": lambda rng, shape: np.broadcast_to(np.linspace(0, 1, shape[-1]), shape),
    "random": lambda rng, shape: np.sort(rng.uniform(size=shape)),
    "skewed": lambda rng, shape: np.sort(rng.beta(1, 2, size=shape)),
}


def draw(curve, design, n, noise, replications):
    """Return x, the true curve and y. `noise` is relative to the curve's standard deviation."""
    rng = np.random.default_rng([list(CURVES).index(curve), list(DESIGNS).index(design), n])
    x = DESIGNS[design](rng, (replications, n))
    truth = CURVES[curve](x)
    sd = noise * CURVES[curve](np.linspace(0, 1, 1001)).std()
    return x, truth, truth + sd * rng.standard_normal(x.shape)
