"""Batches that are spread over devices."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec


class Layout(NamedTuple):
    """The axes of a mesh that the first axis of a batch is cut along."""

    mesh: Any
    axes: tuple[str, ...]
    shards: int


def layout_of(batch: Any) -> Layout | None:
    """Return how the devices share the first axis of the leaves of `batch`, if they do."""
    for leaf in jax.tree.leaves(batch):
        traced = isinstance(leaf, jax.core.Tracer)
        sharding = getattr(jax.typeof(leaf) if traced else leaf, "sharding", None)
        if not isinstance(sharding, NamedSharding) or sharding.mesh.manual_axes:
            continue
        mesh, first = sharding.mesh, sharding.spec[0] if sharding.spec else None
        # A tracer on an automatic mesh knows the mesh, but not its own place on it.
        axes = first or (mesh.auto_axes if traced else ())
        axes = (axes,) if isinstance(axes, str) else tuple(axes)
        shards = int(np.prod([mesh.shape[axis] for axis in axes]))
        if shards > 1 and len(leaf) % shards == 0:
            return Layout(mesh, axes, shards)
    return None


def map_shards(
    function: Callable[..., Any], layout: Layout, mapped: Sequence[bool], *values: Any
) -> Any:
    """Have each device apply `function` to its own rows of the mapped values, and all the rest."""
    rows = PartitionSpec(layout.axes)
    specs = tuple(rows if is_mapped else PartitionSpec() for is_mapped in mapped)
    if layout.mesh.explicit_axes:
        pairs = zip(values, specs, strict=True)
        values = tuple(jax.reshard(v, NamedSharding(layout.mesh, spec)) for v, spec in pairs)
    # Without the check, a loop may start from a constant and go on with the device's own data.
    return jax.shard_map(
        function, mesh=layout.mesh, in_specs=specs, out_specs=rows, check_vma=False
    )(*values)


def over_local_devices(function: Callable[..., Any], x: np.ndarray, y: np.ndarray) -> Any:
    """Call ``function(x, y)`` with the rows of `y` shared between this process's devices.

    `x` has a row for each row of `y`, or is one row for all. The result is on the host.
    """
    devices = jax.local_devices()
    if len(devices) == 1:
        return function(x, y)
    sharding = NamedSharding(Mesh(devices, ("rows",)), PartitionSpec("rows"))
    rows = np.minimum(np.arange(len(y) + -len(y) % len(devices)), len(y) - 1)
    spread = [jax.device_put(a[rows], sharding) if a.ndim > 1 else a for a in (x, y)]
    return jax.tree.map(lambda leaf: np.asarray(leaf)[: len(y)], function(*spread))
