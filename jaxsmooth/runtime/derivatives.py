"""Derivatives of answers that a search found, and of functions of one variable."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.tree_util import Partial

T = TypeVar("T")


@jax.custom_jvp
def implicit(point: jax.Array, condition: Partial, solve: Partial) -> jax.Array:
    """Return `point`, with the derivative that keeps ``condition(point)`` at zero.

    ``solve(point, v)`` applies the inverse of the condition's Jacobian to `v`. Both functions
    carry their data as pytree leaves. Neither runs unless a derivative is taken, and derivatives
    of every order are exact.
    """
    return point


def _implicit_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    _, condition, solve = primals
    point = implicit(*primals)
    return point, -solve(point, _change(condition, tangents[1], point))


implicit.defjvp(_implicit_jvp, symbolic_zeros=True)


@jax.custom_jvp
def as_if_from(result: T, recompute: Partial) -> T:
    """Return `result`, with the derivative of ``recompute(result)`` in that function's data.

    `recompute` must give `result` back. It runs only when a derivative is taken.
    """
    return result


def _as_if_from_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    result, recompute = primals
    return as_if_from(*primals), _change(recompute, tangents[1], result)


as_if_from.defjvp(_as_if_from_jvp, symbolic_zeros=True)


def _change(function: Partial, tangent: Partial, argument: Any) -> Any:
    """Return how ``function(argument)`` changes with the function's data.

    Only the data that really move are differentiated: y alone is much cheaper than y, x and w.
    """
    leaves, structure = jax.tree.flatten(function)
    moving = {
        index: leaf
        for index, leaf in enumerate(jax.tree.leaves(tangent))
        if not isinstance(leaf, SymbolicZero)
    }

    def at(moved: dict[int, jax.Array]) -> Any:
        merged = [moved.get(index, leaf) for index, leaf in enumerate(leaves)]
        return jax.tree.unflatten(structure, merged)(argument)

    return jax.jvp(at, ({index: leaves[index] for index in moving},), (moving,))[1]


def frozen_if(freeze: bool, choice: T) -> T:
    """Hide `choice` from gradients if `freeze`."""
    return jax.lax.stop_gradient(choice) if freeze else choice


def with_slope(function: Callable[[jax.Array], Any], at: jax.Array) -> tuple[Any, Any]:
    """Return the values and the slopes of a function that acts on each entry of `at` alone."""
    return jax.jvp(function, (at,), (jnp.ones_like(at),))


def derivative(function: Callable[[jax.Array], Any], order: int = 1) -> Callable[[jax.Array], Any]:
    """Differentiate, `order` times, a function that acts on each entry of its argument alone."""
    if order == 0:
        return function
    return derivative(lambda at: with_slope(function, at)[1], order - 1)
