"""Writing tables whose text stays text in a spreadsheet."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd

from jaxsmooth.runtime.files import replacing

_FORMULA = r"\s*[=@]|\s*[-+].|[\t\r]"
_SIGNED_NUMBER = r" *[-+][0-9.,]+(?:[eE][-+]?[0-9]+)?\s*"


def write_table(frame: pd.DataFrame, destination: Path | BinaryIO) -> None:
    """Write UTF-8 CSV to a stream, or atomically to a file."""
    frame = frame.set_axis(_defused(pd.Series(frame.columns)), axis="columns")
    for position, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "OU":
            frame.isetitem(position, _defused(column))
    if isinstance(destination, Path):
        with replacing(destination) as draft:
            frame.to_csv(draft, index=False)
    else:
        frame.to_csv(destination, index=False)


def _defused(cells: pd.Series) -> pd.Series:
    """Put an apostrophe, which spreadsheets take to mean text, before what they would run."""
    text = cells.astype("string").fillna("")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_SIGNED_NUMBER), "'" + text)
