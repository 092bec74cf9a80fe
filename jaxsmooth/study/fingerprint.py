"""Telling whether two runs were given the same functions."""

import functools
import hashlib
import inspect
import numbers
import types
from typing import Any

import jax
import numpy as np


def fingerprint(value: Any) -> str:
    """Return a digest of `value` that is the same in every process.

    It covers numbers, arrays, containers and attributes. For a function it covers the code, the
    defaults and the variables that it reads, and so on through the functions of its own module
    that it calls. Other functions, and jaxsmooth's, count by name.
    """
    return hashlib.sha256(repr(_describe(value, ())).encode()).hexdigest()[:16]


def _describe(value: Any, parents: tuple[Any, ...]) -> Any:
    if any(value is parent for parent in parents):
        return "cycle"
    label, parts = _split(value, parents)
    return label, [_describe(part, (*parents, value)) for part in parts]


def _split(value: Any, parents: tuple[Any, ...]) -> tuple[Any, list[Any]]:
    """Return what identifies `value` itself, and the values inside it."""
    match value:
        case None | str() | bytes() | numbers.Number():
            return repr(value), []
        case np.ndarray() | jax.Array() if isinstance(value.dtype, np.dtype):
            return (value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()), []
        case tuple() | list():
            return "sequence", list(value)
        case set() | frozenset():
            return "set", sorted(value, key=repr)
        case dict():
            return "mapping", list(value.items())
        case functools.partial():
            return "partial", [value.func, value.args, value.keywords]
        case types.MethodType():
            return "method", [value.__func__, value.__self__]
        case types.CodeType():
            return (value.co_code, value.co_names), list(value.co_consts)
        case types.FunctionType():
            return value.__qualname__, _function_parts(value, parents)
        case types.ModuleType() | type() | np.ufunc() | types.BuiltinFunctionType():
            return value.__name__, []
    if hasattr(value, "__wrapped__"):  # jax.jit and other decorators
        return "wrapper", [value.__wrapped__]
    attributes = getattr(value, "__dict__", {})
    return type(value).__name__, [{k: v for k, v in attributes.items() if not k.startswith("_")}]


def _function_parts(function: types.FunctionType, parents: tuple[Any, ...]) -> list[Any]:
    module = function.__module__ or ""
    caller = next((parent for parent in parents if inspect.isfunction(parent)), function)
    if module.startswith("jaxsmooth.") or function.__module__ != caller.__module__:
        return []
    names = _names(function.__code__) & function.__globals__.keys()
    read = {name: function.__globals__[name] for name in sorted(names)}
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, defaults, read, inspect.getclosurevars(function).nonlocals]


def _names(code: types.CodeType) -> set[str]:
    """Unlike `inspect.getclosurevars`, this looks inside comprehensions and inner functions."""
    inner = (_names(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return set(code.co_names).union(*inner)
