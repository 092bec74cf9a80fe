"""The cost of a set of poles, with the linear coefficients solved exactly.

    cost = Σ wᵢ (yᵢ − g(uᵢ))² + ridge · Σ (oddₖ² + evenₖ²) + Σ prior(centreₖ, log widthₖ)

The weights are precisions. Poles are an array (2, K) of centres and log widths.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.core.newton import Expansion
from jaxsmooth.core.sample import Sample
from jaxsmooth.linalg.dense import cholesky, solve_cholesky, solve_lower
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.smoothers.rational.fractions import pair_terms
from jaxsmooth.smoothers.rational.prior import Prior, log_floors, prior

_AMPLITUDE = 25.0  # the prior variance of a coefficient, over the variance of y


class Problem(NamedTuple):
    """Sorted data, the number of rows in use, the ridge, and the floors on a pole's width."""

    u: Array
    y: Array
    w: Array
    rows: Array
    ridge: Array
    floors: Array


class LinearFit(NamedTuple):
    """The best coefficients for given poles: the line's, then the odd and the even terms'."""

    terms: Array
    lower: Array
    coefficients: Array
    residuals: Array
    rss: Array
    cost: Array


def problem_of(sample: Sample) -> Problem:
    """Set up a sample whose weights are precisions."""
    ridge = 1 / (_AMPLITUDE * sample.variance)
    return Problem(sample.u, sample.y, sample.w, sample.count, ridge, log_floors(sample))


def fit_linear(problem: Problem, poles: Array, used: Array) -> tuple[LinearFit, Prior]:
    """Solve for the coefficients of the pairs that are `used`."""
    u, y, w = problem.u, problem.y, problem.w
    odd, even = (jnp.where(used[:, None], part, 0) for part in pair_terms(u, *poles))
    terms = jnp.concatenate([jnp.ones_like(u)[None], u[None], odd, even])
    weighted = terms * w[None]
    gram = weighted @ terms.T
    ridges = jnp.where(np.arange(len(terms)) < 2, 0, problem.ridge)
    lower = cholesky(
        gram + np.eye(len(terms), dtype=u.dtype) * (ridges[None] + 8 * epsilon(u) * gram)
    )
    coefficients = solve_cholesky(lower, weighted @ y)
    residuals = y - coefficients @ terms
    rss, belief = jnp.sum(w * residuals**2), prior(problem.floors, poles, used)
    cost = rss + jnp.sum(ridges * coefficients**2) + jnp.sum(belief.cost)
    return LinearFit(terms, lower, coefficients, residuals, rss, cost), belief


def expand(problem: Problem, poles: Array, used: Array) -> Expansion:
    """Return the cost with its exact gradient and Hessian, measuring each centre in its width.

    A pair is ``Re(c φ)``, with ``c = odd − i·even`` and ``φ = 1 / (s − i)``. Every derivative of φ
    is a polynomial in φ: ``width · ∂φ/∂centre = φ²`` and ``∂φ/∂log width = φ + iφ²``.
    """
    fit, belief = fit_linear(problem, poles, used)
    re, im = jnp.split(fit.terms[2:], 2)
    re2, im2 = re * re - im * im, 2 * re * im
    odd, even = (part[:, None] for part in jnp.split(fit.coefficients[2:], 2))
    jacobian = jnp.concatenate([odd * re2 + even * im2, odd * (re - im2) + even * (im + re2)])
    weighted = (jacobian * problem.w[None]).T
    mixed, own = fit.terms @ weighted, jacobian @ weighted

    powers = jnp.stack([re, im, re2, im2, re2 * re - im2 * im, re2 * im + im2 * re])
    moments = powers @ (problem.w * fit.residuals)
    pull, mixed_bend, own_bend = _residual_terms(moments, odd[:, 0], even[:, 0])
    own_bend -= np.diag([0.5, 0]).astype(re.dtype)[:, :, None] * belief.bend[None, None]

    exact = mixed - jnp.pad(_blocks(mixed_bend), ((2, 0), (0, 0)))
    rough, exact = jnp.split(solve_lower(fit.lower, jnp.hstack([mixed, exact])), 2, axis=1)
    return Expansion(
        value=fit.cost,
        gradient=(belief.slope - 2 * pull).ravel(),
        hessian=2 * (own - exact.T @ exact) + _blocks(belief.curvature - 2 * own_bend),
        gauss_newton=2 * (own - rough.T @ rough) + _blocks(belief.curvature),
        units=jnp.stack([jnp.exp(poles[1]), jnp.ones_like(poles[1])]),
        extras=fit,
    )


def _residual_terms(moments: Array, odd: Array, even: Array) -> tuple[Array, Array, Array]:
    """Turn ``Σ w r φᵏ`` into the residuals' products with the first and second derivatives."""
    re, im, re2, im2, re3, im3 = moments
    mixed = jnp.array([[re2, re - im2], [im2, im + re2]])

    def pair(real: Array, imaginary: Array) -> Array:
        return odd * real + even * imaginary

    both = pair(re2 - 2 * im3, im2 + 2 * re3)
    twice_width = pair(re - 3 * im2 - 2 * re3, im + 3 * re2 - 2 * im3)
    own = jnp.array([[2 * pair(re3, im3), both], [both, twice_width]])
    return odd[None] * mixed[0] + even[None] * mixed[1], mixed, own


def _blocks(entries: Array) -> jax.Array:
    """Spread an array (2, 2, K) into a matrix of four diagonal blocks."""
    size = entries.shape[-1]
    spread = entries[:, None, :, :] * np.eye(size, dtype=entries.dtype)[None, :, None, :]
    return spread.reshape(2 * size, 2 * size)
