"""The splines against SciPy and against dense formulas."""

import functools

import numpy as np
import pytest
from helpers import (
    assert_same,
    bspline_model,
    dense_fit,
    natural_model,
    quantile_knots,
    rms,
    rough_data,
    sine,
    thin_plate_model,
    truncated_model,
)
from scipy.interpolate import CubicSpline, make_smoothing_spline

import jaxsmooth as js

X, Y, W = rough_data()
SPLINES = {
    "exact": (js.smoothing_spline, natural_model(X, np.unique(X))),
    "few_knots": (
        functools.partial(js.smoothing_spline, knots=12),
        natural_model(X, quantile_knots(X, 12)),
    ),
    "bspline": (js.penalized_spline, bspline_model(X, 40)),
    "quadratic_bspline": (
        functools.partial(js.penalized_spline, degree=2, knots=12),
        bspline_model(X, 12, 2),
    ),
    "truncated_lines": (
        functools.partial(js.penalized_spline, basis="truncated", degree=1, knots=12),
        truncated_model(X, 12, 1),
    ),
    "truncated_cubics": (
        functools.partial(js.penalized_spline, basis="truncated", knots=12),
        truncated_model(X, 12),
    ),
    "thin_plate": (
        functools.partial(js.penalized_spline, basis="thin_plate", knots=12),
        thin_plate_model(X, 12),
    ),
}
DEFAULTS = ("exact", "bspline")


def splines(*, fast):
    cases = [
        pytest.param(*case, id=name, marks=() if name in fast else pytest.mark.slow)
        for name, case in SPLINES.items()
    ]
    return pytest.mark.parametrize(("method", "model"), cases)


@pytest.mark.parametrize("lam", [1e-6, 1e-3, 1.0])
def test_matches_scipy_with_derivatives_and_integrals(lam):
    x, y = sine()
    fit = js.smoothing_spline(x, y, weights=W, lam=lam)
    reference = make_smoothing_spline(x, y, w=W, lam=lam)
    between = np.linspace(0, 1, 77)
    assert_same(fit.fitted, reference(x), y, 1e-8)
    assert_same(fit(between), reference(between), y, 1e-8)
    for order in (1, 2):
        expected = reference(between, order)
        assert_same(fit(between, deriv=order), expected, expected, 1e-7)
    assert_same(fit.integrate(0.123, 0.77), reference.integrate(0.123, 0.77), y, 1e-8)


@splines(fast=set(SPLINES) - {"quadratic_bspline"})
def test_given_lam_matches_the_dense_formula(method, model):
    for lam in (1e-3, 1.0, 1e3):
        fit, dense = method(X, Y, weights=W, lam=lam), dense_fit(model, Y, W, lam)
        assert_same(fit.fitted, dense["fitted"], Y, 1e-8)
        np.testing.assert_allclose([fit.edf, fit.sigma2], [dense["edf"], dense["sigma2"]], 1e-7)
        assert fit.lam == lam


def assert_global_minimum(method, model, criterion):
    # A small fast wave on a slow one gives the criteria two basins.
    for y in (Y, Y + 0.3 * np.sin(9 * X), Y + 0.45 * np.sin(9 * X)):
        fit = method(X, y, weights=W, criterion=criterion)
        scores = [dense_fit(model, y, W, lam)[criterion] for lam in np.geomspace(1e-5, 1e5, 60)]
        near = [dense_fit(model, y, W, fit.lam * k)[criterion] for k in (1, 0.999, 1.001)]
        assert near[0] <= min(scores + near) + 1e-10


@splines(fast=DEFAULTS)
@pytest.mark.parametrize(
    "criterion", ["reml", "gcv", "loocv", pytest.param("aicc", marks=pytest.mark.slow)]
)
def test_search_finds_the_global_minimum(method, model, criterion):
    assert_global_minimum(method, model, criterion)


@pytest.mark.parametrize(
    ("name", "criterion"), [("exact", "gcv"), ("exact", "loocv"), ("bspline", "aicc")]
)
def test_criterion_path_is_the_textbook_criterion(name, criterion):
    method, model = SPLINES[name]
    lams, values = method(X, Y, weights=W, criterion=criterion).criterion_path
    expected = [dense_fit(model, Y, W, lam)[criterion] for lam in lams[:18]]
    np.testing.assert_allclose(np.log(values[:18]), expected, atol=1e-6)


@splines(fast=DEFAULTS)
def test_df_is_reached(method, model):
    for df in (4.001, 5, 11.5):
        fit = method(X, Y, weights=W, df=df)
        assert fit.edf == pytest.approx(df, abs=1e-6)
        assert dense_fit(model, Y, W, fit.lam)["edf"] == pytest.approx(df, abs=1e-6)
    low, high = fit.df_range
    for df in (low, low + 0.01, high - 0.5, high):
        assert method(X, Y, weights=W, df=df).edf == pytest.approx(df, abs=1e-4)


@splines(fast=set(SPLINES) - {"quadratic_bspline"})
def test_ends_of_lam_are_least_squares_fits(method, model):
    design, root_penalty = model
    null = design @ np.linalg.svd(root_penalty)[2][len(root_penalty) :].T
    for lam, columns in ((0, design), (np.inf, null)):
        expected = columns @ np.linalg.lstsq(columns * W[:, None] ** 0.5, Y * W**0.5)[0]
        assert_same(method(X, Y, weights=W, lam=lam).fitted, expected, Y)


def test_no_penalty_gives_the_natural_interpolant():
    x, y = sine()
    between = np.linspace(0, 1, 77)
    expected = CubicSpline(x, y, bc_type="natural")(between)
    assert_same(js.smoothing_spline(x, y, lam=0)(between), expected, y, 1e-8)


def test_spar_is_a_scale_free_logarithm_of_lam():
    low, high = (js.smoothing_spline(X, Y, weights=W, spar=spar) for spar in (0.5, 0.5 + 1 / 3))
    assert high.lam / low.lam == pytest.approx(256)
    assert_same(low.fitted, dense_fit(SPLINES["exact"][1], Y, W, low.lam)["fitted"], Y, 1e-8)
    assert_same(js.smoothing_spline(1e3 * X, Y, weights=7 * W, spar=0.5).fitted, low.fitted, Y)


def test_knot_positions_may_lie_outside_the_data():
    knots = np.array([2, 3.5, 4, 6, 6.1, 9, 12])
    fit = js.smoothing_spline(X, Y, weights=W, knots=knots, lam=0.1)
    assert_same(fit.fitted, dense_fit(natural_model(X, knots), Y, W, 0.1)["fitted"], Y, 1e-8)
    for bad in (knots[::-1], knots + 2, np.where(knots == 4, 6, knots)):
        with pytest.raises(ValueError, match="knots must rise strictly"):
            js.smoothing_spline(X, Y, weights=W, knots=bad, lam=0.1)


@splines(fast=DEFAULTS)
def test_continues_along_its_tangents(method, model):
    fit, ends = method(X, Y, weights=W, lam=1.0), np.array([X.min(), X.max()])
    steps = np.array([-5.0, 5.0])
    assert_same(fit(ends + steps), fit(ends) + steps * fit(ends, deriv=1), Y, 1e-10)
    trapezium = 5 * (fit(ends[1]) + fit(ends[1] + 5)) / 2
    assert_same(fit.integrate(ends[1], ends[1] + 5), trapezium, Y, 1e-10)


@pytest.mark.slow
def test_knot_search_picks_the_best_count_that_the_data_support():
    y = Y + np.sin(9 * X)
    fit = js.penalized_spline(X, y, weights=W, knots="search", criterion="gcv")
    lams = np.geomspace(1e-4, 1e4, 60)
    best = {
        count: min(dense_fit(bspline_model(X, count), y, W, lam)["gcv"] for lam in lams)
        for count in (5, 10, 20, 40, 80)
    }
    assert fit.n_knots == min(best, key=best.get)
    assert_same(fit.fitted, dense_fit(bspline_model(X, fit.n_knots), y, W, fit.lam)["fitted"], y)
    few = np.where(np.arange(len(X)) < 20, y, np.nan)
    assert js.penalized_spline(X, few, knots="search", criterion="gcv").n_knots <= 10


@pytest.mark.slow
def test_default_knots_do_not_cap_a_wiggly_curve():
    x = np.linspace(0, 1, 5000)
    truth = np.sin(80 * np.pi * x)
    y = truth + 0.3 * np.random.default_rng(0).standard_normal(len(x))
    errors = [rms(f(x, y).fitted - truth) for f in (js.penalized_spline, js.smoothing_spline)]
    assert errors[0] < 1.1 * errors[1]
