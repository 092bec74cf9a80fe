"""Data, comparisons and dense textbook twins that several test files share."""

import jax
import numpy as np
import pytest
from scipy.interpolate import BSpline, CubicSpline

from jaxsmooth.smoothers.table import METHODS

# Their search can end at another minimum, and stops early by design.
NONLINEAR = ("pade", "smooth")

every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def methods(*, fast):
    """Cross a test with every method. Those not named in `fast` go to the slow tier."""
    return pytest.mark.parametrize(
        "method",
        [
            pytest.param(method, id=name, marks=() if name in fast else pytest.mark.slow)
            for name, method in METHODS.items()
        ],
    )


def is_nonlinear(method):
    return method.__name__ in NONLINEAR


def smoothing_option(method):
    """Return the name of the number that sets a method's smoothing, or skip the test."""
    if is_nonlinear(method):
        pytest.skip("no single number sets its smoothing")
    return "bandwidth" if method.__name__ == "kernel_regression" else "lam"


def wave(x):
    return np.sin(2 * np.pi * x)


def noisy(x, seed=0, sd=0.3, batch=()):
    shape = np.broadcast_shapes((*batch, 1), np.shape(x))
    return wave(x) + sd * np.random.default_rng(seed).standard_normal(shape)


def sine(n=100, seed=0, batch=()):
    """Even points on [0, 1], one period, and noise of sd 0.3."""
    x = np.linspace(0, 1, n)
    return x, noisy(x, seed, batch=batch)


def rough_data(seed=0, n=100):
    """Unsorted, uneven x on [3, 10] with ties, and uneven weights."""
    rng = np.random.default_rng(seed)
    u = rng.choice(np.linspace(0, 1, 4 * n), n)
    weights = rng.uniform(0.5, 4, n)
    return 3 + 7 * u, 5 + 2 * wave(u) + 0.6 * rng.standard_normal(n) / weights**0.5, weights


def assert_same(actual, expected, y, tolerance=1e-6):
    """Both are finite, and agree to `tolerance` of sd(y)."""
    assert np.shape(actual) == np.shape(expected)
    assert np.max(np.abs(np.asarray(actual) - np.asarray(expected))) <= tolerance * np.nanstd(y)


def assert_finite(*trees):
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trees))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def cosine(a, b):
    a, b = np.ravel(a).astype(float), np.ravel(b).astype(float)
    return a @ b / np.sqrt((a @ a) * (b @ b))


def quantile_knots(x, count):
    return np.quantile(np.unique(x), np.linspace(0, 1, count + 2))


def natural_model(x, knots):
    """Natural cubics by their values at `knots`, and ∫f''² (Green and Silverman, 1994)."""
    gaps, identity = np.diff(knots), np.eye(len(knots))
    q = np.diff(np.diff(identity, axis=0) / gaps[:, None], axis=0)
    r = (
        np.diag((gaps[:-1] + gaps[1:]) / 3)
        + np.diag(gaps[1:-1] / 6, 1)
        + np.diag(gaps[1:-1] / 6, -1)
    )
    design = CubicSpline(knots, identity, bc_type="natural")(x)
    return design, np.linalg.solve(np.linalg.cholesky(r), q)


def bspline_model(x, count, degree=3):
    step = np.ptp(x) / (count + 1)
    knots = x.min() + step * np.arange(-degree, count + degree + 2)
    design = BSpline.design_matrix(x, knots, degree, extrapolate=True).toarray()
    return design, np.diff(np.eye(design.shape[1]), 2, axis=0)


def truncated_model(x, count, degree=3):
    powers = np.maximum(x[:, None] - quantile_knots(x, count)[1:-1], 0) ** degree
    design = np.hstack([np.vander(x - x.mean(), degree + 1), powers])
    return design, np.eye(design.shape[1])[degree + 1 :]


def thin_plate_model(x, count):
    knots = quantile_knots(x, count)[1:-1]
    values, vectors = np.linalg.eigh(np.abs(knots[:, None] - knots) ** 3)
    design = np.hstack([np.vander(x, 2), np.abs(x[:, None] - knots) ** 3])
    return design, np.pad((vectors * np.abs(values) ** 0.5).T, ((0, 0), (2, 0)))


def dense_fit(model, y, weights, lam):
    """Minimise ``Σ w (y − B c)² + λ |D c|²`` for ``model = (B, D)``, and score the answer."""
    design, root_penalty = model
    n, root = len(y), np.sqrt(weights)
    q, r = np.linalg.qr(np.vstack([design * root[:, None], lam**0.5 * root_penalty]))
    coefficients = np.linalg.solve(r, q[:n].T @ (root * y))
    fitted, leverages = design @ coefficients, np.sum(q[:n] ** 2, axis=1)
    rss, edf = weights @ (y - fitted) ** 2, leverages.sum()
    contrasts = n - design.shape[1] + len(root_penalty)
    misfit = rss + lam * np.sum((root_penalty @ coefficients) ** 2)
    log_det = 2 * np.log(np.abs(np.diag(r))).sum() - len(root_penalty) * np.log(lam)
    return {
        "fitted": fitted,
        "edf": edf,
        "sigma2": rss / (n - edf),
        "gcv": np.log(n * rss / (n - edf) ** 2),
        "loocv": np.log(np.mean(weights * ((y - fitted) / (1 - leverages)) ** 2)),
        "aicc": np.log(rss / n) + 1 + 2 * (edf + 1) / (n - edf - 2),
        "reml": np.log(misfit / contrasts) + log_det / contrasts,
    }
