"""The notebooks run from top to bottom, and show what their text says."""

from pathlib import Path

import jax
import matplotlib
import nbformat
import numpy as np
import pytest
from matplotlib import pyplot
from nbclient import NotebookClient

matplotlib.use("agg")
FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(path.stem for path in FOLDER.glob("*.ipynb"))


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a notebook and return its variables. In this process, compiled programs are reused."""

    def run(name, data=tmp_path):
        monkeypatch.setenv("JAXSMOOTH_SHARED", str(data))
        variables = {}
        for cell in code_cells(read(name)):
            exec(compile(cell.source, f"{name}, {cell.id}", "exec"), variables)
        return variables

    yield run
    pyplot.close("all")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_output_is_committed(name):
    assert not any(cell.outputs or cell.execution_count for cell in code_cells(read(name)))


def test_the_quick_start(run):
    found = run("quick_start")
    assert np.mean((found["fit"].fitted - found["truth"](found["x"])) ** 2) < 0.2**2 / 2
    assert found["trends"].ok.tolist() == [True] * 4


def test_the_2020_paper_follows_the_noise_and_pade_does_not(run):
    found = run("pade_ttls_2020")
    assert found["ttls"].has_pole
    assert (found["errors"].loc["pade"] < found["errors"].loc["P-TTLS linearized"] / 2).all()


def test_the_2020_paper_on_real_data(run, shared):
    errors = run("pade_ttls_2020", shared)["held_out"]
    assert list(errors) == ["lidar", "age_income", "mcycle"]
    assert (errors.loc["pade"] < errors.loc["P-TTLS curve"]).all()


def test_the_2011_comparison_without_its_data(run):
    found = run("comparison_2011")
    assert not found["is_real"]
    assert found["table"].groupby("method").ours.is_monotonic_increasing.all()


def test_the_2011_comparison_gives_the_printed_table(run, shared):
    table = run("comparison_2011", shared)["table"]
    np.testing.assert_allclose(np.floor(table.ours * 1e4) / 1e4, table.paper)


def test_the_model_finds_the_delay_and_the_gain(run):
    with jax.numpy_dtype_promotion("standard"):  # optax's Adam mixes floats and integers
        found = run("inside_a_jax_model")
    assert float(found["parameters"]["delay"]) == pytest.approx(0.6, abs=0.05)
    assert float(found["parameters"]["gain"]) == pytest.approx(1.5, abs=0.1)
    assert np.mean(found["y"] > found["curve"](found["t"])) < 0.2


def test_the_interactive_comparison_scores_every_curve(run):
    found = run("interactive_comparison")
    for curve in found["CURVES"]:  # called here, since a widget only prints what it catches
        titles = [ax.get_title() for ax in found["compare"](curve, 0.5, 120, 1).axes]
        errors = [float(title.split(": ")[1]) for title in titles]
        assert max(errors[:5]) < 0.5**2 / 2, titles


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_fresh_kernel_draws_pictures(name):
    client = NotebookClient(read(name), timeout=240, resources={"metadata": {"path": FOLDER}})
    notebook = client.execute()
    assert "image/png" in nbformat.writes(notebook)
