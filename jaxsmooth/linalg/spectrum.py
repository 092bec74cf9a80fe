"""The singular values and right vectors of a matrix, with derivatives that survive ties."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.linalg.dense import gram_factor, right_singular
from jaxsmooth.runtime.arrays import Array, epsilon


class Spectrum(NamedTuple):
    """``M'M = scale² V diag(squares) V'``, with `squares` descending.

    Tied vectors have no derivative of their own, so `vectors` leaves out the rotations between
    them. `change` is zero, and its derivative is the whole of ``V' d(M'M) V / scale²``. A function
    that is smooth at a tie takes what the vectors lack from there.
    """

    squares: Array
    vectors: Array
    change: Array
    scale: Array

    @property
    def values(self) -> jax.Array:
        """The singular values over `scale`, with no derivative."""
        return jnp.sqrt(lax.stop_gradient(self.squares))

    @property
    def rounding(self) -> jax.Array:
        """The size below which one of `values` cannot be told from zero."""
        return (8 + len(self.squares)) * epsilon(self.squares) * self.values[0]

    @property
    def tied(self) -> jax.Array:
        """Whether each pair of values agrees to half its digits, or to rounding."""
        row, column = self.values[None], self.values[:, None]
        close = epsilon(row) ** 0.5 / 16 * (row + column)
        return jnp.abs(row - column) <= close + self.rounding

    @property
    def inverse_gaps(self) -> jax.Array:
        """``1 / (squaresᵢ − squaresⱼ)`` in row i and column j, or zero for a tie."""
        gaps, tied = self.squares[:, None] - self.squares[None], self.tied
        return jnp.where(tied, 0, 1 / jnp.where(tied, 1, gaps))


def decompose(matrix: Array, factor: Array | None = None) -> Spectrum:
    """Return the spectrum of `matrix`, from the SVD of a square one.

    A caller may supply the square `factor` F, with ``F'F = M'M``. Then `matrix` is read only by
    derivatives.
    """
    factor = gram_factor(lax.stop_gradient(matrix)).T if factor is None else factor
    scale = magnitude(factor)
    return Spectrum(*_decompose(matrix / scale, factor / scale), scale)


def magnitude(array: Array) -> jax.Array:
    """Return the largest entry in size, or 1 if all are zero. It has no derivative."""
    largest = jnp.max(jnp.abs(lax.stop_gradient(array)))
    return jnp.where(largest > 0, largest, 1)


@jax.custom_jvp
def _decompose(matrix: Array, factor: Array) -> tuple[Array, Array, Array]:
    values, vectors = right_singular(factor)
    return values**2, vectors, 0 * vectors  # a constant would lack its tangent's axis under vmap


@_decompose.defjvp
def _decompose_jvp(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple:
    squares, vectors, zero = _decompose(*primals)
    half = ((primals[0] @ vectors).T @ tangents[0]) @ vectors
    change = half + half.T
    rotation = -Spectrum(squares, vectors, zero, 1).inverse_gaps * change
    return (squares, vectors, zero), (jnp.diagonal(change), vectors @ rotation, change)


def cuts(size: int, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return which of `size` vectors are kept and which dropped, at the ranks 1 to size − 1."""
    kept = np.tri(size - 1, size, dtype=dtype)
    return kept, 1 - kept


@jax.custom_jvp
def dropped_parts(spectrum: Spectrum) -> jax.Array:
    """Project the last coordinate axis on the vectors that each rank drops, one rank to a row.

    The projection belongs to a subspace, so its derivative divides only by gaps across the cut.
    """
    vectors = spectrum.vectors
    return (cuts(len(vectors), vectors.dtype)[1] * vectors[-1:]) @ vectors.T


@dropped_parts.defjvp
def _dropped_parts_jvp(primals: tuple[Spectrum], tangents: tuple[Spectrum]) -> tuple[Array, Array]:
    (spectrum,) = primals
    vectors, last = spectrum.vectors, spectrum.vectors[-1:]
    kept, dropped = cuts(len(vectors), vectors.dtype)
    rotation = spectrum.inverse_gaps * tangents[0].change
    across = kept * ((dropped * last) @ rotation.T) + dropped * ((kept * last) @ rotation)
    return dropped_parts(spectrum), -across @ vectors.T
