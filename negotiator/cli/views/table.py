"""Columns of text."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.cli.fitting import TableLayout, TableLine
from negotiator.cli.terminal import one_line

_NAMES_SHOWN = 3


class View(NamedTuple):
    """A table of ads at a moment, and the attributes that it reads: only those are asked for."""

    attributes: tuple[str, ...]
    render: Callable[[Sequence[ClassAd], int], list[str]]


class TableColumn(NamedTuple):
    """A column grows past `width` to hold its widest cell. A heading may have several lines."""

    heading: str
    width: int = 0
    right: bool = False


def right(heading: str, width: int = 0) -> TableColumn:
    return TableColumn(heading, width, right=True)


def aligned(columns: Sequence[TableColumn], rows: Iterable[Sequence[object]]) -> list[list[str]]:
    """The headings, then the rows, with each cell padded to the width of its column."""
    headings = zip_longest(*(column.heading.split("\n") for column in columns), fillvalue="")
    cells = [[one_line(str(cell)) for cell in row] for row in (*headings, *rows)]
    widths = [max(column.width, *(len(row[i]) for row in cells)) for i, column in enumerate(columns)]
    pads = [str.rjust if column.right else str.ljust for column in columns]
    return [[pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)] for row in cells]


def table(columns: Sequence[TableColumn], rows: Iterable[Sequence[object]], gap: str = " ") -> list[str]:
    headings = [column.heading.strip() for column in columns]
    layout = TableLayout(headings, [column.right for column in columns], gap)
    height = 1 + max(column.heading.count("\n") for column in columns)
    return [TableLine(row, layout, is_heading=n < height) for n, row in enumerate(aligned(columns, rows))]


def plain_table(headings: str, rows: Iterable[Sequence[object]]) -> list[str]:
    """A table that is not one of condor's. Headings are single words, and a cell with no value is a dash."""
    columns = [TableColumn(heading) for heading in headings.split()]
    return table(columns, (["-" if cell is None else cell for cell in row] for row in rows), gap="  ")


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return " ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
