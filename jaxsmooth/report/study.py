"""A study's report: CSV tables, and one HTML page that needs no other file."""

import base64
import importlib.resources
import io
import os
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxsmooth.report import study_figures as figures
from jaxsmooth.report import study_tables as tables
from jaxsmooth.report.files import write_table
from jaxsmooth.runtime.files import replacing
from jaxsmooth.study import paper, published, store
from jaxsmooth.study.store import Manifest, Scores

_EXAMPLES = 3


def write_report(folder: str | os.PathLike[str], *, beside_paper: bool = False) -> Path:
    """Write the tables and the page of the study in `folder`, and return the page's path.

    The page and the ranks use the study's first measure. An unfinished study is reported as far
    as it has come. `beside_paper` adds the figures that Ahmed, Aydin and Yilmaz (2020) print, for
    a study made of `jaxsmooth.study.paper`'s scenarios and measures.
    """
    folder = Path(folder)
    manifest = store.read_manifest(folder)
    finished = store.read_finished(folder, manifest)
    frames = _tables(pd.DataFrame(store.tidy(manifest, finished)), manifest, beside_paper)
    for name, frame in frames.items():
        write_table(frame, folder / f"{name}.csv")
    with mpl.rc_context(figures.STYLE):  # type: ignore[arg-type]
        page = _page(frames, manifest, finished, beside_paper)
    with replacing(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return folder / "report.html"


def _tables(results: pd.DataFrame, manifest: Manifest, beside_paper: bool) -> dict[str, Any]:
    measures = store.labels_of(manifest, "measures")
    errors, ranks = tables.error_table(results, measures), tables.rank_table(results, measures[0])
    frames = {
        "replications": results,
        "errors": errors,
        "ranks": ranks,
        "mean_ranks": tables.mean_ranks(ranks),
        "failures": tables.failure_table(results),
    }
    if beside_paper:
        frames["errors"] = tables.with_printed_errors(errors)
        frames["relative_errors"] = tables.paper_relative_errors(errors)
        if set(published.METHODS) <= set(store.labels_of(manifest, "methods")):
            frames["paper_ranks"] = tables.paper_ranks(results)
    return frames


def _page(
    frames: dict[str, Any], manifest: Manifest, finished: dict[int, Scores], beside_paper: bool
) -> str:
    methods = store.labels_of(manifest, "methods")
    settings = pd.DataFrame(manifest["settings"]).loc[sorted(finished)]
    measure = store.labels_of(manifest, "measures")[0]
    source = importlib.resources.files("jaxsmooth.report").joinpath("study.html")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests["known"] = lambda value: isinstance(value, float) and not np.isnan(value)
    return environment.from_string(source.read_text(encoding="utf-8")).render(
        manifest=manifest,
        finished=len(finished),
        measure=measure,
        beside_paper=beside_paper,
        has_pade_ttls=beside_paper and paper.LINEARIZED in methods,
        files=[f"{name}.csv" for name in frames],
        failures=frames["failures"].groupby(["method", "failure"])["count"].sum().to_dict(),
        mean_ranks=_wide(frames["mean_ranks"], ["n"], "rank"),
        paper_ranks=_wide(frames.get("paper_ranks"), ["n"], "rank"),
        relative_errors=_wide(frames.get("relative_errors"), ["factor", "n"], "mean"),
        families={
            name: _family(frames, members, finished, methods, measure)
            for name, members in settings.groupby("family", sort=False)
        },
    )


def _family(
    frames: dict[str, Any],
    settings: pd.DataFrame,
    finished: dict[int, Scores],
    methods: list[str],
    measure: str,
) -> dict[str, Any]:
    results, errors = (
        frames[name][frames[name]["scenario"].isin(settings["scenario"])]
        for name in ("replications", "errors")
    )
    errors = errors[errors["measure"] == measure].merge(frames["ranks"])
    has_surface = settings["scenario"].nunique() > 1 and settings["n"].nunique() > 1
    has_surface &= bool((errors["median"] > 0).any())
    # The first, a middle and the last scenario, each at a middle size.
    middles = [rows.iloc[len(rows) // 2] for _, rows in settings.groupby("scenario", sort=False)]
    shown = [middles[i] for i in np.linspace(0, len(middles) - 1, _EXAMPLES).astype(int)]
    examples = {f"{row['scenario']}, n = {row['n']}": finished[row.name] for row in shown}
    return {
        "errors": _wide(errors.sort_values("n", kind="stable"), ["n", "scenario"], "mean"),
        "box_plots": _embedded(figures.box_plots(results, measure)),
        "surfaces": has_surface and _embedded(figures.surfaces(errors, measure)),
        "examples": _embedded(figures.example_fits(examples, methods)),
    }


def _wide(frame: pd.DataFrame | None, keys: list[str], value: str) -> dict[str, Any] | None:
    """Arrange a table for the page, with the methods across."""
    if frame is None:
        return None
    frame = frame.assign(value=frame[value])
    rows = {key: cells.to_dict("records") for key, cells in frame.groupby(keys, sort=False)}
    return {"labels": keys, "methods": frame["method"].unique(), "rows": rows}


def _embedded(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
