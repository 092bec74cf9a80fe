"""Which cells of a table are curves, and the points at which to report them."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxsmooth.cli.table import Table

MAX_NEW_POINTS = 10**7


class Points(NamedTuple):
    """Rows of the output: the columns that they start with, and the x and group of each."""

    frame: pd.DataFrame
    x: np.ndarray
    group: np.ndarray


class Curves(NamedTuple):
    """One curve for each y column in each group. Without `by_name`, all rows are one group."""

    rows: Points
    y: np.ndarray  # (columns, rows)
    weights: np.ndarray | None
    x_name: str
    y_names: list[str]
    by_name: str | None
    labels: np.ndarray

    def title(self, column: int, group: int) -> str:
        """Name one curve."""
        parts = [self.y_names[column]] if len(self.y_names) > 1 or not self.by_name else []
        return ", ".join(parts + ([self.labels[group]] if self.by_name else []))


def select(table: Table, arguments: argparse.Namespace) -> Curves:
    """Read the columns that the arguments name, and the first free ones where they name none."""
    by, weights = (name and table.find(name) for name in (arguments.by, arguments.weights))
    x, y = _x_and_y(table, arguments, taken=[by, weights])
    values = {x: table.numbers_or_dates(x)}
    values |= {i: table.numbers(i) for i in [*y, weights] if i is not None}
    if weights is not None:
        is_negative = pd.Series(values[weights] < 0, table.cells.index)
        table.require(weights, ~is_negative, "is a negative weight; 0 leaves a row out")
    _report_missing(table, values)
    names = table.names
    group, labels = pd.factorize(np.full(len(table.cells), "") if by is None else table.labels(by))
    return Curves(
        rows=Points(_with_plain_numbers(table, values), values[x], group),
        y=np.stack([values[i] for i in y]),
        weights=None if weights is None else values[weights],
        x_name=names[x],
        y_names=[names[i] if names.count(names[i]) == 1 else f"{names[i]}_{i + 1}" for i in y],
        by_name=None if by is None else names[by],
        labels=labels,
    )


def grid_points(curves: Curves, count: int) -> Points:
    """Return `count` even points across the x of each group."""
    if count < 2:
        raise ValueError(f"--grid {count} is too few; give at least 2 points")
    _check_size(count * len(curves.labels))
    ends = pd.Series(curves.rows.x).groupby(curves.rows.group).agg(["min", "max"])
    low, high = (ends[end].to_numpy()[:, None] for end in ends)
    x = low + (high - low) * np.arange(count, dtype=float) / (count - 1)
    return _in_every_group(curves, pd.DataFrame({curves.x_name: x.ravel()}), x.ravel(), count)


def listed_points(curves: Curves, table: Table) -> Points:
    """Return the x of another table: in every group, unless that table names the groups too."""
    column = table.find(curves.x_name if table.matches(curves.x_name) else _only_column(table))
    x = table.numbers_or_dates(column)
    if x.dtype != curves.rows.x.dtype:
        raise ValueError(f"{table.source} and the data must both give x as dates, or as numbers")
    frame = _with_plain_numbers(table, {column: x})
    frame = frame.rename(columns={table.names[column]: curves.x_name})
    if curves.by_name and table.matches(curves.by_name):
        by = table.find(curves.by_name)
        group = pd.Index(curves.labels).get_indexer(table.labels(by))
        table.require(by, pd.Series(group >= 0, frame.index), "is not a group of the data")
        return Points(frame, x, group)
    _check_size(len(x) * len(curves.labels))
    repeated = np.tile(np.arange(len(x)), len(curves.labels))
    return _in_every_group(curves, frame.iloc[repeated], x[repeated], len(x))


def _only_column(table: Table) -> str:
    if len(table.names) > 1:
        raise ValueError(
            f"{table.source} has {len(table.names)} columns and none has the name of x; "
            "name one, or give --separator if they are cut wrongly"
        )
    return table.names[0]


def _in_every_group(curves: Curves, frame: pd.DataFrame, x: np.ndarray, each: int) -> Points:
    group = np.repeat(np.arange(len(curves.labels)), each)
    if curves.by_name:
        frame.insert(0, curves.by_name, curves.labels[group])
    return Points(frame, x, group)


def _check_size(count: int) -> None:
    if count > MAX_NEW_POINTS:
        raise ValueError(f"{count:,} new points over all groups is past the limit of 10 million")


def _x_and_y(
    table: Table, arguments: argparse.Namespace, taken: list[int | None]
) -> tuple[int, list[int]]:
    x = [] if arguments.x is None else [table.find(arguments.x)]
    y = list(dict.fromkeys(map(table.find, arguments.y or [])))
    free = [i for i in range(len(table.names)) if i not in (*x, *y, *taken)]
    needed = (not x) + (not y)
    if len(data := [i for i in free if not table.names_rows(i)]) >= needed:
        free = data
    if len(free) < needed:
        raise ValueError(
            f"{table.source} has too few columns for x and y: {', '.join(map(repr, table.names))}; "
            "if that is several in one, give --separator"
        )
    x = x or [free.pop(0)]
    return x[0], y or (_numeric(table, free) if arguments.all_y else free[:1])


def _numeric(table: Table, columns: list[int]) -> list[int]:
    numeric = list(filter(table.holds_numbers, columns))
    if not numeric:
        raise ValueError(f"{table.source} has no column of numbers beside x")
    if others := [repr(table.names[i]) for i in columns if i not in numeric]:
        warnings.warn(
            f"{table.source}: not numbers, so not fitted: {', '.join(others)}", stacklevel=1
        )
    return numeric


def _report_missing(table: Table, values: dict[int, np.ndarray]) -> None:
    missing = np.any([np.isnan(column) for column in values.values()], axis=0)
    if missing.any():
        warnings.warn(
            f"{table.source}: a value is missing in {missing.sum()} of {len(missing)} rows, first "
            f"on line {table.cells.index[missing][0]}; a curve leaves out the rows that it lacks",
            stacklevel=1,
        )


def _with_plain_numbers(table: Table, values: dict[int, np.ndarray]) -> pd.DataFrame:
    """Return the cells, with the numbers that were read respelled if they are not plain CSV."""
    frame = table.cells.set_axis(table.names, axis="columns")
    for column, numbers in values.items():
        written = pd.to_numeric(frame.iloc[:, column], errors="coerce").to_numpy(float)
        if numbers.dtype.kind == "f" and not np.allclose(written, numbers, equal_nan=True):
            frame.isetitem(column, numbers)
    return frame
