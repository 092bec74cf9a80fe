"""Penalized splines on B-spline, truncated-power and thin-plate bases."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.core.criteria import CRITERIA
from jaxsmooth.core.driver import fit_curves
from jaxsmooth.core.inputs import read_data
from jaxsmooth.core.sample import Sample
from jaxsmooth.core.smoother import Estimate, Smoother
from jaxsmooth.runtime.arrays import Array, ArrayLike
from jaxsmooth.runtime.batching import Operand
from jaxsmooth.runtime.options import check_choice, check_integer
from jaxsmooth.runtime.status import earliest, is_ok
from jaxsmooth.smoothers import bases, roughness
from jaxsmooth.smoothers.knots import Knots, read_knots
from jaxsmooth.smoothers.low_rank import LowRank, diagonalise
from jaxsmooth.smoothers.roughness import Choice, SplineFit

MAX_DEGREE = 7
SEARCHED_COUNTS = (5, 10, 20, 40, 80, 120)  # Ahmed, Aydin and Yilmaz (2020)


class _Family(NamedTuple):
    build: Callable[[bases.Breaks, int], bases.Basis]
    power: Callable[[int], int]  # from the degree, the power of x in the units of λ


BASES = {
    "bspline": _Family(bases.difference_basis, lambda _: 0),
    "truncated": _Family(bases.truncated_basis, lambda degree: 2 * degree),
    "thin_plate": _Family(bases.thin_plate_basis, lambda _: 3),
}


def penalized_spline(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    basis: str = "bspline",
    degree: int = 3,
    knots: int | str | ArrayLike | None = None,
    lam: ArrayLike | None = None,
    df: ArrayLike | None = None,
    criterion: str = "reml",
    freeze_choice: bool = False,
) -> SplineFit:
    """Fit a spline with few knots, minimising ``Σ wᵢ(yᵢ − f(xᵢ))² + λ·penalty``.

    Parameters
    ----------
    x, y, weights
        As in `smoothing_spline`.
    basis : {"bspline", "truncated", "thin_plate"}
        The penalty is the squared second differences of the B-spline coefficients, the squared
        coefficients of the truncated powers, or ``u'|Ω|u`` on the radial cubics.
    degree : int
        The degree of the pieces. The thin plate is always cubic.
    knots : int, (k,) or "search", optional
        A number of interior knots, evenly spaced for B-splines and otherwise at quantiles of the
        distinct x; positions that include both ends; or the best by `criterion` of 5, 10, 20, 40,
        80 and 120. The default is 4√n for n rows in use, up to 400.
    lam, df : float or (...), optional
        At most one of λ and the trace of the hat matrix.
    criterion : {"reml", "gcv", "loocv", "aicc"}
        What chooses λ when nothing else sets it.
    freeze_choice : bool
        Whether gradients treat an automatic λ as a constant.

    Returns
    -------
    SplineFit
        It continues along its tangents outside the data.
    """
    even = check_choice("basis", basis, BASES) == "bspline"
    if check_integer("degree", degree, 1, MAX_DEGREE) != 3 and basis == "thin_plate":
        raise ValueError(f"degree={degree} does not go with basis='thin_plate', which is cubic")
    positions: dict[str, Operand]
    if isinstance(knots, str) and knots == "search":
        rules, positions = tuple(Knots(count, even) for count in SEARCHED_COUNTS), {}
    else:
        rule, positions = read_knots(knots, even=even)
        rules = (rule,)
    smoother = PenalizedSpline(
        basis=basis,
        degree=int(degree),
        rules=rules,
        criterion=check_choice("criterion", criterion, CRITERIA),
        freeze_choice=bool(freeze_choice),
    )
    settings = roughness.smoothing_settings(lam=lam, df=df) | positions
    return fit_curves(SplineFit, smoother, read_data(x, y, weights), settings)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PenalizedSpline(Smoother):
    basis: str
    degree: int
    rules: tuple[Knots, ...]
    criterion: str

    name = "penalized_spline"

    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        log_unit = roughness.log_lam_unit(sample, BASES[self.basis].power(self.degree))

        def choose(problem: LowRank) -> Choice:
            return roughness.choose(problem, settings, self.criterion, log_unit, self.freeze_choice)

        rules = [self.rules[0], *(r for r in self.rules[1:] if (r.count or 0) < len(sample.u))]
        problems, statuses = zip(*(self._problem(r, sample, settings) for r in rules), strict=True)
        if len(problems) == 1:
            problem, choice = problems[0], choose(problems[0])
        else:
            problem, choice = self._best(problems, choose)
        choice = choice._replace(status=earliest(statuses[0], choice.status))
        return roughness.conclude(problem, choice, settings, log_unit)

    def _problem(
        self, rule: Knots, sample: Sample, settings: dict[str, Array]
    ) -> tuple[LowRank, Array]:
        breaks, status = rule.place(sample, settings)
        basis = BASES[self.basis].build(breaks, self.degree)
        return diagonalise(sample, basis, self.degree, breaks.count), status

    def _best(
        self, problems: tuple[LowRank, ...], choose: Callable[[LowRank], Choice]
    ) -> tuple[LowRank, Choice]:
        """Pick among knot counts, leaving out those with more terms than there are distinct x."""
        sample = problems[0].sample
        stacked = _stack(problems)

        def attempt(bare: LowRank) -> tuple[Choice, Array]:
            problem = dataclasses.replace(bare, sample=sample)
            choice = choose(problem)
            supported = (problem.n_knots + self.degree < sample.distinct) & is_ok(choice.status)
            score = roughness.score(self.criterion, problem, choice.log_lam)
            return choice, jnp.where(supported, score, jnp.inf)

        choices, scores = lax.map(attempt, stacked)
        bare, choice = jax.tree.map(lambda leaf: leaf[jnp.argmin(scores)], (stacked, choices))
        return dataclasses.replace(bare, sample=sample), choice


def _stack(problems: tuple[LowRank, ...]) -> LowRank:
    """Pad problems to the size of the last, and stack them without their common sample."""

    def stack(*leaves: Array) -> jax.Array:
        target = leaves[-1].shape
        widths = [[(0, t - s, 0) for t, s in zip(target, a.shape, strict=True)] for a in leaves]
        zero = jnp.zeros((), leaves[0].dtype)
        return jnp.stack([lax.pad(a, zero, w) for a, w in zip(leaves, widths, strict=True)])

    bare = [dataclasses.replace(problem, sample=None) for problem in problems]  # type: ignore[arg-type]
    stacked = jax.tree.map(stack, *bare)
    # Zeros after the last knot would undo their order.
    return dataclasses.replace(stacked, knots=lax.cummax(stacked.knots, axis=1))
