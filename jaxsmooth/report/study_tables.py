"""A study's results, summarised as data frames."""

from collections.abc import Sequence

import pandas as pd

from jaxsmooth.report.ranks import wilcoxon_ranks
from jaxsmooth.study import paper, published

SETTING = ["scenario", "n"]


def error_table(results: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    """Return each measure's mean, its Monte Carlo standard error and its median.

    There is a row for each setting, method and measure. The figures are over the fits that
    succeeded, and `failed` counts the others.
    """
    keys = [*SETTING, "method"]
    groups = results.groupby(keys, sort=False)
    counts = {"replications": groups.size(), "failed": groups.size() - groups["ok"].sum()}
    tables = [
        groups[measure]
        .agg(mean="mean", se="sem", median="median")
        .assign(measure=measure, **counts)
        for measure in measures
    ]
    return pd.concat(tables).reset_index()[[*keys, "measure", "mean", "se", "median", *counts]]


def rank_table(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the Wilcoxon rank of each method in each setting."""
    rows = []
    for (scenario, n), setting in results.groupby(SETTING, sort=False):
        errors = {name: each[measure] for name, each in setting.groupby("method", sort=False)}
        ranks = wilcoxon_ranks([each.to_numpy() for each in errors.values()])
        rows += [(scenario, n, *pair) for pair in zip(errors, ranks, strict=True)]
    return pd.DataFrame(rows, columns=[*SETTING, "method", "rank"])


def mean_ranks(ranks: pd.DataFrame) -> pd.DataFrame:
    """Average the ranks over the scenarios, at each size."""
    return ranks.groupby(["n", "method"], sort=False)["rank"].mean().reset_index()


def failure_table(results: pd.DataFrame) -> pd.DataFrame:
    """Count the failed fits of each setting and method, by cause."""
    keys = [*SETTING, "method", "failure"]
    return results[~results["ok"]].groupby(keys, sort=False).size().reset_index(name="count")


def with_printed_errors(errors: pd.DataFrame) -> pd.DataFrame:
    """Add the mean squared errors of the paper's Tables 1 to 3, where it has them."""
    rows = [
        (f"{factor}-{level}", n, method, "mse", value)
        for (factor, n), levels in published.MSE.items()
        for level, values in zip(paper.LEVELS, levels, strict=True)
        for method, value in zip(published.METHODS, values, strict=True)
    ]
    printed = pd.DataFrame(rows, columns=[*SETTING, "method", "measure", "printed"])
    return errors.merge(printed, how="left")


def paper_ranks(results: pd.DataFrame) -> pd.DataFrame:
    """Return the paper's Table 4: mean ranks among its own methods, beside those that it prints."""
    ours = mean_ranks(rank_table(results[results["method"].isin(published.METHODS)], "mse"))
    rows = [
        (n, method, value)
        for n, values in published.MEAN_RANK.items()
        for method, value in zip(published.METHODS, values, strict=True)
    ]
    return ours.merge(pd.DataFrame(rows, columns=["n", "method", "printed"]), how="left")


def paper_relative_errors(errors: pd.DataFrame) -> pd.DataFrame:
    """Return the paper's Table 5: relative errors averaged over levels, beside its own."""
    chosen = errors[errors["measure"] == "relative_error"]
    factor = chosen["scenario"].str.partition("-")[0].rename("factor")
    groups = chosen.groupby([factor, "n", "method"], sort=False)
    pooled = groups["se"].agg(lambda se: (se**2).sum(skipna=False) ** 0.5 / len(se))
    rows = [
        (*setting, method, value)
        for setting, values in published.RELATIVE_ERROR.items()
        for method, value in zip(published.METHODS, values, strict=True)
    ]
    printed = pd.DataFrame(rows, columns=["factor", "n", "method", "printed"])
    ours = groups[["mean"]].mean().assign(se=pooled).reset_index()
    return ours.merge(printed, how="left")
