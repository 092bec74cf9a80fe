"""The real-data analyses of Ahmed, Aydin and Yilmaz (2020) and Araveeporn (2011).

python benchmarks/real_data.py DATA_FOLDER [--plot OUT.png]

The folder holds auto_mpg.csv, eeg.csv, age_income.csv and lidar.csv, each with a header, x in its
first column and y in its second.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxsmooth as js
from jaxsmooth.study import paper

SETS = ("auto_mpg", "eeg", "age_income", "lidar")
SMOOTHERS = ("smooth", "pade", *paper.CLASSICAL)
FOLDS = 5
NOTES = f"""\
held-out MSE: each row is predicted by a fit to the other folds, of {FOLDS} random ones.
training MSE: the papers' measure. It rewards following the noise.
band width: the mean width of the 95% pointwise interval for the curve.
B-PS, SS and KS choose their smoothing by GCV.
P-TTLS depends on units, so x is mapped to [0, 1] for it. Its degrees are {paper.DEGREES}. Its
linearized values contain y, so they cannot predict a held-out row, and it has no valid interval.
The tests and intervals assume independent noise, which an EEG trace does not have."""


def read(folder):
    return {name: pd.read_csv(folder / f"{name}.csv", usecols=[0, 1]).dropna() for name in SETS}


def as_batch(tables):
    """Return x and y, (sets, 1, n), and which rows each fit leaves out, (sets, 1 + folds, n).

    The first fit of each set has all its rows. One batch means one compiled program a method.
    """
    shape = (len(tables), 1, max(map(len, tables.values())))
    x, y, fold = np.full((3, *shape), np.nan)
    for place, table in enumerate(tables.values()):
        rows = (place, 0, slice(len(table)))
        x[rows], y[rows] = table.to_numpy(float).T
        fold[rows] = 1 + np.random.default_rng(0).permutation(len(table)) % FOLDS
    return x, y, fold == np.arange(1 + FOLDS)[:, None]


def errors(fitted, y, left_out):
    """Score the fitted values of one set, (1 + folds, n). A failed fit gives NaN."""
    squares = (fitted - y) ** 2
    return {
        "training MSE": squares[0, left_out.any(axis=0)].mean(),
        "held-out MSE": squares[left_out].mean(),
    }


def analyse_smoother(name, x, y, left_out, panels):
    print(f"fitting {name}", file=sys.stderr)
    fits = paper.smoother(name)(x, np.where(left_out, np.nan, y))
    for place, axes in enumerate(panels):
        fit, points = fits[place, 0], np.linspace(np.nanmin(x[place]), np.nanmax(x[place]), 400)
        lower, upper = fit.interval(points)
        axes.plot(points, fit(points))
        axes.fill_between(points, lower, upper, alpha=0.3)
        scores = errors(fits.fitted[place], y[place], left_out[place])
        yield {"method": name, "edf": fit.edf, **scores, "band width": np.mean(upper - lower)}


def analyse_pade_ttls(x, y, left_out, panels):
    low, high = np.nanmin(x, axis=-1, keepdims=True), np.nanmax(x, axis=-1, keepdims=True)
    unit = (x - low) / (high - low)
    fits = js.pade_ttls(unit, np.where(left_out, np.nan, y), degrees=paper.DEGREES)
    grid = np.linspace(0, 1, 1000)
    linearized, curve, drawn, poles = (
        fits.linearized,
        fits.curve(unit),
        fits.curve(grid),
        fits.has_pole,
    )
    for place, axes in enumerate(panels):
        axes.plot(
            x[place, 0], linearized[place, 0], "+", color="C1", markersize=3, label="linearized"
        )
        axes.plot(low[place, 0] + grid * (high - low)[place, 0], drawn[place, 0], label="curve")
        edf, note = fits.edf[place, 0], "has a pole" if poles[place, 0] else ""
        yield [
            {"method": paper.LINEARIZED, "edf": edf}
            | errors(linearized[place], y[place], left_out[place]),
            {"method": paper.CURVE, "edf": edf, "note": note}
            | errors(curve[place], y[place], left_out[place]),
        ]
    panels[0].legend(frameon=False)


def draw_data(grid, tables):
    for panels, (name, table) in zip(grid, tables.items(), strict=True):
        low, high = table.iloc[:, 1].agg(["min", "max"])
        for axes, method in zip(panels, [*SMOOTHERS, "P-TTLS"], strict=True):
            axes.plot(*table.to_numpy().T, ".", color="0.6", markersize=3, zorder=0)
            axes.set(title=f"{name}: {method}", xlabel=table.columns[0])
        margin = 0.1 * (high - low)
        panels[0].set(ylabel=table.columns[1], ylim=(low - margin, high + margin))


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("--plot", default="real_data.png", help="default: %(default)s")
    arguments = parser.parse_args(argv)
    try:
        tables = read(arguments.folder)
    except OSError as error:
        parser.error(str(error))
    x, y, left_out = as_batch(tables)
    figure = Figure(figsize=(20, 12), layout="constrained")
    grid = figure.subplots(len(SETS), len(SMOOTHERS) + 1, sharey="row")
    ours = [list(analyse_smoother(m, x, y, left_out, grid[:, i])) for i, m in enumerate(SMOOTHERS)]
    published = list(analyse_pade_ttls(x, y, left_out, grid[:, -1]))
    test = js.linearity_test(x[:, 0], y[:, 0])
    for place, (name, table) in enumerate(tables.items()):
        print(f"\n{name}: {table.columns[1]} against {table.columns[0]}, {len(table)} rows")
        print(f"linearity test: F = {test.statistic[place]:.1f}, p = {test.pvalue[place]:.2g}")
        rows = pd.DataFrame([*(each[place] for each in ours), *published[place]])
        print(rows.to_string(index=False, na_rep="", float_format="{:.4g}".format))
    draw_data(grid, tables)
    figure.savefig(arguments.plot, dpi=90)
    print(f"\n{NOTES}\nThe fits and intervals are drawn in {arguments.plot}.")


if __name__ == "__main__":
    main()
