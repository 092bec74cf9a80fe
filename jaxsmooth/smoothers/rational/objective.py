"""The cost of a set of poles, with the linear coefficients solved exactly.

    cost = Σ wᵢ (yᵢ − g(uᵢ))² + ridge · Σ (oddₖ² + evenₖ²) + Σ prior(centreₖ, log widthₖ)

The weights are precisions. Poles are an array (2, K) of centres and log widths.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsmooth.core.newton import Expansion
from jaxsmooth.core.sample import Sample
from jaxsmooth.linalg.dense import cholesky, solve_cholesky, solve_lower
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.smoothers.rational.fractions import pair_terms

_AMPLITUDE = 4.0  # the prior variance of a coefficient, over the variance of y
_TYPICAL_LOG_WIDTH = -1.5
_WIDTH_PRECISION = 0.3
_FLOOR_SHARE = 0.75  # of the widest gap nearby
_FLOOR_NODES = 33
_BARRIER_POWER = 6


class Problem(NamedTuple):
    """Sorted data, the ridge, and the least width of a pole at even nodes on [0, 1]."""

    u: Array
    y: Array
    w: Array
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
    nodes = jnp.linspace(0, 1, _FLOOR_NODES, dtype=sample.u.dtype)
    outside = jnp.abs(nodes[:, None] - (sample.u - sample.gaps / 2)[None]) - sample.gaps[None] / 2
    # A gap's hold fades away from it, beyond the node's own cell.
    hold = sample.gaps[None] - 0.5 * jnp.maximum(outside - 0.5 / (_FLOOR_NODES - 1), 0)
    floors = _FLOOR_SHARE * jnp.max(hold, axis=1)
    return Problem(sample.u, sample.y, sample.w, 1 / (_AMPLITUDE * sample.variance), floors)


def least_width(problem: Problem, centre: Array) -> jax.Array:
    """Return a smooth floor on a pole's width, so that no spike hides between or beside points."""
    nodes = jnp.arange(_FLOOR_NODES, dtype=centre.dtype)
    near = jax.nn.softmax(-((centre * (_FLOOR_NODES - 1) - nodes) ** 2))
    beyond = jax.nn.softplus(100 * (jnp.sqrt((centre - 0.5) ** 2 + 1e-4) - 0.5)) / 100
    return near @ problem.floors + 0.5 * beyond


def _prior(problem: Problem, pole: Array) -> jax.Array:
    centre, log_width = pole
    barrier = jnp.exp(_BARRIER_POWER * (jnp.log(least_width(problem, centre)) - log_width))
    return barrier + (centre - 0.5) ** 2 + _WIDTH_PRECISION * (log_width - _TYPICAL_LOG_WIDTH) ** 2


def fit_linear(problem: Problem, poles: Array, used: Array) -> LinearFit:
    """Solve for the coefficients of the pairs that are `used`."""
    u, y, w, ridge, _ = problem
    odd, even = (jnp.where(used[:, None], part, 0) for part in pair_terms(u, *poles))
    terms = jnp.concatenate([jnp.ones_like(u)[None], u[None], odd, even])
    weighted = terms * w[None]
    gram = weighted @ terms.T
    ridges = jnp.where(jnp.arange(len(terms)) < 2, 0, ridge) + 8 * epsilon(u) * jnp.diagonal(gram)
    lower = cholesky(gram + jnp.diag(ridges))
    coefficients = solve_cholesky(lower, weighted @ y)
    residuals = y - coefficients @ terms
    rss = jnp.sum(w * residuals**2)
    priors = jnp.where(used, jax.vmap(_prior, (None, 1))(problem, poles), 0)
    cost = rss + ridges @ coefficients**2 + jnp.sum(priors)
    return LinearFit(terms, lower, coefficients, residuals, rss, cost)


def expand(problem: Problem, poles: Array, used: Array) -> Expansion:
    """Return the cost with its exact gradient and Hessian in the flattened poles.

    A pair is ``Re(c φ)``, with ``c = odd − i·even`` and ``φ = 1 / (s − i)``. Every derivative of φ
    is a polynomial in φ: ``width · ∂φ/∂centre = φ²`` and ``∂φ/∂log width = φ + iφ²``.
    """
    fit = fit_linear(problem, poles, used)
    re, im = jnp.split(fit.terms[2:], 2)
    re2, im2 = re * re - im * im, 2 * re * im
    odd, even = (part[:, None] for part in jnp.split(fit.coefficients[2:], 2))
    inverse_width = jnp.exp(-poles[1])
    by_centre = (odd * re2 + even * im2) * inverse_width[:, None]
    jacobian = jnp.concatenate([by_centre, odd * (re - im2) + even * (im + re2)])
    products = jnp.concatenate([fit.terms, jacobian]) @ (jacobian * problem.w[None]).T
    mixed, own = jnp.split(products, [len(fit.terms)])

    powers = jnp.stack([re, im, re2, im2, re2 * re - im2 * im, re2 * im + im2 * re])
    moments = powers @ (problem.w * fit.residuals)
    pull, mixed_bend, own_bend = _residual_terms(moments, odd[:, 0], even[:, 0], inverse_width)
    slope, curvature = _prior_terms(problem, poles, used)

    whitened = solve_lower(fit.lower, jnp.concatenate([mixed, mixed - mixed_bend], axis=1))
    rough, exact = jnp.split(whitened, 2, axis=1)
    return Expansion(
        value=fit.cost,
        gradient=slope - 2 * pull,
        hessian=2 * (own - own_bend - exact.T @ exact) + curvature,
        gauss_newton=2 * (own - rough.T @ rough) + jnp.diag(jnp.sum(jnp.abs(curvature), axis=1)),
        extras=fit,
    )


def _residual_terms(
    moments: Array, odd: Array, even: Array, inverse_width: Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Turn ``Σ w r φᵏ`` into the residuals' products with the first and second derivatives."""
    re, im, re2, im2, re3, im3 = moments
    centre = (re2 * inverse_width, im2 * inverse_width)
    width = (re - im2, im + re2)

    def pair(real: Array, imaginary: Array) -> Array:
        return odd * real + even * imaginary

    both = pair(re2 - 2 * im3, im2 + 2 * re3) * inverse_width
    twice_centre = 2 * pair(re3, im3) * inverse_width**2
    twice_width = pair(re - 3 * im2 - 2 * re3, im + 3 * re2 - 2 * im3)
    mixed = _blocks(jnp.array([[centre[0], width[0]], [centre[1], width[1]]]))
    own = _blocks(jnp.array([[twice_centre, both], [both, twice_width]]))
    return jnp.concatenate([pair(*centre), pair(*width)]), jnp.pad(mixed, ((2, 0), (0, 0))), own


def _prior_terms(problem: Problem, poles: Array, used: Array) -> tuple[jax.Array, jax.Array]:
    """Return the prior's gradient and Hessian. Unused poles get a curvature that pins them."""
    slope = jax.vmap(jax.jacfwd(_prior, 1), (None, 1), 1)(problem, poles)
    curvature = jax.vmap(jax.jacfwd(jax.jacfwd(_prior, 1), 1), (None, 1), 2)(problem, poles)
    curvature = jnp.where(used[None, None], curvature, jnp.eye(2, dtype=poles.dtype)[:, :, None])
    return jnp.where(used[None], slope, 0).ravel(), _blocks(curvature)


def _blocks(entries: Array) -> jax.Array:
    """Spread an array (2, 2, K) into a matrix of four diagonal blocks."""
    size = entries.shape[-1]
    spread = entries[:, None, :, :] * jnp.eye(size, dtype=entries.dtype)[None, :, None, :]
    return spread.reshape(2 * size, 2 * size)
