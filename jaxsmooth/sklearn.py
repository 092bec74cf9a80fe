"""The smoothers as a scikit-learn regressor of one feature."""

from typing import Any, Self

import numpy as np

from jaxsmooth.runtime.arrays import ArrayLike
from jaxsmooth.runtime.extras import needs_extra
from jaxsmooth.runtime.options import check_choice
from jaxsmooth.smoothers.signatures import options_of
from jaxsmooth.smoothers.table import METHODS

with needs_extra("scikit-learn"):
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data


class SmoothRegressor(RegressorMixin, BaseEstimator):
    """Regress one or several targets on one feature, with any of the smoothers.

    Parameters
    ----------
    method : str
        The name of the smoother, such as "smooth", "pade" or "smoothing_spline".
    lam, df, spar, knots, criterion, basis, degree, degrees, bandwidth, kernel : optional
        The options of that smoother, where None is its default. Those of other smoothers must
        be None.

    Attributes
    ----------
    fit_ : Fit
        The fit, with its intervals, derivatives and plots. Several targets make it a batch.
    """

    # scikit-learn finds the tunable parameters in this signature, so they are spelled out.
    def __init__(
        self,
        method: str = "smooth",
        *,
        lam: float | None = None,
        df: float | None = None,
        spar: float | None = None,
        knots: int | str | ArrayLike | None = None,
        criterion: str | None = None,
        basis: str | None = None,
        degree: int | None = None,
        degrees: tuple[int, int] | None = None,
        bandwidth: float | None = None,
        kernel: str | None = None,
    ) -> None:
        self.method = method
        self.lam = lam
        self.df = df
        self.spar = spar
        self.knots = knots
        self.criterion = criterion
        self.basis = basis
        self.degree = degree
        self.degrees = degrees
        self.bandwidth = bandwidth
        self.kernel = kernel

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the curve.

        Parameters
        ----------
        X : (n, 1)
        y : (n,) or (n, targets)
        sample_weight : (n,), optional
            Relative precisions, which are not repeat counts.
        """
        options = self._options()
        X, y = validate_data(
            self, X, y, dtype=np.float64, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        if sample_weight is not None and np.shape(np.asarray(sample_weight)) != (len(X),):
            raise ValueError(f"sample_weight must have the shape ({len(X)},), one for each row")
        if sample_weight is not None and not np.any(np.asarray(sample_weight)):
            raise ValueError("sample_weight is zero in every row")
        targets = y.astype(np.float64).T
        fit = METHODS[self.method](self._feature(X), targets, weights=sample_weight, **options)
        if not np.all(fit.ok):  # one target has raised already; a batch only warns
            target = int(np.argmin(fit.ok))
            raise ValueError(f"target {target}: {fit[target].message}")
        self.fit_ = fit
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the curve at `X`, of shape (m, 1), as an array (m,) or (m, targets)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return np.array(self.fit_(self._feature(X))).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _feature(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1] != 1:
            raise ValueError(f"X has {X.shape[1]} features, but a curve has one; select a column")
        return X[:, 0]

    def _options(self) -> dict[str, Any]:
        allowed = options_of(check_choice("method", self.method, METHODS))
        given = {name: value for name, value in self.get_params().items() if value is not None}
        del given["method"]
        if foreign := [name for name in given if name not in allowed]:
            raise ValueError(
                f"{foreign[0]} is not an option of method={self.method!r}, "
                f"which takes {', '.join(allowed) or 'none'}"
            )
        return given
