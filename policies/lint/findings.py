"""`PolicyFinding`, which describes one mistake in a policy."""

from __future__ import annotations

from enum import StrEnum

import attrs

from classads.errors import InputError
from policies.language.lines import Location
from policies.language.macros import Definition


class Severity(StrEnum):
    ERROR = "error"  # it cannot be loaded, or can never be evaluated
    WARNING = "warning"  # it works, but probably not as intended
    NOTE = "note"


@attrs.frozen
class PolicyFinding:
    code: str
    location: Location
    message: str
    fix: str | None = None
    suggestion: str | None = None  # the nearest name
    severity: Severity = Severity.WARNING

    @classmethod
    def of_error(cls, error: InputError) -> PolicyFinding:
        location = Location(error.file or "<policy>", error.line, error.column, error.source_line)
        return cls("syntax", location, error.cause, error.fix, severity=Severity.ERROR)

    def __str__(self) -> str:
        return str(self.location.error(f"{self.severity}: {self.message} [{self.code}]", self.fix))


def misspelling(code: str, location: Location, message: str, nearest: str) -> PolicyFinding:
    return PolicyFinding(code, location, message, f"did you mean {nearest}?", nearest)


def place_of_name(definition: Definition) -> Location:
    """Return the place of a definition's name. The definition's own location points at its value."""
    place = definition.location
    if place.template or not place.source_line:
        return place
    return attrs.evolve(place, column=len(place.source_line) - len(place.source_line.lstrip()) + 1)
