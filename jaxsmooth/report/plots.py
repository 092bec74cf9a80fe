"""Pictures of a fit: the curve among its data, the residuals, and the criterion."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsmooth.core.fit import Fit
from jaxsmooth.report.frames import as_given
from jaxsmooth.runtime.options import check_choice

MAX_PANELS = 64
_CURVE_POINTS = 1024
_MOST_VECTOR_POINTS = 5000
_PANEL_INCHES = (2.7, 2.0)
_SINGLE_INCHES = (7.0, 4.4)
_GREY = "0.4"


class Style(NamedTuple):
    """What to draw for each curve. The fields are the arguments of `Fit.plot`."""

    kind: str
    interval: str | None
    level: float


def plot(fit: Fit, ax: Any, style: Style) -> Any:
    """See `Fit.plot`."""
    check_choice("kind", style.kind, _KINDS)
    if style.kind == "criterion" and getattr(fit, "criterion_path", None) is None:
        raise ValueError(
            f"no criterion chose a parameter of this {fit.method} fit; none can be drawn"
        )
    total = math.prod(fit.shape)
    indices = itertools.islice(np.ndindex(fit.shape), MAX_PANELS if ax is None else total)
    panels = [(f"curve {', '.join(map(str, i))}", fit[i]) if i else ("", fit) for i in indices]
    labels = _axis_labels(fit, style.kind)
    if ax is None:
        from matplotlib import pyplot  # which picks a backend, so only when a figure is needed

        axes = draw_panels(pyplot.figure(layout="constrained"), panels, total, style, labels)
        return axes if fit.shape else axes[0]
    if np.size(ax) < total:
        raise ValueError(
            f"ax has {np.size(ax)} axes for {total} curves; give one each, or plot fit[i]"
        )
    for each, (title, curve) in zip(np.ravel(ax), panels, strict=False):
        _draw(each, title, curve, style)
        each.set(xlabel=each.get_xlabel() or labels[0], ylabel=each.get_ylabel() or labels[1])
    return ax


def draw_panels(
    figure: Figure,
    panels: Sequence[tuple[str, Fit]],
    total: int,
    style: Style,
    labels: tuple[str, str],
) -> np.ndarray:
    """Fill `figure` with titled axes for each single curve, out of `total`, and return them."""
    columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure.set_size_inches(*np.maximum(np.multiply(_PANEL_INCHES, (columns, rows)), _SINGLE_INCHES))
    axes = [figure.add_subplot(rows, columns, 1 + i) for i in range(len(panels))]
    for ax, (title, fit) in zip(axes, panels, strict=True):
        _draw(ax, title, fit, style)
        ax.spines[["top", "right"]].set_visible(False)
    if len(axes) == 1:
        setters: list[Any] = [axes[0].set_xlabel, axes[0].set_ylabel]
    else:
        setters = [figure.supxlabel, figure.supylabel]
    for set_label, text in zip(setters, labels, strict=True):
        set_label(text, parse_math=False)
    if total > len(panels):
        figure.suptitle(f"The first {len(panels)} of {total:,} curves")
    return np.array(axes, object)


def _draw(ax: Axes, title: str, fit: Fit, style: Style) -> None:
    if title:
        ax.set_title(title, fontsize="medium", parse_math=False)
    if not fit.ok:
        ax.text(0.5, 0.5, "no fit", color=_GREY, ha="center", transform=ax.transAxes)
        return
    _KINDS[style.kind](ax, fit, style)
    if fit.curve.dates and style.kind != "criterion":
        locator = dates.AutoDateLocator(minticks=2, maxticks=5 if title else 9)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def _draw_fit(ax: Axes, fit: Fit, style: Style) -> None:
    _draw_points(ax, fit, fit.y)
    x = _across_the_data(fit)
    (line,) = ax.plot(as_given(fit, x), fit(x), linewidth=1.8, label=fit.method, zorder=3)
    if style.interval is not None:
        lower, upper = fit.interval(x, style.level, style.interval)
        ax.fill_between(as_given(fit, x), lower, upper, facecolor=line.get_color(), alpha=0.25)


def _draw_residuals(ax: Axes, fit: Fit, _: Style) -> None:
    _draw_points(ax, fit, fit.residuals)
    ax.axhline(0, linewidth=1.2)


def _draw_criterion(ax: Axes, fit: Any, _: Style) -> None:
    parameter, value = map(np.asarray, fit.criterion_path)
    (line,) = ax.loglog(parameter, np.where(np.isfinite(value), value, np.nan), marker=".")
    ax.axvline(float(getattr(fit, _parameter_name(fit))), color=line.get_color(), linestyle="--")


_KINDS: dict[str, Callable[[Axes, Fit, Style], None]] = {
    "fit": _draw_fit,
    "residuals": _draw_residuals,
    "criterion": _draw_criterion,
}


def _draw_points(ax: Axes, fit: Fit, values: Any) -> None:
    used = np.asarray(fit.weights) > 0
    count = int(used.sum())
    ax.scatter(
        as_given(fit, fit.x)[used],
        np.asarray(values)[used],
        s=np.clip(200 / math.sqrt(count), 1, 16),
        color=_GREY,
        alpha=0.6,
        linewidths=0,
        rasterized=count > _MOST_VECTOR_POINTS,
    )


def _across_the_data(fit: Fit) -> np.ndarray:
    """Half the points are even, and half follow the data, where a narrow peak can be."""
    x = np.asarray(fit.x, float)[np.asarray(fit.weights) > 0]
    shares = np.linspace(0, 1, _CURVE_POINTS // 2)
    return np.sort(np.append(x.min() + np.ptp(x) * shares, np.quantile(x, shares)))


def _parameter_name(fit: Fit) -> str:
    return "lam" if hasattr(fit, "lam") else "bandwidth"


def _axis_labels(fit: Fit, kind: str) -> tuple[str, str]:
    if kind == "criterion":
        return _parameter_name(fit), "criterion"
    return "" if fit.curve.dates else "x", "y" if kind == "fit" else "residual"
