"""Scenarios, methods and the runner."""

import functools
import importlib.util

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxsmooth as js
from jaxsmooth import study
from jaxsmooth.study import paper, runner

WAVE = study.Scenario("wave", lambda x: np.sin(6 * x), noise=0.5, sizes=[20, 30])
LINE = study.Scenario("line", lambda x: 2 * x, noise=0.5, sizes=[20], design="even")


def raw(x, y):
    return y


def mean(x, y):
    return np.full_like(y, y.mean())


def run(scenarios, methods, *measures, replications=6, **options):
    options |= {"replications": replications, "progress": False}
    return pd.DataFrame(study.run(scenarios, methods, *measures, **options))


def test_each_row_scores_its_own_replication():
    def worst(fitted, data):
        return np.abs(fitted - data.truth).max()

    results = run([WAVE, LINE], [raw, mean], [study.mse, worst], seed=3)
    assert len(results) == 3 * 2 * 6
    assert results["ok"].all()
    for row in results.itertuples():
        scenario = {"wave": WAVE, "line": LINE}[row.scenario]
        _, y, truth = scenario.draw(row.n, row.replication, seed=3)
        error = (y if row.method == "raw" else y.mean()) - truth
        assert (row.mse, row.worst) == pytest.approx((np.mean(error**2), np.abs(error).max()))


def test_data_depend_only_on_seed_scenario_and_number(monkeypatch):
    alone = run(LINE, [raw])["mse"].tolist()
    monkeypatch.setattr(runner, "_BLOCK_CELLS", 50)
    among = run([WAVE, LINE], [mean, raw], replications=11)
    same = among.query("scenario == 'line' and method == 'raw' and replication < 6")
    assert same["mse"].tolist() == alone
    assert among["mse"].is_unique
    assert not set(run(LINE, [raw], seed=1)["mse"]) & set(alone)


def test_a_method_that_overwrites_its_input_harms_no_other():
    def vandal(x, y):
        y[:] = 0
        return y

    results = run(LINE, [vandal, raw]).query("method == 'raw'")
    assert results["mse"].tolist() == run(LINE, [raw])["mse"].tolist()


def test_looped_batched_and_traced_methods_agree_in_float64():
    methods = {
        "looped": mean,
        "batched": study.batched(lambda x, y: 0 * y + y.mean(axis=1, keepdims=True)),
        "traced": study.traced(lambda x, y: jnp.full_like(y, jnp.mean(y))),
    }
    errors = run(LINE, methods)["mse"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(errors, errors[[0, 0, 0]], rtol=1e-13)


def test_a_smoother_scores_as_it_does_alone_and_reports_its_status():
    """The study pads and batches a smoother, which must change nothing."""
    spline = functools.partial(js.smoothing_spline, lam=1e-3)
    stuck = study.Scenario("stuck", np.sin, noise=1, sizes=[20], design=lambda rng, n: np.ones(n))
    with pytest.warns(study.FailureWarning, match="6 of 12 fits failed.*two distinct"):
        results = run([LINE, stuck], {"spline": spline})
    x, y, truth = LINE.draw(20, 4)
    assert results["mse"][4] == pytest.approx(np.mean((spline(x, y).fitted - truth) ** 2))
    assert results["ok"].tolist() == [True] * 6 + [False] * 6


def test_many_replications_on_one_design_score_as_they_do_alone():
    """These take the route that shares x and is not padded, two smoothers at a time."""
    methods = {str(lam): functools.partial(js.smoothing_spline, lam=lam) for lam in (1e-3, 1.0)}
    few, many = (run(LINE, methods, replications=count) for count in (6, 70))
    assert many["mse"].is_unique
    np.testing.assert_allclose(many.query("replication < 6")["mse"], few["mse"], rtol=1e-8)


def test_an_error_that_stops_the_study_says_where():
    with pytest.raises(ValueError, match="lam") as caught:
        run(LINE, {"wrong": functools.partial(js.smoothing_spline, lam=1, df=3)})
    assert caught.value.__notes__ == ["in method 'wrong'", "on scenario 'line' with n=20"]


def test_failed_fits_keep_their_rows_and_causes():
    def fragile(x, y):
        if y[0] > 0.5:
            raise ArithmeticError("too high")
        return y * (np.inf if y[0] < -0.5 else 1)

    with pytest.warns(study.FailureWarning):
        results = run(LINE, [fragile], replications=40)
    first = np.array([LINE.draw(20, number).y[0] for number in range(40)])
    causes = ["ArithmeticError: too high", "a fitted value is not finite"]
    assert (
        results["failure"].tolist() == np.select([first > 0.5, first < -0.5], causes, "").tolist()
    )
    assert results["failure"].nunique() == 3
    assert results["mse"].isna().tolist() == (~results["ok"]).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(LINE, ["loess"]), "'loess' is unknown"),
        (lambda: run(LINE, []), "methods is empty"),
        (lambda: run(LINE, [raw, raw]), "2 methods are called 'raw'"),
        (lambda: run([LINE, LINE], [raw]), "2 scenarios are called 'line'"),
        (lambda: run(LINE, [functools.partial(raw)]), "needs a label"),
        (lambda: run(LINE, {"short": lambda x, y: y[1:]}), r"shape \(20,\), but gave shape \(19,"),
        (lambda: run(LINE, {"nothing": lambda x, y: None}), "must return a fit"),
        (lambda: run(LINE, [raw], {"n": study.mse}), "already have a column 'n'"),
        (lambda: run(LINE, [raw], replications=0), "replications=0"),
        (lambda: run(study.Scenario("s", np.mean, noise=1, sizes=[5]), [raw]), "the curve of"),
        (lambda: study.Scenario("s", np.sin, noise=-1, sizes=[5]), "noise=-1"),
        (lambda: study.Scenario("s", np.sin, noise=1, sizes=[5, 5]), "each once"),
        (lambda: study.Scenario("s", np.sin, noise=1, sizes=[5], design="odd"), "design='odd'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_the_papers_noise_has_the_stated_variance():
    scenarios = {scenario.name: scenario for scenario in paper.scenarios()}
    assert sum(len(scenario.sizes) for scenario in scenarios.values()) == 72
    variances = {
        "noise-6": lambda x: 2.6367**2,
        "spatial-2": lambda x: 0.01,
        "variance-1": lambda x: 0.075 * (2 - 2 * x),
        "variance-6": lambda x: 0.075 * 2 * x,
    }
    for name, variance in variances.items():
        x, y, truth = scenarios[name].draw(40_000, 0)
        assert np.mean((y - truth) ** 2 / variance(x)) == pytest.approx(1, abs=0.03)


def test_the_papers_curves_match_the_reference_cases(shared):
    source = importlib.util.spec_from_file_location("cases", shared / "accuracy" / "cases.py")
    cases = importlib.util.module_from_spec(source)
    source.loader.exec_module(cases)
    for scenario in paper.scenarios():
        x, truth, _ = cases.draw(scenario.family, int(scenario.name[-1]), 60)
        np.testing.assert_allclose(scenario.curve(x[0]), truth[0], atol=1e-12)
