"""Writing tables whose text stays text in a spreadsheet."""

from pathlib import Path

import pandas as pd

from jaxsmooth.runtime.files import replacing

FORMULA = r"\s*[=@]|\s*[-+].|[\t\r]"


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write CSV atomically, with an apostrophe before any label that a spreadsheet would run."""
    labels = frame.select_dtypes(exclude=["number", "bool"]).columns
    frame = frame.assign(**{column: _as_text(frame[column].astype(str)) for column in labels})
    with replacing(path) as draft:
        frame.to_csv(draft, index=False, header=_as_text(pd.Series(frame.columns)).tolist())


def _as_text(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.str.match(FORMULA), "'" + cells)
