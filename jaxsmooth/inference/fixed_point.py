"""Solving ``z = T(z)`` with an optax optimiser, and differentiating the answer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.runtime.derivatives import implicit

# An error of this share of the scale no longer matters. The iteration goes on while it gains.
_TOLERANCE = 0.03
_PATIENCE = 8
_SHORTEST_STEP, _LONGEST_STEP = 0.02, 2.0


class Gap(NamedTuple):
    """``z − T(z)``, the scale that makes it free of units, and its size on that scale."""

    value: Array
    scale: Array
    error: Array


class _Progress(NamedTuple):
    point: Array
    optimizer_state: Any
    best: Array
    least_error: Array
    stalled: Array
    steps: Array


def fixed_point(gap_at: Partial, start: Array, optimizer: Any) -> tuple[jax.Array, jax.Array]:
    """Return the point where `gap_at` vanishes, and whether the iteration got there.

    `optimizer` takes the scaled gap for its gradient. None stands for `_SecantSteps`.
    """
    progress = _iterate(*lax.stop_gradient((gap_at, start)), optimizer)
    condition = Partial(_condition, gap_at)
    point = implicit(progress.best, condition, Partial(_solve_linearised, condition))
    return point, progress.least_error < _TOLERANCE


def _iterate(gap_at: Partial, start: Array, optimizer: Any) -> _Progress:
    optimizer = _SecantSteps() if optimizer is None else _Optax(optimizer)

    def unfinished(now: _Progress) -> Array:
        # A smoother with a discrete choice may have no exact fixed point, and only circle one.
        settled = (now.least_error < _TOLERANCE) & (now.stalled >= _PATIENCE)
        exact = now.least_error < epsilon(start) ** 0.5
        return ~exact & ~settled & (now.steps < optimizer.max_steps)

    def step(now: _Progress) -> _Progress:
        gap = gap_at(now.point)
        moved = (now.point - start) / gap.scale
        update, state = optimizer.update(gap.value / gap.scale, now.optimizer_state, moved)
        better = gap.error < now.least_error
        return _Progress(
            point=now.point + gap.scale * update,
            optimizer_state=state,
            best=jnp.where(better, now.point, now.best),
            least_error=jnp.where(better, gap.error, now.least_error),
            stalled=jnp.where(better, 0, now.stalled + 1),
            steps=now.steps + 1,
        )

    zero, unknown = jnp.int32(0), jnp.asarray(jnp.inf, start.dtype)
    first = _Progress(start, optimizer.init(jnp.zeros_like(start)), start, unknown, zero, zero)
    return lax.while_loop(unfinished, step, first)


class _SecantSteps:
    """Steps along the gap, with the length of Barzilai and Borwein (1988)."""

    max_steps = 300

    def init(self, point: Array) -> tuple[Array, Array]:
        return jnp.zeros_like(point), jnp.zeros_like(point)

    def update(self, gap: Array, state: tuple[Array, Array], _: Array) -> tuple[Array, Any]:
        last_gap, last_step = state
        change = gap - last_gap
        length = ratio(last_step @ change, change @ change)
        step = -gap * jnp.where(length > 0, jnp.clip(length, _SHORTEST_STEP, _LONGEST_STEP), 1)
        return step, (gap, step)


class _Optax:
    """Gives optimisers with a line search the distance to T(z) as their objective."""

    max_steps = 2000

    def __init__(self, optimizer: Any) -> None:
        import optax

        self.optimizer = optax.with_extra_args_support(optimizer)

    def init(self, point: Array) -> Any:
        return self.optimizer.init(point)

    def update(self, gap: Array, state: Any, point: Array) -> tuple[Array, Any]:
        def distance(trial: Array) -> Array:
            return jnp.sum((trial - point + gap) ** 2) / 2

        return self.optimizer.update(
            gap, state, point, value=distance(point), grad=gap, value_fn=distance
        )


def _condition(gap_at: Partial, point: Array) -> Array:
    return gap_at(point).value


def _solve_linearised(condition: Partial, point: Array, shift: Array) -> Array:
    def solve(product: Callable[[Array], Array], rhs: Array) -> Array:
        tolerance = epsilon(rhs) ** 0.6
        return jax.scipy.sparse.linalg.bicgstab(product, rhs, tol=tolerance, maxiter=100)[0]

    # Reverse mode transposes this function, which JAX cannot do to `bicgstab` itself.
    return lax.custom_linear_solve(jax.linearize(condition, point)[1], shift, solve, solve)
