"""A scan that XLA compiles to one native loop."""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata


def native_scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    initial: Any,
    inputs: Any = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `lax.scan` on a step made of elementwise operations, slices and reductions.

    On a CPU, XLA dispatches each operation of a loop body separately unless the body is tiny,
    which costs a recurrence on a few numbers 10 to 40 times its arithmetic. The attributes below
    are the ones that XLA itself puts on a tiny loop to compile it whole. They survive `vmap`
    and both modes of differentiation, and other backends ignore them. The step must not sort,
    scatter or call LAPACK. It must read every leaf of `inputs`: JAX prunes nothing inside a
    `while_loop`, and jaxlib 0.10 aborts on such a call if an argument is unused.
    """

    @jax.jit
    def loop(initial: Any, inputs: Any) -> tuple[Any, Any]:
        with set_xla_metadata(xla_cpu_small_call="false", inlineable="true"):
            return lax.scan(step, initial, inputs, length=length, reverse=reverse)

    with set_xla_metadata(xla_cpu_small_call="true", inlineable="false"):
        return loop(initial, inputs)
