"""Tikhonov regularisation of one system: the minimum of ``‖A x − b‖² + λ‖L x‖²``.

The generalised SVD supplies a basis in which both terms are diagonal. The answer does not depend
on the basis, so it is held fixed and the system is solved again in it. That solve is perfectly
conditioned, and its derivatives never meet a gap between singular values.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.linalg.dense import cholesky, solve_lower
from jaxsmooth.linalg.spectrum import decompose, magnitude
from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.runtime.derivatives import derivative, implicit
from jaxsmooth.runtime.status import Status, first_status

_GRID_POINTS = 256
_BISECTIONS = 50
_MARGIN = 12.0  # in log λ, past the point where the last component is half filtered


class _Problem(NamedTuple):
    """A and L in the diagonal basis, where their columns' squared lengths sum to 1."""

    data: Array
    penalty: Array
    rhs: Array

    @property
    def diagonals(self) -> tuple[jax.Array, jax.Array]:
        return lax.stop_gradient((jnp.sum(self.data**2, 0), jnp.sum(self.penalty**2, 0)))


def solve_ridge(
    matrix: Array, rhs: Array, penalty: Array, lam: Array | None
) -> tuple[dict[str, Any], jax.Array]:
    """Return the fields of a `TikhonovSolution`, and its status. With no `lam`, GCV chooses it."""
    size, penalty_size, height = magnitude(matrix), magnitude(penalty), magnitude(rhs)
    problem, basis, determined = _diagonalise(matrix / size, penalty / penalty_size, rhs / height)
    unit = (size / penalty_size) ** 2
    if lam is None:
        strength = jnp.exp(_log_lam_by_gcv(problem))
        lam = strength * unit
    else:
        strength = jnp.minimum(jnp.where(lam >= 0, lam, unit), unit / epsilon(rhs) ** 2) / unit
    coefficients, whitened, gcv = _solve(problem, strength)
    seen, penalised = problem.diagonals
    determined &= jnp.all(seen + strength * penalised > 0)
    filters = decompose(whitened)
    fields = {
        "solution": basis @ coefficients * (height / size),
        "lam": lam,
        "edf": jnp.sum(whitened**2),
        "filter_factors": filters.squares * filters.scale**2,
        "gcv": gcv * height**2,
    }
    checks = [(~(lam >= 0), Status.BAD_LAM), (~determined, Status.RANK_DEFICIENT)]
    return fields, first_status(checks)


def _diagonalise(matrix: Array, penalty: Array, rhs: Array) -> tuple[_Problem, Array, Array]:
    """Return the problem, its basis, and whether A and L together determine x."""
    joint = decompose(lax.stop_gradient(jnp.vstack([matrix, penalty])))
    sound = joint.values > joint.rounding
    whitening = ratio(joint.vectors, jnp.where(sound, joint.values, 0)[None]) / joint.scale
    basis = whitening @ decompose(lax.stop_gradient(matrix) @ whitening).vectors
    noise = joint.rounding * joint.scale * jnp.linalg.norm(basis, axis=0)

    def in_basis(term: Array) -> Array:
        """Make the null space exact, so that no λ can magnify its rounding errors."""
        columns = term @ basis
        held = lax.stop_gradient(columns)
        return columns - jnp.where((jnp.linalg.norm(held, axis=0) <= noise)[None], held, 0)

    return _Problem(in_basis(matrix), in_basis(penalty), rhs), basis, sound[-1]


def _solve(problem: _Problem, lam: Array) -> tuple[Array, Array, Array]:
    """Return the coefficients, a matrix W whose W W' is the hat matrix, and GCV."""
    data, penalty, rhs = problem
    normal = data.T @ data + lam * (penalty.T @ penalty)
    lower = cholesky(normal + jnp.diag(jnp.diagonal(normal) == 0).astype(rhs.dtype))
    whitened = solve_lower(lower, data.T).T
    coefficients = solve_lower(lower, rhs @ whitened, transposed=True)
    rss = jnp.sum((rhs - data @ coefficients) ** 2)
    return coefficients, whitened, ratio(rss, (len(rhs) - jnp.sum(whitened**2)) ** 2, jnp.inf)


def _log_lam_by_gcv(problem: _Problem) -> jax.Array:
    """Find the global minimum on a grid, and then the zero of the slope beside it."""
    held = lax.stop_gradient(problem)
    seen, penalised = held.diagonals
    coefficients = ratio(held.rhs @ held.data, seen)
    unexplained = jnp.sum((held.rhs - held.data @ coefficients) ** 2)
    spare = len(held.rhs) - jnp.sum(seen > 0).astype(seen.dtype)

    def gcv(log_lam: Array) -> Array:
        removed = ratio(jnp.exp(log_lam) * penalised, seen + jnp.exp(log_lam) * penalised)
        rss = jnp.where(spare > 0, unexplained, 0) + jnp.sum(seen * (removed * coefficients) ** 2)
        return ratio(rss, (spare + jnp.sum(removed, where=seen > 0)) ** 2)

    def bisect(_: int, bracket: tuple[Array, Array]) -> tuple[Array, Array]:
        middle = (bracket[0] + bracket[1]) / 2
        rising = derivative(gcv)(middle) > 0
        return jnp.where(rising, bracket[0], middle), jnp.where(rising, middle, bracket[1])

    halfway = jnp.log(jnp.where(seen > 0, ratio(seen, penalised, 1.0), 1))
    grid = jnp.linspace(jnp.min(halfway) - _MARGIN, jnp.max(halfway) + _MARGIN, _GRID_POINTS)
    best = jnp.argmin(jax.vmap(gcv)(grid))
    interior = (best > 0) & (best < _GRID_POINTS - 1)
    reach = jnp.where(interior, grid[1] - grid[0], 0)
    point, _ = lax.fori_loop(0, _BISECTIONS, bisect, (grid[best] - reach, grid[best] + reach))
    return implicit(point, Partial(_gcv_slope, problem), Partial(_newton_step, problem, interior))


def _gcv_slope(problem: _Problem, log_lam: Array) -> jax.Array:
    return derivative(lambda at: _solve(problem, jnp.exp(at))[2])(log_lam)


def _newton_step(problem: _Problem, interior: Array, log_lam: Array, slope: Array) -> jax.Array:
    curvature = derivative(Partial(_gcv_slope, problem))(log_lam)
    return slope * ratio(jnp.ones_like(curvature), jnp.where(interior, curvature, 0))
