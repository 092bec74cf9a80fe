"""How the package's own programs are compiled for a CPU.

Options go with each program, so the caller's JAX settings and other programs are untouched.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax

_CPU_OPTIONS = {
    # The matrices are small, and handing slivers of them to other cores costs more than it saves.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
    "xla_cpu_prefer_vector_width": 512,
}
# In a batch, the other cores are busy with other chunks.
_FOR_BATCHES = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# The older code generator compiles twice as fast, but scatters a large array far more slowly.
_FOR_SMALL_ARRAYS = {"xla_cpu_use_fusion_emitters": False}


@functools.cache
def tuned_jit(
    function: Callable[..., Any], static: int, *, small: bool, batch: bool
) -> Callable[..., Any]:
    """Compile `function`, whose first `static` arguments are static. It cannot be traced into."""
    wanted = _CPU_OPTIONS | (_FOR_SMALL_ARRAYS if small else {}) | (_FOR_BATCHES if batch else {})
    return _TunedJit(function, static, wanted if jax.default_backend() == "cpu" else {})


class _TunedJit:
    """XLA's options come and go between releases. This drops any that it refuses by name."""

    def __init__(self, function: Callable[..., Any], static: int, options: dict[str, Any]) -> None:
        self._jit = functools.partial(jax.jit, function, static_argnums=range(static))
        self._current = options, self._jit(compiler_options=options)

    def __call__(self, *arguments: Any) -> Any:
        options, compiled = self._current
        try:
            return compiled(*arguments)
        except jax.errors.JaxRuntimeError as error:
            known = {name: value for name, value in options.items() if name not in str(error)}
            if known == options:
                raise
        self._current = known, self._jit(compiler_options=known)
        return self(*arguments)
