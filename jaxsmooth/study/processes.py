"""Working in step with the other processes that `jax.distributed` has joined, if there are any."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")


def own_share(count: int) -> range:
    """Return the replications that fall to this process. The first process gets number 0."""
    index, processes = jax.process_index(), jax.process_count()
    return range(-(-count * index // processes), -(-count * (index + 1) // processes))


def on_each(action: Callable[[], T]) -> list[T]:
    """Run `action` in every process, and give all of them every result.

    If it raises in one process it raises in all, so that none is left waiting.
    """
    if jax.process_count() == 1:
        return [action()]
    try:
        outcome: tuple[Any, Exception | None] = (action(), None)
    except Exception as error:
        outcome = (None, error)
    results, errors = zip(*map(pickle.loads, _gather(pickle.dumps(outcome))), strict=True)
    if failure := outcome[1] or next(filter(None, errors), None):
        raise failure
    return list(results)


def on_first(action: Callable[[], T]) -> T:
    """Run `action` in the first process alone, and give all of them its result."""
    results: list[Any] = on_each(action if jax.process_index() == 0 else lambda: None)
    return results[0]


def _gather(message: bytes) -> list[bytes]:
    from jax.experimental.multihost_utils import process_allgather

    lengths = process_allgather(np.int32(len(message)))
    # Each new size compiles the collective again.
    size = 2 ** max(int(lengths.max()).bit_length(), 16)
    rows = process_allgather(np.frombuffer(message.ljust(size), np.uint8))
    return [row[:length].tobytes() for row, length in zip(rows, lengths, strict=True)]
