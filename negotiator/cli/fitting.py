"""Fits a table to a terminal by shortening its widest texts, and colours its headings and states."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_NARROWEST = 8
_BOLD, _RED, _GREEN, _YELLOW = 1, 31, 32, 33
_STATE_HEADINGS = {"ST", "STATE", "ACTIVITY", "ENDED", "PHASE", "OUTCOME"}
_COLOURS = {
    _GREEN: re.compile(r"R|C|exit 0|Claimed|Busy|Ready|spared"),
    _YELLOW: re.compile(
        r"I|Retiring|Matched|Drained|Scheduling|Starting|Updating|retir.*|removed|unavailable"
    ),
    _RED: re.compile(r"H|X|exit .*|signal .*|Preempting|Vacating|Killing|Failed|Terminating|failed|evicted"),
}


class TableLayout(NamedTuple):
    headings: Sequence[str]
    right_aligned: Sequence[bool]
    gap: str


class TableLine(str):
    """A line of a table that still knows its padded cells."""

    cells: Sequence[str]
    layout: TableLayout
    is_heading: bool

    def __new__(cls, cells: Sequence[str], layout: TableLayout, *, is_heading: bool) -> "TableLine":
        line = super().__new__(cls, layout.gap.join(cells).rstrip())
        line.cells, line.layout, line.is_heading = cells, layout, is_heading
        return line


def fitted(lines: Iterable[str], width: int) -> list[str]:
    """Every column stays, and `…` marks what is cut. A table that cannot be made to fit is left to wrap."""
    shown = list(lines)
    tables: dict[int, dict[int, TableLine]] = defaultdict(dict)
    for place, line in enumerate(shown):
        if isinstance(line, TableLine):
            tables[id(line.layout)][place] = line
    for rows in tables.values():
        if max(map(len, rows.values())) > width and (widths := _widths(list(rows.values()), width)):
            for place, row in rows.items():
                shown[place] = _narrowed(row, widths)
    return shown


def coloured(line: TableLine) -> str:
    if line.is_heading:
        return _styled(line, _BOLD)
    cells = list(line.cells)
    for place, heading in enumerate(line.layout.headings):
        state = cells[place].strip()
        for colour, states in _COLOURS.items() if heading.upper() in _STATE_HEADINGS else ():
            if states.fullmatch(state):
                cells[place] = cells[place].replace(state, _styled(state, colour))
                break
    return line.layout.gap.join(cells).rstrip()


def _widths(rows: Sequence[TableLine], width: int) -> list[int] | None:
    """The first column and the numbers stay whole, as they are no use in part."""
    layout = rows[0].layout
    widths = [
        max(len(cell.strip()) for cell in column) for column in zip(*(row.cells for row in rows), strict=True)
    ]
    least = [
        whole if place == 0 or right else min(whole, max(_NARROWEST, len(heading)))
        for place, (whole, heading, right) in enumerate(
            zip(widths, layout.headings, layout.right_aligned, strict=True)
        )
    ]
    available = width - len(layout.gap) * (len(widths) - 1)
    for cap in range(min(available, max(widths)), -1, -1):
        capped = [max(low, min(whole, cap)) for low, whole in zip(least, widths, strict=True)]
        if sum(capped) <= available:
            return capped
    return None


def _narrowed(row: TableLine, widths: Sequence[int]) -> TableLine:
    cells = []
    for cell, width, right in zip(map(str.strip, row.cells), widths, row.layout.right_aligned, strict=True):
        text = cell if len(cell) <= width else f"{cell[: width - 1]}…"
        cells.append(text.rjust(width) if right else text.ljust(width))
    return TableLine(cells, row.layout, is_heading=row.is_heading)


def _styled(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"
