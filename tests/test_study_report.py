"""The tables, the page and the command."""

import numpy as np
import pandas as pd
import pytest

import jaxsmooth as js
from jaxsmooth import study
from jaxsmooth.cli import main
from jaxsmooth.report.study import write_report
from jaxsmooth.report.study_figures import box_plots
from jaxsmooth.study import paper, published

HOSTILE = "=<script>$\\oops$"


def test_a_users_report_counts_failures_and_keeps_text_as_text(tmp_path):
    def fragile(x, y):
        if y[0] > 0:
            raise ValueError("<i>no</i>")
        return y

    scenario = study.Scenario(HOSTILE, np.sin, noise=1, sizes=[10], family=HOSTILE)
    methods = {HOSTILE: lambda x, y: np.sin(x) + y / 100, "fragile": fragile, "never": lambda: 0}
    with pytest.warns(study.FailureWarning):
        results = study.run(scenario, methods, replications=30, folder=tmp_path, progress=False)
    page = write_report(tmp_path).read_text(encoding="utf-8")

    kept = results["mse"][(results["method"] == "fragile") & results["ok"]]
    errors = pd.read_csv(tmp_path / "errors.csv").set_index("method")
    expected = [kept.mean(), kept.std(ddof=1) / len(kept) ** 0.5, np.median(kept), 30 - len(kept)]
    assert errors.loc["fragile", ["mean", "se", "median", "failed"]].tolist() == pytest.approx(
        expected
    )
    assert errors.index.tolist() == [f"'{HOSTILE}", "fragile", "never"]
    assert pd.read_csv(tmp_path / "ranks.csv")["rank"].tolist() == [1, 2, 3]
    assert f"{30 - len(kept)} failed" in page
    assert "&lt;i&gt;no" in page
    assert "<script" not in page
    assert page.count("src=") == page.count('src="data:image/png') == 2


def test_the_papers_report_puts_its_figures_beside_ours(tmp_path):
    methods = {
        name: study.batched(lambda x, y, bias=bias: y + bias)
        for name, bias in zip(published.METHODS, [0, 1, 2, 3], strict=True)
    }
    scenarios = paper.scenarios(["spatial"], [60, 400])
    study.run(scenarios, methods, paper.MEASURES, replications=8, folder=tmp_path, progress=False)
    page = write_report(tmp_path, beside_paper=True).read_text(encoding="utf-8")

    def cell(table, column, query):
        return pd.read_csv(tmp_path / f"{table}.csv").query(query)[column].item()

    setting = "scenario == 'spatial-5' and n == 60 and measure == 'mse'"
    assert cell("errors", "printed", f"{setting} and method == 'SS'") == 0.033
    assert cell("paper_ranks", "printed", "n == 400 and method == 'KS'") == 2.333
    assert cell("paper_ranks", "rank", "n == 400 and method == 'KS'") == 4
    assert cell("relative_errors", "printed", "n == 400 and method == 'B-PS'") == 1.977
    assert "printed 0.033" in page
    assert "Why P-TTLS appears twice" in page
    assert page.count("<img") == 3


def test_a_far_worse_method_does_not_flatten_the_box_plots():
    errors = np.linspace(1, 2, 20)
    results = pd.concat(
        pd.DataFrame({"scenario": "s", "n": 10, "method": str(scale), "mse": scale * errors})
        for scale in (1, 2, 1e6)
    )
    (axes,) = box_plots(results, "mse").axes
    assert 4 < axes.get_ylim()[1] < 20
    assert [np.isfinite(line.get_ydata()).any() for line in axes.lines] == [False, False, True]


def test_the_command_scores_p_ttls_both_ways_and_refuses_another_study(tmp_path, capsys):
    command = (
        f"study --replications 3 --factors noise --sizes 60 --methods P-TTLS --output {tmp_path}"
    )
    assert main([*command.split(), "--degrees", "2", "2"]) == 0
    assert capsys.readouterr().out.strip() == str(tmp_path / "report.html")

    x, y, truth = paper.scenarios(["noise"])[0].draw(60, 0)
    fit = js.pade_ttls(x, y, degrees=(2, 2))
    ratio = np.polyval(fit.numerator[::-1], x) / np.polyval(fit.denominator[::-1], x)
    rows = pd.read_csv(tmp_path / "replications.csv").query("replication == 0")
    expected = [np.mean((values - truth) ** 2) for values in (fit.linearized, ratio)]
    assert rows["mse"][:2].tolist() == pytest.approx(expected, rel=1e-6)

    assert main([*command.split(), "--degrees", "3", "3"]) == 1
    assert "holds a different study" in capsys.readouterr().err


@pytest.mark.slow
def test_every_default_method_runs(tmp_path):
    command = f"study --replications 3 --factors spatial --sizes 60 --output {tmp_path}"
    assert main(command.split()) == 0
    errors = pd.read_csv(tmp_path / "errors.csv").query("measure == 'mse'")
    assert errors["method"].nunique() == 7
    assert not errors["failed"].any()
    easy = errors.query("scenario == 'spatial-1' and not method.str.startswith('P-TTLS')")
    assert (easy["median"] < 0.005).all()  # the noise has variance 0.01
