"""A fit is a pytree: it passes through `jit`, trains under optax, and pickles."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
from helpers import assert_same, every_method, methods, noisy, wave

N = 100
X = (np.arange(N) + np.random.default_rng(5).uniform(-0.4, 0.4, N)) / N
Y = noisy(X)
X_NEW = np.linspace(0.03, 0.97, N)


@methods(fast=["smoothing_spline"])
def test_a_fit_passes_through_jit(method):
    x = 1.7e9 + 100 * X
    fit = method(x, Y)
    narrowed = jax.jit(lambda fit: fit)(fit)
    assert type(narrowed) is type(fit)
    assert_same(narrowed(x), fit.fitted, Y, 1e-4)
    assert_same(jax.jit(lambda fit: fit(x))(fit), fit.fitted, Y, 1e-4)


@methods(fast=["smoothing_spline"])
def test_a_float64_fit_takes_float32_tracers(method):
    fit = method(X, Y)
    slopes = jax.jit(jax.vmap(jax.grad(fit)))(X_NEW)
    assert slopes.dtype == np.float32
    assert_same(slopes, fit(X_NEW, deriv=1), fit(X_NEW, deriv=1), 1e-3)


@methods(fast=["smoothing_spline", "pade"])
def test_optax_trains_a_curve(method):
    start, optimizer = method(X, Y).curve, optax.adam(0.01)
    target = (wave(X_NEW) + 0.5 * X_NEW).astype(np.float32)

    def step(carry, _):
        curve, state = carry
        loss, gradient = jax.value_and_grad(lambda c: jnp.mean((c(X_NEW) - target) ** 2))(curve)
        updates, state = optimizer.update(gradient, state)
        return (optax.apply_updates(curve, updates), state), loss

    train = jax.jit(lambda curve: jax.lax.scan(step, (curve, optimizer.init(curve)), length=200))
    with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
        (trained, _), losses = train(start)
    assert losses[-1] < 0.05 * losses[0]
    assert np.abs(trained(np.linspace(X[0], X[-1], 1000))).max() < 2
    assert jax.tree.leaves(trained.frame) == list(np.float32(jax.tree.leaves(start.frame)))


@every_method
def test_pickling(method):
    fit = method(X, Y)
    restored = pickle.loads(pickle.dumps(fit))
    np.testing.assert_array_equal(restored(X_NEW), fit(X_NEW))
    assert jax.tree.structure(restored) == jax.tree.structure(fit)
    assert repr(restored) == repr(fit)
