"""Automatic `pade` and `smooth`: their algebra against autodiff, and their error against truth."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, rms, sine, wave
from scipy.integrate import quad
from scipy.stats import multivariate_normal

import jaxsmooth as js
from jaxsmooth.core.nested import average_orders
from jaxsmooth.smoothers.rational import objective

both = pytest.mark.parametrize("method", [js.pade, js.smooth])
X = np.linspace(0, 1, 120)


def draws(truth, sd, count=12):
    return truth + sd * np.random.default_rng(1).standard_normal((count, len(truth)))


def test_the_expansion_in_the_poles_matches_autodiff(x64):
    x, y = sine(40)
    floors = np.log(np.random.default_rng(0).uniform(0.05, 0.1, 49))
    problem = objective.Problem(*map(jnp.asarray, (x, y, 10 + x, 40.0, 0.3, floors)))
    poles, used = jnp.array([[0.21, 0.7, 1.1], [-2.6, -1.0, -1.5]]), jnp.ones(3, bool)
    at = jax.jit(objective.expand)(problem, poles, used)

    def cost(step):
        return objective.fit_linear(problem, poles + at.units * step.reshape(2, 3), used)[0].cost

    gradient, hessian = jax.jit(lambda s: (jax.grad(cost)(s), jax.hessian(cost)(s)))(jnp.zeros(6))
    np.testing.assert_allclose(at.gradient, gradient, rtol=1e-7)
    np.testing.assert_allclose(at.hessian, hessian, rtol=1e-6, atol=1e-8)


def test_the_average_over_orders_matches_separate_regressions(x64):
    rng = np.random.default_rng(0)
    terms, y, variances = rng.normal(size=(4, 12)), rng.normal(size=12), rng.uniform(1, 2, 4)
    log_prior, evidence, means = rng.normal(size=4), [], []
    for order in range(1, 5):
        scaled = terms.T * np.where(np.arange(4) < order, variances, 0)
        covariance = scaled @ terms + np.eye(12)
        evidence.append(multivariate_normal(cov=covariance).pdf(y))
        means.append(scaled.T @ np.linalg.solve(covariance, y))
    found = jax.jit(average_orders)(terms @ terms.T, terms @ y, 1 / variances, log_prior)
    expected = np.average(means, axis=0, weights=evidence * np.exp(log_prior))
    np.testing.assert_allclose(found.coefficients, expected, rtol=1e-9)


@pytest.mark.slow
def test_a_fast_cycle_is_not_taken_for_noise():
    x = np.sort(np.random.default_rng(0).uniform(size=(12, 120)))
    truth = wave(12 * x)
    fit = js.smooth(x, truth + 0.5 * np.random.default_rng(1).standard_normal(x.shape))
    assert rms(fit.fitted - truth) < rms(truth) / 2


@pytest.mark.slow
def test_a_few_repeated_rows_do_not_hide_the_noise():
    x, y = sine(50, batch=(12,))
    rows = np.r_[:50, :50:5]
    assert np.median(js.smoothing_spline(x[rows], y[:, rows]).noise(x)) > 0.2  # it is 0.3


@pytest.mark.slow
def test_poles_and_residues_give_the_curve_less_a_line():
    x = 40 + 7 * X
    fit = js.pade(x, 5 + 3 * draws(1 / (1 + 400 * (X - 0.3) ** 2), 0.05)[0])
    assert np.all(fit.poles.imag != 0)
    nearest = fit.poles[np.argmax(np.abs(fit.residues / fit.poles.imag))]
    assert (nearest.real, abs(nearest.imag)) == pytest.approx((42.1, 0.35), abs=0.05)
    rest = fit.fitted - np.sum(fit.residues / (x[:, None] - fit.poles), axis=1)
    np.testing.assert_allclose(np.diff(rest, 2), 0, atol=1e-10)


@both
def test_slope_and_integral_match_numerical_ones(method):
    fit = method(3 + 2 * X, draws(wave(X), 0.2)[0])
    at = np.linspace(2.5, 5.5, 30)
    np.testing.assert_allclose(fit(at, 1), (fit(at + 1e-6) - fit(at - 1e-6)) / 2e-6, atol=1e-6)
    assert fit.integrate(2.8, 4.1) == pytest.approx(quad(fit, 2.8, 4.1, points=[3])[0], abs=1e-6)


@both
def test_pure_noise_at_random_x_gives_no_spike(method):
    rng = np.random.default_rng(2)
    x = rng.uniform(size=(40, 120))
    y = rng.standard_normal(x.shape)
    fit = method(x, y)
    assert np.mean(fit.fitted**2) < 0.05
    between = fit(np.linspace(x.min(axis=1), x.max(axis=1), 1024, axis=1))
    beside = fit(np.linspace(-0.1, 1.1, 1024))
    assert np.all(np.abs(between).max(axis=1) < 1.1 * np.abs(fit.fitted).max(axis=1))
    assert np.all(np.abs(beside).max(axis=1) < np.abs(y).max(axis=1))


@both
def test_a_peak_is_fitted_better_than_by_a_spline(method):
    truth = X + 1 / (1 + 900 * (X - 0.6) ** 2)
    y = draws(truth, 0.05)
    assert rms(method(X, y).fitted - truth) < 0.7 * rms(js.smoothing_spline(X, y).fitted - truth)


def test_smooth_fits_a_kink_better_than_a_spline():
    truth = np.abs(X - 0.4)
    y = draws(truth, 0.01)
    assert rms(js.smooth(X, y).fitted - truth) < 0.9 * rms(js.smoothing_spline(X, y).fitted - truth)


def test_smooth_says_what_it_is_made_of_and_finds_changing_noise():
    fit = js.smooth(X, draws(wave(X), 0.05 + 0.4 * X))
    np.testing.assert_allclose(fit.shares.sum(axis=1), 1)
    assert 3 < np.median(fit.noise_ratio) < 12
    assert np.median(js.smooth(X, draws(wave(X), 0.2)).noise_ratio) < 1.3
    assert "share, rational" in fit.summary()


@pytest.mark.slow
def test_many_poles_are_found_and_running_out_is_reported():
    x = np.linspace(0, 1, 1000)
    truth = np.sin(16 * np.pi * x)
    y = draws(truth, 0.09, 4)
    spline = js.smoothing_spline(x, y)
    assert np.mean((js.pade(x, y).fitted - truth) ** 2) < 2.5 * np.mean(
        (spline.fitted - truth) ** 2
    )
    with pytest.warns(js.FitWarning, match="ran out of poles"):
        fit = js.pade(x, draws(np.sin(160 * np.pi * x), 0.05, 1)[0])
    assert fit.status == js.Status.OUT_OF_POLES


def test_pade_follows_the_nmr_spectrum(shared):
    x, y = pd.read_csv(shared / "data" / "nmr.csv").to_numpy(float).T
    unseen = np.arange(len(x)) % 5 == 2
    errors = [
        rms((method(x, np.where(unseen, np.nan, y)).fitted - y)[unseen])
        for method in (js.pade, js.smoothing_spline)
    ]
    assert errors[0] < 1.1 * errors[1]


@pytest.mark.slow
@both
def test_a_long_curve_is_condensed_without_loss(method):
    x = np.random.default_rng(0).uniform(size=40_000)
    assert_same(method(x, draws(wave(x), 0.3, 1)[0]).fitted, wave(x), wave(x), 0.03)
