"""The solvers of `jaxsmooth.linalg`, against textbook formulas and finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from jaxsmooth import linalg
from jaxsmooth.linalg.polynomials import roots
from jaxsmooth.runtime.status import FitWarning, Status

ROWS, UNKNOWNS = 20, 5
DIFFERENCES = np.diff(np.eye(UNKNOWNS), 2, axis=0)


def with_singular_values(values, seed=0):
    rng = np.random.default_rng(seed)
    left = np.linalg.qr(rng.standard_normal((ROWS, len(values))))[0]
    right = np.linalg.qr(rng.standard_normal((len(values), len(values))))[0]
    return left * values @ right.T


def problem(seed=0):
    A = with_singular_values(np.geomspace(3, 0.01, UNKNOWNS), seed)
    return A, A @ np.arange(1.0, 6) + 0.1 * np.random.default_rng(seed + 99).standard_normal(ROWS)


def textbook_ttls(A, b, rank):
    _, values, rows = np.linalg.svd(np.column_stack([A, b]))
    tail = rows[rank:].T
    shares = tail[-1] ** 2 / (tail[-1] @ tail[-1])
    own = np.linalg.svd(A, compute_uv=False)[:, None] ** 2
    filters = own / (own - values[rank:] ** 2) @ shares
    return -tail[:-1] @ np.linalg.pinv(tail[-1:])[:, 0], filters


def textbook_tsvd(A, b, rank):
    left, values, rows = np.linalg.svd(A, full_matrices=False)
    return (b @ left / values)[:rank] @ rows[:rank], 1.0 * (np.arange(UNKNOWNS) < rank)


def textbook_tikhonov(A, b, lam, penalty):
    inverse = np.linalg.solve(A.T @ A + lam * penalty.T @ penalty, A.T)
    edf = np.trace(inverse @ A)
    return inverse @ b, edf, np.sum((A @ inverse @ b - b) ** 2) / (len(b) - edf) ** 2


@pytest.mark.parametrize(
    ("solve", "textbook"), [(linalg.ttls, textbook_ttls), (linalg.tsvd, textbook_tsvd)]
)
@pytest.mark.parametrize("seed", range(3))
def test_truncation_matches_the_textbook_at_every_rank(solve, textbook, seed):
    A, b = problem(seed)
    chosen = solve(A, b)
    for rank in range(1, UNKNOWNS + 1):
        solution, filters = textbook(A, b, rank)
        result = solve(A, b, rank)
        np.testing.assert_allclose(result.solution, solution, rtol=1e-9)
        np.testing.assert_allclose(result.filter_factors, filters, rtol=1e-6, atol=1e-10)
        gcv = np.sum((A @ solution - b) ** 2) / (ROWS - filters.sum()) ** 2
        assert chosen.edf_path[rank - 1] == pytest.approx(filters.sum(), rel=1e-7)
        assert chosen.gcv_path[rank - 1] == pytest.approx(gcv, rel=1e-7)
    assert chosen.rank == np.argmin(np.where(chosen.edf_path < ROWS, chosen.gcv_path, np.inf)) + 1
    assert chosen.edf == pytest.approx(chosen.filter_factors.sum())


def test_tls_matches_its_closed_form():
    A, b = problem()
    least = np.linalg.svd(np.column_stack([A, b]), compute_uv=False)[-1]
    expected = np.linalg.solve(A.T @ A - least**2 * np.eye(UNKNOWNS), A.T @ b)
    np.testing.assert_allclose(linalg.tls(A, b).solution, expected, rtol=1e-7)


@pytest.mark.parametrize("penalty", [np.eye(UNKNOWNS), DIFFERENCES], ids=["identity", "second"])
def test_tikhonov_finds_the_minimum_of_gcv(penalty):
    A, b = problem()
    b = b + A @ np.array([0, 2, -2, 2, 0])
    result = linalg.tikhonov(A, b, penalty=penalty)
    solution, edf, gcv = textbook_tikhonov(A, b, result.lam, penalty)
    np.testing.assert_allclose(result.solution, solution, rtol=1e-8)
    np.testing.assert_allclose([result.edf, result.filter_factors.sum()], edf)
    assert result.gcv == pytest.approx(gcv)

    def score(log_lam):
        return textbook_tikhonov(A, b, np.exp(log_lam), penalty)[2]

    start = min(np.arange(-20, 15, 0.25), key=score)
    best = minimize_scalar(score, bracket=(start - 0.25, start, start + 0.25))
    assert np.log(result.lam) == pytest.approx(best.x, abs=1e-4)


def test_tikhonov_at_both_ends_of_lam():
    A, b = problem()
    lines = np.vander(np.arange(UNKNOWNS), 2)
    for lam, basis in [(0.0, np.eye(UNKNOWNS)), (np.inf, lines)]:
        result = linalg.tikhonov(A, b, lam, penalty=DIFFERENCES)
        np.testing.assert_allclose(result.solution, basis @ np.linalg.lstsq(A @ basis, b)[0])
        assert result.edf == pytest.approx(basis.shape[1])
    with pytest.raises(ValueError, match="lam is negative"):
        linalg.tikhonov(A, b, -1.0, penalty=DIFFERENCES)


def test_a_rank_deficient_system_is_refused_or_truncated():
    A = with_singular_values([3, 2, 1, 0, 0])
    b = A @ np.ones(UNKNOWNS)
    for solve in (linalg.ttls, linalg.tsvd):
        np.testing.assert_allclose(solve(A, b).solution, np.linalg.pinv(A) @ b)
        with pytest.raises(ValueError, match="rank deficient"):
            solve(A, b, 4)
    with pytest.raises(ValueError, match="rank deficient"):
        linalg.tikhonov(A, b, 0.0, penalty=DIFFERENCES)


def test_systems_with_no_unique_solution_say_why():
    both = with_singular_values([5, 4, 3, 2, 1, 0.5])
    left = np.linalg.svd(both, full_matrices=False)[0]
    with pytest.raises(ValueError, match="non-generic"):
        linalg.tls(left[:, :-1] * [5, 4, 3, 2, 0.1], left[:, -1])
    with pytest.raises(ValueError, match="equal singular values"):
        linalg.tsvd(with_singular_values([3, 2, 2, 1, 0.5]), both[:, 0], 2)


def test_a_batch_matches_a_loop_and_isolates_a_failure():
    A, b = map(np.stack, zip(*map(problem, range(4)), strict=True))
    b[2, 0] = np.nan
    with pytest.warns(FitWarning, match="2 of 4"):
        result = linalg.ttls(A, b, rank=[2, 3, 3, 9])
    assert list(result.status) == [0, 0, Status.NOT_FINITE, Status.BAD_RANK]
    assert np.isnan(result.solution[~result.ok]).all()
    for index, rank in [(0, 2), (1, 3)]:
        np.testing.assert_allclose(
            result.solution[index], linalg.ttls(A[index], b[index], rank).solution
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda A, b: linalg.ttls(A, b[1:]), "b has shape"),
        (lambda A, b: linalg.ttls(b, b), "A has shape"),
        (lambda A, b: linalg.tsvd(A, b, 6), "rank=6"),
        (lambda A, b: linalg.tsvd(A, b, [1.5]), "whole numbers"),
        (lambda A, b: linalg.tikhonov(A, b, penalty=np.eye(3)), "penalty has shape"),
        (lambda A, b: linalg.tls(np.ones((1, 5000)), b[:1]), "limit"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(*problem())


def outputs(name):
    """Return a function from [A b] to the outputs that are smooth where values repeat."""

    def truncated(both):
        result = getattr(linalg, name)(both[:, :-1], both[:, -1], 3)
        return jnp.hstack([result.solution, result.edf, result.gcv_path[2]])

    def penalised(both):
        result = linalg.tikhonov(both[:, :-1], both[:, -1])
        return jnp.hstack([result.solution, result.edf, result.lam, result.gcv])

    return penalised if name == "tikhonov" else truncated


def repeated(name):
    if name == "ttls":
        return with_singular_values([3, 3, 2, 1, 1, 1])
    A = with_singular_values([3, 3, 2, 1, 1])
    return np.column_stack([A, problem()[1] / 4 + A.sum(axis=1)])


@pytest.mark.parametrize("name", ["ttls", "tsvd", "tikhonov"])
def test_gradients_hold_when_singular_values_repeat(x64, name):
    function, direction = outputs(name), np.random.default_rng(5).standard_normal((ROWS, 6))
    jacobian = jax.jit(jax.jacrev(function))
    for both in (repeated(name), np.column_stack(problem())):
        expected = (function(both + 1e-7 * direction) - function(both - 1e-7 * direction)) / 2e-7
        slope = np.tensordot(jacobian(both), direction, 2)
        np.testing.assert_allclose(slope, expected, rtol=1e-5, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ttls", "tsvd", "tikhonov"])
def test_forward_and_second_derivatives(x64, name):
    both, direction = np.column_stack(problem()), np.random.default_rng(5).normal(size=(ROWS, 6))
    function = jax.jit(lambda step: outputs(name)(both + step * direction))
    slope = jax.jit(jax.jacfwd(function))
    for lower, higher in [(function, slope), (slope, jax.jit(jax.jacfwd(jax.jacrev(function))))]:
        expected = (lower(1e-7) - lower(-1e-7)) / 2e-7
        np.testing.assert_allclose(higher(0.0), expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "name", ["ttls", *(pytest.param(n, marks=pytest.mark.slow) for n in ("tsvd", "tikhonov"))]
)
def test_float32_under_jit(name):
    A, b = problem()
    solve = getattr(linalg, name)
    result = jax.jit(solve)(A, b)
    assert result.solution.dtype == np.float32
    np.testing.assert_allclose(result.solution, solve(A, b).solution, rtol=1e-2, atol=1e-3)


def test_roots_of_every_size(x64):
    rng, find = np.random.default_rng(0), jax.jit(roots)
    for _ in range(50):
        pairs = 10 ** rng.uniform(-4, 4, 3) * np.exp(1j * rng.uniform(0, np.pi, 3))
        expected = np.r_[pairs, pairs.conj(), rng.normal(size=2) * 10 ** rng.uniform(-4, 4, 2)]
        found = np.asarray(find(np.poly(expected).real[::-1]))
        assert np.abs(found[:, None] / expected - 1).min(axis=0).max() < 1e-9
