"""The linearised Padé system ``[X y]``, and a small matrix with the same singular values.

Each row is ``√w · [1, x, …, xᵖ, −yx, …, −yx^q, y]``. These columns are a fixed combination of
``[T₀ … T_p, yT₀ … yT_q]``, with T the Chebyshev polynomials on the range of x. That basis is well
conditioned when y has noise, so its Gram matrix loses nothing. And ``2 TᵢTⱼ = Tᵢ₊ⱼ + Tᵢ₋ⱼ``, so
three products with one table, which a batch shares with its x, give the whole Gram matrix.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.linalg.dense import cholesky, gram_factor
from jaxsmooth.linalg.polynomials import chebyshev, powers_in_chebyshev
from jaxsmooth.runtime.arrays import Array, ratio
from jaxsmooth.runtime.status import Status, earliest, first_status

# The Gram matrix may lose 7 of its 16 digits.
_MAX_CONDITION = 1e7
# Stacked under a triangle of up to 32 rows, a block stays within what a GPU's QR batches.
_BLOCK_ROWS = 96
_LARGEST_ENTRY = 1e140


class Rows(NamedTuple):
    """One curve, with zeros in every missing row."""

    x: Array
    y: Array
    w: Array


def ends(x: Array, used: Array) -> tuple[jax.Array, jax.Array]:
    """Return the range of x in the rows that are used."""
    return jnp.min(jnp.where(used, x, jnp.inf)), jnp.max(jnp.where(used, x, -jnp.inf))


def clean(x: Array, y: Array, w: Array, degrees: tuple[int, int]) -> tuple[Rows, jax.Array]:
    """Return a curve's rows and status, with harmless numbers in place of bad ones.

    A fault in y leaves x and w alone, so that a batch can go on sharing them.
    """
    used = w != 0
    low, high = ends(x, used)
    reach = jnp.maximum(jnp.maximum(-low, high), 1) ** max(degrees) * jnp.sqrt(jnp.max(w))
    design_status = first_status(
        [
            (jnp.any((w < 0) | jnp.isinf(w)), Status.BAD_WEIGHT),
            (jnp.any(used & jnp.isinf(x)), Status.INFINITE_X),
            (~(low < high), Status.TOO_FEW_POINTS),
            (jnp.sum(used) <= sum(degrees), Status.TOO_FEW_POINTS_FOR_DEGREES),
            (reach > _LARGEST_ENTRY, Status.BREAKDOWN),
        ]
    )
    height = jnp.max(jnp.where(used, jnp.abs(y), 0))
    faults = [
        (jnp.isinf(height), Status.INFINITE_Y),
        (height * reach > _LARGEST_ENTRY, Status.BREAKDOWN),
    ]
    status, sound = earliest(design_status, first_status(faults)), design_status == 0
    x = jnp.where(sound, jnp.where(used, x, 0), jnp.linspace(-1, 1, len(x), dtype=x.dtype))
    return Rows(x, jnp.where(used & (status == 0), y, 0), jnp.where(sound, w, 1)), status


def system(rows: Rows, degrees: tuple[int, int]) -> jax.Array:
    """Return ``[X y]``."""
    (p, q), root = degrees, jnp.sqrt(jnp.where(rows.w > 0, rows.w, 1))
    powers = [jnp.where(rows.w > 0, root, 0) * rows.x**k for k in range(max(degrees) + 1)]
    denominator = [-rows.y * power for power in powers[1 : q + 1]]
    return jnp.stack([*powers[: p + 1], *denominator, rows.y * powers[0]], axis=1)


def square_factor(rows: Rows, degrees: tuple[int, int]) -> jax.Array:
    """Return a square F with ``F'F = [X y]'[X y]``. It has no derivative.

    Where the Gram matrix is ill conditioned, as when y is rational without noise, QR takes the
    rows in blocks. That loop otherwise starts at its end, which costs nothing even under `vmap`.
    """
    rows = lax.stop_gradient(rows)
    factor, trusted = _from_moments(rows, degrees)

    def absorb(state: tuple[Array, Array]) -> tuple[Array, Array]:
        start, so_far = state
        index = start + jnp.arange(_BLOCK_ROWS, dtype=start.dtype)
        block = Rows(*(column.at[index].get(mode="fill", fill_value=0) for column in rows))
        return start + _BLOCK_ROWS, gram_factor(jnp.vstack([so_far, system(block, degrees)])).T

    first = jnp.where(trusted, len(rows.x), 0), jnp.where(trusted, factor, 0)
    return lax.while_loop(lambda state: state[0] < len(rows.x), absorb, first)[1]


def _from_moments(rows: Rows, degrees: tuple[int, int]) -> tuple[jax.Array, jax.Array]:
    """Return the factor that the Chebyshev Gram matrix gives, and whether it is accurate."""
    (p, q), (low, high) = degrees, ends(rows.x, rows.w > 0)
    centre, radius = (high + low) / 2, (high - low) / 2
    table = chebyshev(jnp.where(rows.w > 0, (rows.x - centre) / radius, 0), 2 * max(degrees)).T
    weighted = rows.w * rows.y
    moments = jnp.stack([rows.w @ table, weighted @ table, (weighted * rows.y) @ table])
    order, power_of_y = np.r_[: p + 1, : q + 1], np.repeat([0, 1], [p + 1, q + 1])
    which = np.add.outer(power_of_y, power_of_y)
    sums, differences = np.add.outer(order, order), np.abs(np.subtract.outer(order, order))
    gram = (moments[which, sums] + moments[which, differences]) / 2
    lengths = jnp.sqrt(moments[2 * power_of_y, 0])
    lower, trusted = _checked_cholesky(ratio(gram, jnp.outer(lengths, lengths)))
    powers = powers_in_chebyshev(centre, radius, max(degrees))
    with_y = jnp.vstack([-powers[1 : q + 1], powers[:1]])[:, : q + 1]
    combination = jax.scipy.linalg.block_diag(powers[: p + 1, : p + 1], with_y)
    return (lengths[:, None] * lower).T @ combination.T, trusted


def _checked_cholesky(gram: Array) -> tuple[jax.Array, jax.Array]:
    """Factor `gram`, and say whether it is well conditioned.

    Bordered by an irregular vector z, the matrix stays positive definite only while ``z' G⁻¹ z``
    is below the corner entry. So the factorisation estimates the condition number as it goes.
    """
    probe = np.sin(np.arange(1, len(gram) + 1) ** 2)[None]
    lower = cholesky(jnp.block([[gram, probe.T], [probe, np.full((1, 1), _MAX_CONDITION)]]))
    return lower[:-1, :-1], lower[-1, -1] > 0
