"""Plots and data frames show the numbers of the fit."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot

import jaxsmooth as js
from jaxsmooth.runtime.status import FitWarning

matplotlib.use("agg")
X = np.linspace(0, 10, 40)
Y = np.sin(X) + 0.2 * np.random.default_rng(0).normal(size=(3, 40))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def fit():
    return js.smoothing_spline(X, np.where(np.arange(40) == 3, np.nan, Y[0]))


@pytest.fixture(scope="module")
def batch():
    with pytest.warns(FitWarning):
        return js.smoothing_spline(X, Y * [[1], [np.nan], [1]])


def test_the_plot_has_the_data_the_curve_and_the_band(fit):
    _, ax = pyplot.subplots()
    ax.set_xlabel("mine")
    assert fit.plot(ax=ax, level=0.9) is ax
    points, band = ax.collections
    np.testing.assert_array_equal(points.get_offsets(), np.delete([X, Y[0]], 3, axis=1).T)
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1], ax.get_xlabel()) == (0, 10, "mine")
    np.testing.assert_allclose(y, fit(x))
    lower, upper = fit.interval(x, 0.9)
    edge = band.get_paths()[0].vertices[:, 1]
    assert (edge.min(), edge.max()) == pytest.approx((lower.min(), upper.max()))


def test_the_residual_plot(fit):
    drawn = fit.plot(kind="residuals").collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(drawn, np.delete(Y[0] - fit.fitted, 3))


def test_the_criterion_plot_marks_the_choice_at_its_minimum(fit):
    path, mark = fit.plot(kind="criterion").lines
    lam, score = path.get_data()
    assert mark.get_xdata()[0] == fit.lam
    assert lam[np.nanargmin(score) + 1] < fit.lam < lam[np.nanargmin(score) - 1]


def test_a_batch_has_a_panel_for_each_curve(batch):
    axes = batch.plot(interval=None)
    assert [ax.get_title() for ax in axes] == ["curve 0", "curve 1", "curve 2"]
    assert axes[1].texts[0].get_text() == "no fit"
    np.testing.assert_array_equal(axes[2].collections[0].get_offsets()[:, 1], Y[2])
    with pytest.raises(ValueError, match="1 axes for 3 curves"):
        batch.plot(ax=axes[0])


def test_dates_come_back_as_dates():
    series = pd.Series(Y[0], pd.date_range("2024-03-01 00:00:07", periods=40, freq="1001ms"))
    fit = js.smoothing_spline(series.index, series)
    assert (fit.to_frame(interval=None).x == series.index).all()
    assert (fit.to_frame(series.index[:3], interval=None).x == series.index[:3]).all()
    ax = fit.plot(interval=None)
    assert isinstance(ax.xaxis.get_major_formatter(), dates.ConciseDateFormatter)
    assert ax.lines[0].get_xdata()[-1] == series.index[-1]


def test_a_frame_of_the_data(fit):
    frame = fit.to_frame()
    assert list(frame) == ["x", "y", "weight", "fitted", "residual", "lower", "upper"]
    expected = [X, fit.y, fit.weights, fit(X), fit.y - fit(X), *fit.interval(X)]
    np.testing.assert_allclose(frame.T, expected, atol=1e-9)


def test_a_frame_of_a_batch_at_new_points(batch):
    frame = batch.to_frame([1.0, 2.0], interval=None)
    assert frame[["curve", "x"]].T.to_numpy().tolist() == [[0, 0, 1, 1, 2, 2], [1, 2] * 3]
    np.testing.assert_array_equal(frame.fitted, batch([1.0, 2.0]).ravel())
