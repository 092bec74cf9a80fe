"""From a file to a table of text: CleverCSV names the separator, and libraries split the cells."""

import csv
import dataclasses
import io
import re
import sys
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import clevercsv
import pandas as pd

from jaxsmooth.cli.header import Rows, reach, split_header
from jaxsmooth.cli.table import Spelling, Table
from jaxsmooth.runtime.extras import needs_extra

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
_SEPARATORS = [",", ";", "\t", "|", " "]
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE_CHARACTERS = 20_000


class Layout(NamedTuple):
    """What the user has said about how a file is laid out. None leaves it to be found."""

    separator: str | None = None
    header: int | None = None
    encoding: str = "utf-8"
    sheet: str | None = None


def read_table(
    path: str, layout: Layout, spelling: Spelling, wanted: Collection[str] = ()
) -> Table:
    """Read a file, or standard input for ``-``. `wanted` names columns of the header."""
    source = "standard input" if path == "-" else path
    content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    suffix = Path(path).suffix.lower()
    if suffix in PARQUET:
        return Table(source, _parquet_cells(content), spelling)
    if suffix in (".xls", ".ods"):
        raise ValueError(f"{source}: {suffix} files are not read; save it as .xlsx or CSV")
    if suffix in WORKBOOKS:
        rows, separator = _sheet_rows(source, content, layout.sheet), None
    else:
        text = _decode(source, content, layout.encoding)
        if "\0" in text:  # CleverCSV would fail without naming the line
            line = text.count("\n", 0, text.index("\0")) + 1
            raise ValueError(f"{source}, line {line}: a NUL byte; remove it, or give --encoding")
        separator = _separator(text, layout.separator)
        rows = _text_rows(source, text, separator)
    rows = {line: row for line, row in rows.items() if any(map(str.strip, row))}
    if not rows:
        raise ValueError(f"{source} is empty")
    names, rows = split_header(source, rows, layout.header, wanted)
    names = names and _without_comment_mark(names, aligned=separator == " ")
    if names and separator in (" ", "\t") and _has_row_numbers(rows, len(names) + 1):
        names = ["", *names]
    _check_widths(source, names, rows, aligned=separator == " ")
    spelling = dataclasses.replace(spelling, point_is_usual=separator != ";")
    return Table(source, _as_frame(names, rows), spelling)


def _parquet_cells(content: bytes) -> pd.DataFrame:
    with needs_extra("pyarrow"):
        frame = pd.read_parquet(io.BytesIO(content), engine="pyarrow")
    is_counter = frame.index.names == [None] and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=is_counter).rename(columns=str)
    return _as_text(frame).set_axis(range(1, len(frame) + 1))


def _sheet_rows(source: str, content: bytes, sheet: str | None) -> Rows:
    try:
        with needs_extra("openpyxl"), pd.ExcelFile(io.BytesIO(content), engine="openpyxl") as book:
            first, *others = book.sheet_names
            frame = pd.read_excel(book, sheet or first, header=None, dtype=object, na_filter=False)
    except (zipfile.BadZipFile, KeyError):
        raise ValueError(f"{source} is not a readable workbook; save it as .xlsx or CSV") from None
    if others and not sheet:
        warnings.warn(f"{source}: read the sheet {first!r}; --sheet picks another", stacklevel=1)
    return dict(enumerate(_as_text(frame).to_numpy().tolist(), start=1))


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(str).where(frame.notna(), "")


def _decode(source: str, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is unknown; try cp1252 or utf-16") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{source}, line {line}: this is not {encoding} text; give --encoding, "
            "such as cp1252 or utf-16, or save the file as UTF-8 CSV or .xlsx"
        ) from None


def _separator(text: str, given: str | None) -> str:
    if given is not None:
        if len(separator := _NAMED_SEPARATORS.get(given, given)) != 1:
            raise ValueError(f"--separator {given!r} must be one character, 'tab' or 'space'")
        return separator
    # Spaces that only line the columns up would hide the pattern of the rows.
    lines = (re.sub(" +", " ", line.strip(" ")) for line in text[:_SAMPLE_CHARACTERS].splitlines())
    sample = re.sub(r" ?([,;|\t]) ?", r"\1", "\n".join(filter(None, lines)))
    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter in _SEPARATORS else ","


def _text_rows(source: str, text: str, separator: str) -> Rows:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(
        (line.expandtabs(1).strip() + "\n" for line in lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,  # or an unclosed quote would swallow the rows below it
    )
    rows, line = {}, 1
    try:
        for row in reader:
            rows[line], line = row, reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{source}, line {line}: {error}; mend its quotes, or give --separator"
        ) from None
    return rows


def _has_row_numbers(rows: Rows, width: int) -> bool:
    """Whether rows of this width count up from 0 or 1, as R's ``write.table`` makes them."""
    counter = [row[0] if len(row) == width else "" for row in rows.values()]
    return any(counter == [str(i + first) for i in range(len(rows))] for first in (0, 1))


def _check_widths(source: str, names: list[str] | None, rows: Rows, *, aligned: bool) -> None:
    """Refuse rows whose cells may have slipped. Where spaces separate, a short row may have too."""
    width = len(names or next(iter(rows.values())))
    for line, row in rows.items():
        if (len(row) > width and reach(row) > width) or (aligned and len(row) < width):
            raise ValueError(
                f"{source}, line {line}: {len(row)} cells, where the "
                f"{'header' if names else 'first row'} has {width}; mend that line, "
                "or give --separator or --header"
            )


def _without_comment_mark(names: list[str], *, aligned: bool) -> list[str]:
    """Undo the ``# x y`` of `numpy.savetxt`."""
    if aligned and names[0] == "#":
        return names[1:]
    return [names[0].removeprefix("# "), *names[1:]]


def _as_frame(names: list[str] | None, rows: Rows) -> pd.DataFrame:
    names = names or [""] * len(next(iter(rows.values())))
    blank = [""] * len(names)
    cells = [
        row if len(row) == len(blank) else (row + blank)[: len(blank)] for row in rows.values()
    ]
    frame = pd.DataFrame(cells, index=list(rows), dtype=object)
    kept = [i for i, name in enumerate(names) if name.strip() or any(map(str.strip, frame[i]))]
    return frame[kept].set_axis([names[i].strip() for i in kept], axis="columns")
