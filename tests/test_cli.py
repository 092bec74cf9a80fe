"""``jaxsmooth fit`` writes what the library computes, and harms nothing on the way."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_smoothing_spline

import jaxsmooth as js
from jaxsmooth import cli
from jaxsmooth.cli.batches import pack

RNG = np.random.default_rng(0)
X = RNG.permutation(np.linspace(0, 10, 40))
A, B = np.sin(X) + 0.2 * RNG.normal(size=(2, 40))
WIDE = pd.DataFrame({"t": X, "a": A, "b": B, "w": RNG.uniform(0.5, 2, 40), "id": "007"})
LONG = pd.DataFrame({"site": RNG.choice(["N", "S", "$E_^$"], 40), "t": X, "a": A, "b": B})
FIXED = "--lam 0.5 --interval none"


def scipy_spline(frame, column, weights=None):
    frame = frame.sort_values("t")
    return make_smoothing_spline(frame.t, frame[column], weights and frame[weights], lam=0.5)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command on a frame, in an empty folder. What it printed is left in `run.printed`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "_keep_compiled_programs", lambda: None)

    def run(frame, options, status=0, file="in.csv"):
        frame.to_csv("in.csv", index=False)
        assert cli.main(["fit", file, "--method=smoothing_spline", *options.split()]) == status
        run.printed = capsys.readouterr()
        return pd.read_csv("out.csv") if (tmp_path / "out.csv").exists() else None

    return run


def test_the_output_is_the_input_with_the_fit_and_its_interval(run, tmp_path):
    out = run(WIDE, "--output out.csv --plot out.png --level 0.9")
    fit = js.smoothing_spline(X, A)
    np.testing.assert_allclose(out.fitted, fit.fitted, atol=1e-9)
    np.testing.assert_allclose(
        [out.fitted_lower, out.fitted_upper], fit.interval(X, 0.9), atol=1e-9
    )
    lines = [(tmp_path / name).read_text().splitlines() for name in ("in.csv", "out.csv")]
    assert all(new.startswith(old + ",") for old, new in zip(*lines, strict=True))
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert fit.summary() in run.printed.out
    assert not run.printed.err


def test_several_columns_with_weights_and_a_derivative(run):
    out = run(WIDE.drop(columns="id"), f"--all-y --weights w --deriv 1 --output out.csv {FIXED}")
    assert list(out.columns[4:]) == ["a_fitted", "a_deriv1", "b_fitted", "b_deriv1"]
    for name in "ab":
        expected = scipy_spline(WIDE, name, "w")
        np.testing.assert_allclose(out[f"{name}_fitted"], expected(X), atol=1e-8)
        np.testing.assert_allclose(out[f"{name}_deriv1"], expected(X, 1), atol=1e-8)


def test_interleaved_groups_are_fitted_apart(run, tmp_path):
    out = run(LONG, f"--by site --y a b --output out.csv --plot out.svg {FIXED}")
    pd.testing.assert_frame_equal(out[LONG.columns], LONG)
    for _, group in out.groupby("site"):
        np.testing.assert_allclose(group.b_fitted, scipy_spline(group, "b")(group.t), atol=1e-8)
    assert "a, $E_^$" in (tmp_path / "out.svg").read_text()


def test_a_grid_spans_each_group(run):
    out = run(LONG, f"--by site --grid 5 --output out.csv {FIXED}")
    for site, group in LONG.groupby("site"):
        grid = np.linspace(group.t.min(), group.t.max(), 5)
        found = out[out.site == site][["t", "fitted"]].T
        np.testing.assert_allclose(found, [grid, scipy_spline(group, "a")(grid)], atol=1e-8)


@pytest.mark.parametrize(("new", "count"), [("5\n4.5\n", 6), ("t,site\n5,S\n4.5,N\n", 2)])
def test_a_file_of_new_x(run, tmp_path, new, count):
    (tmp_path / "new.csv").write_text(new)
    out = run(LONG, f"--by site --at new.csv --output out.csv {FIXED}")
    assert len(out) == count
    for row in out.itertuples():
        assert row.fitted == pytest.approx(scipy_spline(LONG[LONG.site == row.site], "a")(row.t))


def test_dates_from_standard_input_to_standard_output(run, monkeypatch):
    days = pd.DataFrame({"t": np.arange(40.0), "a": A})
    text = days.assign(t=pd.date_range("2024-01-01", periods=40)).to_csv(index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    run(WIDE, f"--grid 4 {FIXED}", file="-")
    out = pd.read_csv(io.StringIO(run.printed.out))
    assert out.t.tolist() == ["2024-01-01", "2024-01-14", "2024-01-27", "2024-02-09"]
    np.testing.assert_allclose(out.fitted, scipy_spline(days, "a")([0, 13, 26, 39]), atol=1e-8)


def test_a_group_that_fails_is_named_and_spares_the_rest(run):
    frame = LONG.copy()
    frame.loc[7, "site"] = "Lonely"
    out = run(frame, f"--by site --output out.csv {FIXED}")
    assert out.index[out.fitted.isna()].tolist() == [7]
    assert "1 of 4 curves have no fit, first 'Lonely'" in run.printed.err


def test_formulas_stay_text_and_an_earlier_fit_is_kept(run):
    notes = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "-2.5", "-", "a=b", "+1e3"]
    frame = WIDE.assign(**{"=note": notes * 5, "fitted": 1})
    out = run(frame, f"--output out.csv {FIXED}")
    assert out["'=note"].tolist()[:8] == ["'" + note for note in notes[:4]] + notes[4:]
    assert (out.input_fitted == 1).all()


def test_decimal_commas_that_were_read_are_written_as_points(run):
    frame = WIDE[["t", "a"]].map(lambda number: str(number).replace(".", ","))
    np.testing.assert_allclose(run(frame, f"--output out.csv {FIXED}").a, A)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--output in.csv", "never replaced"),
        ("--output link.csv", "never replaced"),
        ("--output nowhere/out.csv", "no folder"),
        ("--output .", "not an ordinary file"),
        ("--output out.xlsx", "the output is CSV"),
        ("--plot out.txt", "must end in .png"),
        ("--at absent.csv", "absent.csv: No such file"),
        ("--basis truncated", "use --method penalized_spline"),
        ("--criterion best", "criterion='best' is unknown"),
        ("--lam -1 --output out.csv", "lam is negative"),
        ("--level 95", "between 0 and 1"),
        ("--grid 1000000000", "past the limit"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, tmp_path, options, message):
    (tmp_path / "link.csv").symlink_to("in.csv")
    run(WIDE, f"{options} --interval none", status=1)
    (line,) = run.printed.err.splitlines()
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "link.csv"]
    assert (tmp_path / "in.csv").read_text() == WIDE.to_csv(index=False)


def test_a_full_disk_leaves_the_old_output(run, tmp_path, monkeypatch):
    (tmp_path / "out.csv").write_text("old\n1\n")

    def fail(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert run(WIDE, f"--output out.csv {FIXED}", status=1).old.tolist() == [1]


def test_one_long_group_does_not_pad_the_others():
    sizes = np.append(RNG.integers(5, 60, 10_000), 200_000)
    group = RNG.permutation(np.repeat(np.arange(len(sizes)), sizes))
    batches = list(pack(group, group, 1))
    assert sum(batch.rows.size for batch in batches) < 2 * len(group)
    rows = np.concatenate([batch.rows[batch.rows >= 0] for batch in batches])
    np.testing.assert_array_equal(np.sort(rows), np.arange(len(group)))
    for batch in batches:
        assert np.all((group[batch.rows] == batch.groups[:, None]) | (batch.rows < 0))


def test_help_imports_nothing_heavy():
    script = (
        "import atexit, sys; from jaxsmooth.cli import main;"
        "heavy = {'pandas', 'matplotlib', 'sklearn', 'scipy', 'optax'};"
        "atexit.register(lambda: print(heavy & set(sys.modules)));"
        "main(['fit', '--help'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "--lam" in printed
    assert printed.endswith("set()\n")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache through XDG_CACHE_HOME")
def test_the_default_method_keeps_its_programs_in_the_cache_folder(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    command = [sys.executable, "-m", "jaxsmooth.cli", "fit", "-"]
    text = WIDE.to_csv(index=False)
    printed = subprocess.check_output(command, input=text, text=True, env=environment)
    assert ["method", "smooth"] in map(str.split, printed.splitlines())
    assert any((tmp_path / "jaxsmooth").iterdir())
