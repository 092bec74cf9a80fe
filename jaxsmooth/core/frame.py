"""The map between the caller's units and the ones that smoothers work in."""

import numpy as np
from jax import lax

from jaxsmooth.runtime.arrays import Array, is_concrete, namespace, record


@record
class Frame:
    """Puts the data's x on [0, 1] and its y in [−1, 1].

    The left end of x is ``origin + start``. `origin` is exact in float32, so that narrowing a
    frame does not move timestamps. A failed curve has NaN for `level`, and finite numbers in
    every other place, so that it adds no NaN to a gradient.
    """

    origin: Array
    start: Array
    span: Array
    level: Array
    height: Array

    def unit(self, position: Array) -> Array:
        """Map x − origin to the unit scale."""
        return (position - self.start) / self.span


def origin_near(x: Array) -> Array:
    """Return a float32 number near each concrete x, or zero where there is none."""
    if not is_concrete(x):
        return np.zeros((), x.dtype)
    representable = np.abs(x) < np.finfo(np.float32).max
    return np.where(representable, x, 0).astype(np.float32).astype(x.dtype)


def from_origin(x: Array, origin: Array, dtype: np.dtype) -> Array:
    """Return x − origin at `dtype`, subtracting before narrowing. `origin` has one axis less."""
    xp = namespace(x, origin)
    origin = origin[..., None]
    if xp is np:
        return np.subtract(x, origin).astype(dtype, copy=False)
    high = origin_near(x) if is_concrete(x) else x
    low = (x - high).astype(dtype) if is_concrete(x) else np.zeros(x.shape, dtype)
    origin = lax.stop_gradient(origin.astype(dtype))  # or training a curve would slide it along x
    high, low, origin = xp.broadcast_arrays(high.astype(dtype), low, origin)
    # Without the barrier, XLA adds the two constants first, which rounds `low` away.
    return lax.optimization_barrier(high - origin) + low
