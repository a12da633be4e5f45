"""The `NEGOTIATOR_ADMISSION` knob: what happens to a submitted job that can never run."""

from enum import StrEnum

from policies.knob_types import KnobType
from policies.language.values import BadValue, quoted


class Admission(StrEnum):
    """The admission modes, from the most lenient to the strictest."""

    OFF = "off"
    WARN = "warn"
    STRICT = "strict"

    def at_least(self, other: "Admission") -> "Admission":
        """Return the stricter of the two modes."""
        return max(self, other, key=list(Admission).index)


_CHOICES = "strict, warn or off"


def _parse(text: str) -> Admission:
    try:
        return Admission(text.lower())
    except ValueError:
        raise BadValue(f"{quoted(text)} is not a kind of admission", f"write {_CHOICES}") from None


ADMISSION = KnobType(_CHOICES, _parse)
