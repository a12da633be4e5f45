"""Formats times and durations for tables."""

import time

DAY = 86400


def moment(epoch: float | None, pattern: str = "%m/%d %H:%M") -> str:
    """Format a local time. Return "" if it is missing or out of range."""
    try:
        return time.strftime(pattern, time.localtime(epoch)) if epoch else ""
    except (OverflowError, OSError, ValueError):
        return ""


def exact_moment(epoch: float | None) -> str:
    return moment(epoch, "%m/%d %H:%M:%S")


def elapsed(seconds: float) -> str:
    """Format a duration as days, hours, minutes and seconds: `1+02:03:04`."""
    days, rest = divmod(max(0.0, seconds), DAY)
    return f"{days:.0f}+{rest // 3600:02.0f}:{rest // 60 % 60:02.0f}:{rest % 60 // 1:02.0f}"
