"""The cubic smoothing spline as a square-root information filter.

The spline minimises ``Σ wᵢ(yᵢ − f(uᵢ))² + ∫ f''² / q``, for a roughness q that may change from
one gap to the next. Going left to right, the least cost of the rows so far, given the value f
and the slope g here, is always

    level_weight · (f − lag · g − level)² + slope_weight · (g − slope)² + misfit.

The two weights start at zero, which makes the prior on lines exactly flat. They are updated only
by sums, products and ratios of positive numbers, and nothing is divided by a gap. So ties, near
ties, any q and float32 need no special care. Everything is O(n).
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsmooth.linalg.product import Product
from jaxsmooth.runtime.arrays import Array, count_of, epsilon, ratio
from jaxsmooth.runtime.loops import native_scan


class Rows(NamedTuple):
    """Sorted observations. The first gap is zero, and `stretch` multiplies q over each gap."""

    gap: Array
    stretch: Array
    weight: Array
    y: Array


class Belief(NamedTuple):
    """The quadratic cost above."""

    level_weight: Array
    lag: Array
    level: Array
    slope_weight: Array
    slope: Array


class Crossing(NamedTuple):
    """The belief on reaching a row, and how the gap before it was crossed."""

    belief: Belief
    gap: Array
    spread: Array  # q · gap, the prior variance of the change of slope
    lever: Array  # how much that change moves the level, once the slope has taken its share
    retained: Array  # the share of the slope's weight that survives the gap


class States(NamedTuple):
    """The spline at each row, and its penalty over the gap before."""

    value: Array
    slope: Array
    curvature: Array
    penalty: Array


class Covariances(NamedTuple):
    """The posterior covariance at each row, and the degrees of freedom of the gap before."""

    value: Array
    cross: Array
    slope: Array
    edf: Array


def rows_at(u: Array, weight: Array, y: Array, stretch: Array | None = None) -> Rows:
    """Arrange observations at the sorted points `u`."""
    gap = jnp.diff(u, prepend=u[:1])
    return Rows(gap, jnp.ones_like(u) if stretch is None else stretch, weight, y)


def likelihood(rows: Rows, roughness: Array) -> tuple[jax.Array, jax.Array]:
    """Return the least penalised cost, and ``log|W + K/q| − log|K/q|₊`` up to a constant."""
    return sweep(rows, roughness)[0]


def log_det_of_line(u: Array, weight: Array) -> jax.Array:
    """Return the constant in `likelihood`: its second part at q = 0."""
    total = jnp.sum(weight)
    return jnp.log(total * jnp.sum(weight * (u - jnp.sum(weight * u) / total) ** 2))


def log_lam_bounds(gaps: Array, is_new: Array, weight: Array) -> tuple[jax.Array, jax.Array]:
    """Return the −log q of a spline on [0, 1] that is all but a line, and all but interpolates."""
    counted = is_new & (gaps > 0)
    steps = count_of(counted, gaps)
    typical_gap = jnp.sum(jnp.log(jnp.where(counted, gaps, 1))) / steps
    log_total = jnp.log(jnp.sum(weight))
    return log_total + 2, log_total - jnp.log(steps) + 3 * typical_gap - 8


def within_reach(log_lam: Array) -> jax.Array:
    """Bring the logarithms of 0 and infinity to values that act like them and overflow nothing."""
    limit = -2.2 * math.log(epsilon(log_lam))
    return jnp.clip(log_lam, -limit, limit)


def sweep(
    rows: Rows, roughness: Array
) -> tuple[tuple[jax.Array, jax.Array], tuple[Belief, Crossing]]:
    """Filter left to right. Return the `likelihood`, and what the passes back need."""

    def step(carry: tuple[Belief, Array, Product], row: Rows) -> tuple[tuple, Crossing]:
        belief, misfit, determinant = carry
        crossing, widening = _cross(belief, row.gap, roughness * row.stretch)
        belief, surprise = _observe(crossing.belief, row.weight, row.y)
        return (belief, misfit + surprise, determinant.times(widening)), crossing

    zero = jnp.zeros_like(roughness)
    first = Belief(*[zero] * 5), zero, Product(zero + 1, zero)
    (last, misfit, determinant), crossings = native_scan(step, first, rows)
    log_det = determinant.log() + jnp.log(last.level_weight * last.slope_weight)
    return (misfit, log_det), (last, crossings)


def _cross(old: Belief, gap: Array, roughness: Array) -> tuple[Crossing, Array]:
    """Move over a gap, integrating out the two innovations of an integrated Wiener process.

    Also return the factor that this adds to the determinant.
    """
    spread = roughness * gap
    slope_loss = old.slope_weight * spread
    retained = 1 / (1 + slope_loss)
    arm = old.lag + gap / 2
    lever = arm * retained
    level_loss = old.level_weight * spread * (gap * gap * (1 / 12) + arm * lever)
    new = Belief(
        level_weight=old.level_weight / (1 + level_loss),
        lag=gap / 2 + lever,
        level=old.level + lever * slope_loss * old.slope,
        slope_weight=old.slope_weight * retained,
        slope=old.slope,
    )
    return Crossing(new, gap, spread, lever, retained), (1 + level_loss) * (1 + slope_loss)


def _observe(old: Belief, weight: Array, y: Array) -> tuple[Belief, Array]:
    """Take in one row, by two Givens rotations without square roots. Also return its cost."""
    past = ratio(old.level_weight, old.level_weight + weight)
    contrast = past * weight
    rise = y - old.level
    slope_weight = old.slope_weight + contrast * old.lag**2
    share = ratio(jnp.ones_like(slope_weight), slope_weight)
    kept = jnp.where(slope_weight > 0, old.slope_weight * share, 1)
    new = Belief(
        level_weight=old.level_weight + weight,
        lag=past * old.lag,
        level=y - past * rise,
        slope_weight=slope_weight,
        slope=kept * old.slope + contrast * old.lag * share * rise,
    )
    return new, contrast * kept * (rise - old.lag * old.slope) ** 2


def states(last: Belief, crossings: Crossing, roughness: Array) -> States:
    """Pass right to left for the spline itself. `roughness` is q over each gap."""

    def step(state: tuple[Array, Array], crossing: Crossing) -> tuple[tuple, tuple]:
        value, slope = state
        shear, bend = _pulls(crossing, value, slope)
        turn = crossing.spread * bend
        lift = crossing.gap * (turn / 2 + crossing.spread * crossing.gap * shear / 12)
        return (value - crossing.gap * (slope - turn) - lift, slope - turn), state

    end = (last.level + last.lag * last.slope, last.slope)
    _, (value, slope) = native_scan(step, end, crossings._replace(retained=None), reverse=True)
    shear, bend = _pulls(crossings, value, slope)
    return States(
        value=value,
        slope=slope,
        curvature=roughness * (bend - shear * crossings.gap / 2),
        penalty=crossings.spread * (bend**2 + (shear * crossings.gap) ** 2 / 12),
    )


def _pulls(crossing: Crossing, value: Array, slope: Array) -> tuple[Array, Array]:
    """Return −f'''/q, and the mean of f''/q, over the gap before a known value and slope."""
    belief = crossing.belief
    shear = belief.level_weight * (value - belief.lag * slope - belief.level)
    return shear, belief.slope_weight * (slope - belief.slope) - crossing.lever * shear


def covariances(last: Belief, crossings: Crossing) -> Covariances:
    """Pass right to left for the posterior covariance, at unit noise variance."""

    def step(later: tuple[Array, Array, Array], crossing: Crossing) -> tuple[tuple, tuple]:
        earlier = _moved_back(crossing, later)
        return tuple(a + b for a, b in zip(earlier, _innovation(crossing), strict=True)), later

    slope = 1 / last.slope_weight
    end = (1 / last.level_weight + last.lag**2 * slope, last.lag * slope, slope)
    read = crossings._replace(belief=crossings.belief._replace(level=None, slope=None))
    _, covariance = native_scan(step, end, read, reverse=True)
    return Covariances._make([*covariance, _gap_edf(crossings, covariance)])


def _quadratic(covariance: tuple, left: tuple[Array, Array], right: tuple[Array, Array]) -> Array:
    value, cross, slope = covariance
    return left[0] * (value * right[0] + cross * right[1]) + left[1] * (
        cross * right[0] + slope * right[1]
    )


def _pull_weights(crossing: Crossing) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Return the coefficients of the value and the slope in each of `_pulls`."""
    belief = crossing.belief
    shear = (belief.level_weight, -belief.level_weight * belief.lag)
    return shear, (-crossing.lever * shear[0], belief.slope_weight - crossing.lever * shear[1])


def _moved_back(crossing: Crossing, later: tuple) -> tuple[Array, Array, Array]:
    """Carry a covariance through the step of `states`."""
    shear, bend = _pull_weights(crossing)
    gap, spread = crossing.gap, crossing.spread
    lift = [gap * spread * (b / 2 - gap * s / 12) for s, b in zip(shear, bend, strict=True)]
    value, slope = (1 + lift[0], lift[1] - gap), (-spread * bend[0], 1 - spread * bend[1])
    return (
        _quadratic(later, value, value),
        _quadratic(later, value, slope),
        _quadratic(later, slope, slope),
    )


def _innovation(crossing: Crossing) -> tuple[Array, Array, Array]:
    """Return the covariance of the state before a gap, given the state after it."""
    gap, spread, weight = crossing.gap, crossing.spread, crossing.belief.level_weight
    turn, wiggle = spread * crossing.retained, spread * gap**2 / 12
    # The two innovations, less what the level's one equation says about them.
    on_slope = spread * crossing.lever
    on_value = -gap / 2 * on_slope - wiggle
    return (
        gap**2 / 4 * turn + wiggle - weight * on_value**2,
        -gap / 2 * turn - weight * on_value * on_slope,
        turn - weight * on_slope**2,
    )


def _gap_edf(crossings: Crossing, covariance: tuple) -> Array:
    """Return the share of each gap's two innovations that the data determine."""
    shear, bend = _pull_weights(crossings)
    belief = crossings.belief
    prior_bend = belief.slope_weight + crossings.lever**2 * belief.level_weight
    of_bend = prior_bend - _quadratic(covariance, bend, bend)
    of_shear = belief.level_weight - _quadratic(covariance, shear, shear)
    return crossings.spread * (of_bend + of_shear * crossings.gap**2 / 12)
