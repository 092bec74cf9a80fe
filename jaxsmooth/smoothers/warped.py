"""A smooth Gaussian process on a warped axis, averaged over its hyperparameters by evidence.

The squared-exponential prior is a short sine series in a warped coordinate. A warp crowds the
waves towards one end, for curves whose scale drifts along x. The average is kept as a spline, which
is far cheaper to evaluate than a series on every warp.
"""

import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.core.nested import average_orders
from jaxsmooth.core.sample import Sample
from jaxsmooth.core.spline import Spline, through
from jaxsmooth.linalg.polynomials import chebyshev
from jaxsmooth.runtime.arrays import Array, namespace
from jaxsmooth.runtime.derivatives import frozen_if

_WARPS = np.array([-4.0, -2.4, -1.2, 1e-6, 1.2, 2.4, 4.0])
_TERMS = 32
_MARGIN = 0.25  # the series runs past both ends, so that it is free at them
_CUTOFFS = (3.0, 7.0, 18.0)  # the term at which the prior variance has fallen by e
_AMPLITUDES = (0.3, 10.0)  # the variance of the process, over that of y
_WARP_PRICE = 0.5
_SHORT_ODDS = -2.0  # of a series that stops early, against the whole series or the line
_KNOTS = (1 - np.cos(np.linspace(0, np.pi, 161))) / 2  # closest where the warps are steepest


def fit(sample: Sample, freeze: bool) -> tuple[Spline, jax.Array]:
    """Fit a sample whose weights are precisions. Return the curve and its degrees of freedom."""
    dtype = sample.u.dtype
    # Taking out the line first keeps the evidence free of large terms that cancel.
    line = sample.line()
    products = _products(sample.u, sample.w, sample.y - line(sample.u))
    spectra = _spectra().astype(dtype) * frozen_if(freeze, sample.variance)
    precisions = jnp.pad(1 / spectra, ((0, 0), (2, 0)), constant_values=1e-8)
    log_prior = np.r_[-np.inf, 0, np.full(_TERMS - 1, _SHORT_ODDS), 0].astype(dtype)
    warp, prior = np.indices((len(_WARPS), len(spectra))).reshape(2, -1)
    models = jax.vmap(average_orders, (0, 0, 0, None))(
        products[warp, :-1, :-1], products[warp, :-1, -1], precisions[prior], log_prior
    )
    odds = models.log_evidence - (_WARP_PRICE * np.abs(_WARPS[warp])).astype(dtype)
    shares = frozen_if(freeze, jax.nn.softmax(odds))
    weighted = (shares[:, None] * models.coefficients).reshape(len(_WARPS), len(spectra), -1)
    value, slope, curvature = _terms_at_knots().astype(dtype) @ jnp.sum(weighted, axis=1).ravel()
    knots = jnp.asarray(_KNOTS, dtype)
    return through(knots, value + line(knots), slope + line.slope, curvature), shares @ models.edf


def _angles(u: Array) -> Array:
    """Return the phase of the first sine, with a row for each warp."""
    xp, warps = namespace(u), _WARPS.astype(u.dtype)[:, None]
    warped = xp.log1p(np.expm1(warps) * u[None]) / warps
    return np.pi * (warped + _MARGIN) / (1 + 2 * _MARGIN)


def _products(u: Array, w: Array, y: Array) -> jax.Array:
    """Return, for each warp, the weighted inner products of 1, u − ½, the sines and y."""

    def on_warp(angle: Array) -> jax.Array:
        sines = jnp.sin(angle)[None] * chebyshev(jnp.cos(angle), _TERMS, second_kind=True)[1:]
        rows = jnp.vstack([jnp.ones_like(u), u - 0.5, sines, y])
        return (rows * w[None]) @ rows.T

    return jax.lax.map(on_warp, _angles(u))


@functools.cache
def _terms_at_knots() -> np.ndarray:
    """Return the value, slope and curvature of every warp's terms: (3, knots, warps · terms)."""

    def terms(u: np.ndarray) -> np.ndarray:
        sines = np.sin(_angles(u).T[:, :, None] * np.arange(1, _TERMS + 1))
        line = np.broadcast_to(
            np.vander(u - 0.5, 2, increasing=True)[:, None], (*sines.shape[:2], 2)
        )
        return np.concatenate([line, sines], axis=2).reshape(len(u), -1)

    step = 2.0**-14
    left, here, right = (terms(_KNOTS + side * step) for side in (-1, 0, 1))
    return np.stack([here, (right - left) / (2 * step), (left - 2 * here + right) / step**2])


def _spectra() -> np.ndarray:
    """Return the prior variance of each term, for each length and amplitude."""
    order = np.arange(1, _TERMS + 1)
    shapes = [np.exp(-((order / cutoff) ** 2)) + 1e-12 for cutoff in _CUTOFFS]
    return np.array([2 * a * s / s.sum() for s, a in itertools.product(shapes, _AMPLITUDES)])
