"""A smooth Gaussian process on a warped axis, averaged over its hyperparameters by evidence.

The squared-exponential prior is a short sine series in a warped coordinate. A warp crowds the
waves towards one end, for curves whose scale drifts along x.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core.curve import Shape, along_tangent, integrate_panels
from jaxsmooth.core.nested import Posterior, average_orders
from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array, record
from jaxsmooth.runtime.derivatives import frozen_if

_WARPS = (-4.0, -2.4, -1.2, 0.0, 1.2, 2.4, 4.0)
_TERMS = 32
_MARGIN = 0.25  # the series runs past both ends, so that it is free at them
_CUTOFFS = (2.0, 3.2, 5.0, 8.0, 13.0, 21.0)  # the term at which the prior variance has fallen by e
_AMPLITUDES = (0.1, 1.5, 20.0)  # the variance of the process, over that of y
_WARP_PRICE = 0.5
_LINE_ODDS = 0.0
_TEMPERATURE = 1.0
_SHORT_ODDS = -3.0


@record
class WarpedSeries(Shape):
    """A line plus a sine series on each warped axis, continued along its tangents."""

    line: Array
    coefficients: Array

    trainable = ("line", "coefficients")

    def __call__(self, u: Array) -> jax.Array:
        return along_tangent(self._inside, u)

    def _inside(self, u: Array) -> jax.Array:
        angles = _angles(u)
        twice_cosine = 2 * jnp.cos(angles)

        def clenshaw(later: tuple[Array, Array], term: Array) -> tuple[tuple[Array, Array], None]:
            return (term[:, None] + twice_cosine * later[0] - later[1], later[0]), None

        (total, _), _ = lax.scan(
            clenshaw, (0 * angles, 0 * angles), self.coefficients.T, reverse=True
        )
        return self.line[0] + self.line[1] * u + jnp.sum(total * jnp.sin(angles), axis=0)

    def antiderivative(self, u: Array) -> jax.Array:
        edges = (1 - np.cos(np.linspace(0, np.pi, 65, dtype=u.dtype))) / 2
        return integrate_panels(self, jnp.asarray(edges), u, 8)


def _angles(u: Array) -> jax.Array:
    """Return the phase of the first sine, with a row for each warp."""

    def warp(strength: float) -> Array:
        return jnp.log1p(float(np.expm1(strength)) * u) / strength if strength else u

    return jnp.pi * (jnp.stack([warp(c) for c in _WARPS]) + _MARGIN) / (1 + 2 * _MARGIN)


def fit(sample: Sample, freeze: bool) -> tuple[WarpedSeries, jax.Array]:
    """Fit a sample whose weights are precisions. Return the curve and its degrees of freedom."""
    u, w = sample.u, sample.w
    # Taking out the line first keeps the evidence free of large terms that cancel.
    centre = jnp.sum(w * u) / jnp.sum(w)
    basis = jnp.stack([jnp.ones_like(u), u - centre])
    line = basis @ (w * sample.y) / (basis**2 @ w)
    rest = sample.y - line @ basis
    spectra = jnp.asarray(_spectra(), u.dtype) * frozen_if(freeze, sample.variance)
    precisions = jnp.pad(1 / spectra, ((0, 0), (2, 0)), constant_values=1e-8)
    order = jnp.arange(_TERMS + 2)
    log_prior = jnp.where(order == _TERMS + 1, 0, _SHORT_ODDS).astype(u.dtype)
    log_prior = log_prior.at[0].set(-jnp.inf).at[1].set(_LINE_ODDS)

    def on_warp(angle: Array) -> Posterior:
        waves = jnp.sin(jnp.arange(1, _TERMS + 1, dtype=u.dtype)[:, None] * angle[None])
        terms = jnp.concatenate([basis, waves])
        gram, moments = (terms * w[None]) @ terms.T, terms @ (w * rest)
        return jax.vmap(lambda precision: average_orders(gram, moments, precision, log_prior))(
            precisions
        )

    models = lax.map(on_warp, _angles(u))
    odds = models.log_evidence - _WARP_PRICE * jnp.abs(jnp.asarray(_WARPS, u.dtype))[:, None]
    shares = frozen_if(freeze, jax.nn.softmax(odds / _TEMPERATURE, axis=(0, 1)))
    coefficients = jnp.sum(shares[:, :, None] * models.coefficients, axis=1)
    level, slope = line + jnp.sum(coefficients[:, :2], axis=0)
    form = WarpedSeries(jnp.stack([level - slope * centre, slope]), coefficients[:, 2:])
    return form, jnp.sum(shares * models.edf)


def _spectra() -> np.ndarray:
    """Return the prior variance of each term, for each length and amplitude."""
    order = np.arange(1, _TERMS + 1)
    shapes = [np.exp(-((order / cutoff) ** 2)) + 1e-12 for cutoff in _CUTOFFS]
    return np.array([2 * a * s / s.sum() for s, a in itertools.product(shapes, _AMPLITUDES)])
