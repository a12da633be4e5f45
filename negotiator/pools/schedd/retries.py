"""Raises the request of a job that outgrew its slot, as `retry_request_memory` and `retry_request_disk` ask.

condor_submit writes these commands as transforms: `TransformOnEvict` names them, and `TransformBody_<name>`
holds the statements of each.
"""

import re

from classads.ad import ClassAd
from classads.errors import InputError
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import is_true

_STATEMENT = re.compile(
    r"REQUIREMENTS (?P<condition>.+)"
    r"|(?:EVAL)?SET (?P<name>Request(?:Memory|Disk)|RetryRequest(?:Memory|Disk)Index) (?P<value>.+)"
)
_MOST_STATEMENTS = 10


def with_larger_request(vacated: ClassAd, now: int) -> ClassAd | None:
    """The job with its next request, or None if it has no larger one for the reason that it was evicted."""
    for name in ("RequestMemory", "RequestDisk"):
        if name.lower() in vacated.string("TransformOnEvict", "").lower().replace(",", " ").split():
            changed = _transformed(vacated, vacated.string(f"TransformBody_{name}", ""), now)
            if changed.number(name, 0) > vacated.number(name, 0):
                return changed
    return None


def _transformed(job: ClassAd, body: str, now: int) -> ClassAd:
    changed = job
    for statement in map(_STATEMENT.fullmatch, body.split("\x1e")[:_MOST_STATEMENTS]):
        try:
            text = statement and (statement["condition"] or statement["value"])
            value = evaluate(parse(text or "error"), changed, now=now)
        except InputError:
            return job
        if statement is None or not (
            isinstance(value, int | float) and (statement["name"] or is_true(value))
        ):
            return job
        if statement["name"]:
            changed = changed.updated({statement["name"]: value})
    return changed
