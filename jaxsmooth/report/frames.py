"""A fit as a data frame."""

import numpy as np
import pandas as pd

from jaxsmooth.core.fit import Fit
from jaxsmooth.runtime.arrays import ArrayLike, as_real_or_days

_MICROSECONDS_A_DAY = 86_400e6


def as_given(fit: Fit, x: ArrayLike) -> np.ndarray:
    """Return `x` as the caller gave it to `fit`: as numbers, or as dates in UTC."""
    x = np.asarray(x)
    if not fit.curve.dates:
        return x
    return np.round(x.astype(float) * _MICROSECONDS_A_DAY).astype("datetime64[us]")


def to_frame(fit: Fit, x_new: ArrayLike | None, interval: str | None, level: float) -> pd.DataFrame:
    """See `Fit.to_frame`."""
    if x_new is None:
        x = np.asarray(fit.x)
        columns = {"y": fit.y, "weight": fit.weights, "fitted": fit.fitted}
        columns["residual"] = fit.residuals
    else:
        x = np.atleast_1d(as_real_or_days("x_new", x_new)[0])
        columns = {"fitted": fit(x)}
    if interval is not None:
        columns["lower"], columns["upper"] = fit.interval(x, level, interval)
    shape = np.shape(columns["fitted"])
    columns = _curve_indices(fit) | {"x": as_given(fit, x)} | columns
    return pd.DataFrame({name: np.broadcast_to(a, shape).ravel() for name, a in columns.items()})


def _curve_indices(fit: Fit) -> dict[str, np.ndarray]:
    indices = np.indices(fit.shape, sparse=True)
    names = ["curve"] if len(indices) == 1 else [f"curve_{axis}" for axis in range(len(indices))]
    return {name: index[..., None] for name, index in zip(names, indices, strict=True)}
