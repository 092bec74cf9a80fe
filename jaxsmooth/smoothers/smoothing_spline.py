"""The natural cubic smoothing spline."""

import dataclasses
import math

import jax
import jax.numpy as jnp

from jaxsmooth.core.criteria import CRITERIA
from jaxsmooth.core.driver import fit_curves
from jaxsmooth.core.inputs import read_data
from jaxsmooth.core.sample import Sample, distinct_values
from jaxsmooth.core.smoother import Estimate, Smoother
from jaxsmooth.core.spline import Spline, basis_at, clamped, through
from jaxsmooth.linalg import kalman
from jaxsmooth.runtime.arrays import Array, ArrayLike, ratio, record
from jaxsmooth.runtime.derivatives import derivative
from jaxsmooth.runtime.options import check_choice
from jaxsmooth.runtime.status import Status, earliest, first_status
from jaxsmooth.smoothers import roughness
from jaxsmooth.smoothers.bases import natural_basis
from jaxsmooth.smoothers.knots import Knots, read_knots
from jaxsmooth.smoothers.low_rank import diagonalise
from jaxsmooth.smoothers.roughness import Choice, Penalized, SplineFit


def smoothing_spline(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    lam: ArrayLike | None = None,
    df: ArrayLike | None = None,
    spar: ArrayLike | None = None,
    knots: int | ArrayLike | None = None,
    criterion: str = "reml",
    freeze_choice: bool = False,
) -> SplineFit:
    """Fit the natural cubic spline that minimises ``Σ wᵢ(yᵢ − f(xᵢ))² + λ ∫ f''²``.

    Parameters
    ----------
    x : (n,) or (..., n)
        Numbers or dates, in any order, shared by the batch or one row for each curve.
    y : (..., n)
        One curve in each row, or in each column of a data frame. NaN marks a missing row.
    weights : (n,) or (..., n), optional
        Relative precisions: the variance of yᵢ is σ²/wᵢ.
    lam, df, spar : float or (...), optional
        At most one of: λ, as in SciPy; the trace of the hat matrix; or R's `spar`.
    knots : int or (k,), optional
        A number of interior knots, at quantiles of the distinct x, or positions that include both
        ends. By default there is a knot at every distinct x.
    criterion : {"reml", "gcv", "loocv", "aicc"}
        What chooses λ when nothing else sets it.
    freeze_choice : bool
        Whether gradients treat an automatic λ as a constant.

    Returns
    -------
    SplineFit
        It continues along its tangents outside the data.
    """
    rule, positions = (None, {}) if knots is None else read_knots(knots, even=False)
    smoother = SmoothingSpline(
        knots=rule,
        criterion=check_choice("criterion", criterion, CRITERIA),
        freeze_choice=bool(freeze_choice),
    )
    settings = roughness.smoothing_settings(lam=lam, df=df, spar=spar) | positions
    return fit_curves(SplineFit, smoother, read_data(x, y, weights), settings)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SmoothingSpline(Smoother):
    knots: Knots | None
    criterion: str

    name = "smoothing_spline"

    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        problem: Penalized
        if self.knots is None:
            problem, breaks, status = _all_knots(sample), distinct_values(sample), jnp.int32(0)
        else:
            placed, status = self.knots.place(sample, settings)
            problem = diagonalise(sample, natural_basis(placed, 3), 3, placed.count)
            breaks = placed.at
        log_unit = roughness.log_lam_unit(sample, 3)
        if "spar" in settings:
            choice = _from_spar(problem, breaks, settings["spar"])
        else:
            choice = roughness.choose(
                problem, settings, self.criterion, log_unit, self.freeze_choice
            )
        choice = choice._replace(status=earliest(status, choice.status))
        return roughness.conclude(problem, choice, settings, log_unit)


@record
class AllKnots(Penalized):
    """The exact spline, by a filter along the rows."""

    sample: Sample
    rows: kalman.Rows
    null_dimension: Array
    rank: Array
    n_knots: Array

    def likelihood(self, log_lam: Array) -> tuple[Array, Array]:
        misfit, log_det = kalman.likelihood(self.rows, jnp.exp(-log_lam))
        return misfit, log_det - kalman.log_det_of_line(self.sample.u, self.sample.w)

    def spline(self, log_lam: Array) -> Spline:
        _, swept = kalman.sweep(self.rows, jnp.exp(-log_lam))
        return through(self.sample.u, *kalman.states(*swept, jnp.exp(-log_lam))[:3])

    def residuals_and_leverages(self, log_lam: Array) -> tuple[Array, Array]:
        _, swept = kalman.sweep(self.rows, jnp.exp(-log_lam))
        fitted = kalman.states(*swept, jnp.exp(-log_lam)).value
        return self.sample.y - fitted, self.sample.w * kalman.covariances(*swept).value

    def bounds(self) -> tuple[Array, Array]:
        return kalman.log_lam_bounds(self.sample.gaps, self.sample.is_new, self.sample.w)


def _all_knots(sample: Sample) -> AllKnots:
    rows = kalman.rows_at(sample.u, sample.w, sample.y)
    return AllKnots(
        sample, rows, jnp.full_like(sample.count, 2), sample.distinct, sample.distinct - 2
    )


def _from_spar(problem: Penalized, breaks: Array, spar: Array) -> Choice:
    """R's ``λ = r · 256^(3 spar − 1)``.

    r compares the diagonals of B'WB and of the penalty, without the first two and the last three
    B-splines.
    """
    sample, knots = problem.sample, clamped(breaks, 3)
    size = len(knots) - 4
    columns, values = basis_at(knots, 3, sample.u)
    data = jnp.zeros(size, values.dtype).at[columns].add(sample.w[None] * values**2)
    index = jnp.arange(size, dtype=values.dtype)
    counted = (index >= 2) & (index <= jnp.maximum(problem.n_knots, 2))
    data, penalty = (jnp.sum(jnp.where(counted, a, 0)) for a in (data, _penalty_diagonal(knots)))
    valid = jnp.isfinite(spar)
    log_lam = jnp.log(ratio(data, penalty, 1.0)) + math.log(256) * (
        3 * jnp.where(valid, spar, 0) - 1
    )
    return Choice(log_lam, first_status([(~valid, Status.BAD_SPAR)]))


def _penalty_diagonal(knots: Array) -> jax.Array:
    """Return ``∫ Bⱼ''²`` for cubic B-splines, by the two-point Gauss rule on each interval."""
    left, gaps = knots[3:-4], jnp.diff(knots[3:-3])
    points = jnp.concatenate([left + gaps * (1 + side / 3**0.5) / 2 for side in (-1, 1)])
    columns, _ = basis_at(knots, 3, points)
    curvature = derivative(lambda at: basis_at(knots, 3, at)[1], 2)(points)
    pieces = jnp.tile(gaps, 2)[None] / 2 * curvature**2
    return jnp.zeros(len(knots) - 4, knots.dtype).at[columns].add(pieces)
