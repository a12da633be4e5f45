"""Values in the form in which HTCondor's answers were recorded."""

import math
import time
from datetime import datetime, timedelta

import pytest

from classads import ERROR, UNDEFINED, ClassAd

_TYPES = {bool: "boolean", int: "integer", float: "real", str: "string"}


def as_recorded(value):
    if value is UNDEFINED or value is ERROR:
        return {"type": str(value), "value": None}
    if isinstance(value, list):
        return {"type": "list", "value": [as_recorded(item) for item in value]}
    if isinstance(value, ClassAd):
        return {"type": "classad", "value": {name: as_recorded(item) for name, item in value.items()}}
    if isinstance(value, timedelta):
        return {"type": "reltime", "value": value.total_seconds()}
    if isinstance(value, datetime):
        offset = value.utcoffset().total_seconds()
        return {"type": "abstime", "value": {"seconds": value.timestamp(), "offset": offset}}
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "real", "value": str(value)}
    return {"type": _TYPES[type(value)], "value": value}


@pytest.fixture(autouse=True)
def in_utc():
    """The zone of the recordings, for the tests of any module that imports this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
