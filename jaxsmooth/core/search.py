"""The global minimum of a criterion of one parameter."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.runtime.derivatives import derivative, implicit
from jaxsmooth.runtime.loops import native_scan

_GRID_POINTS = 24
_ZOOM_POINTS = 6


class CriterionPath(NamedTuple):
    """A criterion over the whole range that was searched, from the smoothest fit to the roughest.

    `parameter` is λ or the bandwidth, and `value` is in the units of y².
    """

    parameter: Array
    value: Array


def path_in_units(parameter: Array, scores: Array, sample: Sample) -> CriterionPath:
    """Bring scores from `criteria` to the caller's units."""
    return CriterionPath(parameter, jnp.exp(scores) * sample.weight_unit * sample.frame.height**2)


def minimize(
    criterion: Partial, first: Array, last: Array, *, zooms: int = 1, at_once: bool
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the minimiser of `criterion` from `first` to `last`, the grid, and its scores.

    The grid finds the lowest basin. A polynomial through its scores places the minimum to about
    0.1, and each zoom, on a few close points, to about 1e-6. Ties go to `first`. The minimiser
    has the derivative that keeps the criterion's slope at zero, or none if it is on a bound.
    Taking the points `at_once` fills the vector unit where no batch of curves does.
    """
    first, last = lax.stop_gradient((first, last))
    grid = jnp.linspace(first, last, _GRID_POINTS)
    at_each = (lambda function, points: jax.vmap(function)(points)) if at_once else lax.map
    scores = at_each(criterion, grid)
    low, high = jnp.minimum(first, last), jnp.maximum(first, last)
    # Closer points than this would measure rounding error.
    spacing = 0.11 if epsilon(grid) < 1e-10 else 0.4
    offsets = spacing * (jnp.arange(_ZOOM_POINTS, dtype=grid.dtype) - (_ZOOM_POINTS - 1) / 2)

    def zoom(_: int, point: Array) -> Array:
        values = at_each(lax.stop_gradient(criterion), point + offsets)
        point = interpolated_minimum(point + offsets, values, size=_ZOOM_POINTS, reach=3)
        return jnp.clip(point, low, high)

    point = interpolated_minimum(grid, lax.stop_gradient(scores))
    point = lax.fori_loop(0, zooms, zoom, point)
    interior = (low < point) & (point < high)
    point = implicit(point, Partial(_slope, criterion), Partial(_newton_step, criterion, interior))
    return point, grid, scores


def _slope(criterion: Partial, point: Array) -> Array:
    return derivative(criterion)(point)


def _newton_step(criterion: Partial, interior: Array, point: Array, slope: Array) -> Array:
    curvature = derivative(criterion, 2)(point)
    # A criterion that is flat to rounding pins nothing down, and the fit does not depend on it.
    curvature = jnp.where(interior & (curvature > epsilon(point)), curvature, 0)
    return slope * ratio(jnp.ones_like(curvature), curvature)


def interpolated_minimum(
    points: Array, values: Array, *, size: int = 5, reach: float = 0
) -> jax.Array:
    """Minimise the polynomial through the `size` evenly spaced values around the lowest.

    The answer stays within one step of the lowest point, or `reach` steps past either end.
    Infinite values may only come last.
    """
    size = min(size, len(points))
    values = jnp.where(jnp.isnan(values), jnp.inf, values)
    best, usable = jnp.argmin(values), jnp.sum(jnp.isfinite(values))
    start = jnp.clip(best - size // 2, 0, jnp.maximum(usable - size, 0))
    near = lax.dynamic_slice_in_dim(values, start, size)
    near = jnp.where(jnp.all(jnp.isfinite(near)), near - values[best], 0)
    nodes = np.arange(size) - (size - 1) / 2
    coefficients = np.linalg.inv(np.vander(nodes)).astype(values.dtype) @ near
    centre = start.astype(values.dtype) + (size - 1) / 2
    at = best.astype(values.dtype)
    low = jnp.where(best == 0, -reach, at - 1)
    high = jnp.where(best >= usable - 1, at + reach, at + 1)
    at = centre + _descend(coefficients, at - centre, low - centre, high - centre)
    return points[0] + at * (points[1] - points[0])


def _descend(coefficients: Array, start: Array, low: Array, high: Array) -> jax.Array:
    """Take Newton steps on a polynomial, going downhill to a bound where it is concave."""
    slope = jnp.polyder(coefficients)
    curvature = jnp.polyder(slope)

    def step(at: Array, _: None) -> tuple[Array, None]:
        downhill = -_horner(slope, at)
        move = ratio(downhill, _horner(curvature, at), jnp.sign(downhill))
        return jnp.clip(at + move, low, high), None

    return native_scan(step, start, length=6)[0]


def _horner(coefficients: Array, at: Array) -> Array:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * at + coefficient
    return total
