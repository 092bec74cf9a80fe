"""Padé regression: a rational curve with no pole in the range of the data."""

import dataclasses

import jax.numpy as jnp

from jaxsmooth.core.driver import fit_curves
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.inputs import read_data
from jaxsmooth.core.sample import Sample
from jaxsmooth.core.smoother import Estimate, Smoother
from jaxsmooth.runtime.arrays import Array, ArrayLike, record
from jaxsmooth.runtime.options import check_degrees
from jaxsmooth.runtime.status import Status, first_status
from jaxsmooth.smoothers import pilot
from jaxsmooth.smoothers.given_degrees import MAX_DEGREE, GivenDegrees, GivenDegreesFit
from jaxsmooth.smoothers.rational import average


@record
class RationalFit(Fit):
    """A `Fit` by automatic `pade`: a line plus ``Σ residue / (x − pole)``.

    Attributes
    ----------
    poles, residues : (..., 2K)
        Conjugate pairs in the caller's units, padded with poles of residue 0.
    pairs : (...)
        The number of pole pairs, averaged over the fits that make up the curve.
    """

    poles: Array
    residues: Array
    pairs: Array

    def facts(self) -> dict[str, Array]:
        return super().facts() | {"pole pairs": self.pairs}


def pade(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    degrees: tuple[int, int] | None = None,
    freeze_choice: bool = False,
) -> Fit:
    """Fit a rational function by least squares, with no pole in the range of the data.

    Parameters
    ----------
    x, y, weights
        As in `smooth`.
    degrees : (int, int), optional
        The degrees of the numerator and the denominator. The search starts from the TTLS
        solutions. By default the number of poles follows the data, up to 32 pairs, and rows are
        reweighted where the noise changes along x.
    freeze_choice : bool
        Whether gradients treat the poles and all other choices as constants.

    Returns
    -------
    RationalFit or GivenDegreesFit
        Both have `poles` and `residues`; the second also has `numerator` and `denominator`.
    """
    data, freeze = read_data(x, y, weights), bool(freeze_choice)
    if degrees is None:
        return fit_curves(RationalFit, AutomaticPade(freeze_choice=freeze), data, {})
    smoother = GivenDegrees(degrees=check_degrees(degrees, MAX_DEGREE), freeze_choice=freeze)
    return fit_curves(GivenDegreesFit, smoother, data, {})


@dataclasses.dataclass(frozen=True, kw_only=True)
class AutomaticPade(Smoother):
    """Also the base of every smoother that holds an automatic rational fit."""

    quick: bool = False

    name = "pade"
    cells = 0  # each curve takes its own number of steps
    short_lengths = (128, 224, 448, 1024)  # few, since each has two slow programs to compile

    @property
    def shortcut(self) -> Smoother:
        return dataclasses.replace(self, quick=True)

    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        coarse = pilot.run(sample, self.freeze_choice).coarse
        rational = average.fit(coarse, freeze=self.freeze_choice, quick=self.quick)
        poles, residues = rational.form.poles_and_residues(sample.frame)
        details = {"poles": poles, "residues": residues, "pairs": rational.pairs}
        status = first_status(
            [(~rational.finished, Status.NOT_CONVERGED), (rational.ran_out, Status.OUT_OF_POLES)]
        )
        return Estimate(rational.form, jnp.minimum(rational.edf, sample.distinct), status, details)
