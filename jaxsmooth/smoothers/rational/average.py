"""The average of the best few rational fits, which is itself rational."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.core.sample import Sample
from jaxsmooth.linalg.dense import cholesky, solve_cholesky
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.runtime.derivatives import frozen_if, implicit
from jaxsmooth.smoothers.rational import growth
from jaxsmooth.smoothers.rational.fractions import PartialFractions
from jaxsmooth.smoothers.rational.objective import Problem, expand, fit_linear, problem_of

_TEMPERATURE = 4.0  # twice that of true odds, because near-equal models err differently
_ROWS_PER_PAIR = 5


class Rational(NamedTuple):
    """The curve, its mean number of pairs, and whether more pairs would have helped."""

    form: PartialFractions
    pairs: Array
    ran_out: Array

    @property
    def edf(self) -> Array:
        return 2 + 4 * self.pairs


def fit(sample: Sample, freeze: bool) -> Rational:
    """Fit a sample whose weights are precisions."""
    problem = problem_of(sample)
    problem = problem._replace(ridge=frozen_if(freeze, problem.ridge))
    capacity = min(max(len(sample.u) // _ROWS_PER_PAIR, 1), growth.MAX_PAIRS)
    supported = jnp.minimum(sample.count // _ROWS_PER_PAIR, sample.distinct // 2 - 1)
    most = jnp.minimum(supported, capacity).astype(jnp.int32)
    found = growth.search(*lax.stop_gradient((problem, sample.count)), most, capacity)

    def finish(candidate: growth.Candidates) -> tuple[Array, Array, Array]:
        used = growth.in_use(candidate.pairs, capacity)
        poles = candidate.poles
        if not freeze:
            poles = implicit(poles, Partial(_slope, problem, used), Partial(_newton, problem, used))
        linear = fit_linear(problem, poles, used)
        return poles, linear.coefficients, growth.score(linear, candidate.pairs, sample.count)

    poles, coefficients, scores = lax.map(finish, found)
    odds = jnp.where(jnp.isfinite(found.scores), -scores / _TEMPERATURE, -jnp.inf)
    shares = frozen_if(freeze, jax.nn.softmax(odds))
    line, odd, even = jnp.split(shares[:, None] * coefficients, [2, 2 + capacity], axis=1)
    centre, log_width = poles[:, 0].ravel(), poles[:, 1].ravel()
    form = PartialFractions(jnp.sum(line, axis=0), odd.ravel(), even.ravel(), centre, log_width)
    # With a handful of distinct x, using every pair is no sign of trouble.
    ran_out = (found.pairs[0] == most) & (most >= 8)
    return Rational(form, shares @ found.pairs.astype(shares.dtype), ran_out)


def _slope(problem: Problem, used: Array, poles: Array) -> jax.Array:
    return expand(problem, poles, used).gradient


def _newton(problem: Problem, used: Array, poles: Array, slope: Array) -> jax.Array:
    at = expand(problem, poles, used)
    jitter = jnp.diag(64 * epsilon(poles) * jnp.diagonal(at.gauss_newton))
    # A search that stopped short of a minimum still gets a finite derivative.
    at_minimum = jnp.isfinite(cholesky(lax.stop_gradient(at.hessian + jitter))).all()
    lower = cholesky(jnp.where(at_minimum, at.hessian, at.gauss_newton) + jitter)
    return solve_cholesky(lower, slope).reshape(poles.shape)
