"""Refusing, before any work, a result that cannot be written or that would replace an input."""

import os
from collections.abc import Sequence
from pathlib import Path

from jaxsmooth.cli.reading import PARQUET, WORKBOOKS

_PICTURES = (".png", ".pdf", ".svg", ".jpg")


def check_destinations(output: str | None, plot: str | None, inputs: Sequence[str | None]) -> None:
    """Check the paths of the table and the picture. ``-`` is a standard stream."""
    if output and Path(output).suffix.lower() in WORKBOOKS + PARQUET:
        raise ValueError(f"--output {output}: the output is CSV; give it a name ending in .csv")
    if plot and Path(plot).suffix.lower() not in _PICTURES:
        raise ValueError(f"--plot {plot} must end in {', '.join(_PICTURES)}")
    paths = [Path(name).resolve() for name in (output, plot) if name and name != "-"]
    if len(set(paths)) < len(paths):
        raise ValueError(f"{paths[0]} is given for two outputs; give each its own name")
    for path in paths:
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path.name}: there is no folder {path.parent}")
        if path.exists() and not path.is_file():
            raise ValueError(f"cannot write {path}, which is not an ordinary file")
        if path.exists() and any(_is_same(path, source) for source in inputs if source):
            raise ValueError(f"{path} is an input, and is never replaced; give another name")


def _is_same(path: Path, source: str) -> bool:
    if source == "-":
        return os.path.samestat(path.stat(), os.fstat(0))
    return path.samefile(source)
