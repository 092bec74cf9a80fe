"""The splines against stored answers from R: smooth.spline, mgcv and SemiPar."""

import json

import numpy as np
import pytest
from helpers import assert_same, dense_fit
from scipy.interpolate import BSpline

import jaxsmooth as js

# The first three pad to one length, so they share their programs.
DATA_SETS = ["lidar", "age_income", "mcycle", pytest.param("auto_mpg", marks=pytest.mark.slow)]


def read(shared, data, answers=None):
    x, y = np.loadtxt(shared / "data" / f"{data}.csv", delimiter=",", skiprows=1, unpack=True)
    return x, y, json.loads((shared / "reference" / f"{answers or data}.json").read_text())


@pytest.mark.parametrize("data", DATA_SETS)
@pytest.mark.parametrize("case", ["df5", "df12", "gcv"])
def test_smooth_spline_at_its_lambda(shared, data, case):
    x, y, stored = read(shared, data)
    r = stored["smooth_spline"][case]
    fit = js.smoothing_spline(x, y, lam=r["lambda_x"])
    # R has 0.3330 for 1/3 in its penalty. These are the gaps that leaves between R and SciPy.
    gap = {"lidar": 5e-7, "age_income": 2.3e-5, "mcycle": 2.3e-5, "auto_mpg": 6.2e-4}[data]
    assert_same(fit(stored["x"]), r["y"], y, gap)
    assert_same(fit(stored["predict_x"]), r["predict_value"], y, 40 * gap)
    assert fit.edf == pytest.approx(r["df"], rel=5e-4)


@pytest.mark.parametrize(
    ("data", "df"),
    [
        ("lidar", 9.3910),
        ("age_income", 7.8025),
        ("mcycle", 12.2528),
        pytest.param("auto_mpg", 59.1081, marks=pytest.mark.slow),
    ],
)
def test_gcv_chooses_the_exact_minimum(shared, data, df):
    x, y, _ = read(shared, data)
    assert js.smoothing_spline(x, y, criterion="gcv").edf == pytest.approx(df, abs=1e-3)


def gam_twin(x, y, basis, knots, **options):
    if basis == "ps":
        return js.penalized_spline(x, y, knots=knots[3:-3], **options)
    return js.smoothing_spline(x, y, knots=18, **options)


@pytest.mark.parametrize("data", DATA_SETS)
@pytest.mark.parametrize("basis", ["ps", "cr"])
@pytest.mark.parametrize("criterion", ["reml", pytest.param("gcv", marks=pytest.mark.slow)])
def test_mgcv_chooses_the_same_fit(shared, data, basis, criterion):
    x, y, stored = read(shared, data)
    r = stored["gam"][f"{basis}_{criterion}"]
    fit = gam_twin(x, y, basis, r["knots"], criterion=criterion)
    if (data, basis, criterion) == ("auto_mpg", "ps", "reml"):
        # Here mgcv's λ is not the global minimum, as the dense formula shows.
        model = BSpline.design_matrix(x, r["knots"], 3).toarray(), np.diff(np.eye(20), 2, axis=0)
        lams = fit.lam, r["lambda"], *np.geomspace(1e-3, 1e5, 50)
        ours, *others = (dense_fit(model, y, np.ones_like(y), lam)["reml"] for lam in lams)
        assert ours < min(others)
        return
    assert_same(fit(stored["x"]), r["fitted"], y, 1e-4)
    assert fit.lam == pytest.approx(r["lambda"], rel=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("data", DATA_SETS)
@pytest.mark.parametrize("basis", ["ps", "cr"])
def test_mgcv_at_its_lambda(shared, data, basis):
    x, y, stored = read(shared, data)
    r = stored["gam"][f"{basis}_gcv"]
    fit = gam_twin(x, y, basis, r["knots"], lam=r["lambda"])
    assert_same(fit(stored["x"]), r["fitted"], y, 1e-9)
    np.testing.assert_allclose([fit.edf, fit.sigma2], [r["edf"], r["scale"]], 1e-9)


SEMIPAR = {
    "trunc_poly": ({"basis": "truncated", "degree": 1}, 2),
    "radial_cubic": ({"basis": "thin_plate"}, 3),
}


@pytest.mark.parametrize(
    "basis", ["trunc_poly", pytest.param("radial_cubic", marks=pytest.mark.slow)]
)
def test_semipar_at_its_spar(shared, basis):
    x, y, stored = read(shared, "lidar", "semipar_lidar")
    options, power = SEMIPAR[basis]
    for r in stored[basis]:
        fit = js.penalized_spline(x, y, knots=35, lam=r["spar"] ** power, **options)
        assert_same(fit.fitted, r["fitted"], y, 1e-8)
        assert fit.edf == pytest.approx(r["df"], abs=1e-6)


@pytest.mark.parametrize(
    ("basis", "case"),
    [
        ("radial_cubic", "reml_default"),
        pytest.param("trunc_poly", "reml_trunc_poly", marks=pytest.mark.slow),
    ],
)
def test_semipar_chooses_the_same_fit(shared, basis, case):
    x, y, stored = read(shared, "lidar", "semipar_lidar")
    options, power = SEMIPAR[basis]
    fit = js.penalized_spline(x, y, knots=35, **options)
    assert_same(fit.fitted, stored[case]["fitted"], y, 1e-5)
    assert fit.lam ** (1 / power) == pytest.approx(stored[case]["spar"], rel=1e-4)


def as_printed(fit):
    """Araveeporn (2011) cuts the mean squared residual off after four decimals."""
    return int(1e4 * np.mean(fit.residuals**2))


def test_smoothing_spline_column_of_table_2(shared):
    x, y, stored = read(shared, "lidar", "table2_lidar")
    knots = np.sort(x)[220 * np.arange(101) // 100]  # R's default subset
    fits = [js.smoothing_spline(x, y, knots=knots, spar=spar) for spar in (0.1, 0.5, 0.75, 0.99)]
    assert [as_printed(fit) for fit in fits] == [37, 55, 59, 73]
    for fit, r in zip(fits, stored["smoothing_spline"], strict=True):
        assert fit.lam / r["lambda_x"] == pytest.approx(3.696207 / 3.705432, rel=1e-6)


def test_penalized_spline_column_of_table_2(shared):
    x, y, _ = read(shared, "lidar")
    fits = [
        js.penalized_spline(x, y, basis="truncated", degree=1, knots=35, lam=spar**2)
        for spar in (1, 10, 100, 1000)
    ]
    assert [as_printed(fit) for fit in fits] == [53, 57, 62, 109]
