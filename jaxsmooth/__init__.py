"""Batched, differentiable curve smoothing in JAX."""

from jaxsmooth.smoothers.penalized_spline import penalized_spline
from jaxsmooth.smoothers.smoothing_spline import smoothing_spline
