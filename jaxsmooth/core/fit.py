"""The result that every smoother returns."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np

from jaxsmooth.core import uncertainty
from jaxsmooth.core.curve import Curve, evaluate, integrate
from jaxsmooth.core.smoother import Smoother
from jaxsmooth.runtime.arrays import Array, ArrayLike, is_concrete, record, static
from jaxsmooth.runtime.status import Status, is_ok


@record
class Fit:
    """A smooth curve fitted to data, or a batch of them.

    A fit is a frozen pytree: return it from `jax.jit`, slice it, or pickle it. Concrete input
    gives NumPy arrays. Below, ``...`` is the shape of the batch.

    Attributes
    ----------
    curve : Curve
        The function alone, which optax can train.
    x, y, weights : (..., n)
        The data, in the caller's order. Dates are days since 1970, and missing rows have weight 0.
    fitted : (..., n)
        The curve at `x`, also where y is missing.
    edf : (...)
        The effective degrees of freedom.
    sigma2 : (...)
        The variance of the noise at unit weight, ``Σ w r² / (n_used − edf)``.
    n_used : (...)
        The number of rows that are not missing.
    status : (...)
        A `Status` code for each curve.
    """

    curve: Curve
    x: Array
    y: Array
    weights: Array
    fitted: Array
    edf: Array
    sigma2: Array
    n_used: Array
    status: Array
    position: Array  # x − curve.frame.origin, which keeps its digits in float32
    settings: dict[str, Array]  # the numeric options that the caller gave
    smoother: Smoother = static()

    @property
    def method(self) -> str:
        """The name of the function that made this fit."""
        return self.smoother.name

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch, which is () for one curve."""
        return self.curve.shape

    @property
    def residuals(self) -> Array:
        """y − fitted."""
        return self.y - self.fitted

    @property
    def ok(self) -> Array:
        """Whether each curve has a result. The outputs of the others are NaN."""
        return is_ok(self.status)

    @property
    def message(self) -> str:
        """What the status of one concrete curve means, and what to try."""
        return Status(int(self.status)).message

    def __call__(self, x_new: ArrayLike, deriv: int = 0) -> Array:
        """Evaluate the curve, or its derivative of order `deriv`.

        `x_new` is a number, an array (m,) for every curve, or (..., m) with a row for each.
        """
        return evaluate(self.curve, x_new, deriv, training=False)

    def integrate(self, a: ArrayLike, b: ArrayLike) -> Array:
        """Integrate the curve from `a` to `b`, which broadcast as `x_new` does."""
        return integrate(self.curve, a, b, training=False)

    def noise(self, x_new: ArrayLike) -> Array:
        """Return the standard deviation of the noise in an observation of weight 1 at `x_new`."""
        return uncertainty.noise(self, x_new)

    def stderr(self, x_new: ArrayLike, deriv: int = 0) -> Array:
        """Return the root of the expected squared error of the curve, or of its first derivative.

        It allows for smoothing bias, the choice of smoothing, and noise that changes along x.
        """
        return uncertainty.stderr(self, x_new, deriv)

    def interval(
        self, x_new: ArrayLike, level: float = 0.95, kind: str = "pointwise", deriv: int = 0
    ) -> tuple[Array, Array]:
        """Return lower and upper limits at `x_new`.

        Parameters
        ----------
        level : float
            The probability that the limits hold what `kind` names.
        kind : {"pointwise", "simultaneous", "prediction"}
            The true curve at one point, the whole true curve over the range of the data, or a new
            observation of weight 1.
        deriv : {0, 1}
            The curve or its slope.
        """
        return uncertainty.interval(self, x_new, level, kind, deriv)

    def __getitem__(self, index: Any) -> Self:
        """Select curves of a batch, as one would from an array of its shape."""
        if not self.shape:
            raise IndexError("this fit is one curve, so it cannot be indexed")
        index = index if isinstance(index, tuple) else (index,)
        batch_axes = len(self.shape)
        if is_concrete(index):
            np.broadcast_to(False, self.shape)[index]  # raises if the index is past the batch
        return jax.tree.map(lambda a: a[index + (slice(None),) * (a.ndim - batch_axes)], self)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("this fit is one curve, so it has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        size = f"{self.method}, n={self.y.shape[-1]}"
        if self.shape or not is_concrete(self.edf):
            return f"{type(self).__name__}({size}, shape={self.shape})"
        return f"{type(self).__name__}({size}, edf={self.edf:.3g}, sigma2={self.sigma2:.3g})"

    def facts(self) -> dict[str, Array]:
        """Return the numbers that `summary` lists, one for each curve."""
        return {"rows used": self.n_used, "edf": self.edf, "noise sd": self.sigma2**0.5}

    def summary(self) -> str:
        """Describe the fit in a few lines. A batch shows the median and range of each number."""
        return summarize([self], {})

    def plot(
        self,
        ax: Any = None,
        *,
        kind: str = "fit",
        interval: str | None = "pointwise",
        level: float = 0.95,
    ) -> Any:
        """Draw the fit with Matplotlib, and return the axes. A batch gets a panel for each curve.

        Parameters
        ----------
        ax : Axes or array of Axes, optional
            Where to draw, one for each curve. By default, a new figure of up to 64 panels.
        kind : {"fit", "residuals", "criterion"}
            The data with the curve, the residuals along x, or the criterion along its parameter.
        interval : {"pointwise", "simultaneous", "prediction", None}
            The band to shade around the curve, at the probability `level`.
        """
        from jaxsmooth.report.plots import Style, plot

        return plot(self, ax, Style(kind, interval, level))

    def to_frame(
        self,
        x_new: ArrayLike | None = None,
        *,
        interval: str | None = "pointwise",
        level: float = 0.95,
    ) -> Any:
        """Return a pandas data frame with a row for each point of the data, or of `x_new`.

        Its columns are `x`, `fitted`, and the `lower` and `upper` limits of `interval` unless that
        is None. The data add `y`, `weight` and `residual`, and a batch adds `curve`, its index.
        """
        from jaxsmooth.report.frames import to_frame

        return to_frame(self, x_new, interval, level)


def summarize(fits: Sequence[Fit], heading: dict[str, str]) -> str:
    """Describe the curves of several fits by one method together, below the lines of `heading`."""
    status = np.concatenate([np.ravel(fit.status) for fit in fits])
    several, ok = status.size > 1, is_ok(status)
    lines = heading | {"method": fits[0].method} | ({"curves": str(status.size)} if several else {})
    facts = [fit.facts() for fit in fits]
    for name in facts[0] if ok.any() else ():
        lines[name] = _describe(np.concatenate([np.ravel(each[name]) for each in facts])[ok])
    lines["status"] = "; ".join(
        (f"{count} × " if several else "") + Status(code).message
        for code, count in zip(*np.unique(status, return_counts=True), strict=True)
    )
    width = max(map(len, lines))
    return "\n".join(f"{name:<{width}}  {text}" for name, text in lines.items())


def _describe(values: np.ndarray) -> str:
    def show(value: float) -> str:
        return f"{value:.0f}" if values.dtype.kind == "i" else f"{value:.4g}"

    low, high = values.min(), values.max()
    if low == high:
        return show(low)
    return f"{show(np.quantile(values, 0.5, method='lower'))} ({show(low)} to {show(high)})"
