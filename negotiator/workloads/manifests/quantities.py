"""Kubernetes' quantities, Go's durations and Java's memory sizes."""

import math
import re
from fractions import Fraction

from negotiator.workloads.manifests.fields import Field
from policies.language.values import quoted

KIB, MIB = 2**10, 2**20

_DECIMAL = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_QUANTITY = re.compile(rf"\+?({_DECIMAL})(?:[eE]([-+]?[0-9]{{1,2}})|([KMGTPE]i|[numkMGTPE]))?")
_SUFFIXES = {
    **{suffix: Fraction(1000) ** (power - 3) for power, suffix in enumerate("num kMGTPE")},
    **{f"{prefix}i": Fraction(KIB ** (power + 1)) for power, prefix in enumerate("KMGTPE")},
}
_LARGEST = 2**63 - 1
_SECONDS = {"h": Fraction(3600), "ms": Fraction(1, 1000), "m": Fraction(60), "s": Fraction(1)}
_SPAN = re.compile(rf"({_DECIMAL})({'|'.join(_SECONDS)})")
_JAVA_SIZE = re.compile(r"([0-9]{1,12})(?:([kmgt])i?b?|(b))?", re.IGNORECASE)


def quantity(field: Field) -> Fraction:
    """Parse a quantity such as `500m`, `2Gi` or `1e9`. As in Kubernetes, it is rounded up to a thousandth."""
    text = field.text().strip()
    found = _QUANTITY.fullmatch(text)
    if not found:
        raise field.error(f"is not a quantity: {quoted(text)}", "write, say, 2, 500m, 512Mi or 4G")
    amount = Fraction(found[1]) * Fraction(10) ** int(found[2] or 0) * _SUFFIXES.get(found[3], 1)
    if amount > _LARGEST:
        raise field.error(f"is too large: {quoted(text)}")
    return Fraction(math.ceil(amount * 1000), 1000)


def duration(field: Field, default: int | None = None) -> int | None:
    """Parse a duration such as `1h30m` into whole seconds."""
    text = field.text("")
    if not text:
        return default
    seconds = sum(Fraction(count) * _SECONDS[unit] for count, unit in _SPAN.findall(text))
    if (text != "0" and _SPAN.sub("", text)) or seconds > _LARGEST:
        raise field.error(f"is not a duration: {quoted(text)}", "write, say, 30s, 5m or 1h30m")
    return math.ceil(seconds)


def java_size(field: Field, default: int, unit: str = "m") -> int:
    """Parse a size such as `512m` into bytes. A bare number counts in the given `unit`."""
    if not field:
        return default
    found = _JAVA_SIZE.fullmatch(field.text("").strip())
    if not found:
        raise field.error(f"is not a size: {quoted(field.text(''))}", "write, say, 512m or 4g")
    return int(found[1]) << 10 * "bkmgt".index((found[2] or found[3] or unit).lower())
