"""Where the names and the numbers of a table start, below any title."""

import warnings
from collections.abc import Collection
from itertools import zip_longest

from jaxsmooth.cli.table import folded, is_missing, is_value

_SAMPLE_ROWS = 200

Rows = dict[int, list[str]]  # the cells of each line that has any, under its number


def split_header(
    source: str, rows: Rows, given: int | None, wanted: Collection[str]
) -> tuple[list[str] | None, Rows]:
    """Return the names, if there are any, and the rows of data. Say which lines are neither."""
    if given and given not in rows:
        raise ValueError(f"--header {given}: {source} has nothing on that line")
    lines = list(rows)[:_SAMPLE_ROWS]
    columns = _columns_of_values([rows[line] for line in lines[len(lines) // 2 :]])
    if not columns and given is None:
        raise ValueError(
            f"{source}: found no column of numbers; line {lines[-1]} has the cells "
            f"{rows[lines[-1]][:4]}. If those are cut wrongly, give --separator"
        )
    header = _find_header(rows, lines, columns, wanted) if given is None else given
    if given is None and not header and _may_be_names(rows[lines[0]]):
        raise ValueError(
            f"{source}, line {lines[0]}: {rows[lines[0]][:4]} may be names or data; "
            f"give --header {lines[0]} or --header 0"
        )
    below = [line for line in lines if line > header]
    start = next(
        (line for line in below if any(map(is_value, _at(rows[line], columns)))), header + 1
    )
    if skipped := [line for line in lines if header != line < start and line > (given or 0)]:
        warnings.warn(
            f"{source}: skipped line {', '.join(map(str, skipped))} above the data "
            f"({' '.join(rows[skipped[0]]).strip()[:40]!r}); --header LINE places the names",
            stacklevel=1,
        )
    if given is None and header and any(map(is_value, _at(rows[header], columns))):
        warnings.warn(f"{source}: took line {header} for names; --header 0 says no", stacklevel=1)
    data = {line: row for line, row in rows.items() if line >= start}
    if not data:
        raise ValueError(f"{source} has no rows below its header")
    return (rows[header] if header else None), data


def _columns_of_values(rows: list[list[str]]) -> list[int]:
    """Return the columns in which numbers or dates outnumber other text."""
    return [
        position
        for position, cells in enumerate(zip_longest(*rows, fillvalue=""))
        if sum(map(is_value, cells)) > sum(map(_is_word, cells))
    ]


def _find_header(rows: Rows, lines: list[int], columns: list[int], wanted: Collection[str]) -> int:
    """Return the line above the first clean row that looks most like names, or 0 for none."""

    def is_clean(line: int) -> bool:
        cells = _at(rows[line], columns)
        return sum(map(is_value, cells)) >= min(2, len(columns)) and not any(map(_is_word, cells))

    def likeness(line: int) -> tuple[int, ...]:
        cells = [folded(cell) for cell in rows[line] if cell != "#"][:width]
        asked = sum(folded(name) in cells for name in wanted if not name.isdigit())
        words = {cell for cell in cells if _is_word(cell) and cell[0] not in "(["}  # not units
        return asked, reach(cells), len(words), line

    first = next(filter(is_clean, lines), lines[-1])
    width = len(rows[first])
    candidates = [
        line
        for line in lines
        if line < first
        and any(map(_is_word, _at(rows[line], columns)))
        and reach(rows[line]) >= min(2, width)
    ]
    return max(candidates, key=likeness, default=0)


def _may_be_names(row: list[str]) -> bool:
    """Whether a row of numbers is like a header from pandas: 0, 1, …, or blank above an index."""
    return not row[0].strip() or row == [str(position) for position in range(len(row))]


def _at(row: list[str], columns: list[int]) -> list[str]:
    return [row[column] for column in columns if column < len(row)]


def _is_word(cell: str) -> bool:
    return not is_value(cell) and not is_missing(cell)


def reach(row: list[str]) -> int:
    """Return the position, from 1, of the last cell that is not blank."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)
