"""Batched, differentiable curve smoothing in JAX."""

from jaxsmooth import linalg, study
from jaxsmooth.core.curve import Curve
from jaxsmooth.core.fit import Fit
from jaxsmooth.inference.linearity import linearity_test
from jaxsmooth.inference.refine import pinball, refine
from jaxsmooth.runtime.status import FitWarning, Status
from jaxsmooth.smoothers.kernel import kernel_regression
from jaxsmooth.smoothers.pade import pade
from jaxsmooth.smoothers.pade_ttls import pade_ttls
from jaxsmooth.smoothers.penalized_spline import penalized_spline
from jaxsmooth.smoothers.smooth import smooth
from jaxsmooth.smoothers.smoothing_spline import smoothing_spline

__all__ = [
    "Curve",
    "Fit",
    "FitWarning",
    "Status",
    "kernel_regression",
    "linalg",
    "linearity_test",
    "pade",
    "pade_ttls",
    "penalized_spline",
    "pinball",
    "refine",
    "smooth",
    "smoothing_spline",
    "study",
]
