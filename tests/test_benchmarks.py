"""The benchmarks run, and compare like with like. Nothing here asserts a speed."""

import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxsmooth as js

FOLDER = Path(__file__).parents[1] / "benchmarks"
linux = pytest.mark.skipif(sys.platform != "linux", reason="the speed benchmarks need Linux")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


@linux
def test_the_numpy_peer_solves_the_same_problem(script):
    x, y = script("jobs").draw(100, 3)
    fit = js.pade_ttls(x, y, degrees=(2, 2))
    ours = np.hstack([fit.numerator, fit.denominator[:, 1:]])
    np.testing.assert_allclose(script("peers").stacked_pade_ttls(x, y, 2), ours, rtol=1e-6)


@linux
@pytest.mark.slow
def test_speed_says_that_r_is_missing_and_runs_the_rest(script, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    peers = script("peers")
    monkeypatch.setattr(peers, "_per_curve", peers._per_curve.__wrapped__)  # remember nothing
    arguments = "later lengths --small --methods smoothing_spline"
    assert script("speed").main(arguments.split()) == 0
    output = capsys.readouterr().out
    assert "R is missing" in output
    assert " 1 compiles" in output  # 70 and 100 rows share a program


@linux
def test_wide_reports_a_cell_that_overruns_and_skips_larger_ones(script, tmp_path):
    arguments = "^pade$ --points 100 200 --curves --cap 0.05 --csv"
    script("wide").main([*arguments.split(), str(tmp_path / "rows.csv")])
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert rows[["job", "n", "failure"]].to_numpy().tolist() == [["pade", 100, "over 0.05 s"]]


@linux
@pytest.mark.slow
def test_every_job_and_every_peer_runs(script, monkeypatch, tmp_path):
    jobs, peers, timing = map(script, ["jobs", "peers", "timing"])
    monkeypatch.chdir(tmp_path)
    for job in jobs.JOBS.values():
        assert timing.seconds(job.prepare(*jobs.draw(100))) > 0
    for peer in {peer for job in jobs.JOBS.values() for peer in job.peers}:
        assert peers.peer_seconds(peer, timing.Cell("", 100)) > 0


def test_real_data_holds_each_row_out_once(script):
    real_data = script("real_data")
    tables = {n: pd.DataFrame({"x": np.arange(n), "y": np.ones(n)}) for n in (7, 12)}
    _, y, left_out = real_data.as_batch(tables)
    assert not left_out[:, 0].any()
    assert left_out.sum(axis=1).tolist() == [[1] * 7 + [0] * 5, [1] * 12]
    remembered = np.where(left_out, 3, y)  # right on the rows that it saw, and off by 2 elsewhere
    assert real_data.errors(remembered[0], y[0], left_out[0]) == {
        "training MSE": 0,
        "held-out MSE": 4,
    }
