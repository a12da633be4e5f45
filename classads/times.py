"""Parses and prints absolute times and durations."""

import math
import re
import time
from datetime import UTC, datetime, timedelta, timezone

from classads.values import ERROR, Special

_DAY = 86400
_ZONE = re.compile(r"(?<=.)(?:[zZ]\s*|([+-])(\d\d):?(\d\d))\Z", re.ASCII | re.DOTALL)
_MOMENT = re.compile(r"\D*+(\d{4})" + r"\D*+(?>(\d.))?+" * 5 + r"\D*+", re.ASCII | re.DOTALL)
# This matches the reversed text, because a duration's units are counted from its end: "1:30" ends in seconds.
_REVERSED_DURATION = re.compile(
    r"\s*+(?>(?:s\s*+|(?=\d))(\d*+(?:\.\d*+)?))?+"
    r"\s*+(?>[m:]\s*+(\d*+))?+\s*+(?>[h:]\s*+(\d*+))?+\s*+(?>[d+]\s*+(\d*+))?+\s*+(-?)\s*+",
    re.ASCII | re.IGNORECASE,
)


def moment(seconds: int, offset: int | None = None) -> datetime | Special:
    """An absolute time, in the local zone unless an offset is given. ERROR outside the years 1 to 9999."""
    try:
        zone = timezone(timedelta(seconds=time.localtime(seconds).tm_gmtoff if offset is None else offset))
        return datetime.fromtimestamp(seconds, zone)
    except (OverflowError, OSError, ValueError):
        return ERROR


def duration(seconds: float) -> timedelta | Special:
    try:
        return timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        return ERROR


def epoch_seconds(value: datetime) -> int:
    return int(value.timestamp())


def zone_offset(value: datetime) -> int:
    return int((value.utcoffset() or timedelta()).total_seconds())


def parse_moment(text: str) -> datetime | None:
    """Year, month, day, hour, minute and second with any separators, then perhaps a zone."""
    zone = _ZONE.search(text)
    fields = _MOMENT.fullmatch(text[: zone.start()] if zone else text)
    if not fields:
        return None
    year, month, day, hour, minute, second = (
        int(field if field.isascii() and field.isdigit() else field[0]) if field else default
        for field, default in zip(fields.groups(), (0, 1, 0, 0, 0, 0), strict=True)
    )
    try:
        month_start = datetime(year + (month - 1) // 12, (month - 1) % 12 + 1, 1, tzinfo=UTC)
        wall = month_start + timedelta(days=day - 1, hours=hour, minutes=minute, seconds=second)
        if not zone:
            return wall.replace(tzinfo=None).astimezone()
        offset = timedelta(hours=int(zone[2] or 0), minutes=int(zone[3] or 0))
        return wall.replace(tzinfo=timezone(-offset if zone[1] == "-" else offset))
    except (OverflowError, OSError, ValueError):
        return None


def parse_duration(text: str) -> float | None:
    """Seconds in `[-][[[days+]hours:]minutes:]seconds`, or in the like of `1d 2h 3m 4s`."""
    fields = _REVERSED_DURATION.fullmatch(text[::-1])
    if not fields:
        return None
    seconds, minutes, hours, days = (float("0" + (field or "")[::-1]) for field in fields.groups()[:4])
    total = days * _DAY + hours * 3600 + minutes * 60 + seconds
    if not math.isfinite(total):
        return None
    return -total if fields[5] else total


def format_moment(value: datetime) -> str:
    offset = zone_offset(value)
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{value.year}-{value:%m-%dT%H:%M:%S}{'+' if offset > 0 else '-'}{hours:02}:{minutes:02}"


def format_duration(total: float) -> str:
    minutes, seconds = divmod(abs(total), 60)
    hours, minutes = divmod(int(minutes), 60)
    days, hours = divmod(hours, 24)
    text = f"{seconds:02g}"
    if days or hours or minutes:
        text = f"{minutes:02}:{text}"
    if days or hours:
        text = f"{hours:02}:{text}"
    return ("-" if total < 0 else "") + (f"{days}+{text}" if days else text)
