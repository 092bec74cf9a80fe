"""A running product. A logarithm in every step of a recurrence would be half of its cost."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.runtime.arrays import Array


class Product(NamedTuple):
    """``mantissa · 2^exponent``: a long product of positive numbers that cannot overflow."""

    mantissa: Array
    exponent: Array

    def times(self, factor: Array) -> "Product":
        """Multiply, and move the binary exponent out of the result."""
        value, info = self.mantissa * factor, jnp.finfo(factor.dtype)
        bias = info.maxexp - 1
        bits = lax.bitcast_convert_type(lax.stop_gradient(value), f"int{info.bits}")
        shift = (bits >> info.nmant) - bias
        scale = lax.bitcast_convert_type((bias - shift) << info.nmant, value.dtype)
        return Product(value * scale, self.exponent + shift.astype(value.dtype))

    def log(self) -> jax.Array:
        """Return the natural logarithm."""
        return jnp.log(self.mantissa) + math.log(2) * self.exponent
