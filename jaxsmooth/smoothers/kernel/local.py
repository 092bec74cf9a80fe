"""The local polynomial fit as a function, with its rule for windows that hold too little."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.core.curve import Shape, integrate_panels
from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array, count_of, ratio, record, static
from jaxsmooth.smoothers.kernel.kernels import KERNELS
from jaxsmooth.smoothers.kernel.moments import Sources, dot, invert, sum_directly
from jaxsmooth.smoothers.kernel.runs import sum_by_runs

_DIRECT_ROWS = 2048
# The local fit gives way to the chord as its variance, in units of one row's, crosses this range.
_INFLATION = (1.5, 4.0)
# Likewise as the nearest row goes from five to six Gaussian bandwidths away, or out of the window.
_NEAREST_WEIGHT = (math.exp(-18), math.exp(-12.5))


class _Local(NamedTuple):
    """The textbook fit at some points, and the leverage there of a row of unit weight."""

    value: Array
    leverage: Array
    regular: Array


@record
class LocalPolynomial(Shape):
    """The constant term of a polynomial fitted around each point, with weights ``w K``.

    `u`, `y` and `w` are those of a `Sample`, and `fitted` is the function at `u`. Where a window
    cannot support the polynomial, the function blends into the chord between the fitted values on
    either side, or outside the data into the last of them.
    """

    u: Array
    y: Array
    w: Array
    fitted: Array
    bandwidth: Array
    kernel: str = static()
    degree: int = static()

    trainable = ("y", "fitted")

    def __call__(self, u: Array) -> jax.Array:
        return self._steadied(self._local(u), u)

    def antiderivative(self, u: Array) -> jax.Array:
        return integrate_panels(self, self._panel_edges(), u, 4)

    def _local(self, targets: Array) -> _Local:
        rows, kernel = Sources(self.u, self.w, self.w * self.y), KERNELS[self.kernel]
        if len(self.u) <= _DIRECT_ROWS:
            moments = sum_directly(rows, targets, kernel, self.degree, self.bandwidth)
        else:
            moments = sum_by_runs(rows, targets, kernel, self.degree, self.bandwidth)
        inverse, regular = invert(moments.design)
        return _Local(dot(inverse[0], moments.response), inverse[0][0], regular)

    def _steadied(self, local: _Local, targets: Array) -> jax.Array:
        count = jnp.sum(self.w > 0, dtype=jnp.int32)
        right = jnp.clip(jnp.searchsorted(self.u, targets, side="right"), 1, count - 1)
        neighbours = jnp.stack([right - 1, right])
        u, w, fitted = self.u[neighbours], self.w[neighbours], self.fitted[neighbours]
        along = ratio(targets - u[0], u[1] - u[0])
        along = jnp.where(along < 0, 0, jnp.where(along > 1, 1, along))
        chord = fitted[0] + along * (fitted[1] - fitted[0])

        near = KERNELS[self.kernel](jnp.clip((u - targets[None]) / self.bandwidth, -10, 10))
        # With equal weights this bounds the sum of the squared coefficients of y in the fit.
        inflation = jnp.max(w * near, axis=0) * local.leverage
        trust = _rise(jnp.max(near, axis=0), *_NEAREST_WEIGHT) * (1 - _rise(inflation, *_INFLATION))
        return chord + jnp.where(local.regular, trust, 0) * (local.value - chord)

    def _panel_edges(self) -> jax.Array:
        """Break where rows enter and leave the window, and evenly over and beyond the data."""
        u, w, bandwidth = lax.stop_gradient((self.u, self.w, self.bandwidth))
        stride = jnp.maximum(count_of(w > 0, u) / _DIRECT_ROWS, 1)
        rows = u[(jnp.arange(min(len(u), _DIRECT_ROWS), dtype=u.dtype) * stride).astype(jnp.int32)]
        reach, even = jnp.minimum(bandwidth, 100), jnp.linspace(0, 1, 1025, dtype=u.dtype)
        beyond = 6 * reach * even[::8] ** 2
        return jnp.sort(
            jnp.concatenate([rows - reach, rows, rows + reach, -beyond, even, 1 + beyond])
        )


def _rise(value: Array, low: float, high: float) -> jax.Array:
    """Go from 0 at `low` to 1 at `high`, with a continuous slope."""
    share = jnp.clip((value - low) / (high - low), 0, 1)
    return share**2 * (3 - 2 * share)


def fit_locally(
    sample: Sample, kernel: str, degree: int, bandwidth: Array
) -> tuple[LocalPolynomial, jax.Array, jax.Array]:
    """Return the function, its values at ``sample.given_u`` and its degrees of freedom."""
    form = LocalPolynomial(sample.u, sample.y, sample.w, sample.y, bandwidth, kernel, degree)
    targets, used = sample.given_u[sample.order], sample.w > 0
    local = form._local(targets)
    form = dataclasses.replace(form, fitted=jnp.where(used, local.value, 0))
    fitted = jnp.where(used, local.value, form._steadied(local, targets))
    given_order = jnp.zeros_like(fitted).at[sample.order].set(fitted, unique_indices=True)
    return form, given_order, jnp.sum(sample.w * local.leverage)
