"""`pade` with given degrees: certified minima, exact data, and no pole whatever happens."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.polynomial.polynomial import polyder, polyroots, polyval
from scipy.integrate import quad
from scipy.optimize import least_squares

import jaxsmooth as js

X = np.linspace(1, 5, 60)
# One pair of poles at 3 ± 0.5i, and a real one at 6.
TOP, BOTTOM = np.array([1, 2, -1, 0.1]), np.poly([3 + 0.5j, 3 - 0.5j, 6]).real[::-1] / -55.5


def pade(x, y, degrees=(3, 3), **options):
    return js.pade(x, y, degrees=degrees, **options)


def truth(x):
    return polyval(x, TOP) / polyval(x, BOTTOM)


def noisy(x=X, seed=0):
    return truth(x) + 2 * np.random.default_rng(seed).standard_normal(len(x))


@pytest.mark.parametrize(
    "name", ["thurber", *(pytest.param(n, marks=pytest.mark.slow) for n in ("hahn1", "kirby2"))]
)
def test_nist_certified_values(shared, name):
    case = json.loads((shared / "data/nist.json").read_text())[name]
    x, y = np.loadtxt(shared / "data" / case["file"], delimiter=",", skiprows=1).T
    fit = pade(x, y, (case["numerator_degree"], case["denominator_degree"]))
    assert np.sum(fit.residuals**2) == pytest.approx(case["certified_rss"], rel=1e-8)
    np.testing.assert_allclose(fit.numerator, case["numerator_ascending"], rtol=1e-6)
    np.testing.assert_allclose(fit.denominator, case["denominator_ascending"], rtol=1e-6)


def test_a_rational_function_is_recovered():
    fit = pade(X, truth(X))
    np.testing.assert_allclose(fit.numerator, TOP, rtol=1e-9)
    np.testing.assert_allclose(fit.denominator, BOTTOM, rtol=1e-9)
    order = np.argsort(fit.poles.imag)
    poles = np.array([3 - 0.5j, 6, 3 + 0.5j])
    np.testing.assert_allclose(fit.poles[order], poles, rtol=1e-9)
    residues = polyval(poles, TOP) / polyval(poles, polyder(BOTTOM))
    np.testing.assert_allclose(fit.residues[order], residues, rtol=1e-8)


def test_beyond_the_data_it_turns_to_its_tangent_before_a_pole():
    fit = pade(X, truth(X))
    followed = np.array([-100, 0, 5.3, 5.5])
    np.testing.assert_allclose(fit(followed), truth(followed), rtol=1e-8)
    slope = (truth(5.5 + 1e-6) - truth(5.5 - 1e-6)) / 2e-6
    np.testing.assert_allclose(fit([6.0, 9.0]), truth(5.5) + slope * np.array([0.5, 3.5]), 1e-7)
    area = quad(truth, -20, 5.5, points=[1, 3])[0] + 2 * truth(5.5) + 2 * slope
    assert fit.integrate(-20, 7.5) == pytest.approx(area, rel=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_it_does_as_well_as_a_search_that_starts_at_the_truth(seed):
    y, weights = noisy(seed=seed), np.random.default_rng(seed).uniform(0.5, 2, len(X))

    def residuals(beta):
        return weights**0.5 * (y - polyval(X, beta[:4]) / polyval(X, np.r_[1, beta[4:]]))

    reference = least_squares(residuals, np.r_[TOP, BOTTOM[1:]], ftol=1e-14, xtol=1e-14)
    assert weights @ pade(X, y, weights=weights).residuals ** 2 <= 2 * reference.cost * (1 + 1e-9)


def test_no_pole_enters_the_data():
    rng = np.random.default_rng(0)
    outlier = noisy() + 1e3 * (np.arange(len(X)) == 20)
    for y in [1 / (X - 2.5), np.sign(X - 3), outlier, *rng.standard_normal((10, len(X)))]:
        fit = pade(X, y)
        zeros = polyroots(fit.denominator)
        assert not np.any((zeros.imag == 0) & (zeros.real >= 1) & (zeros.real <= 5))
        assert np.sum(fit.residuals**2) <= np.polyfit(X, y, 3, full=True)[1][0]


def test_degrees_higher_than_the_data_need():
    for y in (np.full_like(X, 7), 2 - X, 1 / (1 + X)):
        np.testing.assert_allclose(pade(X, y).fitted, y, atol=1e-10)
    with pytest.raises(ValueError, match="lower the degrees"):
        pade(np.floor(X * 1.2), noisy())


def test_training_cannot_put_a_pole_in_the_data():
    curve = jax.tree.map(jnp.float32, pade(X, noisy()).curve)
    grid = np.linspace(1, 5, 2001, dtype=np.float32)
    target = np.clip(1 / (grid - 2.5001), -1e3, 1e3)
    optimizer = optax.adam(0.3)

    @jax.jit
    def step(curve, state):
        loss, gradient = jax.value_and_grad(lambda c: jnp.mean((c(grid) - target) ** 2))(curve)
        with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
            updates, state = optimizer.update(gradient, state)
        return optax.apply_updates(curve, updates), state, loss

    trained, state = curve, optimizer.init(curve)
    for _ in range(100):
        trained, state, loss = step(trained, state)
        assert np.isfinite(loss)
    assert not np.allclose(trained.form.angles, curve.form.angles)
    for angles in np.pi / 2 * np.random.default_rng(0).integers(-3, 4, (30, 3)):
        form = dataclasses.replace(curve.form, angles=jnp.float32(angles))
        assert np.isfinite(step(dataclasses.replace(curve, form=form), state)[2])


@pytest.mark.slow
def test_gradients_match_differences(x64):
    def loss(x, y, weights):
        return jnp.sum(pade(x, y, weights=weights).fitted[::7] ** 2)

    point, value_and_gradient = [X, noisy(), X], jax.jit(jax.value_and_grad(loss, (0, 1, 2)))
    for index, gradient in enumerate(value_and_gradient(*point)[1]):
        step = 1e-5 * np.random.default_rng(index).standard_normal(len(X))
        up, down = (
            value_and_gradient(*point[:index], point[index] + each, *point[index + 1 :])[0]
            for each in (step, -step)
        )
        np.testing.assert_allclose(gradient @ step, (up - down) / 2, rtol=1e-4)
    for y in (np.full_like(X, 7), 2 - X, truth(X)):
        assert np.isfinite(value_and_gradient(X, y, X)[1]).all()


@pytest.mark.slow
def test_frozen_poles_make_the_fit_a_projection(x64):
    hat = jax.jacfwd(lambda y: pade(X, y, freeze_choice=True).fitted)(noisy())
    np.testing.assert_allclose(hat @ hat, hat, atol=1e-10)
    assert np.trace(hat) == pytest.approx(4)


@pytest.mark.slow
def test_float32_agrees_with_float64():
    narrow = jax.jit(lambda y: pade(X, y).fitted)
    for y in [truth(X), *(noisy(seed=seed) for seed in range(5))]:
        assert np.abs(np.asarray(narrow(y)) - pade(X, y).fitted).max() < 0.01 * y.std()


@pytest.mark.slow
@pytest.mark.parametrize(("top", "bottom"), [([1, 2, -1], [1]), ([2], [1, -0.6, 0.1])])
def test_unequal_degrees(top, bottom):
    y = polyval(X, top) / polyval(X, bottom)
    fit = pade(X, y, (len(top) - 1, len(bottom) - 1))
    np.testing.assert_allclose(np.r_[fit.numerator, fit.denominator], top + bottom, rtol=1e-9)
    assert fit.poles.shape == (len(bottom) - 1,)
    expected = quad(lambda x: polyval(x, top) / polyval(x, bottom), 0, 6)[0]
    assert fit.integrate(0, 6) == pytest.approx(expected)


@pytest.mark.slow
def test_a_long_curve_is_polished_on_all_its_rows():
    x = np.random.default_rng(0).uniform(1, 5, 20_000)
    np.testing.assert_allclose(pade(x, truth(x)).denominator, BOTTOM, rtol=1e-9)
