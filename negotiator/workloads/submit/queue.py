"""The `queue` statement: how many jobs, and the variables of each."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import attrs

from negotiator.workloads.submit.item_table import VARIABLE, read_item_table
from policies.language import values
from policies.language.lines import Line, Location
from policies.language.sources import Sources
from policies.language.values import quoted

_KEYWORD = re.compile(r"(?:^|[\s,])(in|from|matching)(?=[\s(\[]|$)\s*", re.IGNORECASE)
_QUALIFIER = re.compile(r"(files?|dirs?|any|table)(?=[\s(\[])\s*", re.IGNORECASE)
_BOUND = r"\s*(-?[0-9]{1,9})?\s*"
_SLICE = re.compile(rf"\[(?=[^\]]*:|[-0-9 ]+\]\s){_BOUND}(?::{_BOUND})?(?::{_BOUND})?\]\s*")
_FIELD_END = re.compile(r"[, \t][ \t]*")
_UNIT_SEPARATOR = "\x1f"
_FORMS = "write queue [count] [variables in (items) | variables from file | variable matching pattern]"


@attrs.frozen
class QueueStatement:
    """A `queue` statement, which makes `count` jobs for each row.

    A row is its index in the item list and a value for each variable.
    """

    count: int
    variables: Sequence[str] = ("Item",)
    rows: Sequence[tuple[int, Sequence[str]]] = ((0, ("",)),)
    warnings: Sequence[str] = ()

    def __len__(self) -> int:
        return self.count * len(self.rows)

    def __iter__(self) -> Iterator[dict[str, str]]:
        for index, fields in self.rows:
            row = dict.fromkeys(self.variables, "") | dict(zip(self.variables, fields, strict=False))
            for step in range(self.count):
                yield {"ItemIndex": str(index), "Row": str(index), "Step": str(step), **row}


def read_queue(text: str, following: Iterator[Line], location: Location, sources: Sources) -> QueueStatement:
    """Parse the expanded `text` after the word `queue`. A list in parentheses may continue on `following`
    lines.
    """
    keyword = _KEYWORD.search(text)
    if keyword is None:
        return QueueStatement(_count(text, location))
    count, variables = _count_and_variables(text[: keyword.start()], location)
    form, rest = keyword[1].lower(), text[keyword.end() :]
    qualifier, rest = _qualifier(form, rest)
    chosen, rest = _slice(rest, location)
    if not qualifier:
        qualifier, rest = _qualifier(form, rest)
    lines = _lines(form, rest.strip(), following, location, sources)
    rows: list[list[str]]
    warnings: list[str] = []
    if qualifier == "table":
        source = "the table" if rest.strip().startswith("(") else rest.strip()
        variables, rows, warnings = read_item_table("\n".join(lines), source, variables)
    elif form == "from":
        rows = [_fields(line.strip(" \t\r"), len(variables)) for line in lines if line.strip()]
        warnings = list(islice(_doubts(rows, variables), 1))
    else:
        words = values.items(" ".join(lines))
        rows = [[word] for word in (words if form == "in" else _matches(words, qualifier, sources))]
    return QueueStatement(count, variables or ["Item"], list(enumerate(rows))[chosen], warnings)


def _doubts(rows: Sequence[Sequence[str]], variables: Sequence[str]) -> Iterator[str]:
    """Yield the signs that a list of items is a spreadsheet's table, which HTCondor would misread too."""
    fix = "write `queue from table`"
    short = [row for row in rows if len(row) < len(variables)]
    if any(";" in row[0] for row in short):
        yield f"semicolons do not separate the values of an item: {fix}"
    for row in short:
        yield f"the item {quoted(','.join(row))} has no value for {variables[len(row)]}; for a table, {fix}"
    for row in rows:
        if len(row) > 1 and "," in (row[-1][:1], row[-1][-1:]):
            yield f"{variables[-1]} gets {quoted(row[-1])}, with its comma; for a table, {fix}"


def _count(text: str, location: Location) -> int:
    count = values.number(text.strip() or "1")
    if count is None or not 0 <= count < 2**31:
        raise location.error(f"{quoted(text.strip())} is not a number of jobs", _FORMS)
    return int(count)


def _count_and_variables(text: str, location: Location) -> tuple[int, Sequence[str]]:
    words = values.items(text)
    variables: list[str] = []
    while words and VARIABLE.fullmatch(words[-1]):
        variables.insert(0, words.pop())
        text = text[: text.rindex(variables[0])]
    return _count(text.rstrip(", \t"), location), variables


def _qualifier(form: str, text: str) -> tuple[str, str]:
    match = _QUALIFIER.match(text)
    if match is None or form != ("from" if match[1].lower() == "table" else "matching"):
        return "", text
    return match[1].lower().removesuffix("s"), text[match.end() :]


def _slice(text: str, location: Location) -> tuple[slice, str]:
    match = _SLICE.match(text)
    if match is None:
        return slice(None), text
    start, stop, step = (None if bound is None else int(bound) for bound in match.groups())
    if step is not None and step < 1:
        raise location.error("a slice's step must be 1 or more", "write [start:stop:step]")
    return slice(start, stop, step), text[match.end() :]


def _lines(
    form: str, text: str, following: Iterator[Line], location: Location, sources: Sources
) -> list[str]:
    if text.startswith("("):
        lines = [text[1:-1]] if text.endswith(")") else [text[1:], *_until_closed(following, location)]
    elif not text:
        raise location.error(f"nothing follows {form}", _FORMS)
    elif form != "from":
        lines = [text]
    elif text.endswith("|"):
        lines = sources.output(text[:-1].strip(), location).split("\n")
    elif sources.exists(text):
        lines = sources.file(text).split("\n")
    else:
        raise location.error(f"the file {quoted(text)} does not exist", "paths start from the current folder")
    return lines


def _until_closed(following: Iterator[Line], location: Location) -> Iterator[str]:
    for line in following:
        if line.text.startswith(")"):
            return
        yield line.text
    raise location.error("the list of items is never closed", "end it with ) on a line of its own")


def _fields(line: str, count: int) -> list[str]:
    """Split a line into `count` values. The last takes the rest of the line."""
    if count < 2:
        return [line]
    if _UNIT_SEPARATOR in line:
        return [field.strip() for field in line.split(_UNIT_SEPARATOR)]
    return _FIELD_END.split(line, count - 1)


def _matches(patterns: list[str], qualifier: str, sources: Sources) -> list[str]:
    found = []
    for pattern in patterns:
        for path in [] if "\0" in pattern else sorted(glob.glob(pattern, root_dir=sources.directory)):
            is_folder = os.path.isdir(sources.directory / path)
            if qualifier != ("file" if is_folder else "dir"):
                found.append(os.path.join(path, "") if is_folder else path)
    return list(dict.fromkeys(found))
