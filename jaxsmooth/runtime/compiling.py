"""Compiler options for the programs that the package runs by itself.

They go with each program, so the caller's own JAX configuration is left alone.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_CPU_OPTIONS = {
    # The older code generator compiles these many small kernels twice as fast.
    "xla_cpu_use_fusion_emitters": False,
    # The cores are busy with other chunks, and handing them slivers of this one costs more.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    "xla_cpu_prefer_vector_width": 512,
}


@functools.cache
def tuned_jit(function: Callable[..., Any], static: int) -> Callable[..., Any]:
    """Compile `function`, whose first `static` arguments are static. It cannot be traced into."""
    return jax.jit(function, static_argnums=range(static), compiler_options=_options())


@functools.cache
def _options() -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    identity = jax.jit(lambda a: a).lower(np.float32(0))

    def is_known(name: str) -> bool:
        """XLA's options come and go between releases, and it refuses any that it lacks."""
        try:
            identity.compile({name: _CPU_OPTIONS[name]})
        except jax.errors.JaxRuntimeError:
            return False
        return True

    return {name: value for name, value in _CPU_OPTIONS.items() if is_known(name)}
