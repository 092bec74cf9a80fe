"""Singular values and right vectors, with a derivative that survives repeated zeros."""

import jax
import jax.numpy as jnp

from jaxsmooth.runtime.arrays import Array, epsilon, ratio


@jax.custom_jvp
def right_singular(matrix: Array) -> tuple[jax.Array, jax.Array]:
    """Return the descending singular values of a tall matrix, and its right vectors as columns.

    The derivative leaves out rotations between vectors whose values are equal to rounding. That is
    exact for the zeros that padding leaves, where the derivative of `jnp.linalg.svd` is NaN.
    """
    _, values, rows = jnp.linalg.svd(matrix, full_matrices=False)
    return values, rows.T


@right_singular.defjvp
def _right_singular_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[tuple, tuple]:
    (matrix,), (change,) = primals, tangents
    values, vectors = right_singular(matrix)
    half = (matrix @ vectors).T @ (change @ vectors)
    gaps = values[None] ** 2 - values[:, None] ** 2
    rounding = 8 * epsilon(values) * jnp.max(values, initial=0)
    apart = jnp.abs(values[None] - values[:, None]) > rounding
    inverse_gaps = jnp.where(apart, 1 / jnp.where(apart, gaps, 1), 0)
    inverse_values = ratio(jnp.ones_like(values), jnp.where(values > rounding, values, 0))
    rotation = inverse_gaps * (half + half.T)
    return (values, vectors), (jnp.diagonal(half) * inverse_values, vectors @ rotation)
