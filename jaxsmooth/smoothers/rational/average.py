"""The average of the best few rational fits, which is itself rational."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.core.sample import Sample
from jaxsmooth.linalg.dense import cholesky, solve_cholesky
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.runtime.derivatives import as_if_from, frozen_if, implicit
from jaxsmooth.runtime.loops import any_lane
from jaxsmooth.smoothers.rational import growth
from jaxsmooth.smoothers.rational.fractions import PartialFractions
from jaxsmooth.smoothers.rational.growth import Candidate
from jaxsmooth.smoothers.rational.objective import Problem, expand, fit_linear, problem_of

MAX_PAIRS = 32
_FEW_PAIRS = 8  # enough for most curves, at a tenth of the cost per step
_TEMPERATURE = 4.0  # twice that of true odds, because near-equal models err differently
_ROWS_PER_PAIR = 4
_MISSED = 2.0  # a mean squared residual, over the pilot's noise, at which the fit has fallen short


class Rational(NamedTuple):
    """The curve and its mean number of pairs.

    `ran_out` says that more pairs would have helped, and `finished` is false if a quick fit
    stopped for want of room.
    """

    form: PartialFractions
    pairs: Array
    ran_out: Array
    finished: Array

    @property
    def edf(self) -> Array:
        return 2 + 4 * self.pairs


def fit(sample: Sample, *, freeze: bool, quick: bool) -> Rational:
    """Fit a sample whose weights are precisions. A `quick` fit has room for only a few pairs."""
    problem = problem_of(sample)
    problem = problem._replace(ridge=frozen_if(freeze, problem.ridge))
    room = min(max(len(sample.u) // _ROWS_PER_PAIR, 1), MAX_PAIRS)
    capacities = [min(_FEW_PAIRS, room)] + ([] if quick or room <= _FEW_PAIRS else [room])
    supported = jnp.minimum(sample.count // _ROWS_PER_PAIR, sample.distinct // 2 - 1)
    most = jnp.minimum(supported, room).astype(jnp.int32)
    search = growth.search(lax.stop_gradient(problem), most, capacities)
    refit = functools.partial(_refit_all, capacities, freeze)
    found = as_if_from(search.kept, Partial(refit, problem))
    found = jax.vmap(functools.partial(growth.resized, capacity=room))(found)

    shares = frozen_if(freeze, jax.nn.softmax(-found.score / _TEMPERATURE))
    line, odd, even = jnp.split(shares[:, None] * found.coefficients, [2, 2 + room], axis=1)
    centre, log_width = found.poles[:, 0].ravel(), found.poles[:, 1].ravel()
    form = PartialFractions(jnp.sum(line, axis=0), odd.ravel(), even.ravel(), centre, log_width)
    best = jnp.argmin(found.score)
    short = (found.pairs[best] == most) | (found.rss[best] > _MISSED * sample.count)
    ran_out = short & (most >= _FEW_PAIRS)  # with a handful of distinct x, that is no trouble
    return Rational(form, shares @ found.pairs.astype(shares.dtype), ran_out, ~search.growing)


def _refit_all(capacities: list[int], freeze: bool, problem: Problem, kept: Candidate) -> Candidate:
    """Compute the candidates again from their poles, in the least room, for their derivative."""

    def within(capacity: int, problem: Problem, candidate: Candidate) -> Candidate:
        again = _refit(problem, growth.resized(candidate, capacity), freeze)
        return growth.resized(again, capacities[-1])

    # Without checkpoints, reverse mode would hold the largest branch's arrays for every curve.
    branches = [jax.checkpoint(functools.partial(within, size)) for size in capacities]
    needed = any_lane(jnp.max(kept.pairs) > capacities[0]).astype(jnp.int32)
    return lax.map(lambda candidate: lax.switch(needed, branches, problem, candidate), kept)


def _refit(problem: Problem, candidate: Candidate, freeze: bool) -> Candidate:
    poles, pairs = candidate.poles, candidate.pairs
    used = np.arange(poles.shape[1], dtype=np.int32) < pairs
    if not freeze:
        poles = implicit(poles, Partial(_slope, problem, used), Partial(_newton, problem, used))
    return growth.candidate(problem, poles, pairs, fit_linear(problem, poles, used)[0])


def _slope(problem: Problem, used: Array, poles: Array) -> jax.Array:
    return expand(problem, poles, used).gradient


def _newton(problem: Problem, used: Array, poles: Array, slope: Array) -> jax.Array:
    at = expand(problem, poles, used)
    jitter = jnp.diag(64 * epsilon(poles) * jnp.diagonal(at.gauss_newton))
    # A search that stopped short of a minimum still gets a finite derivative.
    at_minimum = jnp.isfinite(cholesky(lax.stop_gradient(at.hessian + jitter))).all()
    lower = cholesky(jnp.where(at_minimum, at.hessian, at.gauss_newton) + jitter)
    return at.units * solve_cholesky(lower, slope).reshape(poles.shape)
