"""The search for poles: add the most useful pair, move them all, and repeat while that pays."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core import newton
from jaxsmooth.runtime.arrays import Array, epsilon
from jaxsmooth.smoothers.rational.dictionary import Dictionary, dictionary_for, most_useful
from jaxsmooth.smoothers.rational.objective import LinearFit, Problem, expand

KEPT = 3
_MAX_STEPS = 60
_UNEXPLAINED = 1.3  # a mean squared residual, over the pilot's noise, that calls for more pairs
_PAIR_PRICE = 1.0
_PATIENCE = 4.0  # the search goes on while the score is this close to the best


class Candidate(NamedTuple):
    """Poles (2, K), of which the first `pairs` are in use, and how well they fit."""

    poles: Array
    pairs: Array
    coefficients: Array
    score: Array
    rss: Array


class Search(NamedTuple):
    """The best few candidates, in no order, and the next round's `pairs`: `poles` and `newest`."""

    kept: Candidate
    poles: Array
    newest: Array
    pairs: Array
    growing: Array


def candidate(problem: Problem, poles: Array, pairs: Array, fit: LinearFit) -> Candidate:
    """Score the fit at some poles."""
    return Candidate(poles, pairs, fit.coefficients, _score(problem, fit, pairs), fit.rss)


def _score(problem: Problem, fit: LinearFit, pairs: Array) -> jax.Array:
    """Return −2 log evidence, exact in the coefficients and at the best poles.

    The noise level is integrated out, with the pilot's estimate counting as much as the residuals.
    """
    misfit = 2 * problem.rows * jnp.log1p(fit.rss / problem.rows)
    occam = jnp.sum(jnp.log(jnp.diagonal(fit.lower)[2:] ** 2 / problem.ridge))
    return misfit + fit.cost - fit.rss + occam + _PAIR_PRICE * pairs.astype(occam.dtype)


def search(problem: Problem, most_pairs: Array, capacities: Sequence[int]) -> Search:
    """Grow from a line to at most `most_pairs` pairs.

    A step costs the square of the capacity, so the search moves to the next capacity only when it
    outgrows the last. If it outgrows them all, it ends still `growing`.
    """
    dictionary, dtype, zero = dictionary_for(problem), problem.u.dtype, jnp.int32(0)
    worst = jnp.array(np.inf, dtype)
    blank = Candidate(jnp.zeros((2, 0), dtype), zero, jnp.zeros(2, dtype), worst, worst)
    kept = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (KEPT, *leaf.shape)), blank)
    state = Search(kept, blank.poles, jnp.zeros(2, dtype), zero, jnp.array(True))
    for capacity in capacities:
        state = lax.while_loop(
            lambda now: now.growing & (now.pairs <= now.poles.shape[1]),
            functools.partial(_round, problem, dictionary, most_pairs),
            state._replace(
                kept=jax.vmap(functools.partial(resized, capacity=capacity))(state.kept),
                poles=_resized(state.poles, capacity),
            ),
        )
    return state


def _round(problem: Problem, dictionary: Dictionary, most_pairs: Array, now: Search) -> Search:
    """Settle the poles with one more pair, keep them if they are good, and choose the next."""
    places, scores = np.arange(now.poles.shape[1], dtype=np.int32), now.kept.score
    poles, at = newton.minimize(
        functools.partial(expand, problem, used=places < now.pairs),
        jnp.where((places == now.pairs - 1)[None], now.newest[:, None], now.poles),
        tolerance=epsilon(scores) ** 0.5,
        max_steps=_MAX_STEPS,
    )
    fit = at.extras
    new = candidate(problem, poles, now.pairs, fit)
    replaced = (jnp.arange(KEPT) == jnp.argmax(scores)) & (new.score < scores)
    kept = jax.vmap(lambda old, out: jax.tree.map(functools.partial(jnp.where, out), new, old))
    # On many equal waves no single pair gains much, but the residuals stay above the noise.
    promising = (new.score < jnp.min(scores) + _PATIENCE) | (fit.rss > _UNEXPLAINED * problem.rows)
    return Search(
        kept=kept(now.kept, replaced),
        poles=poles,
        newest=most_useful(problem, dictionary, fit),
        pairs=now.pairs + 1,
        growing=promising & (now.pairs < most_pairs),
    )


def resized(candidate: Candidate, capacity: int) -> Candidate:
    """Add or drop unused places."""
    line, pairs = jnp.split(candidate.coefficients, [2])
    pairs = _resized(pairs.reshape(2, len(pairs) // 2), capacity)
    return candidate._replace(
        poles=_resized(candidate.poles, capacity), coefficients=jnp.append(line, pairs)
    )


def _resized(array: Array, capacity: int) -> jax.Array:
    widths = [(0, 0, 0), (0, capacity - array.shape[1], 0)]
    return lax.pad(array, np.zeros((), array.dtype), widths)
