"""`SmoothRegressor` behaves as scikit-learn expects, and fits what the library fits."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxsmooth as js
from jaxsmooth.sklearn import SmoothRegressor
from jaxsmooth.smoothers.signatures import methods_by_option

RNG = np.random.default_rng(0)
X = np.linspace(0, 10, 40)[:, None]
Y = np.sin(X) + 0.2 * RNG.normal(size=(40, 2))


class FirstFeature(SmoothRegressor):
    """The checks make several features. This ignores all but one, and changes nothing else."""

    def _feature(self, X):
        return X[:, 0]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # their signal is in the other features
        return tags


@parametrize_with_checks(
    [FirstFeature("smoothing_spline", lam=0.5)],
)
def test_the_estimator_checks(estimator, check):
    check(estimator)


def test_every_option_of_every_method_can_be_tuned():
    assert set(SmoothRegressor().get_params()) >= {"method", *methods_by_option()}


def test_it_predicts_what_the_library_fits():
    weights = RNG.uniform(0.5, 2, 40)
    model = SmoothRegressor("smoothing_spline", lam=0.5).fit(X, Y, sample_weight=weights)
    expected = js.smoothing_spline(X, Y[:, 1], weights=weights, lam=0.5)([2.5, 7.5])
    np.testing.assert_allclose(model.predict([[2.5], [7.5]])[:, 1], expected)


def test_a_grid_search_over_a_pipeline_finds_the_middle_smoothing():
    frame = pd.DataFrame({"t": X[:, 0], "other": "text"})
    select = make_column_transformer((StandardScaler(), ["t"]))
    pipeline = make_pipeline(select, SmoothRegressor("smoothing_spline"))
    grid = {"smoothregressor__lam": [1e-9, 1e-2, 1e4]}
    search = GridSearchCV(pipeline, grid, cv=KFold(5, shuffle=True, random_state=0))
    assert search.fit(frame, Y[:, 0]).best_params_ == {"smoothregressor__lam": 1e-2}


@pytest.mark.parametrize(
    ("model", "features", "message"),
    [
        (SmoothRegressor("smoothing_spline"), Y, "X has 2 features"),
        (SmoothRegressor("lowess"), X, "method='lowess' is unknown"),
        (SmoothRegressor("smoothing_spline", degree=2), X, "degree is not an option"),
    ],
)
def test_misuse_is_named(model, features, message):
    with pytest.raises(ValueError, match=message):
        model.fit(features, Y[:, 0])
