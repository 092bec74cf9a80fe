"""Fitted functions: shapes on the unit scale, and the curve that gives them the caller's units."""

import abc
import dataclasses
import math
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core.frame import Frame, from_origin
from jaxsmooth.core.inputs import common_batch
from jaxsmooth.runtime.arrays import (
    Array,
    ArrayLike,
    as_real_or_days,
    cast,
    is_concrete,
    namespace,
    record,
    static,
    working_dtype,
)
from jaxsmooth.runtime.batching import Operand, lanes_for, map_batch, operand, pad, padded_length
from jaxsmooth.runtime.derivatives import derivative, with_slope
from jaxsmooth.runtime.options import check_integer

MAX_DERIVATIVE = 4


class Shape(abc.ABC):
    """One function on the unit scale, defined for every real u."""

    # The fields that training may change. Any value of them gives a valid function.
    trainable: ClassVar[tuple[str, ...]]

    @abc.abstractmethod
    def __call__(self, u: Array) -> jax.Array:
        """Evaluate at the points `u`, of shape (m,)."""

    @abc.abstractmethod
    def antiderivative(self, u: Array) -> jax.Array:
        """Integrate from some fixed point to each of `u`."""

    def for_training(self) -> "Shape":
        """Return the same function, with gradients reaching only the trainable fields."""
        free = {name: getattr(self, name) for name in self.trainable}
        return dataclasses.replace(lax.stop_gradient(self), **free)  # type: ignore[type-var]


def along_tangent(
    function: Callable[[Array], Array], u: Array, low: Array = 0, high: Array = 1
) -> Array:
    """Follow `function` from `low` to `high`, and its tangents beyond. Points are the last axis."""
    inside = jnp.where(u < low, low, jnp.where(u > high, high, u))
    value, slope = with_slope(function, inside)
    return value + slope * jnp.broadcast_to(u - inside, slope.shape)


def integrate_panels(
    function: Callable[[Array], Array], edges: Array, u: Array, nodes: int
) -> Array:
    """Integrate from ``edges[0]`` to each of `u`, by Gauss's rule between neighbouring edges."""
    panel = jnp.clip(jnp.searchsorted(edges, u, side="right") - 1, 0, len(edges) - 1)
    left, right = jnp.append(edges[:-1], edges[panel]), jnp.append(edges[1:], u)
    points, weights = (a.astype(u.dtype) for a in np.polynomial.legendre.leggauss(nodes))
    half = (right - left) / 2
    at = (left + half)[:, None] + half[:, None] * points[None]
    pieces = half * (function(at.ravel()).reshape(at.shape) @ weights)
    whole, partial = jnp.split(pieces, [len(edges) - 1])
    return jnp.cumulative_sum(whole, include_initial=True)[panel] + partial


@record
class Curve:
    """A fitted function, or a batch of them, in the caller's units.

    A curve is a pytree of floats that optax can train. Calling it holds its knots and units
    fixed, so gradients reach only its coefficients and poles.
    """

    frame: Frame
    form: Shape
    dates: bool = static()

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch."""
        return self.frame.span.shape

    def __call__(self, x: ArrayLike, deriv: int = 0) -> Array:
        """Evaluate the curve, or its derivative of order `deriv`, at `x`."""
        return evaluate(self, x, deriv, training=True)

    def integrate(self, a: ArrayLike, b: ArrayLike) -> Array:
        """Integrate from `a` to `b`."""
        return integrate(self, a, b, training=True)

    def __repr__(self) -> str:
        return f"Curve({type(self.form).__name__}, shape={self.shape})"


def evaluate(curve: Curve, x: ArrayLike, deriv: int, *, training: bool) -> Array:
    """Evaluate `curve` at `x`, of shape (), (m,) or (..., m)."""
    program = _Evaluate(check_integer("deriv", deriv, 0, MAX_DERIVATIVE), training)
    return at_points(program, curve, curve, {"x_new": x})


def integrate(curve: Curve, a: ArrayLike, b: ArrayLike, *, training: bool) -> Array:
    """Integrate `curve` between limits that broadcast as the points of `evaluate` do."""
    return at_points(_Integrate(training), curve, curve, {"a": a, "b": b})


def at_points(
    program: Callable[..., Any],
    subject: Any,
    curve: Curve,
    points: dict[str, ArrayLike],
    *,
    cells: int = 2**12,
) -> Any:
    """Run ``program(subject, *positions)`` for each curve, at points in the caller's units."""
    arrays = [_read_points(name, value, curve.dates) for name, value in points.items()]
    shape = common_batch({name: array.shape for name, array in zip(points, arrays, strict=True)})
    leader = next((array for array in arrays if not is_concrete(array)), curve.frame.span)
    dtype = working_dtype(leader, subject, arrays)
    if math.prod(shape) == 0:
        raise ValueError(f"{' or '.join(points)} is empty; give at least one point")
    # One curve takes points of any shape as one long row.
    rows = shape if shape and curve.shape else (math.prod(shape),)
    common_batch({"the fit": curve.shape, " and ".join(points): rows[:-1]})
    length = padded_length(rows[-1]) if is_concrete(subject, arrays) else rows[-1]
    operands = [Operand(cast(subject, dtype), curve.shape)]
    for array in arrays:
        array = namespace(array).broadcast_to(array, shape).reshape(rows)
        operands.append(operand(pad(from_origin(array, curve.frame.origin, dtype), length, np.nan)))
    size = max(length, *(leaf.size // math.prod(curve.shape) for leaf in jax.tree.leaves(subject)))
    result = map_batch(program, operands, lanes=lanes_for(size, cells), dtype=dtype)

    def unpad(leaf: Array) -> Array:
        leaf = leaf[..., : rows[-1]]
        return leaf.reshape(leaf.shape[:-1] + (shape[-1:] if curve.shape else shape))[()]

    return jax.tree.map(unpad, result)


def _read_points(name: str, value: ArrayLike, fit_has_dates: bool) -> Array:
    array, dates = as_real_or_days(name, value)
    if dates and not fit_has_dates:
        raise TypeError(f"{name} holds dates, but the curve was fitted to numbers")
    return array[:, 0] if hasattr(value, "columns") and array.shape[1] == 1 else array


def safe_unit(frame: Frame, position: Array) -> tuple[jax.Array, jax.Array]:
    """Return u at each position, with 0 where there is no answer, and where there is one."""
    known = jnp.isfinite(position) & ~jnp.isnan(frame.level)
    return frame.unit(jnp.where(known, position, frame.start)), known


def _parts(curve: Curve, training: bool) -> tuple[Frame, Shape]:
    if training:
        return lax.stop_gradient(curve.frame), curve.form.for_training()
    return curve.frame, curve.form


@dataclasses.dataclass(frozen=True)
class _Evaluate:
    deriv: int
    training: bool

    def __call__(self, curve: Curve, position: Array) -> jax.Array:
        frame, form = _parts(curve, self.training)
        u, known = safe_unit(frame, position)
        value = derivative(form, self.deriv)(u) * frame.height / frame.span**self.deriv
        return jnp.where(known, value if self.deriv else value + frame.level, jnp.nan)


@dataclasses.dataclass(frozen=True)
class _Integrate:
    training: bool

    def __call__(self, curve: Curve, a: Array, b: Array) -> jax.Array:
        frame, form = _parts(curve, self.training)
        u, known = safe_unit(frame, jnp.append(a, b))
        level = jnp.where(jnp.isnan(frame.level), 0, frame.level)
        total = (form.antiderivative(u) * frame.height + level * u) * frame.span
        lower, upper = jnp.split(jnp.where(known, total, jnp.nan), 2)
        return upper - lower
