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
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.smoothers.kernel.kernels import Kernel
from jaxsmooth.smoothers.kernel.moments import dot, invert

_SEARCHED_ROWS = 8192
_RATIO = 2**0.5
_COARSEST = 0.5 * 3**0.03  # irrational, to keep the rows of an even design off the nodes
_FINEST = 0.3  # of the mean distance between rows
_NODES_PER_SD = 2
_REACH = 8  # nodes on either side of the stencil's centre
_APART = _REACH + 2  # rows this many nodes apart do not affect each other
# By degree: the variance, in squared nodes, that sharing rows and blending fits add to the kernel.
_BLUR = (1 / 3, 0.0, 1 / 6)


class Search(NamedTuple):
    """The chosen bandwidth on the unit scale, and the ladder with its scores."""

    bandwidth: Array
    ladder: Array
    scores: Array


def search(sample: Sample, kernel: Kernel, degree: int, criterion: str) -> Search:
    """Minimise `criterion`. Rungs finer than the rows in use can support score infinity."""
    sample = condense(sample, _SEARCHED_ROWS)
    spacings, supported = _spacings(sample)
    places, affordable = _place(sample, spacings)
    stencil = _stencil(kernel)
    fits = _smooth_on_grids(sample, places, stencil, degree)
    scores = jax.vmap(lambda fit: criteria.score(criterion, _Rung(sample, *fit), None))(fits)
    scores = jnp.where(supported & affordable, scores, jnp.inf)

    variance = np.average(np.arange(-_REACH, _REACH + 1) ** 2, weights=stencil) + _BLUR[degree]
    ladder = spacings * math.sqrt(variance / kernel.variance)
    return Search(jnp.exp(interpolated_minimum(jnp.log(ladder), scores)), ladder, scores)


def _spacings(sample: Sample) -> tuple[jax.Array, jax.Array]:
    """Return the distance between the nodes of each rung, and which rungs the rows support.

    Where most rows crowd into a small part of the range, the rungs spread out to reach their scale.
    """
    rungs = 1 + math.floor(math.log(_COARSEST * max(len(sample.u), 8) / _FINEST, _RATIO))
    descent = math.log(_RATIO) * jnp.arange(rungs, dtype=sample.u.dtype)
    depth = jnp.log(_COARSEST * sample.count / _FINEST)
    stretch = 1 - jnp.log(_occupied_share(sample)) / depth
    return _COARSEST * jnp.exp(-stretch * descent), descent <= depth


def _occupied_share(sample: Sample) -> jax.Array:
    """Estimate how much of the range the bulk of the rows fill. Ordinary designs give exactly 1."""
    ranks = jnp.arange(9, dtype=sample.u.dtype) / 8 * (sample.count - 1)
    typical_eighth = jnp.sort(jnp.diff(sample.u[ranks.astype(jnp.int32)]))[4]
    crowded = (typical_eighth < 1 / 32) & (typical_eighth > 1e-9)  # any less is a tie
    return jnp.where(crowded, 32 * typical_eighth, 1)


@dataclasses.dataclass(frozen=True)
class _Rung:
    """The fit at one bandwidth, as `criteria.score` reads it."""

    sample: Sample
    residuals: Array
    leverages: Array

    def rss_and_edf(self, parameter: None) -> tuple[Array, Array]:
        return self.residuals**2 @ self.sample.w, jnp.sum(self.leverages)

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


def _place(sample: Sample, spacings: Array) -> tuple[_Places, jax.Array]:
    """Lay the grids end to end, without their empty stretches. Also say which rungs fit in."""
    at = (sample.u - 0.5)[None] / spacings[:, None] + 0.5
    below = jnp.floor(at)
    steps = jnp.minimum(jnp.diff(below, axis=1), _APART).astype(jnp.int32)
    steps = jnp.pad(steps, ((0, 0), (1, 0)), constant_values=_APART)
    node = jnp.cumsum(steps.ravel(), dtype=jnp.int32).reshape(at.shape)

    def allowance(rows: Array, rungs: Array) -> Array:
        """Bound the nodes of the first rungs of a ladder that is not stretched."""
        return rows / _FINEST / (1 - 1 / _RATIO) + (_APART + 1) * rungs

    rungs = jnp.arange(1, len(at) + 1, dtype=at.dtype)
    affordable = node[:, -1].astype(at.dtype) <= allowance(sample.count, rungs)
    n_nodes = (math.ceil(allowance(len(sample.u), len(at)) / _REACH) + 2) * _REACH
    return _Places(jnp.minimum(node, n_nodes - 2), at - below, n_nodes), affordable


def _smooth_on_grids(
    sample: Sample, places: _Places, stencil: np.ndarray, degree: int
) -> tuple[jax.Array, jax.Array]:
    """Return the residuals and the leverages of every rung, each of shape (rungs, n).

    The design's part never meets y until the end, so a batch with one design computes it once.
    """
    powers = range(degree + 1)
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

    # Removing a line changes no residual, and then the ridge leaves no trace of it.
    y = sample.y - sample.line()(sample.u) if degree else sample.y
    response = _node_moments(places, sample.w * y, stencil, degree + 1)
    fits = _at_rows(places, [dot(row, response) for row in inverse])
    return y[None] - sum(share * value for share, value in fits), leverages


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
