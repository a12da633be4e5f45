"""The rows of a text table, which know their line."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Set

from attrs import frozen

from classads.errors import InputError

_BANNER_LINES = 20
_LARGEST = 2**53
_NO_DATA = re.compile(r"#.*|```|totals?:?", re.IGNORECASE)
_POINTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_DELIMITERS = ",;\t|"


@frozen
class Row:
    """Cells by the lower-cased name of their column."""

    cells: Mapping[str, str]
    source: str
    line: int

    def text(self, column: str) -> str:
        return self.cells.get(column, "").strip()

    def number(self, column: str, default: float | None = None) -> float:
        """An int where it is whole. Only an empty cell takes the default."""
        text = self.text(column)
        if not text and default is not None:
            return default
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not abs(value) < _LARGEST:
            raise self.error(f"{column} is {text[:40]!r}", "write a plain number there")
        return int(value) if value.is_integer() else value

    def amount(self, column: str, default: float | None = None) -> float:
        if (value := self.number(column, default)) < 0:
            raise self.error(f"{column} is {value}", "write a number from 0 up")
        return value

    def count(self, column: str, default: float | None = None) -> float:
        """An amount in small units, where 32.000 comes from a spreadsheet and may well mean thousands."""
        if _POINTED_THOUSANDS.fullmatch(text := self.text(column)):
            raise self.error(f"{column} is {text!r}, which is ambiguous", "write it without the point")
        return self.amount(column, default)

    def error(self, cause: str, fix: str) -> InputError:
        return InputError(cause, file=self.source, line=self.line, fix=fix)


def header_line(text: str, columns: Set[str]) -> int | None:
    """The position of the line, near the top, that names all these columns."""
    for position, line in enumerate(text.split("\n", _BANNER_LINES)[:_BANNER_LINES]):
        names = map(_column_name, line.split(_delimiter(line)))
        if columns <= set(names) and not set("={[<") & set(line):
            return position
    return None


def rows_under(text: str, header: int, source: str) -> Iterator[Row]:
    """Cells are apart by whichever of comma, semicolon, tab, bar and space the header uses."""
    lines = [line.strip(" ") for line in text.split("\n")[header:]]
    reader = csv.reader(lines, delimiter=_delimiter(lines[0]), skipinitialspace=True)
    try:
        heading = next(reader)
        columns = list(map(_column_name, heading))
        for cells in reader:
            if not "".join(cells).strip() or cells == heading or _NO_DATA.fullmatch(cells[0]):
                continue
            row = Row(dict(zip(columns, cells, strict=False)), source, header + reader.line_num)
            if "".join(cells[len(columns) :]).strip() or any(columns[len(cells) : -1]):
                cause = f"this row has {len(cells)} cells, and the header {len(columns)}"
                raise row.error(cause, "complete the row, or remove it")
            yield row
    except csv.Error as error:
        raise InputError(str(error), file=source, line=header + reader.line_num, fix="mend the row") from None


def _delimiter(header: str) -> str:
    return next((mark for mark in _DELIMITERS if mark in header), " ")


def _column_name(cell: str) -> str:
    """`"Cpu Milli"` is cpu_milli."""
    return "_".join(cell.replace('"', " ").lower().split())
