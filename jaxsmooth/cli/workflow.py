"""What ``jaxsmooth fit`` does: read, fit batch by batch, and report."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from jaxsmooth.cli.batches import Batch, gather, pack
from jaxsmooth.cli.curves import Curves, Points, grid_points, listed_points, select
from jaxsmooth.cli.destinations import check_destinations
from jaxsmooth.cli.reading import Layout, read_table
from jaxsmooth.cli.table import Spelling
from jaxsmooth.core.fit import Fit, summarize
from jaxsmooth.report.files import write_table
from jaxsmooth.runtime.files import replacing
from jaxsmooth.runtime.status import FitWarning
from jaxsmooth.smoothers.table import METHODS

Fitted = list[tuple[np.ndarray, Fit]]  # each batch's groups, and its fit of shape (columns, groups)


def fit_file(arguments: argparse.Namespace, options: dict[str, Any]) -> None:
    """Run the subcommand. `options` are those of the method."""
    wants_numbers = arguments.grid is not None or arguments.at or arguments.deriv
    output = arguments.output or ("-" if wants_numbers else None)
    if not 0 < arguments.level < 1:
        raise ValueError(f"--level {arguments.level:g} must be between 0 and 1, such as 0.95")
    check_destinations(output, arguments.plot, [arguments.file, arguments.at])
    curves, points = read_curves(arguments)
    fitted: Fitted = []
    estimates: dict[str, np.ndarray] = {}
    for batch in _with_progress(curves, points):
        fit = _fit(curves, batch, arguments.method, options)
        fitted.append((batch.groups, fit))
        if output:
            x, real = _per_group(curves, points.x, batch.points), batch.points >= 0
            for name, values in _estimates(fit, x, arguments):
                column = estimates.setdefault(name, np.empty((len(curves.y), len(points.x))))
                column[:, batch.points[real]] = values[:, real]
    _report_failures(curves, fitted)
    if output:
        table = _joined(points.frame, estimates, curves.y_names)
        write_table(table, sys.stdout.buffer if output == "-" else Path(output))
    if arguments.plot:
        _plot(curves, fitted, arguments)
    print(_summary(curves, fitted), file=sys.stderr if output == "-" else sys.stdout)


def read_curves(arguments: argparse.Namespace) -> tuple[Curves, Points]:
    """Return the curves of the input file, and the points at which to report them."""
    layout = Layout(arguments.separator, arguments.header, arguments.encoding, arguments.sheet)
    spelling = Spelling(arguments.decimal, arguments.day_first, arguments.date_format)
    named = [arguments.x, *(arguments.y or []), arguments.by, arguments.weights]
    table = read_table(arguments.file, layout, spelling, list(filter(None, named)))
    curves = select(table, arguments)
    if arguments.grid is not None:
        return curves, grid_points(curves, arguments.grid)
    if arguments.at:
        layout = layout._replace(header=None, sheet=None)
        return curves, listed_points(curves, read_table(arguments.at, layout, spelling))
    return curves, curves.rows


def _with_progress(curves: Curves, points: Points) -> Iterator[Batch]:
    columns = len(curves.y)
    total = columns * len(curves.labels)
    label = "fitting (a first run also compiles)"
    with tqdm(desc=label, total=total, unit="curve", leave=False, disable=None) as bar:
        for batch in pack(curves.rows.group, points.group, columns):
            yield batch
            bar.update(columns * len(batch.groups))


def _per_group(curves: Curves, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return one row for each group, or a single one that the columns share, which is faster."""
    return gather(values, rows if curves.by_name else rows[0])


def _fit(curves: Curves, batch: Batch, method: str, options: dict[str, Any]) -> Fit:
    x = _per_group(curves, curves.rows.x, batch.rows)
    weights = None if curves.weights is None else _per_group(curves, curves.weights, batch.rows)
    with warnings.catch_warnings(action="ignore", category=FitWarning):  # told later, by name
        return METHODS[method](x, gather(curves.y, batch.rows), weights=weights, **options)


def _estimates(
    fit: Fit, x: np.ndarray, arguments: argparse.Namespace
) -> Iterator[tuple[str, np.ndarray]]:
    for order in sorted({0, *arguments.deriv}):
        name = f"deriv{order}" if order else "fitted"
        yield name, fit(x, order)
        if arguments.interval != "none" and order <= (arguments.interval != "prediction"):
            limits = fit.interval(x, arguments.level, arguments.interval, order)
            yield from zip((f"{name}_lower", f"{name}_upper"), limits, strict=True)


def _report_failures(curves: Curves, fitted: Fitted) -> None:
    failures = [(fit, groups, at) for groups, fit in fitted for at in np.argwhere(~fit.ok)]
    if not failures:
        return
    fit, groups, (column, member) = failures[0]
    cause = f"{curves.title(column, groups[member])!r}: {fit[column, member].message}"
    total = len(curves.y) * len(curves.labels)
    if len(failures) == total:
        raise ValueError(f"cannot fit {cause}")
    warnings.warn(f"{len(failures)} of {total} curves have no fit, first {cause}", stacklevel=1)


def _joined(
    frame: pd.DataFrame, estimates: dict[str, np.ndarray], names: list[str]
) -> pd.DataFrame:
    added = {
        f"{name}_{kind}" if len(names) > 1 else kind: values[column]
        for column, name in enumerate(names)
        for kind, values in estimates.items()
    }
    if renamed := {name: f"input_{name}" for name in frame.columns if name in added}:
        warnings.warn(f"the input's {', '.join(renamed)} is written as input_...", stacklevel=1)
    frame = frame.rename(columns=renamed).reset_index(drop=True)
    return pd.concat([frame, pd.DataFrame(added)], axis="columns")


def _plot(curves: Curves, fitted: Fitted, arguments: argparse.Namespace) -> None:
    from matplotlib.figure import Figure  # only a plot pays for this import

    from jaxsmooth.report import plots

    columns, total = len(curves.y), len(curves.y) * len(curves.labels)
    home = {group: (fit, i) for groups, fit in fitted for i, group in enumerate(groups)}
    panels = []
    for position in range(min(total, plots.MAX_PANELS)):
        group, column = divmod(position, columns)
        fit, member = home[group]
        panels.append((curves.title(column, group) if total > 1 else "", fit[column, member]))
    figure = Figure(layout="constrained")
    interval = None if arguments.interval == "none" else arguments.interval
    style = plots.Style("fit", interval, arguments.level)
    y_name = curves.y_names[0] if columns == 1 else ""
    plots.draw_panels(figure, panels, total, style, (curves.x_name, y_name))
    with replacing(Path(arguments.plot)) as draft:
        figure.savefig(draft, dpi=130)


def _summary(curves: Curves, fitted: Fitted) -> str:
    names = curves.y_names
    columns = {
        "x": curves.x_name + (" (dates, in days)" if curves.rows.x.dtype.kind == "M" else ""),
        "y": ", ".join(names if len(names) < 7 else [*names[:3], "...", names[-1]]),
    } | ({"by": curves.by_name} if curves.by_name else {})
    return summarize([fit for _, fit in fitted], columns)
