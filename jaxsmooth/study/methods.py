"""The ways to take a method through a block of replications."""

import abc
import dataclasses
import functools
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsmooth.core.fit import Fit
from jaxsmooth.runtime.arrays import Array, as_real
from jaxsmooth.runtime.batching import lanes_for, map_batch, operand, pad
from jaxsmooth.runtime.options import check_choice
from jaxsmooth.runtime.sharding import over_local_devices
from jaxsmooth.runtime.status import FitWarning, Status, is_ok
from jaxsmooth.smoothers.table import METHODS

Function = Callable[[Any, Any], Any]

# Up to this many replications, compiling costs more than fitting, so they share two lengths.
_FEW_REPLICATIONS = 64
_SHARED_LENGTHS = (128, 448)


class Outcome(NamedTuple):
    """Fitted values of shape (r, n), and the cause of each failure that the method reported."""

    fitted: np.ndarray
    causes: dict[int, str]


@dataclasses.dataclass(frozen=True)
class Method(abc.ABC):
    """A function of x and y, with the way to call it."""

    function: Function

    @abc.abstractmethod
    def __call__(self, x: np.ndarray, y: np.ndarray) -> Outcome:
        """Fit each row of `x` and `y`, both of shape (r, n)."""


class Looped(Method):
    """Any function of one curve. An exception fails only that replication."""

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Outcome:
        outcome = Outcome(np.full(y.shape, np.nan), {})
        for row in range(len(y)):
            try:
                result = self.function(x[row], y[row])
            except MemoryError:
                raise  # that says nothing about the method, so it must not be stored as a result
            except Exception as error:
                outcome.causes[row] = f"{type(error).__name__}: {error}"
            else:
                outcome.fitted[row] = _fitted_values(result, y.shape[1:])
        return outcome


class Batched(Method):
    """A function of a whole block of NumPy arrays."""

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Outcome:
        return _outcome(self.function(x, y), y.shape)


class Traced(Method):
    """A function of one curve that JAX can trace."""

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Outcome:
        def fit(x: Array, y: Array) -> Array:
            lanes = lanes_for(y.shape[-1], 2**13)
            return map_batch(self._program, [operand(x), operand(y)], lanes=lanes, dtype=y.dtype)

        return _outcome(over_local_devices(fit, x, y), y.shape)

    @functools.cached_property
    def _program(self) -> Function:
        """One object for all blocks, since compiled programs are kept under it."""
        return lambda x, y: _fitted_values(self.function(x, y), y.shape)


class Native(Method):
    """A function that takes batches, missing rows and sharded arrays as the smoothers do."""

    def __call__(self, x: np.ndarray, y: np.ndarray) -> Outcome:
        n = y.shape[1]
        if len(y) <= _FEW_REPLICATIONS:
            length = next((size for size in _SHARED_LENGTHS if size >= n), n)
            x, y = pad(x, length, np.nan), pad(y, length, np.nan)
        elif (x == x[0]).all():
            x = x[0]
        fitted, causes = _outcome(over_local_devices(self.function, x, y), y.shape)
        return Outcome(fitted[:, :n], causes)


def batched(function: Function) -> Method:
    """Mark a method that fits many replications in one call.

    ``function(x, y)`` takes NumPy arrays of shape (r, n), and returns fitted values of that shape.
    NaN in a row fails that replication, and an exception stops the study.
    """
    return Batched(function)


def traced(function: Function) -> Method:
    """Mark a method written in JAX, for the study to compile, vectorise and spread over devices.

    ``function(x, y)`` takes float64 arrays of shape (n,), and returns fitted values or a fit.
    """
    return Traced(function)


def as_method(method: str | Function | Method) -> Method:
    """Read a smoother's name, a smoother, a `functools.partial` of one, or any function."""
    if isinstance(method, Method):
        return method
    if isinstance(method, str):
        return Native(METHODS[check_choice("method", method, METHODS)])
    if not callable(method):
        raise TypeError(f"method={method!r} must be a smoother's name, or a function of x and y")
    inner = method.func if isinstance(method, functools.partial) else method
    return Native(method) if inner in METHODS.values() else Looped(method)


def fit_block(methods: Mapping[str, Method], x: np.ndarray, y: np.ndarray) -> list[Outcome]:
    """Run each method on its own copy of the data, and name the cause of every failure.

    On few replications the smoothers go two at a time, because compiling one keeps only one core
    busy. On many, each fills the cores, and a second would only add its memory. The user's
    functions need not be safe in threads, so they follow one by one.
    """
    native = [label for label, method in methods.items() if isinstance(method, Native)]

    def fit(label: str) -> Outcome:
        try:
            with jax.enable_x64(True):  # it belongs to the thread
                fitted, causes = methods[label](x.copy(), y.copy())
        except Exception as error:
            error.add_note(f"in method {label!r}")
            raise
        broken = np.flatnonzero(~np.isfinite(fitted).all(axis=1)).tolist()
        return Outcome(fitted, dict.fromkeys(broken, "a fitted value is not finite") | causes)

    with warnings.catch_warnings(action="ignore", category=FitWarning):
        with ThreadPoolExecutor(2 if len(y) <= _FEW_REPLICATIONS else 1) as pool:
            outcomes = dict(zip(native, pool.map(fit, native), strict=True))
        return [outcomes[label] if label in outcomes else fit(label) for label in methods]


def _outcome(result: Any, shape: tuple[int, ...]) -> Outcome:
    codes = result.status.tolist() if isinstance(result, Fit) else []
    causes = {row: Status(code).message for row, code in enumerate(codes) if not is_ok(code)}
    return Outcome(np.asarray(_fitted_values(result, shape), np.float64), causes)


def _fitted_values(result: Any, shape: tuple[int, ...]) -> Array:
    values = getattr(result, "fitted", result)
    if np.shape(values) != shape:
        got = (
            f"shape {values.shape}" if isinstance(values, np.ndarray | jax.Array) else type(values)
        )
        raise ValueError(f"a method must return a fit or values of shape {shape}, but gave {got}")
    return as_real("a method's result", values)
