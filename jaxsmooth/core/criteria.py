"""Criteria for choosing the smoothing. Each is the logarithm of a score in the units of y²."""

from typing import Protocol

import jax
import jax.numpy as jnp

from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array, epsilon

RESIDUAL_CRITERIA = ("gcv", "loocv", "aicc")
CRITERIA = ("reml", *RESIDUAL_CRITERIA)


class LinearSmoother(Protocol):
    """A smoother of one sample, at any value of its parameter."""

    @property
    def sample(self) -> Sample: ...

    def rss_and_edf(self, parameter: Array) -> tuple[Array, Array]:
        """Return the weighted residual sum of squares and the trace of the hat matrix."""

    def residuals_and_leverages(self, parameter: Array) -> tuple[Array, Array]:
        """Return the residual and the hat matrix's diagonal entry of each row."""


def score(criterion: str, smoother: LinearSmoother, parameter: Array) -> jax.Array:
    """Return one of `RESIDUAL_CRITERIA`. Where it is undefined, it is infinite."""
    sample = smoother.sample
    n = sample.count
    if criterion == "loocv":
        residuals, leverages = smoother.residuals_and_leverages(parameter)
        inflation = 1 / jnp.maximum(1 - leverages, epsilon(n) ** 0.5)
        return log_mean(jnp.sum(sample.w * (residuals * inflation) ** 2), n, sample)
    return of_residuals(criterion, *smoother.rss_and_edf(parameter), sample)


def of_residuals(criterion: str, rss: Array, edf: Array, sample: Sample) -> jax.Array:
    """Return GCV or AICc, which need only the residual sum of squares and the trace."""
    n = sample.count
    spare = n - edf - (2 if criterion == "aicc" else 0)
    defined = spare > n * epsilon(n) ** 0.5
    spare = jnp.where(defined, spare, 1)
    penalty = 2 * jnp.log(n / spare) if criterion == "gcv" else 1 + 2 * (edf + 1) / spare
    return jnp.where(defined, log_mean(rss, n, sample) + penalty, jnp.inf)


def reml(misfit: Array, log_det: Array, null_dimension: Array, sample: Sample) -> jax.Array:
    """Return −2 times the restricted log likelihood per contrast, with σ² profiled out."""
    contrasts = jnp.maximum(sample.count - null_dimension, 1)
    return log_mean(misfit, contrasts, sample) + log_det / contrasts


def log_mean(squares: Array, count: Array, sample: Sample) -> jax.Array:
    """Return the logarithm of a mean square that may be zero, or rounded below it."""
    return jnp.log(jnp.maximum(squares / count, sample.noise_floor))
