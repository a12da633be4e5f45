"""Pieces of the sentences that users read."""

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
