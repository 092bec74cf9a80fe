"""`pade_ttls`, against the literal formulas of Ahmed, Aydin and Yilmaz (2020)."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.polynomial.polynomial import polyroots, polyval

from jaxsmooth import FitWarning, Status, pade_ttls
from jaxsmooth.smoothers import pade_ttls_system

X = (np.arange(120) + 0.5) / 120
PEAKS = 1 / ((X - 0.3) ** 2 + 0.01) + 1 / ((X - 0.9) ** 2 + 0.04) - 6
RATIONAL = polyval(X, [1, 2, -1]) / polyval(X, [1, -1, 2])


def noisy(seed=0, batch=(), sd=0.3):
    return np.sin(6 * X) + sd * np.random.default_rng(seed).standard_normal((*batch, len(X)))


def literal(x, y, degrees, rank, weights=1.0):
    (p, q), root = degrees, np.sqrt(weights * np.ones_like(x))
    powers = np.vander(x, max(p, q) + 1, increasing=True)
    design = np.hstack([powers[:, : p + 1], -y[:, None] * powers[:, 1 : q + 1]])
    _, values, rows = np.linalg.svd(np.column_stack([design, y]) * root[:, None], False)
    tail = rows[rank:].T
    beta = -tail[:-1] @ tail[-1] / (tail[-1] @ tail[-1])
    own = np.linalg.svd(design * root[:, None], compute_uv=False)[:, None] ** 2
    filters = own / (own - values[rank:] ** 2) @ tail[-1] ** 2 / (tail[-1] @ tail[-1])
    rss = np.sum(weights * (design @ beta - y) ** 2)
    return {
        "beta": beta,
        "filter_factors": filters,
        "edf": filters.sum(),
        "gcv": rss / (len(x) - filters.sum()) ** 2,
        "linearized": design @ beta,
        "sigma2": rss / (len(x) - len(beta)),
        "relative_error": np.sqrt(rss / np.sum(weights * y**2)),
    }


def beta_of(fit):
    return np.concatenate([fit.numerator, fit.denominator[..., 1:]], axis=-1)


def assert_close(actual, expected, tolerance=1e-6):
    assert np.linalg.norm(actual - expected) <= tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "degrees",
    [(2, 2), (6, 6), (1, 3)]
    + [pytest.param(each, marks=pytest.mark.slow) for each in [(0, 0), (3, 0), (0, 2), (5, 4)]],
)
def test_every_rank_matches_the_paper(degrees):
    for y in (noisy(), noisy(1, sd=1e-3), PEAKS + noisy(2), noisy(3) + 50):
        chosen = pade_ttls(X, y, degrees=degrees)
        for rank in range(1, sum(degrees) + 2):
            expected = literal(X, y, degrees, rank)
            assert_close(beta_of(pade_ttls(X, y, degrees=degrees, rank=rank)), expected["beta"])
            assert chosen.edf_path[rank - 1] == pytest.approx(expected["edf"], rel=1e-6)
            assert chosen.gcv_path[rank - 1] == pytest.approx(expected["gcv"], rel=1e-6)
        assert (
            chosen.rank == np.argmin(np.where(chosen.edf_path < 120, chosen.gcv_path, np.inf)) + 1
        )


def test_the_other_quantities_match_the_paper_with_weights():
    y, weights = noisy(), np.random.default_rng(1).uniform(0.5, 3, len(X))
    fit = pickle.loads(pickle.dumps(pade_ttls(X, y, degrees=(2, 2), rank=4, weights=weights)))
    expected = literal(X, y, (2, 2), 4, weights)
    for name in ("filter_factors", "edf", "linearized", "sigma2", "relative_error"):
        assert_close(getattr(fit, name), expected[name], 1e-9)
    assert_close(fit.curve(X), polyval(X, fit.numerator) / polyval(X, fit.denominator), 1e-12)
    assert fit.curve(X[3]) == fit.curve(X)[3]
    assert not hasattr(fit, "fitted")


def test_has_pole_agrees_with_the_roots():
    found = set()
    for y in (noisy(), noisy(1), PEAKS + noisy(), 3 + noisy(2) / 10):
        for rank in range(1, 14):
            fit = pade_ttls(X, y, degrees=(6, 6), rank=rank)
            zeros = polyroots(fit.denominator)
            inside = (zeros.imag == 0) & (zeros.real >= X[0]) & (zeros.real <= X[-1])
            assert fit.has_pole == inside.any()
            found.add(bool(fit.has_pole))
    assert found == {True, False}


def test_data_without_noise_are_reproduced():
    assert_close(beta_of(pade_ttls(X, RATIONAL, degrees=(2, 2))), [1, 2, -1, -1, 2], 1e-11)
    for y in (RATIONAL, 3 - X, np.full_like(X, 2)):
        fit = pade_ttls(X, y, degrees=(6, 6))
        assert_close(fit.linearized, y, 1e-10)
        assert fit.rank < 13
    with pytest.raises(ValueError, match="rank deficient"):
        pade_ttls(X, RATIONAL, degrees=(6, 6), rank=13)


def test_only_data_without_noise_take_the_slow_route(x64):
    trusted = jax.jit(lambda y: pade_ttls_system._from_moments(rows(y), (8, 8))[1])

    def rows(y):
        return pade_ttls_system.Rows(jnp.asarray(X), y, jnp.ones(len(X)))

    assert all(trusted(y) for y in [*noisy(batch=(20,), sd=0.05), PEAKS + noisy()])
    assert not trusted(RATIONAL)


def test_missing_rows_are_dropped():
    x, y, weights = X.copy(), noisy(), np.ones(len(X))
    x[0], y[[5, -1]], weights[7], y[7] = np.nan, np.nan, 0, np.inf
    kept = np.isfinite(x + y)
    fit, dropped = (
        pade_ttls(x, y, degrees=(2, 2), weights=weights),
        pade_ttls(x[kept], y[kept], degrees=(2, 2)),
    )
    assert_close(beta_of(fit), beta_of(dropped), 1e-10)
    assert_close(fit.gcv_path, dropped.gcv_path, 1e-10)
    assert np.array_equal(np.isfinite(fit.linearized), kept)


def test_a_batch_a_loop_and_vmap_agree(x64):
    y = np.vstack([noisy(batch=(3,)), RATIONAL])
    looped = np.stack([beta_of(pade_ttls(X, row, degrees=(2, 2))) for row in y])
    assert_close(beta_of(pade_ttls(X, y, degrees=(2, 2))), looped, 1e-10)
    mapped = jax.vmap(lambda x, row: pade_ttls(x, row, degrees=(2, 2)))(np.tile(X, (4, 1)), y)
    assert_close(beta_of(mapped), looped, 1e-10)


def test_a_bad_curve_fails_alone():
    y = noisy(batch=(4,))
    y[1, 3], y[2] = np.inf, 1e200 * y[2]
    with pytest.warns(FitWarning, match="2 of 4"):
        fit = pade_ttls(X, y, degrees=(2, 2))
    assert list(fit.status) == [0, Status.INFINITE_Y, Status.BREAKDOWN, 0]
    assert np.isnan(fit.numerator[~fit.ok]).all()
    assert_close(fit.numerator[3], pade_ttls(X, y[3], degrees=(2, 2)).numerator, 1e-10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": noisy().astype(np.float32)}, "jax_enable_x64"),
        ({"degrees": (1000, 1000)}, "from 0 to 20"),
        ({"rank": 6}, "from 1 to 5"),
        ({"x": np.ones_like(X)}, "two distinct"),
        ({"weights": -X}, "negative"),
        ({"weights": 1.0 * (X[4] > X)}, "lower the degrees"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        pade_ttls(**{"x": X, "y": noisy(), "degrees": (2, 2)} | changes)


def test_float32_tracers_are_refused():
    with pytest.raises(ValueError, match="jax_enable_x64"):
        jax.jit(lambda y: pade_ttls(X, y, degrees=(2, 2)))(noisy())


def test_gradients_match_differences_beside_a_failed_curve(x64):
    def loss(x, y, weights):
        fit = pade_ttls(x, y, degrees=(2, 2), rank=4, weights=weights)
        return (fit.numerator.sum(-1) + fit.edf + fit.sigma2 + fit.linearized[:, 9])[0]

    y = noisy(batch=(2,))
    y[0, 4], y[1, 0] = np.nan, np.inf
    point = [X, y, 1 + X]
    value_and_gradient = jax.jit(jax.value_and_grad(loss, (0, 1, 2)))
    for index, gradient in enumerate(value_and_gradient(*point)[1]):
        step = 1e-6 * np.random.default_rng(index).standard_normal(gradient.shape)
        up, down = (
            value_and_gradient(*point[:index], point[index] + each, *point[index + 1 :])[0]
            for each in (step, -step)
        )
        np.testing.assert_allclose(np.sum(gradient * step), (up - down) / 2, rtol=1e-5)


def test_gradients_hold_when_singular_values_repeat(x64):
    """A line makes the dropped singular values all zero, where `jnp.linalg.svd` has no slope."""

    def solution(y):
        fit = pade_ttls(X, y, degrees=(2, 2), rank=4)
        return jnp.hstack([fit.numerator, fit.denominator[1:]])

    y, direction = 3 - X, np.random.default_rng(0).standard_normal(len(X))
    assert np.isinf(pade_ttls(X, y, degrees=(2, 2)).gcv_path[4:]).all()
    up, down = (literal(X, y + step * direction, (2, 2), 4)["beta"] for step in (1e-7, -1e-7))
    slope = jax.jit(jax.jacrev(solution))(y) @ direction
    assert_close(slope, (up - down) / 2e-7, 1e-5)
