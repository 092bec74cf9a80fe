"""Checking and aligning x, y and weights, before anything is compiled."""

from typing import Any, NamedTuple

import numpy as np

from jaxsmooth.core.frame import from_origin, origin_near
from jaxsmooth.runtime.arrays import (
    Array,
    ArrayLike,
    as_real,
    as_real_or_days,
    is_concrete,
    namespace,
)
from jaxsmooth.runtime.batching import Operand, operand, pad


class Data(NamedTuple):
    """Rows along the last axis. `weights` is zero in missing rows, and shared if it can be."""

    x: Array
    y: Array
    weights: Array
    dates: bool

    @property
    def batch(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.x.shape, self.y.shape, self.weights.shape)[:-1]


class Design(NamedTuple):
    """Where one curve was observed: `position` is x − origin, and `order` sorts the used rows."""

    origin: Array
    position: Array
    weights: Array
    order: Array


def read_data(x: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Data:
    """Convert the three arguments that every smoother takes, or say what is wrong with them."""
    x_array, dates = as_real_or_days("x", x)
    x = _along_last_axis("x", x, x_array)
    y = _along_last_axis("y", y, as_real("y", y))
    if weights is None:
        weights = np.ones(y.shape[-1], y.dtype)
    else:
        weights = _along_last_axis("weights", weights, as_real("weights", weights))
    _check_shapes({"x": x.shape, "y": y.shape, "weights": weights.shape})
    for array in (weights, x, y):
        missing = namespace(array).isnan(array)
        if not is_concrete(missing) or missing.any():
            xp = namespace(missing, weights)
            weights = xp.where(*xp.broadcast_arrays(missing, np.zeros((), weights.dtype), weights))
    return Data(x, y, weights, dates)


def _along_last_axis(name: str, original: Any, array: Array) -> Array:
    if array.ndim == 0:
        raise ValueError(f"{name} is a single number; give an array of shape (..., n)")
    if array.size == 0:
        raise ValueError(f"{name} is empty, with shape {array.shape}; a curve needs two points")
    is_frame = hasattr(original, "columns")
    if array.ndim == 2 and array.shape[1] == 1 and not (is_frame and name == "y"):
        return array[:, 0]
    return array.T if is_frame else array


def _check_shapes(shapes: dict[str, tuple[int, ...]]) -> None:
    for name in ("x", "weights"):
        if shapes[name][-1] != shapes["y"][-1]:
            raise ValueError(
                f"{name} has shape {shapes[name]} and y has shape {shapes['y']}, but their last "
                "axes must have the same length; put one curve in each row of y"
            )
    common_batch({name: shape[:-1] for name, shape in shapes.items()})


def common_batch(batches: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """Broadcast the batch shapes of named arguments."""
    try:
        return np.broadcast_shapes(*batches.values())
    except ValueError:
        listed = ", ".join(f"{name} {batch}" for name, batch in batches.items() if batch)
        raise ValueError(f"the batch shapes do not broadcast: {listed}") from None


def arrange(x: Array, weights: Array, length: int, dtype: np.dtype) -> Operand:
    """Return the `Design` of each curve, padded to `length` rows.

    Concrete designs are centred and sorted on the host: NumPy sorts faster than XLA, and in
    float64 even under a float32 model.
    """
    origin = origin_near(_a_used_value(x, weights))
    position = pad(from_origin(x, origin, dtype), length, np.nan)
    return sorted_design(origin.astype(dtype), position, pad(weights.astype(dtype), length, 0))


def sorted_design(origin: Array, position: Array, weights: Array) -> Operand:
    """Complete a `Design` with its order."""
    xp = namespace(position, weights)
    position, weights = xp.broadcast_arrays(position, weights)
    order = xp.argsort(xp.where(weights != 0, position, np.inf), axis=-1, stable=True)
    batch = operand(position).batch
    origin = namespace(origin).broadcast_to(origin, batch)
    return Operand(Design(origin, position, weights, order.astype(np.int32)), batch)


def _a_used_value(x: Array, weights: Array) -> Array:
    if not is_concrete(x):
        return x[..., 0]
    x, used = np.broadcast_arrays(x, weights != 0 if is_concrete(weights) else np.isfinite(x))
    return np.take_along_axis(x, np.argmax(used, axis=-1, keepdims=True), axis=-1)[..., 0]
