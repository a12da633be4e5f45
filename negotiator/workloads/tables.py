"""Reads text tables as spreadsheets and command-line tools write them, for `queue from table` and traces."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import islice
from typing import NamedTuple

from classads.errors import InputError

_TOP_LINES = 20  # the header must be among these
_DELIMITERS = "\t;|,"  # the comma comes last, because it also occurs inside numbers
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t]*', re.IGNORECASE)
_DECORATION = re.compile(r"#.*|```\w*|[-=+|: ]*---[-=+|: ]*")
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?", re.IGNORECASE)


class TableFormat(NamedTuple):
    """Where a table starts in its text, counted in lines from 0, and what separates its cells."""

    start: int
    delimiter: str


class TableRecord(NamedTuple):
    line: int
    cells: list[str]


def layout_with(text: str, columns: Set[str]) -> TableFormat | None:
    """Find the header that names all these columns. Its cells may also be separated by spaces."""
    for position, line in _top_lines(text):
        delimiter = next((mark for mark in _DELIMITERS if mark in line), " ")
        if columns <= set(map(column_name, line.split(delimiter))) and not set("={[<") & set(line):
            return TableFormat(position, delimiter)
    return None


def layout_of(text: str) -> TableFormat:
    """Find a table whose columns are not known. Lines above it that have fewer cells are its title."""
    lines = list(_top_lines(text))
    stated = _SEPARATOR_LINE.match(text.lstrip())
    best, most = TableFormat(lines[0][0] if lines else 0, stated[1] if stated else ","), 0
    for delimiter in stated[1] if stated else _DELIMITERS:
        rows = [(position, _cells(line, delimiter)) for position, line in lines]
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        for width, count in widths.most_common(1):
            full = [at for at, cells in rows if len(cells) >= width and any(cells[1:])]
            if full and count > most and (count > 1 or full[0] == rows[0][0]):
                best, most = TableFormat(full[0], delimiter), count
    return best


def title_lines(text: str, layout: TableFormat) -> list[int]:
    """The numbers of the lines above the table that hold text."""
    return [position + 1 for position, _ in _top_lines(text) if position < layout.start]


def records(text: str, layout: TableFormat, source: str) -> Iterator[TableRecord]:
    """Yield the table's rows, its header included. Empty rows, comments and rules are left out."""
    lines = [line.strip(" \r") for line in text.split("\n")[layout.start :]]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=layout.delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if "".join(cells).strip() and not _DECORATION.fullmatch(lines[reader.line_num - 1]):
                yield TableRecord(layout.start + reader.line_num, [cell.strip() for cell in cells])
    except csv.Error as error:
        line = layout.start + reader.line_num
        raise InputError(str(error), file=source, line=line, fix="mend the row") from None


def is_total(cells: Sequence[str]) -> bool:
    """Whether a row starts as a spreadsheet's row of sums does."""
    return bool(_TOTAL.fullmatch(next(filter(None, cells), "")))


def wrong_width(record: TableRecord, width: int, source: str) -> InputError:
    cause = f"this row has {len(record.cells)} cells, and the header {width}"
    return InputError(cause, file=source, line=record.line, fix="complete the row, or remove it")


def column_name(cell: str) -> str:
    """A heading in a standard form: `"Cpu Milli"` gives `cpu_milli`."""
    return "_".join(cell.replace('"', " ").lower().split())


def _top_lines(text: str) -> Iterator[tuple[int, str]]:
    for position, line in islice(enumerate(text.split("\n", _TOP_LINES)), _TOP_LINES):
        line = line.strip(" \r")
        if line.strip(_DELIMITERS) and not (_DECORATION.fullmatch(line) or _SEPARATOR_LINE.fullmatch(line)):
            yield position, line


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]  # `records` reports the fault, with its line
