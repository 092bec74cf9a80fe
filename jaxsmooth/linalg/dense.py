"""Factorisations of one small matrix. Every LAPACK call of the package is here.

A GPU runs them batched. A CPU takes the matrices of a batch in turn: jaxlib 0.10 spreads a batched
call over its thread pool and blocks a pool thread while it waits, so two such calls at once can
wait for each other for ever. The package uses the cores by running chunks side by side instead.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from jaxsmooth.runtime.arrays import Array, epsilon, ratio


def in_turn(routine: Callable[..., Any], *matrices: Array) -> Any:
    """Call a LAPACK routine, with a loop for its batching rule on a CPU."""
    if jax.default_backend() != "cpu":
        return routine(*matrices)
    looped = custom_vmap(routine)

    @looped.def_vmap
    def loop(size: int, batched: list[bool], *arrays: Array) -> tuple[Any, Any]:
        def one(_: None, own: list[Array | None]) -> tuple[None, Any]:
            return None, looped(*(a if b is None else b for a, b in zip(arrays, own, strict=True)))

        # JAX's `sequential_vmap` fails when nothing is batched, as happens in a Hessian.
        stacks = [a if is_batched else None for a, is_batched in zip(arrays, batched, strict=True)]
        result = lax.scan(one, None, stacks)[1] if any(batched) else routine(*arrays)
        return result, jax.tree.map(lambda _: any(batched), result)

    return looped(*matrices)


@jax.custom_jvp
def cholesky(matrix: Array) -> jax.Array:
    """Return the lower factor of a symmetric matrix, or NaN if it is not positive definite."""
    return in_turn(lambda a: lax.linalg.cholesky(a, symmetrize_input=False), matrix)


@cholesky.defjvp
def _cholesky_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    lower = cholesky(*primals)
    return lower, _factor_change(lower, solve_lower(lower, solve_lower(lower, *tangents).T))


def _factor_change(lower: Array, whitened: Array) -> jax.Array:
    """Return dL from ``L⁻¹ d(L L') L'⁻¹``."""
    halved = jnp.tri(len(lower), dtype=lower.dtype) - jnp.eye(len(lower), dtype=lower.dtype) / 2
    return lower @ (halved * whitened)


@jax.custom_jvp
def gram_factor(matrix: Array) -> jax.Array:
    """Return a lower triangle L with ``L L' = M'M``, by QR. Its derivative needs full rank."""
    rows, columns = matrix.shape
    tall = jnp.pad(matrix, ((0, max(columns - rows, 0)), (0, 0)))
    reflectors = in_turn(lambda a: jnp.linalg.qr(a, mode="raw")[0], tall)
    return jnp.tril(reflectors[:, :columns])


@gram_factor.defjvp
def _gram_factor_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (matrix,), (change,) = primals, tangents
    lower = gram_factor(matrix)
    half = solve_lower(lower, (solve_lower(lower, matrix.T) @ change).T)
    return lower, _factor_change(lower, half + half.T)


def solve_lower(lower: Array, rhs: Array, *, transposed: bool = False) -> jax.Array:
    """Solve ``L x = rhs``, or ``L' x = rhs``, for a vector or for each column of a matrix."""

    def solver(transpose: bool) -> Callable[[Any, Array], Array]:
        def solve(a: Array, b: Array) -> Array:
            return jax.scipy.linalg.solve_triangular(a, b, lower=True, trans=int(transpose))

        return lambda _, b: in_turn(solve, lower, b)

    matrix = lower.T if transposed else lower
    return lax.custom_linear_solve(
        lambda x: matrix @ x, rhs, solver(transposed), solver(not transposed)
    )


def solve_cholesky(lower: Array, rhs: Array) -> jax.Array:
    """Solve ``L L' x = rhs``."""
    return solve_lower(lower, solve_lower(lower, rhs), transposed=True)


@jax.custom_jvp
def right_singular(matrix: Array) -> tuple[jax.Array, jax.Array]:
    """Return the descending singular values of a tall matrix, and its right vectors as columns.

    The derivative leaves out rotations between vectors whose values are equal to rounding. That is
    exact for the zeros that padding leaves, where the derivative of `jnp.linalg.svd` is NaN.
    """
    # On a small matrix, LAPACK's default method wakes BLAS threads that fight with our own.
    small = jax.default_backend() == "cpu" and matrix.shape[1] <= 100
    algorithm = lax.linalg.SvdAlgorithm.QR if small else None
    svd = functools.partial(lax.linalg.svd, full_matrices=False, algorithm=algorithm)
    _, values, rows = in_turn(svd, matrix)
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
