"""The figures of a study's page. Each shows one family of scenarios."""

import math
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from jaxsmooth.study.store import Scores

# Labels are the user's text, so a dollar sign must not start a formula.
STYLE = {"text.parse_math": False, "font.size": 9, "axes.spines.top": False,
         "axes.spines.right": False}  # fmt: skip
_WIDTH = 11
# A method this many times worse than the middle one would flatten the rest on a common scale.
_FAR_WORSE = 30


def box_plots(results: pd.DataFrame, measure: str) -> Figure:
    """Draw each method's errors by scenario, with a panel for each size."""
    methods, scenarios = results["method"].unique(), results["scenario"].unique()
    sizes = results.groupby("n")
    figure, panels = _grid(len(sizes), columns=1, height=2.6)
    step = 0.8 / len(methods)
    far = _far_worse(results, measure)
    for axes, (n, rows) in zip(panels, sizes, strict=True):
        near = rows[~rows["method"].isin(far)].groupby(["method", "scenario"])[measure]
        top = 2 * near.quantile(0.95).max() if far else np.inf
        for place, method in enumerate(methods):
            errors = rows[rows["method"] == method].groupby("scenario")[measure]
            low, first, median, third, high = (
                errors.quantile(q).reindex(scenarios).clip(upper=top)
                for q in (0.05, 0.25, 0.5, 0.75, 0.95)
            )
            at = np.arange(len(scenarios)) + (place - (len(methods) - 1) / 2) * step
            axes.vlines(at, low, high, color=_colour(place), linewidth=1)
            axes.bar(at, third - first, 0.8 * step, first, color=_colour(place))
            on_scale = median.where(median < top)
            axes.hlines(on_scale, at - 0.4 * step, at + 0.4 * step, color="black", linewidth=1)
            axes.plot(at, median.where(median >= top), "^", color=_colour(place))
        axes.set(xticks=range(len(scenarios)), xticklabels=scenarios, ylabel=measure)
        axes.set_title(f"n = {n}", loc="left")
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
        if rows[measure].min() > 0:
            _log_scale(axes)
    _legend(figure, methods)
    return figure


def surfaces(errors: pd.DataFrame, measure: str) -> Figure:
    """Draw each method's median error over the scenarios and sizes, on a logarithmic scale."""
    scenarios, sizes = errors["scenario"].unique(), np.sort(errors["n"].unique())
    errors = errors.assign(height=np.log10(errors["median"].where(errors["median"] > 0)))
    far = _far_worse(errors, "median")
    methods = errors.groupby("method", sort=False)
    figure, panels = _grid(len(methods), columns=4, height=2.9, projection="3d")
    across, along = np.meshgrid(np.arange(len(scenarios)) + 1, np.arange(len(sizes)))
    for axes, (method, rows) in zip(panels, methods, strict=True):
        scale = (rows if method in far else errors[~errors["method"].isin(far)])["height"]
        low, high = scale.min() - 0.01, scale.max() + 0.01
        heights = rows.pivot(index="n", columns="scenario", values="height")
        heights = heights.reindex(index=sizes, columns=scenarios).to_numpy()
        axes.plot_surface(
            across, along, heights, cmap="viridis", vmin=low, vmax=high, edgecolor="w", lw=0.3
        )
        title = f"{method} (its own scale)" if method in far else method
        axes.set(title=title, xlabel="scenario", ylabel="n", zlim=(low, high))
        axes.set(xticks=across[0], yticks=along[:, 0], yticklabels=sizes)
        axes.zaxis.set_major_locator(MaxNLocator(4))
        axes.zaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{10**power:.2g}"))
        axes.tick_params(labelsize=7, pad=0)
        axes.tick_params(axis="z", pad=5)
        axes.set_box_aspect(None, zoom=0.85)
    figure.suptitle(f"median {measure}")
    return figure


def example_fits(examples: dict[str, Scores], methods: Sequence[str]) -> Figure:
    """Draw the first replication of some settings, with a panel for each method."""
    figure, panels = _grid(len(examples) * len(methods), columns=len(methods), height=1.7)
    for row, (title, scores) in enumerate(examples.items()):
        order = np.argsort(scores.example[0])
        x, y, truth = scores.example[:, order]
        margin = 0.1 * (np.ptp(y) or 1)
        for place, (method, fitted) in enumerate(zip(methods, scores.example_fits, strict=True)):
            axes = panels[row * len(methods) + place]
            axes.plot(x, y, ".", color="0.75", markersize=2)
            axes.plot(x, truth, "k--", linewidth=0.7)
            axes.plot(x, fitted[order], color=_colour(place), linewidth=1.1)
            axes.set(ylim=(y.min() - margin, y.max() + margin), xticks=[], yticks=[])
            axes.set(title="" if row else method, ylabel="" if place else title)
    return figure


def _far_worse(frame: pd.DataFrame, column: str) -> list[str]:
    medians = frame.groupby("method")[column].median()
    middle = medians.median()
    return medians.index[medians > _FAR_WORSE * middle].tolist() if middle > 0 else []


def _grid(
    count: int, *, columns: int, height: float, projection: str | None = None
) -> tuple[Figure, list]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(_WIDTH, height * rows + 0.4), layout="constrained")
    panels = [figure.add_subplot(rows, columns, i + 1, projection=projection) for i in range(count)]
    return figure, panels


def _log_scale(axes: Axes) -> None:
    axes.use_sticky_edges = False
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    low, high = axes.get_ylim()
    if high < 30 * low:  # powers of ten alone could leave the axis with one label, or none
        axes.set_yscale("linear")


def _legend(figure: Figure, methods: Sequence[str]) -> None:
    handles = [Line2D([], [], color=_colour(place), linewidth=6) for place in range(len(methods))]
    figure.legend(handles, list(methods), loc="outside upper center", ncols=7, frameon=False)


def _colour(place: int) -> tuple[float, float, float, float]:
    return mpl.colormaps["tab10"](place % 10)
