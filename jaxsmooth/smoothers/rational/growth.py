"""The search for poles: add the most useful pair, move them all, and repeat while that pays."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core import newton
from jaxsmooth.linalg.dense import solve_lower
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.smoothers.rational.fractions import pair_terms
from jaxsmooth.smoothers.rational.objective import LinearFit, Problem, expand, least_width

MAX_PAIRS = 32
KEPT = 3
_CAPACITIES = (7, MAX_PAIRS)  # most curves end in the first, where a step is ten times cheaper
_LEVELS = 6
_MAX_STEPS = 40
_PAIR_PRICE = 4.0
_SIZE_PRICE = 2.0
_WIDTH_PRICE = 0.0
_PILOT_FREEDOM = 30.0
_PATIENCE = 6.0


class Candidates(NamedTuple):
    """The best few sets of poles, best first, with their numbers of pairs and their scores."""

    poles: Array
    pairs: Array
    scores: Array


class _Search(NamedTuple):
    poles: Array  # the next start
    pairs: Array
    kept: Candidates
    going: Array


class _Dictionary(NamedTuple):
    poles: Array
    terms: Array  # the odd terms and then the even ones, times the weights
    gram: Array  # (3, size): odd·odd, odd·even and even·even


def score(fit: LinearFit, pairs: Array, count: Array) -> jax.Array:
    """Return −2 log evidence, roughly. The pilot's noise level counts as a few more rows."""
    misfit = (count + _PILOT_FREEDOM) * jnp.log(fit.rss + _PILOT_FREEDOM)
    price = _PAIR_PRICE + _SIZE_PRICE * jnp.log(count)
    occam = _WIDTH_PRICE * 2 * jnp.sum(jnp.log(jnp.diagonal(fit.lower)))
    return misfit + fit.cost - fit.rss + price * pairs.astype(count.dtype) + occam


def in_use(pairs: Array, capacity: int) -> jax.Array:
    """Mark the first `pairs` of `capacity` places."""
    return jnp.arange(capacity, dtype=pairs.dtype) < pairs


def search(problem: Problem, count: Array, most_pairs: Array, capacity: int) -> Candidates:
    """Grow from a line to at most `most_pairs` pairs, which is at most `capacity`."""
    dictionary = _dictionary(problem, count)
    poles = jnp.zeros((2, capacity), count.dtype)
    none = jnp.zeros(KEPT, jnp.int32)
    kept = Candidates(jnp.stack([poles] * KEPT), none, jnp.full(KEPT, jnp.inf, count.dtype))
    state = _Search(poles, jnp.int32(0), kept, jnp.array(True))
    for size in sorted({min(size, capacity) for size in _CAPACITIES}):
        state = lax.while_loop(
            lambda state, size=size: state.going & (state.pairs <= jnp.minimum(most_pairs, size)),
            lambda state, size=size: _grow(problem, dictionary, count, state, size),
            state,
        )
    return state.kept


def _grow(
    problem: Problem, dictionary: _Dictionary, count: Array, state: _Search, size: int
) -> _Search:
    """Settle the current poles, record them, and add a pair for the next round."""
    settled, fit = _settle(problem, state.poles[:, :size], in_use(state.pairs, size))
    poles = state.poles.at[:, :size].set(settled)
    value = score(fit, state.pairs, count)
    value = jnp.where(jnp.isnan(value), jnp.inf, value)
    pool = jax.tree.map(
        lambda old, new: jnp.concatenate([old, new[None]]),
        state.kept,
        Candidates(poles, state.pairs, value),
    )
    best = lax.top_k(-pool.scores, KEPT)[1]
    kept = jax.tree.map(lambda leaf: leaf[best], pool)
    poles = poles.at[:, state.pairs].set(_most_useful(problem, dictionary, fit), mode="drop")
    return _Search(poles, state.pairs + 1, kept, value < kept.scores[0] + _PATIENCE)


def _settle(problem: Problem, start: Array, used: Array) -> tuple[jax.Array, LinearFit]:
    # A long step moves a pole by its own width.
    unit = jnp.stack([jnp.exp(start[1]), jnp.ones_like(start[1])]).ravel()
    square = unit[:, None] * unit[None]

    def scaled(move: Array) -> newton.Expansion:
        at = expand(problem, start + (unit * move).reshape(start.shape), used)
        return at._replace(
            gradient=at.gradient * unit,
            hessian=at.hessian * square,
            gauss_newton=at.gauss_newton * square,
        )

    tolerance = epsilon(start) ** 0.5
    move, at = newton.minimize(scaled, 0 * unit, tolerance=tolerance, max_steps=_MAX_STEPS)
    return start + (unit * move).reshape(start.shape), at.extras


def _dictionary(problem: Problem, count: Array) -> _Dictionary:
    """Return poles at several scales, spaced by rank so that they follow the density of x."""
    sizes = 2 ** np.arange(1, _LEVELS + 1)
    level = np.concatenate([np.linspace(0, 1, size + 1) for size in sizes])
    step = np.repeat(1 / sizes, sizes + 1)
    shares = np.clip([level - step, level, level + step], 0, 1).astype(count.dtype)
    left, centre, right = problem.u[(shares * (count - 1) + 0.499).astype(jnp.int32)]
    floor = jax.vmap(least_width, (None, 0))(problem, centre)
    spacing = (right - left) / (shares[2] - shares[0]) * step.astype(count.dtype)
    poles = jnp.stack([centre, jnp.log(jnp.maximum(0.8 * spacing, 1.2 * floor))])
    odd, even = pair_terms(problem.u, *poles)
    gram = jnp.stack([odd * odd, odd * even, even * even]) @ problem.w
    return _Dictionary(poles, jnp.concatenate([odd, even]) * problem.w[None], gram)


def _most_useful(problem: Problem, dictionary: _Dictionary, fit: LinearFit) -> jax.Array:
    """Return the pole that would lower the cost most, with the others held still."""
    odd, even = jnp.split(solve_lower(fit.lower, fit.terms @ dictionary.terms.T), 2, axis=1)
    shared = jnp.sum(jnp.stack([odd * odd, odd * even, even * even]), axis=1)
    oo, oe, ee = dictionary.gram - shared
    ridge = problem.ridge + 64 * epsilon(oo) * (dictionary.gram[0] + dictionary.gram[2])
    oo, ee = oo + ridge, ee + ridge
    o, e = jnp.split(dictionary.terms @ fit.residuals, 2)
    gain = (ee * o * o - 2 * oe * o * e + oo * e * e) / (oo * ee - oe * oe)
    return dictionary.poles[:, jnp.nanargmax(gain)]
