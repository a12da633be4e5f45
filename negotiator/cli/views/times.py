"""Moments and lengths of time."""

import time

DAY = 86400


def moment(epoch: float | None, pattern: str = "%m/%d %H:%M") -> str:
    """A local time; nothing for a time that is missing, or that no calendar reaches."""
    try:
        return time.strftime(pattern, time.localtime(epoch)) if epoch else ""
    except (OverflowError, OSError, ValueError):
        return ""


def exact_moment(epoch: float | None) -> str:
    return moment(epoch, "%m/%d %H:%M:%S")


def elapsed(seconds: float) -> str:
    """Days, hours, minutes and seconds: `1+02:03:04`."""
    days, rest = divmod(max(0.0, seconds), DAY)
    return f"{days:.0f}+{rest // 3600:02.0f}:{rest // 60 % 60:02.0f}:{rest % 60 // 1:02.0f}"
