"""One clean curve: sorted, scaled, and with harmless numbers wherever data are missing or bad."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.core.frame import Frame
from jaxsmooth.core.inputs import Design
from jaxsmooth.runtime.arrays import Array, count_of, epsilon, ratio, record, static
from jaxsmooth.runtime.status import Status, earliest, first_status


class Line(NamedTuple):
    """``level + slope · (u − centre)``."""

    centre: Array
    level: Array
    slope: Array

    def __call__(self, u: Array) -> jax.Array:
        return self.level + self.slope * (u - self.centre)


@record
class Sample:
    """What a smoother is given.

    Attributes
    ----------
    u, y, w : (n,)
        The rows in use come first, sorted, with u from 0 to 1 and weights of mean 1. The rest
        have u = 1 and y = w = 0. Nothing that changes an answer may depend on n.
    count : ()
        The number of rows in use.
    variance : ()
        The variance of y, or 1 if y is constant. Priors and floors are relative to this.
    frame, weight_unit
        The way back to the caller's units.
    given_u, order : (n,)
        u of every row in the caller's order, and the permutation that sorts it.
    alone : bool
        False if other curves are computed in the same vectors. It affects only speed.
    """

    u: Array
    y: Array
    w: Array
    count: Array
    variance: Array
    frame: Frame
    weight_unit: Array
    given_u: Array
    order: Array
    alone: bool = static(default=True)

    @property
    def gaps(self) -> jax.Array:
        """The distance from each row to the one before."""
        return jnp.diff(self.u, prepend=self.u[:1])

    @property
    def is_new(self) -> jax.Array:
        """Whether each row is the first at its x. Rows a hair apart count as tied."""
        apart = self.gaps > max(1e-11, epsilon(self.u) / 4)
        return apart.at[0].set(True)

    @property
    def distinct(self) -> jax.Array:
        """The number of distinct x."""
        return count_of(self.is_new, self.u)

    @property
    def noise_floor(self) -> jax.Array:
        """A variance at rounding level, which keeps logarithms finite on exact data."""
        return self.variance * (30 * epsilon(self.y)) ** 2

    def line(self) -> Line:
        """Return the least-squares line."""
        share = self.w / jnp.sum(self.w)
        centre, level = share @ self.u, share @ self.y
        lever = share * (self.u - centre)
        return Line(centre, level, ratio(lever @ (self.y - level), lever @ (self.u - centre)))


def clean(design: Design, y: Array, *, centre: bool = True) -> tuple[Sample, jax.Array]:
    """Return a curve's sample and status.

    A fault in y leaves the design alone, so that a batch can go on sharing it.
    """
    position, weights, order, design_status = _sound_design(design)
    used = weights > 0
    count = count_of(used, y)
    start, end = position[order[0]], position[order[jnp.sum(used) - 1]]
    infinite_y = jnp.any((design.weights > 0) & jnp.isinf(y))
    status = earliest(design_status, first_status([(infinite_y, Status.INFINITE_Y)]))
    y = jnp.where(used & (status == 0), y, 0)
    level, height = _level_and_height(lax.stop_gradient(y), used, centre)
    frame = Frame(design.origin, start, end - start, level, height)
    given_u = frame.unit(jnp.where(jnp.isfinite(position), position, start))
    weight_unit = jnp.sum(weights) / count
    w, y = weights[order] / weight_unit, jnp.where(used, (y - level) / height, 0)[order]
    variance = jnp.sum(w * (y - jnp.sum(w * y) / count) ** 2) / count
    variance = jnp.where(variance > epsilon(y) ** 2, variance, 1)
    u = jnp.where(used[order], given_u[order], 1)
    return Sample(u, y, w, count, variance, frame, weight_unit, given_u, order), status


def _sound_design(design: Design) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Return a design's positions, weights, order and status, or an even design in its place."""
    _, position, weights, order = design
    used = weights != 0
    lowest = jnp.min(jnp.where(used, position, jnp.inf))
    status = first_status(
        [
            (jnp.any((weights < 0) | jnp.isinf(weights)), Status.BAD_WEIGHT),
            (jnp.any(used & jnp.isinf(position)), Status.INFINITE_X),
            (~jnp.any(used & (position > lowest)), Status.TOO_FEW_POINTS),
        ]
    )
    rows = jnp.arange(len(order), dtype=order.dtype)
    sound = status == 0
    return (
        jnp.where(sound, position, rows.astype(position.dtype)),
        jnp.where(sound, weights, 1),
        jnp.where(sound, order, rows),
        status,
    )


def _level_and_height(y: Array, used: Array, centre: bool) -> tuple[jax.Array, jax.Array]:
    """Scale by the extremes, which cannot overflow and which leave constant y exactly zero."""
    low, high = jnp.min(jnp.where(used, y, jnp.inf)), jnp.max(jnp.where(used, y, -jnp.inf))
    level = low / 2 + high / 2 if centre else jnp.zeros_like(low)
    height = jnp.maximum(high - level, level - low)
    return level, jnp.where(height > 0, height, 1)


def condense(sample: Sample, limit: int) -> Sample:
    """Average neighbouring rows until there are at most `limit`.

    Each group is bounded both in rows and in width, so none straddles a wide gap. A mean with the
    summed weight has the same noise variance per unit weight as the rows that it stands for.
    """
    if len(sample.u) <= limit:
        return sample
    rank = jnp.arange(len(sample.u), dtype=sample.u.dtype)
    # The irrational width keeps the points of an even design off the edges of the cells.
    by_rank = jnp.floor((rank + 0.5) / sample.count * (0.75 * limit))
    by_place = jnp.floor(sample.u * (0.25 * limit - 2**0.5))
    opens = (jnp.diff(by_rank + by_place, prepend=-1) > 0) | (sample.count <= limit)
    group = jnp.cumsum(opens) - 1
    stacked = jnp.stack([sample.w, sample.w * sample.u, sample.w * sample.y], axis=1)
    w, wu, wy = jax.ops.segment_sum(stacked, group, limit, indices_are_sorted=True).T
    u = lax.cummax(ratio(wu, w, 1.0))  # rounding must not undo the order of tied groups
    return dataclasses.replace(sample, u=u, y=ratio(wy, w), w=w, count=count_of(w > 0, w))


def distinct_values(sample: Sample) -> jax.Array:
    """Return the sorted distinct u, followed by ones."""
    slot = jnp.where(sample.is_new, jnp.cumsum(sample.is_new) - 1, len(sample.u))
    return jnp.ones_like(sample.u).at[slot].set(sample.u, mode="drop")
