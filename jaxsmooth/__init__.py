"""Batched, differentiable curve smoothing in JAX."""

from jaxsmooth import linalg, study
from jaxsmooth.core.curve import Curve
from jaxsmooth.core.fit import Fit
from jaxsmooth.runtime.status import FitWarning, Status
from jaxsmooth.smoothers.pade import pade
from jaxsmooth.smoothers.penalized_spline import penalized_spline
from jaxsmooth.smoothers.smooth import smooth
from jaxsmooth.smoothers.smoothing_spline import smoothing_spline

__all__ = [
    "Curve",
    "Fit",
    "FitWarning",
    "Status",
    "linalg",
    "pade",
    "penalized_spline",
    "smooth",
    "smoothing_spline",
    "study",
]
