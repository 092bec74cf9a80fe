"""Fit a batch of generated curves, and print the error against the true curve and the time."""

import time

import numpy as np

import jaxsmooth as js

CURVES, POINTS, NOISE = 1000, 200, 0.2

rng = np.random.default_rng(0)
x = np.linspace(0, 1, POINTS)
centre, width = rng.uniform(0.3, 0.7, (CURVES, 1)), rng.uniform(0.02, 0.1, (CURVES, 1))
truth = np.sin(3 * x) + 2 / (1 + ((x - centre) / width) ** 2)
y = truth + NOISE * rng.standard_normal(truth.shape)

print(f"{CURVES} peaks of {POINTS} points, with noise of sd {NOISE}")
print(f"{'method':<20}{'rms error':>10}{'first call':>13}{'later calls':>13}")
for method in (js.smooth, js.pade, js.smoothing_spline):
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        fit = method(x, y)
        seconds.append(time.perf_counter() - start)
    error = np.sqrt(np.mean((fit.fitted - truth) ** 2))
    print(f"{method.__name__:<20}{error:>10.4f}{seconds[0]:>11.2f} s{seconds[1]:>11.2f} s")
