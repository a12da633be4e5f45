"""The rows of a trace, with typed access to their cells and errors that name their line."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Set

from attrs import frozen

from classads.errors import InputError
from negotiator.workloads import tables

_LARGEST = 2**53
_POINTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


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


def rows_under(text: str, layout: tables.TableFormat, source: str) -> Iterator[Row]:
    """Yield the rows below a table's header. Repeated headers and rows of totals are left out."""
    records = tables.records(text, layout, source)
    heading = next(records).cells
    columns = list(map(tables.column_name, heading))
    for record in records:
        line, cells = record
        if cells == heading or tables.is_total(cells):
            continue
        if any(cells[len(columns) :]) or any(columns[len(cells) : -1]):
            raise tables.wrong_width(record, len(columns), source)
        yield Row(dict(zip(columns, cells, strict=False)), source, line)


def check_columns(text: str, kinds: Iterable[Set[str]], source: str) -> None:
    """Raise an error that names the missing columns, if a header has only some of those of one kind."""
    for columns in kinds:
        found = {column for column in columns if tables.layout_with(text, {column})}
        layout = tables.layout_with(text, found) if found else None
        if layout and found < columns:
            raise InputError(
                f"the table lacks these columns: {', '.join(sorted(columns - found))}",
                file=source,
                line=layout.start + 1,
                fix=f"give a table with {', '.join(sorted(columns))}",
            )
