"""Damped Newton minimisation of a smooth function of a few parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.linalg.dense import cholesky, solve_cholesky
from jaxsmooth.runtime.arrays import Array, epsilon


class Expansion(NamedTuple):
    """An objective near a point. `extras` is whatever else the caller wants back from there."""

    value: Array
    gradient: Array
    hessian: Array
    gauss_newton: Array  # a positive semidefinite stand-in, for where the Hessian is indefinite
    units: Array = 1.0  # what a step of 1 in each of the flattened parameters stands for
    extras: Any = None


class _State(NamedTuple):
    point: Array
    expansion: Expansion
    step: Array
    damping: Array
    iteration: Array
    decrement: Array


def minimize(
    expand: Callable[[Array], Expansion], start: Array, *, tolerance: Array, max_steps: int
) -> tuple[jax.Array, Expansion]:
    """Descend until a step promises less than `tolerance`. Return the point and its expansion.

    A step of 1 in the expansion's units should be a long one. The search has no derivative:
    call it on data under `stop_gradient`, and give its answer one with `derivatives.implicit`.
    """

    def advance(state: _State) -> _State:
        trial = state.point + state.expansion.units * state.step.reshape(start.shape)
        found, old = expand(trial), state.expansion
        # Near the minimum the gain is below rounding, and the gradient is the better judge.
        better = found.value <= old.value + 64 * epsilon(trial) * jnp.abs(old.value)
        point, kept = jax.tree.map(
            lambda a, b: jnp.where(better, a, b), (trial, found), (state.point, old)
        )
        damping = jnp.where(better, state.damping / 6, jnp.maximum(8 * state.damping, 1e-2))
        step = _step(kept, damping)
        return _State(point, kept, step, damping, state.iteration + 1, -kept.gradient @ step)

    def unfinished(state: _State) -> Array:
        return (state.iteration <= max_steps) & ~(state.decrement <= tolerance)

    # The first trial is the start itself, so that `expand` is compiled once.
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(expand, start))
    infinity = jnp.full_like(blank.value, jnp.inf)
    damping = jnp.full_like(infinity, 0.06)
    first = _State(
        start, blank._replace(value=infinity), blank.gradient, damping, jnp.int32(0), infinity
    )
    last = lax.while_loop(unfinished, advance, first)
    return last.point, last.expansion


def _step(at: Expansion, damping: Array) -> jax.Array:
    """Return the damped Newton step, cut to length 1 in each parameter."""
    sizes = jnp.diagonal(at.gauss_newton)
    ridge = jnp.diag(damping * sizes + epsilon(sizes) * (jnp.max(sizes) + 1))
    newton = cholesky(at.hessian + ridge)
    factor = jnp.where(
        jnp.isnan(newton[0, 0] + newton[-1, -1]), cholesky(at.gauss_newton + ridge), newton
    )
    step = -solve_cholesky(factor, at.gradient)
    return step / jnp.maximum(jnp.max(jnp.abs(step)), 1)
