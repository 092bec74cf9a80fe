"""The `knots` option of the splines."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.core.frame import from_origin, origin_near
from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array, as_real_or_days, epsilon, namespace
from jaxsmooth.runtime.batching import Operand, operand
from jaxsmooth.runtime.options import check_integer
from jaxsmooth.runtime.status import Status, first_status
from jaxsmooth.smoothers.bases import Breaks, even_breaks, quantile_breaks

MAX_KNOTS = 2000
_MAX_DEFAULT_KNOTS = 400


@dataclasses.dataclass(frozen=True)
class Knots:
    """A rule for interior knots: `count` of them, or the default count if that is None.

    Positions among the settings override the rule.
    """

    count: int | None
    even: bool

    def place(self, sample: Sample, settings: dict[str, Array]) -> tuple[Breaks, jax.Array]:
        """Return the knots on the unit scale, and a status."""
        if "knots" in settings:
            return _given_breaks(sample, settings["knots"], settings["knot origin"])
        if self.count is None:
            capacity = int(_default_count(np.float64(len(sample.u))))
            count = jnp.minimum(_default_count(sample.count), capacity)
        else:
            capacity, count = self.count, jnp.asarray(self.count, sample.u.dtype)
        breaks = (
            even_breaks(count, capacity) if self.even else quantile_breaks(sample, count, capacity)
        )
        return breaks, jnp.int32(Status.OK)


def _default_count(rows: Array) -> Array:
    """Count rows, not distinct x, so that the fit does not jump when close points become ties."""
    xp = namespace(rows)
    return xp.minimum(xp.floor(4 * xp.sqrt(rows) + 0.01), _MAX_DEFAULT_KNOTS)


def read_knots(knots: Any, *, even: bool) -> tuple[Knots, dict[str, Operand]]:
    """Read None, a count or positions, as a rule and the settings that go with it."""
    if knots is None:
        return Knots(None, even), {}
    if isinstance(knots, str):
        raise ValueError(f"knots={knots!r} is unknown; give a count or an array of positions")
    if np.ndim(knots) == 0:
        count = knots.item() if hasattr(knots, "item") else knots
        return Knots(check_integer("knots", count, 0, MAX_KNOTS), even), {}
    positions, _ = as_real_or_days("knots", knots)
    if not 2 <= positions.shape[-1] <= MAX_KNOTS + 2:
        raise ValueError(
            f"knots has {positions.shape[-1]} positions; give both ends, and at most the limit "
            f"of {MAX_KNOTS} between them"
        )
    origin = origin_near(positions[..., 0])
    offsets = from_origin(positions, origin, positions.dtype)
    return Knots(None, even), {"knots": operand(offsets), "knot origin": operand(origin, 0)}


def _given_breaks(sample: Sample, offsets: Array, origin: Array) -> tuple[Breaks, jax.Array]:
    at = sample.frame.unit(offsets + (origin - sample.frame.origin))
    slack = math.sqrt(epsilon(at))  # ends that were computed from x may miss it by rounding
    valid = (
        jnp.all(jnp.diff(at) > 0) & jnp.isfinite(at).all() & (at[0] < slack) & (at[-1] > 1 - slack)
    )
    at = jnp.where(valid, at, jnp.linspace(0, 1, len(at), dtype=at.dtype))
    breaks = Breaks(at, jnp.asarray(len(at) - 2, at.dtype))
    return breaks, first_status([(~valid, Status.BAD_KNOTS)])
