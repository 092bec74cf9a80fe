"""Intervals, by how often they hold the true curve in seeded simulations."""

import jax
import numpy as np
import pytest
from helpers import assert_finite, methods, sine

import jaxsmooth as js
from jaxsmooth.linalg import kalman

X = np.linspace(0, 1, 128)
NOISE = np.random.default_rng(3).standard_normal((2, 100, 128))
TRUTHS = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "narrow_peak": lambda x: 2 * np.exp(-(((x - 0.6) / 0.03) ** 2) / 2),
    "sharp_rise": lambda x: np.tanh(25 * (x - 0.5)),
}
some_methods = methods(fast=["smooth", "smoothing_spline"])


def holds(limits, values):
    return (limits[0] <= values) & (values <= limits[1])


def test_the_filter_matches_a_dense_posterior(x64):
    rng = np.random.default_rng(0)
    u, w, y = np.sort(rng.uniform(size=12)), rng.uniform(1, 2, 12), rng.normal(size=12)
    low, high = np.minimum.outer(u, u), np.maximum.outer(u, u)
    prior = 50 * low**2 * (3 * high - low) / 6 + 1e7 * (1 + np.outer(u, u))
    covariance = np.diag(1 / w) - np.linalg.inv(prior + np.diag(1 / w)) / np.outer(w, w)

    @jax.jit
    def posterior(u, w, y, q):
        _, swept = kalman.sweep(kalman.rows_at(u, w, y), q)
        return kalman.states(*swept, q).value, kalman.covariances(*swept).value

    mean, variance = posterior(u, w, y, 50.0)
    np.testing.assert_allclose(mean, covariance @ (w * y), atol=1e-6)
    np.testing.assert_allclose(variance, np.diag(covariance), rtol=1e-6)


@some_methods
@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
def test_intervals_cover_the_true_curve(method, truth):
    fit = method(X, truth(X) + 0.2 * NOISE[0])
    lower, upper = fit.interval(X)
    assert holds((lower, upper), truth(X)).mean() >= 0.92
    assert np.mean(upper - lower) < 7 * np.sqrt(np.mean((fit.fitted - truth(X)) ** 2))
    assert holds(fit.interval(X, kind="simultaneous"), truth(X)).all(axis=1).mean() >= 0.9


@methods(fast=["smoothing_spline"])
def test_intervals_cover_the_true_slope(method):
    fit = method(5 * X, np.sin(2 * np.pi * X) + 0.2 * NOISE[0])
    slope = 2 * np.pi / 5 * np.cos(2 * np.pi * X)
    assert holds(fit.interval(5 * X, deriv=1), slope).mean() >= 0.92


@some_methods
def test_prediction_intervals_follow_changing_noise(method):
    sd = 0.02 + 0.12 * X**2
    y, new_y = np.tanh(7 * (0.6 - X)) / 3 + sd * NOISE
    fit = method(X, y)
    for half in np.split(holds(fit.interval(X, kind="prediction"), new_y), 2, axis=1):
        assert 0.92 <= half.mean() <= 0.98
    np.testing.assert_allclose(np.median(fit.noise(X), axis=0)[10:-10], sd[10:-10], rtol=0.25)


def test_intervals_widen_outside_the_data_and_with_the_level():
    fit = js.smoothing_spline(*sine())
    inside, end, beyond, far = fit.stderr([0.5, 1, 1.2, 3])
    assert inside < end < beyond < far
    assert fit.interval(0.5, level=0.5)[1] < fit.interval(0.5)[1]


@pytest.mark.slow
def test_stderr_follows_the_units_and_ignores_the_other_points():
    x, y = sine()
    fit, scaled = (
        js.smoothing_spline(x, y),
        js.smoothing_spline(7 + 10 * x, 3 * y, weights=5 + 0 * x),
    )
    np.testing.assert_allclose(scaled.stderr(7 + 10 * X, 1), 0.3 * fit.stderr(X, 1), rtol=1e-6)
    np.testing.assert_allclose(scaled.noise(7 + 10 * X), 3 * 5**0.5 * fit.noise(X), rtol=1e-6)
    np.testing.assert_allclose(fit.stderr(X[::-1][:70]), fit.stderr(X)[::-1][:70], rtol=1e-7)


@pytest.mark.parametrize("y", [np.ones(128), 2 * X, np.sin(X)], ids=["constant", "line", "exact"])
def test_data_without_noise_have_narrow_finite_intervals(y):
    lower, upper = js.smoothing_spline(X, y).interval(X)
    assert np.all((lower <= upper) & (upper - lower < 1e-3))


@pytest.mark.slow
def test_the_gradient_of_stderr_matches_central_differences(x64):
    def total(y):
        return js.smoothing_spline(X, y).stderr(X[5::9] + 0.003).sum()

    y, direction = np.sin(6 * X) + 0.2 * NOISE[0, 0], NOISE[0, 1]
    gradient = jax.jit(jax.grad(total))(y)
    assert_finite(gradient)
    expected = (total(y + 1e-6 * direction) - total(y - 1e-6 * direction)) / 2e-6
    assert gradient @ direction == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level=95"),
        ({"kind": "wide"}, "kind="),
        ({"kind": "prediction", "deriv": 1}, "slope"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        js.smoothing_spline(*sine()).interval(0.5, **options)
