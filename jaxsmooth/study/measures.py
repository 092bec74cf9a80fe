"""Error measures: functions of one replication's fitted values and its data."""

from collections.abc import Callable

import numpy as np

from jaxsmooth.study.scenarios import Dataset

Measure = Callable[[np.ndarray, Dataset], float]


def mse(fitted: np.ndarray, data: Dataset) -> float:
    """Return the mean squared error of `fitted`, of shape (n,), against the true curve."""
    error = fitted - data.truth
    return float(error @ error) / len(error)


def relative_error(fitted: np.ndarray, data: Dataset) -> float:
    """Return ‖fitted − y‖ / ‖y‖, as in Ahmed, Aydin and Yilmaz (2020).

    This measures closeness to the noisy data, not accuracy: it is zero for an interpolant.
    """
    return float(np.linalg.norm(fitted - data.y) / np.linalg.norm(data.y))
