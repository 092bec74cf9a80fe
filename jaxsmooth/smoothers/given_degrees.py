"""Rational least squares with given degrees, started from TTLS.

The numerator is linear, so it is solved for exactly and Newton's method moves only the
denominator (variable projection; Golub and Pereyra, 1973).
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.core import newton
from jaxsmooth.core.curve import Curve
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.sample import Sample, condense
from jaxsmooth.core.smoother import Estimate, Smoother
from jaxsmooth.linalg.dense import cholesky, gram_factor, solve_cholesky, solve_lower
from jaxsmooth.linalg.polynomials import chebyshev, chebyshev_in_powers, reciprocal
from jaxsmooth.linalg.spectrum import decompose, magnitude
from jaxsmooth.linalg.truncation import ttls_path
from jaxsmooth.runtime.arrays import Array, cast, epsilon, record, working_dtype
from jaxsmooth.runtime.batching import Operand, map_batch
from jaxsmooth.runtime.derivatives import frozen_if, implicit, with_slope
from jaxsmooth.runtime.status import Status, blank_unless, first_status
from jaxsmooth.smoothers.pole_free import (
    PoleFree,
    angles_near,
    chebyshev_series,
    denominator,
    spectral_factor,
)

MAX_DEGREE = 20
_TTLS_STARTS = 4
_MAX_STEPS = 200
_SEARCH_ROWS = 1024  # a longer curve compares its starts on averaged rows
_LANES = 16


@record
class GivenDegreesFit(Fit):
    """A `Fit` by `pade` with degrees (p, q). Everything below is in the caller's units."""

    @property
    def numerator(self) -> Array:
        """The coefficients of ascending powers of x, (..., p + 1)."""
        return self._of_curve(_in_powers)[0]

    @property
    def denominator(self) -> Array:
        """The coefficients of ascending powers of x, the first being 1, (..., q + 1)."""
        return self._of_curve(_in_powers)[1]

    @property
    def poles(self) -> Array:
        """The complex zeros of the denominator, (..., q). None is in the range of the data."""
        return self._of_curve(_poles_and_residues)[0]

    @property
    def residues(self) -> Array:
        """The coefficient of ``1 / (x − pole)`` at each pole, (..., q)."""
        return self._of_curve(_poles_and_residues)[1]

    def _of_curve(self, program: Callable[[Curve], tuple[Array, Array]]) -> tuple[Array, Array]:
        dtype = working_dtype(self.curve.frame.span, self.curve)
        curves = Operand(cast(self.curve, dtype), self.shape)
        return map_batch(program, [curves], lanes=_LANES, dtype=dtype)


@dataclasses.dataclass(frozen=True, kw_only=True)
class GivenDegrees(Smoother):
    degrees: tuple[int, int]

    name = "pade"
    cells = 0  # each curve takes its own number of steps

    @property
    def centres_y(self) -> bool:
        return self.degrees[0] >= self.degrees[1]

    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        # Poles stay about a quarter of a point spacing from the middle of the data.
        radius = 1 - jnp.maximum(0.5 / sample.count, epsilon(sample.u) ** 0.5)
        problem = _problem(sample, self.degrees[0], radius)
        angles, unfinished = jnp.zeros(0, radius.dtype), False
        if self.degrees[1]:
            angles, unfinished = _search(*lax.stop_gradient((sample, problem)), self.degrees)
            angles = implicit(angles, Partial(_slope, problem), Partial(_newton_step, problem))
            angles = frozen_if(self.freeze_choice, angles)
        form = PoleFree(_project(problem, angles).coefficients, angles, radius)
        edf = jnp.full_like(sample.count, sum(self.degrees) + 1)
        checks = [
            (sample.distinct < edf, Status.TOO_FEW_POINTS_FOR_DEGREES),
            (unfinished, Status.NOT_CONVERGED),
        ]
        return Estimate(form, edf, first_status(checks), {})


class _Problem(NamedTuple):
    """A sample on [−1, 1]. `y` and the numerator's `basis` carry the roots of the weights."""

    t: Array
    y: Array
    basis: Array
    radius: Array
    exact: Array  # the sum of squares of a fit that is exact to rounding


def _problem(sample: Sample, degree: int, radius: Array) -> _Problem:
    used, t = sample.w > 0, 2 * sample.u - 1
    root = jnp.where(used, jnp.sqrt(jnp.where(used, sample.w, 1)), 0)
    exact = lax.stop_gradient(jnp.sum(sample.w) * (8 * epsilon(t)) ** 2)
    return _Problem(t, root * sample.y, root[None] * chebyshev(t, degree), radius, exact)


class _Projection(NamedTuple):
    """The best numerator over one denominator. `span` has orthonormal rows."""

    coefficients: Array
    residuals: Array
    span: Array
    denominator: Array


def _project(problem: _Problem, angles: Array) -> _Projection:
    b = denominator(spectral_factor(angles, problem.radius), problem.t)
    design = problem.basis / b[None]
    # A ridge at rounding level keeps the factor invertible whatever the rows are.
    ridge = epsilon(b) * magnitude(design) * jnp.eye(len(design), dtype=b.dtype)
    lower = gram_factor(jnp.hstack([design, ridge]).T)
    span = solve_lower(lower, design)
    components = span @ problem.y
    components += span @ (problem.y - components @ span)
    coefficients = solve_lower(lower, components, transposed=True)
    return _Projection(coefficients, problem.y - coefficients @ design, span, b)


def _expand(problem: _Problem, angles: Array) -> newton.Expansion:
    """Expand ``½ log RSS``, leaving out of the Hessian a term that is zero at the minimum."""

    def series(at: Array) -> Array:
        return chebyshev_series(spectral_factor(at, problem.radius))

    _, residuals, span, b = _project(problem, angles)
    fitted, table = problem.y - residuals, chebyshev(problem.t, len(angles)) / b[None]
    log_slopes = jax.jacfwd(series)(angles).T @ table
    moved = log_slopes * fitted[None]  # how the residuals move while the numerator is held
    absorbed, turned = moved @ span.T, (log_slopes * residuals[None]) @ span.T
    moved -= absorbed @ span
    pull = table @ (residuals * fitted)
    curvature = jax.jacfwd(jax.jacfwd(lambda at: pull @ series(at)))(angles)
    curvature -= 2 * (log_slopes * (residuals * fitted)[None]) @ log_slopes.T
    curvature += absorbed @ turned.T + turned @ absorbed.T - turned @ turned.T
    outer, rss = moved @ moved.T, residuals @ residuals + problem.exact
    return newton.Expansion(
        value=jnp.log(rss) / 2,
        gradient=moved @ residuals / rss,
        hessian=(outer + curvature) / rss,
        gauss_newton=(outer + turned @ turned.T) / rss,
    )


def _starts(problem: _Problem, degree: int) -> jax.Array:
    """Return the angles of a polynomial, and of TTLS at the highest ranks that have a solution."""
    with_y = -problem.y[None] * chebyshev(problem.t, degree)[1:]
    path = ttls_path(decompose(jnp.vstack([problem.basis, with_y, problem.y]).T))
    ranks = jnp.argsort(path.status == 0, stable=True)[-_TTLS_STARTS:]
    series = jnp.pad(path.solutions[ranks, -degree:], ((0, 0), (1, 0)), constant_values=1)
    return jnp.pad(jax.vmap(angles_near)(series), ((1, 0), (0, 0)))


def _descend(problem: _Problem, start: Array) -> tuple[jax.Array, newton.Expansion]:
    def expand(angles: Array) -> newton.Expansion:
        at = _expand(problem, angles)
        # The slope of an exact fit is rounding error, which the search would follow for ever.
        inexact = jnp.exp(2 * at.value) > 2 * problem.exact
        return at._replace(gradient=jnp.where(inexact, at.gradient, 0))

    tolerance = 1e-17 if start.dtype == np.float64 else 1e-7
    return newton.minimize(expand, start, tolerance=tolerance, max_steps=_MAX_STEPS)


def _search(sample: Sample, problem: _Problem, degrees: tuple[int, int]) -> tuple[Array, Array]:
    """Return the best angles, and whether a step from there still promises a gain."""
    coarse = _problem(condense(sample, _SEARCH_ROWS), degrees[0], problem.radius)
    found = lax.map(Partial(_descend, coarse), _starts(coarse, degrees[1]))
    angles, at = jax.tree.map(lambda leaf: leaf[jnp.argmin(found[1].value)], found)
    if len(coarse.t) < len(problem.t):
        angles, at = _descend(problem, angles)
    curvatures = jnp.diagonal(at.gauss_newton + jnp.abs(at.hessian))
    # Rounding in the residuals sets the least gain that can be seen.
    visible = 1e-6 + jnp.sqrt(problem.exact) * jnp.exp(-at.value)
    return angles, jnp.any(at.gradient**2 > visible * (curvatures + 1))


def _slope(problem: _Problem, angles: Array) -> jax.Array:
    """Return the gradient of ½ RSS, whose zero defines the angles."""
    at = _expand(problem, angles)
    return at.gradient * jnp.exp(2 * at.value)


def _newton_step(problem: _Problem, angles: Array, slope: Array) -> jax.Array:
    at = _expand(problem, angles)
    hessian, stand_in = (each * jnp.exp(2 * at.value) for each in (at.hessian, at.gauss_newton))
    # Where the degrees are higher than the data need, some angles are not pinned down.
    floor = epsilon(slope) * magnitude(stand_in) + problem.exact / epsilon(slope) ** 0.5
    ridge = floor * jnp.eye(len(slope), dtype=slope.dtype)
    definite = cholesky(lax.stop_gradient(hessian + ridge))[-1, -1] > 0
    return solve_cholesky(cholesky(jnp.where(definite, hessian, stand_in) + ridge), slope)


def _in_powers(curve: Curve) -> tuple[Array, Array]:
    frame, form = curve.frame, curve.form
    assert isinstance(form, PoleFree)
    a, b = form.coefficients, chebyshev_series(spectral_factor(form.angles, form.radius))
    slope, size = 2 / frame.span, max(len(a), len(b))
    powers = chebyshev_in_powers(slope, -1 - slope * (frame.origin + frame.start), size - 1)
    top, bottom = a @ powers[: len(a)], b @ powers[: len(b)]
    top = frame.height * top + jnp.nan_to_num(frame.level) * bottom
    both = top[: len(a)] / bottom[0], (bottom[: len(b)] / bottom[0]).at[0].set(1)
    return blank_unless(~jnp.isnan(frame.level), both)


def _poles_and_residues(curve: Curve) -> tuple[Array, Array]:
    frame, form = curve.frame, curve.form
    assert isinstance(form, PoleFree)
    poles = form.poles()
    (a, _), (_, slope) = with_slope(lambda u: form.polynomials(2 * u - 1), poles)
    span, left, height = (
        each.astype(poles.dtype) for each in (frame.span, frame.origin + frame.start, frame.height)
    )
    both = left + span * poles, a * reciprocal(slope) * span * height
    return blank_unless(~jnp.isnan(frame.level), both)
