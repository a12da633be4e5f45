"""The variables and items of `queue from table`."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from classads.errors import InputError
from negotiator.workloads import tables
from negotiator.workloads.tables import TableRecord
from policies.language.values import quoted

VARIABLE = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+")


class ItemTable(NamedTuple):
    variables: Sequence[str]
    rows: list[list[str]]
    warnings: list[str]


def read_item_table(text: str, source: str, variables: Sequence[str]) -> ItemTable:
    """Read a table. Its first row names the variables, unless other `variables` are given."""
    layout = tables.layout_of(text)
    body = list(tables.records(text, layout, source))
    notes = [(line, "is read as a title, and makes no job") for line in tables.title_lines(text, layout)]
    header = None
    if body and (not variables or _names(body[0], variables)):
        header = body.pop(0)
        variables = _variables(header, source)
    rows = []
    for record in body:
        cells = record.cells
        if header and cells == header.cells:
            notes.append((record.line, "repeats the header, and makes no job"))
        elif len(variables) > 1 and tables.is_total(cells) and (record is body[-1] or not all(cells)):
            notes.append((record.line, "is read as a row of totals, and makes no job"))
        elif header and (any(cells[len(variables) :]) or len(cells) == 1 < len(variables)):
            raise tables.wrong_width(record, len(variables), source)
        else:
            rows.append([cell.replace("\n", " ") for cell in cells])
            if doubt := _doubt(cells, variables, layout.delimiter):
                notes.append((record.line, doubt))
    first_lines = {note: line for line, note in reversed(notes)}
    warnings = [f"line {line} of {source} {note}" for note, line in reversed(first_lines.items())]
    return ItemTable(variables, rows, warnings)


def _names(record: TableRecord, variables: Sequence[str]) -> bool:
    return {name.lower() for name in variables} <= {cell.lower() for cell in record.cells}


def _variables(header: TableRecord, source: str) -> list[str]:
    names = header.cells[: max(place for place, cell in enumerate(header.cells, 1) if cell)]
    seen = set()
    for place, name in enumerate(names, 1):
        if name and (name.lower() in seen or not VARIABLE.fullmatch(name)):
            fault = "is that of another column" if name.lower() in seen else "cannot name a variable"
            raise InputError(
                f"the heading {quoted(name)} of column {place} {fault}",
                file=source,
                line=header.line,
                fix="start the table with a row of different names, made of letters, digits and _",
            )
        seen.add(name.lower())
    return names


def _doubt(cells: Sequence[str], variables: Sequence[str], delimiter: str) -> str | None:
    if lacking := next((name for name, cell in zip_longest(variables, cells) if name and not cell), None):
        return f"has no value for {lacking}"
    if any("\n" in cell for cell in cells):
        return "ends a cell of several lines, which the job gets as one line"
    if any(cells[len(variables) :]):
        return "has more cells than there are variables, and the rest are left out"
    if delimiter != "," and any(map(_DECIMAL_COMMA.fullmatch, cells)):
        return "has a number with a comma, which the job gets as it is written"
    return None
