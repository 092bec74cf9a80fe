"""Identities that every method must satisfy, on seeded random data."""

import numpy as np
import pytest
from helpers import assert_same, every_method, methods, rough_data, smoothing_option
from scipy.integrate import simpson

import jaxsmooth as js

seeds = pytest.mark.parametrize("seed", range(4))


@every_method
@seeds
def test_order_of_rows(method, seed):
    x, y, w = rough_data(seed)
    order = np.random.default_rng(seed).permutation(len(x))
    shuffled = method(x[order], y[order], weights=w[order])
    assert_same(shuffled.fitted, method(x, y, weights=w).fitted[order], y)


@every_method
@seeds
def test_units(method, seed):
    x, y, w = rough_data(seed)
    a, b, c = 10 ** np.random.default_rng(seed).uniform(-6, 6, 3)
    fit, scaled = method(x, y, weights=w), method(a * (x - 40), -b * (y + 9), weights=c * w)
    assert_same(scaled.fitted / -b - 9, fit.fitted, y)
    assert scaled.edf == pytest.approx(fit.edf, rel=1e-5)
    assert scaled.sigma2 == pytest.approx(fit.sigma2 * b**2 * c, rel=1e-5)


def assert_batch_is_loop(method, xs, ys, ws):
    batch = method(xs, ys, weights=ws)
    assert batch.shape == ys.shape[:-1]
    xs, ws = (np.broadcast_to(a, ys.shape) for a in (xs, ws))
    for index in np.ndindex(batch.shape):
        alone = method(xs[index], ys[index], weights=ws[index])
        assert_same(batch.fitted[index], alone.fitted, ys)
        assert_same(batch[index](xs[index] + 0.01), alone(xs[index] + 0.01), ys)
        assert batch.edf[index] == pytest.approx(alone.edf, rel=1e-5)


@every_method
def test_batch_on_one_design_against_a_loop(method):
    x, y, w = rough_data()
    noise = np.random.default_rng(1).standard_normal((2, 3, len(x)))
    assert_batch_is_loop(method, x, y + noise * np.array([[0], [0.5], [2]]), w)


@methods(fast=["smoothing_spline", "penalized_spline"])
def test_batch_of_ragged_designs_against_a_loop(method):
    xs, ys, ws = np.stack([rough_data(seed) for seed in range(5)], axis=1)
    ys[np.arange(100) >= np.array([[100], [90], [61], [30], [12]])] = np.nan
    assert_batch_is_loop(method, xs * np.arange(1, 6)[:, None], ys, ws)


@pytest.mark.slow
@every_method
def test_smoothing_may_differ_between_curves(method):
    (x, y, _), option = rough_data(), smoothing_option(method)
    values = np.array([0.2, 0.5, 3])
    loop = [method(x, y, **{option: value}).fitted for value in values]
    assert_same(method(x, y, **{option: values}).fitted, loop, y)


@every_method
@seeds
def test_weights_against_repeated_rows(method, seed):
    given = {smoothing_option(method): 0.4}
    given |= {"knots": 12} if method is js.penalized_spline else {}
    x, y, _ = rough_data(seed, 70)
    counts = np.random.default_rng(seed).choice([1, 2, 3], 70, p=[0.6, 0.3, 0.1])
    repeated = method(np.repeat(x, counts), np.repeat(y, counts), **given)
    assert_same(method(x, y, weights=counts, **given).fitted, repeated(x), y, 1e-8)


@every_method
def test_a_given_smoothing_is_linear_in_y(method):
    given = {smoothing_option(method): 0.4}
    (x, y, w), other = rough_data(), rough_data(1)[1]
    first, second, both = (method(x, a, weights=w, **given) for a in (y, other, y - 3 * other))
    assert_same(both.fitted, first.fitted - 3 * second.fitted, y, 1e-8)
    leverages = [method(x, row, weights=w, **given).fitted @ row for row in np.eye(len(x))]
    assert first.edf == pytest.approx(sum(leverages))


@methods(fast=["smoothing_spline", "penalized_spline"])
def test_slopes_and_integrals_belong_to_the_curve(method):
    x, y, w = rough_data()
    fit, grid = method(x, y, weights=w), np.linspace(3.5, 9.5, 127)
    assert_same(fit(grid, deriv=1), (fit(grid + 1e-6) - fit(grid - 1e-6)) / 2e-6, y, 1e-5)
    assert fit.integrate(3.5, 9.5) == pytest.approx(simpson(fit(grid), x=grid), rel=1e-5)


@pytest.mark.parametrize("method", [js.smoothing_spline, js.penalized_spline])
@seeds
def test_splines_are_symmetric_in_x(method, seed):
    x, y, w = rough_data(seed)
    assert_same(method(-x, y, weights=w).fitted, method(x, y, weights=w).fitted, y)
