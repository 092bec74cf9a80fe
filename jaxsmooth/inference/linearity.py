"""A test of whether a curve is more than a line.

An automatic fit to a true line is often that line, so an F statistic built on it is 0/0. Here the
line is compared with unpenalised natural splines on fixed knots, each nested in the next. Under a
line with Gaussian noise, the F statistics of the successive steps are exactly F-distributed and
independent, so Fisher's rule combines their p-values into an exact one. The early steps find a
gentle bend and the late ones a wiggle, while a peak or a jump adds a little to each.
"""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from jaxsmooth.core.driver import padded_rows
from jaxsmooth.core.inputs import Design, read_data
from jaxsmooth.core.sample import Sample, clean
from jaxsmooth.runtime.arrays import Array, ArrayLike, count_of, epsilon, is_concrete, record
from jaxsmooth.runtime.batching import lanes_for, map_batch, operand
from jaxsmooth.runtime.status import Status, announce, blank_unless, earliest, first_status, is_ok
from jaxsmooth.smoothers.bases import natural_basis, quantile_breaks
from jaxsmooth.smoothers.low_rank import diagonalise

# Each count of intervals divides the next, so the quantiles are nested.
_INTERIOR_KNOTS = (1, 5, 23, 95)


@record
class LinearityTest:
    """The outcome of `linearity_test`, for one curve or a batch of shape ``...``.

    Attributes
    ----------
    statistic : (...)
        The F statistic of the step that is hardest to reconcile with a line.
    df : (..., 2)
        Its numerator and denominator degrees of freedom.
    pvalue : (...)
        The chance that a line would give as strong a result, over all the steps together.
    status : (...)
        A `Status` code for each curve.
    """

    statistic: Array
    df: Array
    pvalue: Array
    status: Array

    @property
    def ok(self) -> Array:
        """Whether each curve has a result. The outputs of the others are NaN."""
        return is_ok(self.status)

    def __repr__(self) -> str:
        if self.status.shape or not is_concrete(self):
            return f"LinearityTest(shape={self.status.shape})"
        return f"LinearityTest(statistic={self.statistic:.4g}, pvalue={self.pvalue:.3g})"


def linearity_test(
    x: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None, key: Any = None
) -> LinearityTest:
    """Test the hypothesis that the mean of y is a straight line in x.

    Parameters
    ----------
    x, y, weights
        As in `smoothing_spline`. Noise whose size changes along x needs weights.
    key : optional
        Has no effect: the p-value is exact, and nothing is simulated.

    Returns
    -------
    LinearityTest
    """
    design, padded_y = padded_rows(read_data(x, y, weights))
    lanes = lanes_for(padded_y.shape[-1], 2**14)
    result = map_batch(_test_one, [design, operand(padded_y)], lanes=lanes, dtype=padded_y.dtype)
    announce(result.status)
    return result


def _test_one(design: Design, y: Array) -> LinearityTest:
    sample, status = clean(design, y)
    counts = [count for count in _INTERIOR_KNOTS if 1.5 * count < len(y)]
    sample = dataclasses.replace(sample, y=sample.y - sample.line()(sample.u))
    line = jnp.zeros_like(y), jnp.full_like(sample.count, 2)
    fits = [line, *(_regression_spline(sample, count) for count in counts)]
    steps = [_step(sample, *pair) for pair in itertools.pairwise(fits)]
    statistics, dfs = (jnp.stack(column) for column in zip(*steps, strict=True))
    # A step that leaves little to estimate the noise from would only dilute the others.
    room = 1.5 * jnp.array(counts, y.dtype) < sample.count
    usable = room & jnp.all(dfs > 0, axis=1)
    pvalues = jnp.where(usable, _f_tail(statistics, *jnp.maximum(dfs, 1).T), 1)
    best = jnp.argmin(jnp.where(usable, pvalues, 2))
    pvalue = _combined(pvalues, count_of(usable, y))
    status = earliest(status, first_status([(~usable.any(), Status.TOO_FEW_POINTS_TO_TEST)]))
    return blank_unless(is_ok(status), LinearityTest(statistics[best], dfs[best], pvalue, status))


def _regression_spline(sample: Sample, count: int) -> tuple[jax.Array, jax.Array]:
    """Return the values of the least-squares spline, and the number of terms that x supports."""
    breaks = quantile_breaks(sample, jnp.asarray(count, sample.u.dtype), count)
    problem = diagonalise(sample, natural_basis(breaks, 3), 3, breaks.count)
    return problem.spline(jnp.full_like(sample.count, -jnp.inf))(sample.u), problem.rank


def _step(sample: Sample, smaller: tuple, larger: tuple) -> tuple[jax.Array, jax.Array]:
    """Return F, the gain per added term over the residual variance, and its degrees of freedom."""
    df = lax.stop_gradient(jnp.stack([larger[1] - smaller[1], sample.count - larger[1]]))
    changes = jnp.stack([larger[0] - smaller[0], sample.y - larger[0]])
    gain, variance = changes**2 @ sample.w / jnp.maximum(df, 1)
    # Without the floor, an exact line would compare one rounding error with another.
    return gain / jnp.maximum(variance, sample.count * sample.noise_floor), df


def _combined(pvalues: Array, count: Array) -> jax.Array:
    """Apply Fisher's rule to `count` independent p-values, which may be padded with ones."""
    evidence = -jnp.sum(jnp.log(jnp.maximum(pvalues, jnp.finfo(pvalues.dtype).tiny)))
    return jax.scipy.special.gammaincc(lax.stop_gradient(count), evidence)


def _f_tail(statistic: Array, numerator: Array, denominator: Array) -> jax.Array:
    # Past this the distribution has all but reached its limit, and betainc loses its digits.
    denominator = jnp.minimum(denominator, 1e-3 / epsilon(statistic))
    share = denominator / (denominator + numerator * statistic)
    return jax.scipy.special.betainc(denominator / 2, numerator / 2, share)
