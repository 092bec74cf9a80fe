"""Kernel regression against dense weighted least squares, R, and finite differences."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxsmooth import FitWarning, Status, kernel_regression

TEXTBOOK = {
    "uniform": lambda d: 1.0 * (d <= 1),
    "triangular": lambda d: np.maximum(1 - d, 0),
    "epanechnikov": lambda d: np.maximum(1 - d**2, 0),
    "quartic": lambda d: np.maximum(1 - d**2, 0) ** 2,
    "triweight": lambda d: np.maximum(1 - d**2, 0) ** 3,
    "tricube": lambda d: np.maximum(1 - d**3, 0) ** 3,
    "gaussian": lambda d: np.exp(-(d**2) / 2),
}
N = 200
LONG = 2500


def crossing(*quick):
    """Every kernel and degree, of which only `quick` run by default."""
    return [
        pytest.param(kernel, degree, marks=() if (kernel, degree) in quick else pytest.mark.slow)
        for kernel in TEXTBOOK
        for degree in range(3)
    ]


def hat_matrix(x, at, bandwidth, kernel="gaussian", degree=1, weights=1.0):
    offsets = (x[None] - at[:, None]) / bandwidth
    root = np.sqrt(weights * TEXTBOOK[kernel](np.abs(offsets)))
    design = root[..., None] * offsets[..., None] ** np.arange(degree + 1)
    return np.linalg.pinv(design)[:, 0] * root


def exact_score(criterion, x, y, bandwidth, kernel, degree):
    hat, n = hat_matrix(x, x, bandwidth, kernel, degree), len(x)
    squares, edf = (y - hat @ y) ** 2, np.trace(hat)
    if criterion == "loocv":
        return np.mean(squares / (1 - np.diag(hat)) ** 2)
    if criterion == "gcv":
        return squares.mean() / (1 - edf / n) ** 2
    return squares.mean() * np.exp(1 + 2 * (edf + 1) / (n - edf - 2))


def sine(n=N, seed=0, x=None):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=n) if x is None else x
    return x, np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=len(x))


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)


@pytest.mark.parametrize(
    ("kernel", "degree"),
    crossing(
        ("uniform", 0), ("triangular", 1), ("epanechnikov", 2), ("quartic", 0), ("triweight", 0),
        ("tricube", 1), ("gaussian", 1),
    ),
)  # fmt: skip
def test_is_the_weighted_least_squares_fit(kernel, degree):
    x, y = sine()
    x[:30] = x[30:60]
    weights = np.random.default_rng(1).uniform(0.2, 3, N)
    y[-10:] = np.nan  # so that `fitted` is also checked between the rows
    fit = kernel_regression(x, y, weights=weights, bandwidth=0.15, kernel=kernel, degree=degree)
    hat = hat_matrix(x[:-10], x, 0.15, kernel, degree, weights[:-10])
    assert_close(fit.fitted, hat @ y[:-10], 1e-11)
    assert_close(fit.edf, np.trace(hat), 1e-10)


@pytest.mark.parametrize(("kernel", "degree"), crossing(("gaussian", 1), ("uniform", 2)))
def test_long_curves_match_the_exact_sum_at_any_bandwidth(kernel, degree):
    x, y = sine(LONG)
    for design in (x, x**6, np.round(x, 2)):
        for bandwidth in (1e-4, 0.0031, 0.055, 30):
            fit = kernel_regression(design, y, bandwidth=bandwidth, kernel=kernel, degree=degree)
            exact = hat_matrix(design, design[:60], bandwidth, kernel, degree) @ y
            assert_close(fit.fitted[:60], exact, 1e-6)


@pytest.mark.slow
def test_padding_changes_nothing():
    x, y = sine()
    fit = kernel_regression(x, y)
    padded = kernel_regression(*(np.pad(a, (7, 9000), constant_values=np.nan) for a in (x, y)))
    assert_close(padded.bandwidth, fit.bandwidth, 1e-10)
    assert_close(padded.fitted[7 : 7 + N], fit.fitted, 1e-8)


@pytest.mark.parametrize("n", [N, LONG])
def test_rows_on_the_edge_of_a_uniform_window_count(n):
    steps, (_, y) = np.arange(n), sine(n)
    degree = 0 if n == N else 2
    expected = hat_matrix(steps, steps[::11], 3, "uniform", degree) @ y
    for scale, shift in [(1, 0), (0.1, 0), (1e-9, 0), (2.5e10, 0), (0.1, 1000), (0.7, 1.7e9)]:
        x = shift + scale * steps
        fit = kernel_regression(x, y, bandwidth=3 * scale, kernel="uniform", degree=degree)
        assert_close(fit.fitted[::11], expected, 1e-5)


@pytest.mark.parametrize(
    ("criterion", "kernel", "degree"),
    [
        ("aicc", "gaussian", 1),
        ("gcv", "epanechnikov", 0),
        ("loocv", "gaussian", 2),
        pytest.param("gcv", "tricube", 2, marks=pytest.mark.slow),
        pytest.param("loocv", "gaussian", 0, marks=pytest.mark.slow),
        pytest.param("aicc", "triangular", 1, marks=pytest.mark.slow),
    ],
)
def test_the_chosen_bandwidth_minimises_the_exact_criterion(criterion, kernel, degree):
    x, y = sine(140)
    fit = kernel_regression(x, y, criterion=criterion, kernel=kernel, degree=degree)
    chosen = exact_score(criterion, x, y, fit.bandwidth, kernel, degree)
    scores = [exact_score(criterion, x, y, h, kernel, degree) for h in np.geomspace(0.02, 1, 40)]
    assert chosen <= 1.005 * min(scores)
    np.testing.assert_allclose(fit.criterion_path.value.min(), chosen, rtol=0.02)


def test_the_reported_bandwidth_reproduces_the_fit():
    x, y = sine()
    fit = kernel_regression(1e4 * x, y)
    again = kernel_regression(1e4 * x, y, bandwidth=fit.bandwidth)
    assert_close(again.fitted, fit.fitted, 1e-12)
    assert_close(fit(1e4 * x), fit.fitted, 1e-12)
    assert again.criterion_path is None


def test_units_order_and_the_scale_of_the_weights_do_not_matter():
    x, y = sine()
    fit = kernel_regression(x, y)
    other = kernel_regression(1e-9 * x[::-1], 1e12 * y[::-1], weights=np.full(N, 1000.0))
    assert_close(other.fitted[::-1] / 1e12, fit.fitted, 1e-9)
    assert_close(other.bandwidth * 1e9, fit.bandwidth, 1e-9)


def test_lines_are_reproduced_and_noise_is_flattened():
    x, _ = sine()
    for y in (np.full(N, 3.0), 2 - 5 * x):
        assert_close(kernel_regression(x, y).fitted, y, 1e-11)
    assert_close(kernel_regression(x, np.sin(6 * x)).fitted, np.sin(6 * x), 0.005)
    noise = np.random.default_rng(2).normal(size=(9, N))
    assert np.median([kernel_regression(x, y).edf for y in noise]) < 3


@pytest.mark.parametrize("distinct", [2, 3, 4])
def test_a_few_points_give_nearly_their_line(distinct):
    x, y = (np.where(np.arange(N) < distinct, a, np.nan) for a in sine())
    fit = kernel_regression(x, y)
    line = np.polynomial.Polynomial.fit(x[:distinct], y[:distinct], 1)
    assert_close(fit.fitted[:distinct], line(x[:distinct]), 0.1 * np.nanstd(y))


def test_a_far_row_does_not_blur_the_rest():
    x, y = sine()
    x[0] = 1000
    fit = kernel_regression(x, y)
    assert np.mean((fit.fitted - np.sin(2 * np.pi * x))[1:] ** 2) < 0.01


def test_gaps_are_bridged_and_the_ends_are_held():
    x, y = sine(x=np.r_[np.linspace(0, 0.2, 100), np.linspace(0.8, 1, 100)])
    fit = kernel_regression(x, y, bandwidth=0.01)
    middle = np.linspace(0.27, 0.73, N)
    assert_close(fit(middle), np.interp(middle, x, fit.fitted), 1e-12)
    assert_close(fit(np.repeat([-1e30, 2], 100)), np.repeat(fit.fitted[[0, -1]], 100), 1e-12)
    crossing_over = fit(np.linspace(0.2, 0.27, N))
    assert np.abs(np.diff(crossing_over)).max() < 0.05
    assert np.abs(crossing_over - fit.fitted[99]).max() < 0.6


def test_windows_of_one_row_join_the_dots():
    x, y = sine(x=np.linspace(0, 1, N))
    fit = kernel_regression(x, y, bandwidth=1e-300)
    between = np.linspace(0.001, 0.999, N)
    assert_close(fit(between), np.interp(between, x, y), 1e-11)
    assert_close(fit.edf, N, 1e-9)


def test_slopes_and_integrals_follow_the_curve():
    x, y = sine()
    fit = kernel_regression(x, y)
    at = np.linspace(-0.3, 1.3, N)
    assert_close(fit(at, deriv=1), (fit(at + 1e-7) - fit(at - 1e-7)) / 2e-7, 1e-5)
    fine = np.linspace(-0.3, 0.6, 20 * N)
    values = np.concatenate([fit(part) for part in fine.reshape(20, N)])
    assert_close(fit.integrate(-0.3, 0.6), np.trapezoid(values, fine), 1e-6)


def test_each_curve_has_its_own_bandwidth_and_status():
    x, y = sine()
    with pytest.warns(FitWarning, match="bandwidth must be positive"):
        fits = kernel_regression(x, y, bandwidth=[0.02, -1, 0.3])
    assert list(fits.status) == [Status.OK, Status.BAD_BANDWIDTH, Status.OK]
    assert_close(fits.fitted[2], hat_matrix(x, x, 0.3) @ y, 1e-11)


@pytest.mark.parametrize(
    "option",
    [{"kernel": "box"}, {"degree": 3}, {"criterion": "reml"}]
    + [{"bandwidth": value} for value in (0, np.nan, np.inf)],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        kernel_regression(*sine(), **option)


def summary(x, y, weights, **options):
    fit = kernel_regression(x, y, weights=weights, **options)
    return jnp.sum(jnp.sin(3 * fit.fitted)) + fit.edf


@pytest.mark.parametrize("n", [N, pytest.param(LONG, marks=pytest.mark.slow)])
def test_gradients_include_the_choice_of_bandwidth(x64, n):
    rng = np.random.default_rng(3)
    data = (*sine(n), rng.uniform(0.5, 2, n))
    gradient = jax.jit(jax.grad(lambda data: summary(*data)))
    for index, slope in enumerate(gradient(data)):
        step = 1e-8 * rng.normal(size=n)  # a longer one moves rows between the search's bins
        up, down = (
            summary(*data[:index], data[index] + move, *data[index + 1 :]) for move in (step, -step)
        )
        np.testing.assert_allclose(slope @ step, (up - down) / 2, rtol=1e-5)

    x, y, weights = data
    some = np.arange(n) % 3 > 0
    for awkward in [(x, 0 * y), (x, 2 * x), (np.round(5 * x), y), (x, np.where(some, y, np.nan))]:
        assert np.isfinite(gradient((*awkward, weights))).all()


def test_a_frozen_choice_leaves_the_hat_matrix(x64):
    x, y = sine()
    fitted = jax.jit(lambda y: kernel_regression(x, y, freeze_choice=True).fitted)
    direction = np.random.default_rng(4).normal(size=N)
    hat = hat_matrix(x, x, kernel_regression(x, y).bandwidth)
    assert_close(jax.jvp(fitted, (y,), (direction,))[1], hat @ direction, 1e-10)


@pytest.mark.parametrize("n", [N, pytest.param(5000, marks=pytest.mark.slow)])
def test_float32_agrees_with_float64(n):
    x, y = sine(n)
    x = 1.7e9 + 1000 * x
    narrow = jax.jit(lambda y: kernel_regression(x, y).fitted)(y)
    assert narrow.dtype == np.float32
    assert_close(narrow, kernel_regression(x, y).fitted, 1e-3)


def read_columns(shared, name):
    return np.loadtxt(shared / "data" / f"{name}.csv", delimiter=",", skiprows=1, unpack=True)


@pytest.mark.parametrize(
    "name", ["lidar", "age_income", "mcycle", pytest.param("auto_mpg", marks=pytest.mark.slow)]
)
def test_matches_ksmooth_in_r(shared, name):
    x, y = read_columns(shared, name)
    first_rows = np.unique(x, return_index=True)[1]
    for answer in json.loads((shared / "reference" / f"{name}.json").read_text())[
        "ksmooth"
    ].values():
        box = answer["kernel"] == "box"
        kernel, width = ("uniform", answer["half_width"]) if box else ("gaussian", answer["sd"])
        fit = kernel_regression(x, y, bandwidth=width, kernel=kernel, degree=0)
        # R cuts its Gaussian off at four standard deviations.
        assert_close(fit.fitted[first_rows], answer["y"], (1e-12 if box else 3e-4) * y.std())


def test_reproduces_table_2_of_araveeporn(shared):
    x, y = read_columns(shared, "lidar")
    grid = np.linspace(x.min(), x.max(), len(x))
    for width, printed in {2: 0.0016, 5: 0.0050, 10: 0.0054, 100: 0.0070}.items():
        fit = kernel_regression(x, y, bandwidth=width / 2, kernel="uniform", degree=0)
        assert printed <= np.mean((y - fit(grid)) ** 2) < printed + 1e-4  # the paper truncates


@pytest.mark.slow
def test_the_gradient_at_thousands_of_points(x64):
    x, y = sine(30)
    targets = np.linspace(0, 1, 5000)
    gradient = jax.jit(jax.grad(lambda y: kernel_regression(x, y, bandwidth=0.1)(targets).sum()))
    assert_close(gradient(y), hat_matrix(x, targets, 0.1).sum(axis=0), 1e-8)
