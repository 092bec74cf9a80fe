"""The normal equations of many local polynomials at once: summing them, and solving them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.runtime.derivatives import as_if_from
from jaxsmooth.runtime.loops import native_scan

# In bandwidths. No kernel reaches this far, and no power of it that is used overflows.
_FAR = 1e3
# A window whose mean squared offset is below this holds one x, give or take a hair.
_LEAST_SPREAD = 1e-12


class Sources(NamedTuple):
    """Weighted points along the first axis: where each is, its weight, and its weight times y."""

    u: Array
    w: Array
    wy: Array


class Moments(NamedTuple):
    """``Σ w K zᵏ`` up to twice the degree and ``Σ w K zᵏ y`` up to the degree, for offsets z."""

    design: tuple[Array, ...]
    response: tuple[Array, ...]


def no_moments(degree: int, targets: Array) -> Moments:
    """Return the moments of an empty window at each target."""
    zero = jnp.zeros_like(targets)
    return Moments((zero,) * (2 * degree + 1), (zero,) * (degree + 1))


def adding(
    targets: Array, kernel: Callable[[Array], Array], bandwidth: Array
) -> Callable[[Moments, Sources], tuple[Moments, None]]:
    """Return the step of a scan that adds one source to the moments of all targets."""
    # Offsets count bandwidths, or ranges of the data if shorter, so their powers stay near 1.
    unit = jnp.where(bandwidth < 1, bandwidth, 1)
    to_offset, to_bandwidths = 1 / unit, unit / bandwidth

    def add(total: Moments, source: Sources) -> tuple[Moments, None]:
        z = jnp.clip((source.u - targets) * to_offset, -_FAR, _FAR)
        weight = kernel(z * to_bandwidths)
        terms = [weight * z**power if power else weight for power in range(len(total.design))]
        return Moments(
            tuple(s + source.w * term for s, term in zip(total.design, terms, strict=True)),
            tuple(s + source.wy * term for s, term in zip(total.response, terms, strict=False)),
        ), None

    # Recomputing the weights keeps the memory of a gradient linear.
    return jax.checkpoint(add, prevent_cse=False)


def sum_directly(
    rows: Sources, targets: Array, kernel: Callable[[Array], Array], degree: int, bandwidth: Array
) -> Moments:
    """Return the moments at `targets`, adding one row at a time."""

    def by(scan: Callable[..., Any], data: tuple[Sources, Array, Array], _: Any = None) -> Moments:
        rows, targets, bandwidth = data
        return scan(adding(targets, kernel, bandwidth), no_moments(degree, targets), rows)[0]

    # Reverse mode sums over the targets in each step, which a native loop may not do.
    data, plain_scan = (rows, targets, bandwidth), functools.partial(lax.scan, unroll=4)
    result = by(native_scan, lax.stop_gradient(data))
    return as_if_from(result, Partial(functools.partial(by, plain_scan), data))


def invert(design: tuple[Array, ...], ridge: float = 0.0) -> tuple[list[list[Array]], jax.Array]:
    """Invert each matrix ``design[i + j]``, and say which were regular.

    The sweep starts from the highest power and leaves out any that the window cannot determine.
    At a row of the data the constant comes last and is always determined, so the fit there is the
    one that every least-squares solution shares. `ridge` is relative to the total weight.
    """
    powers = range(len(design) // 2 + 1)
    scale = ratio(1.0, jnp.where(design[0] > epsilon(design[0]) ** 2, design[0], 0))
    matrix = [
        [design[i + j] * scale + (ridge if i == j > 0 else 0) for j in powers] for i in powers
    ]
    floors = [64 * epsilon(scale) * matrix[k][k] + _LEAST_SPREAD for k in powers]
    regular = jnp.ones(scale.shape, bool)
    for k in reversed(powers):
        determined = matrix[k][k] > floors[k]
        matrix = _sweep(matrix, k, ratio(1.0, jnp.where(determined, matrix[k][k], 0)))
        regular &= determined
    return [[-entry * scale for entry in row] for row in matrix], regular


def _sweep(matrix: list[list[Array]], k: int, reciprocal: Array) -> list[list[Array]]:
    """Apply the symmetric sweep operator. Sweeping every index gives minus the inverse."""

    def entry(i: int, j: int) -> Array:
        if i == j == k:
            return -reciprocal
        if k in (i, j):
            return matrix[i][j] * reciprocal
        return matrix[i][j] - matrix[i][k] * matrix[k][j] * reciprocal

    indices = range(len(matrix))
    return [[entry(min(i, j), max(i, j)) for j in indices] for i in indices]


def dot(left: list[Array] | tuple[Array, ...], right: list[Array] | tuple[Array, ...]) -> Array:
    """Return the inner product of two short vectors whose entries are arrays."""
    return sum(a * b for a, b in zip(left, right, strict=True))
