"""The table of methods. The command line, studies, benchmarks and tests all read it."""

from collections.abc import Callable

from jaxsmooth.core.fit import Fit
from jaxsmooth.smoothers.kernel import kernel_regression
from jaxsmooth.smoothers.pade import pade
from jaxsmooth.smoothers.penalized_spline import penalized_spline
from jaxsmooth.smoothers.smooth import smooth
from jaxsmooth.smoothers.smoothing_spline import smoothing_spline

METHODS: dict[str, Callable[..., Fit]] = {
    "smooth": smooth,
    "pade": pade,
    "smoothing_spline": smoothing_spline,
    "penalized_spline": penalized_spline,
    "kernel_regression": kernel_regression,
}
