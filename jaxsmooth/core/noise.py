"""Noise whose size changes along x."""

import jax
import jax.numpy as jnp

from jaxsmooth.core.nested import average_orders
from jaxsmooth.runtime.arrays import Array, record
from jaxsmooth.runtime.loops import in_blocks

TERMS = 10
_LOG_RANGE = 5.0  # no row counts for more than e⁵ ordinary ones
_LARGEST_SQUARE = 16.0  # so that one outlier does not set the variance around it
_CONSTANT_ODDS = 1.5


@record
class Noise:
    """The variance at unit weight: ``typical · exp(Σ coefficientsₖ cos(kπu))``, for k from 1."""

    typical: Array
    coefficients: Array

    def variance(self, u: Array) -> jax.Array:
        """Evaluate it, holding the end values outside the data."""
        shape = in_blocks(lambda at: log_shape(cosines(at), self.coefficients), jnp.clip(u, 0, 1))
        return self.typical * jnp.exp(shape)


def cosines(u: Array) -> jax.Array:
    """Return the series' terms, the constant first, with the points along the last axis."""
    return jnp.cos(jnp.pi * jnp.arange(TERMS + 1, dtype=u.dtype)[:, None] * u[None])


def log_shape(terms: Array, coefficients: Array) -> jax.Array:
    """Return the logarithm of the variance relative to the typical one."""
    return _LOG_RANGE * jnp.tanh(coefficients @ terms[1:] / _LOG_RANGE)


def rescore(terms: Array, coefficients: Array, squares: Array, freedom: Array) -> jax.Array:
    """Take one scoring step of the gamma regression of squared residuals.

    `squares` are relative to the current variance, and have expectation `freedom`, which is 1
    minus the leverage. The series is averaged over its length, so even noise gives a constant.
    """
    order = jnp.arange(TERMS + 1, dtype=terms.dtype)
    excess = jnp.minimum(squares, _LARGEST_SQUARE) - freedom
    working = freedom * (coefficients @ terms[1:]) + excess
    posterior = average_orders(
        gram=(terms * freedom[None] / 2) @ terms.T,
        moments=terms @ working / 2,
        precision=0.01 + order,
        log_prior=jnp.where(order == 0, _CONSTANT_ODDS, -jnp.log(jnp.maximum(order, 1))),
    )
    return posterior.coefficients[1:]
