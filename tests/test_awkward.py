"""Inputs that have broken other smoothers, crossed with every method at its default options.

Most cases have 65 to 128 rows, so that each method compiles once for all of them.
"""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_finite,
    assert_same,
    every_method,
    methods,
    noisy,
    rms,
    sine,
    smoothing_option,
    wave,
)

import jaxsmooth as js
from jaxsmooth.runtime.status import FitWarning, Status

X, Y = sine()
ROWS = np.arange(100)
GRID = np.linspace(0, 1, 101)
DAYS = pd.date_range("2024-01-01", periods=100)
slow = pytest.mark.slow
splines = pytest.mark.parametrize("method", [js.smoothing_spline, js.penalized_spline])


def table(names, cases):
    return pytest.mark.parametrize(names, cases.values(), ids=cases)


@every_method
@pytest.mark.parametrize(
    ("x_scale", "y_scale", "y_shift"),
    [(s, 1, 0) for s in (1e-9, 1e-3, 1e4, 2.5e10)] + [(1, 1e-12, 0), (1, 1e12, 0), (1, 1, 1e6)],
)
def test_units(method, x_scale, y_scale, y_shift):
    fit = method(X * x_scale, Y * y_scale + y_shift)
    assert_same((fit(GRID * x_scale) - y_shift) / y_scale, method(X, Y)(GRID), Y)


@methods(fast=["smoothing_spline"])
@table(
    "x",
    {
        "unix_seconds": 1.7e9 + ROWS,
        "unix_integers": 1_700_000_000 + ROWS,
        "datetime64": np.datetime64("2024-01-01T00:00:00") + ROWS.astype("timedelta64[s]"),
        "date_index": DAYS,
        "zoned_index": DAYS.tz_localize("Asia/Tokyo"),
        "timedelta": DAYS - DAYS[0],
    },
)
def test_time_as_x(method, x):
    fit, expected = method(x, Y), method(ROWS, Y).fitted
    assert_same(fit.fitted, expected, Y)
    assert_same(fit(x), expected, Y)
    assert_same(fit(x[7]), expected[7], Y)


@every_method
@table("order", {"reversed": ROWS[::-1], "shuffled": np.random.default_rng(0).permutation(100)})
def test_row_order(method, order):
    fit, expected = method(X[order], Y[order]), method(X, Y)
    assert_same(fit.fitted, expected.fitted[order], Y)
    assert_same(fit.residuals, expected.residuals[order], Y)


@every_method
@table(
    "wrap",
    {
        "integers": lambda a: a.astype(np.int16),
        "list": lambda a: a.tolist(),
        "series": lambda a: pd.Series(a, index=ROWS[::-1]),
        "nullable": lambda a: pd.Series(a, dtype="Int64"),
        "masked": np.ma.masked_array,
        "column": lambda a: a[:, None],
    },
)
def test_containers(method, wrap):
    x, y = ROWS.astype(float), np.round(100 * Y)
    expected = method(x, y).fitted
    assert_same(method(wrap(x), y).fitted, expected, y)
    assert_same(method(wrap(x), wrap(y)).fitted, expected, y)


@every_method
@pytest.mark.parametrize(
    "x",
    [
        pytest.param(np.array([0, 1, 2, 3, 3, 3, 5, 6, 8, 9]) / 9, id="three_of_ten", marks=slow),
        pytest.param(np.where(ROWS % 2, X, 0.4), id="half"),
        pytest.param(np.arange(120) % 6 / 5, id="six_in_120"),
        pytest.param(np.arange(300) % 6 / 5, id="six_in_300", marks=slow),
    ],
)
def test_ties(method, x):
    y = noisy(x)
    fit = method(x, y)
    assert np.abs(fit(GRID)).max() < 2
    assert fit.n_used == len(x)
    assert fit.sigma2 == pytest.approx(np.sum(fit.residuals**2) / (len(x) - fit.edf))
    assert rms(fit.fitted - wave(x)) < 1.5 / len(x) ** 0.5


@every_method
@pytest.mark.parametrize("apart", [2e-5, 1e-13])
def test_near_ties(method, apart):
    tied = np.repeat(np.linspace(0, 1, 50), 2)
    y = noisy(tied)
    fit, expected = method(tied + apart * (ROWS % 2), y), method(tied, y)
    for deriv in (0, 1):
        assert_same(fit(GRID, deriv), expected(GRID, deriv), expected(GRID, deriv), 1e-3)


CLUSTERS = np.r_[np.linspace(0, 0.3, 50), np.linspace(0.7, 1, 50)]


@every_method
def test_no_spike_in_a_gap(method):
    y = noisy(CLUSTERS)
    assert np.abs(method(CLUSTERS, y)(GRID)).max() < np.abs(y).max()


@methods(fast=["smoothing_spline"])
def test_wider_interval_in_a_gap(method):
    lower, upper = method(CLUSTERS, noisy(CLUSTERS)).interval(np.array([0.15, 0.5, 0.85]))
    left, gap, right = upper - lower
    assert gap > max(left, right)


@every_method
def test_six_decades(method):
    x = np.geomspace(1, 1e6, 100)
    y = noisy(np.log10(x) / 6)
    assert np.abs(method(x, y)(np.geomspace(1, 1e6, 128))).max() < 1.5 * np.abs(y).max()


GONE = np.isin(ROWS, [0, 1, 30, 31, 64, 99])


@every_method
@table(
    ("x", "y", "weights"),
    {
        "nan_y": (X, np.where(GONE, np.nan, Y), None),
        "nan_x": (np.where(GONE, np.nan, X), Y, None),
        "masked": (X, np.ma.masked_array(Y, GONE), None),
        "nullable": (X, pd.Series(Y, dtype="Float64").mask(GONE), None),
        "zero_weight": (np.where(GONE, 1e30, X), np.where(GONE, -1e30, Y), 1.0 - GONE),
    },
)
def test_missing_rows(method, x, y, weights):
    fit, expected = method(x, y, weights=weights), method(X[~GONE], Y[~GONE])
    assert_same(fit(GRID), expected(GRID), Y)
    assert_same(fit.fitted[~GONE], expected.fitted, Y)
    assert fit.n_used == 94
    np.testing.assert_allclose([fit.edf, fit.sigma2], [expected.edf, expected.sigma2], 1e-5)


@every_method
def test_fitted_fills_in_a_missing_y(method):
    fit = method(X, np.where(GONE, np.nan, Y))
    assert_same(fit.fitted, fit(X), Y, 1e-10)


@every_method
@pytest.mark.parametrize("extra", [20, pytest.param(200, marks=slow)])
def test_padding(method, extra):
    x, y = (np.pad(a, (0, extra), constant_values=np.nan) for a in (X, Y))
    assert_same(method(x, y).fitted[:100], method(X, Y).fitted, Y)


@every_method
def test_scale_of_weights(method):
    weights = 1 + X
    fit, expected = method(X, Y, weights=1000 * weights), method(X, Y, weights=weights)
    assert_same(fit.fitted, expected.fitted, Y)
    assert fit.sigma2 == pytest.approx(1000 * expected.sigma2, rel=1e-5)


@every_method
@pytest.mark.parametrize(("level", "slope"), [(0, 0), (3.7, 0), (1, -2)])
def test_constants_and_lines(method, level, slope):
    fit = method(X, level + slope * X)
    np.testing.assert_allclose(fit(GRID), level + slope * GRID, atol=1e-7)
    assert_finite(fit.edf, fit.sigma2, fit.curve)


@every_method
@table(
    "truth",
    {
        "sine": wave,
        "growth": lambda x: np.exp(3 * x),
        "peak": lambda x: 1 / (1 + 100 * (x - 0.4) ** 2),
    },
)
def test_no_noise(method, truth, request):
    if request.node.callspec.id == "peak-kernel_regression":
        reason = "AICc never nears interpolation, so it leaves 0.02 of sd(y) at the peak"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert_same(method(X, truth(X))(GRID), truth(GRID), truth(X), 0.01)


@every_method
def test_pure_noise(method):
    noise = np.random.default_rng(0).standard_normal((9, 100))
    spreads = [np.std(method(X, y).fitted) for y in noise]
    assert np.median(spreads) < 0.2
    assert max(spreads) < 0.5


@every_method
@pytest.mark.parametrize("row", [0, 40])
def test_one_outlier(method, row):
    y = Y + 30 * (row == ROWS)
    assert np.abs(method(X, y)(np.linspace(0, 1, 128))).max() < 1.1 * y.max()


@every_method
@pytest.mark.parametrize("distinct", [2, 3, 4])
@pytest.mark.parametrize("repeats", [33, pytest.param(1, marks=slow)])
def test_few_distinct_x(method, distinct, repeats):
    x = np.resize(np.linspace(0, 1, distinct), min(distinct * repeats, 128))
    y = 1 + 2 * x + 0.1 * np.random.default_rng(0).standard_normal(len(x))
    fit = method(x, y)
    assert np.abs(fit(GRID) - (1 + 2 * GRID)).max() < 0.2
    assert fit.edf <= distinct + 1e-6


@every_method
@table(("x", "y"), {"one": (np.ones(100), Y), "none": (X, np.full(100, np.nan))})
def test_too_few_distinct_x(method, x, y):
    with pytest.raises(ValueError, match="fewer than two distinct"):
        method(x, y)


@splines
@pytest.mark.parametrize("lam", [1e14, np.inf])
def test_huge_lam_gives_a_line(method, lam):
    assert_same(method(X, Y, lam=lam).fitted, np.polyval(np.polyfit(X, Y, 1), X), Y)


@splines
@table("x", {"even": X, "gap": CLUSTERS, "ties": ROWS % 6 / 5})
def test_df_at_either_end(method, x):
    free = method(x, Y, lam=0)
    assert_finite(free(GRID))
    assert_same(method(x, Y, df=free.df_range[1]).fitted, free.fitted, Y)
    assert_same(method(x, Y, df=2).fitted, np.polyval(np.polyfit(x, Y, 1), x), Y)
    for df in (1.5, 101):
        with pytest.raises(ValueError, match=f"out of reach.* 2 to {free.df_range[1]}"):
            method(x, Y, df=df)


@every_method
def test_reported_smoothing_passed_back(method):
    option, x, weights = smoothing_option(method), 50 + 1e3 * X, 3 + X
    fit = method(x, Y, weights=weights)
    again = method(x, Y, weights=weights, **{option: getattr(fit, option)})
    assert_same(again.fitted, fit.fitted, Y, 1e-9)


@every_method
def test_outside_the_data(method):
    outside = np.resize([-1e6, -100, -1, -0.01, 1.01, 2, 100, 1e6], 100)
    assert np.all(np.abs(method(X, Y)(outside)) < 20 * (1 + np.abs(outside)))


def spoil(array, value):
    return np.where(ROWS == 5, value, array)


@every_method
@table(
    ("arguments", "error", "message"),
    {
        "infinite_x": ({"x": spoil(X, np.inf)}, ValueError, "x has an infinite"),
        "infinite_first_x": ({"x": np.r_[-np.inf, X[1:]]}, ValueError, "x has an infinite"),
        "infinite_y": ({"y": spoil(Y, -np.inf)}, ValueError, "y has an infinite"),
        "negative_weight": ({"weights": spoil(1, -1)}, ValueError, "weights has a negative"),
        "infinite_weight": ({"weights": spoil(1, np.inf)}, ValueError, "weights .* infinite"),
        "unequal": ({"x": X[1:]}, ValueError, r"x has shape \(99,\) and y has shape \(100,\)"),
        "strings": ({"x": X.astype(str)}, TypeError, "x .* strings"),
        "complex": ({"y": Y + 1j}, TypeError, "y .* complex"),
        "empty": ({"x": [], "y": []}, ValueError, "x is empty"),
    },
)
def test_errors_name_the_argument_and_the_cause(method, arguments, error, message):
    with pytest.raises(error, match=message):
        method(**{"x": X, "y": Y} | arguments)


@every_method
@pytest.mark.parametrize("count", [16, pytest.param(1000, marks=slow)])
def test_one_bad_curve(method, count):
    _, y = sine(batch=(count,))
    clean = method(X, y)
    y[3, 50] = np.inf
    with pytest.warns(FitWarning, match=f"1 of {count} fits failed") as caught:
        fit = method(X, y)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert fit.status[3] == Status.INFINITE_Y
    np.testing.assert_array_equal(fit.ok, np.arange(count) != 3)
    np.testing.assert_array_equal(fit.fitted[fit.ok], clean.fitted[fit.ok])
    assert np.isnan([*fit.fitted[3], *fit[3](GRID), fit.edf[3], fit.sigma2[3]]).all()


@splines
@table("knots", {"count": 10**6, "positions": np.linspace(0, 1, 10**6)})
def test_a_million_knots_are_refused(method, knots):
    with pytest.raises(ValueError, match=r"limit.* 2000"):
        method(X, Y, knots=knots)


def test_degrees_in_the_thousands_are_refused():
    with pytest.raises(ValueError, match="limit"):
        js.pade(X, Y, degrees=(3000, 3000))
    with pytest.raises(ValueError, match="limit"):
        js.penalized_spline(X, Y, degree=3000)


def test_a_rational_curve_is_reproduced_at_its_degrees():
    def truth(x):
        return (1 + x) / (1 + 100 * (x - 0.4) ** 2)

    assert_same(js.pade(X, truth(X), degrees=(1, 2))(GRID), truth(GRID), truth(X))


@slow
@pytest.mark.parametrize("kernel", ["uniform", "epanechnikov"])
def test_an_empty_window(kernel):
    y = noisy(CLUSTERS)
    fit = js.kernel_regression(CLUSTERS, y, kernel=kernel, bandwidth=0.05)
    assert np.abs(fit(GRID)).max() < 2 * np.abs(y).max()
