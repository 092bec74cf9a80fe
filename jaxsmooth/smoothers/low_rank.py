"""A spline with few knots, diagonalised once so that each λ costs one pass over its modes."""

import jax
import jax.numpy as jnp

from jaxsmooth.core.sample import Sample
from jaxsmooth.core.spline import Spline, basis_at
from jaxsmooth.linalg.dense import cholesky, right_singular
from jaxsmooth.runtime.arrays import Array, count_of, epsilon, record, static
from jaxsmooth.smoothers.bases import Basis
from jaxsmooth.smoothers.roughness import Penalized


@record
class LowRank(Penalized):
    """Functions that are orthogonal both in the data and in the penalty (Demmler–Reinsch).

    Attributes
    ----------
    free, modes
        B-spline coefficients of the unpenalised functions, of norm 1 in the data, and of the
        penalised ones, of penalty 1. Modes that the data cannot see are zero.
    strength
        The squared norm of each mode in the data.
    free_loads, loads
        The weighted inner products of y with each function.
    total
        The sum of squares that the unpenalised functions leave.
    """

    sample: Sample
    knots: Array
    free: Array
    modes: Array
    strength: Array
    free_loads: Array
    loads: Array
    total: Array
    null_dimension: Array
    rank: Array
    n_knots: Array
    degree: int = static()

    def likelihood(self, log_lam: Array) -> tuple[Array, Array]:
        explained = jnp.sum(self.loads**2 * self._shrinkage(log_lam))
        return self.total - explained, jnp.sum(jnp.log1p(self.strength * jnp.exp(-log_lam)))

    def spline(self, log_lam: Array) -> Spline:
        wiggly = self.modes @ (self.loads * self._shrinkage(log_lam))
        return Spline(self.knots, self.free @ self.free_loads + wiggly, self.degree)

    def residuals_and_leverages(self, log_lam: Array) -> tuple[Array, Array]:
        columns, values = basis_at(self.knots, self.degree, self.sample.u)
        shrunk = self.modes * self._shrinkage(log_lam)[None]
        covariance = self.free @ self.free.T + shrunk @ self.modes.T
        local = covariance[columns[:, None], columns[None]]
        variance = jnp.sum(values[:, None] * local * values[None], axis=(0, 1))
        return self.sample.y - self.spline(log_lam)(self.sample.u), self.sample.w * variance

    def bounds(self) -> tuple[Array, Array]:
        seen = self.strength > 0
        strongest = jnp.where(seen.any(), jnp.max(self.strength), 1)
        weakest = jnp.min(jnp.where(seen, self.strength, strongest))
        # A mode that a sliver of data barely touches must not stretch the grid.
        weakest = jnp.maximum(weakest, strongest * (2 * self.n_knots + 8) ** -8)
        return jnp.log(strongest) + 8, jnp.log(weakest) - 3

    def _shrinkage(self, log_lam: Array) -> jax.Array:
        return 1 / (jnp.where(self.strength > 0, self.strength, 1) + jnp.exp(log_lam))


def diagonalise(sample: Sample, basis: Basis, degree: int, n_knots: Array) -> LowRank:
    """Decompose a basis on a sample. All but the last products depend on the design alone."""
    size = len(basis.null)
    columns, values = basis_at(basis.knots, degree, sample.u)
    weighted = values * sample.w[None]
    gram = _gram(columns[0], weighted, values, size)
    # The jitter lets B-splines with no data through the factorisation.
    jitter = 16 * epsilon(gram) * jnp.max(jnp.diagonal(gram))
    alive = (jnp.arange(size, dtype=gram.dtype) <= n_knots + degree)[:, None]
    null, wiggles = jnp.where(alive, basis.null, 0), jnp.where(alive, basis.wiggles, 0)
    root = cholesky(gram + jitter * jnp.eye(size, dtype=gram.dtype)).T
    free = _orthonormal(null, root)
    wiggles -= free @ ((root @ free).T @ (root @ wiggles))
    modes, strength = _visible_modes(jnp.pad(wiggles, ((0, 0), (0, 1))), root, jitter)
    moments = jnp.zeros(size, gram.dtype).at[columns].add(weighted * sample.y[None])
    free_loads = moments @ free
    null_dimension = jnp.minimum(null.shape[1], sample.distinct)
    return LowRank(
        sample=sample,
        knots=basis.knots,
        free=free,
        modes=modes,
        strength=strength,
        free_loads=free_loads,
        loads=moments @ modes,
        total=jnp.sum(sample.w * sample.y**2) - jnp.sum(free_loads**2),
        null_dimension=null_dimension,
        rank=jnp.minimum(null_dimension + count_of(strength > 0, strength), sample.distinct),
        n_knots=n_knots,
        degree=degree,
    )


def _gram(first: Array, weighted: Array, values: Array, size: int) -> jax.Array:
    """Return B'WB, by summing the rows of each knot interval."""
    width = len(values)
    products = weighted.T[:, :, None] * values.T[:, None, :]
    blocks = jax.ops.segment_sum(products, first, size - width + 1, indices_are_sorted=True)
    index = jnp.arange(len(blocks))[:, None] + jnp.arange(width)[None]
    return jnp.zeros((size, size), values.dtype).at[index[:, :, None], index[:, None]].add(blocks)


def _orthonormal(functions: Array, root: Array) -> jax.Array:
    sizes, rotation = right_singular(root @ functions)
    return functions @ rotation / sizes[None]


def _visible_modes(wiggles: Array, root: Array, jitter: Array) -> tuple[jax.Array, jax.Array]:
    """Rotate to orthogonal modes, and drop those that are only rounding error or jitter."""
    sizes, rotation = right_singular(root @ wiggles)
    modes = wiggles @ rotation
    above_rounding = sizes > 8 * epsilon(sizes) * sizes[0]
    seen = above_rounding & (sizes**2 > 4 * jitter * jnp.sum(modes**2, axis=0))
    return jnp.where(seen[None], modes, 0), jnp.where(seen, sizes**2, 0)
