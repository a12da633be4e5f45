"""Pieces of the sentences that users read."""

from collections.abc import Mapping
from itertools import starmap

_KB_IN_GB = 2**20
_RESOURCE_UNITS = {"cpus": "CPU", "gpus": "GPU", "memory": "MB of memory", "disk": "KB of disk"}
_TIME_UNITS = (("d", 86400, 1), ("h", 3600, 1), ("min", 60, 2))  # name, seconds, and the least amount shown


def counted(count: int, noun: str) -> str:
    """`1 slot`, `2 slots`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float | None) -> str:
    """`40 s`, `12.5 min`, `3 h`."""
    if seconds is None:
        return "-"
    for unit, length, least in _TIME_UNITS:
        if seconds >= least * length:
            return f"{seconds / length:.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.0f} s"


def ago(time: float, now: float) -> str:
    return f"{duration(max(0, now - time))} ago"


def unit_of(resource: str, amount: float = 2) -> str:
    """`CPUs`, `MB of memory`. A resource of the site's own has no unit but its name."""
    unit = _RESOURCE_UNITS.get(resource, resource)
    return f"{unit}s" if resource in ("cpus", "gpus") and amount != 1 else unit


def amounts_text(amounts: Mapping[str, float]) -> str:
    """`2 CPUs, 1 GPU and 512 MB of memory`."""
    *first, last = list(starmap(_amount_text, amounts.items())) or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def _amount_text(resource: str, amount: float) -> str:
    if resource == "disk" and amount and amount % _KB_IN_GB == 0:
        return f"{amount / _KB_IN_GB:.15g} GB of disk"
    return f"{amount:.15g} {unit_of(resource, amount)}"


def continuing(sentence: str) -> str:
    """Return a sentence as it is written after a colon: in lower case, unless a knob or a name begins it."""
    first = sentence.partition(" ")[0]
    return sentence[0].lower() + sentence[1:] if first.istitle() and first.isalpha() else sentence
