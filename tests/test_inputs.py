"""What the shared wrapper accepts, what it refuses, and how a fit behaves as a value."""

import datetime

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, sine

import jaxsmooth as js
from jaxsmooth.runtime.status import FitWarning, Status

X, Y = sine()
_, YS = sine(batch=(3,))
DAYS = pd.date_range("2024-01-01", periods=100)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": 1.0}, ValueError, "x is a single number"),
        ({"x": None}, ValueError, "x is a single number"),
        ({"y": [[1, 2], [1, 2, 3]]}, ValueError, "y has rows of unequal length"),
        ({"y": YS.T}, ValueError, "one curve in each row"),
        ({"y": DAYS}, TypeError, "y holds dates"),
        ({"y": pd.Series(["a"] * 100)}, TypeError, "y .* strings"),
        ({"y": [{}] * 100}, TypeError, "y must hold real numbers"),
        ({"weights": np.ones(3)}, ValueError, r"weights has shape \(3,\)"),
        ({"x": np.stack([X, X]), "y": YS}, ValueError, r"x \(2,\), y \(3,\)"),
        ({"y": YS, "lam": [1, 2]}, ValueError, r"lam \(2,\)"),
        ({"lam": 1, "df": 4}, ValueError, "lam and df .* only one"),
        ({"lam": -1}, ValueError, "lam is negative"),
        ({"lam": np.nan}, ValueError, "lam is negative or NaN"),
        ({"lam": "auto"}, TypeError, "lam .* strings"),
        ({"df": np.nan}, ValueError, "df=nan is out of reach"),
        ({"spar": np.inf}, ValueError, "spar is not finite"),
        ({"criterion": "cv"}, ValueError, "criterion='cv' is unknown; use one of 'reml'"),
        ({"knots": 2.5}, TypeError, "knots=2.5 must be a whole number"),
        ({"knots": True}, TypeError, "knots=True must be a whole number"),
        ({"knots": -1}, ValueError, "knots=-1 .* from 0"),
        ({"knots": "search"}, ValueError, "knots='search' is unknown"),
        ({"knots": [0.5]}, ValueError, "give both ends"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        js.smoothing_spline(**{"x": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "fourier"}, "basis='fourier' is unknown"),
        ({"basis": "thin_plate", "degree": 2}, "degree=2 does not go with"),
        ({"degree": 0}, "degree=0 .* from 1"),
    ],
)
def test_refusals_of_a_basis(options, message):
    with pytest.raises(ValueError, match=message):
        js.penalized_spline(X, Y, **options)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((DAYS,), TypeError, "x_new holds dates, but the curve was fitted to numbers"),
        (([],), ValueError, "x_new is empty"),
        ((X, -1), ValueError, "deriv=-1"),
        ((np.stack([X, X]),), ValueError, r"the fit \(3,\), x_new \(2,\)"),
    ],
)
def test_refusals_to_evaluate(arguments, error, message):
    with pytest.raises(error, match=message):
        js.smoothing_spline(X, YS)(*arguments)


def test_a_data_frame_has_one_curve_in_each_column():
    fit = js.smoothing_spline(pd.DataFrame({"x": X}), pd.DataFrame(YS.T))
    np.testing.assert_array_equal(fit.fitted, js.smoothing_spline(X, YS).fitted)


def test_dates_count_in_days():
    fit, plain = js.smoothing_spline(DAYS, Y), js.smoothing_spline(np.arange(100), Y)
    assert fit.lam == pytest.approx(plain.lam)
    for noon in (datetime.datetime(2024, 1, 3, 12), pd.Timestamp("2024-01-03T13:00+01:00")):
        assert fit(noon) == pytest.approx(plain(2.5))
    assert fit.integrate(datetime.date(2024, 1, 1), DAYS[9]) == pytest.approx(plain.integrate(0, 9))
    assert js.smoothing_spline(DAYS.where(np.arange(100) != 4), Y).n_used == 99


def test_nanosecond_timestamps_keep_their_digits():
    x = np.datetime64("2024-01-01", "ns") + np.arange(100) * np.timedelta64(1, "ms")
    assert_same(js.smoothing_spline(x, Y).fitted, js.smoothing_spline(X, Y).fitted, Y, 1e-4)


def test_x_new_broadcasts_as_x_does():
    fit = js.smoothing_spline(X, YS)
    own = np.stack([X, X / 2, X / 3])
    assert fit(0.5).shape == fit.integrate(0, 1).shape == (3,)
    assert_same(fit(X), fit.fitted, Y, 1e-12)
    assert_same(fit(own), [one(x) for one, x in zip(fit, own, strict=True)], Y, 1e-12)
    assert_same(fit[0](X.reshape(4, 25)), fit.fitted[0].reshape(4, 25), Y, 1e-12)
    assert np.isnan(fit[0]([np.nan, np.inf, 0.5])).tolist() == [True, True, False]


def test_a_batch_indexes_like_an_array():
    fit = js.smoothing_spline(X, YS)
    assert len(fit) == 3
    for index in (1, -1, slice(1, None), np.array([True, False, True]), [2, 0], (..., 1)):
        np.testing.assert_array_equal(fit[index].lam, fit.lam[index])
        assert fit[index].fitted.shape == (*fit.lam[index].shape, 100)
    for fail in (lambda: fit[3], lambda: fit[0, 0], lambda: fit[0][0]):
        with pytest.raises(IndexError):
            fail()


def test_the_result_follows_the_precision_of_y():
    assert js.smoothing_spline(X.astype(np.float32), Y).fitted.dtype == np.float64
    assert not jax.config.jax_enable_x64
    narrow = js.smoothing_spline(X, jnp.asarray(Y))
    assert narrow.fitted.dtype == narrow(X).dtype == np.float32
    assert_same(narrow.fitted, js.smoothing_spline(X, Y).fitted, Y, 0.01)


def test_float64_weights_beyond_float32_are_not_lost():
    y = Y.astype(np.float32)
    for scale in (1e-30, 1e30):
        fit = js.smoothing_spline(X, y, weights=np.full(100, scale))
        assert_same(fit.fitted, js.smoothing_spline(X, y).fitted, Y, 1e-3)


def test_a_fit_keeps_its_own_copy_of_the_data():
    x, y, weights, lam = X.copy(), Y.copy(), np.ones(100), np.array(0.01)
    fit = js.smoothing_spline(x, y, weights=weights, lam=lam)
    for array in (x, y, weights, lam):
        array *= 0
    np.testing.assert_array_equal([fit.x, fit.y, fit.weights], [X, Y, np.ones(100)])
    assert fit.lam == fit.settings["lam"] == 0.01


def test_a_bad_setting_fails_only_its_own_curve():
    with pytest.warns(FitWarning, match=r"1 of 3 fits failed.*At \[1\]: lam is negative"):
        fit = js.smoothing_spline(X, Y, lam=[1, -1, 2])
    assert fit.status.tolist() == [Status.OK, Status.BAD_LAM, Status.OK]
    assert "1 × lam is negative" in fit.summary()
