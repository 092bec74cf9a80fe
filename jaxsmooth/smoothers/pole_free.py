"""Rational functions of given degrees whose denominator cannot vanish on the data.

With ``t = 2u − 1 = cos τ``, a polynomial B that is positive on [−1, 1] is ``|h(e^{iτ})|²`` for a
real polynomial h with no root in the unit disc (Fejér and Riesz). The lattice recursion builds
every such h from reflection coefficients in [−1, 1], which are sines here. So any angles give a
valid B, and every valid B has its angles. Using ``h(ρz)`` with ρ just below 1 keeps the poles out
of a thin ellipse around the data.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core.curve import Shape, along_tangent, integrate_panels
from jaxsmooth.linalg.polynomials import chebyshev, reciprocal, roots, times_variable
from jaxsmooth.runtime.arrays import Array, epsilon, record
from jaxsmooth.runtime.loops import native_scan

# A pole counts as real if its imaginary part is below this share of its distance from the data.
_NEARLY_REAL = 0.02
# Panels grow threefold away from each pole, which 12 Gauss nodes integrate to rounding.
_PANEL_OFFSETS = np.sinh(np.log(3) * np.arange(-24, 25))
_GAUSS_NODES = 12
_LEVINSON_NODES = 256


@record
class PoleFree(Shape):
    """``Σ coefficientsₖ Tₖ(t) / B(t)``, with B from `angles` and `radius`, the ρ above.

    Outside the data it follows the formula until halfway to a real pole, and then its tangent.
    """

    coefficients: Array
    angles: Array
    radius: Array

    trainable = ("coefficients", "angles")

    def __call__(self, u: Array) -> jax.Array:
        return along_tangent(self._formula, u, *self._reach(self.poles()))

    def antiderivative(self, u: Array) -> jax.Array:
        poles = lax.stop_gradient(self.poles())
        widths = jnp.abs(poles - jnp.clip(poles.real, 0, 1).astype(poles.dtype))
        widths = jnp.where(poles.real * (1 - poles.real) < 0, widths / 2, widths)
        near = poles.real[:, None] + widths[:, None] * _PANEL_OFFSETS.astype(u.dtype)[None]
        edges = jnp.hstack([near.ravel(), jnp.stack(self._reach(poles)), jnp.full_like(u[:1], 0.5)])

        def outwards(side: Array) -> Array:
            """Start from the middle, so that far panels cannot drown near ones."""
            distance = jnp.maximum(side * (u - 0.5), 0)
            own = jnp.clip(side * (edges - 0.5), 0, lax.stop_gradient(jnp.max(distance)))
            return side * integrate_panels(
                lambda at: self(0.5 + side * at), jnp.sort(own), distance, _GAUSS_NODES
            )

        return jnp.sum(jax.vmap(outwards)(jnp.array([-1, 1], u.dtype)), axis=0)

    def polynomials(self, t: Array) -> tuple[jax.Array, jax.Array]:
        """Return the numerator and the denominator at real or complex `t`, from their series."""
        series = self.coefficients, chebyshev_series(spectral_factor(self.angles, self.radius))
        a, b = (each.astype(t.dtype) @ chebyshev(t, len(each) - 1) for each in series)
        return a, b

    def poles(self) -> jax.Array:
        """Return the poles in u. Those of a denominator of lower degree are very far away."""
        inner = roots(spectral_factor(self.angles, self.radius)[::-1])
        inner = jnp.where(jnp.abs(inner) > epsilon(inner), inner, epsilon(inner))
        return (inner + reciprocal(inner)) / 4 + 0.5

    def _formula(self, u: Array) -> jax.Array:
        t = 2 * u - 1
        a, b = self.polynomials(t)
        inside = jnp.abs(t) <= 1
        positive = denominator(spectral_factor(self.angles, self.radius), jnp.where(inside, t, 0))
        return a / jnp.where(inside, positive, b)

    @staticmethod
    def _reach(poles: Array) -> tuple[jax.Array, jax.Array]:
        """Return the points halfway from the data to the nearest real pole on either side."""
        beyond = jnp.stack([-poles.real, poles.real - 1])
        real = jnp.abs(poles.imag)[None] <= _NEARLY_REAL * beyond
        left, right = jnp.min(jnp.where(real, beyond, jnp.inf), axis=1, initial=jnp.inf)
        return -left / 2, 1 + right / 2


def spectral_factor(angles: Array, radius: Array) -> jax.Array:
    """Return the coefficients of ``h(ρz)``."""

    def step(pair: tuple[Array, Array], reflection: Array) -> tuple[tuple[Array, Array], None]:
        return _reflect(pair[0], times_variable(pair[1]), reflection), None

    one = jnp.eye(1, len(angles) + 1, dtype=angles.dtype)[0]
    (factor, _), _ = native_scan(step, (one, one), jnp.sin(angles))
    return factor * radius ** jnp.arange(len(one), dtype=angles.dtype)


def _reflect(forward: Array, backward: Array, reflection: Array) -> tuple[Array, Array]:
    return forward + reflection * backward, backward + reflection * forward


def denominator(factor: Array, t: Array) -> jax.Array:
    """Return B on [−1, 1] as a sum of squares, which rounding cannot make negative."""
    real = factor @ chebyshev(t, len(factor) - 1)
    imaginary = factor @ chebyshev(t, len(factor) - 1, second_kind=True)
    return real**2 + (1 - t) * (1 + t) * imaginary**2 + epsilon(t) ** 2


def chebyshev_series(factor: Array) -> jax.Array:
    """Return B in the Chebyshev basis: the autocorrelation of h."""
    index = np.arange(len(factor))
    at_lag = np.abs(np.subtract.outer(index, index)) == index[:, None, None]
    return at_lag.astype(factor.dtype) @ factor @ factor


def angles_near(series: Array) -> jax.Array:
    """Return the angles of a B close in size to a Chebyshev series, which may have zeros.

    Levinson's recursion finds the h whose ``1 / |h|²`` has the same first moments as the
    reciprocal of the series. Its reflection coefficients are correlations, so they lie in [−1, 1].
    """
    index = np.arange(len(series))
    nodes = np.pi * (np.arange(_LEVINSON_NODES) + 0.5) / _LEVINSON_NODES
    table = np.cos(np.outer(index, nodes)).astype(series.dtype)
    sizes = jnp.abs(series @ table)
    moments = table @ (1 / jnp.hypot(sizes / jnp.max(sizes), 1e-4))
    toeplitz = moments[np.abs(np.subtract.outer(index, index))]

    def step(pair: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        forward, backward = pair[0], times_variable(pair[1])
        reflection = -(forward @ toeplitz @ backward) / (backward @ toeplitz @ backward)
        reflection = jnp.clip(reflection, -0.999, 0.999)
        return _reflect(forward, backward, reflection), jnp.arcsin(reflection)

    one = jnp.eye(1, len(series), dtype=series.dtype)[0]
    return lax.scan(step, (one, one), length=len(series) - 1)[1]
