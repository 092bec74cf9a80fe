"""A table of text, and its columns as numbers, dates or labels."""

import dataclasses
import re
import unicodedata
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "?")
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"[+-]?(?:(?:[1-9][0-9]{{0,2}}(?:[{other}_][0-9]{{3}})+|[0-9]+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:e[+-]?[0-9]+)?"
    for mark, other in _OTHER_MARK.items()
}
NUMBER = "|".join(_NUMBER.values())
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_IN_WORDS = rf"(?:[a-z]+,? )?(?:[0-9]+[-/.: ]+)?{_MONTH}[-/., ]+[0-9].*"
_DATE_IN_DIGITS = "[0-9]+[-/.:][0-9][-/.:+0-9 t]*(?:z|utc|gmt|am|pm)?"
_VALUE = re.compile(f"{NUMBER}|{_DATE_IN_WORDS}|{_DATE_IN_DIGITS}")
_YYYY, _MM, _DD = "(?:19|20)[0-9]{2}", "(?:0[1-9]|1[0-2])", "(?:0[1-9]|[12][0-9]|3[01])"
_DATES_LIKE_NUMBERS = {
    "%Y%m": _YYYY + _MM,
    "%m.%Y": rf"{_MM}\.{_YYYY}",
    "%Y%m%d": _YYYY + _MM + _DD,
    "%Y%m%d%H%M": _YYYY + _MM + _DD + "[0-2][0-9][0-5][0-9]",
    "%Y%m%d%H%M%S": _YYYY + _MM + _DD + "[0-2][0-9](?:[0-5][0-9]){2}",
}
# The typographic minus, and the no-break spaces and apostrophes that group thousands.
_SIGNS = str.maketrans({"\u2212": "-", **dict.fromkeys("\u00a0\u202f\u2009'\u2019", "_")})
_SAMPLE_ROWS = 1000


def folded(text: str) -> str:
    """Return `text` without the differences that a reader would not notice."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_missing(cell: str) -> bool:
    """Whether a cell is blank, or a usual way to write that it is."""
    return _plain(cell) in _MISSING


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return bool(_VALUE.fullmatch(_plain(cell)) or _VALUE.fullmatch(folded(cell)))


def _plain(cell: str) -> str:
    cell = cell.strip()
    return cell.lower() if cell.isascii() and "'" not in cell else folded(cell.translate(_SIGNS))


@dataclasses.dataclass(frozen=True)
class Spelling:
    """How a file writes numbers and dates. None leaves it to the cells to show."""

    decimal: str | None = None
    day_first: bool | None = None
    date_format: str | None = None
    point_is_usual: bool = True  # not so among semicolons, where 1.234 may be a whole number


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells as they were written, indexed by line. Columns are addressed by position from 0."""

    source: str
    cells: pd.DataFrame
    spelling: Spelling

    @property
    def names(self) -> list[str]:
        """The name of each column, or its position from 1 where it has none."""
        return [name or str(position) for position, name in enumerate(self.cells.columns, 1)]

    def matches(self, name: str) -> list[int]:
        """Return the columns called `name`: exactly, or else but for case and spaces."""
        exact = [i for i, each in enumerate(self.names) if each == name]
        return exact or [i for i, each in enumerate(self.names) if folded(each) == folded(name)]

    def find(self, name: str) -> int:
        """Return the one column with this name, or at this position from 1."""
        found = self.matches(name)
        if len(found) > 1:
            positions = " or ".join(str(i + 1) for i in found)
            raise ValueError(
                f"{self.source} has several columns {name!r}; give {positions} instead"
            )
        if found or (name.isdecimal() and 1 <= int(name) <= len(self.names)):
            return found[0] if found else int(name) - 1
        listed = ", ".join(map(repr, self.names[:20])) + (", ..." if self.names[20:] else "")
        raise ValueError(f"{self.source} has no column {name!r}; it has {listed}")

    def names_rows(self, column: int) -> bool:
        """Whether a column is the unnamed row counter, or row labels, that pandas and R write."""
        if self.cells.columns[column] not in ("", "Unnamed: 0") or not any(self.cells.columns):
            return False
        cells = self._present(column, _SAMPLE_ROWS)
        # Counters start low even in a filtered table. Larger whole numbers may be years.
        counts = cells.str.fullmatch("[0-9]{1,9}").all() and cells.astype(int).min() < 1000
        return counts or not cells.map(is_value).any()

    def holds_numbers(self, column: int) -> bool:
        """Whether most cells that are not missing are numbers."""
        cells = self._present(column)
        return 2 * cells.str.fullmatch(NUMBER).sum() > len(cells)

    def numbers(self, column: int) -> np.ndarray:
        """Return a column as floats, with NaN where it is missing."""
        cells = self._filled(column)
        mark = self._decimal_mark(column, cells)
        problem = f"is not a finite number with the decimal mark {mark!r}; mend it, or write NA"
        self._require_read(column, cells.str.fullmatch(_NUMBER[mark]), problem)
        digits = cells.str.replace(f"[{_OTHER_MARK[mark]}_]", "", regex=True).str.replace(",", ".")
        values = digits.astype(float)
        self.require(column, np.isfinite(values), problem)
        return values.reindex(self.cells.index).to_numpy()

    def numbers_or_dates(self, column: int) -> np.ndarray:
        """Return a column as floats, or as `datetime64` in UTC with NaT where it is missing."""
        cells, spelling = self._filled(column), self.spelling
        if spelling.date_format:
            return self._dates(column, cells.index, [spelling.date_format])
        for date_format, pattern in () if spelling.decimal else _DATES_LIKE_NUMBERS.items():
            if re.fullmatch(pattern, cells.iloc[0]) and cells.str.fullmatch(pattern).all():
                warnings.warn(
                    f"{self.source}: read {cells.iloc[0]} as a date; --decimal . makes it a number",
                    stacklevel=1,
                )
                return self._dates(column, cells.index, [date_format])
        if self.holds_numbers(column):
            return self.numbers(column)
        examples = cells.iloc[:: 1 + len(cells) // 12].index
        formats = _date_formats(self.cells.iloc[:, column][examples], spelling.day_first)
        return self._dates(column, cells.index, formats)

    def labels(self, column: int) -> np.ndarray:
        """Return a column as the names of groups."""
        labels = self.cells.iloc[:, column].str.strip().str.normalize("NFC")
        self.require(column, labels != "", "names no group; fill it in")
        distinct = labels.drop_duplicates()
        for label in distinct[distinct.map(folded).duplicated()].iloc[:1]:
            warnings.warn(
                f"{self.source}: the group {label!r} is fitted apart from one that differs only "
                "in letter case or spacing",
                stacklevel=1,
            )
        return labels.to_numpy(object)

    def require(self, column: int, valid: pd.Series, problem: str) -> None:
        """Refuse the first line at which `valid` is false."""
        if not valid.all():
            line = valid.index[np.argmin(valid.to_numpy(bool))]
            raise ValueError(
                f"{self.source}, line {line}: {self.cells.iloc[:, column][line][:40]!r} "
                f"in column {self.names[column]!r} {problem}"
            )

    def _require_read(self, column: int, read: pd.Series, problem: str) -> None:
        """Where even the first cell is unreadable, the fault may lie in how the file was cut."""
        hint = "" if read.iloc[0] else ". If the layout was misjudged, give --separator or --header"
        self.require(column, read, problem + hint)

    def _present(self, column: int, limit: int | None = None) -> pd.Series:
        cells = self.cells.iloc[:limit, column].map(_plain).astype(str)
        return cells[~cells.isin(_MISSING)]

    def _filled(self, column: int) -> pd.Series:
        if (cells := self._present(column)).empty:
            raise ValueError(f"{self.source}: column {self.names[column]!r} has no values")
        return cells

    def _decimal_mark(self, column: int, cells: pd.Series) -> str:
        """Take the mark that the column shows, or else the one that the other columns show."""
        if mark := self.spelling.decimal or _mark_shown(cells):
            return mark
        others = [self._present(other, _SAMPLE_ROWS) for other in range(len(self.names))]
        if mark := _mark_shown(pd.concat(others)):
            return mark
        doubtful = cells.str.contains("," if self.spelling.point_is_usual else "[,.]")
        problem = "may have a decimal mark or a thousands mark; give --decimal . or --decimal ,"
        self.require(column, ~(doubtful & cells.str.fullmatch(NUMBER)), problem)
        return "."

    def _dates(self, column: int, lines: pd.Index, formats: Iterable[str]) -> np.ndarray:
        text = self.cells.iloc[:, column][lines].str.strip()
        text = text.where(text.str.contains("[0-9]"), "")  # pandas would accept "today"
        readings = [pd.to_datetime(text, format=f, errors="coerce", utc=True) for f in formats]
        best = max(readings, key=pd.Series.count)
        problem = "is neither a number nor a date like the others; mend it, or give --date-format"
        self._require_read(column, best.notna(), problem)
        for other in readings:
            if other.notna().all():
                problem = "has its day or its month first; give --day-first or --month-first"
                self.require(column, other == best, problem)
        if not self.spelling.date_format and not text.str.contains("[0-9]{4}").any():
            self._check_short_years(column, text, best)
        return best.dt.tz_localize(None).reindex(self.cells.index).to_numpy("datetime64[us]")

    def _check_short_years(self, column: int, text: pd.Series, dates: pd.Series) -> None:
        """Refuse years of two digits whose place, or whose century, is in doubt."""
        year_first = pd.to_datetime(text.str.replace(".", "/"), format="%y/%m/%d", errors="coerce")
        if year_first.is_monotonic_increasing and self.spelling.day_first is None:
            problem = "is out of order unless its year comes first; give --date-format"
            self.require(column, dates == dates.cummax(), problem)
        self.require(column, dates.dt.year < 2050, "may be in either century; write four digits")


def _mark_shown(cells: pd.Series) -> str | None:
    """Return the decimal mark with which more cells are numbers, if there is one."""
    points, commas = (cells.str.fullmatch(_NUMBER[mark]).sum() for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def _date_formats(examples: Iterable[str], day_first: bool | None) -> list[str]:
    """Return ISO 8601, months, and what pandas sees in the examples in an allowed order."""
    guesses = {_guess(text.strip(), order) for text in examples for order in (False, True)}
    formats = ["ISO8601", "%b %Y", "%B %Y", "%b-%Y", "%m/%Y"]
    for guess in sorted(filter(None, guesses)):
        day, month = guess.find("%d"), guess.find("%m")
        expected = False if guess.startswith("%Y") else day_first
        if expected is None or min(day, month) < 0 or (day < month) == expected:
            formats.append(guess)
    return formats


def _guess(text: str, day_first: bool) -> str | None:
    # pandas knows only years of four digits. 24-01-03 is left out: its year may be at either end.
    longer = re.sub(r"^(\d\d?[/.]\d\d?[/.]|\d\d?[- ][A-Za-z]+[- ])(\d\d)\b", r"\g<1>20\2", text)
    with warnings.catch_warnings(action="ignore"):  # it warns where only the other order fits
        guess = guess_datetime_format(longer, dayfirst=day_first)
    return guess.replace("%Y", "%y") if guess and longer != text else guess
