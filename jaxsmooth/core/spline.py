"""Splines in the B-spline basis."""

import jax
import jax.numpy as jnp

from jaxsmooth.core.curve import Shape, along_tangent, integrate_panels
from jaxsmooth.runtime.arrays import Array, epsilon, ratio, record, static


@record
class Spline(Shape):
    """``Σ coefficientsⱼ Bⱼ(u)`` over the data, continued along its tangents.

    There are ``degree + 1`` more knots than coefficients. Knots may repeat.
    """

    knots: Array
    coefficients: Array
    degree: int = static()

    trainable = ("coefficients",)

    def __call__(self, u: Array) -> Array:
        columns, values = basis_at(self.knots, self.degree, u)
        # Written out, the sum joins the lookups in one pass.
        return sum(values[k] * self.coefficients[columns[k]] for k in range(self.degree + 1))

    def antiderivative(self, u: Array) -> jax.Array:
        return integrate_panels(self, jnp.clip(self.knots, 0, 1), u, self.degree // 2 + 1)


def basis_at(knots: Array, degree: int, u: Array) -> tuple[jax.Array, jax.Array]:
    """Return which ``degree + 1`` B-splines are alive at each point, and their values."""
    # Keeping just inside the ends finds the first and the last interval that have a length.
    margin = 2 * epsilon(u)
    inside = jnp.clip(jax.lax.stop_gradient(u), margin, 1 - margin)
    interval = jnp.searchsorted(knots, inside, side="right") - 1
    interval = jnp.clip(interval, degree, len(knots) - degree - 2)
    columns = interval[None] + jnp.arange(-degree, 1, dtype=interval.dtype)[:, None]
    left, right = knots[columns[1:]], knots[columns[1:] + degree]
    return columns, along_tangent(lambda at: _de_boor(left, right, at), u)


def _de_boor(left: Array, right: Array, u: Array) -> jax.Array:
    """Raise the degree step by step, from the knots on either side of each point's interval."""
    degree = len(left)
    values = jnp.ones_like(u)[None]
    for order in range(1, degree + 1):
        low, high = left[degree - order :], right[:order]
        rising = ratio(u[None] - low, high - low) * values
        values = jnp.pad(values - rising, ((0, 1), (0, 0))) + jnp.pad(rising, ((1, 0), (0, 0)))
    return values


def clamped(breaks: Array, degree: int) -> jax.Array:
    """Return the knots that repeat both ends of `breaks`."""
    return jnp.pad(breaks, degree, mode="edge")


def through(u: Array, value: Array, slope: Array, curvature: Array) -> Spline:
    """Return the cubic spline with the given value and derivatives at each of the sorted `u`.

    Each coefficient is the spline's blossom at three neighbouring knots, expanded about the middle
    one. That divides by nothing, so ties do no harm.
    """
    knots = clamped(u, 3)
    middle = knots[2:-2]
    before, after = knots[1:-3] - middle, knots[3:-1] - middle
    value, slope, curvature = (jnp.pad(a, 1, mode="edge") for a in (value, slope, curvature))
    return Spline(knots, value + slope * (before + after) / 3 + curvature * before * after / 6, 3)
