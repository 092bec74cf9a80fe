"""Ranking methods by paired Wilcoxon tests, as in Ahmed, Aydin and Yilmaz (2020), section 7.4."""

import itertools

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def wilcoxon_ranks(errors: ArrayLike, level: float = 0.05) -> np.ndarray:
    """Rank methods by their errors on the same replications, from 1 for the best.

    Of two methods that differ significantly, the one with the lower median gets rank 1 and the
    other rank 2. Otherwise they share 1.5. So among several, a method's rank is 1, plus 1 for each
    method that beats it, plus ½ for each that it ties with.

    Parameters
    ----------
    errors : (methods, replications)
        NaN is a failed fit, which counts as worse than any other.
    level : float
        The significance level of each two-sided signed-rank test.

    Returns
    -------
    (methods,)
    """
    errors = np.asarray(errors, float)
    if errors.ndim != 2:
        raise ValueError(f"errors has shape {errors.shape}; give (methods, replications)")
    worst = np.finfo(float).max / 4  # unlike infinity, it ties with itself in a difference
    errors = np.clip(np.nan_to_num(errors, nan=worst), -worst, worst)
    medians = np.median(errors, axis=1)
    ranks = np.ones(len(errors))
    for a, b in itertools.combinations(range(len(errors)), 2):
        differences = errors[a] - errors[b]
        differ = differences.any() and stats.wilcoxon(differences).pvalue < level
        lead = np.sign(medians[b] - medians[a]) if differ else 0
        ranks[[a, b]] += (1 - lead) / 2, (1 + lead) / 2
    return ranks
