"""The test of linearity: its formula, its size and its power."""

import itertools

import jax
import numpy as np
import pytest
from helpers import natural_model, quantile_knots, rough_data, sine
from scipy import stats

import jaxsmooth as js

X, Y = sine()
NOISE = np.random.default_rng(0).standard_normal((8000, 100))


def dense_test(x, y, weights):
    root = np.sqrt(weights)
    designs = [natural_model(x, quantile_knots(x, count))[0] for count in (1, 5, 23)]
    fits = [
        (np.linalg.lstsq(design * root[:, None], y * root)[1][0], design.shape[1])
        for design in [np.vander(x, 2), *designs]
    ]
    steps = []
    for (rss0, terms0), (rss1, terms1) in itertools.pairwise(fits):
        df = terms1 - terms0, len(x) - terms1
        statistic = (rss0 - rss1) / df[0] / (rss1 / df[1])
        steps.append((stats.f.sf(statistic, *df), statistic, df))
    _, statistic, df = min(steps)
    return statistic, df, stats.combine_pvalues([step[0] for step in steps]).pvalue


@pytest.mark.parametrize("bend", [0, 0.2, 1])
def test_matches_nested_least_squares(bend):
    x, y, weights = rough_data()
    y = bend * y + NOISE[0] + x
    result, (statistic, df, pvalue) = (
        js.linearity_test(x, y, weights=weights),
        dense_test(x, y, weights),
    )
    np.testing.assert_allclose([result.statistic, result.pvalue], [statistic, pvalue], 1e-7)
    assert tuple(result.df) == df


DESIGNS = {
    "even": (X, np.ones(100)),
    "six_decades": (np.geomspace(1, 1e6, 100), np.ones(100)),
    "five_distinct": (np.arange(100) % 5, np.ones(100)),
    "twelve_rows": (X, 1.0 * (np.arange(100) % 9 == 0)),
    "weighted": (X, np.geomspace(1, 100, 100)),
}


@pytest.mark.parametrize(("x", "weights"), DESIGNS.values(), ids=DESIGNS)
def test_pvalues_of_a_true_line_are_uniform(x, weights):
    y = 3 * x / x.max() + NOISE / np.sqrt(np.where(weights > 0, weights, 1))
    pvalues = js.linearity_test(x, y, weights=weights).pvalue
    assert 0.03 < np.mean(pvalues < 0.05) < 0.07
    assert stats.kstest(pvalues, "uniform").pvalue > 0.001


CURVES = {
    "bend": 6 * (X - 0.5) ** 2,
    "one_period": 1.2 * np.sin(2 * np.pi * X),
    "eight_periods": np.sin(16 * np.pi * X),
    "narrow_peak": 3 * np.exp(-(((X - 0.4) / 0.03) ** 2)),
}


def power_of_one_f_test(ys, count):
    """The textbook test of a line against one regression spline."""
    designs = np.vander(X, 2), natural_model(X, quantile_knots(X, count))[0]
    line, spline = (np.linalg.lstsq(design, ys.T)[1] for design in designs)
    spare = len(X) - count - 2
    return np.mean(stats.f.sf((line - spline) / count / (spline / spare), count, spare) < 0.05)


@pytest.mark.parametrize("curve", CURVES.values(), ids=CURVES)
@pytest.mark.slow
def test_power_is_near_that_of_the_f_test_that_suits_the_curve(curve):
    ys = curve + NOISE[:2000]
    best = max(power_of_one_f_test(ys, count) for count in (1, 5, 23))
    assert np.mean(js.linearity_test(X, ys).pvalue < 0.05) > best - 0.06


def test_auto_mpg_is_not_a_line(shared):
    x, y = np.loadtxt(shared / "data" / "auto_mpg.csv", delimiter=",", skiprows=1, unpack=True)
    assert js.linearity_test(x, y).pvalue < 1e-10


@pytest.mark.parametrize("y", [np.zeros(100), 1 + 2 * X], ids=["constant", "line"])
def test_an_exact_line_is_not_rejected(y):
    assert js.linearity_test(X, y).pvalue > 0.99


def test_missing_rows_units_and_the_key_change_nothing():
    gone = np.arange(100) % 7 == 0
    result = js.linearity_test(1e9 * X, np.where(gone, np.nan, 1e-9 * Y), key=jax.random.key(1))
    assert result.statistic == pytest.approx(js.linearity_test(X[~gone], Y[~gone]).statistic)


def test_too_few_points():
    for x, y in ((np.round(X), Y), (X, np.where(np.arange(100) < 3, Y, np.nan))):
        with pytest.raises(ValueError, match="three distinct x and four rows"):
            js.linearity_test(x, y)


@pytest.mark.slow
def test_float32_under_jit_with_a_failed_curve():
    ys = np.stack([NOISE[0], NOISE[1] + CURVES["bend"], np.full(100, np.nan)])
    result = jax.jit(js.linearity_test)(X, ys)
    assert result.ok.tolist() == [True, True, False]
    expected = [js.linearity_test(X, y).pvalue for y in ys[:2]]
    np.testing.assert_allclose(result.pvalue, [*expected, np.nan], 1e-2)
