"""Compiler options for the programs that the package runs by itself.

They go with each program, so the caller's own JAX configuration is left alone.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_CPU_OPTIONS = {
    # The cores are busy with other chunks, and handing them slivers of this one costs more.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    "xla_cpu_prefer_vector_width": 512,
}
# The older code generator compiles twice as fast, but scatters a large array far more slowly.
_FOR_SMALL_ARRAYS = {"xla_cpu_use_fusion_emitters": False}


@functools.cache
def tuned_jit(function: Callable[..., Any], static: int, small: bool) -> Callable[..., Any]:
    """Compile `function`, whose first `static` arguments are static. It cannot be traced into."""
    wanted = _CPU_OPTIONS | (_FOR_SMALL_ARRAYS if small else {})
    options = {name: value for name, value in wanted.items() if _applies(name, value)}
    return jax.jit(function, static_argnums=range(static), compiler_options=options)


@functools.cache
def _applies(name: str, value: Any) -> bool:
    """XLA's options come and go between releases, and it refuses any that it lacks."""
    if jax.default_backend() != "cpu":
        return False
    try:
        _identity().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True


@functools.cache
def _identity() -> jax.stages.Lowered:
    return jax.jit(lambda a: a).lower(np.float32(0))
