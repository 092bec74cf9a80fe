"""What is believed of a pole before y is seen, and the floor that keeps spikes out of gaps."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array

_TYPICAL_LOG_WIDTH = -1.2
_WIDTH_PRECISION = 1.3
_CENTRE_PRECISION = 1.0
_FLOOR_SHARE = 0.75  # of the widest gap nearby
_BARRIER_POWER = 6
_CELLS = 32  # over the range of the data
_MARGIN = 8  # cells on either side of it


class Prior(NamedTuple):
    """Each pole's cost, with its derivatives. Those in the centre are per width, not per unit."""

    cost: Array
    slope: Array  # (2, K)
    curvature: Array  # (2, 2, K), positive definite
    bend: Array  # what the exact second derivative in the centre adds to that


def log_floors(sample: Sample) -> jax.Array:
    """Return the logarithm of the least width of a pole, at even nodes."""
    nodes = (np.arange(-_MARGIN, _CELLS + _MARGIN + 1) / _CELLS).astype(sample.u.dtype)
    inside = np.clip(nodes, 0, 1)
    away = jnp.abs(inside[:, None] - (sample.u - sample.gaps / 2)[None]) - sample.gaps[None] / 2
    # A gap's hold fades away from it, beyond the node's own cell.
    hold = sample.gaps[None] - 0.5 * jnp.maximum(away - 0.5 / _CELLS, 0)
    beyond = np.maximum(np.abs(nodes - inside) - 1 / _CELLS, 0)
    return jnp.log(_FLOOR_SHARE * jnp.max(hold, axis=1) + 0.5 * beyond)


def log_floor_at(floors: Array, centre: Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Return the quadratic B-spline through `floors`, with its first two derivatives."""
    at = jnp.clip(centre * _CELLS + _MARGIN, -1, len(floors))
    node = jnp.round(at)
    left, here, right = (
        floors[jnp.clip(node.astype(jnp.int32) + side, 0, len(floors) - 1)] for side in (-1, 0, 1)
    )
    t, rise, bend = at - node, (right - left) / 2, left - 2 * here + right
    return here + rise * t + bend * (t * t + 0.25) / 2, (rise + bend * t) * _CELLS, bend * _CELLS**2


def prior(floors: Array, poles: Array, used: Array) -> Prior:
    """Return ``(floor / width)⁶`` plus a weak Gaussian. Unused poles are pinned where they are."""
    centre, log_width = poles
    width, (floor, rise, bend) = jnp.exp(log_width), log_floor_at(floors, centre)
    barrier = jnp.where(used, jnp.exp(_BARRIER_POWER * (floor - log_width)), 0)
    off, wide = (jnp.where(used, a, 0) for a in (centre - 0.5, log_width - _TYPICAL_LOG_WIDTH))
    push, stiffness, rise = _BARRIER_POWER * barrier, _BARRIER_POWER**2 * barrier, rise * width
    return Prior(
        cost=barrier + _CENTRE_PRECISION * off**2 + _WIDTH_PRECISION * wide**2,
        slope=jnp.stack(
            [push * rise + 2 * _CENTRE_PRECISION * off * width, 2 * _WIDTH_PRECISION * wide - push]
        ),
        curvature=jnp.array(
            [
                [stiffness * rise**2 + 2 * _CENTRE_PRECISION * width**2, -stiffness * rise],
                [-stiffness * rise, stiffness + 2 * _WIDTH_PRECISION],
            ]
        ),
        bend=push * bend * width**2,
    )
