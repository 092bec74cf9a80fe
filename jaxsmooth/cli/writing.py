"""Writing results without harming an input, leaving half a file, or planting a formula."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from jaxsmooth.cli.table import NUMBER
from jaxsmooth.runtime.files import replacing

_FORMULA = r"\s*[=@]|\s*[-+].|[\t\r]"


def check_destinations(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    paths = [Path(output).resolve() for output in outputs if output and output != "-"]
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


def write_csv(frame: pd.DataFrame, destination: str) -> None:
    """Write UTF-8 CSV to a file, or to standard output for ``-``."""
    frame = frame.set_axis(_defused(pd.Series(frame.columns)), axis="columns")
    for position, (_, column) in enumerate(frame.items()):
        if pd.api.types.is_string_dtype(column):
            frame.isetitem(position, _defused(column))
    if destination == "-":
        frame.to_csv(sys.stdout.buffer, index=False)
        return
    with replacing(Path(destination)) as draft:
        frame.to_csv(draft, index=False)


def _defused(text: pd.Series) -> pd.Series:
    """Put an apostrophe, which spreadsheets take to mean text, before what they would run."""
    runs = text.str.match(_FORMULA).to_numpy(bool, copy=True)
    runs[runs] = ~text[runs].str.strip().str.lower().str.fullmatch(NUMBER).to_numpy(bool)
    return text.mask(runs, "'" + text) if runs.any() else text
