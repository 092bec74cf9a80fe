"""Setting λ in a penalised regression: given, through the degrees of freedom, or by a criterion."""

import abc
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from jaxsmooth.core import criteria
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.sample import Sample
from jaxsmooth.core.search import CriterionPath, minimize, path_in_units
from jaxsmooth.core.smoother import Estimate
from jaxsmooth.core.spline import Spline
from jaxsmooth.linalg.kalman import within_reach
from jaxsmooth.runtime.arrays import Array, ArrayLike, as_real, epsilon, record
from jaxsmooth.runtime.batching import Operand, operand
from jaxsmooth.runtime.derivatives import frozen_if, with_slope
from jaxsmooth.runtime.options import at_most_one
from jaxsmooth.runtime.status import Status, first_status


@record
class SplineFit(Fit):
    """A `Fit` of a smoothing spline or a penalized spline.

    Attributes
    ----------
    lam : (...)
        The multiplier of the penalty, in the caller's units.
    criterion_path : CriterionPath or None
        The criterion over the range of λ, if λ was chosen automatically.
    n_knots : (...)
        The number of interior knots.
    df_range : (..., 2)
        The degrees of freedom at infinite λ and at λ = 0.
    """

    lam: Array
    criterion_path: CriterionPath | None
    n_knots: Array
    df_range: Array

    @property
    def message(self) -> str:
        if self.status != Status.BAD_DF:
            return super().message
        low, high = self.df_range
        return f"df={self.settings['df']:g} is out of reach; these data allow {low} to {high}"

    def facts(self) -> dict[str, Array]:
        return super().facts() | {"lam": self.lam, "interior knots": self.n_knots}


class Penalized(abc.ABC):
    """A penalised regression of one sample, as a function of log λ on the unit scale."""

    sample: Sample
    null_dimension: Array  # of the functions that are not penalised
    rank: Array  # the degrees of freedom at λ = 0
    n_knots: Array

    @abc.abstractmethod
    def likelihood(self, log_lam: Array) -> tuple[Array, Array]:
        """Return the least ``RSS + λ·penalty``, and ``log|B'WB + λP| − log|λP|₊``."""

    @abc.abstractmethod
    def residuals_and_leverages(self, log_lam: Array) -> tuple[Array, Array]:
        """Return the residual and the hat matrix's diagonal entry of each row."""

    @abc.abstractmethod
    def spline(self, log_lam: Array) -> Spline:
        """Return the fitted function."""

    @abc.abstractmethod
    def bounds(self) -> tuple[Array, Array]:
        """Return the log λ of a fit that is all but the null space, and of one all but free."""

    def rss_and_edf(self, log_lam: Array) -> tuple[Array, Array]:
        """Both follow from the slopes of `likelihood`, which are λ·penalty and null − edf."""
        (misfit, _), (penalty, lost) = with_slope(self.likelihood, log_lam)
        return misfit - penalty, self.null_dimension - lost


class Choice(NamedTuple):
    """A log λ on the unit scale, and the scores along the way if a criterion chose it."""

    log_lam: Array
    status: Array
    path: tuple[Array, Array] | None = None


def smoothing_settings(**options: ArrayLike | None) -> dict[str, Operand]:
    """Read the one option, if any, that sets the smoothing. It may differ between curves."""
    given = at_most_one(**options)
    return {name: operand(as_real(name, value), 0) for name, value in given.items()}


def score(criterion: str, problem: Penalized, log_lam: Array) -> jax.Array:
    """Return any of `criteria.CRITERIA`."""
    if criterion != "reml":
        return criteria.score(criterion, problem, log_lam)
    return criteria.reml(*problem.likelihood(log_lam), problem.null_dimension, problem.sample)


def log_lam_unit(sample: Sample, power: int) -> jax.Array:
    """Return the logarithm of the caller's λ at unit λ, for a penalty in units of x^−power."""
    return power * jnp.log(sample.frame.span) + jnp.log(sample.weight_unit)


def choose(
    problem: Penalized, settings: dict[str, Array], criterion: str, log_unit: Array, freeze: bool
) -> Choice:
    """Find the log λ that `settings` ask for, or else the one that `criterion` prefers."""
    if "lam" in settings:
        return _given_lam(settings["lam"], log_unit)
    if "df" in settings:
        return _given_df(problem, settings["df"])
    searched = Partial(functools.partial(score, criterion), problem)
    # Leaving one out holds arrays as long as the data for each point, and bends more sharply.
    at_once, zooms = (False, 2) if criterion == "loocv" else (problem.sample.alone, 1)
    log_lam, grid, scores = minimize(searched, *problem.bounds(), zooms=zooms, at_once=at_once)
    return Choice(frozen_if(freeze, log_lam), jnp.int32(Status.OK), (grid, scores))


def conclude(
    problem: Penalized, choice: Choice, settings: dict[str, Array], log_unit: Array
) -> Estimate:
    """Return the fit at a chosen λ, with the fields of a `SplineFit`."""
    log_lam = within_reach(choice.log_lam)
    path = None
    if choice.path is not None:
        path = path_in_units(jnp.exp(choice.path[0] + log_unit), choice.path[1], problem.sample)
    details: dict[str, Any] = {
        "lam": settings["lam"] if "lam" in settings else jnp.exp(log_lam + log_unit),
        "criterion_path": path,
        "n_knots": problem.n_knots.astype(jnp.int32),
        "df_range": jnp.stack([problem.null_dimension, problem.rank]).astype(jnp.int32),
    }
    edf = jnp.clip(problem.rss_and_edf(log_lam)[1], problem.null_dimension, problem.rank)
    return Estimate(problem.spline(log_lam), edf, choice.status, details)


def _given_lam(lam: Array, log_unit: Array) -> Choice:
    ordinary = (lam > 0) & jnp.isfinite(lam)
    log_lam = jnp.log(jnp.where(ordinary, lam, 1)) - log_unit
    log_lam = jnp.where(ordinary, log_lam, jnp.where(lam > 0, jnp.inf, -jnp.inf))
    return Choice(within_reach(log_lam), first_status([(~(lam >= 0), Status.BAD_LAM)]))


def _given_df(problem: Penalized, df: Array) -> Choice:
    low, high = problem.null_dimension, problem.rank
    inside = (low < df) & (df < high)
    target = jnp.where(inside, df, (low + high) / 2)
    smoothest, roughest = problem.bounds()
    distance = Partial(_distance_from_df, problem, target)
    ends = smoothest + 6, within_reach(roughest - 18)
    log_lam, _, _ = minimize(distance, *ends, zooms=4, at_once=problem.sample.alone)
    log_lam = jnp.where(inside, log_lam, jnp.where(df > low, -jnp.inf, jnp.inf))
    reachable = (low <= df) & (df <= high)
    return Choice(within_reach(log_lam), first_status([(~reachable, Status.BAD_DF)]))


def _distance_from_df(problem: Penalized, df: Array, log_lam: Array) -> jax.Array:
    """Compare on the logit scale, where the degrees of freedom are nearly linear in log λ."""

    def logit(edf: Array) -> jax.Array:
        tiny = epsilon(edf)
        used, left = edf - problem.null_dimension, problem.rank - edf
        return jnp.log(jnp.maximum(used, tiny) / jnp.maximum(left, tiny))

    return (logit(problem.rss_and_edf(log_lam)[1]) - logit(df)) ** 2
