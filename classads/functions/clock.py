"""The present, moments and durations."""

import calendar
import math
import time
from datetime import datetime, timedelta

from classads.ad import ClassAd
from classads.functions.conversions import to_integer, truncated
from classads.functions.registry import Undefined, function, impure, lazy
from classads.nodes import Expr, Literal
from classads.scopes import Evaluation
from classads.times import duration, epoch_seconds, moment, parse_duration, zone_offset
from classads.values import ERROR, Special, Value

_CALENDAR_FIELDS = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_DURATION_FIELDS = ("Days", "Hours", "Minutes", "Seconds")
_LONGEST_FORMATTED = 1022


@impure("time")
def now(run: Evaluation) -> Value:
    return run.now()


@impure("currentTime")
def current_time(run: Evaluation) -> Value:
    return moment(run.now())


@impure("timeZoneOffset")
def time_zone_offset(run: Evaluation) -> Value:
    local = moment(run.now())
    return duration(zone_offset(local)) if isinstance(local, datetime) else local


@impure("dayTime")
def day_time(run: Evaluation) -> Value:
    local = moment(run.now())
    if isinstance(local, Special):
        return local
    return timedelta(hours=local.hour, minutes=local.minute, seconds=local.second)


def _whole_seconds(value: Value) -> int | None:
    if isinstance(value, timedelta):
        return int(value.total_seconds())
    return value if type(value) is int else truncated(value) if isinstance(value, float) else None


@impure("absTime")
def abs_time(run: Evaluation, value: "Value | None" = None, offset: "Value | None" = None) -> Value:
    zone = None if offset is None else _whole_seconds(offset)
    if offset is not None and zone is None:
        return ERROR
    if isinstance(value, (str, datetime, Special)):
        return value
    seconds = run.now() if value is None else _whole_seconds(value)
    return ERROR if seconds is None else moment(seconds, zone)


@lazy("relTime")
def rel_time(ad: ClassAd, run: Evaluation, argument: Expr) -> Value:
    if isinstance(argument, Literal) and isinstance(argument.value, str):
        # In HTCondor a duration that is written out evaluates to a real, and a computed string to zero.
        seconds = parse_duration(argument.value)
        return ERROR if seconds is None else seconds
    value = run.value_of(argument, ad)
    if isinstance(value, (timedelta, Special)):
        return value
    if isinstance(value, (str, datetime)):
        return duration(0 if isinstance(value, str) else epoch_seconds(value))
    return duration(value) if type(value) is int or type(value) is float else ERROR


def _local(value: datetime) -> time.struct_time:
    return time.localtime(epoch_seconds(value))


def _parts(seconds: int) -> list[int]:
    """Days, hours, minutes and seconds, each with the sign of the whole."""
    minutes, second = divmod(abs(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return [-part if seconds < 0 else part for part in (*divmod(hours, 24), minute, second)]


def _span(value: timedelta) -> list[int]:
    return _parts(int(value.total_seconds()))


@function("getYear")
def get_year(value: datetime) -> Value:
    return _local(value).tm_year


@function("getMonth")
def get_month(value: datetime) -> Value:
    return _local(value).tm_mon


@function("getDayOfYear")
def get_day_of_year(value: datetime) -> Value:
    return _local(value).tm_yday - 1


@function("getDayOfMonth")
def get_day_of_month(value: datetime) -> Value:
    return _local(value).tm_mday


@function("getDayOfWeek")
def get_day_of_week(value: datetime) -> Value:
    return (_local(value).tm_wday + 1) % 7


@function("getDays")
def get_days(value: timedelta) -> Value:
    return _span(value)[0]


@function("getHours")
def get_hours(value: datetime | timedelta) -> Value:
    return _local(value).tm_hour if isinstance(value, datetime) else _span(value)[1]


@function("getMinutes")
def get_minutes(value: datetime | timedelta) -> Value:
    return _local(value).tm_min if isinstance(value, datetime) else _span(value)[2]


@function("getSeconds")
def get_seconds(value: datetime | timedelta) -> Value:
    return _local(value).tm_sec if isinstance(value, datetime) else _span(value)[3]


@function("splitTime", undefined=Undefined.WINS)
def split_time(value: int | float | datetime | timedelta) -> Value:
    if isinstance(value, timedelta):
        return _split_duration(value)
    when = value if isinstance(value, datetime) else moment(truncated(value))
    if isinstance(when, Special):
        return when
    fields = dict(zip(_CALENDAR_FIELDS, when.timetuple(), strict=False))
    return ClassAd({"Type": "AbsoluteTime", **fields, "Offset": zone_offset(when)})


def _split_duration(value: timedelta) -> ClassAd:
    parts: list[float] = [*_span(abs(value))]
    parts[3] += math.modf(abs(value.total_seconds()))[0]
    if value < timedelta():
        leading = next(at for at, part in enumerate(parts) if part)
        parts[leading] = -parts[leading]
    return ClassAd({"Type": "RelativeTime", **dict(zip(_DURATION_FIELDS, parts, strict=True))})


@impure("formatTime")
def format_time(
    run: Evaluation, value: int | float | datetime | ClassAd | None = None, form: str = "%c"
) -> Value:
    split = value if isinstance(value, ClassAd) else split_time(run.now() if value is None else value)
    if not isinstance(split, ClassAd):
        return ERROR
    found = (run.lookup(split, name.lower(), False) for name in _CALENDAR_FIELDS)
    year, month, day, hour, minute, second = (field if type(field) is int else None for field in found)
    fields = (1900 if year is None else year, month or 1, day or 0, hour or 0, minute or 0, second or 0)
    try:
        date = time.gmtime(calendar.timegm((*fields[:3], 0, 0, 0)))
        return time.strftime(form, (*fields, date.tm_wday, date.tm_yday, 0))[:_LONGEST_FORMATTED]
    except (OverflowError, ValueError):
        return ERROR


@function("interval")
def interval(value: Value) -> Value:
    total = to_integer(value)
    if isinstance(total, Special):
        return ERROR
    days, hours, minutes, seconds = _parts(total)
    if days:
        return f"{days}+{abs(hours):02}:{abs(minutes):02}:{abs(seconds):02}"
    if hours:
        return f"{hours}:{abs(minutes):02}:{abs(seconds):02}"
    return f"{minutes}:{abs(seconds):02}" if minutes else str(seconds)
