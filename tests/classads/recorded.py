"""Values in the form in which HTCondor's answers were recorded."""

import math
from datetime import datetime, timedelta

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
