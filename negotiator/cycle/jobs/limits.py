"""Parse concurrency limits, which are written as `name[:amount]` and separated by commas."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType

from classads.ad import ClassAd
from classads.values import Value

Limits = Mapping[str, float]

NO_LIMITS: Limits = MappingProxyType({})
_LIMIT = re.compile(r"([a-z_]\w*(?:\.[a-z_]\w*)?)(?::(\d+\.?\d*|\.\d+)?.*)?", re.ASCII)


def limits_in(value: Value) -> Limits:
    return _parsed(value) if isinstance(value, str) else NO_LIMITS


def fixed_limits(job: ClassAd) -> Limits:
    """The job's limits if they are a plain string. Limits given by an expression depend on the slot."""
    entry = job.entry("concurrencylimits")
    return NO_LIMITS if entry is None or entry.value is None else limits_in(entry.value)


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Limits:
    """Like HTCondor, skip a name that is no identifier, and count an amount that is not positive as 1."""
    limits: dict[str, float] = {}
    for item in text.lower().replace(",", " ").split():
        if found := _LIMIT.fullmatch(item):
            limits[found[1]] = limits.get(found[1], 0.0) + (float(found[2] or 0) or 1.0)
    return MappingProxyType(limits)
