"""Polynomials: the Chebyshev basis, changes of basis, and roots. Coefficients ascend."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.runtime.derivatives import implicit, with_slope
from jaxsmooth.runtime.loops import native_scan

_ABERTH_STEPS = 40


def chebyshev(t: Array, degree: int, *, second_kind: bool = False) -> jax.Array:
    """Return ``T₀(t) … T_degree(t)`` along a new first axis, or ``U₋₁(t) … U_{degree−1}(t)``."""
    one = jnp.ones_like(t)
    first_two = (jnp.zeros_like(t), one) if second_kind else (one, t)
    return _recur(lambda values: t * values, first_two, degree)


def chebyshev_in_powers(slope: Array, intercept: Array, degree: int) -> jax.Array:
    """Return the matrix whose row k holds ``Tₖ(slope·x + intercept)`` in powers of x."""

    def times_t(coefficients: Array) -> Array:
        return intercept * coefficients + slope * times_variable(coefficients)

    one = jnp.eye(1, degree + 1, dtype=slope.dtype)[0]
    return _recur(times_t, (one, times_t(one)), degree)


def _recur(times_t: Callable[[Array], Array], first_two: tuple[Array, Array], degree: int) -> Array:
    def step(pair: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        return (pair[1], 2 * times_t(pair[1]) - pair[0]), pair[0]

    return lax.scan(step, first_two, length=degree + 1)[1]


def powers_in_chebyshev(centre: Array, radius: Array, degree: int) -> jax.Array:
    """Return the matrix whose row k holds ``(centre + radius·t)ᵏ`` in the basis ``Tⱼ(t)``."""
    times_t = (np.eye(degree + 1, k=1) + np.eye(degree + 1, k=-1)) / 2
    times_t[0] *= 2

    def step(row: Array, _: None) -> tuple[Array, Array]:
        return centre * row + radius * (row @ times_t.astype(row.dtype)), row

    return lax.scan(step, jnp.eye(1, degree + 1, dtype=centre.dtype)[0], length=degree + 1)[1]


def times_variable(coefficients: Array) -> jax.Array:
    """Multiply by the variable a polynomial whose last coefficient is zero."""
    return jnp.pad(coefficients, (1, 0))[:-1]


def horner(coefficients: Array, at: Array) -> jax.Array:
    """Evaluate ``Σ coefficientsₖ atᵏ`` at real or complex points."""
    total = jnp.zeros_like(at)
    for coefficient in coefficients.astype(at.dtype)[::-1]:
        total = total * at + coefficient
    return total


def roots(coefficients: Array) -> jax.Array:
    """Return the d complex roots of a real polynomial with d + 1 coefficients, in no set order.

    A fixed number of Aberth steps batches on any device and has derivatives of every order, which
    `jnp.roots` does not. A leading coefficient of zero gives roots of enormous size.
    """
    if len(coefficients) == 1:
        return lax.complex(coefficients[:0], coefficients[:0])
    largest = lax.stop_gradient(jnp.max(jnp.abs(coefficients)))
    coefficients = ratio(coefficients, largest)
    held = lax.stop_gradient(coefficients)
    found, _ = native_scan(
        lambda z, _: (_aberth_step(held, z), None), _first_guesses(held), length=_ABERTH_STEPS
    )
    return implicit(found, Partial(_balanced, coefficients), Partial(_over_slope, coefficients))


def _first_guesses(coefficients: Array) -> jax.Array:
    """Spread points on the circles that the Newton polygon gives (Bini, 1996)."""
    degree, dtype = len(coefficients) - 1, coefficients.dtype
    heights = jnp.log(jnp.maximum(jnp.abs(coefficients), epsilon(coefficients) ** 2))
    index = np.arange(degree + 1)
    runs = np.maximum(index[None] - index[:, None], 1).astype(dtype)
    chords = (heights[None] - heights[:, None]) / runs
    # The upper hull's slope from k to k + 1 is the least over i ≤ k of the most over j > k.
    steepest = lax.cummax(chords, axis=1, reverse=True)[:-1, 1:]
    radii = jnp.exp(-jnp.min(steepest, axis=0, where=np.tri(degree, dtype=bool).T, initial=np.inf))
    angles = (0.7 + np.pi * (3 - 5**0.5) * np.arange(degree)).astype(dtype)
    return lax.complex(radii * np.cos(angles), radii * np.sin(angles))


def _balanced(coefficients: Array, z: Array) -> jax.Array:
    """Return p(z) in the unit disc and p(z) / zᵈ outside it, so that nothing overflows."""
    outside = jnp.abs(z) > 1
    inner = horner(coefficients, jnp.where(outside, 0, z))
    return jnp.where(outside, horner(coefficients[::-1], 1 / jnp.where(outside, z, 1)), inner)


def _aberth_step(coefficients: Array, z: Array) -> jax.Array:
    value, slope = with_slope(Partial(_balanced, coefficients), z)
    repulsion = jnp.sum(reciprocal(z[:, None] - z[None]), axis=1)
    unbalancing = jnp.where(jnp.abs(z) > 1, len(z) * reciprocal(z), 0)
    return z - value * reciprocal(slope + value * (unbalancing - repulsion))


def _over_slope(coefficients: Array, z: Array, shift: Array) -> jax.Array:
    return shift * reciprocal(with_slope(Partial(_balanced, coefficients), z)[1])


def reciprocal(z: Array) -> jax.Array:
    """Return 1 / z, or 0 where its square would overflow."""
    usable = jnp.abs(z) > float(jnp.finfo(z.dtype).tiny) ** 0.5
    return jnp.where(usable, 1 / jnp.where(usable, z, 1), 0)
