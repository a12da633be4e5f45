"""Splits a file into logical lines, each with the place where it was written."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from classads.errors import InputError


@attrs.frozen
class Location:
    """A place in a file. A statement that comes from a template is placed at the `use` line."""

    file: str
    line: int | None = None
    column: int | None = None
    source_line: str | None = None
    template: str | None = None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}, use {self.template}" if self.template else place

    def shifted(self, columns: int) -> Location:
        """Return the place `columns` characters further on, or this place if that would leave the line."""
        if self.template or self.column is None or self.column + columns > len(self.source_line or "") + 1:
            return self
        return attrs.evolve(self, column=self.column + columns)

    def error(self, cause: str, fix: str | None = None) -> InputError:
        if self.template:
            cause = f"{cause} (in the template {self.template})"
        return InputError(
            cause, file=self.file, line=self.line, column=self.column, source_line=self.source_line, fix=fix
        )


@attrs.frozen
class Line:
    text: str
    location: Location


def logical_lines(text: str, file: str) -> Iterator[Line]:
    """Yield the trimmed lines, with continuations joined and without comments or blank lines."""
    physical = enumerate(text.split("\n"), 1)
    for number, first in physical:
        part = first.strip()
        if not part or part.startswith("#"):
            continue
        parts = []
        while part.endswith("\\"):
            parts.append(part[:-1])
            part = next(physical, (0, ""))[1].strip()
            if part.startswith("#"):
                # HTCondor keeps such a comment's last character, which is meant to be a backslash.
                part = part[-1]
        if joined := "".join([*parts, part]):
            indent = len(first) - len(first.lstrip())
            yield Line(joined, Location(file, number, indent + 1, first.rstrip()))
