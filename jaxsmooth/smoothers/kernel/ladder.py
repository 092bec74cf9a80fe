"""Choosing the bandwidth: a criterion on a ladder of bandwidths, each rung from binned moments.

A rung has an even grid with two nodes to the kernel's standard deviation, so the kernel is the same
short stencil on every rung, and all the grids can lie end to end. Each row is shared between the
two nodes around it, each node fits a true local polynomial to the rows, and each row blends the
fits of its two nodes. That is a linear smoother very near the exact one, with known leverages.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.core import criteria
from jaxsmooth.core.sample import Sample, condense
from jaxsmooth.core.search import interpolated_minimum
from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.smoothers.kernel.kernels import Kernel
from jaxsmooth.smoothers.kernel.moments import dot, invert

_SEARCHED_ROWS = 8192
_RATIO = 2**0.5
_COARSEST = 0.5 * 3**0.03  # irrational, to keep the rows of an even design off the nodes
_FINEST = 0.3  # of the mean distance between rows
_NODES_PER_SD = 2
_REACH = 8  # nodes on either side of the stencil's centre
# The variance, in squared nodes, that sharing rows and blending fits add to the kernel's, by degree.
_BLUR = (1 / 3, 0.0, 1 / 6)


class Search(NamedTuple):
    """The chosen bandwidth on the unit scale, and the ladder with its scores."""

    bandwidth: Array
    ladder: Array
    scores: Array


def search(sample: Sample, kernel: Kernel, degree: int, criterion: str) -> Search:
    """Minimise `criterion`. Rungs finer than the rows in use can support score infinity."""
    sample = condense(sample, _SEARCHED_ROWS)
    rungs = 1 + math.floor(math.log(_COARSEST * max(len(sample.u), 8) / _FINEST, _RATIO))
    spacings = _COARSEST / _RATIO ** np.arange(rungs)
    stencil = _stencil(kernel)
    smoother = _smooth_on_grids(sample, spacings, stencil, degree)
    scores = jax.vmap(lambda fit: criteria.score(criterion, _Rung(sample, *fit), None))(smoother)
    supported = spacings.astype(sample.u.dtype) * sample.count >= _FINEST
    scores = jnp.where(supported, scores, jnp.inf)

    variance = np.average(np.arange(-_REACH, _REACH + 1) ** 2, weights=stencil) + _BLUR[degree]
    ladder = jnp.asarray(spacings * math.sqrt(variance / kernel.variance), scores.dtype)
    return Search(jnp.exp(interpolated_minimum(jnp.log(ladder), scores)), ladder, scores)


@dataclasses.dataclass(frozen=True)
class _Rung:
    """The fit at one bandwidth, as `criteria.score` reads it."""

    sample: Sample
    residuals: Array
    leverages: Array

    def rss_and_edf(self, parameter: None) -> tuple[Array, Array]:
        return jnp.sum(self.sample.w * self.residuals**2), jnp.sum(self.leverages)

    def residuals_and_leverages(self, parameter: None) -> tuple[Array, Array]:
        # The window of a lone row is empty without it, so only the mean is left to predict it.
        alone = self.leverages > 0.999
        w, y = self.sample.w, self.sample.y
        residuals = jnp.where(alone, y - jnp.sum(w * y) / jnp.sum(w), self.residuals)
        return residuals, jnp.where(alone, 0, self.leverages)


def _stencil(kernel: Kernel) -> np.ndarray:
    """Average the kernel around each node, so that even the uniform one keeps its width."""
    nodes = np.arange(-_REACH, _REACH + 1)[:, None] + (np.arange(32) - 15.5) / 32
    distance = nodes * math.sqrt(kernel.variance) / _NODES_PER_SD
    return np.mean(kernel(distance), axis=1)


class _Places(NamedTuple):
    """For each rung and row: the node to its left, and how far it is on the way to the next."""

    node: Array
    along: Array
    n_nodes: int

    @property
    def sides(self) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        """The row's share in each of its two nodes, and its offset from that node."""
        return (1 - self.along, self.along), (self.along, self.along - 1)


def _place(u: Array, spacings: np.ndarray) -> _Places:
    """Centre each grid on the data, and leave the stencil's reach between one grid and the next."""
    halves = np.ceil(0.5 / spacings + 0.5).astype(np.int32)
    ends = np.cumsum(2 * halves + _REACH)
    middles = (ends - _REACH - halves).astype(np.int32)
    at = (u - 0.5)[None] * (1 / spacings).astype(u.dtype)[:, None] - 0.5
    below = jnp.floor(at)
    n_nodes = math.ceil(ends[-1] / _REACH) * _REACH
    return _Places(below.astype(jnp.int32) + middles[:, None], at - below, n_nodes)


def _smooth_on_grids(
    sample: Sample, spacings: np.ndarray, stencil: np.ndarray, degree: int
) -> tuple[jax.Array, jax.Array]:
    """Return the residuals and the leverages of every rung, each of shape (rungs, n).

    The design's part never meets y until the end, so a batch with one design computes it once.
    """
    places, powers = _place(sample.u, spacings), range(degree + 1)
    design = _node_moments(places, sample.w, stencil, 2 * degree + 1)
    inverse, _ = invert(design, ridge=epsilon(sample.u) ** 0.5)
    quadratic_form = [
        sum(inverse[i][power - i] for i in powers if power - i in powers)
        for power in range(2 * degree + 1)
    ]
    centre, beside = float(stencil[_REACH]), float(stencil[_REACH + 1])
    leverages = sample.w[None] * sum(
        share * (beside + (centre - beside) * share) * value
        for share, value in _at_rows(places, quadratic_form)
    )

    y = _without_line(sample) if degree else sample.y
    response = _node_moments(places, sample.w * y, stencil, degree + 1)
    fits = _at_rows(places, [dot(row, response) for row in inverse])
    return y[None] - sum(share * value for share, value in fits), leverages


def _without_line(sample: Sample) -> jax.Array:
    """Remove a line, which changes no residual, so that the ridge leaves no trace of it."""
    share = sample.w / jnp.sum(sample.w)
    u, y = (values - jnp.sum(share * values) for values in (sample.u, sample.y))
    return y - u * ratio(jnp.sum(share * u * y), jnp.sum(share * u**2))


def _node_moments(
    places: _Places, values: Array, stencil: np.ndarray, size: int
) -> tuple[Array, ...]:
    """Return ``Σ values K zᵏ`` at every node, for the first `size` powers of the offset z."""
    terms = [values[None] * (share * z**k) for share, z in places.sides for k in range(size)]
    stacked = jnp.stack(terms, axis=-1).reshape(-1, 2 * size)
    binned = jax.ops.segment_sum(
        stacked, places.node.ravel(), places.n_nodes, indices_are_sorted=True
    )
    own = binned[:, :size] + jnp.roll(binned[:, size:], 1, axis=0)
    # Block by block, the convolution is one matrix product.
    blocks = jnp.pad(own.reshape(-1, _REACH * size), ((1, 1), (0, 0)))
    windows = jnp.concatenate([blocks[:-2], blocks[1:-1], blocks[2:]], axis=1)
    moments = windows @ _convolution(stencil, size).astype(values.dtype)
    return tuple(jnp.unstack(moments.reshape(-1, size), axis=1))


def _convolution(stencil: np.ndarray, size: int) -> np.ndarray:
    """Map the bins of three blocks to the nodes of the middle one, by the binomial theorem."""
    offset = np.arange(-_REACH, 2 * _REACH)[:, None] - np.arange(_REACH)
    weight = np.pad(stencil, _REACH)[offset + 2 * _REACH]
    matrix = np.zeros((3 * _REACH, size, _REACH, size))
    for power, part in zip(*np.tril_indices(size), strict=True):
        matrix[:, part, :, power] = math.comb(power, part) * weight * offset ** (power - part)
    return matrix.reshape(3 * _REACH * size, _REACH * size)


def _at_rows(places: _Places, coefficients: list[Array]) -> list[tuple[Array, Array]]:
    """For each of a row's two nodes, return its share and that node's polynomial at the row."""
    table = jnp.stack(coefficients, axis=1)
    pairs = jnp.stack([table, jnp.roll(table, -1, axis=0)], axis=1)[places.node]
    return [
        (share, sum(pairs[..., side, k] * z**k for k in range(len(coefficients))))
        for side, (share, z) in enumerate(places.sides)
    ]
