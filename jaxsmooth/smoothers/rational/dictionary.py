"""Where to put the next pole: the best of a fixed set at several scales."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.linalg.dense import solve_lower
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.smoothers.rational.fractions import pair_terms
from jaxsmooth.smoothers.rational.objective import LinearFit, Problem
from jaxsmooth.smoothers.rational.prior import log_floor_at

_LEVELS = 6


class Dictionary(NamedTuple):
    """Poles (2, size), their weighted odd and then even terms, and their `_products`."""

    poles: Array
    terms: Array
    gram: Array


def dictionary_for(problem: Problem) -> Dictionary:
    """Space the poles of each scale by rank, so that they follow the density of x."""
    sizes = 2 ** np.arange(1, _LEVELS + 1)
    level = np.concatenate([np.linspace(0, 1, size + 1) for size in sizes])
    step = np.repeat(1 / sizes, sizes + 1)
    shares = np.clip([level - step, level, level + step], 0, 1).astype(problem.u.dtype)
    left, centre, right = problem.u[(shares * (problem.rows - 1) + 0.499).astype(jnp.int32)]
    spacing = (right - left) * (step / (shares[2] - shares[0])).astype(problem.u.dtype)
    floor = log_floor_at(problem.floors, centre)[0]
    poles = jnp.stack([centre, jnp.maximum(jnp.log(0.8 * spacing), floor + 0.2)])
    odd, even = pair_terms(problem.u, *poles)
    terms = jnp.concatenate([odd, even]) * problem.w[None]
    return Dictionary(poles, terms, _products(odd, even) @ problem.w)


def most_useful(problem: Problem, dictionary: Dictionary, fit: LinearFit) -> jax.Array:
    """Return the pole that would lower the cost most, with the others held still."""
    whiten = solve_lower(fit.lower, np.eye(len(fit.lower), dtype=fit.lower.dtype))
    overlaps = dictionary.terms @ jnp.vstack([fit.residuals, whiten @ fit.terms]).T
    odd, even = jnp.split(overlaps, 2)
    oo, oe, ee = dictionary.gram - jnp.sum(_products(odd[:, 1:], even[:, 1:]), axis=2)
    ridge = problem.ridge + 64 * epsilon(oo) * (dictionary.gram[0] + dictionary.gram[2])
    oo, ee, o, e = oo + ridge, ee + ridge, odd[:, 0], even[:, 0]
    gain = (ee * o * o - 2 * oe * o * e + oo * e * e) / (oo * ee - oe * oe)
    return dictionary.poles[:, jnp.argmax(jnp.where(gain > 0, gain, 0))]


def _products(odd: Array, even: Array) -> jax.Array:
    return jnp.stack([odd * odd, odd * even, even * even])
