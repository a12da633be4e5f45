"""Parses times and durations as users type them."""

import re
import time
from datetime import datetime

import click

_DURATION = re.compile(r"(?P<number>\d{1,12}(?:\.\d+)?)\s*(?P<unit>[smhdw]?)", re.IGNORECASE)
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LEAST_EPOCH = 10**8  # three years: a smaller number is a length of time, not a date


def seconds(text: str) -> float:
    """Parse a duration such as `90`, `90s`, `10m`, `2h`, `3d` or `1w`."""
    if not (found := _DURATION.fullmatch(text.strip())):
        raise click.BadParameter(f"{text!r} is not a length of time such as 90, 90s, 10m, 2h or 3d.")
    return float(found["number"]) * _UNIT_SECONDS[found["unit"].lower()]


def past_moment(text: str) -> int:
    """Parse a past time: how long ago (`2h`), a local time (`2030-01-31 08:00`), or seconds since 1970."""
    if _DURATION.fullmatch(text.strip()):
        amount = seconds(text)
        return int(amount if amount >= _LEAST_EPOCH else time.time() - amount)
    try:
        return int(datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError):
        raise click.BadParameter(
            f"{text!r} is neither an age such as 2h nor a date such as 2030-01-31."
        ) from None


since_option = click.option(
    "--since",
    metavar="WHEN",
    type=past_moment,
    help="Only since then: an age (2h), a date, or an epoch time.",
)
