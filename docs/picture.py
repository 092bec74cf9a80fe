"""Draw the README's picture: python docs/picture.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import jaxsmooth as js

x = np.linspace(0, 1, 300)
truth = np.sin(4 * x) + 2 * np.exp(-(((x - 0.3) / 0.02) ** 2))
y = truth + (0.1 + 0.3 * x**2) * np.random.default_rng(0).standard_normal(len(x))

figure = Figure(figsize=(9, 3), layout="constrained")
for ax, method in zip(
    figure.subplots(1, 2, sharey=True), (js.smooth, js.smoothing_spline), strict=True
):
    fit = method(x, y)
    fit.plot(ax)
    ax.plot(x, truth, "k--", linewidth=0.8, zorder=4)
    ax.set_title(f"js.{fit.method}: rms error {np.sqrt(np.mean((fit.fitted - truth) ** 2)):.3f}")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100)
