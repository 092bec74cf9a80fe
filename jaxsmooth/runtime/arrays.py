"""Turning what callers pass into real arrays, and choosing the precision."""

import dataclasses
import datetime
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np

# A NumPy array in concrete calls, and a JAX array or tracer in all others.
Array: TypeAlias = Any
# Anything that `as_real` takes.
ArrayLike: TypeAlias = Any

T = TypeVar("T")


def static(**options: Any) -> Any:
    """Declare a field of a `record` that is not an array."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(static,))
def record(cls: type[T]) -> type[T]:
    """Make a class a frozen pytree of its fields."""
    frozen = dataclasses.dataclass(frozen=True, eq=False, repr=False)
    return jax.tree_util.register_dataclass(frozen(cls))


def is_concrete(*trees: Any) -> bool:
    """Whether the host can read every leaf: none is traced, or spread over devices."""
    return not any(
        isinstance(leaf, jax.core.Tracer)
        or (isinstance(leaf, jax.Array) and len(leaf.sharding.device_set) > 1)
        for leaf in jax.tree.leaves(trees)
    )


def namespace(*trees: Any) -> ModuleType:
    """Return NumPy for concrete values, which keeps their float64, and `jax.numpy` otherwise."""
    return np if is_concrete(*trees) else jnp


def working_dtype(leader: Array, *others: Any) -> np.dtype:
    """Return the precision that `leader` sets, narrowed if a transform cannot hold it."""
    narrow = jnp.issubdtype(leader.dtype, jnp.floating) and leader.dtype.itemsize <= 4
    dtype = np.dtype(np.float32 if narrow else np.float64)
    return dtype if is_concrete(leader, others) else jax.dtypes.canonicalize_dtype(dtype)


def cast(tree: T, dtype: np.dtype) -> T:
    """Bring every floating-point leaf to `dtype`."""

    def convert(leaf: Array) -> Array:
        differs = leaf.dtype != dtype and jnp.issubdtype(leaf.dtype, jnp.floating)
        return leaf.astype(dtype) if differs else leaf

    return jax.tree.map(convert, tree)


def as_real(name: str, value: ArrayLike) -> Array:
    """Return `value` as a floating-point array, with NaN for masked entries."""
    array, dates = as_real_or_days(name, value)
    if dates:
        raise TypeError(f"{name} holds dates, but must hold real numbers")
    return array


def as_real_or_days(name: str, value: ArrayLike) -> tuple[Array, bool]:
    """Like `as_real`, with dates as days since 1970. Also say whether they were dates."""
    is_array = isinstance(value, np.ndarray | jax.Array)
    array: Array = value if is_array else _from_container(name, value)
    if np.ma.isMaskedArray(array):
        data, dates = as_real_or_days(name, array.data)
        return np.where(np.ma.getmaskarray(array), np.nan, data), dates
    if isinstance(array, np.ndarray) or is_concrete(array):
        array = np.asarray(array)
    if array.dtype.kind == "O":
        array = _from_objects(name, array)
    if array.dtype.kind in "mM":
        elapsed = array - np.datetime64(0, "D") if array.dtype.kind == "M" else array
        return np.asarray(elapsed / np.timedelta64(1, "D")), True
    if array.dtype.kind in "biu":
        return array.astype(float), False
    if not jnp.issubdtype(array.dtype, jnp.floating):
        held = {"c": "complex numbers", "U": "strings", "S": "strings"}.get(array.dtype.kind)
        raise TypeError(f"{name} must hold real numbers, but holds {held or array.dtype}")
    return array, False


def _from_container(name: str, value: ArrayLike) -> Array:
    try:
        return namespace(value).asarray(value) if _may_hold_tracers(value) else np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{name} has rows of unequal length; pad the shorter curves with NaN"
        ) from error


def _may_hold_tracers(value: ArrayLike) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(item, jax.Array) for item in value)


def _from_objects(name: str, array: np.ndarray) -> np.ndarray:
    """Read Python objects, as pandas gives for nullable columns and for time zones."""
    items = [None if type(item).__name__ in ("NAType", "NaTType") else item for item in array.flat]
    if any(isinstance(item, str | bytes) for item in items):
        raise TypeError(f"{name} must hold real numbers, but holds strings")
    times = {datetime.date: "datetime64[us]", datetime.timedelta: "timedelta64[us]"}
    found = (dtype for kind, dtype in times.items() for item in items if isinstance(item, kind))
    try:
        converted = np.array([_in_utc(item) for item in items], next(found, "float64"))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error
    return converted.reshape(array.shape)


def _in_utc(item: Any) -> Any:
    zoned = getattr(item, "tzinfo", None) is not None
    return item.astimezone(datetime.UTC).replace(tzinfo=None) if zoned else item


def epsilon(array: Array) -> float:
    """Return the rounding unit of `array`."""
    return float(jnp.finfo(array.dtype).eps)


def count_of(mask: Array, like: Array, axis: int | None = None) -> jax.Array:
    """Count the true entries of `mask`, in the floating-point type of `like`."""
    return jnp.sum(mask, axis=axis).astype(like.dtype)


def ratio(numerator: Array, denominator: Array, otherwise: Array = 0.0) -> jax.Array:
    """Divide where the denominator is positive, with a finite derivative everywhere."""
    positive = denominator > 0
    return jnp.where(positive, numerator / jnp.where(positive, denominator, 1), otherwise)
