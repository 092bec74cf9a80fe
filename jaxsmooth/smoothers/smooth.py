"""The default smoother: an average of three unlike models."""

import dataclasses

import jax
import jax.numpy as jnp

from jaxsmooth.core import adaptive
from jaxsmooth.core.curve import Shape
from jaxsmooth.core.driver import fit_curves
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.inputs import read_data
from jaxsmooth.core.sample import Sample
from jaxsmooth.core.smoother import Estimate
from jaxsmooth.core.spline import Spline, through
from jaxsmooth.runtime.arrays import Array, ArrayLike, record
from jaxsmooth.runtime.derivatives import frozen_if
from jaxsmooth.runtime.loops import in_blocks
from jaxsmooth.runtime.status import Status, first_status
from jaxsmooth.smoothers import pilot, warped
from jaxsmooth.smoothers.pade import AutomaticPade
from jaxsmooth.smoothers.rational import average

MEMBERS = ("adaptive spline", "warped process", "rational")
_EDF_PRICE = 3.5
_TEMPERATURE = 12.0


@record
class SmoothFit(Fit):
    """A `Fit` by `smooth`.

    Attributes
    ----------
    shares : (..., 3)
        The weights of the adaptive spline, the warped process and the rational curve.
    noise_ratio : (...)
        The largest standard deviation of the noise along x, over the smallest.
    """

    shares: Array
    noise_ratio: Array

    def facts(self) -> dict[str, Array]:
        shares = {f"share, {name}": self.shares[..., i] for i, name in enumerate(MEMBERS)}
        return super().facts() | {"noisiest / quietest": self.noise_ratio} | shares


def smooth(
    x: ArrayLike, y: ArrayLike, *, weights: ArrayLike | None = None, freeze_choice: bool = False
) -> SmoothFit:
    """Fit the most accurate curve, with nothing to set.

    It averages an adaptive spline, which is best on kinks and steps, a warped Gaussian process,
    best on very smooth curves, and a rational curve, best on peaks. All three weight the rows by
    the noise that is found along x.

    Parameters
    ----------
    x : (n,) or (..., n)
        Numbers or dates, in any order, shared by the batch or one row for each curve.
    y : (..., n)
        One curve in each row, or in each column of a data frame. NaN marks a missing row.
    weights : (n,) or (..., n), optional
        Relative precisions: the variance of yᵢ is σ²/wᵢ.
    freeze_choice : bool
        Whether gradients treat the noise, stiffness, poles and shares as constants.

    Returns
    -------
    SmoothFit

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 3, 50)
    >>> print(f"{smooth(x, np.sin(x))(np.pi / 2):.3f}")
    1.000
    """
    smoother = Smooth(freeze_choice=bool(freeze_choice))
    return fit_curves(SmoothFit, smoother, read_data(x, y, weights), {})


@record
class Blend(Shape):
    """A weighted sum of shapes."""

    members: tuple[Shape, ...]
    shares: Array

    def __call__(self, u: Array) -> jax.Array:
        return self.shares @ _values(self.members, u)

    def antiderivative(self, u: Array) -> jax.Array:
        return self.shares @ jnp.stack([member.antiderivative(u) for member in self.members])

    def for_training(self) -> "Blend":
        members = tuple(member.for_training() for member in self.members)
        return Blend(members, jax.lax.stop_gradient(self.shares))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Smooth(AutomaticPade):
    name = "smooth"

    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        model, fine, coarse = pilot.run(sample, self.freeze_choice)
        spline, spline_edf = _adaptive_spline(fine, model)
        # A gradient would otherwise keep the process's 42 factorisations for every curve.
        process, process_edf = jax.checkpoint(lambda s: warped.fit(s, self.freeze_choice))(coarse)
        rational = average.fit(coarse, freeze=self.freeze_choice, quick=self.quick)
        members = (spline, process, rational.form)
        edf = jnp.stack([spline_edf, process_edf, rational.edf])
        values = _values(members, sample.given_u)
        misses = jnp.where(sample.w[None] > 0, sample.y[None] - values[:, sample.order], 0)
        rss = misses**2 @ model.weights(sample)
        odds = -(rss + _EDF_PRICE * edf) / _TEMPERATURE
        shares = frozen_if(self.freeze_choice, jax.nn.softmax(odds))
        variance = model.noise.variance(jnp.linspace(0, 1, 41, dtype=edf.dtype))
        details = {"shares": shares, "noise_ratio": jnp.sqrt(variance.max() / variance.min())}
        total_edf = jnp.minimum(shares @ edf, sample.distinct)
        status = first_status([(~rational.finished, Status.NOT_CONVERGED)])
        return Estimate(Blend(members, shares), total_edf, status, details, shares @ values)


def _values(members: tuple[Shape, ...], u: Array) -> jax.Array:
    return jnp.stack([in_blocks(member, u) for member in members])


def _adaptive_spline(fine: Sample, model: adaptive.Model) -> tuple[Spline, jax.Array]:
    roughness = model.roughness(fine.u, fine.gaps)
    states, spread, _ = adaptive.solve(fine.u, fine.w * model.noise.typical, fine.y, roughness)
    return through(fine.u, *states[:3]), 2 + jnp.sum(spread.edf)
