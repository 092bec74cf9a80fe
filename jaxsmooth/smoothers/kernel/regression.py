"""The public function, its fit, and the smoother that joins the search to the sums."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core.criteria import RESIDUAL_CRITERIA
from jaxsmooth.core.driver import fit_curves
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.frame import Frame
from jaxsmooth.core.inputs import read_data
from jaxsmooth.core.sample import Sample
from jaxsmooth.core.search import CriterionPath, path_in_units
from jaxsmooth.core.smoother import Estimate, Smoother
from jaxsmooth.runtime.arrays import Array, ArrayLike, as_real, epsilon, record
from jaxsmooth.runtime.batching import operand
from jaxsmooth.runtime.derivatives import frozen_if
from jaxsmooth.runtime.options import check_choice, check_integer
from jaxsmooth.runtime.status import Status, first_status
from jaxsmooth.smoothers.kernel.kernels import KERNELS
from jaxsmooth.smoothers.kernel.ladder import search
from jaxsmooth.smoothers.kernel.local import fit_locally

# On the unit scale. Bandwidths past these act like them, and these overflow nothing.
_NARROWEST, _WIDEST = 1e-14, 1e12


@record
class KernelFit(Fit):
    """A `Fit` by kernel regression.

    Attributes
    ----------
    bandwidth : (...)
        The h of ``K((x − xᵢ)/h)``, in the units of x.
    criterion_path : CriterionPath or None
        The criterion over the range of bandwidths, if the bandwidth was chosen automatically. It
        is infinite at those that are too narrow for the data.
    """

    bandwidth: Array
    criterion_path: CriterionPath | None

    def facts(self) -> dict[str, Array]:
        return super().facts() | {"bandwidth": self.bandwidth}


def kernel_regression(
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    bandwidth: ArrayLike | None = None,
    kernel: str = "gaussian",
    degree: int = 1,
    criterion: str = "aicc",
    freeze_choice: bool = False,
) -> KernelFit:
    """Fit a polynomial around each x, with weights ``wᵢ K((x − xᵢ)/h)``, and take its value there.

    Parameters
    ----------
    x : (n,) or (..., n)
        Numbers or dates, in any order, shared by the batch or one row for each curve.
    y : (..., n)
        One curve in each row, or in each column of a data frame. NaN marks a missing row.
    weights : (n,) or (..., n), optional
        Relative precisions: the variance of yᵢ is σ²/wᵢ.
    bandwidth : float or (...), optional
        h, in the units of x: the Gaussian's standard deviation, or another kernel's half-width.
    kernel : str
        "gaussian", "uniform", "triangular", "epanechnikov", "quartic", "triweight" or "tricube".
    degree : {0, 1, 2}
        0 is the Nadaraya–Watson estimator, and 1 is local linear regression.
    criterion : {"aicc", "gcv", "loocv"}
        What chooses the bandwidth when none is given.
    freeze_choice : bool
        Whether gradients treat an automatic bandwidth as a constant.

    Returns
    -------
    KernelFit
        Where a window holds too little, it blends into the straight line between the fitted values
        on either side, or outside the data into the last fitted value.
    """
    smoother = KernelRegression(
        kernel=check_choice("kernel", kernel, KERNELS),
        degree=check_integer("degree", degree, 0, 2),
        criterion=check_choice("criterion", criterion, RESIDUAL_CRITERIA),
        freeze_choice=bool(freeze_choice),
    )
    given = {} if bandwidth is None else {"bandwidth": operand(as_real("bandwidth", bandwidth), 0)}
    return fit_curves(KernelFit, smoother, read_data(x, y, weights), given)


@dataclasses.dataclass(frozen=True, kw_only=True)
class KernelRegression(Smoother):
    kernel: str
    degree: int
    criterion: str

    name = "kernel_regression"
    cells = 2**12

    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        if "bandwidth" in settings:
            bandwidth, path = settings["bandwidth"], None
        else:
            bandwidth, path = self._choose(sample)
        valid = (bandwidth > 0) & jnp.isfinite(bandwidth)
        width = jnp.clip(jnp.where(valid, bandwidth, 1) / sample.frame.span, _NARROWEST, _WIDEST)
        if self.kernel == "uniform":
            width += _rounding_of_distances(sample.frame)  # so that rows on the edge count
        form, fitted, edf = fit_locally(sample, self.kernel, self.degree, width)
        status = first_status([(~valid, Status.BAD_BANDWIDTH)])
        return Estimate(form, edf, status, {"bandwidth": bandwidth, "criterion_path": path}, fitted)

    def _choose(self, sample: Sample) -> tuple[Array, CriterionPath]:
        width, ladder, scores = search(sample, KERNELS[self.kernel], self.degree, self.criterion)
        # Infinity goes round the change of units, where it would put NaN into gradients.
        undefined, span = jnp.isinf(scores), sample.frame.span
        path = path_in_units(ladder * span, jnp.where(undefined, 0, scores), sample)
        path = path._replace(value=jnp.where(undefined, jnp.inf, path.value))
        return frozen_if(self.freeze_choice, width * span), path


def _rounding_of_distances(frame: Frame) -> jax.Array:
    """Bound the error of a distance on the unit scale, from the digits of x and from scaling it."""
    centred = epsilon(frame.span) * (frame.span + jnp.abs(frame.start))
    original = float(np.finfo(np.float64).eps) * jnp.abs(frame.origin)
    return lax.stop_gradient((4 * centred + 2 * original) / frame.span)
