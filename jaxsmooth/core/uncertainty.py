"""Standard errors and intervals, the same for every smoother.

Under the posterior of the adaptive spline, the expected squared error of any curve g is

    E[(g − f)² | data] = Var(f | data) + (g − E[f | data])².

The second part is g's smoothing bias as far as the data reveal it. So a smoother needs no code of
its own here, and a fit pays nothing until an interval is asked for.
"""

import dataclasses
import math
import statistics
from typing import NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np

from jaxsmooth.core import adaptive
from jaxsmooth.core.curve import Curve, at_points, safe_unit
from jaxsmooth.core.inputs import Design, sorted_design
from jaxsmooth.core.sample import Sample, clean, condense
from jaxsmooth.runtime.arrays import Array, ArrayLike, epsilon, is_concrete, namespace
from jaxsmooth.runtime.batching import pad, padded_length
from jaxsmooth.runtime.derivatives import derivative
from jaxsmooth.runtime.options import check_choice, check_integer
from jaxsmooth.runtime.status import blank_unless

KINDS = ("pointwise", "simultaneous", "prediction")
# The roughness is an estimate, and too small a one would give narrow intervals about a flat curve.
_ROUGHNESS_ALLOWANCE = 2.5
# A spline's standardised error turns through about this many radians for each degree of freedom.
_PATH_PER_EDF = 2.8
# A slope wanders without a derivative of its own, so it crosses a band more often than the curve.
_SLOPE_CROSSINGS = 3.0


class Fitted(Protocol):
    """What is needed of a fit."""

    @property
    def curve(self) -> Curve: ...
    @property
    def position(self) -> Array: ...
    @property
    def y(self) -> Array: ...
    @property
    def weights(self) -> Array: ...


class _Errors(NamedTuple):
    """At each point, in the caller's units, with what sets the width of an interval."""

    centre: Array
    stderr: Array
    noise: Array
    freedom: Array  # the residual degrees of freedom
    path_length: Array  # how far the standardised error wanders over the range of the data


def noise(fit: Fitted, x: ArrayLike) -> Array:
    """Return the standard deviation of the noise at unit weight."""
    return _assess(fit, x, 0).noise


def stderr(fit: Fitted, x: ArrayLike, deriv: int) -> Array:
    """Return the root of the expected squared error."""
    return _assess(fit, x, deriv).stderr


def interval(fit: Fitted, x: ArrayLike, level: float, kind: str, deriv: int) -> tuple[Array, Array]:
    """Return lower and upper limits."""
    if not 0 < level < 1:
        raise ValueError(f"level={level!r} must lie between 0 and 1, as 0.95 does")
    if check_choice("kind", kind, KINDS) == "prediction" and deriv:
        raise ValueError("kind='prediction' is for a new y, which has no slope; use deriv=0")
    errors = _assess(fit, x, deriv)
    xp = namespace(errors)
    spread = xp.hypot(errors.stderr, errors.noise) if kind == "prediction" else errors.stderr
    quantile = statistics.NormalDist().inv_cdf((1 + level) / 2)
    if kind == "simultaneous":
        # Rice's formula for the upcrossings of a smooth process, with a bound for its first term.
        quantile = xp.sqrt(quantile**2 + 2 * xp.log1p(errors.path_length * _rice(quantile, level)))
    half_width = spread * _student(quantile, errors.freedom)
    return errors.centre - half_width, errors.centre + half_width


def _rice(quantile: float, level: float) -> float:
    """Return the crossings of ±quantile per unit of path, over the chance of starting beyond."""
    return math.exp(-(quantile**2) / 2) / math.pi / (1 - level)


def _student(quantile: Array, freedom: Array) -> Array:
    """Widen a normal quantile to Student's t, by the approximation of Wallace (1959)."""
    xp = namespace(freedom)
    scaled = quantile * (8 * freedom + 3) / (8 * freedom + 1)
    return xp.sqrt(freedom * xp.expm1(scaled**2 / freedom))


def _assess(fit: Fitted, x: ArrayLike, deriv: int) -> _Errors:
    program = _Assess(check_integer("deriv", deriv, 0, 1))
    rows = fit.y.shape[-1]
    length = padded_length(rows) if is_concrete(fit.position, fit.y, fit.weights) else max(rows, 2)
    position, weights = pad(fit.position, length, np.nan), pad(fit.weights, length, 0)
    design = sorted_design(fit.curve.frame.origin, position, weights).value
    subject = (fit.curve, design, pad(fit.y, length, 0))
    return at_points(program, subject, fit.curve, {"x_new": x}, cells=0)


@dataclasses.dataclass(frozen=True)
class _Assess:
    deriv: int

    def __call__(self, subject: tuple[Curve, Design, Array], position: Array) -> _Errors:
        curve, design, y = subject
        sample = condense(clean(design, y)[0], adaptive.MAX_ROWS)
        model, frame = adaptive.fit(sample), sample.frame
        u, known = safe_unit(curve.frame, position)
        mean, variance, freedom, path_length = _posterior(sample, model, u, self.deriv)
        # The curve's own level and height may differ from the sample's.
        own = derivative(curve.form, self.deriv)(u) * curve.frame.height
        level = jnp.where(jnp.isnan(curve.frame.level), 0, curve.frame.level)
        bias = (own + (0 if self.deriv else level - frame.level)) / frame.height - mean
        errors = _Errors(
            centre=own / frame.span if self.deriv else own + level,
            stderr=jnp.sqrt(variance + bias**2) * frame.height / frame.span**self.deriv,
            noise=jnp.sqrt(model.noise.variance(u) * sample.weight_unit) * frame.height,
            freedom=jnp.broadcast_to(freedom, u.shape),
            path_length=jnp.broadcast_to(path_length, u.shape),
        )
        return blank_unless(known, errors)


def _posterior(sample: Sample, model: adaptive.Model, u: Array, deriv: int) -> tuple[Array, ...]:
    """Return the reference's mean and variance at `u`, its spare freedom, and its path length.

    The points join the data as rows of no weight, so gaps and ends need no formulas of their own.
    """
    rows, merged = len(sample.u), jnp.concatenate([sample.u, u])
    order = jnp.argsort(merged)
    weights = model.weights(sample) * model.noise.typical
    at, w, y = merged[order], *(jnp.pad(a, (0, len(u)))[order] for a in (weights, sample.y))
    # Each piece of a gap keeps the roughness of the whole, so a point does not move the others.
    closing_row = jnp.cumulative_sum(order < rows, include_initial=True)[:-1]
    roughness = model.roughness(jnp.pad(sample.u, (0, 1), "edge"), jnp.pad(sample.gaps, (0, 1)))
    states, spread, _ = adaptive.solve(at, w, y, _ROUGHNESS_ALLOWANCE * roughness[closing_row])
    asked = jnp.zeros_like(order).at[order].set(jnp.arange(len(at), dtype=order.dtype))[rows:]
    mean, variance = (states.slope, spread.slope) if deriv else (states.value, spread.value)
    freedom = jnp.maximum(sample.count - jnp.sum(w * spread.value), 1)
    edf = 2 + jnp.sum(jnp.maximum(spread.edf, 0))
    path_length = _PATH_PER_EDF * (edf - 1) * (_SLOPE_CROSSINGS if deriv else 1)
    least = epsilon(u) ** 2 * sample.noise_floor
    variance = jnp.maximum(variance[asked] * model.noise.typical, least)
    return mean[asked], variance, freedom, path_length
