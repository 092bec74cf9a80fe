"""Refitting under robust and quantile losses."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import assert_finite, assert_same, methods, natural_model, rms, sine, wave
from scipy.optimize import minimize

import jaxsmooth as js

slow = pytest.mark.slow
X, CLEAN = sine(batch=(12,))
RNG = np.random.default_rng(1)
HIT = RNG.permuted(np.tile(np.arange(100) < 10, (12, 1)), axis=1)
SPOILT = CLEAN + HIT * RNG.uniform(3, 9, HIT.shape) * RNG.choice([-1, 1], HIT.shape)
Y = SPOILT[0]


def refined(x, y, method=js.smoothing_spline, **options):
    return js.refine(method(x, y), x, y, **options)


def mean_squared_error(fits, truth):
    return np.mean([(fit.fitted - truth) ** 2 for fit in fits])


@methods(fast=["smoothing_spline"])
def test_huber_loss_withstands_gross_outliers(method):
    plain = [method(X, y) for y in SPOILT]
    robust = [js.refine(fit, X, y) for fit, y in zip(plain, SPOILT, strict=True)]
    assert mean_squared_error(robust, wave(X)) < mean_squared_error(plain, wave(X)) / 4
    for fit, y in zip(robust, SPOILT, strict=True):
        assert type(fit) is type(plain[0])
        assert_same(fit.fitted, fit(X), y, 1e-9)
        assert_same(fit.fitted + fit.residuals, y, y, 1e-12)


def test_clean_data_lose_little():
    plain = [js.smoothing_spline(X, y) for y in CLEAN]
    robust = [refined(X, y) for y in CLEAN]
    assert mean_squared_error(robust, wave(X)) < 1.25 * mean_squared_error(plain, wave(X))


def test_the_size_of_a_far_outlier_does_not_matter():
    near, far = (refined(X, np.where(HIT[0], size, Y)) for size in (50, 1e9))
    assert_same(far.fitted, near.fitted, CLEAN, 1e-5)


def test_units_order_and_missing_rows():
    order, expected = RNG.permutation(100), refined(X, Y).fitted
    assert_same(refined(1e4 * X[order], 1e-8 * Y[order]).fitted * 1e8, expected[order], CLEAN, 1e-5)
    padded = refined(np.r_[2, X, np.nan], np.r_[np.nan, Y, 1])
    assert_same(padded.fitted[1:-1], expected, CLEAN, 1e-5)


def test_weights_of_the_fit_are_kept():
    weights = 1 + 9 * X
    fit = js.smoothing_spline(X, Y, weights=weights)
    expected = js.refine(js.smoothing_spline(X, Y), X, Y, weights=1000 * weights)
    assert_same(js.refine(fit, X, Y).fitted, expected.fitted, CLEAN, 1e-5)
    assert rms(expected.fitted - refined(X, Y).fitted) > 0.01


@pytest.mark.parametrize("truth", [np.ones(100), 1 + 2 * X, wave(X)], ids=["flat", "line", "sine"])
def test_data_without_noise(truth):
    assert np.abs(refined(X, truth).fitted - truth).max() < 1e-4
    assert np.abs(refined(X, truth + 5 * HIT[1]).fitted - truth).max() < 0.01


def test_minimises_the_penalised_loss():
    """At a given λ and scale, against a general optimiser on the dense problem."""
    lam, scale, width = 1e-3, 0.3, 0.2
    fit = js.refine(js.smoothing_spline(X, Y, lam=lam), X, Y, loss=optax.log_cosh, scale=scale)
    _, root_penalty = natural_model(X, X)
    r = fit.residuals / scale
    mean_slope = np.mean(np.tanh(r + width) - np.tanh(r - width)) / (2 * width)
    # f = root @ c whitens the penalty, so that the optimiser converges.
    root = np.linalg.inv(np.linalg.cholesky(np.eye(100) + lam * root_penalty.T @ root_penalty)).T

    def cost(c):
        r, bends = (Y - root @ c) / scale, root_penalty @ (root @ c)
        return 2 * scale**2 / mean_slope * np.sum(np.logaddexp(r, -r)) + lam * bends @ bends

    assert_same(fit.fitted, root @ minimize(cost, np.zeros(100)).x, CLEAN, 0.005)
    assert fit.lam == lam
    with pytest.raises(ValueError, match="scale must be positive"):
        js.refine(fit, X, Y, loss=optax.log_cosh, scale=-1)


@slow
def test_squared_loss_gives_the_plain_fit():
    assert_same(refined(X, Y, loss=optax.l2_loss).fitted, js.smoothing_spline(X, Y).fitted, Y)


@pytest.mark.parametrize(
    "tau", [0.9, pytest.param(0.25, marks=slow), pytest.param(0.5, marks=slow)]
)
def test_pinball_estimates_a_quantile_for_each_curve_of_a_batch(tau):
    fit = refined(X, CLEAN, loss=js.pinball(tau))
    errors = fit.fitted - wave(X) - np.quantile(CLEAN - wave(X), tau)
    assert np.mean(fit.residuals < 0) == pytest.approx(tau, abs=0.02)
    assert abs(errors.mean()) < 0.03
    assert rms(errors) < 0.13


@slow
def test_a_batch_is_a_loop_and_a_bad_curve_stays_alone():
    ys = np.where(np.arange(12)[:, None] == 4, np.inf, SPOILT)
    with pytest.warns(js.FitWarning, match="1 of 12 fits failed"):
        batch = js.refine(js.smoothing_spline(X, SPOILT), X, ys)
    assert batch.status[4] == js.Status.INFINITE_Y
    loop = [refined(X, y).fitted for y in ys[batch.ok]]
    assert_same(batch.fitted[batch.ok], loop, CLEAN, 1e-5)


@slow
@pytest.mark.parametrize("optimizer", [optax.adam(0.03), optax.lbfgs()], ids=["adam", "lbfgs"])
def test_an_optax_optimiser_reaches_the_same_fit(optimizer):
    with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
        fit = refined(X, Y, optimizer=optimizer)
    assert_same(fit.fitted, refined(X, Y).fitted, CLEAN, 0.01)


def test_running_out_of_steps_is_reported():
    with pytest.warns(js.FitWarning, match="before it converged"):
        fit = refined(
            X, Y, functools.partial(js.smoothing_spline, lam=1e-3), optimizer=optax.sgd(1e-6)
        )
    assert fit.status == js.Status.NOT_CONVERGED
    assert fit.ok


PROBE, DIRECTION = RNG.standard_normal((2, 100))


def probed(y, method=js.penalized_spline):
    return refined(X, y, method).fitted @ PROBE.astype(y.dtype)


@slow
def test_gradient_matches_central_differences(x64):
    # A longer step crosses a kink: the scale is a median, and the loss is in pieces.
    slope = (probed(Y + 1e-5 * DIRECTION) - probed(Y - 1e-5 * DIRECTION)) / 2e-5
    np.testing.assert_allclose(jax.jit(jax.grad(probed))(Y) @ DIRECTION, slope, rtol=1e-3)


@slow
@pytest.mark.parametrize("lam", [1e-3, None])
def test_float32_under_jit_and_grad(lam):
    method = functools.partial(js.smoothing_spline, lam=lam)
    compiled = jax.jit(jax.value_and_grad(functools.partial(probed, method=method)))
    value, gradient = compiled(jnp.asarray(Y))
    ahead, here, behind = (probed(Y + s * DIRECTION, method) for s in (1e-4, 0, -1e-4))
    assert float(value) == pytest.approx(here, abs=0.02)
    assert np.asarray(gradient) @ DIRECTION == pytest.approx((ahead - behind) / 2e-4, rel=0.02)
    for y in (np.where(HIT[1], np.nan, Y), np.ones(100)):
        assert_finite(compiled(jnp.asarray(y)))


def test_refusals():
    fit = js.smoothing_spline(X, Y)
    with pytest.raises(TypeError, match="fit is a Curve"):
        js.refine(fit.curve, X, Y)
    with pytest.raises(TypeError, match="loss='huber' must be a function"):
        js.refine(fit, X, Y, loss="huber")
    for tau in (0, 1, 90, "0.5"):
        with pytest.raises(ValueError, match=r"tau=.* between 0 and 1"):
            js.pinball(tau)
