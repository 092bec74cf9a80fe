"""The Wilcoxon ranks, on cases whose order is known."""

import numpy as np
import pytest
from scipy import stats

from jaxsmooth.report.ranks import wilcoxon_ranks

# Differences that are symmetric about zero, so that no test can call them significant.
WOBBLE = 0.01 * np.append(np.arange(1, 21), -np.arange(1, 21))
BASE = np.random.default_rng(0).gamma(2, 10, 40)


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [
        ([0, 1], [1, 2]),
        ([2, 0, 3, 1], [3, 1, 4, 2]),
        ([0, WOBBLE], [1.5, 1.5]),
        ([0, 0, 0], [2, 2, 2]),
        ([0, 1, 1 + WOBBLE, 2], [1, 2.5, 2.5, 4]),
        ([5, 0, WOBBLE, -WOBBLE], [4, 2, 2, 2]),
        ([0], [1]),
    ],
)
def test_known_orders_and_ties(shifts, expected):
    """The shifts are small beside the spread of BASE, so only a paired test can find them."""
    assert wilcoxon_ranks([BASE + shift for shift in shifts]).tolist() == expected


def test_a_difference_counts_only_below_the_level():
    errors = [np.ones(40), 1.045 + WOBBLE]
    pvalue = stats.wilcoxon(*errors).pvalue
    assert wilcoxon_ranks(errors, level=pvalue * 1.01).tolist() == [1, 2]
    assert wilcoxon_ranks(errors, level=pvalue * 0.99).tolist() == [1.5, 1.5]


def test_five_replications_cannot_be_significant():
    assert wilcoxon_ranks([BASE[:5], BASE[:5] + 9]).tolist() == [1.5, 1.5]


def test_the_median_decides_not_the_mean():
    wild = np.append(BASE[:-1] - 1, 1e6)
    assert wilcoxon_ranks([BASE, wild]).tolist() == [2, 1]


def test_failed_fits_are_the_worst():
    mostly_failed = np.where(np.arange(40) < 30, np.nan, 0)
    failed = np.full(40, np.nan)
    assert wilcoxon_ranks([BASE, mostly_failed]).tolist() == [1, 2]
    assert wilcoxon_ranks([failed, BASE, failed]).tolist() == [2.5, 1, 2.5]


def test_one_row_is_refused():
    with pytest.raises(ValueError, match="methods, replications"):
        wilcoxon_ranks(BASE)
