"""A smoothing spline whose stiffness, and whose noise, both change along x.

It is the pilot that gives `pade` and `smooth` their weights, a member of `smooth`, and the
reference from which every smoother's uncertainty is measured. The log roughness is a broken line
under a random-walk prior, fitted with the noise by a fixed number of scoring steps on REML.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.core import criteria, noise
from jaxsmooth.core.noise import Noise
from jaxsmooth.core.sample import Sample
from jaxsmooth.linalg import kalman
from jaxsmooth.linalg.dense import cholesky, solve_cholesky
from jaxsmooth.runtime.arrays import Array, epsilon, record

MAX_ROWS = 2**14  # longer curves are condensed first
_NODES = 24
_STEPS = 10
_NOISE_FROM_STEP = 2  # until the spline has found the peaks, their residuals look like noise
_STARTS = 12
_WALK_PRECISION = 0.7
_DAMPING = 0.05
_CURVATURE = 0.35


@record
class Model:
    """The log of q, the roughness over the typical noise variance, at even nodes; and the noise."""

    log_roughness: Array
    noise: Noise

    def roughness(self, u: Array, gap: Array) -> jax.Array:
        """Return q over the gap before each of `u`."""
        return _roughness(_hats(u, gap), self.log_roughness)

    def weights(self, sample: Sample) -> jax.Array:
        """Return each row's precision."""
        return sample.w / self.noise.variance(sample.u)


class Solution(NamedTuple):
    """The spline and its posterior covariance, in units of the typical noise variance."""

    states: kalman.States
    covariances: kalman.Covariances
    misfit: Array


def solve(u: Array, weights: Array, y: Array, roughness: Array) -> Solution:
    """Smooth at given relative weights and roughness."""
    rows = kalman.rows_at(u, weights, y, roughness)
    (misfit, _), swept = kalman.sweep(rows, jnp.ones((), u.dtype))
    return Solution(kalman.states(*swept, roughness), kalman.covariances(*swept), misfit)


def fit(sample: Sample) -> Model:
    """Estimate the roughness and the noise along a sample of at most `MAX_ROWS` rows."""
    hats, terms = _hats(sample.u, sample.gaps), noise.cosines(sample.u)

    @jax.checkpoint
    def step(model: Model, learns_noise: Array) -> tuple[Model, None]:
        shape = model.noise.coefficients
        weights = sample.w * jnp.exp(-noise.log_shape(terms, shape))
        spline = solve(sample.u, weights, sample.y, _roughness(hats, model.log_roughness))
        contrasts = jnp.maximum(sample.count - 2, 1)
        variance = jnp.maximum(spline.misfit / contrasts, sample.noise_floor)
        edf, penalty = hats @ spline.covariances.edf, hats @ spline.states.penalty / variance
        squares = weights * (sample.y - spline.states.value) ** 2 / variance
        freedom = jnp.where(weights > 0, jnp.maximum(1 - weights * spline.covariances.value, 0), 0)
        shape = jnp.where(learns_noise, noise.rescore(terms, shape, squares, freedom), shape)
        return Model(_rescore(model.log_roughness, edf, penalty), Noise(variance, shape)), None

    even_noise = Noise(sample.variance, jnp.zeros(noise.TERMS, sample.u.dtype))
    start = Model(jnp.full(_NODES, _even_roughness(sample)), even_noise)
    return lax.scan(step, start, jnp.arange(_STEPS) >= _NOISE_FROM_STEP)[0]


def _even_roughness(sample: Sample) -> jax.Array:
    """Return a coarse start. It is never quite a line, from which no step could leave.

    A fast cycle gives REML two basins, and it often prefers the one that calls the cycle noise.
    So GCV has an equal say among the smoother fits.
    """
    log_total, log_count = jnp.log(jnp.sum(sample.w)), jnp.log(sample.count)
    grid = jnp.linspace(7, 4 * log_count + 4, _STARTS) - log_total
    held = lax.stop_gradient(sample)
    rows = kalman.rows_at(held.u, held.w, held.y)

    points = lax.stop_gradient(grid)
    misfit, log_det = jax.vmap(kalman.likelihood, (None, 0))(rows, jnp.exp(points))
    # Differences along the grid stand in for the slopes that give the RSS and the edf.
    logs = jnp.stack([criteria.log_mean(misfit, held.count, held), log_det])
    slopes = jnp.asarray(jnp.gradient(logs, axis=1)) / (points[1] - points[0])
    edf = 2 + slopes[1]
    gcv = criteria.of_residuals("gcv", misfit * (1 + slopes[0]), edf, held)
    # Rougher than this, GCV is drawn to interpolate short curves and repeated rows.
    last = jnp.maximum(jnp.sum(edf <= held.distinct / 2) - 1, 0)
    gcv = gcv[jnp.minimum(jnp.arange(_STARTS), last)]
    scores = criteria.reml(misfit, log_det, 2, held) + gcv
    # Of scores that differ only by rounding, the smoothest wins.
    return grid[jnp.argmax(scores <= jnp.min(scores) + epsilon(scores) ** 0.5)]


def _rescore(log_roughness: Array, edf: Array, penalty: Array) -> jax.Array:
    """Move each node towards where its share of the penalty equals its degrees of freedom."""
    differences = jnp.diff(jnp.eye(_NODES, dtype=edf.dtype), axis=0)
    walk = 2 * _WALK_PRECISION * differences.T @ differences
    edf = jnp.maximum(edf, 0)
    information = jnp.diag(_CURVATURE * (edf + penalty) + _DAMPING / _NODES)
    gradient = edf - penalty + walk @ log_roughness
    return log_roughness - solve_cholesky(cholesky(information + walk), gradient)


def _hats(u: Array, gap: Array) -> jax.Array:
    """Return each node's share of the middle of each gap."""
    at = jnp.clip(u - gap / 2, 0, 1) * (_NODES - 1)
    distance = at[None] - jnp.arange(_NODES, dtype=u.dtype)[:, None]
    return jnp.maximum(1 - jnp.abs(distance), 0)


def _roughness(hats: Array, log_roughness: Array) -> jax.Array:
    return jnp.exp(kalman.within_reach(log_roughness) @ hats)
