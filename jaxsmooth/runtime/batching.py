"""Running a function of one curve over a batch, in bounded memory and on every core."""

import functools
import math
import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.runtime.arrays import Array, is_concrete, namespace
from jaxsmooth.runtime.compiling import tuned_jit
from jaxsmooth.runtime.sharding import Layout, layout_of, map_shards

SHORT_LENGTHS = (64, 128, 224, 320, 448, 640, 1024)
_SMALL_CHUNK = 16
_CHUNKS_PER_TASK = 8
_ACCELERATOR_CELLS = 2**22


class Operand(NamedTuple):
    """An argument whose leaves all start with the axes `batch`. With none, the batch shares it."""

    value: Any
    batch: tuple[int, ...]


class Shortcut(NamedTuple):
    """A smaller program that serves most members, and a test of whether its result will do."""

    function: Callable[..., Any]
    suffices: Callable[[Any], bool]


def operand(array: Array, core_axes: int = 1) -> Operand:
    """Describe an array whose last `core_axes` axes belong to one curve."""
    return Operand(array, array.shape[: array.ndim - core_axes])


def padded_length(length: int, short_lengths: tuple[int, ...] = SHORT_LENGTHS) -> int:
    """Round a length up to one of a few, so that nearby lengths share a compiled program."""
    if length <= short_lengths[-1]:
        return next(size for size in short_lengths if size >= length)
    step = 2 ** ((length - 1).bit_length() - 3)
    return math.ceil(length / step) * step


def pad(array: Array, length: int, fill: float) -> Array:
    """Return a copy of `array`, with its last axis filled up to `length`."""
    xp = namespace(array)
    shape = (*array.shape[:-1], length - array.shape[-1])
    if xp is jnp:  # unlike a concatenation, this keeps any sharding
        widths = [(0, 0, 0)] * (array.ndim - 1) + [(0, shape[-1], 0)]
        return lax.pad(array, np.asarray(fill, array.dtype), widths)
    return np.concatenate([array, np.full(shape, fill, array.dtype)], axis=-1)


def lanes_for(length: int, cells: int) -> int:
    """Return how many curves of `length` rows to vectorise together.

    On a CPU they fill about `cells` rows, to stay in the cache. An accelerator takes far more.
    """
    if jax.default_backend() != "cpu":
        cells = min(max(cells, 2**10) * 2**6, _ACCELERATOR_CELLS)
    lanes = 2 ** (max(cells // length, 1).bit_length() - 1)
    # Rows that are a large power of two apart would evict each other from the cache.
    return lanes + 8 if lanes >= 64 else lanes


def map_batch(
    function: Callable[..., Any],
    operands: Sequence[Operand],
    *,
    lanes: int,
    dtype: np.dtype,
    shortcut: Shortcut | None = None,
) -> Any:
    """Apply `function` to each member of a batch, `lanes` members at a time.

    `function` must be hashable, since compiled programs are kept under it. Work on operands
    that the batch shares is done once for all lanes. Concrete operands are computed at `dtype`
    whatever JAX's own setting, and give NumPy arrays. They try the `shortcut` first, so that
    `function` is compiled only if a member needs it.
    """
    batch = np.broadcast_shapes(*(each.batch for each in operands))
    mapped = tuple(bool(each.batch) for each in operands)
    values = tuple(_flatten(each, batch) if each.batch else each.value for each in operands)
    count = math.prod(batch)
    if is_concrete(values):
        result = _run_concrete(function, shortcut, mapped, values, count, lanes, dtype)
    elif batch and (layout := layout_of(_own(mapped, values))):
        result = _run_sharded(function, mapped, min(lanes, count), layout, *values)
    elif batch:
        result = _run_in_sequence(function, mapped, min(lanes, count), *values)
    else:
        result = _run_one(function, *values)
    if not batch:
        return result
    return jax.tree.map(lambda leaf: leaf.reshape(batch + leaf.shape[1:]), result)


def _flatten(argument: Operand, batch: tuple[int, ...]) -> Any:
    def flatten(leaf: Array) -> Array:
        core = leaf.shape[len(argument.batch) :]
        return namespace(leaf).broadcast_to(leaf, batch + core).reshape(math.prod(batch), *core)

    return jax.tree.map(flatten, argument.value)


def _own(mapped: Sequence[bool], values: Any) -> list[Any]:
    return [value if is_mapped else None for value, is_mapped in zip(values, mapped, strict=True)]


def _on_mapped(change: Callable[[Array], Array], mapped: Sequence[bool], values: Any) -> list[Any]:
    return [
        jax.tree.map(change, value) if is_mapped else value
        for value, is_mapped in zip(values, mapped, strict=True)
    ]


def _apply(function: Any, *values: Any) -> Any:
    # A GPU would otherwise round the factors of a float32 product to ten bits.
    with jax.default_matmul_precision("highest"):
        return function(*values)


def _apply_lanes(function: Hashable, mapped: tuple[bool, ...], *values: Any) -> Any:
    axes = [0 if is_mapped else None for is_mapped in mapped]
    return jax.vmap(functools.partial(_run_one, function), axes)(*values)


_run_one = jax.jit(_apply, static_argnums=0)


def _in_sequence(function: Hashable, mapped: tuple[bool, ...], lanes: int, *values: Any) -> Any:
    """Take the chunks in turn, in one pure function. This is all of the traced route."""
    own = _own(mapped, values)
    count = len(jax.tree.leaves(own)[0])
    chunks = math.ceil(count / lanes)
    lanes = math.ceil(count / chunks)

    def run(chunk: list[Any]) -> Any:
        merged = [
            c if is_mapped else v for c, v, is_mapped in zip(chunk, values, mapped, strict=True)
        ]
        if lanes == 1:
            return _run_one(function, *merged)
        return _apply_lanes(function, mapped, *merged)

    if lanes == 1:
        return lax.map(run, own)
    if chunks == 1:
        return run(own)
    rows = jnp.minimum(jnp.arange(chunks * lanes), count - 1)
    own = own if len(rows) == count else jax.tree.map(lambda leaf: leaf[rows], own)
    result = lax.map(run, jax.tree.map(lambda a: a.reshape(chunks, lanes, *a.shape[1:]), own))
    return jax.tree.map(lambda leaf: leaf.reshape(chunks * lanes, *leaf.shape[2:])[:count], result)


_run_in_sequence = jax.jit(_in_sequence, static_argnums=(0, 1, 2))


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _run_sharded(
    function: Hashable, mapped: tuple[bool, ...], lanes: int, layout: Layout, *values: Any
) -> Any:
    """The sharded route: each device takes the traced route through its own curves."""
    run = functools.partial(_run_in_sequence, function, mapped, lanes)
    return map_shards(run, layout, mapped, *values)


def _run_concrete(
    function: Hashable,
    shortcut: Shortcut | None,
    mapped: tuple[bool, ...],
    values: tuple[Any, ...],
    count: int,
    lanes: int,
    dtype: np.dtype,
) -> Any:
    """The concrete route: tasks of a few fixed sizes, shared out between threads."""
    lanes, size = _lanes_and_task_size(count, lanes)
    short = all(leaf.size <= count * SHORT_LENGTHS[-1] for leaf in jax.tree.leaves(values))
    compiled = functools.partial(tuned_jit, small=short and lanes == 1, batch=size > 1)

    def run(program: Hashable, start: int) -> Any:
        # Both contexts belong to the thread. The first steps outside any jit of the caller's.
        with jax.core.eval_context(), jax.enable_x64(bool(dtype == np.float64)):
            if size == 1:
                task = _on_mapped(lambda leaf: leaf[start], mapped, values)
                result = compiled(_apply, 1)(program, *task)
            else:
                task = _on_mapped(lambda leaf: _rows(leaf, start, size), mapped, values)
                result = compiled(_in_sequence, 3)(program, mapped, lanes, *task)
            return jax.tree.map(np.asarray, result)

    def compute(start: int) -> Any:
        # In a large batch some member would need the whole program anyway.
        if shortcut and size == 1 and shortcut.suffices(result := run(shortcut.function, start)):
            return result
        return run(function, start)

    if not any(mapped):
        return jax.tree.map(lambda leaf: leaf[()], compute(0))
    return _gather(compute, count, size)


def _lanes_and_task_size(count: int, lanes: int) -> tuple[int, int]:
    """Return how many members go into one chunk, and into one call of the program.

    Each call may land on another core, and must then fetch its working memory from the last one.
    So a large batch takes several chunks in each call.
    """
    if count <= 4 * _SMALL_CHUNK:
        lanes = 1 if count == 1 else min(lanes, _SMALL_CHUNK)
        return lanes, lanes
    size = _CHUNKS_PER_TASK * lanes
    return lanes, size if count >= 6 * size else lanes


def _rows(leaf: np.ndarray, start: int, size: int) -> np.ndarray:
    """Take `size` rows, repeating the last where the batch runs out."""
    if start + size <= len(leaf):
        return leaf[start : start + size]
    return leaf[np.minimum(np.arange(start, start + size), len(leaf) - 1)]


def _gather(compute: Callable[[int], Any], count: int, size: int) -> Any:
    """Compute every task, and copy each into the result as soon as it is there."""
    starts = range(0, count, size)
    outputs: list[np.ndarray] = []
    with ThreadPoolExecutor(min(_cores(), len(starts))) as pool:
        try:
            for start, chunk in zip(starts, pool.map(compute, starts), strict=True):
                leaves, structure = jax.tree.flatten(chunk)
                leaves = [leaf[None] for leaf in leaves] if size == 1 else leaves
                outputs = outputs or [np.empty((count, *a.shape[1:]), a.dtype) for a in leaves]
                for output, leaf in zip(outputs, leaves, strict=True):
                    output[start : start + size] = leaf[: count - start]
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for the batch
    return jax.tree.unflatten(structure, outputs)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
