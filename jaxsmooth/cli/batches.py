"""Packing the groups of a long table into rectangles, padded with missing rows."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_CELLS = 2**18  # of one batch: enough to keep every core busy, and few enough to show progress
_MOST_PADDING = 4  # each further width is compiled anew, so some padding is cheaper


class Batch(NamedTuple):
    """Some groups, with the rows of each in the data and in the output. Padding is −1."""

    groups: np.ndarray  # (g,)
    rows: np.ndarray  # (g, n)
    points: np.ndarray  # (g, m)


def pack(row_group: np.ndarray, point_group: np.ndarray, columns: int) -> Iterator[Batch]:
    """Put groups of similar length together, so that one long group does not pad all the others."""
    count = row_group.max() + 1
    rows, points = _Members(row_group, count), _Members(point_group, count)
    for similar in _similar_lengths(np.maximum(rows.sizes, points.sizes)):
        n, m = rows.sizes[similar].max(), max(points.sizes[similar].max(), 1)
        parts = min(math.ceil(len(similar) * max(n, m) * columns / _CELLS), len(similar))
        for groups in np.array_split(similar, parts):
            yield Batch(groups, rows.of(groups, n), points.of(groups, m))


def gather(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Index the last axis of `values`, with NaN or NaT for padding."""
    missing = np.array("NaT" if values.dtype.kind == "M" else np.nan, values.dtype)
    return np.where(rows >= 0, values[..., rows], missing)


def _similar_lengths(sizes: np.ndarray) -> Iterator[np.ndarray]:
    left = np.arange(len(sizes))
    while len(left):
        longest = sizes[left].max()
        joins = (sizes[left] * _MOST_PADDING >= longest) | (len(left) * longest <= _CELLS)
        yield left[joins]
        left = left[~joins]


class _Members:
    """The rows of each group, in their order in the table."""

    def __init__(self, group: np.ndarray, count: int) -> None:
        self.sizes = np.bincount(group, minlength=count)
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._order = np.argsort(group, kind="stable")

    def of(self, groups: np.ndarray, width: int) -> np.ndarray:
        steps = np.arange(width)
        rows = self._order.take(self._starts[groups, None] + steps, mode="clip")
        return np.where(steps < self.sizes[groups, None], rows, -1)
