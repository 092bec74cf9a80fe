"""Spline bases and their penalties, each written in terms of B-splines.

A basis is given as B-spline coefficients ``null @ β + wiggles @ v`` with the penalty ``|v|²``.
Arrays are sized for the most knots that the padded rows could need. Spare knots wait at or past
the right end, where they change nothing.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsmooth.core.sample import Sample, distinct_values
from jaxsmooth.core.spline import clamped
from jaxsmooth.linalg.dense import cholesky, right_singular, solve_lower
from jaxsmooth.runtime.arrays import Array


class Breaks(NamedTuple):
    """Both ends with the interior knots between them, and how many of those are in use."""

    at: Array
    count: Array

    @property
    def interior(self) -> jax.Array:
        return self.at[1:-1]

    @property
    def in_use(self) -> jax.Array:
        """Whether each interior knot is in use."""
        return jnp.arange(len(self.at) - 2, dtype=self.at.dtype) < self.count


class Basis(NamedTuple):
    """B-spline knots, and the coefficients of the free and the penalised functions."""

    knots: Array
    null: Array
    wiggles: Array


def even_breaks(count: Array, capacity: int) -> Breaks:
    """Space `count` interior knots evenly."""
    return Breaks(jnp.arange(capacity + 2, dtype=count.dtype) / (count + 1), count)


def quantile_breaks(sample: Sample, count: Array, capacity: int) -> Breaks:
    """Put `count` interior knots at quantiles of the distinct x."""
    values = distinct_values(sample)
    level = even_breaks(count, capacity).at
    at = jnp.interp(
        level * (sample.distinct - 1), jnp.arange(len(values), dtype=count.dtype), values
    )
    return Breaks(jnp.where(level < 1 - 0.5 / (count + 1), at, 1), count)


def difference_basis(breaks: Breaks, degree: int) -> Basis:
    """B-splines, penalised by the squared second differences of their coefficients."""
    at = breaks.at
    steps = jnp.arange(1, degree + 1, dtype=at.dtype)
    before, after = at[0] - (at[1] - at[0]) * steps[::-1], at[-1] + (at[-1] - at[-2]) * steps
    index = jnp.arange(len(at) + degree - 1, dtype=at.dtype)
    null = jnp.stack([jnp.ones_like(index), index / (breaks.count + degree)], axis=1)
    wiggles = jnp.maximum(index[:, None] - index[None, 1:-1], 0)
    return Basis(jnp.concatenate([before, at, after]), null, wiggles)


def truncated_basis(breaks: Breaks, degree: int) -> Basis:
    """A polynomial and the powers ``(u − knot)₊^degree``, with a ridge on the latter."""
    knots = clamped(breaks.at, degree)
    centres = jnp.linspace(0, 1, degree + 1, dtype=knots.dtype)
    null = jnp.prod(_marsden_factors(knots, degree, centres), axis=0)
    wiggles = jnp.prod(jnp.maximum(_marsden_factors(knots, degree, breaks.interior), 0), axis=0)
    return Basis(knots, null, wiggles)


def thin_plate_basis(breaks: Breaks, degree: int) -> Basis:
    """A line and the cubics ``|u − knot|³``, penalised by |Ω| for ``Ω = |knot − knot'|³``."""
    knots, inner, in_use = clamped(breaks.at, degree), breaks.interior, breaks.in_use
    factors = _marsden_factors(knots, degree, inner)
    radial = 2 * jnp.prod(jnp.maximum(factors, 0), axis=0) - jnp.prod(factors, axis=0)
    omega = jnp.abs(inner[:, None] - inner[None]) ** 3
    sizes, vectors = right_singular(jnp.where(in_use[:, None] & in_use[None], omega, 0))
    inverse_root = jnp.where(sizes > 0, jnp.where(sizes > 0, sizes, 1) ** -0.5, 0)
    wiggles = jnp.where(in_use[None], radial, 0) @ vectors * inverse_root[None]
    return Basis(knots, _lines(knots), wiggles)


def natural_basis(breaks: Breaks, degree: int) -> Basis:
    """Natural cubic splines, penalised by ``∫ f''²``."""
    knots, in_use = clamped(breaks.at, degree), breaks.in_use
    gaps = jnp.diff(breaks.at)
    # f'' is a broken line through its values at the interior knots; this is its Gram matrix.
    beside = jnp.diag(jnp.where(in_use[1:], gaps[1:-1] / 6, 0), 1)[: len(in_use), : len(in_use)]
    gram = jnp.diag(jnp.where(in_use, (gaps[:-1] + gaps[1:]) / 3, 1)) + beside + beside.T
    values = jnp.diag(in_use.astype(gaps.dtype))
    values = solve_lower(cholesky(gram), values, transposed=True)
    second = jnp.pad(values, ((1, 1), (0, 0)))
    first = _integrated(second, (knots[4:-2] - knots[2:-4]) / 2)
    return Basis(knots, _lines(knots), _integrated(first, (knots[4:-1] - knots[1:-4]) / 3))


def _integrated(coefficients: Array, areas: Array) -> jax.Array:
    return jnp.cumulative_sum(coefficients * areas[:, None], axis=0, include_initial=True)


def _marsden_factors(knots: Array, degree: int, centres: Array) -> jax.Array:
    """Their product over the first axis is the B-spline coefficients of ``(u − centre)^degree``."""
    size = len(knots) - degree - 1
    inner = jnp.stack([knots[shift : shift + size] for shift in range(1, degree + 1)])
    return inner[:, :, None] - centres[None, None]


def _lines(knots: Array) -> jax.Array:
    """Return the cubic B-spline coefficients of 1 and u."""
    greville = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
    return jnp.stack([jnp.ones_like(greville), greville], axis=1)
