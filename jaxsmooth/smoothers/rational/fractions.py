"""Partial fractions with no real pole."""

import jax
import jax.numpy as jnp

from jaxsmooth.core.curve import Shape
from jaxsmooth.core.frame import Frame
from jaxsmooth.runtime.arrays import Array, record
from jaxsmooth.runtime.loops import in_blocks


@record
class PartialFractions(Shape):
    """``line₀ + line₁u + Σₖ (oddₖ sₖ + evenₖ) / (1 + sₖ²)``, with ``sₖ = (u − centreₖ) / widthₖ``.

    The poles are ``centre ± i·width``, so none is real, whatever the parameters. Unused pairs have
    zero coefficients.
    """

    line: Array
    odd: Array
    even: Array
    centre: Array
    log_width: Array

    trainable = ("line", "odd", "even", "centre", "log_width")

    def __call__(self, u: Array) -> jax.Array:
        return in_blocks(self._values, u)

    def _values(self, u: Array) -> jax.Array:
        def add(total: Array, pair: tuple[Array, ...]) -> tuple[Array, None]:
            odd, even, centre, sharpness = pair
            s = (u - centre) * sharpness
            return total + (odd * s + even) / (1 + s * s), None

        # A sum along an axis would first write out every pair at every point.
        pairs = self.odd, self.even, self.centre, jnp.exp(-self.log_width)
        return jax.lax.scan(add, self.line[0] + self.line[1] * u, pairs, unroll=4)[0]

    def antiderivative(self, u: Array) -> jax.Array:
        s, width = standardised(u, self.centre, self.log_width), jnp.exp(self.log_width)
        pairs = (width * self.odd) @ jnp.log1p(s * s) / 2 + (width * self.even) @ jnp.arctan(s)
        return (self.line[0] + self.line[1] * u / 2) * u + pairs

    def poles_and_residues(self, frame: Frame) -> tuple[jax.Array, jax.Array]:
        """Return both in the caller's units, each followed by its conjugate."""
        width = frame.span * jnp.exp(self.log_width)
        poles = jax.lax.complex(frame.origin + (frame.start + frame.span * self.centre), width)
        size = frame.height * width / 2
        residues = jax.lax.complex(size * self.odd, -size * self.even)
        return _with_conjugates(poles), _with_conjugates(residues)


def _with_conjugates(values: Array) -> jax.Array:
    return jnp.stack([values, values.conj()], axis=1).ravel()


def standardised(u: Array, centre: Array, log_width: Array) -> jax.Array:
    """Return s, with a row for each pair."""
    return (u[None] - centre[:, None]) * jnp.exp(-log_width)[:, None]


def pair_terms(u: Array, centre: Array, log_width: Array) -> tuple[jax.Array, jax.Array]:
    """Return each pair's odd and even term: the real and imaginary parts of ``1 / (s − i)``."""
    s = standardised(u, centre, log_width)
    even = 1 / (1 + s * s)
    return s * even, even
