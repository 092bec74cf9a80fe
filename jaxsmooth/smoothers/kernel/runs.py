"""Kernel sums over many rows, in linear time.

The rows are cut into cells about a bandwidth wide. Within a cell, and on one side of a target,
``K(z) zᵏ`` is a polynomial, or for the Gaussian very nearly one. So any run of rows there has the
same moments as a few pseudo-sources at the cell's Chebyshev nodes, whose weights are differences of
running sums. A window is a fixed number of such runs, however many rows it holds.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.runtime.loops import in_blocks, native_scan
from jaxsmooth.smoothers.kernel.kernels import Kernel
from jaxsmooth.smoothers.kernel.moments import Moments, Sources, adding, no_moments


class _Layout(NamedTuple):
    width: float  # of a cell, in bandwidths
    runs: int  # on each side of a target
    nodes: int


class _Cells(NamedTuple):
    """For each row: its cell's rows from `start` to before `stop`, and that cell's extent."""

    start: Array
    stop: Array
    centre: Array
    radius: Array


def sum_by_runs(
    rows: Sources, targets: Array, kernel: Kernel, degree: int, bandwidth: Array
) -> Moments:
    """Return the moments at `targets` of sorted `rows`, whose unused ones come last."""
    layout = _layout(kernel, degree)
    u, fixed_bandwidth = lax.stop_gradient((rows.u, bandwidth))
    count = jnp.sum(rows.w > 0, dtype=jnp.int32)
    cells = _cut(u, count, layout.width * fixed_bandwidth)
    running = _running_weights(rows, cells, layout.nodes)
    reach = fixed_bandwidth if kernel.compact else None

    def add(at: Array, total: Moments, run: tuple[Array, Array, Array]) -> tuple[Moments, None]:
        start, stop, side = run
        sources = _stand_ins(rows, cells, running, start, stop, at)
        step = adding(jnp.zeros_like(at), lambda d: kernel.profile(side * d), bandwidth)
        return lax.scan(step, total, sources)

    def moments(at: Array) -> Moments:
        runs = _runs(u, count, cells, lax.stop_gradient(at), reach, layout.runs)
        step = jax.checkpoint(functools.partial(add, at), prevent_cse=False)
        return lax.scan(step, no_moments(degree, at), runs)[0]

    return in_blocks(moments, targets)


def _layout(kernel: Kernel, degree: int) -> _Layout:
    if kernel.order is None:
        return _Layout(width=2.5, runs=4, nodes=13 + degree)  # reaches 7.5 bandwidths or more
    return _Layout(width=1.01, runs=2, nodes=max(kernel.order + 2 * degree + 1, 2))


def _cut(u: Array, count: Array, width: Array) -> _Cells:
    row = jnp.arange(len(u), dtype=jnp.int32)
    cell = jnp.floor(u / (width + 4 * epsilon(u)))
    opens = (jnp.diff(cell, prepend=-1) > 0) | (row >= count)
    closes = jnp.roll(opens, -1)
    start = lax.cummax(jnp.where(opens, row, 0))
    stop = lax.cummin(jnp.where(closes, row + 1, len(u)), reverse=True)
    # Nodes that span only the cell's own rows keep tight clusters and ties accurate.
    low, high = u[start], u[stop - 1]
    radius = (high - low) / 2 + 1e-3 * jnp.minimum(width, 1)
    return _Cells(start, stop, (low + high) / 2, radius)


def _node_angles(nodes: int) -> np.ndarray:
    return np.pi * (np.arange(nodes) + 0.5) / nodes


def _running_weights(rows: Sources, cells: _Cells, nodes: int) -> jax.Array:
    """Spread w and wy to the nodes, and sum from the start of each cell, to (n, 2, nodes)."""
    z = (rows.u - cells.centre) / cells.radius

    def next_degree(pair: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        return (pair[1], 2 * z * pair[1] - pair[0]), pair[0]

    chebyshev = native_scan(next_degree, (jnp.ones_like(z), z), length=nodes)[1]
    to_lagrange = 2 / nodes * np.cos(np.outer(np.arange(nodes), _node_angles(nodes)))
    to_lagrange[0] /= 2
    lagrange = chebyshev.T @ to_lagrange.astype(z.dtype)

    def add(total: Array, row: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        opens, weights, shares = row
        total = jnp.where(opens, 0, total) + weights[:, None] * shares[None]
        return total, total

    opens = cells.start == jnp.arange(len(z), dtype=jnp.int32)
    weights = jnp.stack([rows.w, rows.wy], axis=1)
    return native_scan(add, jnp.zeros((2, nodes), z.dtype), (opens, weights, lagrange))[1]


def _runs(
    u: Array, count: Array, cells: _Cells, targets: Array, reach: Array | None, per_side: int
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Walk out from each target, one occupied cell at a time. Return starts, stops and sides."""

    def rows_below(points: Array) -> jax.Array:
        return jnp.minimum(jnp.searchsorted(u, points).astype(jnp.int32), count)

    first, last = (
        (0, count) if reach is None else map(rows_below, (targets - reach, targets + reach))
    )
    edges = [rows_below(targets)]
    for _ in range(per_side):
        left = cells.start[jnp.maximum(edges[0] - 1, 0)]
        right = cells.stop[jnp.minimum(edges[-1], count - 1)]
        edges = [jnp.maximum(left, first), *edges, jnp.minimum(right, last)]
    stacked = jnp.stack(edges)
    return stacked[:-1], stacked[1:], jnp.asarray(np.repeat([-1, 1], per_side), u.dtype)


def _stand_ins(
    rows: Sources, cells: _Cells, running: Array, start: Array, stop: Array, targets: Array
) -> Sources:
    """Return sources (nodes, m) with the moments of each run, placed relative to its target.

    A short run stands for itself, which keeps nearly empty windows exact.
    """
    nodes, last = running.shape[-1], jnp.maximum(stop - 1, 0)
    node, inner = jnp.arange(nodes, dtype=jnp.int32)[:, None], (start > cells.start[last])[None]
    # Looking up single entries is twice as fast as transposing whole rows.
    w, wy = (
        running[last[None], k, node] - jnp.where(inner, running[start[None] - 1, k, node], 0)
        for k in (0, 1)
    )
    places = np.cos(_node_angles(nodes)).astype(targets.dtype)[:, None]
    pseudo = Sources(
        (cells.centre[last] - targets)[None] + cells.radius[last][None] * places, w, wy
    )

    index = start[None] + node
    u, w, wy = (column[jnp.minimum(index, last[None])] for column in rows)
    own = Sources(*(jnp.where(index < stop[None], a, 0) for a in (u - targets[None], w, wy)))
    short = (stop - start <= nodes)[None]
    return Sources(*(jnp.where(short, a, b) for a, b in zip(own, pseudo, strict=True)))
