"""Bayesian regression on a series, averaged over where the series stops."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsmooth.linalg.dense import cholesky, solve_lower
from jaxsmooth.runtime.arrays import Array, epsilon


class Posterior(NamedTuple):
    """The mean coefficients, the log evidence up to a constant, and the degrees of freedom."""

    coefficients: Array
    log_evidence: Array
    edf: Array


def average_orders(gram: Array, moments: Array, precision: Array, log_prior: Array) -> Posterior:
    """Average the models made of the first 1, 2, … terms, at unit noise variance.

    `precision` is the prior precision of each coefficient, and `log_prior` the prior of each model.
    The leading blocks of one Cholesky factor are the factors of all the smaller models, so the
    whole average costs one fit.
    """
    precision = precision + 16 * epsilon(gram) * jnp.diagonal(gram)
    lower = cholesky(gram + jnp.diag(precision))
    scores = solve_lower(lower, moments)
    from_prior = precision / jnp.diagonal(lower) ** 2
    log_odds = log_prior + jnp.cumsum(scores**2 + jnp.log(from_prior)) / 2
    included = jax.lax.cumsum(jax.nn.softmax(log_odds), reverse=True)
    return Posterior(
        coefficients=solve_lower(lower, included * scores, transposed=True),
        log_evidence=jax.nn.logsumexp(log_odds),
        edf=jnp.sum(included * (1 - from_prior)),
    )
