"""Every method under JAX's transforms, against eager calls and central differences."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import (
    assert_finite,
    assert_same,
    cosine,
    every_method,
    is_nonlinear,
    methods,
    noisy,
    rms,
    sine,
    smoothing_option,
    wave,
)

import jaxsmooth as js
from jaxsmooth.smoothers.table import METHODS

slow = pytest.mark.slow
N = 100
RNG = np.random.default_rng(5)
X = (np.arange(N) + RNG.uniform(-0.4, 0.4, N)) / N
X_NEW = np.linspace(0.03, 0.97, N)
PROBE = RNG.standard_normal(N)
DATA = {"x": X, "y": noisy(X), "weights": RNG.uniform(0.5, 2, N), "x_new": X_NEW}
DIRECTIONS = {name: RNG.standard_normal(N) * (0.1 if "x" in name else 1) for name in DATA}
CHEAP = ["smoothing_spline", "penalized_spline"]


def objective(method, data, **options):
    """One number that depends on the curve, its statistics and every argument."""
    fit = method(data["x"], data["y"], weights=data["weights"], **options)
    values = fit(data["x_new"]) + fit.fitted
    return values @ PROBE.astype(values.dtype) + 0.1 * fit.edf + 10 * fit.sigma2


def central_difference(function, step=1e-5):
    return (function(step) - function(-step)) / (2 * step)


def difference_along(method, name, **options):
    def moved(step):
        return objective(method, DATA | {name: DATA[name] + step * DIRECTIONS[name]}, **options)

    return central_difference(moved)


def gradient_tolerance(method):
    return 1e-3 if is_nonlinear(method) else 1e-5


@functools.cache
def full_gradient(method):
    return jax.jit(jax.value_and_grad(functools.partial(objective, method)))


@functools.cache
def y_gradient(method):
    """A float32 layer over concrete timestamps."""

    def loss(y):
        values = method(1.7e9 + 100 * X, y)(1.7e9 + 100 * X_NEW)
        return values @ PROBE.astype(values.dtype), values

    return jax.jit(jax.grad(loss, has_aux=True))


@methods(fast=[*CHEAP, "kernel_regression"])
@pytest.mark.parametrize("name", DATA)
def test_grad_matches_central_differences(x64, method, name):
    value, gradient = full_gradient(method)(DATA)
    assert value == pytest.approx(objective(method, DATA), rel=1e-6)
    assert gradient[name] @ DIRECTIONS[name] == pytest.approx(
        difference_along(method, name), rel=gradient_tolerance(method)
    )


AWKWARD = {
    "ties": {"x": np.round(X, 1)},
    "missing_y": {"y": np.where(np.arange(N) % 11, DATA["y"], np.nan)},
    "zero_weights": {"weights": np.where(np.arange(N) % 11, 1.0, 0)},
    "constant": {"y": np.full(N, 2.0)},
    "line": {"y": 1 + 2 * X},
    "no_noise": {"y": wave(X)},
    "two_x": {"x": np.round(X)},
    "outside": {"x_new": 5 * X_NEW - 2},
}


@methods(fast=[*CHEAP, "kernel_regression"])
@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_gradients_are_finite(x64, method, change):
    assert_finite(full_gradient(method)(DATA | change))


@methods(fast=CHEAP)
@pytest.mark.parametrize("case", ["missing_y", "constant", "line", "no_noise"])
def test_float32_gradients_are_finite(method, case):
    assert_finite(y_gradient(method)(jnp.asarray(AWKWARD[case]["y"])))


@methods(fast=CHEAP)
def test_float32_layer_on_timestamps(method):
    """The float32 gradient is checked against float64 differences."""
    agreed = []
    for y in noisy(X, batch=(5,)):
        gradient, values = y_gradient(method)(jnp.asarray(y))
        assert gradient.dtype == values.dtype == np.float32
        along = np.asarray(gradient, float) / np.linalg.norm(gradient)
        slope = central_difference(lambda s: method(X, y + s * along)(X_NEW) @ PROBE)  # noqa: B023
        close = np.abs(np.asarray(values) - method(X, y)(X_NEW)).max() < 0.03 * y.std()
        agreed.append(close and slope == pytest.approx(np.linalg.norm(gradient), rel=0.05))
    assert sum(agreed) >= (4 if is_nonlinear(method) else 5)


@slow
@every_method
@pytest.mark.parametrize(("n", "origin"), [(300, 0), (5000, 1.7e9)])
def test_float32_agrees_with_float64(method, n, origin):
    u = np.sort(np.random.default_rng(n).uniform(size=n))
    ys, probe = noisy(u, batch=(10,)), np.cos(9 * u)

    def loss(y):
        fitted = method(origin + n * u, y).fitted
        return jnp.sum((fitted - probe.astype(y.dtype)) ** 2), fitted

    def run():
        compiled = jax.jit(jax.grad(loss, has_aux=True))
        return map(np.array, zip(*(compiled(y) for y in ys), strict=True))

    gradients, fits = run()
    with jax.enable_x64(True):
        exact_gradients, exact_fits = run()
    assert (fits.dtype, exact_fits.dtype) == (np.float32, np.float64)
    needed = 9 if is_nonlinear(method) else 10
    assert np.sum(np.abs(fits - exact_fits).max(axis=1) < 0.03 * ys.std()) >= needed
    assert np.sum(np.array(list(map(cosine, gradients, exact_gradients))) > 0.99) >= needed
    assert rms(fits - wave(u)) < 1.05 * rms(exact_fits - wave(u))


@methods(fast=["smoothing_spline"])
def test_jvp_matches_central_differences(x64, method):
    push = jax.jit(lambda *pair: jax.jvp(functools.partial(objective, method), *pair)[1])
    expected = sum(difference_along(method, name) for name in DATA)
    assert push((DATA,), (DIRECTIONS,)) == pytest.approx(expected, rel=gradient_tolerance(method))


@methods(fast=["penalized_spline"])
def test_hessian_matches_central_differences(x64, method):
    plane = np.stack([DIRECTIONS["y"], PROBE])

    def on_plane(at):
        return objective(method, DATA | {"y": DATA["y"] + at @ plane})

    def second_difference(direction, step=1e-3):
        ahead, here, behind = (on_plane(s * np.array(direction)) for s in (step, 0, -step))
        return (ahead - 2 * here + behind) / step**2

    hessian = np.asarray(jax.jit(jax.hessian(on_plane))(jnp.zeros(2)))
    actual = [hessian[0, 0], hessian[1, 1], hessian.sum()]
    expected = [second_difference(d) for d in ([1.0, 0], [0, 1.0], [1.0, 1])]
    np.testing.assert_allclose(actual, expected, rtol=100 * gradient_tolerance(method))


@methods(fast=["smoothing_spline"])
def test_gradient_in_the_given_smoothing(x64, method):
    option = smoothing_option(method)
    given = getattr(method(X, DATA["y"]), option)

    def loss(log_factor):
        return objective(method, DATA, **{option: given * jnp.exp(log_factor)})

    assert jax.jit(jax.grad(loss))(0.0) == pytest.approx(central_difference(loss), rel=1e-6)


@slow
@pytest.mark.parametrize(
    ("method", "options"),
    [
        (js.smoothing_spline, {"criterion": "gcv"}),
        (js.smoothing_spline, {"criterion": "loocv"}),
        (js.smoothing_spline, {"df": 7.0}),
        (js.smoothing_spline, {"spar": 0.7}),
        (js.smoothing_spline, {"knots": 12}),
        (js.penalized_spline, {"criterion": "aicc", "basis": "truncated", "knots": 12}),
        (js.penalized_spline, {"basis": "thin_plate"}),
        (js.penalized_spline, {"knots": "search"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_gradients_under_other_options(x64, method, options):
    gradient = jax.jit(jax.grad(functools.partial(objective, method, **options)))(DATA)
    for name in DATA:
        expected = difference_along(method, name, **options)
        assert gradient[name] @ DIRECTIONS[name] == pytest.approx(expected, rel=1e-5)


@methods(fast=["penalized_spline"])
def test_freeze_choice_gives_the_gradient_at_the_chosen_smoothing(x64, method):
    gradient = jax.jit(jax.grad(lambda y: method(X, y, freeze_choice=True).fitted @ PROBE))
    slope = gradient(DATA["y"]) @ DIRECTIONS["y"]
    free = central_difference(lambda s: method(X, DATA["y"] + s * DIRECTIONS["y"]).fitted @ PROBE)
    assert_finite(slope)
    assert slope != pytest.approx(free, rel=1e-4)
    if not is_nonlinear(method):
        option = smoothing_option(method)
        held = {option: getattr(method(X, DATA["y"]), option)}
        assert slope == pytest.approx(method(X, DIRECTIONS["y"], **held).fitted @ PROBE, rel=1e-7)


def over_y(fitted, xs, ys):
    return jax.vmap(fitted, (None, 0))(xs[0], ys), [(xs[0], y) for y in ys]


def over_x(fitted, xs, ys):
    return jax.vmap(fitted, (0, None))(xs, ys[0]), [(x, ys[0]) for x in xs]


def nested(fitted, xs, ys):
    result = jax.vmap(jax.vmap(fitted, (None, 0)), (0, None))(xs, ys)
    return result.reshape(-1, N), [(x, y) for x in xs for y in ys]


def scanned(fitted, xs, ys):
    _, result = jax.lax.scan(lambda _, pair: (None, fitted(*pair)), None, (xs, ys))
    return result, list(zip(xs, ys, strict=True))


def in_while_loop(fitted, xs, ys):
    def step(state):
        i, result = state
        return i + 1, result.at[i].set(fitted(jnp.asarray(xs)[i], jnp.asarray(ys)[i]))

    _, result = jax.lax.while_loop(lambda state: state[0] < len(ys), step, (0, jnp.zeros_like(ys)))
    return result, list(zip(xs, ys, strict=True))


def batched_under_jit(fitted, xs, ys):
    return jax.jit(fitted)(xs, ys), list(zip(xs, ys, strict=True))


FAST_LOOPS = {
    ("smoothing_spline", nested),
    ("penalized_spline", scanned),
    ("kernel_regression", over_y),
}


@pytest.mark.parametrize(
    ("name", "loop"),
    [
        pytest.param(name, loop, marks=() if (name, loop) in FAST_LOOPS else slow)
        for name in METHODS
        for loop in (over_y, over_x, nested, scanned, in_while_loop, batched_under_jit)
    ],
)
def test_loops_match_eager_calls(x64, name, loop):
    method, xs, ys = METHODS[name], np.stack([X, X**1.5]), noisy(X, batch=(2,))
    result, pairs = loop(lambda x, y: method(x, y).fitted, xs, ys)
    assert_same(result, [method(x, y).fitted for x, y in pairs], ys)


@methods(fast=[])
def test_the_gradient_of_a_vmap_is_that_of_each_curve(x64, method):
    ys = np.stack([DATA["y"], wave(9 * X) + 0.05 * PROBE])  # few poles, and many

    def total(ys):
        return jnp.sum(jax.vmap(lambda y: objective(method, DATA | {"y": y}))(ys))

    for y, gradient in zip(ys, jax.jit(jax.grad(total))(ys), strict=True):
        assert_same(gradient, full_gradient(method)(DATA | {"y": y})[1]["y"], PROBE, 1e-4)


@methods(fast=["smoothing_spline"])
def test_a_failed_curve_leaves_the_other_gradients_alone(method):
    @jax.jit
    @functools.partial(jax.grad, argnums=(0, 1), has_aux=True)
    def gradients(x, ys, counted):
        fit = method(x, ys)
        values = jnp.where(counted[:, None], fit(X_NEW) + fit.fitted, 0)
        return jnp.sum(values**2), fit.ok

    ys, counted = noisy(X, batch=(3,)), np.array([True, False, True])
    expected, _ = gradients(X, ys, counted)
    for fault in (np.inf, np.nan):
        actual, ok = gradients(X, np.where(counted[:, None], ys, fault), counted)
        np.testing.assert_array_equal(ok, counted)
        for a, b in zip(actual, expected, strict=True):
            assert_finite(a)
            np.testing.assert_array_equal(a, b)


@pytest.fixture
def traces():
    """The tracing and compiling that JAX reports while a test runs."""
    events = []

    def listen(event, duration, **details):
        if "/compile/" in event:
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@every_method
def test_calling_again_traces_nothing(method, traces):
    def use(n, seed):
        x, y = sine(n, seed)
        return method(x, y)(x)

    use(100, 0), jax.jit(lambda a: a)(0)
    assert traces
    traces.clear()
    use(100, 1), use(90, 2)
    assert not traces


def test_the_filter_is_marked_as_a_native_loop():
    """Losing the mark changes no result, but makes every spline several times slower."""
    program = jax.jit(lambda y: js.smoothing_spline(X, y, lam=1.0).fitted).lower(DATA["y"])
    assert 'xla_cpu_small_call = "true"' in program.as_text()
