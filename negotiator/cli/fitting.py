"""Fits a table to a terminal by shortening its widest texts, and colours its headings and states."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
    """Narrow the tables among these lines to `width`, and mark with `…` the text that is cut.

    No column is dropped. Those that still do not fit go in another table below.
    """
    shown = [[line] for line in lines]
    tables: dict[int, dict[int, TableLine]] = defaultdict(dict)
    for place, (line,) in enumerate(shown):
        if isinstance(line, TableLine):
            tables[id(line.layout)][place] = line
    for rows in tables.values():
        if max(map(len, rows.values())) > width:
            first, *others = (_narrowed(part, width) for part in _parts(list(rows.values()), width))
            for place, row in zip(rows, first, strict=True):
                shown[place] = [row]
            shown[max(rows)] += [line for part in others for line in ("", *part)]
    return [line for group in shown for line in group]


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


def _widths(rows: Sequence[TableLine], cap: int) -> list[int]:
    """Each column's width if texts are cut to `cap`. The first column and numbers are never cut."""
    layout, widths = rows[0].layout, []
    for place, column in enumerate(zip(*(row.cells for row in rows), strict=True)):
        whole = max(len(cell.strip()) for cell in column)
        stays_whole = place == 0 or layout.right_aligned[place]
        widths.append(whole if stays_whole else min(whole, max(cap, _NARROWEST, len(layout.headings[place]))))
    return widths


def _parts(rows: Sequence[TableLine], width: int) -> Iterator[list[TableLine]]:
    """Divide the columns among as few tables as will fit, each of which begins with the first column."""
    layout, least = rows[0].layout, _widths(rows, 0)
    parts = [[0]]
    for place in range(1, len(least)):
        needed = sum(least[each] + len(layout.gap) for each in parts[-1]) + least[place]
        if needed > width and len(parts[-1]) > 1:
            parts.append([0])
        parts[-1].append(place)
    for part in parts:
        own = TableLayout(
            [layout.headings[n] for n in part], [layout.right_aligned[n] for n in part], layout.gap
        )
        yield [TableLine([row.cells[n] for n in part], own, is_heading=row.is_heading) for row in rows]


def _narrowed(rows: Sequence[TableLine], width: int) -> list[TableLine]:
    layout = rows[0].layout
    available = width - len(layout.gap) * (len(layout.headings) - 1)
    cap = bisect_right(range(width), available, key=lambda cap: sum(_widths(rows, cap))) - 1
    widths = _widths(rows, cap)
    return [
        TableLine(list(map(_cut, row.cells, widths, layout.right_aligned)), layout, is_heading=row.is_heading)
        for row in rows
    ]


def _cut(cell: str, width: int, is_right_aligned: bool) -> str:
    text = cell.strip()
    text = text if len(text) <= width else f"{text[: width - 1]}…"
    return text.rjust(width) if is_right_aligned else text.ljust(width)


def _styled(text: str, code: int) -> str:
    return f"\x1b[{code}m{text}\x1b[0m"
