"""Compare the criteria that choose a kernel bandwidth, by their error against the true curve.

Run ``python benchmarks/kernel_criteria.py``. Each replication's mean squared error is divided by
that of the best fixed bandwidth for its curve and n, which only the true curve can reveal.
"""

import numpy as np

from jaxsmooth import kernel_regression

CURVES = {
    "line": lambda x: x,
    "sine": lambda x: np.sin(2 * np.pi * x),
    "fast sine": lambda x: np.sin(8 * np.pi * x),
    "bump": lambda x: x + 2 * np.exp(-((16 * (x - 0.5)) ** 2)),
    "step": lambda x: np.tanh(30 * (x - 0.4)),
    "decay": lambda x: 2 * np.exp(-6 * x),
}
CRITERIA = ("aicc", "gcv", "loocv")
SIZES = (25, 60, 200)
REPLICATIONS = 200
NOISE = 0.3


def squared_errors(x, y, truth, **options):
    return np.mean((kernel_regression(x, y, **options).fitted - truth) ** 2, axis=-1)


def relative_errors(curve, n, rng):
    """Return each criterion's errors over that of the best fixed bandwidth."""
    x = rng.uniform(size=(REPLICATIONS, n))
    truth = curve(x)
    y = truth + NOISE * rng.normal(size=x.shape)
    best = min(squared_errors(x, y, truth, bandwidth=h).mean() for h in np.geomspace(0.005, 1, 24))
    return [squared_errors(x, y, truth, criterion=criterion) / best for criterion in CRITERIA]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |")


def main():
    rng = np.random.default_rng(0)
    print_row("n", "curve", *CRITERIA)
    print_row(*["---"] * (2 + len(CRITERIA)))
    means = []
    for n in SIZES:
        for name, curve in CURVES.items():
            means.append(np.mean(relative_errors(curve, n, rng), axis=1))
            print_row(n, name, *(f"{mean:.2f}" for mean in means[-1]))
    print_row("all", "geometric mean", *(f"{m:.2f}" for m in np.exp(np.log(means).mean(axis=0))))


if __name__ == "__main__":
    main()
