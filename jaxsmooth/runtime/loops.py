"""Control flow that stays fast: native scans, maps in blocks, and a branch under `vmap`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

_BLOCK = 2**12


def native_scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    initial: Any,
    inputs: Any = None,
    *,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `lax.scan` on a step made of elementwise operations and slices.

    On a CPU, XLA dispatches each operation of a loop body separately unless the body is tiny,
    which costs a recurrence on a few numbers 10 to 40 times its arithmetic. The attributes below
    are the ones that XLA itself puts on a tiny loop to compile it whole. They survive `vmap`
    and both modes of differentiation, and other backends ignore them. The step must not sort,
    scatter, call LAPACK, or sum 4,096 numbers or more, which jaxlib 0.10 hands to a library.
    """

    def loop(initial: Any, inputs: Any) -> tuple[Any, Any]:
        with set_xla_metadata(xla_cpu_small_call="false", inlineable="true"):
            return lax.scan(step, initial, inputs, length=length, reverse=reverse)

    # jaxlib 0.10 aborts on a native call with an unused argument, which a derivative can have.
    # XLA prunes those only from a call that is made in one place, so the outer call is that place.
    return _kept_call(_kept_call(loop, native=True), native=False)(initial, inputs)


def _kept_call(function: Callable[..., Any], *, native: bool) -> Callable[..., Any]:
    """Make `function` a call that XLA does not inline."""

    def call(*arguments: Any) -> Any:
        with set_xla_metadata(xla_cpu_small_call=str(native).lower(), inlineable="false"):
            return jax.jit(function)(*arguments)

    return call


def in_blocks(function: Callable[[jax.Array], Any], points: jax.Array) -> Any:
    """Apply a function that acts on each point alone, keeping its working arrays in the cache."""
    if len(points) <= _BLOCK:
        return function(points)
    blocks = jnp.pad(points, (0, -len(points) % _BLOCK), mode="edge").reshape(-1, _BLOCK)
    # A gradient would otherwise keep the working arrays of every block.
    values = lax.map(jax.checkpoint(lambda block: function(block), prevent_cse=False), blocks)
    return jax.tree.map(lambda leaf: leaf.ravel()[: len(points)], values)


@custom_vmap
def any_lane(flag: jax.Array) -> jax.Array:
    """Return `flag`, or under `vmap` whether it holds for any member of the batch.

    A branch on a batched flag runs both sides, and reverse mode fails on it in a custom derivative.
    """
    return flag


@any_lane.def_vmap
def _any_lane_batched(size: int, batched: list[bool], flags: jax.Array) -> tuple[jax.Array, bool]:
    return any_lane(flags.any(axis=0)), False
